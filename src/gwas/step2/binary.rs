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
    pub outcome: &'a [f64],
    pub null: &'a LogisticNull,
    /// The covariates and the local ancestries.
    pub nuisance: &'a [&'a [f64]],
    pub dosages: &'a [&'a [f64]],
    /// The people without a call.
    pub missing: &'a [usize],
    pub eligible: &'a Eligible,
}

/// The tests from the sums, with their cross-products, which start with so many orthogonal covariates.
pub(super) struct Summed<'a> {
    pub products: &'a CrossProducts,
    pub tests: Tests,
    pub covariates: usize,
    /// The ancestries in the null model, and how many haplotypes each ancestry has.
    pub adjusted: &'a [usize],
    pub haplotypes: &'a ByAncestry<f64>,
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

impl Summed<'_> {
    pub fn needs_all_people(&self, options: &Options) -> bool {
        self.needs_refit(options)
            || (options.correction != Correction::None && all_effects(&self.tests).any(needs_saddlepoint))
    }

    fn needs_refit(&self, options: &Options) -> bool {
        if options.test == TestKind::Wald || !options.adjusts_for_ancestry {
            return true;
        }
        let (tests, slacks) = (&self.tests, self.slacks());
        let effects = || tests.ancestries.iter().zip(slacks).filter(|(effect, _)| effect.is_tested());
        let gained: f64 = effects().map(|(effect, slack)| effect.chi_square * (slack - 1.0)).sum();
        (options.correction == Correction::Firth
            && all_effects(tests).any(|effect| effect.chi_square > NOMINAL))
            || effects().any(|(effect, slack)| may_be_small(effect.chi_square, 1, MARGIN * slack))
            || may_be_small(tests.homogeneous.chi_square, 1, MARGIN * slacks.into_iter().fold(1.0, f64::max))
            || may_be_small(tests.heterogeneous + gained, tests.degrees, MARGIN)
            || difference_needs_refit(tests, gained)
    }

    /// By what factor a refit can raise each ancestry's chi-square. Its variance follows the weights of that
    /// ancestry's haplotypes, which fall as far as its coefficient lies below the average haplotype's.
    fn slacks(&self) -> ByAncestry<f64> {
        let (mut steps, mut by_ancestry) = ([0.0; MAX_ANCESTRIES], [0.0; MAX_ANCESTRIES]);
        self.products.solve(self.covariates, self.products.predictors(), &mut steps[..self.adjusted.len()]);
        self.adjusted.iter().zip(steps).for_each(|(&k, step)| by_ancestry[k] = step);
        let total: f64 = by_ancestry.iter().zip(self.haplotypes).map(|(step, count)| step * count).sum();
        let (average, mut slacks) = (total / self.haplotypes.iter().sum::<f64>(), [1.0; MAX_ANCESTRIES]);
        for k in 0..=self.adjusted.len() {
            let below = average - by_ancestry[k];
            slacks[k] = (1.2 * below).max(-0.3 * below).exp();
        }
        slacks
    }

    /// Coefficients of these cross-products' first predictors, as coefficients of the dense columns.
    fn restore(&self, null: &LogisticNull, summed: &[f64]) -> Vec<f64> {
        let (orthogonal, others) = summed.split_at(self.covariates);
        let mut coefficients = vec![0.0; null.coefficients.len()];
        null.information.restore_coefficients(orthogonal, &mut coefficients);
        coefficients.extend(others);
        coefficients
    }

    /// The null model's first Newton step, unless it is so long that it may overshoot.
    fn first_step(&self, problem: &Problem) -> Option<Vec<f64>> {
        let mut step = vec![0.0; self.products.predictors() - problem.dosages.len()];
        self.products.solve(0, self.products.predictors(), &mut step);
        Some(self.restore(problem.null, &step)).filter(|step| step.iter().all(|step| step.abs() < 1.0))
    }
}

pub(super) struct Refitter {
    simd: Simd,
    logistic: Logistic,
    corrector: Corrector,
    combination: Vec<f64>,
}

impl Refitter {
    pub fn new(simd: Simd) -> Self {
        Self { simd, logistic: Logistic::new(simd), corrector: Corrector::new(simd), combination: Vec::new() }
    }

    pub fn test(&mut self, options: &Options, problem: &Problem, summed: Option<Summed>) -> Tests {
        let columns = &[problem.nuisance, problem.dosages].concat();
        let (ancestries, missing) = (problem.dosages.len(), problem.missing);

        if let Some(summed) = summed.as_ref().filter(|summed| !summed.needs_refit(options)) {
            let restore = &|coefficients: &[f64]| summed.restore(problem.null, coefficients);
            let fit = NullFit {
                information: summed.products,
                risks: problem.null.risks(),
                columns,
                ancestries,
                missing,
                restore,
            };
            let mut tests = summed.tests;
            self.corrector.correct(&fit, &summed.tests).apply(&mut tests, false);
            return tests;
        }

        let mut null = summed
            .and_then(|summed| summed.first_step(problem))
            .unwrap_or_else(|| vec![0.0; problem.nuisance.len()]);
        null.iter_mut().zip(&problem.null.coefficients).for_each(|(step, coefficient)| *step += coefficient);
        if !self.logistic.fit(problem.model(columns), Penalty::None, &mut null) {
            let diverged = Effect::untested(Status::Diverged);
            return Tests {
                ancestries: [diverged; MAX_ANCESTRIES],
                homogeneous: diverged,
                is_converged: false,
                ..Tests::NONE
            };
        }
        let (information, mut tests) = (&mut self.logistic.information, [Tests::NONE]);
        let floors = Floors::of_rounding(information, ancestries);
        effects::test(information, ancestries, problem.eligible, &floors, Dispersion::Known, &mut tests);
        let [score] = tests;

        let (information, risks) = (&self.logistic.information, self.logistic.risks());
        let fit = NullFit { information, risks, columns, ancestries, missing, restore: &<[f64]>::to_vec };
        let corrected =
            (options.correction != Correction::None).then(|| self.corrector.correct(&fit, &score));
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
        if options.adjusts_for_ancestry && !difference_needs_refit(score, 0.0) {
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
}

impl<'a> Problem<'a> {
    fn model(&self, columns: &'a [&'a [f64]]) -> Model<'a> {
        Model { outcome: self.outcome, offset: &self.null.offset, columns }
    }

    /// The ancestries that the score tests kept, and their dosages.
    fn tested(&self, score: &Tests) -> (Vec<usize>, Vec<&'a [f64]>) {
        self.dosages.iter().copied().enumerate().filter(|&(k, _)| score.ancestries[k].is_tested()).unzip()
    }
}
