//! `X'WX` for a few long columns, which is the inner loop of every dense fit.

use super::CrossProducts;
use super::elimination::LANES;
use crate::simd::Simd;

/// People per block: the scaled columns of a block stay in the first-level cache.
const BLOCK: usize = 128;
/// Twelve AVX2 registers hold the sums of a tile of this shape.
const TILE_ROWS: usize = 2;
const TILE_COLUMNS: usize = 3;

type Lanes = [f64; LANES];

#[derive(Clone, Copy)]
#[repr(align(64))]
struct Block([Lanes; BLOCK / LANES]);

/// Scratch memory, kept between calls.
#[derive(Default)]
pub struct WeightedProducts {
    scaled: Vec<Block>,
    sums: Vec<Lanes>,
    squares: Vec<Lanes>,
}

impl WeightedProducts {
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
        let width = columns.len() + TILE_COLUMNS;
        self.scaled.resize(width, Block([[0.0; LANES]; BLOCK / LANES]));
        for (sums, length) in [(&mut self.sums, (predictors + TILE_ROWS) * width), (&mut self.squares, width)]
        {
            sums.clear();
            sums.resize(length, [0.0; LANES]);
        }
        simd.run(
            #[inline(always)]
            || {
                for (start, roots) in (0..).step_by(BLOCK).zip(roots.chunks(BLOCK)) {
                    self.scale(columns, start, roots);
                    self.add_block(columns.len(), predictors);
                }
                products.reset(predictors, columns.len() - predictors);
                for row in 0..predictors {
                    for column in row..columns.len() {
                        products.row_mut(row)[column] = self.sums[row * width + column].iter().sum();
                    }
                }
                for (square, lanes) in products.squares_mut().iter_mut().zip(&self.squares) {
                    *square = lanes.iter().sum();
                }
            },
        );
    }

    #[inline(always)]
    fn scale(&mut self, columns: &[&[f64]], start: usize, roots: &[f64]) {
        for (scaled, column) in self.scaled.iter_mut().zip(columns) {
            let (used, padding) = scaled.0.as_flattened_mut().split_at_mut(roots.len());
            for ((scaled, value), root) in used.iter_mut().zip(&column[start..]).zip(roots) {
                *scaled = value * root;
            }
            padding.fill(0.0);
        }
    }

    #[inline(always)]
    fn add_block(&mut self, columns: usize, predictors: usize) {
        let width = self.scaled.len();
        for row in (0..predictors).step_by(TILE_ROWS) {
            for column in (row..columns).step_by(TILE_COLUMNS) {
                let (left, right) =
                    (&self.scaled[row..][..TILE_ROWS], &self.scaled[column..][..TILE_COLUMNS]);
                let mut tile = [[[0.0; LANES]; TILE_COLUMNS]; TILE_ROWS];
                for (r, tile) in tile.iter_mut().enumerate() {
                    tile.copy_from_slice(&self.sums[(row + r) * width + column..][..TILE_COLUMNS]);
                }
                for step in 0..BLOCK / LANES {
                    for (tile, left) in tile.iter_mut().zip(left) {
                        for (sum, right) in tile.iter_mut().zip(right) {
                            add_product(sum, &left.0[step], &right.0[step]);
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
            response.0.iter().for_each(|lanes| add_product(&mut total, lanes, lanes));
            *sum = total;
        }
    }
}

#[inline(always)]
fn add_product(sum: &mut Lanes, left: &Lanes, right: &Lanes) {
    *sum = std::array::from_fn(|lane| sum[lane] + left[lane] * right[lane]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_a_plain_loop_on_ragged_sizes() {
        let mut scratch = WeightedProducts::default();
        for (people, predictors, responses) in [(300, 7, 3), (1, 1, 0), (129, 4, 1), (0, 2, 1)] {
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
                        assert!((products.get(row, column) - plain(row, column)).abs() < 1e-10);
                    }
                }
                for (response, square) in (predictors..).zip(products.squares()) {
                    assert!((square - plain(response, response)).abs() < 1e-10);
                }
            }
        }
    }
}
