//! Saddlepoint tails of a weighted sum of Bernoulli residuals (Dey et al. 2017), which stay right when
//! cases are so few that the normal tail is wrong by orders of magnitude.

use super::sigmoid::{BLOCK, Sigmoid, sum, sum_of_logarithms};
use super::tails::{ln_normal, ln_sum};
use crate::simd::Simd;

/// The null distribution of Σ `coefficient`·(outcome - probability).
#[derive(Clone, Copy)]
pub struct Score<'a> {
    pub coefficients: &'a [f64],
    pub log_odds: &'a [f64],
}

/// The cumulant generating function of Σ `coefficient`·outcome and two derivatives, less a constant.
#[derive(Clone, Copy)]
struct Cumulants {
    value: f64,
    mean: f64,
    variance: f64,
}

impl Score<'_> {
    /// ln P(|score| ≥ |`observed`|), for a score that is not close to zero.
    pub fn ln_two_sided(self, simd: Simd, observed: f64) -> f64 {
        let null = self.tilted(simd, 0.0);
        let [same, opposite] = [observed, -observed].map(|score| self.ln_tail(simd, null, score));
        ln_sum(same, opposite).min(0.0)
    }

    /// The tail beyond `score`, on its side of zero.
    fn ln_tail(self, simd: Simd, null: Cumulants, score: f64) -> f64 {
        const MAX_ITERATIONS: usize = 60;
        /// In squared standard deviations of the tilted score. The exponent is corrected for what is left.
        const TOLERANCE: f64 = 1e-4;
        let (side, target) = (score.signum(), null.mean + score);
        let (mut below, mut above, mut tilt) = (0.0, f64::INFINITY, score.abs() / null.variance);
        let mut exponent = 0.0;
        for _ in 0..MAX_ITERATIONS {
            let at = self.tilted(simd, side * tilt);
            let shortfall = side * (target - at.mean);
            exponent = side * tilt * target - (at.value - null.value);
            // Chernoff's bound holds at any tilt. No output has the digits to show a tail this far below
            // the normal one, as when the score cannot reach so far on this side.
            if exponent > score * score / null.variance / 2.0 + 750.0 {
                break;
            }
            let step = shortfall / at.variance;
            if shortfall * step < TOLERANCE && step.abs() < 0.01 * tilt {
                let root = (2.0 * exponent + shortfall * step).sqrt();
                let scaled_tilt = (tilt + step) * at.variance.sqrt();
                return ln_normal(root + (scaled_tilt / root).ln() / root).min(-exponent);
            }
            if shortfall > 0.0 {
                below = tilt
            } else {
                above = tilt
            }
            let newton = (tilt + step).min(4.0 * tilt);
            tilt =
                if below < newton && newton < above { newton } else { (below + above.min(4.0 * tilt)) / 2.0 };
        }
        // At the very end of the score's range the saddlepoint is at infinity, and the bound is exact.
        -exponent
    }

    fn tilted(self, simd: Simd, tilt: f64) -> Cumulants {
        simd.run(
            #[inline(always)]
            || {
                let mut total = Cumulants { value: 0.0, mean: 0.0, variance: 0.0 };
                let [mut normalizers, mut positive, mut means, mut variances] = [[0.0; BLOCK]; 4];
                for (coefficients, log_odds) in
                    self.coefficients.chunks(BLOCK).zip(self.log_odds.chunks(BLOCK))
                {
                    let length = coefficients.len().min(log_odds.len()).min(BLOCK);
                    for i in 0..length {
                        let tilted = log_odds[i] + tilt * coefficients[i];
                        let sigmoid = Sigmoid::at(tilted);
                        normalizers[i] = sigmoid.normalizer;
                        positive[i] = if tilted > 0.0 { tilted } else { 0.0 };
                        means[i] = coefficients[i] * sigmoid.probability;
                        variances[i] = (coefficients[i] * sigmoid.root_variance).powi(2);
                    }
                    total.value += sum_of_logarithms(&normalizers[..length]) + sum(&positive[..length]);
                    total.mean += sum(&means[..length]);
                    total.variance += sum(&variances[..length]);
                }
                total
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{Binomial, Discrete, DiscreteCDF};

    use super::*;

    #[test]
    fn follows_the_binomial_mid_p_where_the_normal_tail_fails() {
        let (carriers, risk) = (200, 0.01f64);
        let binomial = Binomial::new(risk, carriers).unwrap();
        let log_odds = vec![(risk / (1.0 - risk)).ln(); carriers as usize];
        for cases in [6, 10, 20] {
            // Counts lie on a lattice, where the continuous formula is smaller than the mid-p by a known factor.
            let half_tilt = (cases as f64 / (carriers - cases) as f64 * (1.0 - risk) / risk).ln() / 2.0;
            let mid_p = (binomial.sf(cases) + binomial.pmf(cases) / 2.0) * half_tilt.tanh() / half_tilt;
            for (simd, sign) in Simd::supported().zip([1.0, -1.0, 3.0]) {
                let score = Score { coefficients: &vec![sign; log_odds.len()], log_odds: &log_odds };
                let found = score.ln_two_sided(simd, sign * (cases as f64 - 2.0));
                assert!((found - mid_p.ln()).abs() < 0.05, "{cases}: {found} {}", mid_p.ln());
            }
        }
    }

    #[test]
    fn is_normal_for_a_large_balanced_sample() {
        let coefficients: Vec<f64> = (0..40_000).map(|person| f64::from(person % 3) - 1.0).collect();
        let deviation = (coefficients.iter().map(|c| c * c).sum::<f64>() / 4.0).sqrt();
        let score = Score { coefficients: &coefficients, log_odds: &vec![0.0; 40_000] };
        let expected = ln_normal(4.0) + 2f64.ln();
        assert!((score.ln_two_sided(Simd::best(), -4.0 * deviation) - expected).abs() < 2e-3);
    }

    #[test]
    fn the_most_extreme_score_gets_its_own_probability() {
        let score = Score { coefficients: &[1.0; 5], log_odds: &[(0.1f64 / 0.9).ln(); 5] };
        assert!((score.ln_two_sided(Simd::best(), 4.5) - 5.0 * 0.1f64.ln()).abs() < 1e-3);
    }
}
