//! Which of its nested sets of controls each cluster uses, judged by λ.

use serde::Serialize;

use crate::stats::inflation::{Inflation, Limits};
use crate::stats::trend::{self, Stratum};
use crate::{Error, Result};

const COMMON: f64 = 0.05;
/// With fewer common variants outside the matching sites, λ is too noisy without those sites.
pub const MIN_HELD_OUT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// λ is within the soft limit, on variants that were not used for matching.
    Calibrated,
    /// λ is within the soft limit, but it rests on the matching sites too, which flatter it.
    Unverified,
    /// λ lies between the soft and the hard limit.
    Inflated,
}

#[derive(Clone, Debug, Serialize)]
pub struct Candidate {
    pub controls: u32,
    #[serde(flatten)]
    pub inflation: Inflation,
}

#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    pub id: u32,
    pub cases: u32,
    pub sets: Vec<Candidate>,
    /// The index of the set in use, if any passed.
    pub chosen: Option<usize>,
}

impl Choice {
    pub fn set(&self) -> Option<&Candidate> {
        self.chosen.map(|index| &self.sets[index])
    }

    /// Why no set is in use.
    pub fn failure(&self, limits: Limits) -> String {
        let least = self.sets.iter().map(|set| set.inflation.lambda).min_by(f64::total_cmp);
        let cause = least.map_or("the pool has too few controls near it".to_owned(), |lambda| {
            format!("its best set has λ = {lambda:.3}, above the limit of {}", limits.hard)
        });
        format!("cluster {} ({} cases): {cause}", self.id, self.cases)
    }
}

/// The trend statistic, where the variant is common enough to count toward λ.
pub fn common_chi_square(strata: &[Stratum]) -> Option<f64> {
    let total: crate::genome::Counts = strata.iter().map(Stratum::total).sum();
    (total.minor_frequency() >= COMMON).then(|| trend::chi_square(strata)).flatten()
}

pub fn inflation(chi_squares: impl Iterator<Item = f64>) -> Result<Inflation> {
    Inflation::of(chi_squares.collect()).ok_or_else(|| {
        Error::analysis(format!(
            "fewer than {} common variants reach the call rate in both cases and controls, so λ cannot be measured",
            Inflation::MIN_VARIANTS
        ))
    })
}
