//! `X'WX` for a few long columns, which is the inner loop of every dense fit.

use std::ops::{Add, Mul};

use bytemuck::{Pod, Zeroable};

use super::CrossProducts;
use crate::simd::Simd;

/// Vectors per block: the scaled columns of a block stay in the first-level cache.
const STEPS: usize = 16;
/// People after whom the sums in the lanes move to double precision.
const SPAN: usize = 8192;
/// Twelve AVX2 registers hold the sums of a tile of this shape.
const TILE_ROWS: usize = 2;
const TILE_COLUMNS: usize = 3;

/// `f64` or `f32`.
pub trait Precision: Pod + Default + Add<Output = Self> + Mul<Output = Self> + Into<f64> {
    fn round(value: f64) -> Self;

    fn round_all(values: &[f64]) -> Vec<Self> {
        values.iter().map(|&value| Self::round(value)).collect()
    }
}

impl Precision for f64 {
    fn round(value: f64) -> Self {
        value
    }
}

impl Precision for f32 {
    fn round(value: f64) -> Self {
        value as f32
    }
}

/// Scratch memory, kept between calls.
pub type WeightedProducts = Kernel<f64, 8>;
/// The same in single precision: twice as fast, and off by up to 1e-6 of a product's diagonal entries.
pub type RoughProducts = Kernel<f32, 16>;

#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Vector<T, const LANES: usize>([T; LANES]);

// SAFETY: all bits zero are a value of each lane.
unsafe impl<T: Pod, const LANES: usize> Zeroable for Vector<T, LANES> {}
// SAFETY: both kernels' lanes fill the 64 bytes exactly, so there is no padding.
unsafe impl<T: Pod, const LANES: usize> Pod for Vector<T, LANES> {}

impl<T: Precision, const LANES: usize> Vector<T, LANES> {
    #[inline(always)]
    fn add_product(&mut self, left: &Self, right: &Self) {
        self.0 = std::array::from_fn(|lane| self.0[lane] + left.0[lane] * right.0[lane]);
    }

    /// Returns the sum of the lanes, and clears them.
    #[inline(always)]
    fn take_sum(&mut self) -> f64 {
        let lanes: [f64; LANES] = std::mem::replace(self, Self::zeroed()).0.map(Into::into);
        let fours = lanes
            .as_chunks::<4>()
            .0
            .iter()
            .fold([0.0; 4], |sum, four| std::array::from_fn(|lane| sum[lane] + four[lane]));
        (fours[0] + fours[2]) + (fours[1] + fours[3])
    }
}

#[derive(Default)]
pub struct Kernel<T, const LANES: usize> {
    scaled: Vec<[Vector<T, LANES>; STEPS]>,
    sums: Vec<Vector<T, LANES>>,
    squares: Vec<Vector<T, LANES>>,
}

impl<T: Precision, const LANES: usize> Kernel<T, LANES> {
    /// Fills `products` from `columns`, whose first `predictors` are predictors and the rest responses.
    /// `roots` are the square roots of the weights.
    pub fn compute(
        &mut self,
        simd: Simd,
        columns: &[&[f64]],
        predictors: usize,
        roots: &[f64],
        products: &mut CrossProducts,
    ) {
        products.reset(predictors, columns.len() - predictors);
        self.accumulate(simd, columns, roots, products);
    }

    /// Adds more people to `products`.
    pub fn accumulate<V: Precision>(
        &mut self,
        simd: Simd,
        columns: &[&[V]],
        roots: &[V],
        products: &mut CrossProducts,
    ) {
        let predictors = products.predictors();
        let width = columns.len() + TILE_COLUMNS;
        self.scaled.resize(width, [Vector::zeroed(); STEPS]);
        for (sums, length) in [(&mut self.sums, (predictors + TILE_ROWS) * width), (&mut self.squares, width)]
        {
            sums.clear();
            sums.resize(length, Vector::zeroed());
        }
        simd.run(
            #[inline(always)]
            || {
                for (start, roots) in (0..).step_by(SPAN).zip(roots.chunks(SPAN)) {
                    for (start, roots) in (start..).step_by(STEPS * LANES).zip(roots.chunks(STEPS * LANES)) {
                        self.scale(columns, start, roots);
                        self.add_block(columns.len(), predictors, roots.len().div_ceil(LANES));
                    }
                    for row in 0..predictors {
                        for column in row..columns.len() {
                            products.row_mut(row)[column] += self.sums[row * width + column].take_sum();
                        }
                    }
                    for (square, lanes) in products.squares_mut().iter_mut().zip(&mut self.squares) {
                        *square += lanes.take_sum();
                    }
                }
            },
        );
    }

    #[inline(always)]
    fn scale<V: Precision>(&mut self, columns: &[&[V]], start: usize, roots: &[V]) {
        for (scaled, column) in self.scaled.iter_mut().zip(columns) {
            let (used, padding) = bytemuck::cast_slice_mut::<_, T>(scaled).split_at_mut(roots.len());
            for ((scaled, &value), &root) in used.iter_mut().zip(&column[start..]).zip(roots) {
                *scaled = T::round(value.into() * root.into());
            }
            padding.fill(T::default());
        }
    }

    #[inline(always)]
    fn add_block(&mut self, columns: usize, predictors: usize, steps: usize) {
        let width = self.scaled.len();
        for row in (0..predictors).step_by(TILE_ROWS) {
            for column in (row..columns).step_by(TILE_COLUMNS) {
                let (left, right) =
                    (&self.scaled[row..][..TILE_ROWS], &self.scaled[column..][..TILE_COLUMNS]);
                let mut tile = [[Vector::zeroed(); TILE_COLUMNS]; TILE_ROWS];
                for (r, tile) in tile.iter_mut().enumerate() {
                    tile.copy_from_slice(&self.sums[(row + r) * width + column..][..TILE_COLUMNS]);
                }
                for step in 0..steps.min(STEPS) {
                    for (tile, left) in tile.iter_mut().zip(left) {
                        for (sum, right) in tile.iter_mut().zip(right) {
                            sum.add_product(&left[step], &right[step]);
                        }
                    }
                }
                for (r, tile) in tile.iter().enumerate() {
                    self.sums[(row + r) * width + column..][..TILE_COLUMNS].copy_from_slice(tile);
                }
            }
        }
        for (sum, response) in self.squares.iter_mut().zip(&self.scaled[predictors..columns]) {
            let mut total = *sum;
            response[..steps].iter().for_each(|lanes| total.add_product(lanes, lanes));
            *sum = total;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_plain_loop_on_ragged_sizes() {
        compare(WeightedProducts::default(), 1e-14);
        compare(RoughProducts::default(), 1e-6);
    }

    fn compare<T: Precision, const LANES: usize>(mut scratch: Kernel<T, LANES>, tolerance: f64) {
        for (people, predictors, responses) in [(9000, 7, 3), (1, 1, 0), (129, 4, 1), (0, 2, 1)] {
            let column =
                |index: usize| (0..people).map(|person| ((person * (index + 2)) as f64).sin()).collect();
            let owned: Vec<Vec<f64>> = (0..predictors + responses).map(column).collect();
            let (columns, roots): (Vec<&[f64]>, Vec<f64>) =
                (owned.iter().map(Vec::as_slice).collect(), column(20));
            let plain = |a: usize, b: usize| {
                (0..people).map(|i| roots[i].powi(2) * owned[a][i] * owned[b][i]).sum::<f64>()
            };
            for simd in Simd::supported() {
                let mut products = CrossProducts::default();
                scratch.compute(simd, &columns, predictors, &roots, &mut products);
                for column in 0..columns.len() {
                    for row in 0..predictors.min(column + 1) {
                        assert!(
                            (products.get(row, column) - plain(row, column)).abs()
                                <= tolerance * people as f64
                        );
                    }
                }
                for (response, square) in (predictors..).zip(products.squares()) {
                    assert!((square - plain(response, response)).abs() <= tolerance * people as f64);
                }
            }
        }
    }
}
