//! Who is analysed: the genotyped people who are in every table and have all their covariates.

use std::collections::{BTreeSet, HashSet};

use rayon::prelude::*;

use super::covariates::{self, Covariate};
use super::traits::{read_binary, read_quantitative};
use super::{CaseCoding, MinusNine, Notes, Trait, TraitKind};
use crate::formats::ancestry::MAX_PEOPLE;
use crate::formats::checkpoint::Fingerprint;
use crate::formats::loco::Predictions;
use crate::formats::psam::{Person, Roster};
use crate::formats::table::Table;
use crate::simd::Simd;
use crate::{Error, Result};

pub struct CohortSources<'a> {
    pub genotyped: &'a [Person],
    /// Entries of `IID` or `FID IID`; everyone if absent.
    pub keep: Option<&'a [String]>,
    pub traits: &'a Table,
    /// All the table's columns if empty, as for `covariate_names`.
    pub trait_names: &'a [String],
    pub kind: TraitKind,
    pub case_coding: Option<CaseCoding>,
    pub minus_nine: Option<MinusNine>,
    /// Keeps people who have none of the traits, for whom they will be imputed.
    pub keeps_unmeasured: bool,
    pub covariates: Option<&'a Table>,
    pub covariate_names: &'a [String],
    pub categorical_names: &'a [String],
}

impl<'a> CohortSources<'a> {
    /// Everyone, with every column of `traits` as a quantitative trait, and no covariates.
    pub fn new(genotyped: &'a [Person], traits: &'a Table) -> Self {
        Self {
            genotyped,
            keep: None,
            traits,
            trait_names: &[],
            kind: TraitKind::Quantitative,
            case_coding: None,
            minus_nine: None,
            keeps_unmeasured: false,
            covariates: None,
            covariate_names: &[],
            categorical_names: &[],
        }
    }
}

pub struct Cohort {
    /// In the order of the first genotype file.
    pub people: Vec<Person>,
    pub kind: TraitKind,
    /// Those that can be tested.
    pub traits: Vec<Trait>,
    pub covariate_names: Vec<String>,
    basis: Vec<Vec<f64>>,
}

impl Cohort {
    pub fn assemble(sources: &CohortSources, simd: Simd, notes: &mut Notes) -> Result<Self> {
        let CohortSources { genotyped, traits: table, kind, .. } = *sources;
        let mut columns = choose_columns(table, sources.trait_names, &[])?;
        for column in
            columns.extract_if(.., |column| sources.trait_names.is_empty() && !table.has_numbers(*column))
        {
            notes.warn(format!("Skipped trait {}: it holds no numbers", table.name(column)));
        }
        if columns.is_empty() {
            return Err(Error::in_file(table.file(), "has no column of numbers"));
        }
        let read = |&column: &usize| match kind {
            TraitKind::Quantitative => Ok((read_quantitative(table, column, sources.minus_nine)?, None)),
            TraitKind::Binary => {
                read_binary(table, column, sources.case_coding).map(|(values, coding)| (values, Some(coding)))
            }
        };
        let (measured, covariates) =
            rayon::join(|| columns.par_iter().map(read).collect::<Vec<_>>(), || read_covariates(sources));
        let (measured, covariates) = (measured.into_iter().collect::<Result<Vec<_>>>()?, covariates?);

        let roster = Roster::new(genotyped);
        let trait_rows = join(&roster, genotyped, table)?;
        let covariate_rows = sources
            .covariates
            .map_or(Ok(vec![Some(0); genotyped.len()]), |table| join(&roster, genotyped, table))?;
        let is_listed = sources.keep.map(|entries| listed(&roster, entries, notes)).transpose()?;
        let mut members: Vec<usize> = (0..genotyped.len()).collect();
        let mut require = |what: &str, test: &dyn Fn(usize) -> bool| {
            let before = members.len();
            members.retain(|&person| test(person));
            notes.skipped(before - members.len(), &format!("people {what}"));
            if members.is_empty() {
                Err(Error::analysis(format!("no one is left after skipping the people {what}")))
            } else {
                Ok(())
            }
        };
        if let Some(is_listed) = is_listed {
            require("not in --samples-file", &|person| is_listed[person])?;
        }
        require("absent from the table of traits", &|person| trait_rows[person].is_some())?;
        require("absent from the table of covariates", &|person| covariate_rows[person].is_some())?;
        for covariate in &covariates {
            require(&format!("who lack the covariate {}", covariate.name), &|person| {
                covariate_rows[person].is_some_and(|row| covariate.is_known(row))
            })?;
        }
        require("who lack every trait", &|person| {
            sources.keeps_unmeasured
                || trait_rows[person]
                    .is_some_and(|row| measured.iter().any(|(values, _)| !values[row].is_nan()))
        })?;
        if members.len() > MAX_PEOPLE {
            return Err(Error::analysis(format!(
                "{} people are more than the limit of {MAX_PEOPLE}",
                members.len()
            )));
        }
        let [trait_rows, covariate_rows] = [trait_rows, covariate_rows]
            .map(|rows| members.iter().filter_map(|&person| rows[person]).collect::<Vec<_>>());

        let mut cohort = Self {
            people: members.iter().map(|&person| genotyped[person].clone()).collect(),
            kind,
            traits: Vec::new(),
            covariate_names: covariates.iter().map(|covariate| covariate.name.to_owned()).collect(),
            basis: covariates::basis(&covariates, &covariate_rows, notes)?,
        };
        let fit = |((values, _), &column): (&(Vec<f64>, _), &usize)| {
            Trait::new(
                table.name(column),
                trait_rows.iter().map(|&row| values[row]).collect(),
                kind,
                &cohort.covariates(),
                simd,
            )
        };
        let fitted: Vec<_> = measured.par_iter().zip(&columns).map(fit).collect();
        for ((fitted, (_, coding)), &column) in fitted.into_iter().zip(&measured).zip(&columns) {
            match fitted {
                Ok(fitted) => {
                    coding.iter().for_each(|&coding| fitted.note_coding(coding, notes));
                    cohort.traits.push(fitted);
                }
                Err(reason) => notes.warn(format!("Skipped trait {}: {reason}", table.name(column))),
            }
        }
        if cohort.traits.is_empty() {
            return Err(Error::in_file(table.file(), "none of its traits can be tested"));
        }
        if kind == TraitKind::Binary {
            covariates
                .iter()
                .for_each(|covariate| covariate.note_separation(&covariate_rows, &cohort.traits, notes));
        } else {
            cohort.note_two_valued_traits(notes);
        }
        let (people, traits, covariates) = (cohort.people.len(), cohort.traits.len(), cohort.basis.len() - 1);
        notes.inform(format!("People: {people}; traits: {traits}; columns of covariates: {covariates}"));
        Ok(cohort)
    }

    fn note_two_valued_traits(&self, notes: &mut Notes) {
        for Trait { name, values, .. } in &self.traits {
            let has_only =
                |codes: [f64; 2]| values.iter().all(|value| value.is_nan() || codes.contains(value));
            if has_only([0.0, 1.0]) || has_only([1.0, 2.0]) {
                notes.warn(format!(
                    "Trait {name} has two values but is tested as quantitative; is --trait-type bt meant?"
                ));
            }
        }
    }

    /// Orthogonal columns with a mean square of 1, the first of which is constant.
    pub fn covariates(&self) -> Vec<&[f64]> {
        self.basis.iter().map(Vec::as_slice).collect()
    }

    /// Turns predictions in residual standard deviations, as regenie's quantitative ones are, into each
    /// trait's units.
    pub fn scale_to_units(&self, predictions: &mut [Predictions]) {
        for Predictions { name, without } in predictions {
            let deviation =
                self.traits.iter().find(|each| each.name == *name).map_or(1.0, |each| each.deviation);
            without
                .iter_mut()
                .flat_map(|(_, values)| values)
                .for_each(|value| *value = (f64::from(*value) * deviation) as f32);
        }
    }

    pub(super) fn add_to(&self, fingerprint: &mut Fingerprint) {
        fingerprint.add_settings((self.kind, self.traits.iter().map(|each| &each.name).collect::<Vec<_>>()));
        fingerprint.add(
            self.people
                .iter()
                .flat_map(|person| [&*person.family, "\t", &person.id, "\n"])
                .collect::<String>()
                .as_bytes(),
        );
        for column in self.basis.iter().chain(self.traits.iter().map(|each| &each.values)) {
            fingerprint.add(bytemuck::cast_slice(column));
        }
    }
}

/// The named columns, or all if none is named, and then the `extra` ones.
fn choose_columns(table: &Table, names: &[String], extra: &[usize]) -> Result<Vec<usize>> {
    let mut columns: Vec<usize> = match names {
        [] => table.data_columns().collect(),
        _ => names.iter().map(|name| table.column(name)).collect::<Result<_>>()?,
    };
    columns.extend(extra);
    let mut seen = HashSet::new();
    columns.retain(|&column| seen.insert(column));
    if columns.is_empty() {
        Err(Error::in_file(table.file(), "has no columns but the IDs"))
    } else {
        Ok(columns)
    }
}

fn read_covariates<'a>(sources: &CohortSources<'a>) -> Result<Vec<Covariate<'a>>> {
    let Some(table) = sources.covariates else { return Ok(Vec::new()) };
    let categorical =
        sources.categorical_names.iter().map(|name| table.column(name)).collect::<Result<Vec<_>>>()?;
    let columns = choose_columns(table, sources.covariate_names, &categorical)?;
    let read = |column| Covariate::read(table, column, categorical.contains(&column), sources.minus_nine);
    // Collected whole first, so that the error is always that of the leftmost column.
    columns.into_par_iter().map(read).collect::<Vec<_>>().into_iter().collect()
}

/// Whether each genotyped person is among `entries`, which are joined as a table's rows are.
fn listed(roster: &Roster, entries: &[String], notes: &mut Notes) -> Result<Vec<bool>> {
    let fields = |entry| {
        Vec::from_iter(str::split(entry, [' ', '\t', ',', ';', '"']).filter(|field| !field.is_empty()))
    };
    let mut rows = entries.iter().map(|entry| fields(entry)).peekable();
    let header = rows.next_if(|row| row.iter().any(|name| name.trim_start_matches('#') == "IID"));
    let starts_with_id = header.is_some_and(|names| names[0].ends_with("IID"));
    let ids = rows.filter_map(|row| match row[..] {
        [first, ..] if first.starts_with('#') => None,
        [family, id, ..] if !starts_with_id => Some((Some(family), id)),
        _ => Some((None, *row.first()?)),
    });
    let ids: BTreeSet<_> = ids.collect();
    let rows = roster
        .join(ids.iter().enumerate().map(|(row, &(family, id))| (row, family, id)))
        .map_err(|ambiguous| Error::analysis(format!("in --samples-file, {ambiguous}")))?;
    notes.skipped(ids.len() - rows.iter().flatten().count(), "entries of --samples-file that match nobody");
    Ok(rows.iter().map(Option::is_some).collect())
}

/// Each genotyped person's row.
fn join(roster: &Roster, genotyped: &[Person], table: &Table) -> Result<Vec<Option<usize>>> {
    let rows = roster
        .join(table.rows().map(|row| (row, table.family(row), table.id(row))))
        .map_err(|ambiguous| Error::on_line(table.file(), table.line(ambiguous.row), &ambiguous))?;
    if rows.iter().all(Option::is_none) {
        let here: Vec<&str> = table.rows().take(3).map(|row| table.id(row)).collect();
        let there: Vec<&str> = genotyped.iter().take(3).map(|person| &*person.id).collect();
        let cause =
            format!("none of its IIDs, such as {here:?}, is among the genotyped people's, such as {there:?}");
        return Err(Error::in_file(table.file(), cause));
    }
    Ok(rows)
}
