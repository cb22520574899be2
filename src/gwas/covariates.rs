//! Covariates: from a table's columns to an orthogonal basis.

use std::collections::BTreeMap;

use super::traits::{centre, means_missing, read_quantitative};
use super::{MinusNine, Notes, Trait};
use crate::formats::table::Table;
use crate::formats::text::quoted;
use crate::stats::sigmoid::sum;
use crate::{Error, Result};

/// After categories have become indicators.
const MAX_COLUMNS: usize = 500;

pub(super) struct Covariate<'a> {
    pub name: &'a str,
    values: Values<'a>,
}

/// A value per row of the table.
enum Values<'a> {
    Numbers(Vec<f64>),
    Levels(Vec<Option<&'a str>>),
}

impl<'a> Covariate<'a> {
    /// A column of words alone is categorical; among numbers, a word is an error unless the user says so.
    pub fn read(
        table: &'a Table,
        column: usize,
        is_categorical: bool,
        minus_nine: Option<MinusNine>,
    ) -> Result<Self> {
        let values = if is_categorical || !table.has_numbers(column) {
            let level = |row| {
                // Tables that were joined may spell a level as 1 in some rows and 1.0 in others.
                let Some(text) = table.value(row, column) else { return Ok(None) };
                let text =
                    text.strip_suffix(".0").filter(|whole| whole.parse::<i64>().is_ok()).unwrap_or(text);
                let is_missing = means_missing(text.parse().unwrap_or(0.0), minus_nine);
                Ok((!is_missing.map_err(|cause| table.error(row, column, cause))?).then_some(text))
            };
            Values::Levels(table.rows().map(level).collect::<Result<_>>()?)
        } else {
            Values::Numbers(read_quantitative(table, column, minus_nine)?)
        };
        Ok(Self { name: table.name(column), values })
    }

    pub fn is_known(&self, row: usize) -> bool {
        match &self.values {
            Values::Numbers(numbers) => !numbers[row].is_nan(),
            Values::Levels(levels) => levels[row].is_some(),
        }
    }

    /// For each level, who has it among the people at `rows`.
    fn levels(&self, rows: &[usize]) -> Option<BTreeMap<&'a str, Vec<usize>>> {
        let Values::Levels(levels) = &self.values else { return None };
        let mut members = BTreeMap::<_, Vec<_>>::new();
        for (person, &row) in rows.iter().enumerate() {
            members.entry(levels[row].unwrap_or_default()).or_default().push(person);
        }
        Some(members)
    }

    /// Warns of levels whose people are all cases or all controls. The fit gives those people no weight.
    pub fn note_separation(&self, rows: &[usize], traits: &[Trait], notes: &mut Notes) {
        for (level, members) in self.levels(rows).unwrap_or_default() {
            for Trait { name, values, .. } in traits {
                let count = |status: f64| members.iter().filter(|&&person| values[person] == status).count();
                if let (0, people @ 1..) | (people @ 1.., 0) = (count(0.0), count(1.0)) {
                    let status = if count(0.0) == 0 { "cases" } else { "controls" };
                    notes.warn(format!(
                        "Trait {name}: all {people} people with {} = {level} are {status}, so they add nothing to its tests",
                        self.name
                    ));
                }
            }
        }
    }
}

/// Orthogonal columns with a mean square of 1 that span a constant, which comes first, and the covariates
/// of the people at `rows`.
pub(super) fn basis(covariates: &[Covariate], rows: &[usize], notes: &mut Notes) -> Result<Vec<Vec<f64>>> {
    let mut basis = vec![vec![1.0; rows.len()]];
    for covariate in covariates {
        let (name, levels) = (covariate.name, covariate.levels(rows).unwrap_or_default());
        if basis.len() + levels.len() > MAX_COLUMNS {
            let cause = format!(
                "covariate {} has {} levels, which makes over {MAX_COLUMNS} columns in all",
                quoted(name),
                levels.len()
            );
            return Err(Error::analysis(cause + "; choose covariates with --covar"));
        }
        let mut add = |name: String, column: Vec<f64>| {
            if !extend_basis(&mut basis, &column) {
                notes.warn(format!(
                    "Dropped covariate {name}: it is constant, or follows from those before it"
                ));
            }
        };
        if let Values::Numbers(numbers) = &covariate.values {
            add(name.to_owned(), rows.iter().map(|&row| numbers[row]).collect());
            continue;
        }
        for (level, members) in levels.iter().skip(usize::from(levels.len() > 1)) {
            let mut column = vec![0.0; rows.len()];
            members.iter().for_each(|&person| column[person] = 1.0);
            add(format!("{name} = {level}"), column);
        }
        notes.inform(format!(
            "Covariate {name} has the levels {}",
            levels.into_keys().collect::<Vec<_>>().join(", ")
        ));
    }
    Ok(basis)
}

/// Returns false if the column adds nothing.
fn extend_basis(basis: &mut Vec<Vec<f64>>, column: &[f64]) -> bool {
    /// A column that is printed with six digits follows from others only up to about this share.
    const REDUNDANT: f64 = 1e-9;
    let mut products = Vec::new();
    let mut mean_product = |left: &[f64], right: &[f64]| {
        products.clear();
        products.extend(left.iter().zip(right).map(|(a, b)| a * b));
        sum(&products) / left.len() as f64
    };
    let (mut column, _) = centre(column);
    let variance = mean_product(&column, &column);
    // The second pass removes the rounding error of the first.
    for earlier in basis.iter().chain(&*basis) {
        let share = mean_product(&column, earlier);
        column.iter_mut().zip(earlier).for_each(|(value, earlier)| *value -= share * earlier);
    }
    let left = mean_product(&column, &column);
    let is_new = left > REDUNDANT * variance;
    if is_new {
        basis.push(column.iter().map(|value| value / left.sqrt()).collect());
    }
    is_new
}
