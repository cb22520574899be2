//! The null models of one chromosome: covariates and step 1's offset, before any variant.

use std::ops::Range;

use rayon::prelude::*;

use super::carrier_sums::PersonRows;
use crate::gwas::traits::{centre, indicator};
use crate::gwas::{Cohort, Trait, TraitKind};
use crate::linalg::{CrossProducts, Precision, WeightedProducts};
use crate::simd::Simd;
use crate::stats::logistic::{Logistic, Model, Penalty};
use crate::stats::saddlepoint::{CERTAIN_LOG_ODDS, Risks};
use crate::{Error, Result};

/// Traits that weigh people alike: quantitative ones that the same people have, or a single binary one.
///
/// The group's columns in the rows are its weights times each of its covariates, which are orthogonal under
/// those weights and start with a 1; then each trait's residual; then, for a binary trait, a 1 for people who
/// have it and a 1 for cases.
pub(super) struct Group {
    pub traits: Vec<usize>,
    pub first_column: usize,
    /// How many covariates are not redundant among this group's people.
    pub covariates: usize,
    /// Also each covariate's weighted sum of squares.
    pub total_weight: f64,
    /// For each trait, the size of one unit of its residual in the rows, and their sum of squares.
    pub scales: Vec<f64>,
    pub squares: Vec<f64>,
    /// For each trait, the share of the group's people whose value is not imputed. Effects shrink by as much.
    pub measured: Vec<f64>,
    pub model: NullModel,
}

pub(super) enum NullModel {
    /// The traits less their offsets, centred, with 0 where `is_known` is 0.
    Linear {
        is_known: Vec<f64>,
        responses: Vec<Vec<f64>>,
    },
    Logistic(LogisticNull),
}

pub(super) struct LogisticNull {
    /// NaN without the trait, and for those whose status the covariates alone make certain.
    pub outcome: Vec<f32>,
    pub offset: Vec<f32>,
    pub coefficients: Vec<f64>,
    /// With the covariates eliminated.
    pub information: CrossProducts,
    log_odds: Vec<f32>,
    probabilities: Vec<f32>,
}

impl LogisticNull {
    pub fn risks(&self) -> Risks<'_> {
        Risks { log_odds: &self.log_odds, probabilities: &self.probabilities }
    }
}

impl Group {
    /// Its covariates and then its residuals.
    pub fn regression_columns(&self) -> Range<usize> {
        self.first_column..self.first_column + self.covariates + self.traits.len()
    }

    /// The column that counts people, and for a binary trait the one that counts cases.
    pub fn count_columns(&self) -> (usize, Option<usize>) {
        match self.model {
            NullModel::Linear { .. } => (self.first_column, None),
            NullModel::Logistic(_) => {
                (self.regression_columns().end, Some(self.regression_columns().end + 1))
            }
        }
    }

    fn end_column(&self) -> usize {
        self.count_columns().1.map_or(self.regression_columns().end, |cases| cases + 1)
    }
}

/// A group with what only building its columns needs.
struct Fitted {
    group: Group,
    products: CrossProducts,
    /// The square roots of a logistic model's weights, and its working residuals.
    working: Option<[Vec<f64>; 2]>,
}

pub(super) struct NullModels {
    pub groups: Vec<Group>,
    pub rows: PersonRows,
    /// As the logistic fits of a variant take them; none for quantitative traits.
    pub covariates: Vec<Vec<f32>>,
}

/// The indices of the traits of each group.
pub(super) fn group_traits(cohort: &Cohort, imputes: bool) -> Vec<Vec<usize>> {
    let alike = |a: &Trait, b: &Trait| {
        cohort.kind == TraitKind::Quantitative
            && (imputes || a.values.iter().zip(&b.values).all(|(a, b)| a.is_nan() == b.is_nan()))
    };
    let mut groups = Vec::<Vec<usize>>::new();
    for (index, each) in cohort.traits.iter().enumerate() {
        match groups.iter_mut().find(|group| alike(&cohort.traits[group[0]], each)) {
            Some(group) => group.push(index),
            None => groups.push(vec![index]),
        }
    }
    groups
}

impl NullModels {
    /// `offsets` gives a trait's offsets, which must be finite wherever the trait is known.
    pub fn fit(
        cohort: &Cohort,
        imputes: bool,
        offsets: &(dyn Fn(usize) -> Vec<f64> + Sync),
        simd: Simd,
    ) -> Result<Self> {
        let fit = |traits: Vec<usize>| match cohort.kind {
            TraitKind::Quantitative => Ok(fit_linear(cohort, traits, imputes, offsets, simd)),
            TraitKind::Binary => fit_logistic(cohort, traits[0], offsets(traits[0]), simd),
        };
        let mut fitted =
            group_traits(cohort, imputes).into_par_iter().map(fit).collect::<Result<Vec<_>>>()?;
        let mut width = 0;
        for Fitted { group, .. } in &mut fitted {
            group.first_column = width;
            width = group.end_column();
        }
        let rows = PersonRows::build(cohort.people.len(), width, |people, put| {
            let mut columns = Vec::new();
            simd.run(
                #[inline(always)]
                || {
                    for fitted in &fitted {
                        fitted.put_columns(cohort, people.clone(), &mut columns, put);
                    }
                },
            );
        });
        let covariates = cohort.covariates().into_iter().filter(|_| cohort.kind == TraitKind::Binary);
        let groups = fitted.into_iter().map(|fitted| fitted.group).collect();
        Ok(Self { groups, rows, covariates: covariates.map(f32::round_all).collect() })
    }
}

fn fit_linear(
    cohort: &Cohort,
    traits: Vec<usize>,
    imputes: bool,
    offsets: &(dyn Fn(usize) -> Vec<f64> + Sync),
    simd: Simd,
) -> Fitted {
    let is_known =
        if imputes { vec![1.0; cohort.people.len()] } else { indicator(&cohort.traits[traits[0]].values) };
    let response = |&index: &usize| {
        let mut values = offsets(index);
        values
            .iter_mut()
            .zip(&cohort.traits[index].values)
            .for_each(|(offset, value)| *offset = value - *offset);
        centre(&values).0
    };
    let responses: Vec<Vec<f64>> = traits.par_iter().map(response).collect();
    let (mut columns, mut products) = (cohort.covariates(), CrossProducts::default());
    let covariates = columns.len();
    columns.extend(responses.iter().map(Vec::as_slice));
    WeightedProducts::default().compute(simd, &columns, covariates, &is_known, &mut products);
    let total_weight = products.get(0, 0);
    products.eliminate_independent(covariates);
    let group = Group {
        first_column: 0,
        covariates: products.rank(),
        total_weight,
        scales: products.squares().iter().map(|squares| (squares / total_weight).sqrt()).collect(),
        squares: vec![total_weight; traits.len()],
        measured: traits.iter().map(|&index| cohort.traits[index].people() as f64 / total_weight).collect(),
        model: NullModel::Linear { is_known, responses },
        traits,
    };
    Fitted { group, products, working: None }
}

fn fit_logistic(cohort: &Cohort, index: usize, mut offset: Vec<f64>, simd: Simd) -> Result<Fitted> {
    let Trait { name, values, coefficients, .. } = &cohort.traits[index];
    offset.iter_mut().filter(|offset| offset.is_nan()).for_each(|offset| *offset = 0.0);
    let (mut logistic, mut coefficients) = (Logistic::new(simd), coefficients.clone());
    let (mut outcome, columns) = (values.clone(), &cohort.covariates());
    let mut converges =
        logistic.fit(Model { outcome: values, offset: &offset, columns }, Penalty::None, &mut coefficients);
    // People whom the covariates separate add nothing to a test, but their coefficients have run off, and
    // would carry rounding errors into every later fit.
    let mut is_separated = false;
    for (status, log_odds) in outcome.iter_mut().zip(logistic.risks().log_odds) {
        if (2.0 * *status - 1.0) * log_odds > CERTAIN_LOG_ODDS {
            (*status, is_separated) = (f64::NAN, true);
        }
    }
    if converges && is_separated {
        coefficients.fill(0.0);
        converges = logistic.fit(
            Model { outcome: &outcome, offset: &offset, columns },
            Penalty::None,
            &mut coefficients,
        );
    }
    if !converges {
        return Err(Error::analysis(format!(
            "the null model of {name} converges only without the step 1 predictions; are they log odds?"
        )));
    }
    let working = Some([logistic.roots().to_vec(), logistic.working_residuals().to_vec()]);
    let Risks { log_odds, probabilities } = logistic.risks();
    let [outcome, offset, log_odds, probabilities] =
        [&outcome, &offset[..], log_odds, probabilities].map(f32::round_all);
    let products = logistic.information;
    let group = Group {
        traits: vec![index],
        first_column: 0,
        covariates: products.rank(),
        total_weight: products.get(0, 0),
        scales: vec![1.0],
        measured: vec![1.0],
        squares: vec![f64::NAN],
        model: NullModel::Logistic(LogisticNull {
            outcome,
            offset,
            coefficients,
            information: products.clone(),
            log_odds,
            probabilities,
        }),
    };
    Ok(Fitted { group, products, working })
}

impl Fitted {
    #[inline(always)]
    fn put_columns(
        &self,
        cohort: &Cohort,
        people: Range<usize>,
        columns: &mut Vec<Vec<f64>>,
        put: &mut dyn FnMut(usize, &[f64]),
    ) {
        let Self { group, products, working } = self;
        let (roots, responses) = match (&group.model, working) {
            (NullModel::Linear { is_known, responses }, _) => (is_known, &responses[..]),
            (_, Some([roots, residuals])) => (roots, std::slice::from_ref(residuals)),
            (_, None) => return,
        };
        let sources = cohort.covariates().into_iter().chain(responses.iter().map(Vec::as_slice));
        columns.resize(products.predictors() + responses.len(), Vec::new());
        for (column, source) in columns.iter_mut().zip(sources) {
            source[people.clone()].clone_into(column);
        }
        products.orthogonalize(columns);

        let of_covariates = (0..products.predictors())
            .map(|index| (products.inverse_pivot(index) * group.total_weight).sqrt());
        let factors = of_covariates.chain(group.scales.iter().map(|scale| scale.recip()));
        let used = columns.iter_mut().zip(factors).filter(|(_, factor)| *factor != 0.0);
        for (index, (column, factor)) in (group.first_column..).zip(used) {
            let factor = if index == group.first_column { 1.0 } else { factor };
            column
                .iter_mut()
                .zip(&roots[people.clone()])
                .for_each(|(value, root)| *value *= root * root * factor);
            put(index, column);
        }
        if let (known, Some(cases)) = group.count_columns() {
            let values = &cohort.traits[group.traits[0]].values[people];
            put(known, &indicator(values));
            put(cases, &values.iter().map(|&value| f64::from(value == 1.0)).collect::<Vec<_>>());
        }
    }
}
