//! What a scan of the cases' files found for each variant, and what it has to report.

use std::collections::{BTreeSet, HashSet};

use super::extent::Extent;
use crate::formats::vcf::{CallTally, check_repeats};
use crate::genome::{Alignment, Chromosome, Regions, Variant, bits};

/// What the clinic knows about calls that its files leave out.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Where every case was sequenced: a site inside without a record is `0/0`, and one outside is not used.
    pub regions: Option<Regions>,
    /// Read `./.` as `0/0`, for single-sample files that were merged.
    pub missing_as_reference: bool,
}

/// What files hold for a variant, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Absent,
    Outside,
    FailsFilter,
    /// Records claim it with either allele as REF, and none can be preferred.
    Repeated,
    /// It has no record, but lies in the regions.
    Assumed,
    /// A record covers its position without naming it.
    Covered,
    Named,
    Swapped,
}

impl Presence {
    pub fn has_calls(self) -> bool {
        self >= Self::Assumed
    }

    /// Whether everyone's call is `0/0` only because no record names the variant.
    pub fn is_inferred(self) -> bool {
        matches!(self, Self::Assumed | Self::Covered)
    }

    /// After one more record of the same people. `None` if the record changes nothing.
    pub(super) fn after(self, alignment: Alignment, passes: bool) -> Option<Self> {
        let named = if alignment == Alignment::Swapped { Self::Swapped } else { Self::Named };
        match (self, alignment, passes) {
            (Self::Absent, Alignment::Invariant, true) => Some(Self::Covered),
            (_, Alignment::Invariant, _) => None,
            (Self::Absent | Self::Covered, _, false) => Some(Self::FailsFilter),
            (Self::Absent | Self::Covered | Self::FailsFilter, _, true) => Some(named),
            (Self::Named, Alignment::Same(_), true) => Some(Self::Named),
            (Self::Named | Self::Swapped, _, true) => Some(Self::Repeated),
            _ => None,
        }
    }
}

#[derive(Default)]
pub struct Scan {
    /// Those asked for, then those that the sink wanted.
    pub variants: Vec<Variant>,
    pub presence: Vec<Presence>,
    pub batches: Vec<Batch>,
    /// The autosomes whose files are there for every batch.
    pub chromosomes: HashSet<Chromosome>,
    pub records: u64,
    /// Records, other than blocks, that name none of the variants.
    pub other_records: u64,
    /// Records at a variant's position, and those of them whose REF no genome could share with it.
    pub(super) at_positions: u64,
    pub(super) other_reference: u64,
    /// Passing records that name a variant, and those of them that are not its first in their batch.
    pub(super) namings: usize,
    pub(super) repeats: usize,
    pub(super) calls: CallTally,
}

/// The files that hold one set of people.
#[derive(Default)]
pub struct Batch {
    pub people: Vec<usize>,
    pub files: usize,
    pub extent: Extent,
    /// A bit for each variant at which its calls are inferred, up to the last such.
    inferred: Vec<u64>,
}

impl Batch {
    pub fn new(files: usize) -> Self {
        Self { files, ..Self::default() }
    }

    pub fn is_inferred(&self, variant: usize) -> bool {
        variant / 64 < self.inferred.len() && bits::get(&self.inferred, variant)
    }

    pub(super) fn mark_inferred(&mut self, variant: usize) {
        self.inferred.resize(self.inferred.len().max(variant / 64 + 1), 0);
        bits::set(&mut self.inferred, variant, true);
    }
}

impl Scan {
    pub fn is_all_gvcf(&self) -> bool {
        self.batches.iter().all(|batch| batch.extent.is_gvcf())
    }

    pub fn is_inferred_anywhere(&self, variant: usize) -> bool {
        self.batches.iter().any(|batch| batch.is_inferred(variant))
    }

    /// The autosomes of `wanted` whose files seem to be missing, with commas between them.
    pub fn lacking(&self, wanted: impl Iterator<Item = Chromosome>) -> Option<String> {
        let lacking: BTreeSet<_> =
            wanted.filter(|own| own.autosome().is_some() && !self.chromosomes.contains(own)).collect();
        lacking.iter().map(ToString::to_string).reduce(|all, next| format!("{all}, {next}"))
    }

    /// Looks for faults that only the whole file shows.
    pub(super) fn check(&self, coverage: &Coverage) -> Result<(), String> {
        if self.other_reference >= 10 && 5 * self.other_reference > self.at_positions {
            return Err(format!(
                "{} of its {} records at the pool's positions have another REF allele: \
                 its genome build or strand is not the pool's",
                self.other_reference, self.at_positions
            ));
        }
        check_repeats(self.repeats, self.namings)?;
        self.calls.check_genotyped()?;
        if coverage.missing_as_reference { Ok(()) } else { self.calls.check_joint() }
    }

    /// What was skipped or filled in among the first `count` variants, whose plural is `what`.
    pub fn notes(&self, what: &str, count: usize, coverage: &Coverage) -> Vec<String> {
        let fates = [
            (Presence::Absent, "not in the VCF, skipped"),
            (Presence::Outside, "outside the regions, skipped"),
            (Presence::Assumed, "inside the regions without a record, read as 0/0"),
            (Presence::FailsFilter, "that fail the VCF's FILTER, skipped"),
            (Presence::Repeated, "with records that disagree on REF, skipped"),
            (Presence::Swapped, "with REF and ALT swapped, flipped"),
        ];
        let total =
            |presence| self.presence[..count].iter().filter(|&&other| other == presence).count() as u64;
        let mut notes = counted(fates.map(|(presence, fate)| (total(presence), format!("{what} {fate}"))));
        notes.extend(counted([(
            self.repeats as u64,
            "Records that repeat a variant, whose carriers were added",
        )]));
        notes.extend(counted(self.calls.counts(coverage.missing_as_reference)));
        let sequenced = coverage.regions.iter().flat_map(Regions::intervals).map(|own| own.chromosome);
        notes.extend(self.lacking(sequenced).map(|names| {
            format!(
                "Warning: chromosomes in the regions on which some cases have no record, skipped: {names}"
            )
        }));
        notes
    }
}

/// A note for each count that is not zero.
pub fn counted(counts: impl IntoIterator<Item = (u64, impl std::fmt::Display)>) -> Vec<String> {
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect()
}
