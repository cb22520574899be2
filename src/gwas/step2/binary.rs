//! The logistic fits of a binary trait: refitted null models, and Wald and Firth estimates.
//!
//! The sums give score tests in which the local ancestries take one Newton step from the null model. That
//! is close, and enough where p is large. Everything here costs passes over all people, and is done for
//! the rest.

use super::correction::{Corrector, NOMINAL, NullFit, needs_saddlepoint};
use super::effects::{self, ByAncestry, Dispersion, Effect, Eligible, Floors, Tests};
use super::null::LogisticNull;
use super::{Correction, Options, TestKind};
use crate::formats::ancestry::MAX_ANCESTRIES;
use crate::formats::results::Status;
use crate::linalg::CrossProducts;
use crate::simd::Simd;
use crate::stats::logistic::{Logistic, Model, Penalty, combine};
use crate::stats::tails::ln_chi_square;

/// Room for what the bounds on a refitted chi-square leave out.
const MARGIN: f64 = 1.15;

/// One trait at one variant.
pub(super) struct Problem<'a> {
    /// NaN without the trait or the call.
    pub outcome: &'a [f32],
    pub null: &'a LogisticNull,
    /// The covariates and the local ancestries.
    pub nuisance: &'a [&'a [f32]],
    pub dosages: &'a [&'a [f32]],
    /// The people without a call.
    pub missing: &'a [usize],
    pub eligible: &'a Eligible,
}

/// The tests from the sums, with their cross-products, which start with so many orthogonal covariates.
pub(super) struct Summed<'a> {
    products: &'a CrossProducts,
    tests: Tests,
    covariates: usize,
    /// By what factor a refit can raise each ancestry's chi-square.
    slacks: ByAncestry<f64>,
}

/// Whether a chi-square that may be `slack` times too small could have p below 1e-3.
fn may_be_small(chi_square: f64, degrees: usize, slack: f64) -> bool {
    chi_square * slack > 10.0 && ln_chi_square(chi_square * slack, degrees) < 1e-3f64.ln()
}

fn all_effects(tests: &Tests) -> impl Iterator<Item = &Effect> {
    tests.ancestries.iter().chain([&tests.homogeneous])
}

/// `gained` is what the ancestries' chi-squares may gain. Fitting their shared effect changes the weights too.
fn difference_needs_refit(tests: &Tests, gained: f64) -> bool {
    let slack = MARGIN.powi(2) * tests.homogeneous.beta.abs().min(1.5).exp();
    tests.degrees > 1 && may_be_small(tests.difference + gained, tests.degrees - 1, slack)
}

impl<'a> Summed<'a> {
    /// `adjusted` are the ancestries in the null model, and `haplotypes` how many each ancestry has.
    #[inline(always)]
    pub fn new(
        products: &'a CrossProducts,
        tests: Tests,
        covariates: usize,
        adjusted: &[usize],
        haplotypes: &ByAncestry<f64>,
    ) -> Self {
        let (mut steps, mut by_ancestry) = ([0.0; MAX_ANCESTRIES], [0.0; MAX_ANCESTRIES]);
        products.solve(covariates, products.predictors(), &mut steps[..adjusted.len()]);
        adjusted.iter().zip(steps).for_each(|(&k, step)| by_ancestry[k] = step);
        let total: f64 = by_ancestry.iter().zip(haplotypes).map(|(step, count)| step * count).sum();
        let (average, mut slacks) = (total / haplotypes.iter().sum::<f64>(), [1.0; MAX_ANCESTRIES]);
        // An ancestry's variance follows the weights of its haplotypes, which fall as far as its coefficient
        // lies below the average haplotype's.
        for k in 0..=adjusted.len() {
            let below = average - by_ancestry[k];
            slacks[k] = (1.2 * below).max(-0.3 * below).exp();
        }
        Self { products, tests, covariates, slacks }
    }

    pub fn needs_all_people(&self, options: &Options) -> bool {
        let needs_correction = |effect: &Effect| match options.correction {
            Correction::None => false,
            Correction::Saddlepoint => needs_saddlepoint(effect),
            Correction::Firth => effect.chi_square > NOMINAL,
        };
        options.test == TestKind::Wald
            || !options.adjusts_for_ancestry
            || all_effects(&self.tests).any(needs_correction)
            || self.needs_refit()
            || self.needs_pooled_fit()
    }

    /// Whether any p-value may be below 1e-3 once the null model has the local ancestries in full.
    fn needs_refit(&self) -> bool {
        let (tests, slacks) = (&self.tests, self.slacks);
        let effects = || tests.ancestries.iter().zip(slacks).filter(|(effect, _)| effect.is_tested());

        effects().any(|(effect, slack)| may_be_small(effect.chi_square, 1, MARGIN * slack))
            || may_be_small(tests.homogeneous.chi_square, 1, MARGIN * slacks.into_iter().fold(1.0, f64::max))
            || may_be_small(tests.heterogeneous + self.gain(), tests.degrees, MARGIN)
    }

    /// The same for the difference between ancestries, whose test has a null model of its own.
    fn needs_pooled_fit(&self) -> bool {
        difference_needs_refit(&self.tests, self.gain())
    }

    /// What the ancestries' chi-squares may gain in all.
    fn gain(&self) -> f64 {
        let effects = self.tests.ancestries.iter().zip(self.slacks).filter(|(effect, _)| effect.is_tested());
        effects.map(|(effect, slack)| effect.chi_square * (slack - 1.0)).sum()
    }

    /// Coefficients of these cross-products' first predictors, as coefficients of the dense columns.
    fn restore(&self, null: &LogisticNull, summed: &[f64]) -> Vec<f64> {
        let (orthogonal, others) = summed.split_at(self.covariates);
        let mut coefficients = vec![0.0; null.coefficients.len()];
        null.information.restore_coefficients(orthogonal, &mut coefficients);
        coefficients.extend(others);
        coefficients
    }

    /// The null model after its first Newton step, unless that is so long that it may overshoot.
    fn first_step(&self, problem: &Problem) -> Option<Vec<f64>> {
        let mut step = vec![0.0; self.products.predictors() - problem.dosages.len()];
        self.products.solve(0, self.products.predictors(), &mut step);
        let mut step = Some(self.restore(problem.null, &step))
            .filter(|step| step.iter().all(|step| step.abs() < 1.0))?;
        step.iter_mut().zip(&problem.null.coefficients).for_each(|(step, coefficient)| *step += coefficient);
        Some(step)
    }
}

/// What models with dosages start from.
struct Start {
    /// The coefficients of the nuisance columns under the null model, and in each dosage's regression on them.
    null: Vec<f64>,
    explained: Vec<Vec<f64>>,
}

pub(super) struct Refitter {
    simd: Simd,
    logistic: Logistic<f32>,
    corrector: Corrector,
    combination: Vec<f32>,
}

impl Refitter {
    pub fn new(simd: Simd) -> Self {
        Self { simd, logistic: Logistic::new(simd), corrector: Corrector::new(simd), combination: Vec::new() }
    }

    pub fn test(&mut self, options: &Options, problem: &Problem, summed: Option<Summed>) -> Tests {
        let (columns, ancestries, missing) =
            (&[problem.nuisance, problem.dosages].concat(), problem.dosages.len(), problem.missing);
        let mut null = summed.as_ref().and_then(|summed| summed.first_step(problem)).unwrap_or_else(|| {
            problem
                .null
                .coefficients
                .iter()
                .copied()
                .chain(std::iter::repeat(0.0))
                .take(problem.nuisance.len())
                .collect()
        });
        // Without local ancestry in it, only missing calls change the null model.
        let summed = summed.filter(|summed| {
            if options.adjusts_for_ancestry { !summed.needs_refit() } else { missing.is_empty() }
        });
        let restore = &|coefficients: &[f64]| {
            summed
                .as_ref()
                .map_or_else(|| coefficients.to_vec(), |summed| summed.restore(problem.null, coefficients))
        };
        let (information, risks, score) = match &summed {
            Some(summed) => (summed.products, problem.null.risks(), summed.tests),
            None if self.logistic.fit(problem.model(columns), Penalty::None, &mut null) => {
                let (information, mut tests) = (&mut self.logistic.information, [Tests::NONE]);
                let floors = Floors::of_rounding(information, ancestries);
                effects::test(
                    information,
                    ancestries,
                    problem.eligible,
                    &floors,
                    Dispersion::Known,
                    &mut tests,
                );
                (&self.logistic.information, self.logistic.risks(), tests[0])
            }
            None => {
                let diverged = Effect::untested(Status::Diverged);
                return Tests {
                    ancestries: [diverged; MAX_ANCESTRIES],
                    homogeneous: diverged,
                    is_converged: false,
                    ..Tests::NONE
                };
            }
        };
        let fit = NullFit { information, risks, columns, ancestries, missing, restore };
        let corrected =
            (options.correction != Correction::None).then(|| self.corrector.correct(&fit, &score));
        let start = &Start { null, explained: (0..ancestries).map(|k| restore(&fit.explained(k))).collect() };

        let is_nominal = all_effects(&score).any(|effect| effect.chi_square > NOMINAL);
        let mut tests = match options.test {
            TestKind::Score => score,
            TestKind::Wald => self.fit_effects(problem, start, &score, Penalty::None),
        };
        if options.correction == Correction::Firth && (is_nominal || !tests.is_converged) {
            let firth = self.fit_effects(problem, start, &score, Penalty::Firth);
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
        let needs_pooled_fit = !options.adjusts_for_ancestry
            || summed.map_or_else(|| difference_needs_refit(&score, 0.0), |summed| summed.needs_pooled_fit());
        if needs_pooled_fit
            && options.test == TestKind::Score
            && tests.reports_difference(options.het_threshold)
        {
            self.test_difference(options, problem, start, &score, &mut tests);
        }
        tests
    }

    /// Fits an effect for each of `effects`, which is the ancestries that share it and a first guess. The
    /// dosages of `unfitted` follow those columns, for a score test.
    fn fit(
        &mut self,
        problem: &Problem,
        start: &Start,
        effects: &[(&[usize], f64)],
        unfitted: &[usize],
        penalty: Penalty,
    ) -> Option<Vec<f64>> {
        let (mut coefficients, mut columns) = (start.null.clone(), problem.nuisance.to_vec());
        // An ancestry without a case has run off, and nothing would bring it back to Firth's finite estimate.
        let (of_covariates, of_ancestries) = coefficients.split_at_mut(problem.null.coefficients.len());
        if penalty == Penalty::Firth && of_ancestries.iter().any(|coefficient| coefficient.abs() > 4.0) {
            of_covariates.copy_from_slice(&problem.null.coefficients);
            of_ancestries.fill(0.0);
        }
        for &(ancestries, guess) in effects {
            // A one-step estimate far from zero overshoots.
            let guess =
                if guess.abs() > 1.0 { (1.0 + guess.abs().ln() / 2.0).copysign(guess) } else { guess };
            for explained in ancestries.iter().map(|&k| &start.explained[k]) {
                coefficients
                    .iter_mut()
                    .zip(explained)
                    .for_each(|(coefficient, explained)| *coefficient -= guess * explained);
            }
            coefficients.push(guess);
        }
        if let [(ancestries @ [_, _, ..], _)] = effects {
            let dosages: Vec<&[f32]> = ancestries.iter().map(|&k| problem.dosages[k]).collect();
            combine(self.simd, &mut self.combination, &dosages, &[1.0; MAX_ANCESTRIES]);
            columns.push(&self.combination);
        } else {
            columns.extend(effects.iter().map(|(ancestries, _)| problem.dosages[ancestries[0]]));
        }
        columns.extend(unfitted.iter().map(|&k| problem.dosages[k]));
        self.logistic
            .fit(problem.model(&columns), penalty, &mut coefficients)
            .then(|| coefficients.split_off(start.null.len()))
    }

    /// Wald tests from the full models, and the likelihood ratio for the difference.
    fn fit_effects(&mut self, problem: &Problem, start: &Start, score: &Tests, penalty: Penalty) -> Tests {
        let (mut tests, first, diverged) = (*score, start.null.len(), Effect::untested(Status::Diverged));
        let (all, kept): (Vec<usize>, _) = ((0..problem.dosages.len()).collect(), tested(score));
        let mut homogeneous_deviance = None;
        if score.homogeneous.is_tested() {
            let betas = self.fit(problem, start, &[(&all, score.homogeneous.beta)], &[], penalty);
            homogeneous_deviance = betas.as_ref().map(|_| self.logistic.deviance());
            let betas = betas.filter(|_| !self.logistic.diverges(first));
            tests.homogeneous = betas.map_or(diverged, |betas| {
                Effect::new(betas[0], self.logistic.information.inverse_pivot(first))
            });
        }

        let effects: Vec<(&[usize], f64)> =
            kept.chunks(1).map(|alone| (alone, score.ancestries[alone[0]].beta)).collect();
        let betas = if kept.is_empty() { None } else { self.fit(problem, start, &effects, &[], penalty) };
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
            let pooled = homogeneous_deviance.filter(|_| kept == all).or_else(|| {
                self.fit(problem, start, &[(&kept, pooled_guess(score))], &[], penalty)
                    .map(|_| self.logistic.deviance())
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
        start: &Start,
        score: &Tests,
        tests: &mut Tests,
    ) {
        let kept = tested(score);
        if self.fit(problem, start, &[(&kept, pooled_guess(score))], &kept[1..], Penalty::None).is_none() {
            (tests.difference, tests.is_converged) = (f64::NAN, false);
            return;
        }
        let information = &mut self.logistic.information;
        let (first, scores) = (start.null.len() + 1, information.predictors());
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
            tests.difference = self.fit_effects(problem, start, score, Penalty::None).difference;
        }
    }
}

/// The ancestries that the score tests kept.
fn tested(score: &Tests) -> Vec<usize> {
    (0..MAX_ANCESTRIES).filter(|&k| score.ancestries[k].is_tested()).collect()
}

/// The tested ancestries' effects, averaged by their precision.
fn pooled_guess(score: &Tests) -> f64 {
    let weighted = || {
        score
            .ancestries
            .iter()
            .filter(|effect| effect.is_tested())
            .map(|effect| (effect.beta, effect.standard_error.powi(-2)))
    };
    weighted().map(|(beta, weight)| beta * weight).sum::<f64>()
        / weighted().map(|(_, weight)| weight).sum::<f64>()
}

impl<'a> Problem<'a> {
    fn model(&self, columns: &'a [&'a [f32]]) -> Model<'a, f32> {
        Model { outcome: self.outcome, offset: &self.null.offset, columns }
    }
}
