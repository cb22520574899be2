//! PLINK 2's `.pgen` and PLINK 1's `.bed`, after `pgen_spec` in the plink-ng repository.
//!
//! `index` finds each record. A record opens with its `main_track`, which sorts people into four
//! categories; `multiallelic` patches and `phase` may follow. Dosage tracks come after those and are
//! never read: a dosage too uncertain for a hard call is a missing call.

mod cursor;
mod index;
mod main_track;
mod multiallelic;
mod phase;
mod writer;

use std::fmt::Display;

use positioned_io::{ReadAt, Size};

use self::cursor::Cursor;
use self::index::{Index, RecordType};
use self::main_track::Categories;
use self::phase::Phase;
pub use self::writer::Writer;
use crate::genome::Calls;
use crate::simd::Simd;
use crate::{Error, Result};

/// What the `.psam` and `.pvar` say that the file holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Shape {
    pub people: usize,
    pub variants: usize,
}

/// One of a record's ALT alleles.
#[derive(Clone, Copy)]
pub struct Allele {
    /// Counted from 0.
    pub alternate: usize,
    /// How many the `.pvar` lists: the record does not say, and its layout depends on it.
    pub alternates: usize,
}

#[derive(Debug, thiserror::Error)]
enum Fault {
    #[error("this is not a .pgen or .bed file")]
    Magic,
    #[error("this .bed is sample-major; convert it with plink2 --make-pgen")]
    SampleMajor,
    #[error("storage mode {0:#04x} is not supported; convert the file with plink2 --make-pgen")]
    Mode(u8),
    #[error(
        "holds {} people and {} variants, but its lists name {} and {}",
        .stored.people, .stored.variants, .listed.people, .listed.variants
    )]
    Shape { stored: Shape, listed: Shape },
    #[error(
        "has {found} bytes where {expected} are expected: it is truncated, or its lists belong to another file"
    )]
    Length { found: u64, expected: u64 },
    #[error("the data ends early: the file is truncated or damaged")]
    Truncated,
    #[error("the file is damaged: {0}")]
    Damaged(&'static str),
    #[error("the record has more ALT alleles than its list of variants names")]
    Alleles,
    #[error("cannot be read: {0}")]
    Io(std::io::Error),
}

impl From<std::io::Error> for Fault {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::UnexpectedEof { Self::Truncated } else { Self::Io(error) }
    }
}

pub struct Pgen {
    file: String,
    data: Box<dyn ReadAt + Send + Sync>,
    people: usize,
    index: Index,
}

impl Pgen {
    /// `open_index` is called only for the storage modes that keep their index in a `.pgi` file.
    pub fn open<D>(
        file: impl Display,
        data: D,
        shape: Shape,
        open_index: impl FnOnce() -> Result<D>,
    ) -> Result<Self>
    where
        D: ReadAt + Size + Send + Sync + 'static,
    {
        let located = |fault| Error::in_file(&file, fault);
        let external = index::is_external(&data).map_err(located)?.then(open_index).transpose()?;
        let index = Index::read(&data, external.as_ref().unwrap_or(&data), shape).map_err(located)?;
        Ok(Self { file: file.to_string(), data: Box::new(data), people: shape.people, index })
    }

    pub fn has_phase(&self) -> bool {
        self.index.types.iter().any(|kind| kind.has_phase())
    }

    pub fn reader(&self, simd: Simd) -> Reader<'_> {
        Reader {
            pgen: self,
            simd,
            bytes: Vec::new(),
            base: Categories::new(self.people),
            base_record: None,
            categories: Categories::new(self.people),
            phase: Phase::new(self.people),
            calls: Calls::new(self.people),
        }
    }
}

pub struct Reader<'a> {
    pgen: &'a Pgen,
    simd: Simd,
    bytes: Vec<u8>,
    /// The latest record that is not LD-compressed, which those after it differ from.
    base: Categories,
    base_record: Option<usize>,
    categories: Categories,
    phase: Phase,
    calls: Calls,
}

impl Reader<'_> {
    pub fn read(&mut self, record: usize, allele: Allele) -> Result<&Calls> {
        self.simd
            .run(
                #[inline(always)]
                || self.decode(record, allele),
            )
            .map_err(|fault| {
                Error::in_file(&self.pgen.file, format!("variant number {}: {fault}", record + 1))
            })?;
        Ok(&self.calls)
    }

    #[inline(always)]
    fn decode(&mut self, record: usize, allele: Allele) -> Result<(), Fault> {
        let kind = self.pgen.index.types[record];
        let base_record = self.pgen.index.ld_base(record)?;
        if base_record != record && self.base_record != Some(base_record) {
            self.load_base(base_record)?;
        }
        let main_track_length = if base_record == record {
            self.load_base(record)?
        } else {
            self.load(record)?;
            0
        };
        let mut cursor = Cursor::new(&self.bytes[main_track_length..], self.pgen.people);
        let categories = if base_record == record {
            &self.base
        } else {
            self.categories.decode_difference(&self.base, kind, &mut cursor)?;
            &self.categories
        };

        // Until phase is applied, the first haplotype holds the allele with the lower index.
        categories.to_calls(&mut self.calls, &mut self.phase.heterozygous);
        if allele.alternate > 0 {
            self.calls.first.fill(0);
            self.calls.second.fill(0);
        }
        if kind.is_multiallelic() {
            multiallelic::patch(
                &mut cursor,
                categories,
                allele,
                &mut self.calls,
                &mut self.phase.heterozygous,
            )?;
        }
        self.phase.apply(self.simd, kind.has_phase().then_some(&mut cursor), &mut self.calls)
    }

    /// Returns the length of the record's main track.
    #[inline(always)]
    fn load_base(&mut self, record: usize) -> Result<usize, Fault> {
        self.base_record = None;
        let kind = self.load(record)?;
        let mut cursor = Cursor::new(&self.bytes, self.pgen.people);
        self.base.decode(kind, self.pgen.index.is_bed, &mut cursor)?;
        self.base_record = Some(record);
        Ok(self.bytes.len() - cursor.remaining())
    }

    fn load(&mut self, record: usize) -> Result<RecordType, Fault> {
        let Index { starts, types, .. } = &self.pgen.index;
        self.bytes.resize((starts[record + 1] - starts[record]) as usize, 0);
        self.pgen.data.read_exact_at(starts[record], &mut self.bytes)?;
        Ok(types[record])
    }
}
