//! Level 0: ridge regression of all traits on one block of variants.
//!
//! The genotypes are never made orthogonal to the covariates. Their Gram matrix is taken as they are, in
//! integers and once per fold, and is then corrected by a matrix of low rank.

use std::ops::Range;

use faer::prelude::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef};

use super::block::Block;
use super::folds::{FOLDS, Folds};
use super::ridge::{Ridge, add_to_triangle, multiply, reshape, subtract_triangles, sum_triangles};
use crate::formats::results::Site;
use crate::genome::Subset;
use crate::gwas::{Cohort, Genotypes, Trait};
use crate::linalg::{CrossProducts, WeightedProducts};
use crate::simd::Simd;
use crate::stats::logistic::add_combination;
use crate::{Error, Result};

/// People whose dosages are expanded to floats at a time.
const TILE: usize = 256;

pub(super) struct Level0<'a> {
    simd: Simd,
    genotypes: &'a Genotypes,
    folds: &'a Folds,
    /// For each file, the people of each fold.
    members: Vec<[Subset; FOLDS]>,
    penalties: Vec<f32>,
    covariates: usize,
    /// The orthonormal covariates and then the traits' standardised residuals, with people sorted by fold.
    columns: Mat<f32>,
    /// For each fold, over everyone else: the covariates' products with each other, and then each trait's
    /// coefficients on them.
    training_products: [Mat<f32>; FOLDS],
}

pub(super) struct Scratch {
    blocks: [Block; FOLDS],
    grams: [Mat<f32>; FOLDS],
    total: Mat<f32>,
    training: Mat<f32>,
    tile: Mat<f32>,
    ridge: Ridge,
}

impl Default for Scratch {
    fn default() -> Self {
        let [total, training, tile] = [(); 3].map(|()| Mat::new());
        Self {
            blocks: Default::default(),
            grams: [(); FOLDS].map(|()| Mat::new()),
            total,
            training,
            tile,
            ridge: Ridge::default(),
        }
    }
}

/// A trait less its linear fit on the covariates, with a mean square of 1 and 0 where it is missing.
/// Binary traits too are fitted as numbers at this level.
fn standardized_residuals(each: &Trait, covariates: &[&[f64]], simd: Simd) -> Vec<f64> {
    let (mut residuals, _) = crate::gwas::traits::centre(&each.values);
    let (is_known, mut products) = (crate::gwas::traits::indicator(&each.values), CrossProducts::default());
    WeightedProducts::default().compute(
        simd,
        &[covariates, &[&residuals]].concat(),
        covariates.len(),
        &is_known,
        &mut products,
    );
    products.eliminate_independent(covariates.len());
    let mut coefficients = vec![0.0; covariates.len()];
    products.solve(0, covariates.len(), &mut coefficients);
    coefficients.iter_mut().for_each(|coefficient| *coefficient = -*coefficient);
    add_combination(&mut residuals, 0, covariates, &coefficients);
    let scale = (each.people() as f64 / products.squares()[0]).sqrt();
    residuals.iter().zip(is_known).map(|(residual, is_known)| residual * is_known * scale).collect()
}

impl<'a> Level0<'a> {
    pub fn new(
        cohort: &Cohort,
        genotypes: &'a Genotypes,
        folds: &'a Folds,
        penalties: &[f32],
        simd: Simd,
    ) -> Self {
        let (covariates, people) = (cohort.covariates(), cohort.people.len());
        let mut columns = Mat::zeros(people, covariates.len() + cohort.traits.len());
        let orthonormal = covariates
            .iter()
            .map(|column| column.iter().map(|value| value / (people as f64).sqrt()).collect());
        let residuals = cohort.traits.iter().map(|each| standardized_residuals(each, &covariates, simd));
        for (index, column) in orthonormal.chain(residuals).enumerate() {
            columns
                .col_as_slice_mut(index)
                .iter_mut()
                .zip(&folds.order)
                .for_each(|(value, &person)| *value = column[person] as f32);
        }
        let training_products = folds.ranges.clone().map(|range| {
            let fold = columns.get(range, ..);
            let mut products = Mat::identity(covariates.len(), columns.ncols());
            multiply(products.as_mut(), Accum::Add, fold.get(.., ..covariates.len()).transpose(), fold, -1.0);
            // Residuals from a fit to everyone hold a little of the fold's traits. The ridge is for a level of a
            // covariate that nobody else has.
            let (gram, mut ridge) = (products.get(.., ..covariates.len()).to_owned(), Ridge::default());
            if ridge.factor(&gram, |_| 1e-3) {
                ridge.solve(products.get_mut(.., covariates.len()..));
            }
            products
        });
        let members = genotypes.files.iter().map(|file| {
            let in_file = |range: Range<usize>| {
                folds.order[range].iter().map(|&person| file.cohort.members()[person]).collect()
            };
            folds.ranges.clone().map(|range| Subset::new(file.people_in_file, in_file(range)))
        });
        let (members, penalties) = (members.collect(), penalties.to_vec());
        Self {
            simd,
            genotypes,
            folds,
            members,
            penalties,
            covariates: covariates.len(),
            columns,
            training_products,
        }
    }

    /// The block's standardised out-of-fold predictors, and how many of its variants could not be used.
    pub fn fit(&self, file: usize, sites: &[Site], scratch: &mut Scratch) -> Result<(Vec<f32>, usize)> {
        let means = self.read(file, sites, scratch)?;
        let (people, variants, covariates) = (self.columns.nrows(), sites.len(), self.covariates);
        let (traits, penalties) = (self.columns.ncols() - covariates, self.penalties.len());

        let mut fold_products = [(); FOLDS].map(|()| Mat::<f32>::zeros(variants, self.columns.ncols()));
        for (fold, products) in fold_products.iter_mut().enumerate() {
            scratch.blocks[fold].gram(self.simd, &means, &mut scratch.grams[fold]);
            self.for_each_tile(fold, &means, scratch, |rows, tile| {
                multiply(products.as_mut(), Accum::Add, tile.transpose(), self.columns.get(rows, ..), 1.0);
            });
        }
        sum_triangles(&mut scratch.total, &scratch.grams);
        let products =
            fold_products.iter().fold(Mat::zeros(variants, self.columns.ncols()), |total, fold| total + fold);
        let loadings = products.get(.., ..covariates);
        // A ridge in proportion to each variant's variance does what standardising the variants would.
        let variance = |variant: usize| {
            let squares = scratch.total[(variant, variant)];
            let left = squares - loadings.row(variant).squared_norm_l2();
            (left > 1e-4 * squares && squares > 1e-3).then(|| left / (people - covariates) as f32)
        };
        let variances: Vec<Option<f32>> = (0..variants).map(variance).collect();

        let mut predictors = vec![0.0; people * traits * penalties];
        let mut coefficients = Mat::<f32>::zeros(variants, traits * penalties);
        for (fold, held_out) in fold_products.iter().enumerate() {
            let right_sides = self.prepare_training(fold, &products, held_out, scratch);
            for (index, penalty) in self.penalties.iter().enumerate() {
                /// Holds an unusable variant's coefficient at zero.
                const ENDLESS: f32 = 1e20;
                if !scratch.ridge.factor(&scratch.training, |variant| {
                    variances[variant].map_or(ENDLESS, |variance| penalty * variance)
                }) {
                    return Err(Error::analysis(
                        "a block of step 1 is numerically singular; lower the largest --h2-prior",
                    ));
                }
                let mut solution = right_sides.clone();
                scratch.ridge.solve(solution.as_mut());
                (0..traits).for_each(|each| {
                    coefficients.col_mut(each * penalties + index).copy_from(solution.col(each))
                });
            }
            let mut all = MatMut::from_column_major_slice_mut(&mut predictors, people, traits * penalties);
            let mut explained = Mat::zeros(covariates, traits * penalties);
            multiply(explained.as_mut(), Accum::Replace, loadings.transpose(), coefficients.as_ref(), 1.0);
            self.for_each_tile(fold, &means, scratch, |rows, tile| {
                let mut target = all.rb_mut().get_mut(rows.clone(), ..);
                multiply(target.rb_mut(), Accum::Replace, tile, coefficients.as_ref(), 1.0);
                multiply(target, Accum::Add, self.columns.get(rows, ..covariates), explained.as_ref(), -1.0);
            });
        }
        let usable = variances.iter().flatten().count();
        predictors
            .chunks_mut(people)
            .for_each(|column| if usable > 0 { standardize(column) } else { column.fill(0.0) });
        Ok((predictors, variants - usable))
    }

    /// Loads the block, and returns its variants' means.
    fn read(&self, file: usize, sites: &[Site], scratch: &mut Scratch) -> Result<Vec<f64>> {
        let mut reader = self.genotypes.files[file].fileset.reader(self.simd);
        scratch
            .blocks
            .iter_mut()
            .zip(&self.folds.ranges)
            .for_each(|(block, range)| block.reset(range.len(), sites.len()));
        for site in sites {
            let calls = reader.read(site.record as usize, site.alternate as usize)?;
            scratch
                .blocks
                .iter_mut()
                .zip(&self.members[file])
                .for_each(|(block, members)| block.push(self.simd, calls, members));
        }
        Ok(Block::means(&scratch.blocks))
    }

    /// Visits a fold's centred dosages, some people at a time, with their places in fold order.
    fn for_each_tile(
        &self,
        fold: usize,
        means: &[f64],
        scratch: &mut Scratch,
        mut visit: impl FnMut(Range<usize>, MatRef<f32>),
    ) {
        let range = &self.folds.ranges[fold];
        reshape(&mut scratch.tile, TILE, means.len());
        for start in range.clone().step_by(TILE) {
            let rows = start..range.end.min(start + TILE);
            scratch.blocks[fold].expand(self.simd, means, start - range.start, &mut scratch.tile);
            visit(rows.clone(), scratch.tile.get(..rows.len(), ..));
        }
    }

    /// Sets `scratch.training` to the Gram matrix, over all but `fold`, of the genotypes less what the covariates
    /// explain of them, and returns their products with the traits less the training people's own covariate fit.
    ///
    /// With X the genotypes, Q the covariates, B = X'Q over everyone and the other products over the training
    /// people, that matrix is X'X - EB' - BE', where E = X'Q - BQ'Q/2.
    fn prepare_training(
        &self,
        fold: usize,
        products: &Mat<f32>,
        held_out: &Mat<f32>,
        scratch: &mut Scratch,
    ) -> Mat<f32> {
        let (covariates, loadings) = (self.covariates, products.get(.., ..self.covariates));
        let mut training = products - held_out;
        let (mut shifted, mut right_sides) = training.as_mut().split_at_col_mut(covariates);
        let (with_covariates, with_traits) = self.training_products[fold].as_ref().split_at_col(covariates);
        multiply(right_sides.rb_mut(), Accum::Add, shifted.as_ref(), with_traits, -1.0);
        multiply(shifted.rb_mut(), Accum::Add, loadings, with_covariates, -0.5);

        subtract_triangles(&mut scratch.training, &scratch.total, &scratch.grams[fold]);
        let (left, right) = (faer::concat![[shifted, loadings]], faer::concat![[loadings, shifted]]);
        add_to_triangle(scratch.training.as_mut(), left.as_ref(), right.transpose(), -1.0);
        right_sides.to_owned()
    }
}

fn standardize(column: &mut [f32]) {
    let total = |term: &dyn Fn(f64) -> f64| {
        column.iter().map(|&value| term(f64::from(value))).sum::<f64>() / column.len() as f64
    };
    let mean = total(&|value| value);
    let deviation = total(&|value| (value - mean).powi(2)).sqrt();
    let (mean, scale) = (mean as f32, if deviation > 1e-30 { deviation.recip() as f32 } else { 0.0 });
    column.iter_mut().for_each(|value| *value = (*value - mean) * scale);
}
