//! λ, the inflation of test statistics, and the choice of a control set by it.

use serde::Serialize;

use super::tails::ln_chi_square;
use super::trend::{self, Stratum};
use crate::genome::Counts;

/// The least pooled frequency of a variant that counts toward λ.
pub const COMMON: f64 = 0.05;
/// The share of the largest statistics that is left out, so that true hits do not count as inflation.
const TRIMMED: f64 = 0.01;
/// The quantile of χ² with one degree of freedom above which that share lies.
const NULL_CUT: f64 = 6.634_896_601_021_213;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Inflation {
    pub lambda: f64,
    /// As if the variants were independent; with linkage it is too small.
    pub standard_error: f64,
    pub variants: usize,
}

impl Inflation {
    pub const MIN_VARIANTS: usize = 50;

    /// The trimmed mean of χ² statistics, scaled to 1 under the null. `None` if there are too few.
    pub fn of(mut chi_squares: Vec<f64>) -> Option<Self> {
        let variants = chi_squares.len();
        if variants < Self::MIN_VARIANTS {
            return None;
        }
        let count = variants as f64;
        let kept = (1.0 - TRIMMED) * count;
        let (below, &mut cut, _) = chi_squares.select_nth_unstable_by(kept as usize, f64::total_cmp);
        let sum = below.iter().sum::<f64>() + kept.fract() * cut;
        // x times the density of χ²(1) is the density of χ²(3).
        let null_share = 1.0 - ln_chi_square(NULL_CUT, 3).exp();
        let winsorised = || chi_squares.iter().map(|statistic| statistic.min(cut));
        let mean = winsorised().sum::<f64>() / count;
        let variance = winsorised().map(|statistic| (statistic - mean).powi(2)).sum::<f64>() / (count - 1.0);
        let standard_error = (variance / count).sqrt() / null_share;
        Some(Self { lambda: sum / count / null_share, standard_error, variants })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Limits {
    /// Up to here, a larger set is preferred to a better calibrated one.
    pub soft: f64,
    /// Above this, no set is accepted.
    pub hard: f64,
}

impl Limits {
    pub const DEFAULT: Self = Self { soft: 1.05, hard: 1.3 };

    /// An estimate just under the hard limit is as likely as not to stand for a λ above it.
    pub fn accepts(self, Inflation { lambda, standard_error, .. }: Inflation) -> bool {
        /// Or a gene panel's few variants would have it refused by chance.
        const MAX_MARGIN: f64 = 0.05;
        lambda <= self.soft.min(self.hard) || lambda + MAX_MARGIN.min(2.0 * standard_error) <= self.hard
    }

    /// Picks among nested sets, smallest first: the largest within the soft limit, else the least inflated.
    pub fn choose(self, sets: &[Inflation]) -> Option<usize> {
        let least = || (0..sets.len()).min_by(|&a, &b| sets[a].lambda.total_cmp(&sets[b].lambda));
        let chosen = sets.iter().rposition(|set| set.lambda <= self.soft.min(self.hard)).or_else(least)?;
        self.accepts(sets[chosen]).then_some(chosen)
    }

    /// Why it does not accept this.
    pub fn refusal(self, found: Inflation) -> String {
        format!(
            "λ = {:.3} ± {:.3}, which is not safely under the limit of {}",
            found.lambda, found.standard_error, self.hard
        )
    }
}

/// The trend statistic, where the variant is common enough to count toward λ.
pub fn common_chi_square(strata: &[Stratum]) -> Option<f64> {
    let total: Counts = strata.iter().map(Stratum::total).sum();
    (total.minor_frequency() >= COMMON).then(|| trend::chi_square(strata)).flatten()
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;

    #[test]
    fn lambda_is_the_scale_of_the_statistics_despite_a_few_hits() {
        let quantile = |rank: i32| Normal::standard().inverse_cdf(0.5 + (f64::from(rank) + 0.5) / 20_000.0);
        for scale in [1.0, 1.2] {
            let mut statistics: Vec<f64> = (0..10_000).map(|rank| scale * quantile(rank).powi(2)).collect();
            statistics[9_990..].fill(500.0);
            let found = Inflation::of(statistics).unwrap();
            assert!((found.lambda - scale).abs() < 1e-3, "{found:?}");
            assert!((found.standard_error / scale - (2.0f64 / 10_000.0).sqrt()).abs() < 1e-3, "{found:?}");
        }
    }

    #[test]
    fn the_largest_calibrated_set_wins_else_the_least_inflated() {
        let choose = |lambdas: &[f64]| {
            let sets =
                lambdas.iter().map(|&lambda| Inflation { lambda, standard_error: 0.02, variants: 5_000 });
            Limits::DEFAULT.choose(&Vec::from_iter(sets))
        };
        assert_eq!(choose(&[1.0, 1.07, 1.04, 1.2]), Some(2));
        assert_eq!(choose(&[1.28, 1.25, 1.4]), Some(1));
        assert_eq!([choose(&[1.29, 2.0]), choose(&[])], [None; 2]);
    }
}
