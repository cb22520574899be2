//! One variant as ordinary columns of numbers, for the fits that sums cannot give: the logistic ones, and
//! the plain twin of the kernel, which takes over where single precision is not enough.

use super::ancestry::PackedPair;
use crate::genome::{Calls, bits};
use crate::linalg::{CrossProducts, WeightedProducts};
use crate::simd::Simd;

#[derive(Default)]
pub(super) struct DenseVariant {
    /// L and G, a column per ancestry.
    ancestry: Vec<Vec<f64>>,
    dosage: Vec<Vec<f64>>,
    missing: Vec<usize>,
}

impl DenseVariant {
    pub fn load(&mut self, simd: Simd, calls: &Calls, pairs: &[PackedPair], ancestries: usize) {
        self.ancestry.resize(ancestries, Vec::new());
        self.dosage.resize(ancestries, Vec::new());
        self.missing.clear();
        self.missing.extend(bits::ones(&calls.missing));
        simd.run(
            #[inline(always)]
            || {
                for (code, (ancestry, dosage)) in (0..).zip(self.ancestry.iter_mut().zip(&mut self.dosage)) {
                    ancestry.resize(pairs.len(), 0.0);
                    dosage.resize(pairs.len(), 0.0);
                    let words = ancestry.chunks_mut(64).zip(dosage.chunks_mut(64)).zip(pairs.chunks(64));
                    for (((ancestry, dosage), pairs), (first, second)) in
                        words.zip(calls.first.iter().zip(&calls.second))
                    {
                        for (bit, ((ancestry, dosage), pair)) in
                            ancestry.iter_mut().zip(dosage).zip(pairs).enumerate()
                        {
                            let [a, b] = pair.codes().map(|found| u64::from(found == code));
                            (*ancestry, *dosage) = (
                                f64::from((a + b) as i32),
                                f64::from(((a & first >> bit) + (b & second >> bit)) as i32),
                            );
                        }
                    }
                }
            },
        );
    }

    /// The covariates, and then the L of the `adjusted` ancestries.
    pub fn nuisance<'a>(&'a self, covariates: &[&'a [f64]], adjusted: &[usize]) -> Vec<&'a [f64]> {
        covariates.iter().copied().chain(adjusted.iter().map(|&k| &self.ancestry[k][..])).collect()
    }

    pub fn missing(&self) -> &[usize] {
        &self.missing
    }

    pub fn dosages(&self) -> Vec<&[f64]> {
        self.dosage.iter().map(Vec::as_slice).collect()
    }

    /// `values`, with `absent` for the people without a call.
    pub fn among_called<'a>(&self, values: &'a [f64], absent: f64, buffer: &'a mut Vec<f64>) -> &'a [f64] {
        if self.missing.is_empty() {
            return values;
        }
        values.clone_into(buffer);
        self.missing.iter().for_each(|&person| buffer[person] = absent);
        buffer
    }

    /// What [`Moments::regress`](super::moments::Moments::regress) gives for quantitative traits, in their own units.
    pub fn regress(
        &self,
        simd: Simd,
        nuisance: &[&[f64]],
        is_known: &[f64],
        responses: &[Vec<f64>],
        products: &mut CrossProducts,
    ) {
        let mut columns = [nuisance, &self.dosages()].concat();
        let (predictors, mut buffer) = (columns.len(), Vec::new());
        columns.extend(responses.iter().map(Vec::as_slice));
        WeightedProducts::default().compute(
            simd,
            &columns,
            predictors,
            self.among_called(is_known, 0.0, &mut buffer),
            products,
        );
        products.eliminate_independent(nuisance.len());
    }
}
