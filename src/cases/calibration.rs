//! Which of its nested sets of controls each cluster uses, judged by λ.

use serde::Serialize;

use crate::formats::local::Tree;
use crate::stats::inflation::{Inflation, Limits};
use crate::{Error, Result};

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
    /// Where its sets stand in a variant's counts.
    #[serde(skip)]
    pub(super) columns: Vec<usize>,
}

/// One stratum of the tests: a cluster, or siblings that were pooled because one failed alone.
#[derive(Clone, Debug, Serialize)]
pub struct Choice {
    pub ids: Vec<u32>,
    pub name: String,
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
        let least = self.sets.iter().map(|set| set.inflation).min_by(|a, b| a.lambda.total_cmp(&b.lambda));
        let cause = least.map_or("the pool has too few controls near it".to_owned(), |least| {
            format!("its best set has {}", limits.refusal(least))
        });
        format!("{} ({} cases): {cause}", self.name, self.cases)
    }

    /// For a cluster that fails while others go on.
    pub fn left_out(&self, limits: Limits) -> String {
        format!(
            "Left out: {}. If it mixes ancestries, splitting it may find controls for a part.",
            self.failure(limits)
        )
    }
}

/// Chooses for each cluster of `tree`, and tries one that fails pooled with its sibling.
/// `choose` gives the choice for some clusters taken as one.
pub fn choose_along(
    tree: &Tree,
    limits: Limits,
    choose: &impl Fn(Vec<u32>) -> Result<Choice>,
) -> Result<Vec<Choice>> {
    let Tree::Split(sides) = tree else { return Ok(vec![choose(tree.leaves())?]) };
    let sides = [choose_along(&sides[0], limits, choose)?, choose_along(&sides[1], limits, choose)?];
    let has_failed = sides.iter().any(|side| side.iter().all(|choice| choice.chosen.is_none()));
    let apart = sides.concat();
    // Cases without controls of their own would differ from the sibling's at their ancestry's rare variants,
    // which λ does not show.
    if has_failed && apart.iter().all(|choice| !choice.sets.is_empty()) {
        // Pooling must not spoil a sibling that did well alone, or cost it controls.
        let controls: u32 = apart.iter().filter_map(Choice::set).map(|set| set.controls).sum();
        let lambdas = apart.iter().filter_map(Choice::set).map(|set| set.inflation.lambda);
        let allowed = lambdas.reduce(f64::max).map_or(limits.hard, |worst| worst.max(limits.soft));
        let pooled = choose(tree.leaves())?;
        if pooled.set().is_some_and(|set| set.inflation.lambda <= allowed && set.controls >= controls) {
            return Ok(vec![pooled]);
        }
    }
    Ok(apart)
}

pub fn inflation(chi_squares: impl Iterator<Item = f64>) -> Result<Inflation> {
    Inflation::of(chi_squares.collect()).ok_or_else(|| {
        Error::analysis(format!(
            "fewer than {} common variants reach the call rate in both cases and controls, so λ cannot be measured",
            Inflation::MIN_VARIANTS
        ))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failed_cluster_joins_its_sibling_unless_that_spoils_it() {
        let tree: Tree = serde_json::from_str("[[1, 2], 3]").unwrap();
        let (together, apart) = (vec![vec![1, 2], vec![3]], vec![vec![1], vec![2], vec![3]]);
        for (pooled, pooled_controls, own_sets, expected) in
            [(1.04, 200, 1, &together), (1.2, 200, 1, &apart), (1.04, 150, 1, &apart), (1.04, 200, 0, &apart)]
        {
            let choose = |ids: Vec<u32>| {
                let lambda = match ids[..] {
                    [2] => 1.5,
                    [1, 2] => pooled,
                    _ => 1.0,
                };
                let inflation = Inflation { lambda, standard_error: 0.0, variants: 0 };
                let controls = if ids.len() > 1 { pooled_controls } else { 200 };
                let count = if ids == [2] { own_sets } else { 1 };
                let sets = vec![Candidate { controls, inflation, columns: Vec::new() }; count];
                Ok(Choice {
                    ids,
                    name: String::new(),
                    cases: 20,
                    sets,
                    chosen: Limits::DEFAULT.choose(&[inflation]),
                })
            };
            let choices = choose_along(&tree, Limits::DEFAULT, &choose).unwrap();
            assert_eq!(&choices.into_iter().map(|choice| choice.ids).collect::<Vec<_>>(), expected);
        }
    }
}
