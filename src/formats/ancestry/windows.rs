//! Turns ancestry by position, in windows or at markers, into ancestry by variant.

use std::collections::HashMap;
use std::ops::Range;

use super::{Change, Header, Pair, Target, Tracts};
use crate::formats::pvar::Variants;
use crate::formats::text::{Line, Lines, quoted};
use crate::genome::Chromosome;
use crate::{Error, Result};

/// A variant farther than this from any marker lies in a hole, and not just between two markers.
const HOLE_BASES: u32 = 1_000_000;

#[derive(Clone, Copy)]
pub(super) struct Window {
    chromosome: Chromosome,
    first: u32,
    last: u32,
}

impl Window {
    pub fn parse(line: Line, chromosome: &str, first: &str, last: &str) -> Result<Self> {
        let position =
            |text: &str| text.parse().map_err(|_| line.error(format!("{} is not a position", quoted(text))));
        Ok(Self {
            chromosome: Chromosome::from_name(chromosome),
            first: position(first)?,
            last: position(last)?,
        })
    }

    /// Whether `position` belongs to this window rather than to the one before it.
    fn claims(self, before: Self, position: u32) -> bool {
        // RFMix's windows touch, and the later one has the shared position. Across a gap the nearer side
        // decides, and the exact midpoint goes to the left.
        position >= self.first || 2 * u64::from(position) > u64::from(before.last) + u64::from(self.first)
    }
}

/// Reads a row, and pushes each column's ancestries.
pub(super) type Parser = fn(Line, &mut Vec<Pair>) -> Result<Window>;

/// How a file's columns and codes answer to the people and names wanted.
pub(super) struct Join {
    people_in_file: usize,
    pub columns: Vec<usize>,
    codes: Vec<u8>,
}

impl Join {
    pub fn new<'a>(file: &str, header: &'a Header, target: Target<'a>, names: &[String]) -> Result<Self> {
        let mut by_id = HashMap::new();
        for (column, id) in header.ids.iter().enumerate() {
            if by_id.insert(id.as_str(), column).is_some() {
                return Err(Error::in_file(file, format!("lists {} twice", quoted(id))));
            }
        }
        // Taking each column out catches two people who share an IID, whom this file cannot tell apart.
        let column = |id: &&'a str| {
            let cause =
                || format!("has no ancestry for {}; leave such people out with --samples-file", quoted(id));
            by_id.remove(id).ok_or_else(|| Error::in_file(file, cause()))
        };
        let code = |name: &String| {
            let cause =
                || format!("has the ancestry {}, which is not among {}", quoted(name), names.join(", "));
            let code =
                names.iter().position(|known| known == name).ok_or_else(|| Error::in_file(file, cause()))?;
            Ok(code as u8)
        };
        Ok(Self {
            people_in_file: header.ids.len(),
            columns: target.ids.iter().map(column).collect::<Result<_>>()?,
            codes: header.names.iter().map(code).collect::<Result<_>>()?,
        })
    }

    fn check(&self, line: Line, pairs: &[Pair]) -> Result<()> {
        if pairs.len() != self.people_in_file {
            return Err(line.error(format!(
                "expected {} people, found {}",
                self.people_in_file,
                pairs.len()
            )));
        }
        match pairs.as_flattened().iter().copied().max().filter(|&code| usize::from(code) >= self.codes.len())
        {
            Some(code) => Err(line.error(format!("the header names no ancestry with the code {code}"))),
            None => Ok(()),
        }
    }
}

/// The variants of one chromosome that no window has taken yet.
struct Walk<'a> {
    variants: &'a Variants,
    remaining: Range<usize>,
    /// Where the first window starts.
    first: u32,
    window: Window,
    /// The file's pairs as of the last variant taken; empty before the first.
    written: Vec<Pair>,
}

impl<'a> Walk<'a> {
    fn start(line: Line, variants: &'a Variants, window: Window, is_needed: bool) -> Result<Self> {
        let remaining = variants.sorted_range(window.chromosome).ok_or_else(|| {
            let chromosome = window.chromosome;
            line.error(format!(
                "the genotypes of chromosome {chromosome} are not sorted; use plink2 --sort-vars"
            ))
        })?;
        let remaining = if is_needed { remaining } else { 0..0 };
        Ok(Self { variants, remaining, first: window.first, window, written: Vec::new() })
    }

    /// Gives the current window, whose ancestries are `pairs`, the variants that `next` does not claim.
    fn finish_window(&mut self, pairs: &[Pair], next: Option<Window>, join: &Join, tracts: &mut Tracts) {
        let start = self.remaining.start;
        while let Some(position) =
            self.remaining.clone().next().map(|variant| self.variants.position(variant))
            && !next.is_some_and(|next| next.claims(self.window, position))
        {
            let Window { first, last, .. } = self.window;
            let distance = position.abs_diff(position.clamp(first, last));
            if position < self.first || next.is_none() && position > last || distance > HOLE_BASES {
                tracts.uncovered.add(distance);
            }
            self.remaining.start += 1;
        }
        if self.remaining.start > start {
            for (person, &column) in join.columns.iter().enumerate() {
                if self.written.get(column) != Some(&pairs[column]) {
                    let pair = pairs[column].map(|code| join.codes[usize::from(code)]);
                    tracts.changes.push(Change::new(start, person, pair));
                }
            }
            pairs.clone_into(&mut self.written);
        }
        self.window = next.unwrap_or(self.window);
    }
}

impl super::Uncovered {
    fn add(&mut self, distance: u32) {
        self.variants += 1;
        self.farthest_bases = self.farthest_bases.max(distance);
    }
}

/// Adds the changes on the `needed` chromosomes. Returns the autosomes that the file covers.
pub(super) fn read(
    lines: &mut Lines,
    parse: Parser,
    join: &Join,
    variants: &Variants,
    needed: &[Chromosome],
    tracts: &mut Tracts,
) -> Result<Vec<Chromosome>> {
    let (mut covered, mut walk) = (Vec::new(), None::<Walk>);
    let (mut current, mut next) = (Vec::new(), Vec::new());
    while let Some(line) = lines.next_line()? {
        next.clear();
        let window = parse(line, &mut next)?;
        join.check(line, &next)?;
        if window.chromosome.autosome().is_none() {
            continue;
        }
        let is_new_chromosome = covered.last() != Some(&window.chromosome);
        let is_in_order = match &walk {
            Some(walk) if !is_new_chromosome => walk.window.last <= window.first,
            _ => !covered.contains(&window.chromosome),
        };
        if !is_in_order || window.last < window.first {
            return Err(line.error("the positions are out of order"));
        }
        if let Some(walk) = &mut walk {
            walk.finish_window(&current, (!is_new_chromosome).then_some(window), join, tracts);
        }
        if is_new_chromosome {
            covered.push(window.chromosome);
            walk = Some(Walk::start(line, variants, window, needed.contains(&window.chromosome))?);
        }
        std::mem::swap(&mut current, &mut next);
    }
    if let Some(walk) = &mut walk {
        walk.finish_window(&current, None, join, tracts);
    }
    Ok(covered)
}
