//! Saddlepoint p-values in place of normal ones, for each effect and for the joint test.

use nalgebra::DMatrix;

use super::effects::{ByAncestry, Effect, Tests};
use crate::linalg::CrossProducts;
use crate::simd::Simd;
use crate::stats::logistic::combine;
use crate::stats::saddlepoint::{Risks, Saddlepoint, Score};
use crate::stats::tails::chi_square_with_tail;

/// The chi-square at p = 0.05. Nearer the centre the normal tail is good, and saddlepoints are unstable.
pub(super) const NOMINAL: f64 = 3.841;

/// Whether the normal tail may be off by more than 1%. By Edgeworth's series its relative error is about
/// z⁴/24 + z⁶/72 over the information, which is roughly the number of cases expected among carriers.
pub(super) fn needs_saddlepoint(effect: &Effect) -> bool {
    let Effect { chi_square, standard_error, .. } = *effect;
    chi_square > NOMINAL && chi_square.powi(2) * (3.0 + chi_square) / 72.0 * standard_error.powi(2) > 0.01
}

/// The model that the score tests were made at.
pub(super) struct NullFit<'a> {
    /// With everything eliminated that was tested. Its last predictors, like the last `columns`, are the
    /// dosages of so many `ancestries`.
    pub information: &'a CrossProducts,
    pub columns: &'a [&'a [f32]],
    pub ancestries: usize,
    pub risks: Risks<'a>,
    /// The people without a call.
    pub missing: &'a [usize],
    /// Turns coefficients of the information's predictors into those of the columns.
    pub restore: &'a dyn Fn(&[f64]) -> Vec<f64>,
}

impl NullFit<'_> {
    /// The coefficients of an ancestry's dosage on the information's predictors before the dosages.
    pub fn explained(&self, ancestry: usize) -> Vec<f64> {
        let mut coefficients = vec![0.0; self.information.predictors() - self.ancestries];
        self.information.solve(0, coefficients.len() + ancestry, &mut coefficients);
        coefficients
    }
}

pub(super) struct Corrector {
    simd: Simd,
    saddlepoint: Saddlepoint,
    combination: Vec<f32>,
}

impl Corrector {
    pub fn new(simd: Simd) -> Self {
        Self { simd, saddlepoint: Saddlepoint::default(), combination: Vec::new() }
    }

    pub fn correct(&mut self, fit: &NullFit, score: &Tests) -> Corrected {
        let (predictors, mut corrected) = (fit.information.predictors(), Corrected::default());
        let (first, mut coefficients, mut betas) =
            (predictors - fit.ancestries, vec![0.0; predictors], vec![0.0; fit.ancestries]);
        for (k, effect) in
            score.ancestries.iter().enumerate().take(fit.ancestries).filter(|(_, effect)| effect.is_tested())
        {
            betas[k] = effect.beta;
            if needs_saddlepoint(effect) {
                fit.information.inverse_column(0, first + k, &mut coefficients);
                let chi_square = self.chi_square(fit, &coefficients, effect);
                betas[k] *= (chi_square / effect.chi_square).sqrt();
                corrected.ancestries[k] = Some(chi_square);
            }
        }
        let factors = corrected.ancestries.iter().zip(&score.ancestries);
        let largest = factors.filter_map(|(new, old)| Some((*new)? / old.chi_square)).reduce(f64::max);
        // Each estimate now stands where a normal one with its tail would, so their joint test is normal too.
        // Unequal factors must not make a difference between ancestries that was not there.
        corrected.heterogeneous = largest.map(|factor| {
            let rescaled = fit.information.inner_product(first, &betas, &betas);
            self.along_axes(fit, score).unwrap_or(rescaled.min(score.heterogeneous * factor.max(1.0)))
        });

        if needs_saddlepoint(&score.homogeneous) {
            let variance = score.homogeneous.standard_error.powi(2);
            coefficients[..first].fill(0.0);
            coefficients[first..].fill(variance);
            for explained in (0..fit.ancestries).map(|k| fit.explained(k)) {
                coefficients
                    .iter_mut()
                    .zip(explained)
                    .for_each(|(coefficient, explained)| *coefficient -= variance * explained);
            }
            corrected.homogeneous = Some(self.chi_square(fit, &coefficients, &score.homogeneous));
        }
        corrected
    }

    /// The joint test of estimates that move together, as when a covariate is nearly the variant itself. It
    /// corrects each principal axis of their correlation. Nothing if they do not.
    fn along_axes(&mut self, fit: &NullFit, score: &Tests) -> Option<f64> {
        const STRONG_CORRELATION: f64 = 0.7;
        let predictors = fit.information.predictors();
        let first = predictors - fit.ancestries;
        let tested = Vec::from_iter((first..).zip(score.ancestries).filter(|(_, effect)| effect.is_tested()));
        // A column of the predictors' coefficients for each estimate, in units of its standard error.
        let mut estimates = DMatrix::zeros(predictors, tested.len());
        for (mut column, (predictor, effect)) in estimates.column_iter_mut().zip(&tested) {
            fit.information.inverse_column(0, *predictor, column.as_mut_slice());
            column /= effect.standard_error;
        }
        let correlation = DMatrix::from_fn(tested.len(), tested.len(), |row, column| {
            estimates[(tested[row].0, column)] / tested[row].1.standard_error
        });
        let is_strong =
            |row: usize| (0..row).any(|column| correlation[(row, column)].abs() > STRONG_CORRELATION);
        (0..tested.len()).any(is_strong).then_some(())?;

        let axes = correlation.symmetric_eigen();
        let along = axes.eigenvectors.column_iter().zip(&axes.eigenvalues).map(|(axis, &variance)| {
            let scores = tested.iter().map(|(_, effect)| effect.beta / effect.standard_error);
            let effect = Effect::new(axis.iter().zip(scores).map(|(weight, z)| weight * z).sum(), variance);
            match effect.chi_square > NOMINAL {
                true => self.chi_square(fit, (&estimates * axis).as_slice(), &effect),
                false => effect.chi_square,
            }
        });
        Some(along.sum())
    }

    /// The chi-square with the saddlepoint tail of an estimate, which is the sum of the residuals times the
    /// combination of the predictors with these `coefficients`.
    fn chi_square(&mut self, fit: &NullFit, coefficients: &[f64], effect: &Effect) -> f64 {
        combine(self.simd, &mut self.combination, fit.columns, &(fit.restore)(coefficients));
        fit.missing.iter().for_each(|&person| self.combination[person] = 0.0);
        let score = Score {
            coefficients: &self.combination,
            risks: fit.risks,
            variance: effect.standard_error.powi(2),
        };
        chi_square_with_tail(self.saddlepoint.ln_two_sided(self.simd, score, effect.beta).min(-1e-6))
    }
}

/// The chi-squares that saddlepoints replace.
#[derive(Default)]
pub(super) struct Corrected {
    ancestries: ByAncestry<Option<f64>>,
    homogeneous: Option<f64>,
    heterogeneous: Option<f64>,
}

impl Corrected {
    /// Unless it `keeps_errors`, a standard error becomes the one that gives the corrected p-value, which
    /// is what a meta-analysis of effects and errors needs. A fit that diverged stays without a p-value,
    /// or only the small ones of such fits would be reported.
    pub fn apply(self, tests: &mut Tests, keeps_errors: bool) {
        let effects = tests.ancestries.iter_mut().chain([&mut tests.homogeneous]);
        for (effect, corrected) in effects.zip(self.ancestries.into_iter().chain([self.homogeneous])) {
            if let Some(chi_square) = corrected.filter(|_| !effect.chi_square.is_nan()) {
                effect.chi_square = chi_square;
                if !keeps_errors {
                    effect.standard_error = effect.beta.abs() / chi_square.sqrt();
                }
            }
        }
        tests.heterogeneous =
            self.heterogeneous.filter(|_| !tests.heterogeneous.is_nan()).unwrap_or(tests.heterogeneous);
    }
}
