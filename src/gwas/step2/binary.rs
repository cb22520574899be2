//! What a binary trait needs beyond the sums: refits, saddlepoints, and Wald and Firth estimates.
//!
//! The sums give score tests in which the local ancestries take one Newton step from the null model. That
//! is close, and enough where p is large. Everything here costs passes over all people, and is done for
//! the rest.

use super::effects::{self, Dispersion, Effect, Eligible, Floors, Tests};
use super::{Correction, Options, TestKind};
use crate::formats::ancestry::MAX_ANCESTRIES;
use crate::formats::results::Status;
use crate::simd::Simd;
use crate::stats::logistic::{Logistic, Model, Penalty, add_combination};
use crate::stats::saddlepoint::Score;
use crate::stats::tails::{chi_square_with_tail, ln_chi_square};

/// The chi-square at p = 0.05. Nearer the centre the normal tail is good, and saddlepoints are unstable.
const NOMINAL: f64 = 3.841;

/// One trait at one variant.
pub(super) struct Problem<'a> {
    /// NaN without the trait or the call.
    pub outcome: &'a [f64],
    pub offset: &'a [f64],
    /// The covariates and the local ancestries, with the covariates' coefficients under the null model.
    pub nuisance: &'a [&'a [f64]],
    pub start: &'a [f64],
    pub dosages: &'a [&'a [f64]],
    pub eligible: &'a Eligible,
}

/// Whether a chi-square that may be `slack` times too small could have p below 1e-3.
fn may_be_small(chi_square: f64, degrees: usize, slack: f64) -> bool {
    chi_square * slack > 10.0 && ln_chi_square(chi_square * slack, degrees) < 1e-3f64.ln()
}

/// Whether the normal tail may be off by more than 1%. By Edgeworth's series its relative error is about
/// z⁴/24 + z⁶/72 over the information, which is roughly the number of cases expected among carriers.
fn needs_saddlepoint(effect: &Effect) -> bool {
    let Effect { chi_square, standard_error, .. } = *effect;
    chi_square > NOMINAL && chi_square.powi(2) * (3.0 + chi_square) / 72.0 * standard_error.powi(2) > 0.01
}

fn all_effects(tests: &Tests) -> impl Iterator<Item = &Effect> {
    tests.ancestries.iter().chain([&tests.homogeneous])
}

/// By what factor the weights, and with them a chi-square, can change under `steps` in the log odds.
fn slack(steps: impl Iterator<Item = f64>) -> f64 {
    let (least, most) = steps.fold((0.0f64, 0.0f64), |(least, most), step| (least.min(step), most.max(step)));
    1.1 * (most - least).exp()
}

fn difference_needs_refit(tests: &Tests, ancestry_slack: f64) -> bool {
    let slack = ancestry_slack * slack([tests.homogeneous.beta.clamp(-1.5, 1.5)].into_iter());
    tests.degrees > 1 && may_be_small(tests.difference, tests.degrees - 1, slack)
}

/// Whether the tests from the sums are not final. `steps` are the local ancestries' Newton steps.
pub(super) fn needs_refit(options: &Options, tests: &Tests, steps: &[f64]) -> bool {
    let slack = slack(steps.iter().copied());
    let needs_correction = |effect: &Effect| match options.correction {
        Correction::None => false,
        Correction::Saddlepoint => needs_saddlepoint(effect),
        Correction::Firth => effect.chi_square > NOMINAL,
    };
    options.test == TestKind::Wald
        || !options.adjusts_for_ancestry
        || all_effects(tests)
            .any(|effect| needs_correction(effect) || may_be_small(effect.chi_square, 1, slack))
        || may_be_small(tests.heterogeneous, tests.degrees, slack)
        || difference_needs_refit(tests, slack)
}

pub(super) struct Refitter {
    simd: Simd,
    logistic: Logistic,
    combination: Vec<f64>,
}

impl Refitter {
    pub fn new(simd: Simd) -> Self {
        Self { simd, logistic: Logistic::new(simd), combination: Vec::new() }
    }

    pub fn test(&mut self, options: &Options, problem: &Problem) -> Tests {
        let (mut null, mut tests) = (problem.start.to_vec(), [Tests::NONE]);
        null.resize(problem.nuisance.len(), 0.0);
        let columns = [problem.nuisance, problem.dosages].concat();
        if !self.logistic.fit(problem.model(&columns), Penalty::None, &mut null) {
            let diverged = Effect::untested(Status::Diverged);
            return Tests {
                ancestries: [diverged; MAX_ANCESTRIES],
                homogeneous: diverged,
                is_converged: false,
                ..Tests::NONE
            };
        }
        let (information, ancestries) = (&mut self.logistic.information, problem.dosages.len());
        let floors = Floors::of_rounding(information, ancestries);
        effects::test(information, ancestries, problem.eligible, &floors, Dispersion::Known, &mut tests);
        let [score] = tests;

        let corrected =
            (options.correction != Correction::None).then(|| self.saddlepoints(problem, &columns, &score));
        let is_nominal = all_effects(&score).any(|effect| effect.chi_square > NOMINAL);
        let mut tests = match options.test {
            TestKind::Score => score,
            TestKind::Wald => self.fit_effects(problem, &null, &score, Penalty::None),
        };
        if options.correction == Correction::Firth && (is_nominal || !tests.is_converged) {
            let firth = self.fit_effects(problem, &null, &score, Penalty::Firth);
            let reported = if options.test == TestKind::Wald && !tests.is_converged { firth } else { tests };
            tests = Tests { is_converged: firth.is_converged, difference: tests.difference, ..reported };
            for (effect, firth) in
                tests.ancestries.iter_mut().chain([&mut tests.homogeneous]).zip(all_effects(&firth))
            {
                *effect = Effect { chi_square: effect.chi_square, ..*firth };
            }
        }
        if let Some(corrected) = corrected {
            let keeps_errors = options.test == TestKind::Wald || options.correction == Correction::Firth;
            corrected.apply(&mut tests, keeps_errors);
        }
        if options.test == TestKind::Score && score.degrees > 1 && options.het_threshold > 0.0 {
            self.test_difference(options, problem, &null, &score, &mut tests);
        }
        tests
    }

    /// Fits the `fitted` columns beside the nuisance ones, starting from the null model and `betas`.
    fn fit(
        &mut self,
        problem: &Problem,
        null: &[f64],
        columns: &[&[f64]],
        betas: &[f64],
        penalty: Penalty,
    ) -> Option<Vec<f64>> {
        // A one-step estimate far from zero overshoots.
        let mut coefficients: Vec<f64> =
            null.iter().copied().chain(betas.iter().map(|beta| beta.clamp(-1.0, 1.0))).collect();
        let columns = [problem.nuisance, columns].concat();
        self.logistic
            .fit(problem.model(&columns), penalty, &mut coefficients)
            .then(|| coefficients.split_off(null.len()))
    }

    fn sum_of(&mut self, dosages: &[&[f64]]) -> Vec<f64> {
        let mut total = std::mem::take(&mut self.combination);
        combine(self.simd, &mut total, dosages, &[1.0; MAX_ANCESTRIES]);
        total
    }

    /// Wald tests from the full models, and the likelihood ratio for the difference.
    fn fit_effects(&mut self, problem: &Problem, null: &[f64], score: &Tests, penalty: Penalty) -> Tests {
        let (mut tests, first, diverged) = (*score, null.len(), Effect::untested(Status::Diverged));
        let mut homogeneous_deviance = None;
        if score.homogeneous.is_tested() {
            let total = self.sum_of(problem.dosages);
            let betas = self.fit(problem, null, &[&total], &[score.homogeneous.beta], penalty);
            homogeneous_deviance = betas.as_ref().map(|_| self.logistic.deviance());
            let betas = betas.filter(|_| !self.logistic.diverges(first));
            tests.homogeneous = betas.map_or(diverged, |betas| {
                Effect::new(betas[0], self.logistic.information.inverse_pivot(first))
            });
            self.combination = total;
        }

        let (kept, columns) = problem.tested(score);
        let starts: Vec<f64> = kept.iter().map(|&k| score.ancestries[k].beta).collect();
        let betas = if kept.is_empty() { None } else { self.fit(problem, null, &columns, &starts, penalty) };
        let (information, deviance) = (&self.logistic.information, self.logistic.deviance());
        for (index, &k) in kept.iter().enumerate() {
            tests.ancestries[k] =
                betas.as_ref().filter(|_| !self.logistic.diverges(first + index)).map_or(diverged, |betas| {
                    let mut inverse = vec![0.0; kept.len()];
                    information.inverse_column(first, first + index, &mut inverse);
                    Effect::new(betas[index], inverse[index])
                });
        }
        let all_converge = kept.iter().all(|&k| tests.ancestries[k].is_tested());
        tests.heterogeneous = betas
            .as_ref()
            .filter(|_| all_converge)
            .map_or(f64::NAN, |betas| information.inner_product(first, betas, betas));
        tests.is_converged = all_converge && tests.homogeneous.status != Status::Diverged;

        // A deviance has a limit even where an estimate has none, so this test outlives the Wald tests.
        tests.difference = f64::NAN;
        if kept.len() > 1 && betas.is_some() && penalty == Penalty::None {
            let pooled = homogeneous_deviance.filter(|_| kept.len() == problem.dosages.len()).or_else(|| {
                let total = self.sum_of(&columns);
                self.fit(problem, null, &[&total], &[0.0], penalty).map(|_| self.logistic.deviance())
            });
            tests.difference = pooled.map_or(f64::NAN, |pooled| (pooled - deviance).max(0.0));
        }
        tests
    }

    /// The score test of the ancestries' effects at the model in which they share one.
    fn test_difference(
        &mut self,
        options: &Options,
        problem: &Problem,
        null: &[f64],
        score: &Tests,
        tests: &mut Tests,
    ) {
        if options.adjusts_for_ancestry && !difference_needs_refit(score, 1.0) {
            return;
        }
        let (kept, columns) = problem.tested(score);
        let total = self.sum_of(&columns);
        let start = if score.homogeneous.is_tested() { score.homogeneous.beta } else { 0.0 };
        let fitted =
            self.fit(problem, null, &[&[&total[..]], &columns[1..]].concat(), &[start], Penalty::None);
        self.combination = total;
        if fitted.is_none() {
            (tests.difference, tests.is_converged) = (f64::NAN, false);
            return;
        }
        let information = &mut self.logistic.information;
        let (first, scores) = (null.len() + 1, information.predictors());
        tests.difference = 0.0;
        for predictor in first..scores {
            information.eliminate(predictor, 1e-10 * information.initial_square(predictor));
            tests.difference +=
                information.get(predictor, scores).powi(2) * information.inverse_pivot(predictor);
        }
        // With few cases this score test is as skewed as the others, and the likelihood ratio far less so.
        let is_skewed = kept
            .iter()
            .any(|&k| needs_saddlepoint(&Effect { chi_square: tests.difference, ..score.ancestries[k] }));
        if options.correction != Correction::None
            && is_skewed
            && may_be_small(tests.difference, kept.len() - 1, 1.0)
        {
            tests.difference = self.fit_effects(problem, null, score, Penalty::None).difference;
        }
    }

    /// Call while the fitter still holds the null model, whose `columns` end with the dosages.
    fn saddlepoints(&mut self, problem: &Problem, columns: &[&[f64]], score: &Tests) -> Corrected {
        let (first, ancestries) = (problem.nuisance.len(), problem.dosages.len());
        let mut corrected = Corrected::default();
        let (mut coefficients, mut betas) = (vec![0.0; columns.len()], vec![0.0; ancestries]);
        for (k, effect) in
            score.ancestries.iter().enumerate().take(ancestries).filter(|(_, effect)| effect.is_tested())
        {
            betas[k] = effect.beta;
            if needs_saddlepoint(effect) {
                // The estimate is itself a weighted sum of residuals.
                self.logistic.information.inverse_column(0, first + k, &mut coefficients);
                let chi_square = self.saddlepoint(problem, columns, &coefficients, effect.beta);
                betas[k] *= (chi_square / effect.chi_square).sqrt();
                corrected.ancestries[k] = Some(chi_square);
            }
        }
        // Each estimate now stands where a normal one with its tail would, so their joint test is normal too.
        let is_changed = corrected.ancestries.iter().any(Option::is_some);
        corrected.heterogeneous =
            is_changed.then(|| self.logistic.information.inner_product(first, &betas, &betas));

        if needs_saddlepoint(&score.homogeneous) {
            coefficients.fill(0.0);
            coefficients[first..].fill(1.0);
            let mut explained = vec![0.0; first];
            for dosage in first..columns.len() {
                self.logistic.information.solve(0, dosage, &mut explained);
                coefficients
                    .iter_mut()
                    .zip(&explained)
                    .for_each(|(coefficient, explained)| *coefficient -= explained);
            }
            let Effect { beta, standard_error, .. } = score.homogeneous;
            corrected.homogeneous =
                Some(self.saddlepoint(problem, columns, &coefficients, beta / standard_error.powi(2)));
        }
        corrected
    }

    /// The chi-square with the saddlepoint tail of the score of a combination of `columns`.
    fn saddlepoint(
        &mut self,
        problem: &Problem,
        columns: &[&[f64]],
        coefficients: &[f64],
        observed: f64,
    ) -> f64 {
        combine(self.simd, &mut self.combination, columns, coefficients);
        for (value, outcome) in self.combination.iter_mut().zip(problem.outcome) {
            *value = if outcome.is_nan() { 0.0 } else { *value };
        }
        let score = Score { coefficients: &self.combination, log_odds: self.logistic.log_odds() };
        chi_square_with_tail(score.ln_two_sided(self.simd, observed).min(-1e-6))
    }
}

fn combine(simd: Simd, total: &mut Vec<f64>, columns: &[&[f64]], coefficients: &[f64]) {
    const BLOCK: usize = 1024;
    total.clear();
    total.resize(columns[0].len(), 0.0);
    simd.run(
        #[inline(always)]
        || {
            for (start, block) in (0..).step_by(BLOCK).zip(total.chunks_mut(BLOCK)) {
                add_combination(block, start, columns, coefficients);
            }
        },
    );
}

impl<'a> Problem<'a> {
    fn model(&self, columns: &'a [&'a [f64]]) -> Model<'a> {
        Model { outcome: self.outcome, offset: self.offset, columns }
    }

    /// The ancestries that the score tests kept, and their dosages.
    fn tested(&self, score: &Tests) -> (Vec<usize>, Vec<&'a [f64]>) {
        self.dosages.iter().copied().enumerate().filter(|&(k, _)| score.ancestries[k].is_tested()).unzip()
    }
}

/// The chi-squares that saddlepoints replace.
#[derive(Default)]
struct Corrected {
    ancestries: [Option<f64>; MAX_ANCESTRIES],
    homogeneous: Option<f64>,
    heterogeneous: Option<f64>,
}

impl Corrected {
    /// Unless it `keeps_errors`, a standard error becomes the one that gives the corrected p-value, which
    /// is what a meta-analysis of effects and errors needs.
    fn apply(self, tests: &mut Tests, keeps_errors: bool) {
        let effects = tests.ancestries.iter_mut().chain([&mut tests.homogeneous]);
        for (effect, corrected) in effects.zip(self.ancestries.into_iter().chain([self.homogeneous])) {
            if let Some(chi_square) = corrected {
                effect.chi_square = chi_square;
                if !keeps_errors {
                    effect.standard_error = effect.beta.abs() / chi_square.sqrt();
                }
            }
        }
        tests.heterogeneous = self.heterogeneous.unwrap_or(tests.heterogeneous);
    }
}
