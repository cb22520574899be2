//! Each person's prediction from the fitted models, with nothing of their own trait in it.
//!
//! Leaving a person out of this level is not enough, since the others' predictors were fitted to their trait.
//! Level 0 is nearly symmetric in any two people, so that adds to the scores what the person's own row would:
//! their predictors x times their trait r, less the covariates. Their prediction then holds r·x'H⁻¹x, as far as
//! the model leaves the others' traits unexplained. That would shrink every effect in step 2 and favour weak
//! penalties, so it is taken out.

use faer::Mat;

use super::{Models, Problem, TILE};

impl Problem<'_> {
    pub(super) fn held_out_shares(&self, models: &mut Models, penalty: f32) -> Option<Mat<f32>> {
        let people = self.predictors.nrows();
        let mut shares = Mat::zeros(people, 1 + self.groups.iter().max()?);
        let everyone = 0..people;
        for (model, range) in
            self.folds.map_or(std::slice::from_ref(&everyone), |folds| folds).iter().enumerate()
        {
            for (predictor, &group) in self.groups.iter().enumerate() {
                let (coefficient, values) =
                    (models.coefficients[(predictor, model)], &self.column(predictor)[range.clone()]);
                shares.col_as_slice_mut(group)[range.clone()]
                    .iter_mut()
                    .zip(values)
                    .for_each(|(share, value)| *share += coefficient * value);
            }
        }
        if self.folds.is_none() {
            return self.leave_each_out(models, penalty, &mut shares).then_some(shares);
        }
        self.remove_leak(models, penalty, &mut shares);
        Some(shares)
    }

    /// How much of r·x'H⁻¹x a prediction holds: what the model leaves of its people's traits, and more as the
    /// covariates' fit hands a person's trait to the others too.
    fn leaked_share(&self, models: &Models, model: usize) -> f32 {
        let (mut left, mut all) = (0.0, f64::MIN_POSITIVE);
        let people = models.residuals.col_as_slice(model).iter().zip(models.weights.col_as_slice(model));
        for ((&residual, _), &own) in
            people.zip(&models.unexplained).filter(|((_, weight), _)| **weight > 0.0)
        {
            left += f64::from(residual * own);
            all += f64::from(own * own);
        }
        (left / all) as f32 / (1.0 - self.covariate_share)
    }

    /// Each person's own x'H⁻¹x would cost more than the fit, so all of a fold take the mean, which follows from
    /// the model's degrees of freedom.
    fn remove_leak(&self, models: &Models, penalty: f32, shares: &mut Mat<f32>) {
        for (model, held_out) in models.held_out.iter().enumerate() {
            let mut degrees = vec![0.0; shares.ncols()];
            for (inverse, &group) in models.ridges[model].inverse_diagonal().iter().zip(self.groups) {
                degrees[group] += 1.0 - penalty * inverse;
            }
            let weights = models.weights.col(model);
            let trained = weights.iter().filter(|&&weight| weight > 0.0).count() as f32;
            // People outside a fit lie farther from it than those inside.
            let weight = weights.sum() * (1.0 - degrees.iter().sum::<f32>() / trained);
            let factor = self.leaked_share(models, model) / weight;
            for (group, degrees) in degrees.into_iter().enumerate() {
                for person in held_out.clone() {
                    shares[(person, group)] -= models.unexplained[person] * degrees * factor;
                }
            }
        }
    }

    /// Without person i the coefficients fall by H⁻¹x·r/(1 - w·x'H⁻¹x): exactly for a quantitative trait, and
    /// to first order for a binary one.
    fn leave_each_out(&self, models: &mut Models, penalty: f32, shares: &mut Mat<f32>) -> bool {
        self.evaluate_models(models);
        if !self.factor(models, penalty) {
            return false;
        }
        let leaked = self.leaked_share(models, 0);
        for start in (0..shares.nrows()).step_by(TILE) {
            let rows = self.predictors.get(start..shares.nrows().min(start + TILE), ..);
            let mut solved = rows.to_owned();
            models.ridges[0].solve(solved.as_mut().transpose_mut());
            let mut distances = Mat::<f32>::zeros(rows.nrows(), shares.ncols());
            for (predictor, &group) in self.groups.iter().enumerate() {
                let products = solved.col_as_slice(predictor).iter().zip(&self.column(predictor)[start..]);
                distances
                    .col_as_slice_mut(group)
                    .iter_mut()
                    .zip(products)
                    .for_each(|(distance, (a, b))| *distance += a * b);
            }
            for (person, distances) in (start..).zip(distances.row_iter()) {
                let pull = (models.residuals[(person, 0)] + leaked * models.unexplained[person])
                    / (1.0 - models.weights[(person, 0)] * distances.sum());
                distances
                    .iter()
                    .enumerate()
                    .for_each(|(group, distance)| shares[(person, group)] -= pull * distance);
            }
        }
        true
    }
}
