//! Upper tails as natural logarithms, so that a p-value of 1e-1000 is as exact as one of 0.05.

use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, PI, SQRT_2};

/// The half-width of a 95% interval, in standard errors.
pub const Z_95: f64 = 1.959_963_984_540_054;

/// ln P(χ² > `statistic`), from the closed forms for whole degrees of freedom.
pub fn ln_chi_square(statistic: f64, degrees: usize) -> f64 {
    if statistic.is_nan() || degrees == 0 {
        return f64::NAN;
    }
    let half = statistic.max(0.0) / 2.0;
    if half.is_infinite() {
        return f64::NEG_INFINITY;
    }
    // The tail is exp(-half) times a finite series, with erfc as one more term for odd degrees.
    let (mut sum, mut term, mut order) = if degrees % 2 == 1 {
        let root = half.sqrt();
        (scaled_erfc(root), root * FRAC_2_SQRT_PI, 1.5)
    } else {
        (0.0, 1.0, 1.0)
    };
    for _ in 0..degrees / 2 {
        sum += term;
        term *= half / order;
        order += 1.0;
    }
    (sum.ln() - half).min(0.0)
}

/// ln P(Z > `z`) for a standard normal Z.
pub fn ln_normal(z: f64) -> f64 {
    let ln_far_side = ln_chi_square(z * z, 1) - LN_2;
    if z >= 0.0 { ln_far_side } else { (-ln_far_side.exp()).ln_1p() }
}

/// The chi-square on one degree of freedom whose tail is `ln_p`, which must be below zero.
pub fn chi_square_with_tail(ln_p: f64) -> f64 {
    // The log tail is concave in z, so from this upper bound Newton's steps fall straight to the root.
    let mut z = (-2.0 * ln_p).sqrt();
    for _ in 0..50 {
        let hazard = (2.0 / PI).sqrt() / scaled_erfc(z / SQRT_2);
        let step = (ln_chi_square(z * z, 1) - ln_p) / hazard;
        z += step;
        if step.abs() <= 1e-10 * z {
            break;
        }
    }
    z * z
}

/// exp(x²)·erfc(x) for x ≥ 0, which stays near 1/x where erfc underflows.
fn scaled_erfc(x: f64) -> f64 {
    if x < 20.0 {
        return libm::erfc(x) * (x * x).exp();
    }
    // Laplace's continued fraction; this far out, eight terms reach rounding error.
    let denominator = (1..=8).rev().fold(x, |tail, k| x + f64::from(k) / 2.0 / tail);
    FRAC_2_SQRT_PI / 2.0 / denominator
}

/// ln(exp(`a`) + exp(`b`)).
pub fn ln_sum(a: f64, b: f64) -> f64 {
    let (small, large) = if a < b { (a, b) } else { (b, a) };
    if small == f64::NEG_INFINITY { large } else { large + (small - large).exp().ln_1p() }
}

/// The Cauchy combination of two p-values with equal weights (Liu and Xie 2020), in and out as logarithms.
pub fn ln_cauchy_combination(ln_p: [f64; 2]) -> f64 {
    // Below this, cot(πp) is 1/(πp) to within rounding, and cot(πp) of the other may still be anything.
    const LN_TINY: f64 = -200.0;
    let [a, b] = ln_p;
    if a.is_nan() || b.is_nan() {
        return f64::NAN;
    }
    if a.min(b) < LN_TINY {
        return LN_2 - ln_sum(-a, -b);
    }
    let cotangent = |ln_p: f64| 1.0 / (PI * ln_p.exp()).tan();
    (1.0f64.atan2((cotangent(a) + cotangent(b)) / 2.0) / PI).ln()
}

#[cfg(test)]
mod tests {
    use std::f64::consts::LN_10;

    use statrs::distribution::{ChiSquared, ContinuousCDF};

    use super::*;

    #[test]
    fn chi_square_tails_equal_the_incomplete_gamma_function() {
        for degrees in 1..=12 {
            for statistic in [0.0, 1e-6, 0.3, 4.0, 30.0, 700.0, 900.0] {
                let expected = ChiSquared::new(degrees as f64).unwrap().sf(statistic).ln();
                let found = ln_chi_square(statistic, degrees);
                assert!((found - expected).abs() < 1e-9, "{degrees} {statistic}: {found} {expected}");
            }
        }
    }

    #[test]
    fn far_tails_follow_the_asymptotic_series() {
        let z: f64 = 70.0;
        let expected =
            -z * z / 2.0 - (z * (2.0 * PI).sqrt()).ln() + (1.0 - z.powi(-2) + 3.0 * z.powi(-4)).ln();
        assert!(expected / LN_10 < -1000.0);
        assert!((ln_normal(z) - expected).abs() < 1e-9);
        assert!((ln_normal(-1.959963984540054).exp() - 0.975).abs() < 1e-12);
    }

    #[test]
    fn a_tail_gives_back_its_statistic() {
        for statistic in [0.01, 3.84, 50.0, 5000.0] {
            assert!((chi_square_with_tail(ln_chi_square(statistic, 1)) / statistic - 1.0).abs() < 1e-9);
        }
    }

    #[test]
    fn cauchy_combination_is_right_at_every_magnitude() {
        for ln_p in [-1e-3, -3.0, -199.0, -201.0, -1000.0 * LN_10] {
            assert!((ln_cauchy_combination([ln_p, ln_p]) - ln_p).abs() < 1e-9);
        }
        for ln_p in [-100.0, -1000.0 * LN_10] {
            assert!((ln_cauchy_combination([ln_p, -1.0]) - (ln_p + LN_2)).abs() < 1e-9);
        }
        assert!((ln_cauchy_combination([0.25f64.ln(), 0.75f64.ln()]) + LN_2).abs() < 1e-12);
    }
}
