//! Saddlepoint tails of a weighted sum of Bernoulli residuals (Dey et al. 2017), which stay right when
//! cases are so few that the normal tail is wrong by orders of magnitude.

use super::sigmoid::{BLOCK, Sigmoid, sum, sum_of_logarithms};
use super::tails::{ln_normal, ln_sum};
use crate::genome::bits::ones_in_word;
use crate::simd::Simd;

/// Most people have so small a coefficient that a series to the sixth power gives their share of the
/// cumulant generating function. They are those whose log odds the normal theory's tilt moves by at most
/// this, and the series is trusted to three times as far, where it is off by less than 1%.
const SERIES_SHIFT: f64 = 0.5;

/// A fit takes people whom it separates from the others beyond this.
pub const CERTAIN_LOG_ODDS: f64 = 16.0;

/// Each person's chance of being a case. Someone who is left out has a probability of 0.
#[derive(Clone, Copy)]
pub struct Risks<'a, T = f32> {
    pub log_odds: &'a [T],
    pub probabilities: &'a [T],
}

/// Σ `coefficient`·(outcome - probability).
#[derive(Clone, Copy)]
pub struct Score<'a> {
    pub coefficients: &'a [f32],
    pub risks: Risks<'a>,
    pub variance: f64,
}

/// A cumulant generating function with two derivatives.
#[derive(Clone, Copy, Default)]
struct Cumulants {
    value: f64,
    mean: f64,
    variance: f64,
}

/// A score's distribution, with scratch memory that is kept between scores.
#[derive(Default)]
pub struct Saddlepoint {
    /// The people outside the series.
    members: Vec<u32>,
    coefficients: Vec<f64>,
    log_odds: Vec<f64>,
    /// Theirs without a tilt, which centres the score.
    untilted: Cumulants,
    /// The second to sixth cumulants of everyone else, and the tilt up to which those serve.
    series: [f64; 5],
    max_tilt: f64,
}

impl Saddlepoint {
    /// ln P(|score| ≥ |`observed`|), for a score that is not close to zero.
    pub fn ln_two_sided(&mut self, simd: Simd, score: Score, observed: f64) -> f64 {
        let limits = [SERIES_SHIFT * score.variance / observed.abs(), 0.0];
        limits
            .into_iter()
            .find_map(|limit| self.ln_both_tails(simd, score, observed, limit))
            .unwrap_or(f64::NAN)
    }

    /// Coefficients up to `limit` go into the series. Returns nothing if that takes it too far.
    fn ln_both_tails(&mut self, simd: Simd, score: Score, observed: f64, limit: f64) -> Option<f64> {
        self.split(simd, score, limit);
        // A tail so far below the normal one, or below the other, shows in no digit of the result.
        let same =
            self.ln_tail(simd, observed, score.variance, observed * observed / score.variance / 2.0 + 750.0)?;
        let opposite = self.ln_tail(simd, -observed, score.variance, 12.0 - same)?;
        Some(ln_sum(same, opposite).min(0.0))
    }

    fn split(&mut self, simd: Simd, Score { coefficients, risks, .. }: Score, limit: f64) {
        self.members.resize(coefficients.len() + 1, 0);
        let (mut count, mut series, least_variance) = (0, [0.0; 5], (-CERTAIN_LOG_ODDS).exp());
        simd.run(
            #[inline(always)]
            || {
                let (mut terms, mut is_outside) = ([[0.0; BLOCK]; 5], [0u8; BLOCK]);
                let blocks = coefficients.chunks(BLOCK).zip(risks.probabilities.chunks(BLOCK));
                for (start, (coefficients, probabilities)) in (0..).step_by(BLOCK).zip(blocks) {
                    let length = coefficients.len().min(probabilities.len()).min(BLOCK);
                    for i in 0..length {
                        let (coefficient, risk) = (f64::from(coefficients[i]), f64::from(probabilities[i]));
                        let variance = risk * (1.0 - risk);
                        // Nothing determines the coefficient of someone whose status is certain.
                        let coefficient = if variance > least_variance { coefficient } else { 0.0 };
                        let is_large = coefficient.abs() > limit;
                        let a = if is_large { 0.0 } else { coefficient };
                        let square = a * a;
                        let (second, skew) = (variance * square, a * (1.0 - 2.0 * risk));
                        terms[0][i] = second;
                        terms[1][i] = second * skew;
                        terms[2][i] = second * square * (1.0 - 6.0 * variance);
                        terms[3][i] = second * square * skew * (1.0 - 12.0 * variance);
                        terms[4][i] = second * square * square * (1.0 - variance * (30.0 - 120.0 * variance));
                        is_outside[i] = u8::from(is_large);
                    }
                    for (total, terms) in series.iter_mut().zip(&terms) {
                        *total += sum(&terms[..length]);
                    }
                    is_outside[length..].fill(0);
                    for (first, flags) in (start..).step_by(64).zip(is_outside.as_chunks::<64>().0) {
                        // The multiplication gathers the lowest bits of eight bytes in its top byte.
                        let byte = |eight: &[u8; 8]| {
                            u64::from_le_bytes(*eight).wrapping_mul(0x0102_0408_1020_4080) >> 56
                        };
                        let word = flags
                            .as_chunks::<8>()
                            .0
                            .iter()
                            .rev()
                            .fold(0, |word, eight| word << 8 | byte(eight));
                        for bit in ones_in_word(word) {
                            self.members[count] = first + bit as u32;
                            count += 1;
                        }
                    }
                }
            },
        );
        for (taken, all) in [(&mut self.coefficients, coefficients), (&mut self.log_odds, risks.log_odds)] {
            taken.clear();
            taken.extend(self.members[..count].iter().map(|&person| f64::from(all[person as usize])));
        }
        (self.series, self.max_tilt) = (series, 3.0 * SERIES_SHIFT / limit);
        self.untilted = self.of_members(simd, 0.0);
    }

    /// The tail beyond `score`, on its side of zero; or a bound on it, once that is under exp(-`negligible`).
    fn ln_tail(&self, simd: Simd, score: f64, variance: f64, negligible: f64) -> Option<f64> {
        const MAX_ITERATIONS: usize = 60;
        /// In squared standard deviations of the tilted score. The exponent is corrected for what is left.
        const TOLERANCE: f64 = 1e-4;
        let (side, mut exponent) = (score.signum(), 0.0);
        let (mut below, mut above, mut tilt) = (0.0, f64::INFINITY, score.abs() / variance);
        for _ in 0..MAX_ITERATIONS {
            let at = self.tilted(simd, side * tilt);
            let shortfall = side * (score - at.mean);
            // Chernoff's bound, which holds at any tilt.
            exponent = side * tilt * score - at.value;
            if exponent > negligible {
                break;
            }
            let step = shortfall / at.variance;
            if shortfall * step < TOLERANCE && step.abs() < 0.01 * tilt {
                let root = (2.0 * exponent + shortfall * step).sqrt();
                let scaled_tilt = (tilt + step) * at.variance.sqrt();
                return Some(ln_normal(root + (scaled_tilt / root).ln() / root).min(-exponent));
            }
            if shortfall > 0.0 && tilt >= self.max_tilt {
                return None;
            }
            if shortfall > 0.0 {
                below = tilt
            } else {
                above = tilt
            }
            let newton = (tilt + step).min(4.0 * tilt);
            tilt =
                if below < newton && newton < above { newton } else { (below + above.min(4.0 * tilt)) / 2.0 };
            tilt = tilt.min(self.max_tilt);
        }
        // At the very end of the score's range the saddlepoint is at infinity, and the bound is exact.
        Some(-exponent)
    }

    fn tilted(&self, simd: Simd, tilt: f64) -> Cumulants {
        let mut at = self.of_members(simd, tilt);
        at.value -= self.untilted.value + tilt * self.untilted.mean;
        at.mean -= self.untilted.mean;
        let mut power = 1.0;
        for (order, cumulant) in (2..).map(f64::from).zip(self.series) {
            at.variance += cumulant * power;
            power *= tilt / (order - 1.0);
            at.mean += cumulant * power;
            at.value += cumulant * power * tilt / order;
        }
        at
    }

    /// Of Σ coefficient·outcome over the people outside the series, with a constant added to the value.
    fn of_members(&self, simd: Simd, tilt: f64) -> Cumulants {
        simd.run(
            #[inline(always)]
            || {
                let mut total = Cumulants::default();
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
    use crate::linalg::Precision;

    fn with_score<T>(coefficients: &[f64], probabilities: &[f64], work: impl FnOnce(Score) -> T) -> T {
        let log_odds: Vec<f64> = probabilities.iter().map(|risk| (risk / (1.0 - risk)).ln()).collect();
        let variance =
            coefficients.iter().zip(probabilities).map(|(a, risk)| a * a * risk * (1.0 - risk)).sum();
        let [coefficients, log_odds, probabilities] =
            &[coefficients, &log_odds, probabilities].map(f32::round_all);
        work(Score { coefficients, risks: Risks { log_odds, probabilities }, variance })
    }

    fn ln_p(simd: Simd, coefficients: &[f64], risk: f64, observed: f64) -> f64 {
        with_score(coefficients, &vec![risk; coefficients.len()], |score| {
            Saddlepoint::default().ln_two_sided(simd, score, observed)
        })
    }

    #[test]
    fn follows_the_binomial_mid_p_where_the_normal_tail_fails() {
        let (carriers, risk) = (200, 0.01f64);
        let binomial = Binomial::new(risk, carriers).unwrap();
        for cases in [6, 10, 20] {
            // Counts lie on a lattice, where the continuous formula is smaller than the mid-p by a known factor.
            let half_tilt = (cases as f64 / (carriers - cases) as f64 * (1.0 - risk) / risk).ln() / 2.0;
            let mid_p = (binomial.sf(cases) + binomial.pmf(cases) / 2.0) * half_tilt.tanh() / half_tilt;
            for (simd, sign) in Simd::supported().zip([1.0, -1.0, 3.0]) {
                let found = ln_p(simd, &[sign; 200], risk, sign * (cases as f64 - 2.0));
                assert!((found - mid_p.ln()).abs() < 0.05, "{cases}: {found} {}", mid_p.ln());
            }
        }
    }

    #[test]
    fn is_normal_for_a_large_balanced_sample() {
        let coefficients: Vec<f64> = (0..60_000).map(|person| f64::from(person % 3) - 1.0).collect();
        assert!((ln_p(Simd::best(), &coefficients, 0.5, -400.0) - ln_normal(4.0) - 2f64.ln()).abs() < 2e-3);
    }

    #[test]
    fn the_most_extreme_score_gets_its_own_probability() {
        assert!((ln_p(Simd::best(), &[1.0; 5], 0.1, 4.5) - 5.0 * 0.1f64.ln()).abs() < 1e-3);
    }

    #[test]
    fn the_series_equals_taking_everyone_exactly() {
        for (every, risk) in [(200, 0.01), (20, 0.01), (3, 0.02), (50, 0.3), (2, 0.002)] {
            let coefficient = |i: u32| {
                f64::from(i.is_multiple_of(every)) - 1.0 / f64::from(every) + 0.05 * f64::from(i).sin()
            };
            let coefficients: Vec<f64> = (0..5003).map(coefficient).collect();
            let probabilities: Vec<f64> = (0..5003)
                .map(|i| if i % 11 == 0 { 0.0 } else { risk * (1.0 + f64::from(i).cos() / 2.0) })
                .collect();
            with_score(&coefficients, &probabilities, |score| {
                for z in [-2.0, 2.0, 3.5, 8.0] {
                    let (mut saddlepoint, observed) = (Saddlepoint::default(), z * score.variance.sqrt());
                    let expected = saddlepoint.ln_both_tails(Simd::PORTABLE, score, observed, 0.0).unwrap();
                    let found = saddlepoint.ln_two_sided(Simd::best(), score, observed);
                    assert!((found / expected - 1.0).abs() < 3e-4, "{every} {risk} {z}: {found} {expected}");
                }
            });
        }
    }
}
