//! The columns of the results: agricola's, in its order, and then ours.

use std::collections::HashSet;

use super::{Estimate, Row, Status};
use crate::formats::pvar::Record;
use crate::formats::text::quoted;
use crate::{Error, Result};

/// A row with all that its columns are taken from.
#[derive(Clone, Copy)]
pub(super) struct Entry<'a> {
    pub record: Record<'a>,
    pub row: &'a Row,
    pub estimates: &'a [Estimate],
    pub trait_name: &'a str,
}

impl<'a> Entry<'a> {
    pub fn alternate(&self) -> &'a str {
        match self.record.alternates.len() {
            1 => self.record.alternates,
            _ => self.record.alternate_alleles().nth(self.row.site.alternate as usize).unwrap_or_default(),
        }
    }
}

#[derive(Clone, Copy)]
pub(super) enum Value {
    /// Text that differs from row to row.
    Text(for<'a> fn(&Entry<'a>) -> &'a str),
    Category(for<'a> fn(&Entry<'a>) -> &'a str),
    Note,
    Integer(fn(&Entry) -> u32),
    Number(fn(&Row) -> f64),
    OfAncestry(usize, fn(&Estimate) -> f64),
    Converged,
}

pub struct Columns {
    pub(super) all: Vec<(String, Value)>,
    ancestries: Vec<String>,
}

impl Columns {
    pub fn new(ancestries: &[String], is_binary: bool, names_trait: bool) -> Result<Self> {
        use Value::{Category, Integer, Number};
        let mut columns = Self { all: Vec::new(), ancestries: ancestries.to_vec() };
        columns.add("CHR", Category(|entry| entry.record.chromosome_name));
        columns.add("BP", Integer(|entry| entry.record.position));
        columns.add("REF", Category(|entry| entry.record.reference));
        columns.add("ALT", Category(|entry| entry.alternate()));
        columns.add("ID", Value::Text(|entry| entry.record.id));
        columns.add("N", Integer(|entry| entry.row.people));
        columns.add_per_ancestry("AF", |estimate| estimate.frequency);
        columns.add_per_ancestry("LA_PROP", |estimate| estimate.share);
        columns.add_per_ancestry("BETA", |estimate| estimate.beta);
        columns.add("BETA_HOM", Number(|row| row.homogeneous.beta));
        columns.add("LOG10P_HET", Number(|row| row.log10_p_heterogeneous));
        columns.add("LOG10P_HOM", Number(|row| row.homogeneous.log10_p));
        columns.add("LOG10P_CCT", Number(|row| row.log10_p_combined));
        columns.add_per_ancestry("LOG10P", |estimate| estimate.log10_p);
        columns.add("LOG10P_HET_VS_HOM", Number(|row| row.log10_p_difference));
        columns.add("LOG10P_LRT", Number(|row| row.log10_p_difference));
        columns.add("CONVERGED", Value::Converged);
        columns.add_per_ancestry("SE", |estimate| estimate.standard_error);
        columns.add("SE_HOM", Number(|row| row.homogeneous.standard_error));
        columns.add("DF_HET", Integer(|entry| entry.row.degrees));
        columns.add("AF", Number(|row| row.homogeneous.frequency));
        if is_binary {
            columns.add("AF_CASES", Number(|row| row.homogeneous.case_frequency));
            columns.add("AF_CONTROLS", Number(|row| row.homogeneous.control_frequency));
            columns.add_per_ancestry("AF_CASES", |estimate| estimate.case_frequency);
            columns.add_per_ancestry("AF_CONTROLS", |estimate| estimate.control_frequency);
        }
        columns.add("NOTE", Value::Note);
        if names_trait {
            columns.add("phenotype", Category(|entry| entry.trait_name));
        }

        let mut seen = HashSet::new();
        if let Some((name, _)) = columns.all.iter().find(|(name, _)| !seen.insert(name)) {
            return Err(Error::analysis(format!(
                "the ancestries' names would give two columns {}",
                quoted(name)
            )));
        }
        Ok(columns)
    }

    fn add(&mut self, name: &str, value: Value) {
        self.all.push((name.to_owned(), value));
    }

    fn add_per_ancestry(&mut self, prefix: &str, get: fn(&Estimate) -> f64) {
        for (index, ancestry) in self.ancestries.iter().enumerate() {
            self.all.push((format!("{prefix}_{ancestry}"), Value::OfAncestry(index, get)));
        }
    }

    /// Appends why each effect that is NA was not tested.
    pub(super) fn write_note(&self, entry: &Entry, note: &mut String) {
        let names = self.ancestries.iter().map(String::as_str).chain(["HOM"]);
        let effects = names.zip(entry.estimates.iter().chain([&entry.row.homogeneous]));
        for (index, (name, estimate)) in
            effects.filter(|(_, estimate)| estimate.status != Status::Tested).enumerate()
        {
            note.extend([if index > 0 { "; " } else { "" }, name, ": ", estimate.status.reason()]);
        }
    }
}
