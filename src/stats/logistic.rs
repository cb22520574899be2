//! Logistic regression by Newton's method, with or without Firth's penalty.

use std::ops::Range;

use super::saddlepoint::Risks;
use super::sigmoid::{BLOCK, Sigmoid, sum, sum_of_logarithms};
use crate::linalg::{CrossProducts, Precision, RoughProducts, WeightedProducts};
use crate::simd::Simd;

const MAX_ITERATIONS: usize = 100;
/// Firth's steps shrink only by a constant factor, which is close to 1 where every carrier is a case.
const MAX_FIRTH_ITERATIONS: usize = 1000;
/// A fit ends when the next step would take less than this off the deviance.
const TOLERANCE: f64 = 2e-8;
/// It also ends when no coefficient would move by more than this. With columns of about unit size, the
/// weights and so a chi-square are then right to about this share.
const SMALL_STEP: f64 = 1e-4;
/// Single precision serves while each column has this share of its sum of squares to itself.
const DISTINCT_SHARE: f64 = 2e-3;
/// Keeps the weights above zero, in single precision too, where a predictor separates cases from controls.
const MAX_LOG_ODDS: f64 = 80.0;
/// So many people's columns stay in the second-level cache between their log odds and their products.
const CACHED_PEOPLE: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Weights {
    Fresh,
    Kept,
}

#[derive(Clone, Copy)]
pub struct Model<'a, T> {
    /// 1 for a case, 0 for a control and NaN for someone left out.
    pub outcome: &'a [T],
    pub offset: &'a [T],
    /// The first have a coefficient each. Those after them are not fitted, but ready for a score test.
    pub columns: &'a [&'a [T]],
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Penalty {
    None,
    /// Jeffreys' prior, which keeps estimates finite and nearly unbiased when cases are few.
    Firth,
}

/// A fitter with its scratch memory. After a fit, it describes the model at the estimates.
///
/// `T` holds each person's numbers. A model that others are built on takes `f64`, and keeps its information
/// in double precision. A variant's fits take `f32`, since memory traffic sets their speed.
pub struct Logistic<T> {
    simd: Simd,
    log_odds: Vec<T>,
    probabilities: Vec<T>,
    roots: Vec<T>,
    /// The residual over the weight, whose weighted regression on the columns is Newton's step.
    working: Vec<T>,
    step: Vec<f64>,
    deviance: f64,
    rough: RoughProducts,
    exact: WeightedProducts,
    /// The information, with the scores as its one response and the fitted columns eliminated.
    pub information: CrossProducts,
}

impl<T: Precision> Logistic<T> {
    pub fn new(simd: Simd) -> Self {
        let (step, rough, exact, information) = Default::default();
        let [log_odds, probabilities, roots, working] = Default::default();
        Self {
            simd,
            log_odds,
            probabilities,
            roots,
            working,
            step,
            deviance: f64::NAN,
            rough,
            exact,
            information,
        }
    }

    /// Moves `coefficients` from their starting values to the estimates. Returns whether it got there.
    pub fn fit(&mut self, model: Model<T>, penalty: Penalty, coefficients: &mut [f64]) -> bool {
        let (mut accepted, mut last_gain, mut is_exact) =
            (f64::INFINITY, f64::NAN, size_of::<T>() == size_of::<f64>());
        self.step.clear();
        self.step.resize(coefficients.len(), 0.0);
        for _ in 0..if penalty == Penalty::Firth { MAX_FIRTH_ITERATIONS } else { MAX_ITERATIONS } {
            self.regress(model, coefficients, Weights::Fresh, &mut is_exact);
            let objective = match penalty {
                Penalty::None => self.deviance,
                Penalty::Firth => self.deviance - self.information.ln_determinant(),
            };
            if objective.is_nan() || objective > accepted + 1e-3 {
                for (coefficient, step) in coefficients.iter_mut().zip(&mut self.step) {
                    *step /= 2.0;
                    *coefficient -= *step;
                }
                continue;
            }
            accepted = objective;
            if penalty == Penalty::Firth {
                self.add_pseudo_observations(model);
                self.regress(model, coefficients, Weights::Kept, &mut is_exact);
            }
            let scores = self.information.predictors();
            self.information.solve(0, scores, &mut self.step);
            let gain =
                |index| self.information.get(index, scores).powi(2) * self.information.inverse_pivot(index);
            let gain: f64 = (0..coefficients.len()).map(gain).sum();
            let is_done = gain < TOLERANCE || self.step.iter().all(|step| step.abs() < SMALL_STEP);
            // Where some people are separated from the rest, each step moves them by one unit and gains 1/e of
            // the last. Taking many such steps at once saves most of the passes.
            let is_running_off =
                (0.33..0.41).contains(&(gain / last_gain)) && gain < 0.1 && penalty == Penalty::None;
            if is_running_off && !is_done {
                let leap = 1.0 + (gain / TOLERANCE).ln();
                self.step.iter_mut().for_each(|step| *step *= leap);
            }
            last_gain = gain;
            coefficients.iter_mut().zip(&self.step).for_each(|(coefficient, step)| *coefficient += step);
            if is_done {
                if penalty == Penalty::Firth {
                    // Standard errors come from the people alone, without their pseudo-observations.
                    self.regress(model, coefficients, Weights::Fresh, &mut is_exact);
                }
                return true;
            }
        }
        false
    }

    /// Whether a coefficient was still running off when the likelihood stopped rising: its column,
    /// alone or with others, separates some cases or controls from everyone else, and it has no finite estimate.
    pub fn diverges(&self, coefficient: usize) -> bool {
        // Once those people have no weight left, the last of such columns follows from the others.
        let is_needed_for = |later: usize| {
            let mut multiples = vec![0.0; later];
            self.information.solve(0, later, &mut multiples);
            multiples[coefficient].abs() > 0.01
        };
        let mut dropped = (coefficient..self.step.len()).filter(|&own| !self.information.is_eliminated(own));
        self.step[coefficient].abs() > 0.05 || dropped.any(|own| own == coefficient || is_needed_for(own))
    }

    pub fn deviance(&self) -> f64 {
        self.deviance
    }

    pub fn risks(&self) -> Risks<'_, T> {
        Risks { log_odds: &self.log_odds, probabilities: &self.probabilities }
    }

    /// The square roots of the weights, zero for people left out.
    pub fn roots(&self) -> &[T] {
        &self.roots
    }

    pub fn working_residuals(&self) -> &[T] {
        &self.working
    }

    /// Returns these people's deviance.
    fn evaluate(&mut self, model: Model<T>, coefficients: &[f64], people: Range<usize>) -> f64 {
        self.simd.run(
            #[inline(always)]
            || {
                let ([mut sums, mut normalizers, mut misses], mut loss) = ([[0.0; BLOCK]; 3], 0.0);
                for start in people.clone().step_by(BLOCK) {
                    let length = BLOCK.min(people.end - start);
                    let (sums, log_odds) = (&mut sums[..length], &mut self.log_odds[start..][..length]);
                    sums.iter_mut()
                        .zip(&model.offset[start..])
                        .for_each(|(sum, &offset)| *sum = offset.into());
                    add_combination(sums, start, model.columns, coefficients);
                    let (outcome, probabilities) =
                        (&model.outcome[start..][..length], &mut self.probabilities[start..][..length]);
                    let (roots, working) =
                        (&mut self.roots[start..][..length], &mut self.working[start..][..length]);
                    for i in 0..length {
                        let outcome: f64 = outcome[i].into();
                        let (is_used, sign) = (!outcome.is_nan(), if outcome == 1.0 { 1.0 } else { -1.0 });
                        let towards_outcome = sign * sums[i];
                        let sigmoid = Sigmoid::at(towards_outcome.clamp(-MAX_LOG_ODDS, MAX_LOG_ODDS));
                        let probability = if sign > 0.0 { sigmoid.probability } else { sigmoid.complement };
                        log_odds[i] = T::round(sums[i]);
                        probabilities[i] = T::round(if is_used { probability } else { 0.0 });
                        roots[i] = T::round(if is_used { sigmoid.root_variance } else { 0.0 });
                        working[i] = T::round(sign / sigmoid.probability);
                        normalizers[i] = if is_used { sigmoid.normalizer } else { 1.0 };
                        misses[i] = if is_used & (towards_outcome < 0.0) { -towards_outcome } else { 0.0 };
                    }
                    loss += sum_of_logarithms(&normalizers[..length]) + sum(&misses[..length]);
                }
                2.0 * loss
            },
        )
    }

    /// Once single precision has failed a fit, it stays with double.
    fn regress(&mut self, model: Model<T>, coefficients: &[f64], weights: Weights, is_exact: &mut bool) {
        self.sum_information(model, coefficients, weights, *is_exact);
        if !*is_exact && !self.information.is_well_conditioned(DISTINCT_SHARE) {
            *is_exact = true;
            self.sum_information(model, coefficients, Weights::Kept, true);
        }
        self.information.eliminate_independent(coefficients.len());
    }

    fn sum_information(&mut self, model: Model<T>, coefficients: &[f64], weights: Weights, is_exact: bool) {
        let (people, mut deviance) = (model.outcome.len(), 0.0);
        for values in [&mut self.log_odds, &mut self.probabilities, &mut self.roots, &mut self.working] {
            values.resize(people, T::default());
        }
        self.information.reset(model.columns.len(), 1);
        for span in (0..people).step_by(CACHED_PEOPLE).map(|start| start..people.min(start + CACHED_PEOPLE)) {
            if weights == Weights::Fresh {
                deviance += self.evaluate(model, coefficients, span.clone());
                self.deviance = deviance;
            }
            let columns = model.columns.iter().copied().chain([&self.working[..]]);
            let (columns, roots) = (Vec::from_iter(columns.map(|all| &all[span.clone()])), &self.roots[span]);
            match is_exact {
                true => self.exact.accumulate(self.simd, &columns, roots, &mut self.information),
                false => self.rough.accumulate(self.simd, &columns, roots, &mut self.information),
            }
        }
    }

    /// Firth's equations are those of an ordinary fit in which each person, with leverage h, brings h/2 of
    /// a case and h/2 of a control along (Heinze and Schemper 2002).
    fn add_pseudo_observations(&mut self, model: Model<T>) {
        let mut block = vec![Vec::with_capacity(BLOCK); model.columns.len()];
        self.simd.run(
            #[inline(always)]
            || {
                for start in (0..model.outcome.len()).step_by(BLOCK) {
                    let length = BLOCK.min(model.outcome.len() - start);
                    for (block, column) in block.iter_mut().zip(model.columns) {
                        block.clear();
                        block.extend(column[start..][..length].iter().map(|&value| value.into()));
                    }
                    self.information.orthogonalize(&mut block);
                    let mut distances = [0.0; BLOCK];
                    for (index, column) in block.iter().enumerate() {
                        let inverse = self.information.inverse_pivot(index);
                        distances
                            .iter_mut()
                            .zip(column)
                            .for_each(|(total, value)| *total += value * value * inverse);
                    }
                    let (roots, working) =
                        (&mut self.roots[start..][..length], &mut self.working[start..][..length]);
                    let probabilities = &self.probabilities[start..][..length];
                    for i in 0..length {
                        let [root, residual, probability] =
                            [roots[i], working[i], probabilities[i]].map(T::into);
                        let weight: f64 = 1.0 + distances[i] * root * root;
                        working[i] = T::round((residual + distances[i] * (0.5 - probability)) / weight);
                        roots[i] = T::round(root * weight.sqrt());
                    }
                }
            },
        );
    }
}

/// Sets `total` to a combination of `columns`.
pub fn combine(simd: Simd, total: &mut Vec<f32>, columns: &[&[f32]], coefficients: &[f64]) {
    total.resize(columns[0].len(), 0.0);
    simd.run(
        #[inline(always)]
        || {
            for (start, block) in (0..).step_by(BLOCK).zip(total.chunks_mut(BLOCK)) {
                block.fill(0.0);
                add_combination(block, start, columns, coefficients);
            }
        },
    );
}

/// Adds a combination of `columns`, from person `start` on, to `total`.
#[inline(always)]
pub fn add_combination<S: Precision, T: Precision>(
    total: &mut [S],
    start: usize,
    columns: &[&[T]],
    coefficients: &[f64],
) {
    let count = columns.len().min(coefficients.len());
    let ((fours, last_columns), (factors, last_factors)) =
        (columns[..count].as_chunks::<4>(), coefficients[..count].as_chunks::<4>());
    let times = |factor: f64, value: T| S::round(factor) * S::round(value.into());
    // Four at a time keep as many streams of memory going, and store the total a quarter as often.
    for (columns, &[p, q, r, s]) in fours.iter().zip(factors) {
        let [a, b, c, d] = columns.map(|column| &column[start..][..total.len()]);
        for (i, total) in total.iter_mut().enumerate() {
            *total = *total + ((times(p, a[i]) + times(q, b[i])) + (times(r, c[i]) + times(s, d[i])));
        }
    }
    for (column, &factor) in last_columns.iter().zip(last_factors) {
        total
            .iter_mut()
            .zip(&column[start..])
            .for_each(|(total, &value)| *total = *total + times(factor, value));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Fits exposure to a table of exposed cases, exposed controls, other cases and other controls.
    fn fit_table(counts: [usize; 4], penalty: Penalty, simd: Simd) -> (Logistic<f32>, f64) {
        let expand = |values: [f32; 4]| -> Vec<f32> {
            values
                .into_iter()
                .zip(counts)
                .flat_map(|(value, count)| vec![value; count])
                .chain([1.0])
                .collect()
        };
        let (mut outcome, exposure) = (expand([1.0, 0.0, 1.0, 0.0]), expand([1.0, 1.0, 0.0, 0.0]));
        *outcome.last_mut().unwrap() = f32::NAN;
        let (ones, offset) = (expand([1.0; 4]), vec![0.5; outcome.len()]);
        let (mut logistic, mut coefficients) = (Logistic::new(simd), [0.0; 2]);
        let model = Model { outcome: &outcome, offset: &offset, columns: &[&ones, &exposure] };
        assert!(logistic.fit(model, penalty, &mut coefficients));
        (logistic, coefficients[1])
    }

    #[test]
    fn a_two_by_two_table_gives_its_odds_ratio_and_woolf_variance() {
        for simd in Simd::supported() {
            let (logistic, effect) = fit_table([12, 30, 25, 700], Penalty::None, simd);
            assert!((effect - (12.0f64 * 700.0 / (30.0 * 25.0)).ln()).abs() < 1e-6);
            let variance = logistic.information.inverse_pivot(1);
            assert!((variance / (1.0 / 12.0 + 1.0 / 30.0 + 1.0 / 25.0 + 1.0 / 700.0) - 1.0).abs() < 1e-4);
            let cells = [(12.0, 42.0), (30.0, 42.0), (25.0, 725.0), (700.0, 725.0)];
            let deviance: f64 =
                cells.iter().map(|(count, all): &(f64, f64)| -2.0 * count * (count / all).ln()).sum();
            assert!((logistic.deviance() - deviance).abs() < 1e-6);
            assert!(!logistic.diverges(1));
        }
    }

    #[test]
    fn an_empty_cell_diverges_unless_firth_adds_a_half_to_each() {
        assert!(fit_table([0, 30, 25, 700], Penalty::None, Simd::best()).0.diverges(1));
        let (logistic, effect) = fit_table([0, 30, 25, 700], Penalty::Firth, Simd::best());
        assert!((effect - (0.5f64 * 700.5 / (30.5 * 25.5)).ln()).abs() < 1e-5);
        assert!(!logistic.diverges(1));
    }
}
