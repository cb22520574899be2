//! A record's fixed columns, and what they say about its alleles and its extent.

use std::fmt::Display;

use super::{Scheme, annotations, bcf};
use crate::genome::{Annotation, Chromosome, Variant};
use crate::{Error, Result};

pub struct Record<'a> {
    pub chromosome: Chromosome,
    pub position: u32,
    pub id: &'a [u8],
    pub reference: &'a [u8],
    /// With commas between them.
    pub alternates: &'a [u8],
    pub(super) filter: &'a [u8],
    pub info: &'a [u8],
    pub(super) format: &'a [u8],
    /// The people's columns and a line feed, or a BCF's typed values.
    pub(super) columns: &'a [u8],
    pub(super) is_binary: bool,
    pub(super) scheme: &'a Scheme,
    pub(super) samples: &'a [String],
    pub(super) file: &'a str,
    pub(super) line_number: u64,
}

impl Record<'_> {
    pub fn error(&self, cause: impl Display) -> Error {
        Error::on_line(self.file, self.line_number, cause)
    }

    pub fn passes_filter(&self) -> bool {
        passes_filter(self.filter)
    }

    /// Of the ALT allele of this number, counted from 1.
    pub fn annotation(&self, number: u32) -> Annotation {
        self.scheme.annotation(self.info, self.reference, self.alternates, number)
    }

    pub fn alternate_alleles(&self) -> impl Iterator<Item = &[u8]> {
        self.alternates.split(|&byte| byte == b',').filter(|&allele| allele != b".")
    }

    /// One of its ALT alleles, if that is a sequence on an autosome.
    pub fn variant(&self, allele: &[u8]) -> Option<Variant> {
        let [reference, allele] = [self.reference, allele].map(std::str::from_utf8);
        Some(Variant::new(self.chromosome, self.position, reference.ok()?, allele.ok()?).ok()?.trimmed())
    }

    /// The number of the allele that stands for any other in a gVCF.
    pub fn unspecified_allele(&self) -> Option<u32> {
        let index = self.alternate_alleles().position(|allele| matches!(allele, b"<*>" | b"<NON_REF>"));
        index.map(|index| index as u32 + 1)
    }

    fn stated_end(&self) -> Option<&[u8]> {
        annotations::value(self.info, b"END")
    }

    /// Whether this is a gVCF's run of positions without a variant.
    pub fn is_reference_block(&self) -> bool {
        matches!(self.alternates, b"<*>" | b"<NON_REF>")
            || self.alternates == b"." && self.stated_end().is_some()
    }

    /// The last position that the record's calls speak for.
    pub fn last_position(&self) -> Result<u32> {
        let after = |length: u32| self.position.saturating_add(length.saturating_sub(1));
        if !self.is_reference_block() {
            return Ok(after(self.reference.len() as u32));
        }
        let number = |text: &[u8]| std::str::from_utf8(text).ok()?.trim_end().parse::<u32>().ok();
        let is_colon = |byte: &u8| *byte == b':';
        let length = self.format.split(is_colon).position(|key| key == b"LEN");
        if length.is_some() && self.samples.len() > 1 {
            return Err(self.error(
                "blocks with a LEN for each of several people are not supported; split the file by person",
            ));
        }
        let last = match (self.stated_end(), length) {
            (Some(end), _) => number(end).filter(|&end| end >= self.position),
            (None, Some(_)) if self.is_binary => {
                let lengths = bcf::series(self.format, self.columns, self.samples.len(), b"LEN");
                lengths.and_then(|lengths| lengths.numbers(0).next()?).map(|length| after(length as u32))
            }
            (None, Some(field)) => self.columns.split(is_colon).nth(field).and_then(number).map(after),
            (None, None) => Some(self.position),
        };
        last.ok_or_else(|| self.error("the block's END or LEN is not a position at or after its start"))
    }
}

/// `RefCall` is how DeepVariant marks a candidate that it found to be reference.
pub fn passes_filter(filter: &[u8]) -> bool {
    matches!(filter, b"PASS" | b"." | b"RefCall")
}
