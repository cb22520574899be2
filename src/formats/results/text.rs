//! Rows as tab-separated text: all our columns, or GWAS-SSF's followed by the rest of ours.

use super::columns::{Entry, Value};
use super::{Format, Layout, ssf};
use crate::formats::tsv::text_cell;

fn columns(layout: &Layout) -> impl Iterator<Item = &(String, Value)> {
    layout
        .columns
        .all
        .iter()
        .filter(|(name, _)| layout.format != Format::Ssf || !ssf::REPLACED.contains(&name.as_str()))
}

pub(super) fn header(layout: &Layout) -> String {
    let standard = if layout.format == Format::Ssf { &ssf::COLUMNS[..] } else { &[] };
    let names = standard.iter().copied().chain(columns(layout).map(|(name, _)| name.as_str()));
    names.map(text_cell).collect::<Vec<_>>().join("\t") + "\n"
}

/// Appends cells, each with a tab after it.
pub(super) struct Cells {
    text: String,
    missing: &'static str,
}

impl Cells {
    pub fn text(&mut self, text: &str) {
        self.text.extend([&text_cell(text), "\t"]);
    }

    pub fn integer(&mut self, value: u32) {
        self.text.extend([itoa::Buffer::new().format(value), "\t"]);
    }

    /// Single precision has all the digits that the sums behind a number have.
    pub fn number(&mut self, value: f64) {
        let mut buffer = zmij::Buffer::new();
        let digits = match value as f32 {
            _ if !value.is_finite() => self.missing,
            single if single.is_normal() => buffer.format_finite(single),
            _ => buffer.format_finite(value),
        };
        self.text.extend([digits, "\t"]);
    }
}

pub(super) fn rows(layout: &Layout, entries: &[Entry]) -> String {
    let is_ssf = layout.format == Format::Ssf;
    let mut cells = Cells { text: String::new(), missing: if is_ssf { "#NA" } else { "NA" } };
    let (values, mut note): (Vec<Value>, _) =
        (columns(layout).map(|(_, value)| *value).collect(), String::new());
    for entry in entries {
        if is_ssf && !ssf::write_standard_cells(entry, &mut cells) {
            continue;
        }
        for &value in &values {
            match value {
                Value::Text(get) | Value::Category(get) => cells.text(get(entry)),
                Value::Note => {
                    note.clear();
                    layout.columns.write_note(entry, &mut note);
                    cells.text(if note.is_empty() { cells.missing } else { &note });
                }
                Value::Integer(get) => cells.integer(get(entry)),
                Value::Number(get) => cells.number(get(entry.row)),
                Value::OfAncestry(index, get) => cells.number(get(&entry.estimates[index])),
                Value::Converged => cells.text(if entry.row.is_converged { "TRUE" } else { "FALSE" }),
            }
        }
        cells.text.pop();
        cells.text.push('\n');
    }
    cells.text
}
