//! The logistic function in a form that compilers turn into vector instructions, which they do not do for
//! the standard library's `exp` and `ln`.

use std::f64::consts::LOG2_E;

/// exp(-|`x`|), to a relative error of 1e-12, and no smaller than exp(-700).
#[inline(always)]
pub fn decay(x: f64) -> f64 {
    /// Adding this rounds to a whole number, and leaves that number in the low bits.
    const ROUNDER: f64 = (3u64 << 51) as f64;
    let x = if x.abs() < 700.0 { -x.abs() } else { -700.0 };
    let rounded = x * LOG2_E + ROUNDER;
    let r = x - (rounded - ROUNDER) * std::f64::consts::LN_2;
    // Taylor's series to the tenth power, grouped so that the multiplications need not wait for each other.
    let (r2, r4) = (r * r, (r * r) * (r * r));
    let low = (1.0 + r) + r2 * (1.0 / 2.0 + r * (1.0 / 6.0));
    let middle = (1.0 / 24.0 + r * (1.0 / 120.0)) + r2 * (1.0 / 720.0 + r * (1.0 / 5040.0));
    let high = (1.0 / 40320.0 + r * (1.0 / 362880.0)) + r2 * (1.0 / 3628800.0);
    (low + r4 * (middle + r4 * high)) * f64::from_bits(rounded.to_bits().wrapping_add(1023) << 52)
}

/// The logistic function at some log odds, and what fits need with it.
#[derive(Clone, Copy)]
pub struct Sigmoid {
    pub probability: f64,
    /// One less the probability, without cancellation.
    pub complement: f64,
    /// The square root of their product.
    pub root_variance: f64,
    /// ln(1 + exp(log odds)) is the logarithm of this, plus the log odds where those are positive.
    pub normalizer: f64,
}

impl Sigmoid {
    #[inline(always)]
    pub fn at(log_odds: f64) -> Self {
        let root = decay(log_odds / 2.0);
        let normalizer = 1.0 + root * root;
        let likelier = 1.0 / normalizer;
        let rarer = root * root * likelier;
        let (probability, complement) = if log_odds >= 0.0 { (likelier, rarer) } else { (rarer, likelier) };
        Self { probability, complement, root_variance: root * likelier, normalizer }
    }
}

/// How many values [`sum`] and [`sum_of_logarithms`] are best given at a time.
pub const BLOCK: usize = 512;

#[inline(always)]
fn fold_lanes(values: &[f64], start: f64, combine: impl Fn(f64, f64) -> f64) -> f64 {
    let (whole, rest) = values.as_chunks::<16>();
    let lanes = whole
        .iter()
        .fold([start; 16], |all, next| std::array::from_fn(|lane| combine(all[lane], next[lane])));
    lanes.iter().chain(rest).fold(start, |all, &next| combine(all, next))
}

/// A sum in sixteen lanes, since a compiler may not reorder a plain one.
#[inline(always)]
pub fn sum(values: &[f64]) -> f64 {
    fold_lanes(values, 0.0, |a, b| a + b)
}

/// Σ ln of up to [`BLOCK`] values between 1 and 2, with one logarithm: their product cannot overflow.
#[inline(always)]
pub fn sum_of_logarithms(normalizers: &[f64]) -> f64 {
    fold_lanes(normalizers, 1.0, |a, b| a * b).ln()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equals_the_standard_library() {
        for step in -5000..=5000 {
            let x = f64::from(step) * 0.137;
            assert!((decay(x) / (-x.abs()).exp() - 1.0).abs() < 1e-12, "{x}");
            let sigmoid = Sigmoid::at(x / 10.0);
            assert!((sigmoid.probability * (1.0 + (-x / 10.0).exp()) - 1.0).abs() < 1e-11);
            assert!(
                (sigmoid.root_variance.powi(2) / (sigmoid.probability * sigmoid.complement) - 1.0).abs()
                    < 1e-12
            );
        }
        assert!((sum_of_logarithms(&[2.0; BLOCK - 3]) - 509.0 * 2f64.ln()).abs() < 1e-10);
    }
}
