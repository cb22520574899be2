//! The chance that the trend test finds a risk allele.

use statrs::distribution::{Binomial, DiscreteCDF};

use super::tails::chi_square_with_tail;
use super::trend::{self, Stratum};
use crate::genome::Counts;

/// The controls' count of alleles is taken at this many quantiles.
const QUANTILES: u32 = 24;

/// For each of `odds_ratios` per allele, with `frequency` in the controls and Hardy-Weinberg proportions.
pub fn power(cases: u32, controls: u32, frequency: f64, odds_ratios: &[f64], level: f64) -> Vec<f64> {
    let alleles = |people: u32, frequency| {
        Binomial::new(frequency, 2 * u64::from(people)).expect("a frequency is a chance")
    };
    let genotypes = |people: u32, copies: u32| {
        let twos = ((f64::from(copies).powi(2) / f64::from(4 * people)).round() as u32)
            .max(copies.saturating_sub(people));
        Counts([people + twos - copies, copies - 2 * twos, twos])
    };
    let critical = chi_square_with_tail(level.ln());
    let least_significant = |quantile: u32| {
        let (among_controls, share) =
            (alleles(controls, frequency), (f64::from(quantile) + 0.5) / f64::from(QUANTILES));
        let theirs = first_where(0, 2 * controls, |copies| among_controls.cdf(copies.into()) >= share);
        let as_many = (u64::from(theirs) * u64::from(cases) / u64::from(controls)) as u32;
        let strata =
            |copies| [Stratum { cases: genotypes(cases, copies), controls: genotypes(controls, theirs) }];
        let is_found = |copies| trend::test(&strata(copies)).is_some_and(|test| test.ln_p < level.ln());
        // The exact test is slow, so the search starts where the normal tail reaches the level.
        let (least, end) = (as_many + 1, 2 * cases + 1);
        let guess = first_where(least, end, |copies| trend::chi_square(&strata(copies)) > Some(critical));
        let (mut low, mut high) = (guess, guess);
        while low > least && is_found(low - 1) {
            low = least.max(low.saturating_sub(guess - low + 1));
        }
        while high < end && !is_found(high) {
            high = end.min(2 * high - guess + 1);
        }
        first_where(low, high, is_found)
    };
    let thresholds: Vec<u32> = (0..QUANTILES).map(least_significant).collect();
    let at = |ratio: &f64| {
        let among_cases = alleles(cases, ratio * frequency / (1.0 + (ratio - 1.0) * frequency));
        thresholds.iter().map(|&least| among_cases.sf(u64::from(least) - 1)).sum::<f64>()
            / f64::from(QUANTILES)
    };
    odds_ratios.iter().map(at).collect()
}

/// The least number from `low` at which `holds` does, or else `high`.
fn first_where(mut low: u32, mut high: u32, holds: impl Fn(u32) -> bool) -> u32 {
    while low < high {
        let middle = low.midpoint(high);
        if holds(middle) { high = middle } else { low = middle + 1 }
    }
    low
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_common_allele_has_the_power_of_the_normal_approximation() {
        // 0.3 against 0.3578 in 2,000 alleles each is 3.89 standard errors, and 5% needs 1.96.
        let found = power(1_000, 1_000, 0.3, &[1.0, 1.3], 0.05);
        assert!((found[0] - 0.025).abs() < 0.005 && (found[1] - 0.973).abs() < 0.01, "{found:?}");
    }
}
