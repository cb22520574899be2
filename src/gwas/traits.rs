//! Traits: their coding, and whether they can be tested at all.

use super::Notes;
use crate::Result;
use crate::formats::table::Table;
use crate::linalg::{CrossProducts, WeightedProducts};
use crate::simd::Simd;
use crate::stats::logistic::{Logistic, Model, Penalty, add_combination};
use crate::stats::sigmoid::Sigmoid;

/// As in regenie. With fewer cases, or controls, no correction gives a p-value worth having.
const MIN_CASES: usize = 10;
/// People beyond the number of covariates.
const MIN_DEGREES_OF_FREEDOM: usize = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TraitKind {
    Quantitative,
    Binary,
}

impl TraitKind {
    /// As `--trait-type` spells it.
    pub fn code(self) -> &'static str {
        match self {
            Self::Quantitative => "qt",
            Self::Binary => "bt",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CaseCoding {
    ZeroOne,
    /// PLINK's, in which 0 is missing.
    OneTwo,
}

/// What -9 and -999 mean in a column of numbers. PLINK reads the first as missing, and regenie the second.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MinusNine {
    Missing,
    Value,
}

#[derive(Clone, Debug)]
pub struct Trait {
    pub name: String,
    /// NaN where missing. A case is 1 and a control 0.
    pub values: Vec<f64>,
    /// Of the model with the covariates alone.
    pub coefficients: Vec<f64>,
    /// That model's residual standard deviation; 1 for a binary trait.
    pub deviation: f64,
}

pub(super) fn read_quantitative(
    table: &Table,
    column: usize,
    minus_nine: Option<MinusNine>,
) -> Result<Vec<f64>> {
    let mut values = table.numbers(column)?;
    for (row, value) in values.iter_mut().enumerate() {
        if means_missing(*value, minus_nine).map_err(|cause| table.error(row, column, cause))? {
            *value = f64::NAN;
        }
    }
    Ok(values)
}

pub(super) fn means_missing(value: f64, minus_nine: Option<MinusNine>) -> Result<bool, String> {
    match minus_nine {
        _ if value != -9.0 && value != -999.0 => Ok(false),
        Some(meaning) => Ok(meaning == MinusNine::Missing),
        None => Err(format!("{value} may mean missing; add --minus-nine missing or --minus-nine value")),
    }
}

pub(super) fn read_binary(
    table: &Table,
    column: usize,
    coding: Option<CaseCoding>,
) -> Result<(Vec<f64>, CaseCoding)> {
    let values = read_quantitative(table, column, Some(MinusNine::Missing))?;
    let first = |wanted: f64| values.iter().position(|&value| value == wanted);
    let coding = match (coding, first(0.0), first(2.0)) {
        (Some(coding), ..) => coding,
        (None, Some(zero), Some(two)) => {
            let cause = "holds both 0 and 2; if 1 is a control, 2 a case and 0 missing, add --case-coding 12";
            return Err(table.error(zero.max(two), column, cause));
        }
        (None, None, Some(_)) => CaseCoding::OneTwo,
        (None, _, None) => CaseCoding::ZeroOne,
    };
    let recode = |(row, &value): (usize, &f64)| match (coding, value) {
        (CaseCoding::ZeroOne, 0.0 | 1.0) => Ok(value),
        (CaseCoding::OneTwo, 1.0 | 2.0) => Ok(value - 1.0),
        (CaseCoding::OneTwo, 0.0) => Ok(f64::NAN),
        _ if value.is_nan() => Ok(value),
        _ => Err(table.error(row, column, format!("{value} is neither a case nor a control"))),
    };
    Ok((values.iter().enumerate().map(recode).collect::<Result<_>>()?, coding))
}

impl Trait {
    /// Fits the covariates, or says why the trait cannot be tested.
    pub(super) fn new(
        name: &str,
        values: Vec<f64>,
        kind: TraitKind,
        covariates: &[&[f64]],
        simd: Simd,
    ) -> Result<Self, String> {
        let mut this =
            Self { name: name.to_owned(), values, coefficients: vec![0.0; covariates.len()], deviation: 1.0 };
        let people = this.people();
        if people < covariates.len() + MIN_DEGREES_OF_FREEDOM {
            return Err(format!("only {people} people have it"));
        }
        let unexplained = match kind {
            TraitKind::Quantitative => this.fit_linear(covariates, simd),
            TraitKind::Binary => this.fit_logistic(covariates, simd)?,
        };
        if unexplained > 1e-9 {
            Ok(this)
        } else {
            Err("it is constant, or the covariates explain all of it".into())
        }
    }

    /// Returns the share of the variance that is left.
    fn fit_linear(&mut self, covariates: &[&[f64]], simd: Simd) -> f64 {
        let (centred, mean) = centre(&self.values);
        let (columns, mut products) = ([covariates, &[&centred]].concat(), CrossProducts::default());
        WeightedProducts::default().compute(
            simd,
            &columns,
            covariates.len(),
            &indicator(&self.values),
            &mut products,
        );
        // The second term stands for the rounding error of the mean of a constant.
        let total = products.squares()[0] + 1e-15 * mean * mean * self.people() as f64;
        products.eliminate_independent(covariates.len());
        products.solve(0, covariates.len(), &mut self.coefficients);
        self.coefficients[0] += mean;
        self.deviation = (products.squares()[0] / (self.people() - products.rank()) as f64).sqrt();
        products.squares()[0] / total
    }

    /// Returns the deviance per person that is left, less what a fit that separates everyone ends with.
    fn fit_logistic(&mut self, covariates: &[&[f64]], simd: Simd) -> Result<f64, String> {
        let (cases, controls) = (self.cases(), self.people() - self.cases());
        if cases.min(controls) < MIN_CASES {
            return Err(format!(
                "it has {cases} cases and {controls} controls, and needs {MIN_CASES} of each"
            ));
        }
        self.coefficients[0] = (cases as f64 / controls as f64).ln();
        let model =
            Model { outcome: &self.values, offset: &vec![0.0; self.values.len()], columns: covariates };
        let mut logistic = Logistic::new(simd);
        if !logistic.fit(model, Penalty::None, &mut self.coefficients) {
            return Err("its model of the covariates does not converge".into());
        }
        Ok((logistic.deviance() - 1e-3) / self.people() as f64)
    }

    /// Why `offsets` cannot be predictions of this trait, if they cannot.
    pub(super) fn misfit(
        &self,
        offsets: &[f64],
        kind: TraitKind,
        covariates: &[&[f64]],
        simd: Simd,
    ) -> Option<String> {
        /// Predictions of a trait take spread away, and those of noise add next to none.
        const MAX_GROWTH: f64 = 1.15;
        if kind == TraitKind::Quantitative {
            let mut rest = self.clone();
            rest.values.iter_mut().zip(offsets).for_each(|(value, offset)| *value -= offset);
            rest.fit_linear(covariates, simd);
            if rest.deviation > MAX_GROWTH * self.deviation {
                return Some(format!("widen its spread {:.1} times", rest.deviation / self.deviation));
            }
        }
        // The slope of the residuals on the offsets is near 1 for true predictions, and near 0 for noise.
        let ([mut total, mut sum, mut squares, mut score], baseline) = ([0.0; 4], self.baseline(covariates));
        for ((value, fitted), offset) in
            self.values.iter().zip(baseline).zip(offsets).filter(|own| !own.0.0.is_nan())
        {
            let risk = Sigmoid::at(fitted).probability;
            let (residual, weight) = match kind {
                TraitKind::Quantitative => {
                    ((value - fitted) / self.deviation.powi(2), self.deviation.powi(-2))
                }
                TraitKind::Binary => (value - risk, risk * (1.0 - risk)),
            };
            (total, sum) = (total + weight, sum + weight * offset);
            (squares, score) = (squares + weight * offset * offset, score + residual * offset);
        }
        let information = squares - sum * sum / total;
        let is_reversed =
            information > 10.0 && score < -f64::max(0.5 * information, 5.0 * information.sqrt());
        is_reversed.then(|| "point the opposite way".to_owned())
    }

    /// How many have a value.
    pub fn people(&self) -> usize {
        self.values.iter().filter(|value| !value.is_nan()).count()
    }

    pub fn cases(&self) -> usize {
        self.values.iter().filter(|&&value| value == 1.0).count()
    }

    /// What the covariates alone predict: a value, or log odds.
    pub(super) fn baseline(&self, covariates: &[&[f64]]) -> Vec<f64> {
        let mut fitted = vec![0.0; self.values.len()];
        add_combination(&mut fitted, 0, covariates, &self.coefficients);
        fitted
    }

    pub(super) fn note_coding(&self, coding: CaseCoding, notes: &mut Notes) {
        let (control, case) = if coding == CaseCoding::ZeroOne { (0, 1) } else { (1, 2) };
        let (name, cases, controls) = (&self.name, self.cases(), self.people() - self.cases());
        notes.inform(format!(
            "Trait {name}: {cases} cases, coded {case}, and {controls} controls, coded {control}"
        ));
    }
}

/// 1 where there is a value and 0 where it is NaN.
pub(super) fn indicator(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| f64::from(!value.is_nan())).collect()
}

/// The values less their mean, with 0 for NaN, and the mean.
pub(super) fn centre(values: &[f64]) -> (Vec<f64>, f64) {
    let (total, count) = values
        .iter()
        .filter(|value| !value.is_nan())
        .fold((0.0, 0.0), |(total, count), value| (total + value, count + 1.0));
    let mean = total / count;
    (values.iter().map(|value| if value.is_nan() { 0.0 } else { value - mean }).collect(), mean)
}
