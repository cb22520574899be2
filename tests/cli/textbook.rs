//! Regression as a textbook has it, with dense matrices and their inverses: the yardstick for step 2.

use nalgebra::{DMatrix, DVector};

pub type Column = DVector<f64>;

pub struct Fit {
    pub coefficients: Column,
    /// Over the residual variance, for a quantitative trait.
    residuals: Column,
    weights: Column,
    /// Minus twice the log likelihood, less a constant.
    pub deviance: f64,
}

fn information(design: &DMatrix<f64>, weights: &Column) -> DMatrix<f64> {
    design.transpose()
        * DMatrix::from_fn(design.nrows(), design.ncols(), |row, column| design[(row, column)] * weights[row])
}

pub fn fit(columns: &[Column], outcome: &Column, is_binary: bool) -> Fit {
    let (design, people) = (DMatrix::from_columns(columns), outcome.len());
    if !is_binary {
        let coefficients =
            (design.transpose() * &design).try_inverse().unwrap() * design.transpose() * outcome;
        let residuals = outcome - &design * &coefficients;
        let (squares, degrees) = (residuals.norm_squared(), (people - columns.len()) as f64);
        let weights = Column::repeat(people, degrees / squares);
        return Fit {
            coefficients,
            residuals: residuals * weights[0],
            weights,
            deviance: people as f64 * squares.ln(),
        };
    }
    let mut coefficients = Column::zeros(columns.len());
    for _ in 0..50 {
        let risks = (&design * &coefficients).map(|log_odds| 1.0 / (1.0 + (-log_odds).exp()));
        let (residuals, weights) = (outcome - &risks, risks.map(|risk| risk * (1.0 - risk)));
        let step = information(&design, &weights).try_inverse().unwrap() * design.transpose() * &residuals;
        if step.amax() < 1e-10 {
            let deviance = residuals.iter().map(|residual| -2.0 * (1.0 - residual.abs()).ln()).sum();
            return Fit { coefficients, residuals, weights, deviance };
        }
        coefficients += step;
    }
    panic!("the textbook fit does not converge");
}

/// The first column's effect and standard error under Jeffreys' prior, by numerical derivatives of the
/// penalised likelihood itself.
pub fn firth(columns: &[Column], outcome: &Column) -> (f64, f64) {
    let design = DMatrix::from_columns(columns);
    let evaluate = |coefficients: &Column| {
        let risks = (&design * coefficients).map(|log_odds| 1.0 / (1.0 + (-log_odds).exp()));
        let information = information(&design, &risks.map(|risk| risk * (1.0 - risk)));
        let likelihood: f64 = (outcome - risks).iter().map(|residual| (1.0 - residual.abs()).ln()).sum();
        (likelihood + information.determinant().ln() / 2.0, information.try_inverse().unwrap())
    };
    let mut coefficients = Column::zeros(columns.len());
    for _ in 0..40 {
        let slope = |index: usize, _| {
            let nudge = Column::from_fn(columns.len(), |row, _| if row == index { 1e-6 } else { 0.0 });
            (evaluate(&(&coefficients + &nudge)).0 - evaluate(&(&coefficients - nudge)).0) / 2e-6
        };
        coefficients += evaluate(&coefficients).1 * Column::from_fn(columns.len(), slope);
    }
    (coefficients[0], evaluate(&coefficients).1[(0, 0)].sqrt())
}

pub struct Test {
    pub effects: Column,
    pub errors: Column,
    pub chi_square: f64,
}

pub fn test(null: &[Column], tested: &[Column], outcome: &Column, is_binary: bool, is_wald: bool) -> Test {
    let (all, count) = ([tested, null].concat(), tested.len());
    let model = fit(if is_wald { &all } else { null }, outcome, is_binary);
    let inverse = information(&DMatrix::from_columns(&all), &model.weights).try_inverse().unwrap();
    let covariance = inverse.view((0, 0), (count, count)).into_owned();
    let effects = match is_wald {
        true => model.coefficients.rows(0, count).into_owned(),
        false => &covariance * DMatrix::from_columns(tested).transpose() * model.residuals,
    };
    let chi_square = effects.dot(&(covariance.clone().try_inverse().unwrap() * &effects));
    Test { effects, errors: covariance.diagonal().map(f64::sqrt), chi_square }
}
