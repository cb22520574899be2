//! From one variant's class sums to each group's cross-products.
//!
//! L counts someone's haplotypes of each ancestry, G the ALT alleles on them, and R the copies of whichever
//! allele is rarer, which is the one that the kernel summed.

use super::ancestry::{PackedPair, PairSums};
use super::carrier_sums::{ClassSums, PersonRows};
use super::carriers::Classes;
use super::effects::{ByAncestry, Floors};
use super::null::Group;
use crate::formats::ancestry::MAX_ANCESTRIES;
use crate::genome::bits;
use crate::linalg::{CrossProducts, WeightedProducts};
use crate::simd::Simd;

/// The class sums are in single precision. Where less than this share of a sum of squares is left after
/// the covariates, their rounding would show in the third digit, and the variant is done again exactly.
const TRUSTED_SHARE: f64 = 5e-3;

/// Haplotypes and ALT alleles among some of a group's people with a call.
#[derive(Clone, Copy, Default)]
pub(super) struct Counts {
    pub haplotypes: ByAncestry<f64>,
    pub alternates: ByAncestry<f64>,
}

/// One variant's sums over everyone with a call.
#[derive(Default)]
pub(super) struct Moments {
    ancestries: usize,
    width: usize,
    counts_reference: bool,
    pairs: PairSums,
    /// L'Z and G'Z, where Z is the rows: a row of each for each ancestry.
    with_ancestry: Vec<f64>,
    with_dosage: Vec<f64>,
    /// The rows of the people without a call, column by column.
    missing: usize,
    missing_columns: Vec<f64>,
    row: Vec<f64>,
    roots: Vec<f64>,
    scratch: WeightedProducts,
    of_missing: CrossProducts,
}

/// A variant's place in a batch's class sums.
#[derive(Clone, Copy)]
pub(super) struct Summed<'a> {
    pub sums: &'a ClassSums,
    pub slot: usize,
    pub classes: Classes,
    pub counts_reference: bool,
}

impl Moments {
    #[inline(always)]
    pub fn load(
        &mut self,
        variant: Summed,
        missing: &[u64],
        rows: &PersonRows,
        pairs: &[PackedPair],
        pair_sums: &PairSums,
    ) {
        let (Classes(ancestries), width) = (variant.classes, rows.width());
        (self.ancestries, self.width, self.counts_reference) = (ancestries, width, variant.counts_reference);
        self.pairs.clone_from(pair_sums);
        self.missing = bits::count(missing);
        self.missing_columns.resize(self.missing * width, 0.0);
        for (index, person) in bits::ones(missing).take(self.missing).enumerate() {
            self.pairs.add(rows, person, pairs[person], -1.0);
            self.row.clear();
            self.row.resize(width, 0.0);
            rows.add_row(person, 1.0, &mut self.row);
            self.missing_columns[index..]
                .iter_mut()
                .step_by(self.missing)
                .zip(&self.row)
                .for_each(|(target, &value)| *target = value);
        }

        for sums in [&mut self.with_ancestry, &mut self.with_dosage] {
            sums.clear();
            sums.resize(ancestries * width, 0.0);
        }
        let targets =
            self.with_ancestry.chunks_exact_mut(width).zip(self.with_dosage.chunks_exact_mut(width));
        for (k, (with_ancestry, with_dosage)) in targets.enumerate() {
            for l in 0..ancestries {
                let pairs = self.pairs.get(k, l).iter().zip(self.pairs.get(l, k));
                with_ancestry.iter_mut().zip(pairs).for_each(|(total, (a, b))| *total += a + b);
                let [single, double] = [variant.classes.single(k, l), variant.classes.double(k, l)]
                    .map(|class| variant.sums.get(variant.slot, class));
                let copies = if k == l { 2.0 } else { 1.0 };
                for (total, (&single, &double)) in with_dosage.iter_mut().zip(single.iter().zip(double)) {
                    *total += f64::from(single) + copies * f64::from(double);
                }
            }
            if variant.counts_reference {
                with_dosage.iter_mut().zip(&*with_ancestry).for_each(|(dosage, all)| *dosage = all - *dosage);
            }
        }
    }

    /// Counts over the people who have a 1 in `column`.
    #[inline(always)]
    pub fn counts(&self, column: usize) -> Counts {
        let mut counts = Counts::default();
        for k in 0..self.ancestries {
            counts.haplotypes[k] = self.with_ancestry[k * self.width + column];
            counts.alternates[k] = self.with_dosage[k * self.width + column];
        }
        counts
    }

    /// Fills `products` with the group's covariates, the L of `adjusted`, all the G and its residuals, and
    /// eliminates all before the G. Returns nothing if the result would be too inexact.
    #[inline(always)]
    pub fn regress(
        &mut self,
        simd: Simd,
        variant: Summed,
        group: &Group,
        adjusted: &[usize],
        products: &mut CrossProducts,
    ) -> Option<Floors> {
        let (covariates, traits, ancestries) = (group.covariates, group.traits.len(), self.ancestries);
        let (first_dosage, weights) = (covariates + adjusted.len(), group.first_column);
        let responses = first_dosage + ancestries;
        products.reset(responses, traits);
        products.squares_mut().copy_from_slice(&group.squares);
        (0..covariates).for_each(|index| products.row_mut(index)[index] = group.total_weight);
        let sums = adjusted
            .iter()
            .map(|&k| &self.with_ancestry[k * self.width..])
            .chain(self.with_dosage.chunks_exact(self.width));
        for (index, sums) in (covariates..).zip(sums) {
            let (with_covariates, with_traits) = sums[group.regression_columns()].split_at(covariates);
            with_covariates
                .iter()
                .enumerate()
                .for_each(|(covariate, &sum)| products.row_mut(covariate)[index] = sum);
            products.row_mut(index)[responses..]
                .iter_mut()
                .zip(with_traits)
                .for_each(|(target, &sum)| *target = sum);
        }

        let class = |class: usize| f64::from(variant.sums.get(variant.slot, class)[weights]);
        let mut floors = Floors::default();
        let mut rare_total = [0.0; MAX_ANCESTRIES];
        for (k, total) in rare_total.iter_mut().enumerate().take(ancestries) {
            let (all, alternates) =
                (self.with_ancestry[k * self.width + weights], self.with_dosage[k * self.width + weights]);
            *total = if self.counts_reference { all - alternates } else { alternates };
        }
        // Each product is a sum over pairs of someone's haplotypes: the two with themselves, which matter
        // only where k is l, and then the two with each other.
        let itself = |k: usize, l: usize, total: f64| if k == l { total } else { 0.0 };
        let both_rare =
            |k: usize, l: usize| class(variant.classes.double(k, l)) * if k == l { 2.0 } else { 1.0 };
        let ll = |k: usize, l: usize| {
            itself(k, l, self.with_ancestry[k * self.width + weights])
                + self.pairs.get(k, l)[weights]
                + self.pairs.get(l, k)[weights]
        };
        let rl = |k: usize, l: usize| {
            itself(k, l, rare_total[k]) + class(variant.classes.single(k, l)) + both_rare(k, l)
        };
        let rr = |k: usize, l: usize| itself(k, l, rare_total[k]) + both_rare(k, l);
        for (index, &l) in adjusted.iter().enumerate() {
            let row = products.row_mut(covariates + index);
            (index..adjusted.len()).for_each(|later| row[covariates + later] = ll(l, adjusted[later]));
            (0..ancestries).for_each(|k| {
                row[first_dosage + k] = if self.counts_reference { ll(k, l) - rl(k, l) } else { rl(k, l) }
            });
        }
        for k in 0..ancestries {
            let row = products.row_mut(first_dosage + k);
            for l in k..ancestries {
                row[first_dosage + l] =
                    rr(k, l) + if self.counts_reference { ll(k, l) - rl(k, l) - rl(l, k) } else { 0.0 };
            }
            floors.ancestries[k] =
                TRUSTED_SHARE * rr(k, k) + 1e-6 * row[first_dosage + k] + 1e-9 * group.total_weight;
            floors.homogeneous += floors.ancestries[k];
        }
        let mut ancestry_floors = [0.0; MAX_ANCESTRIES];
        for (floor, &k) in ancestry_floors.iter_mut().zip(adjusted) {
            *floor = 1e-6 * ll(k, k) + 1e-9 * group.total_weight;
        }

        if self.missing > 0 {
            self.remove_missing(simd, group, products);
        }
        for index in 0..covariates {
            products.eliminate(index, TRUSTED_SHARE * group.total_weight).then_some(())?;
        }
        for (index, &floor) in ancestry_floors.iter().enumerate().take(adjusted.len()) {
            products.eliminate(covariates + index, floor);
        }
        Some(floors)
    }

    /// Takes the people without a call out of the products of the covariates and residuals.
    fn remove_missing(&mut self, simd: Simd, group: &Group, products: &mut CrossProducts) {
        let columns: Vec<&[f64]> = group
            .regression_columns()
            .map(|column| &self.missing_columns[column * self.missing..][..self.missing])
            .collect();
        // The rows hold weights times values, and the product of two of those has one weight too many.
        self.roots.clear();
        self.roots
            .extend(columns[0].iter().map(|&weight| if weight > 0.0 { weight.sqrt().recip() } else { 0.0 }));
        self.scratch.compute(simd, &columns, group.covariates, &self.roots, &mut self.of_missing);
        let first_response = products.predictors();
        for row in 0..group.covariates {
            for column in row..columns.len() {
                let target =
                    column.checked_sub(group.covariates).map_or(column, |response| first_response + response);
                products.row_mut(row)[target] -= self.of_missing.get(row, column);
            }
        }
        products
            .squares_mut()
            .iter_mut()
            .zip(self.of_missing.squares())
            .for_each(|(all, missing)| *all -= missing);
    }
}
