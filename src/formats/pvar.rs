//! PLINK's lists of variants: `.pvar`, of which `.bim` is the form without a header.

use std::ops::Range;

use super::text::{Line, Lines, quoted};
use crate::Result;
use crate::genome::Chromosome;

/// All of a file's records, with their text in one allocation because there may be tens of millions.
#[derive(Default)]
pub struct Variants {
    entries: Vec<Entry>,
    text: String,
}

struct Entry {
    text_end: usize,
    position: u32,
    chromosome: Chromosome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub chromosome: Chromosome,
    /// As the file spells it.
    pub chromosome_name: &'a str,
    pub position: u32,
    pub id: &'a str,
    pub reference: &'a str,
    /// One or more alleles, with commas between them.
    pub alternates: &'a str,
}

impl<'a> Record<'a> {
    pub fn alternate_alleles(&self) -> impl Iterator<Item = &'a str> + use<'a> {
        self.alternates.split(',')
    }
}

impl Variants {
    pub fn read(mut lines: Lines) -> Result<Self> {
        let (mut variants, mut layout) = (Self::default(), None);
        while let Some(line) = lines.next_line()? {
            if variants.is_empty() && line.text.starts_with('#') {
                if line.text.starts_with("#CHROM") {
                    layout = Some(Layout::from_header(line)?);
                }
                continue;
            }
            variants.push(layout.get_or_insert_with(|| Layout::of_bim(line)).parse(line)?);
        }
        if variants.is_empty() {
            return Err(lines.error("lists no variants"));
        }
        Ok(variants)
    }

    fn push(&mut self, record: Record) {
        self.text.extend([
            record.chromosome_name,
            "\t",
            record.id,
            "\t",
            record.reference,
            "\t",
            record.alternates,
        ]);
        self.entries.push(Entry {
            text_end: self.text.len(),
            position: record.position,
            chromosome: record.chromosome,
        });
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    pub fn get(&self, index: usize) -> Record<'_> {
        let start = index.checked_sub(1).map_or(0, |previous| self.entries[previous].text_end);
        let Entry { text_end, position, chromosome } = self.entries[index];
        let mut fields = self.text[start..text_end].split_ascii_whitespace();
        let [chromosome_name, id, reference, alternates] =
            [(); 4].map(|()| fields.next().unwrap_or_default());
        Record { chromosome, chromosome_name, position, id, reference, alternates }
    }

    pub fn chromosome(&self, index: usize) -> Chromosome {
        self.entries[index].chromosome
    }

    pub fn position(&self, index: usize) -> u32 {
        self.entries[index].position
    }

    /// The records of a chromosome, unless they are scattered or out of order.
    pub fn sorted_range(&self, chromosome: Chromosome) -> Option<Range<usize>> {
        let is_wanted = |entry: &Entry| entry.chromosome == chromosome;
        let start = self.entries.iter().position(is_wanted).unwrap_or(0);
        let range = start..self.entries.iter().rposition(is_wanted).map_or(0, |last| last + 1);
        let entries = &self.entries[range.clone()];
        (entries.iter().all(is_wanted) && entries.is_sorted_by_key(|entry| entry.position)).then_some(range)
    }

    pub fn iter(&self) -> impl ExactSizeIterator<Item = Record<'_>> {
        (0..self.len()).map(|index| self.get(index))
    }
}

/// The columns of POS, ID, REF and ALT. CHROM is always first.
struct Layout([usize; 4]);

impl Layout {
    /// The specification knows nine labels, and reading stops at FORMAT.
    const MAX_COLUMNS: usize = 9;

    fn from_header(line: Line) -> Result<Self> {
        let mut columns = [0; 4];
        for (column, name) in columns.iter_mut().zip(["POS", "ID", "REF", "ALT"]) {
            let found =
                line.text.split_ascii_whitespace().take(Self::MAX_COLUMNS).position(|label| label == name);
            *column = found.ok_or_else(|| line.error(format!("the header has no column {name}")))?;
        }
        Ok(Self(columns))
    }

    fn of_bim(first: Line) -> Self {
        let has_centimorgans = first.text.split_ascii_whitespace().count() > 5;
        Self(if has_centimorgans { [3, 1, 5, 4] } else { [2, 1, 4, 3] })
    }

    fn parse<'a>(&self, line: Line<'a>) -> Result<Record<'a>> {
        let needed = 1 + self.0.into_iter().max().unwrap_or(0);
        let mut fields = [""; Self::MAX_COLUMNS];
        let mut rest = line.text.split_ascii_whitespace();
        for (found, field) in fields[..needed].iter_mut().enumerate() {
            *field =
                rest.next().ok_or_else(|| line.error(format!("expected {needed} columns, found {found}")))?;
        }
        let [position, id, reference, alternates] = self.0.map(|column| fields[column]);
        let position =
            position.parse().map_err(|_| line.error(format!("{} is not a position", quoted(position))))?;
        let chromosome = Chromosome::from_name(fields[0]);
        Ok(Record { chromosome, chromosome_name: fields[0], position, id, reference, alternates })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Variants> {
        Variants::read(Lines::new("x.pvar", text.as_bytes()))
    }

    #[test]
    fn a_bim_lists_alt_before_ref() {
        let pvar =
            read("##contig=<ID=2>\n#CHROM\tPOS\tID\tREF\tALT\tINFO\nchr2\t70\trs1\tA\tG\tAF=1\n").unwrap();
        let record = pvar.get(0);
        assert_eq!((record.chromosome, record.position), (Chromosome::Autosome(2), 70));
        assert_eq!((record.id, record.reference, record.alternates), ("rs1", "A", "G"));
        for bim in ["chr2 rs1 0.5 70 G A\n", "chr2 rs1 70 G A\n"] {
            assert_eq!(read(bim).unwrap().get(0), record);
        }
    }

    #[test]
    fn faults_name_their_line() {
        let message = |text| read(text).err().unwrap().to_string();
        assert_eq!(message("1 a 0 1 G A\n1 b 0 1e5 G A\n"), "x.pvar, line 2: \"1e5\" is not a position");
        assert_eq!(message("1 a 0 1 G A\n1 b 0 2\n"), "x.pvar, line 2: expected 6 columns, found 4");
        assert_eq!(message("#CHROM POS ID REF\n"), "x.pvar, line 1: the header has no column ALT");
    }
}
