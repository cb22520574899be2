//! Local ancestry from `.lanc`, RFMix and gnomix `.msp`, and FLARE files.
//!
//! All become [`Tracts`]: the places where someone's ancestry changes, never a table of people by variants.

mod flare;
mod lanc;
mod msp;
mod windows;

use std::path::{Path, PathBuf};

pub use self::flare::PhasedMarker;
use super::pvar::Variants;
use super::text::{Line, Lines, quoted};
use crate::genome::Chromosome;
use crate::{Error, Result};

/// `.lanc` has one digit for an ancestry.
pub const MAX_ANCESTRIES: usize = 10;
pub const MAX_PEOPLE: usize = 1 << 24;

/// The ancestries of someone's first and second haplotype.
pub type Pair = [u8; 2];

/// From `variant` on, `person` has `pair`. Packed in that order, so that sorting orders by variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Change(u64);

impl Change {
    fn new(variant: usize, person: usize, [first, second]: Pair) -> Self {
        Self((variant as u64) << 32 | (person as u64) << 8 | u64::from(first << 4 | second))
    }

    pub fn variant(self) -> usize {
        (self.0 >> 32) as usize
    }

    pub fn person(self) -> usize {
        (self.0 as u32 >> 8) as usize
    }

    pub fn pair(self) -> Pair {
        [self.0 as u8 >> 4, self.0 as u8 & 15]
    }
}

/// Everyone's ancestry along one genotype file. Each person has a change at the first variant covered.
#[derive(Debug, Default)]
pub struct Tracts {
    /// In order of variant.
    pub changes: Vec<Change>,
    pub uncovered: Uncovered,
}

/// Variants beyond a chromosome's windows or in a hole between them, which take the nearest one's ancestry.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Uncovered {
    pub variants: usize,
    pub farthest_bases: u32,
}

/// The genotypes that ancestry is wanted for.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub variants: &'a Variants,
    /// How many people the genotype file has, which a `.lanc` must equal.
    pub people_in_file: usize,
    /// For each person wanted, their index in the genotype file and their ID.
    pub indices: &'a [usize],
    pub ids: &'a [&'a str],
}

/// Names in the order of their codes, and IDs in the order of their columns.
struct Header {
    names: Vec<String>,
    ids: Vec<String>,
}

enum Format {
    Lanc { variants: usize, people: usize },
    Msp(Header),
    Flare(Header),
}

/// A file with its header read.
pub struct AncestryFile {
    lines: Lines<'static>,
    format: Format,
}

impl AncestryFile {
    pub fn open(path: &Path) -> Result<Self> {
        Self::new(Lines::open_compressed(path)?)
    }

    fn new(mut lines: Lines<'static>) -> Result<Self> {
        let Some(first) = lines.next_line()? else { return Err(lines.error("is empty")) };
        let format = if first.text.starts_with("##fileformat=VCF") {
            Format::Flare(flare::read_header(&mut lines)?)
        } else if first.text.starts_with('#') {
            let names = msp::parse_names(first)?;
            Format::Msp(Header { names, ids: msp::read_ids(&mut lines)? })
        } else {
            let (variants, people) = lanc::parse_header(first)?;
            Format::Lanc { variants, people }
        };
        Ok(Self { lines, format })
    }

    /// The ancestries' names. A `.lanc` has none.
    pub fn names(&self) -> Option<&[String]> {
        match &self.format {
            Format::Lanc { .. } => None,
            Format::Msp(header) | Format::Flare(header) => Some(&header.names),
        }
    }

    /// Checks all that the header can show, so that a mismatch stops a run before its long work.
    pub fn check(&self, target: Target, names: &[String]) -> Result<()> {
        match &self.format {
            &Format::Lanc { variants, people } => {
                let expected = (target.variants.len(), target.people_in_file);
                if (variants, people) == expected {
                    return Ok(());
                }
                let cause = format!(
                    "describes {variants} variants and {people} people, but its genotypes have {} and {}",
                    expected.0, expected.1
                );
                Err(Error::on_line(self.lines.file(), 1, cause))
            }
            Format::Msp(header) | Format::Flare(header) => {
                windows::Join::new(self.lines.file(), header, target, names).map(drop)
            }
        }
    }

    /// The first markers of FLARE's output, which alone has the genotypes that its ancestries describe.
    pub fn first_phases(mut self, target: Target, names: &[String]) -> Result<Vec<PhasedMarker>> {
        const CALLS: usize = 200_000;
        let Format::Flare(header) = &self.format else { return Ok(Vec::new()) };
        let (join, mut markers) = (windows::Join::new(self.lines.file(), header, target, names)?, Vec::new());
        for _ in 0..(CALLS / header.ids.len().max(1)).clamp(5, 200) {
            let Some(line) = self.lines.next_line()? else { break };
            markers.extend(flare::parse_phases(line, target.variants, &join.columns));
        }
        Ok(markers)
    }

    /// Adds this file's changes, coded by position in `names`. Returns the chromosomes that it covers.
    fn read_into(
        mut self,
        target: Target,
        names: &[String],
        needed: &[Chromosome],
        tracts: &mut Tracts,
    ) -> Result<Vec<Chromosome>> {
        self.check(target, names)?;
        let (header, parse): (_, windows::Parser) = match &self.format {
            Format::Lanc { .. } => {
                lanc::read(&mut self.lines, target, names.len(), &mut tracts.changes)?;
                return Ok((1..=22).map(Chromosome::Autosome).collect());
            }
            Format::Msp(header) => (header, msp::parse_window),
            Format::Flare(header) => (header, flare::parse_marker),
        };
        let join = windows::Join::new(self.lines.file(), header, target, names)?;
        windows::read(&mut self.lines, parse, &join, target.variants, needed, tracts)
    }
}

/// Reads the files that together cover `needed`: one `.lanc`, or others with a chromosome or more each.
pub fn read(paths: &[PathBuf], target: Target, names: &[String], needed: &[Chromosome]) -> Result<Tracts> {
    let (mut tracts, mut covered) = (Tracts::default(), Vec::new());
    for path in paths {
        for chromosome in AncestryFile::open(path)?.read_into(target, names, needed, &mut tracts)? {
            if covered.contains(&chromosome) {
                let cause = format!("covers chromosome {chromosome}, as an earlier ancestry file does");
                return Err(Error::in_file(path.display(), cause));
            }
            covered.push(chromosome);
        }
    }
    if let Some((absent, path)) = needed.iter().find(|needed| !covered.contains(needed)).zip(paths.last()) {
        let others = if paths.len() > 1 { ", nor have the files before it" } else { "" };
        let cause = format!(
            "has no ancestry for chromosome {absent}{others}; give its file, in the order of --plink, or choose one with --chrom"
        );
        return Err(Error::in_file(path.display(), cause));
    }
    rayon::slice::ParallelSliceMut::par_sort_unstable(&mut tracts.changes[..]);
    Ok(tracts)
}

/// Reads `NAME=code` entries whose codes count from 0.
fn parse_codes<'a>(line: Line, entries: impl Iterator<Item = &'a str>) -> Result<Vec<String>> {
    let mut coded = Vec::new();
    for entry in entries {
        let parsed = entry
            .split_once('=')
            .and_then(|(name, code)| Some((code.trim().parse::<usize>().ok()?, name.trim())));
        coded.push(parsed.ok_or_else(|| line.error(format!("expected NAME=code, found {}", quoted(entry))))?);
    }
    coded.sort_unstable();
    if !(1..=MAX_ANCESTRIES).contains(&coded.len()) || !coded.iter().map(|(code, _)| *code).eq(0..coded.len())
    {
        return Err(
            line.error(format!("expected 1 to {MAX_ANCESTRIES} ancestries with the codes 0, 1, 2 and so on"))
        );
    }
    Ok(coded.into_iter().map(|(_, name)| name.to_owned()).collect())
}

/// An ancestry's code, which is one digit.
fn parse_code(field: &[u8]) -> Option<u8> {
    match field {
        [digit @ b'0'..=b'9'] => Some(digit - b'0'),
        _ => None,
    }
}

#[cfg(test)]
mod tests;
