//! Level 1: linear or logistic ridge regression of one trait on its level 0 predictors.
//!
//! The models of all folds are fitted side by side, by Newton's method with one set of weights for all their
//! Hessians. That changes how fast they converge and not where, and a Hessian costs as much as many steps.

mod held_out;

use std::ops::Range;

use faer::{Accum, Mat, MatRef};

use super::folds::FOLDS;
use super::ridge::{Ridge, add_to_triangle, multiply, subtract_triangles, sum_triangles};
use crate::simd::Simd;
use crate::stats::sigmoid::{BLOCK, Sigmoid, sum, sum_of_logarithms};

const MAX_ITERATIONS: usize = 60;
const STEPS_PER_HESSIAN: usize = 4;
/// A fit ends when a step would gain less than this in deviance, of which one person's share is about 1.
const TOLERANCE: f32 = 1e-3;
const TILE: usize = 1024;

/// People are sorted by fold throughout.
pub(super) struct Problem<'a> {
    pub simd: Simd,
    pub is_binary: bool,
    pub predictors: MatRef<'a, f32>,
    /// The chromosome of each predictor, numbered from 0.
    pub groups: &'a [usize],
    /// NaN where missing.
    pub outcome: &'a [f64],
    /// What the covariates predict.
    pub offset: &'a [f64],
    /// Their number over that of the people with the trait.
    pub covariate_share: f32,
    /// Without folds, one model is fitted and each person is left out of it by one Newton step.
    pub folds: Option<&'a [Range<usize>; FOLDS]>,
}

/// A column or entry per model.
struct Models {
    held_out: Vec<Range<usize>>,
    /// Each person's trait less what the covariates predict.
    unexplained: Vec<f32>,
    coefficients: Mat<f32>,
    residuals: Mat<f32>,
    weights: Mat<f32>,
    hessians: Vec<Mat<f32>>,
    ridges: Vec<Ridge>,
}

impl Problem<'_> {
    /// Each chromosome's share of each person's held-out prediction, under the penalty that predicts best.
    /// The penalties come strongest first, and the search ends when a weaker one predicts worse.
    pub fn fit(&self, penalties: &[f32]) -> Option<Mat<f32>> {
        let (people, predictors) = self.predictors.shape();
        let held_out = self.folds.map_or(vec![Range::default()], |folds| folds.to_vec());
        let mut unexplained = vec![0.0; people];
        self.evaluate(&vec![0.0; people], 0..people, &mut unexplained, &mut vec![0.0; people]);
        let mut models = Models {
            unexplained,
            coefficients: Mat::zeros(predictors, held_out.len()),
            residuals: Mat::zeros(people, held_out.len()),
            weights: Mat::zeros(people, held_out.len()),
            hessians: Vec::new(),
            ridges: held_out.iter().map(|_| Ridge::default()).collect(),
            held_out,
        };
        let mut best: Option<(f64, Mat<f32>)> = None;
        for &penalty in penalties {
            let Some(shares) = self
                .converge(&mut models, penalty)
                .then(|| self.held_out_shares(&mut models, penalty))
                .flatten()
            else {
                break;
            };
            let totals: Vec<f32> = (0..people).map(|person| shares.row(person).sum()).collect();
            let loss = self.evaluate(&totals, 0..people, &mut vec![0.0; people], &mut vec![0.0; people]);
            if best.as_ref().is_some_and(|(least, _)| loss > *least) || !loss.is_finite() {
                break;
            }
            best = Some((loss, shares));
        }
        best.map(|(_, shares)| shares)
    }

    fn converge(&self, models: &mut Models, penalty: f32) -> bool {
        let count = models.held_out.len();
        let (mut accepted, mut steps) =
            (vec![f64::INFINITY; count], Mat::<f32>::zeros(self.predictors.ncols(), count));
        for iteration in 0..MAX_ITERATIONS {
            let losses = self.evaluate_models(models);
            if iteration % STEPS_PER_HESSIAN == 0 && !self.factor(models, penalty) {
                return false;
            }
            let mut gradients = &models.coefficients * faer::Scale(-penalty);
            multiply(
                gradients.as_mut(),
                Accum::Add,
                self.predictors.transpose(),
                models.residuals.as_ref(),
                1.0,
            );
            let mut is_done = true;
            for model in 0..count {
                let objective =
                    losses[model] + f64::from(penalty * models.coefficients.col(model).squared_norm_l2());
                let (mut step, mut coefficients) = (steps.col_mut(model), models.coefficients.col_mut(model));
                if objective.is_nan() || objective > accepted[model] * (1.0 + 1e-6) {
                    step *= faer::Scale(0.5);
                    coefficients -= &step;
                    is_done = false;
                    continue;
                }
                accepted[model] = objective;
                step.copy_from(gradients.col(model));
                models.ridges[model].solve(step.as_mat_mut());
                coefficients += steps.col(model);
                is_done &=
                    steps.col(model).iter().zip(gradients.col(model).iter()).map(|(a, b)| a * b).sum::<f32>()
                        < TOLERANCE;
            }
            if is_done {
                return true;
            }
        }
        false
    }

    /// Sets each model's residuals and weights, and returns its deviance on its training people.
    fn evaluate_models(&self, models: &mut Models) -> Vec<f64> {
        let mut fitted = Mat::zeros(self.predictors.nrows(), models.held_out.len());
        multiply(fitted.as_mut(), Accum::Replace, self.predictors, models.coefficients.as_ref(), 1.0);
        let evaluate = |(model, held_out): (usize, &Range<usize>)| {
            let (residuals, weights) =
                (models.residuals.col_as_slice_mut(model), models.weights.col_as_slice_mut(model));
            let training = [0..held_out.start, held_out.end..residuals.len()];
            training
                .map(|people| self.evaluate(fitted.col_as_slice(model), people, residuals, weights))
                .iter()
                .sum()
        };
        models.held_out.iter().enumerate().map(evaluate).collect()
    }

    /// Sets the residuals and weights of `people` at these predictions, and returns their deviance.
    fn evaluate(
        &self,
        fitted: &[f32],
        people: Range<usize>,
        residuals: &mut [f32],
        weights: &mut [f32],
    ) -> f64 {
        self.simd.run(
            #[inline(always)]
            || {
                let (mut deviance, mut terms, mut normalizers) = (0.0, [0.0; BLOCK], [1.0; BLOCK]);
                for start in people.clone().step_by(BLOCK) {
                    let length = BLOCK.min(people.end - start);
                    let (outcome, offset, fitted) = (
                        &self.outcome[start..][..length],
                        &self.offset[start..][..length],
                        &fitted[start..][..length],
                    );
                    let (residuals, weights) =
                        (&mut residuals[start..][..length], &mut weights[start..][..length]);
                    for i in 0..length {
                        let linear = offset[i] + f64::from(fitted[i]);
                        let (residual, weight, term, normalizer) = if self.is_binary {
                            let sigmoid = Sigmoid::at(linear);
                            let term = 2.0 * (if linear > 0.0 { linear } else { 0.0 } - outcome[i] * linear);
                            (
                                outcome[i] - sigmoid.probability,
                                sigmoid.root_variance.powi(2),
                                term,
                                sigmoid.normalizer,
                            )
                        } else {
                            (outcome[i] - linear, 1.0, (outcome[i] - linear).powi(2), 1.0)
                        };
                        (residuals[i], weights[i], terms[i], normalizers[i]) = if outcome[i].is_nan() {
                            (0.0, 0.0, 0.0, 1.0)
                        } else {
                            (residual as f32, weight as f32, term, normalizer)
                        };
                    }
                    deviance += sum(&terms[..length]) + 2.0 * sum_of_logarithms(&normalizers[..length]);
                }
                deviance
            },
        )
    }

    /// Factors each model's Hessian, which for a quantitative trait is computed only once.
    fn factor(&self, models: &mut Models, penalty: f32) -> bool {
        if self.is_binary || models.hessians.is_empty() {
            let trained_on = (models.held_out.len() - 1).max(1) as f32;
            let roots: Vec<f32> =
                models.weights.row_iter().map(|weights| (weights.sum() / trained_on).sqrt()).collect();
            models.hessians = match self.folds {
                None => vec![self.weighted_gram(0..roots.len(), &roots)],
                Some(folds) => {
                    let mut grams: Vec<Mat<f32>> =
                        folds.iter().map(|fold| self.weighted_gram(fold.clone(), &roots)).collect();
                    let (mut total, mut training) = (Mat::new(), Mat::new());
                    sum_triangles(&mut total, &grams);
                    for gram in &mut grams {
                        subtract_triangles(&mut training, &total, gram);
                        std::mem::swap(gram, &mut training);
                    }
                    grams
                }
            };
        }
        models
            .ridges
            .iter_mut()
            .zip(&models.hessians)
            .all(|(ridge, hessian)| ridge.factor(hessian, |_| penalty))
    }

    fn weighted_gram(&self, people: Range<usize>, roots: &[f32]) -> Mat<f32> {
        let predictors = self.predictors.ncols();
        let (mut gram, mut tile) = (Mat::zeros(predictors, predictors), Mat::zeros(TILE, predictors));
        for start in people.clone().step_by(TILE) {
            let length = TILE.min(people.end - start);
            for predictor in 0..predictors {
                let sources = self.column(predictor)[start..start + length].iter().zip(&roots[start..]);
                tile.col_as_slice_mut(predictor)
                    .iter_mut()
                    .zip(sources)
                    .for_each(|(scaled, (value, root))| *scaled = value * root);
            }
            add_to_triangle(gram.as_mut(), tile.get(..length, ..).transpose(), tile.get(..length, ..), 1.0);
        }
        gram
    }

    fn column(&self, predictor: usize) -> &[f32] {
        self.predictors
            .col(predictor)
            .try_as_col_major()
            .expect("the predictors are stored by column")
            .as_slice()
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    const PEOPLE: usize = 200;
    const PENALTY: f32 = 6.0;

    fn mean(problem: &Problem, linear: f64) -> f64 {
        if problem.is_binary { 1.0 / (1.0 + (-linear).exp()) } else { linear }
    }

    /// Textbook Newton iterations on the people that `is_used` picks. Also the inverse Hessian, and the weights.
    fn plain_fit(
        x: &DMatrix<f64>,
        problem: &Problem,
        is_used: impl Fn(usize) -> bool,
    ) -> (DVector<f64>, DMatrix<f64>, Vec<f64>) {
        let (mut beta, mut inverse, mut weights) =
            (DVector::zeros(x.ncols()), DMatrix::zeros(0, 0), vec![0.0; PEOPLE]);
        for _ in 0..8 {
            let (mut hessian, mut gradient) =
                (DMatrix::identity(6, 6) * f64::from(PENALTY), -&beta * f64::from(PENALTY));
            for person in (0..PEOPLE).filter(|&person| is_used(person) && !problem.outcome[person].is_nan()) {
                let (row, linear) =
                    (x.row(person).transpose(), problem.offset[person] + (x.row(person) * &beta)[0]);
                let mean = mean(problem, linear);
                weights[person] = if problem.is_binary { mean * (1.0 - mean) } else { 1.0 };
                hessian += &row * row.transpose() * weights[person];
                gradient += row * (problem.outcome[person] - mean);
            }
            inverse = hessian.try_inverse().unwrap();
            beta += &inverse * gradient;
        }
        (beta, inverse, weights)
    }

    #[test]
    fn held_out_predictions_equal_those_of_a_plain_refit_less_the_leak() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(2);
        let x = DMatrix::from_fn(PEOPLE, 6, |_, _| f64::from(rng.random_range(-2.0f32..2.0)));
        let predictors = Mat::from_fn(PEOPLE, 6, |person, column| x[(person, column)] as f32);
        let offset: Vec<f64> = (0..PEOPLE).map(|_| rng.random_range(0.0..0.5)).collect();
        let status =
            |person: usize| f64::from(x[(person, 0)] - x[(person, 4)] + rng.random_range(-3.0..3.0) > 1.0);
        let mut outcome: Vec<f64> = (0..PEOPLE).map(status).collect();
        outcome[7] = f64::NAN;
        let ranges = std::array::from_fn(|fold| 40 * fold..40 * (fold + 1));

        for (is_binary, folds, tolerance) in [
            (false, Some(&ranges), 1e-4),
            (true, Some(&ranges), 2e-3),
            (false, None, 1e-4),
            (true, None, 5e-3),
        ] {
            let groups = &[0, 0, 0, 1, 1, 1];
            let problem = Problem {
                simd: Simd::best(),
                is_binary,
                predictors: predictors.as_ref(),
                groups,
                outcome: &outcome,
                offset: &offset,
                covariate_share: 0.0,
                folds,
            };
            let shares = problem.fit(&[1e6, PENALTY]).unwrap();
            for person in (0..PEOPLE).step_by(7) {
                let (beta, inverse, weights) = plain_fit(&x, &problem, |other| {
                    if folds.is_some() { other / 40 != person / 40 } else { other != person }
                });
                let terms = (&x * inverse).component_mul(&x);
                let distance = if folds.is_some() {
                    let degrees = terms.tr_mul(&DVector::from_column_slice(&weights));
                    let trained = weights.iter().filter(|&&weight| weight > 0.0).count() as f64;
                    degrees.rows(3, 3).sum() / weights.iter().sum::<f64>() / (1.0 - degrees.sum() / trained)
                } else {
                    terms.view((person, 3), (1, 3)).sum()
                };
                // Without folds, the share that leaks is that of the one model of everyone.
                let (model, _, weights) =
                    plain_fit(&x, &problem, |other| folds.is_none() || other / 40 != person / 40);
                let fitted = &x * model;
                let residual = |own: usize, fitted: f64| outcome[own] - mean(&problem, offset[own] + fitted);
                let trained = (0..PEOPLE).filter(|&own| weights[own] > 0.0);
                let left: f64 =
                    trained.clone().map(|own| residual(own, fitted[own]) * residual(own, 0.0)).sum();
                let all: f64 = trained.map(|own| residual(own, 0.0).powi(2)).sum();
                let leak = distance * residual(person, 0.0) * left / all;
                let expected = (x.view((person, 3), (1, 3)) * beta.rows(3, 3))[0]
                    - if leak.is_nan() { 0.0 } else { leak };
                assert!(
                    (f64::from(shares[(person, 1)]) - expected).abs() < tolerance,
                    "{is_binary} {folds:?} {person}"
                );
            }
        }
    }
}
