//! Tables of people, such as traits and covariates, as programs and spreadsheets save them.

use std::collections::HashSet;
use std::fmt::Display;
use std::ops::Range;

use super::text::{Line, Lines, quoted};
use crate::{Error, Result};

/// How far down the header may stand, below titles and comments.
const MAX_LINES_BEFORE_HEADER: usize = 100;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Separator {
    Character(char),
    Spaces,
}

pub struct Table {
    file: String,
    names: Vec<String>,
    family_column: Option<usize>,
    id_column: usize,
    separator: Separator,
    text: String,
    /// Where each cell ends in `text`, row after row.
    cell_ends: Vec<usize>,
    lines: Vec<u64>,
}

impl Table {
    /// The header is the first line with a column `IID`. A table without one must be PLINK's `FID IID ...`.
    pub fn read(mut lines: Lines) -> Result<Self> {
        let mut before_header = Vec::new();
        let mut table = loop {
            match lines.next_line()? {
                Some(line) => match Self::from_header(line)? {
                    Some(table) => break table,
                    None => before_header.push((line.number, line.text.to_owned())),
                },
                None => break Self::without_header(lines.file(), &before_header)?,
            }
            if before_header.len() > MAX_LINES_BEFORE_HEADER {
                break Self::without_header(lines.file(), &before_header)?;
            }
        };
        table.file = lines.file().to_owned();
        while let Some(line) = lines.next_line()? {
            table.push(line.number, line.text)?;
        }
        if table.lines.is_empty() {
            return Err(lines.error("has a header but no rows"));
        }
        Ok(table)
    }

    fn new(file: &str, names: Vec<String>, separator: Separator) -> Option<Self> {
        let find = |wanted: &str| names.iter().position(|name| name.eq_ignore_ascii_case(wanted));
        let (family_column, id_column) = (find("FID"), find("IID")?);
        let (text, cell_ends, lines) = Default::default();
        Some(Self {
            file: file.to_owned(),
            names,
            family_column,
            id_column,
            separator,
            text,
            cell_ends,
            lines,
        })
    }

    fn from_header(line: Line) -> Result<Option<Self>> {
        let separators = ['\t', ',', ';'].map(Separator::Character).into_iter().chain([Separator::Spaces]);
        for separator in separators {
            let mut names = Vec::new();
            split(line.text, separator, |name| names.push(name.to_owned()));
            // PLINK starts the header with a '#', and the column keeps it when someone moves it.
            for (_, name) in names
                .iter_mut()
                .enumerate()
                .filter(|(index, name)| *index == 0 || ["#FID", "#IID"].contains(&name.as_str()))
            {
                *name = name.trim_start_matches('#').trim_start().to_owned();
            }
            // A title may mention the IDs, but a header split at spaces starts with them.
            let reach = if separator == Separator::Spaces { 2 } else { usize::MAX };
            if let Some(table) = Self::new("", names, separator).filter(|table| table.id_column < reach) {
                let mut seen = HashSet::new();
                return match table.names.iter().find(|name| !name.is_empty() && !seen.insert(name.as_str())) {
                    Some(name) => Err(line.error(format!("two columns are named {}", quoted(name)))),
                    None => Ok(Some(table)),
                };
            }
        }
        Ok(None)
    }

    fn without_header(file: &str, rows: &[(u64, String)]) -> Result<Self> {
        let Some((line, first)) = rows.first() else { return Err(Error::in_file(file, "is empty")) };
        let values: Vec<&str> = first.split_ascii_whitespace().skip(2).collect();
        let is_data = !values.is_empty()
            && values.iter().all(|value| is_missing(value) || value.parse::<f64>().is_ok());
        let numbered = (1..=values.len()).map(|number| format!("PHENO{number}"));
        let names = ["FID", "IID"].map(String::from).into_iter().chain(numbered).collect();
        let mut table = Self::new(file, names, Separator::Spaces)
            .filter(|_| is_data)
            .ok_or_else(|| Error::on_line(file, *line, "expected a header with a column IID"))?;
        rows.iter().try_for_each(|(line, text)| table.push(*line, text))?;
        Ok(table)
    }

    fn push(&mut self, line: u64, row: &str) -> Result<()> {
        let (text_start, first_cell) = (self.text.len(), self.cell_ends.len());
        let mut filled = 0;
        split(row, self.separator, |cell| {
            self.text.push_str(cell);
            self.cell_ends.push(self.text.len());
            if !cell.is_empty() {
                filled = self.cell_ends.len() - first_cell;
            }
        });
        let (found, expected) = (self.cell_ends.len() - first_cell, self.names.len());
        let named = self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1);
        // A spreadsheet's #N/A is no comment.
        if filled == 0
            || row.starts_with('#') && !is_missing(&self.text[text_start..self.cell_ends[first_cell]])
        {
            self.text.truncate(text_start);
            self.cell_ends.truncate(first_cell);
            return Ok(());
        }
        if found < named || filled > named {
            return Err(Error::on_line(&self.file, line, format!("expected {named} fields, found {found}")));
        }
        self.cell_ends.resize(first_cell + expected, self.text.len());
        self.lines.push(line);
        if self.id(self.lines.len() - 1).is_empty() {
            return Err(Error::on_line(&self.file, line, "the IID is empty"));
        }
        Ok(())
    }

    pub fn file(&self) -> &str {
        &self.file
    }

    pub fn rows(&self) -> Range<usize> {
        0..self.lines.len()
    }

    pub fn line(&self, row: usize) -> u64 {
        self.lines[row]
    }

    pub fn name(&self, column: usize) -> &str {
        &self.names[column]
    }

    /// The named columns other than the IDs.
    pub fn data_columns(&self) -> impl Iterator<Item = usize> {
        let is_id = |column| column == self.id_column || Some(column) == self.family_column;
        (0..self.names.len()).filter(move |&column| !is_id(column) && !self.names[column].is_empty())
    }

    /// The column of this name, or else the only one that differs from it in letter case alone.
    pub fn column(&self, name: &str) -> Result<usize> {
        let alike: Vec<usize> =
            self.data_columns().filter(|&column| self.name(column).eq_ignore_ascii_case(name)).collect();
        let exact = alike.iter().copied().find(|&column| self.name(column) == name);
        exact.or((alike.len() == 1).then(|| alike[0])).ok_or_else(|| {
            let names: Vec<&str> = self.data_columns().take(20).map(|column| self.name(column)).collect();
            Error::in_file(&self.file, format!("has no column {}; it has {}", quoted(name), names.join(", ")))
        })
    }

    pub fn id(&self, row: usize) -> &str {
        self.cell(row, self.id_column)
    }

    pub fn family(&self, row: usize) -> Option<&str> {
        self.family_column.map(|column| self.cell(row, column))
    }

    fn cell(&self, row: usize, column: usize) -> &str {
        let index = row * self.names.len() + column;
        &self.text[index.checked_sub(1).map_or(0, |before| self.cell_ends[before])..self.cell_ends[index]]
    }

    /// A cell's text, unless it stands for a missing value.
    pub fn value(&self, row: usize, column: usize) -> Option<&str> {
        Some(self.cell(row, column)).filter(|cell| !is_missing(cell))
    }

    pub fn error(&self, row: usize, column: usize, cause: impl Display) -> Error {
        Error::on_line(&self.file, self.lines[row], format!("column {}: {cause}", quoted(self.name(column))))
    }

    /// Whether any value of the column is a number.
    pub fn has_numbers(&self, column: usize) -> bool {
        // Among words, these stand for a missing one.
        let values = self.rows().filter_map(|row| self.value(row, column));
        values
            .filter(|&value| value != "-9" && value != "-999")
            .any(|value| parse_number(value, true).is_some())
    }

    /// A column as numbers, with NaN for missing values.
    pub fn numbers(&self, column: usize) -> Result<Vec<f64>> {
        let values = || self.rows().filter_map(|row| self.value(row, column));
        // "1,234" may hold a separator of thousands, but "0,234" and "1,23" can only be fractions.
        let shows_decimal_comma = |value: &str| {
            value.split_once(',').is_some_and(|(whole, part)| {
                let whole = whole.trim_start_matches(['-', '+']);
                part.len() != 3 || whole.len() > 3 || whole == "0"
            })
        };
        let decimal_comma = !values().any(|value| value.contains('.')) && values().any(shows_decimal_comma);
        let number = |row| match self.value(row, column) {
            None => Ok(f64::NAN),
            Some(value) => parse_number(value, decimal_comma).ok_or_else(|| {
                let hint = if value.contains(',') {
                    "; write numbers with a decimal point and no commas"
                } else {
                    ""
                };
                self.error(row, column, format!("{} is not a number{hint}", quoted(value)))
            }),
        };
        self.rows().map(number).collect()
    }
}

fn is_missing(cell: &str) -> bool {
    ["", ".", "NA", "nan", "N/A", "#N/A", "#NA"].iter().any(|word| cell.eq_ignore_ascii_case(word))
}

fn parse_number(text: &str, decimal_comma: bool) -> Option<f64> {
    let number =
        text.parse().or_else(|error| if decimal_comma { text.replace(',', ".").parse() } else { Err(error) });
    // Sums of squares of anything larger would overflow.
    number.ok().filter(|number: &f64| number.abs() < 1e100)
}

fn split(line: &str, separator: Separator, mut visit: impl FnMut(&str)) {
    match (separator, line.contains('"')) {
        (Separator::Spaces, false) => line.split_ascii_whitespace().for_each(visit),
        (Separator::Character(character), false) => line.split([character]).map(str::trim).for_each(visit),
        (_, true) => {
            let delimiter =
                if let Separator::Character(character) = separator { character as u8 } else { b' ' };
            let mut reader = csv::ReaderBuilder::new()
                .has_headers(false)
                .delimiter(delimiter)
                .from_reader(line.as_bytes());
            for record in reader.records().flatten() {
                let cells = record.iter().filter(|cell| separator != Separator::Spaces || !cell.is_empty());
                cells.map(str::trim).for_each(&mut visit);
            }
        }
    }
}

/// A list with an entry per line, such as names of traits or IDs of variants.
pub fn read_list(mut lines: Lines) -> Result<Vec<String>> {
    let mut entries = Vec::new();
    while let Some(line) = lines.next_line()? {
        entries.push(line.text.trim().trim_matches('"').to_owned());
    }
    if entries.is_empty() { Err(lines.error("is empty")) } else { Ok(entries) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Table> {
        Table::read(Lines::new("t.tsv", text.as_bytes()))
    }

    fn failure(text: &str) -> String {
        read(text).and_then(|table| table.numbers(table.column("y")?)).err().unwrap().to_string()
    }

    #[test]
    fn tables_as_people_save_them_equal_the_clean_one() {
        for text in [
            "#FID\tIID\ty\nf\t0012\t1.5\nf\tZoë\tNA\n",
            "\u{feff}FID,IID,Y\r\nf,0012,1.5\r\n,,\r\nf,Zoë,\r\n",
            "Weights by IID, 2026;;\n\nfid;iid;y;\nf;0012;1,5;\nf;Zoë;#N/A;\n",
            "\"FID\" \"IID\"  \"y\"\n\"f\" \"0012\" 1.5\n# checked\nf Zoë nan\n",
            "y , #IID\n\"1,5\", 0012\n., Zoë\n",
        ] {
            let table = read(text).unwrap();
            let numbers = table.numbers(table.column("y").unwrap()).unwrap();
            assert_eq!(table.rows().map(|row| table.id(row)).collect::<Vec<_>>(), ["0012", "Zoë"], "{text}");
            assert!(numbers[0] == 1.5 && numbers[1].is_nan(), "{text}");
        }
    }

    #[test]
    fn columns_without_a_header_are_numbered_as_plink_does() {
        let table = read("f a 1 2\nf b 3 4\n").unwrap();
        assert_eq!(table.numbers(table.column("PHENO2").unwrap()).unwrap(), [2.0, 4.0]);
    }

    #[test]
    fn what_is_ambiguous_is_an_error_with_its_line() {
        assert_eq!(failure("IID y z\na 1 2\nb 3\n"), "t.tsv, line 3: expected 3 fields, found 2");
        assert_eq!(failure("IID,y\na,1,5\n"), "t.tsv, line 2: expected 2 fields, found 3");
        assert_eq!(failure("IID y\na 1\nb high\n"), "t.tsv, line 3: column \"y\": \"high\" is not a number");
        assert_eq!(failure("IID y y\n"), "t.tsv, line 1: two columns are named \"y\"");
        assert_eq!(failure("id age y\na 3 4\n"), "t.tsv, line 1: expected a header with a column IID");
        assert!(
            failure("IID;y\na;1,234\n").starts_with("t.tsv, line 2: column \"y\": \"1,234\" is not a number")
        );
        assert!(failure("IID y\na inf\n").contains("is not a number"));
    }
}
