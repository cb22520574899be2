//! One variant as ordinary columns of numbers, for the fits that sums cannot give: the logistic ones, and
//! the plain twin of the kernel, which takes over where single precision is not enough.

use super::ancestry::PackedPair;
use crate::genome::{Calls, bits};
use crate::linalg::{CrossProducts, WeightedProducts};
use crate::simd::Simd;

#[derive(Default)]
pub(super) struct DenseVariant {
    /// L and G, a column per ancestry.
    ancestry: Vec<Vec<f32>>,
    dosage: Vec<Vec<f32>>,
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
                            *ancestry = f32::from((a + b) as u8);
                            *dosage = f32::from(((a & first >> bit) + (b & second >> bit)) as u8);
                        }
                    }
                }
            },
        );
    }

    /// The covariates, and then the L of the `adjusted` ancestries.
    pub fn nuisance<'a>(&'a self, covariates: &'a [Vec<f32>], adjusted: &[usize]) -> Vec<&'a [f32]> {
        covariates.iter().chain(adjusted.iter().map(|&k| &self.ancestry[k])).map(Vec::as_slice).collect()
    }

    pub fn missing(&self) -> &[usize] {
        &self.missing
    }

    pub fn dosages(&self) -> Vec<&[f32]> {
        self.dosage.iter().map(Vec::as_slice).collect()
    }

    /// `values`, with `absent` for the people without a call.
    pub fn among_called<'a, T: Copy>(&self, values: &'a [T], absent: T, buffer: &'a mut Vec<T>) -> &'a [T] {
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
        covariates: &[&[f64]],
        adjusted: &[usize],
        is_known: &[f64],
        responses: &[Vec<f64>],
        products: &mut CrossProducts,
    ) {
        let counts = adjusted.iter().map(|&k| &self.ancestry[k]).chain(&self.dosage);
        let counts: Vec<Vec<f64>> =
            counts.map(|column| column.iter().map(|&count| count.into()).collect()).collect();
        let (predictors, mut buffer) = (covariates.len() + counts.len(), Vec::new());
        let mut columns = covariates.to_vec();
        columns.extend(counts.iter().chain(responses).map(Vec::as_slice));
        WeightedProducts::default().compute(
            simd,
            &columns,
            predictors,
            self.among_called(is_known, 0.0, &mut buffer),
            products,
        );
        products.eliminate_independent(covariates.len() + adjusted.len());
    }
}
