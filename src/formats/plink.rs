//! A PLINK fileset: genotypes with their lists of people and variants.

use std::path::{Path, PathBuf};

use super::pgen::{self, Pgen};
use super::psam::{self, Person};
use super::pvar::Variants;
use super::text::{Lines, open_file};
use crate::genome::Calls;
use crate::simd::Simd;
use crate::{Error, Result};

pub struct Fileset {
    pub people: Vec<Person>,
    pub variants: Variants,
    pub paths: Paths,
    genotypes: Pgen,
}

#[derive(Clone, Debug)]
pub struct Paths {
    pub genotypes: PathBuf,
    pub variants: PathBuf,
    pub people: PathBuf,
}

impl Paths {
    /// `prefix` is the path without `.pgen` or `.bed`. Where both exist, the `.pgen` is used.
    pub fn find(prefix: &Path) -> Result<Self> {
        let existing = |extensions: &[&str]| {
            extensions
                .iter()
                .map(|extension| prefix.with_added_extension(extension))
                .find(|path| path.exists())
        };
        let required = |extensions: &[&str]| {
            existing(extensions).ok_or_else(|| {
                Error::in_file(prefix.with_added_extension(extensions[0]).display(), "no such file")
            })
        };
        if let Some(genotypes) = existing(&["pgen"]) {
            let variants = required(&["pvar", "pvar.zst", "pvar.gz", "bim"])?;
            Ok(Self { genotypes, variants, people: required(&["psam", "fam"])? })
        } else if let Some(genotypes) = existing(&["bed"]) {
            Ok(Self { genotypes, variants: required(&["bim"])?, people: required(&["fam"])? })
        } else {
            let cause = "found no .pgen or .bed with this prefix; give the path without its extension";
            Err(Error::in_file(prefix.display(), cause))
        }
    }
}

impl Fileset {
    pub fn open(prefix: &Path) -> Result<Self> {
        let paths = Paths::find(prefix)?;
        let people = psam::read(Lines::open(&paths.people)?)?;
        let variants = Variants::read(Lines::open_compressed(&paths.variants)?)?;
        let genotypes = Pgen::open(
            paths.genotypes.display(),
            open_file(&paths.genotypes)?,
            pgen::Shape { people: people.len(), variants: variants.len() },
            || open_file(&paths.genotypes.with_added_extension("pgi")),
        )?;
        Ok(Self { people, variants, paths, genotypes })
    }

    /// Whether any record stores phase.
    pub fn has_phase(&self) -> bool {
        self.genotypes.has_phase()
    }

    /// Each thread takes a reader of its own.
    pub fn reader(&self, simd: Simd) -> Reader<'_> {
        Reader { variants: &self.variants, records: self.genotypes.reader(simd) }
    }
}

pub struct Reader<'a> {
    variants: &'a Variants,
    records: pgen::Reader<'a>,
}

impl Reader<'_> {
    /// The calls of one ALT allele of a record, both counted from 0. Other ALT alleles read as absent.
    pub fn read(&mut self, record: usize, alternate: usize) -> Result<&Calls> {
        let alternates = self.variants.get(record).alternate_alleles().count();
        self.records.read(record, pgen::Allele { alternate, alternates })
    }
}
