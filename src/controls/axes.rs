//! The leading singular vectors of the centred genotypes, by randomised block Krylov iteration.
//!
//! People who made a basis lie further out on it than anyone placed later. So it is also fitted without
//! each fold of people, from the same random start, and each control is placed by the fit that never saw
//! them. All fits share each pass over the genotypes, which stay packed but for one tile per thread.

use std::ops::Range;

use faer::linalg::matmul::matmul;
use faer::{Accum, Mat, MatRef, Par, Side};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use crate::genome::Dosages;
use crate::linalg::{COMPONENTS, Point, Square};
use crate::progress::Progress;
use crate::simd::Simd;
use crate::{Error, Result};

const FOLDS: usize = 10;
/// Columns per fit and pass.
const BLOCK: usize = 16;
const PASSES: usize = 8;
const TILE_PEOPLE: usize = 384;
const TILE_SITES: usize = 256;

pub struct Axes {
    pub loadings: Vec<Point>,
    /// Fitted without the people whose number leaves this remainder, then turned to face `loadings`.
    pub fold_loadings: Vec<Vec<Point>>,
}

/// People by sites, less each site's mean. A missing call is the mean.
pub struct Centred<'a> {
    pub dosages: &'a [Dosages],
    pub means: &'a [f64],
    pub people: usize,
    pub simd: Simd,
}

pub fn fit(genotypes: &Centred, progress: &dyn Progress) -> Result<Axes> {
    let sites = genotypes.dosages.len();
    let passes = PASSES.min(sites / BLOCK);
    progress.begin("Fitting the basis", passes as u64);
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(0);
    let start = Mat::from_fn(sites, BLOCK, |_, _| rng.random_range(-1.0..1.0f32));
    let mut fits: Vec<Krylov> = (0..=FOLDS).map(|_| Krylov::new(start.as_ref(), passes)).collect();
    for pass in 0..passes {
        let mut directions = Mat::zeros(sites, fits.len() * BLOCK);
        for (index, fit) in fits.iter().enumerate() {
            directions
                .subcols_mut(index * BLOCK, BLOCK)
                .copy_from(fit.directions.subcols(pass * BLOCK, BLOCK));
        }
        let mut scores = genotypes.times(directions.as_ref());
        for column in 0..FOLDS * BLOCK {
            scores
                .col_as_slice_mut(column)
                .iter_mut()
                .skip(column / BLOCK)
                .step_by(FOLDS)
                .for_each(|score| *score = 0.0);
        }
        let images = genotypes.transposed_times(scores.as_ref());
        fits.par_iter_mut()
            .enumerate()
            .for_each(|(index, fit)| fit.extend(pass, images.subcols(index * BLOCK, BLOCK)));
        progress.advance(1);
    }

    let leading: Option<Vec<Vec<Point>>> = fits.par_iter().map(Krylov::leading).collect();
    let mut fold_loadings =
        leading.ok_or_else(|| Error::analysis("the pool's genotypes have no ten components"))?;
    let loadings = with_fixed_signs(fold_loadings.remove(FOLDS));
    fold_loadings.iter_mut().for_each(|fold| turn_to_face(fold, &loadings));
    Ok(Axes { loadings, fold_loadings })
}

/// An orthonormal basis of X'X's Krylov space, and the projection of X'X on it.
struct Krylov {
    directions: Mat<f32>,
    /// Only the upper triangle is filled.
    projected: Mat<f32>,
}

impl Krylov {
    fn new(start: MatRef<f32>, passes: usize) -> Self {
        let mut directions = Mat::zeros(start.nrows(), passes * BLOCK);
        directions.subcols_mut(0, BLOCK).copy_from(start.qr().compute_thin_Q());
        Self { directions, projected: Mat::zeros(passes * BLOCK, passes * BLOCK) }
    }

    /// `image` is X'X times the block of `pass`.
    fn extend(&mut self, pass: usize, image: MatRef<f32>) {
        let filled = (pass + 1) * BLOCK;
        let known = self.directions.subcols(0, filled);
        self.projected.submatrix_mut(0, pass * BLOCK, filled, BLOCK).copy_from(known.transpose() * image);
        if filled < self.directions.ncols() {
            // Once is not enough when nearly all of the image lies in the known space.
            let orthonormal =
                |block: MatRef<f32>| (block - known * (known.transpose() * block)).qr().compute_thin_Q();
            let next = orthonormal(orthonormal(image).as_ref());
            self.directions.subcols_mut(filled, BLOCK).copy_from(next);
        }
    }

    fn leading(&self) -> Option<Vec<Point>> {
        let eigen = self.projected.transpose().self_adjoint_eigen(Side::Lower).ok()?;
        let vectors = &self.directions * eigen.U().reverse_cols().subcols(0, COMPONENTS);
        let row = |site| Point::from_fn(|component, _| vectors[(site, component)].into());
        vectors.is_all_finite().then(|| (0..vectors.nrows()).map(row).collect())
    }
}

/// Makes each component's largest loading positive.
fn with_fixed_signs(loadings: Vec<Point>) -> Vec<Point> {
    let larger = |a: f64, b: f64| if b.abs() > a.abs() { b } else { a };
    let signs = loadings.iter().fold(Point::zeros(), |most, row| most.zip_map(row, larger)).map(f64::signum);
    loadings.iter().map(|row| row.component_mul(&signs)).collect()
}

/// The orthogonal Procrustes rotation.
fn turn_to_face(loadings: &mut [Point], target: &[Point]) {
    let cross: Square = target.iter().zip(&*loadings).map(|(target, own)| target * own.transpose()).sum();
    let svd = cross.svd(true, true);
    let rotation = svd.u.zip(svd.v_t).map(|(u, v_t)| u * v_t).expect("both factors were asked for");
    loadings.iter_mut().for_each(|row| *row = rotation * *row);
}

fn tiles(length: usize, step: usize) -> Vec<Range<usize>> {
    (0..length).step_by(step).map(|start| start..length.min(start + step)).collect()
}

impl Centred<'_> {
    /// X times `right`. A thread sums whole rows, so the result does not depend on the number of threads.
    fn times(&self, right: MatRef<f32>) -> Mat<f32> {
        self.by_rows(self.people, TILE_PEOPLE, right.ncols(), |people, tile, product| {
            for sites in tiles(self.dosages.len(), TILE_SITES) {
                let right = right.subrows(sites.start, sites.len());
                matmul(
                    &mut *product,
                    Accum::Add,
                    self.unpack(people.clone(), sites, tile),
                    right,
                    1.0,
                    Par::Seq,
                );
            }
        })
    }

    fn transposed_times(&self, right: MatRef<f32>) -> Mat<f32> {
        self.by_rows(self.dosages.len(), TILE_SITES, right.ncols(), |sites, tile, product| {
            for people in tiles(self.people, TILE_PEOPLE) {
                let right = right.subrows(people.start, people.len());
                let left = self.unpack(people, sites.clone(), tile).transpose();
                matmul(&mut *product, Accum::Add, left, right, 1.0, Par::Seq);
            }
        })
    }

    fn by_rows(
        &self,
        rows: usize,
        step: usize,
        columns: usize,
        multiply: impl Fn(Range<usize>, &mut Mat<f32>, &mut Mat<f32>) + Sync,
    ) -> Mat<f32> {
        let parts = tiles(rows, step).into_par_iter().map_init(
            || Mat::zeros(TILE_PEOPLE, TILE_SITES),
            |tile, rows| {
                let mut part = Mat::zeros(rows.len(), columns);
                multiply(rows, tile, &mut part);
                part
            },
        );
        let mut product = Mat::zeros(rows, columns);
        for (index, part) in parts.collect::<Vec<_>>().iter().enumerate() {
            product.subrows_mut(index * step, part.nrows()).copy_from(part);
        }
        product
    }

    /// `people` starts at a multiple of 64.
    fn unpack<'t>(
        &self,
        people: Range<usize>,
        sites: Range<usize>,
        tile: &'t mut Mat<f32>,
    ) -> MatRef<'t, f32> {
        self.simd.run(
            #[inline(always)]
            || {
                for (column, site) in sites.clone().enumerate() {
                    let (Dosages { low, high }, mean) = (&self.dosages[site], self.means[site] as f32);
                    let words = low.iter().zip(high).skip(people.start / 64);
                    for (values, (&low, &high)) in
                        tile.col_as_slice_mut(column).as_chunks_mut::<64>().0.iter_mut().zip(words)
                    {
                        for (half, values) in values.as_chunks_mut::<32>().0.iter_mut().enumerate() {
                            let (low, high) = ((low >> (32 * half)) as u32, (high >> (32 * half)) as u32);
                            for (bit, value) in values.iter_mut().enumerate() {
                                let code = (low >> bit & 1 | (high >> bit & 1) << 1) as i32;
                                *value = if code == 3 { 0.0 } else { code as f32 - mean };
                            }
                        }
                    }
                }
            },
        );
        tile.submatrix(0, 0, people.len(), sites.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genome::bits;
    use crate::progress::Silent;

    #[test]
    fn each_fit_equals_the_dense_decomposition_of_its_people() {
        let (people, sites) = (413, 300);
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut codes = Vec::new();
        for _ in 0..sites {
            let frequencies = [(); COMPONENTS + 1].map(|()| rng.random_range(0.05..0.95));
            let mut call = |person: usize| match rng.random_bool(0.02) {
                true => 3,
                false => {
                    (0..2).map(|_| u8::from(rng.random_bool(frequencies[person % frequencies.len()]))).sum()
                }
            };
            codes.push((0..people).map(&mut call).collect::<Vec<u8>>());
        }
        let plane = |row: &[u8], bit| {
            bits::from_members(people, (0..people).filter(|&person| row[person] & bit != 0))
        };
        let dosages: Vec<_> =
            codes.iter().map(|row| Dosages { low: plane(row, 1), high: plane(row, 2) }).collect();
        let means: Vec<f64> = codes
            .iter()
            .map(|row| 2.0 * crate::genome::Counts::of(row.iter().copied()).frequency())
            .collect();

        for simd in Simd::supported() {
            let axes = fit(&Centred { dosages: &dosages, means: &means, people, simd }, &Silent).unwrap();
            for (left_out, found) in [(FOLDS, &axes.loadings), (3, &axes.fold_loadings[3])] {
                let dense = Mat::from_fn(people, sites, |person, site| match codes[site][person] {
                    code if code == 3 || person % FOLDS == left_out => 0.0,
                    code => f64::from(code) - means[site],
                });
                let exact = dense.thin_svd().unwrap();
                let found = Mat::from_fn(sites, COMPONENTS, |site, component| found[site][component]);
                let overlap = (exact.V().subcols(0, COMPONENTS).transpose() * found).squared_norm_l2();
                assert!((overlap - COMPONENTS as f64).abs() < 1e-3, "{overlap}");
            }
            let facing: Square =
                axes.loadings.iter().zip(&axes.fold_loadings[3]).map(|(a, b)| a * b.transpose()).sum();
            assert!((facing - Square::identity()).norm() < 0.1);
        }
    }
}
