//! The folds of cross-validation.

use std::ops::Range;

use sha2::{Digest, Sha256};

use crate::formats::psam::Person;
use crate::gwas::{Cohort, Trait, TraitKind};

pub(super) const FOLDS: usize = 5;

/// Step 1 works with people sorted by fold.
pub(super) struct Folds {
    /// The cohort's index of each place in that order.
    pub order: Vec<usize>,
    pub ranges: [Range<usize>; FOLDS],
}

impl Folds {
    /// Deals people out like cards, in an order that depends on their IDs and not on the files. The cases of
    /// the rarest trait come first, then those of the next, so that each fold gets its share of them.
    pub fn new(cohort: &Cohort, seed: u64) -> Self {
        let mut strata: Vec<&Trait> =
            cohort.traits.iter().filter(|_| cohort.kind == TraitKind::Binary).collect();
        strata.sort_by_cached_key(|each| (each.cases().min(each.people() - each.cases()), &each.name));
        let mut dealt: Vec<usize> = (0..cohort.people.len()).collect();
        dealt.sort_by_cached_key(|&person| {
            let Person { family, id, .. } = &cohort.people[person];
            let statuses: Vec<bool> = strata.iter().map(|each| each.values[person] != 1.0).collect();
            (statuses, Sha256::new_with_prefix(seed.to_le_bytes()).chain_update(id).finalize(), family)
        });
        let mut order = Vec::with_capacity(dealt.len());
        let ranges = std::array::from_fn(|fold| {
            let start = order.len();
            order.extend(dealt.iter().skip(fold).step_by(FOLDS));
            order[start..].sort_unstable();
            start..order.len()
        });
        Self { order, ranges }
    }
}
