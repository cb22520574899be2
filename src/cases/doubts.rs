//! Variants that one side lacks for another reason than its genotypes: a filter before ours, or another
//! spelling. Read as absent, each would be a false hit.

use std::collections::HashSet;

use super::findings::{Presence, counted};
use super::tables::{Group, Tables};
use crate::genome::{Counts, Variant, bits};
use crate::stats::inflation::COMMON;

/// People who should have this many copies of a variant do not lack it by chance.
const UNBELIEVABLE_COPIES: f64 = 10.0;
/// A cause that would give less than this share of the cases' copies does not explain them.
const EXPLAINED_SHARE: f64 = 0.1;
/// A founder's haplotype can make a few variants common in the cases alone, but not on so many chromosomes.
const UNBELIEVABLE_CHROMOSOMES: usize = 4;
/// How far apart two spellings of an indel in a repeat may start.
const MAX_SHIFT: u32 = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The cases, or batches of them, have no record of a variant that is common in their controls.
    LostInCases,
    /// The pool does not name a variant that is common in gnomAD.
    LostInPool,
    /// The pool lacks so many common variants that its silence says nothing.
    IncompletePool,
    /// It is an indel, and the pool has none.
    SnpsOnlyPool,
    /// It may be, hold or be part of a variant that the other side spells otherwise.
    Respelled,
}

impl Doubt {
    const ALL: [Self; 5] =
        [Self::LostInCases, Self::LostInPool, Self::IncompletePool, Self::SnpsOnlyPool, Self::Respelled];

    pub fn reason(self) -> &'static str {
        match self {
            Self::LostInCases => "too common in the controls for the cases to lack a record by chance",
            Self::LostInPool => "too common in gnomAD for the pool to lack by chance",
            Self::IncompletePool => {
                "not named by a pool that lacks many common variants, as after filtering or with REF and ALT by frequency"
            }
            Self::SnpsOnlyPool => "other than SNPs, which are all that the pool has",
            Self::Respelled => "perhaps spelled differently on the two sides",
        }
    }
}

/// What the doubts are weighed by, for each of the controls' and then the unnamed variants.
struct Copies {
    /// In the cases that are tested.
    found: Counts,
    /// In them, if they were like their controls.
    expected: f64,
}

impl Tables<'_> {
    /// By variant, as far as `groups` show.
    pub fn find_doubts(&self, groups: &[Group]) -> Vec<Option<Doubt>> {
        let everyone = Vec::from_iter(groups.iter().map(|group| (group, group.cases as usize)));
        let copies = |variant: usize| Copies {
            found: groups.iter().map(|group| self.case_counts(variant, group)).sum(),
            expected: self.expected_copies(variant, &everyone),
        };
        let copies = Vec::from_iter((0..self.unnamed.end).map(copies));
        let mut doubts = vec![None; self.scan.variants.len()];
        self.mark_lost_in_cases(groups, &copies, &mut doubts);
        self.mark_lost_in_pool(groups, &copies, &mut doubts);
        self.mark_respelled(&copies, &mut doubts);
        doubts
    }

    /// Of the allele that gives the cases' files a record, in so many `people` of each group.
    fn expected_copies(&self, variant: usize, people: &[(&Group, usize)]) -> f64 {
        let is_swapped = self.scan.presence[variant] == Presence::Swapped;
        let expected = |&(group, people): &(&Group, usize)| {
            let counts = self.control_counts(variant, group);
            let frequency = if is_swapped { counts.swapped() } else { counts }.frequency();
            if counts.people() > 0 { 2.0 * people as f64 * frequency } else { 0.0 }
        };
        people.iter().map(expected).sum()
    }

    fn mark_lost_in_cases(&self, groups: &[Group], copies: &[Copies], doubts: &mut [Option<Doubt>]) {
        // Of many small batches, some lack any variant by chance. Each counts only with what it should have
        // beyond that, which for one person's file is nothing.
        let by_chance = (self.scan.batches.len() as f64).ln();
        let batches = self.scan.batches.iter().filter(|batch| 2.0 * batch.people.len() as f64 > by_chance);
        let by_group = |people: &[usize]| {
            let count = |group: &Group| people.iter().filter(|&&own| bits::get(&group.members, own)).count();
            Vec::from_iter(groups.iter().map(|group| (group, count(group))))
        };
        let batches = Vec::from_iter(batches.map(|batch| (batch, by_group(&batch.people))));
        for (variant, doubt) in doubts.iter_mut().enumerate().take(self.controls.variants.len()) {
            let is_all_but_gone = || {
                let Copies { found, expected } = copies[variant];
                let found =
                    if self.scan.presence[variant] == Presence::Swapped { found.swapped() } else { found };
                f64::from(found.copies()) < EXPLAINED_SHARE * expected
                    && self.scan.is_inferred_anywhere(variant)
            };
            let lacking = match self.scan.presence[variant] {
                Presence::Absent | Presence::Assumed | Presence::Covered => copies[variant].expected,
                Presence::Named | Presence::Swapped if is_all_but_gone() => copies[variant].expected,
                Presence::Named | Presence::Swapped => {
                    let silent = batches.iter().filter(|(batch, _)| batch.is_inferred(variant));
                    silent
                        .map(|(_, people)| (self.expected_copies(variant, people) - by_chance).max(0.0))
                        .sum()
                }
                _ => 0.0,
            };
            *doubt = (lacking >= UNBELIEVABLE_COPIES).then_some(Doubt::LostInCases);
        }
    }

    fn mark_lost_in_pool(&self, groups: &[Group], copies: &[Copies], doubts: &mut [Option<Doubt>]) {
        let largest_sets = self.controls.manifest.clusters.iter().filter_map(|cluster| cluster.sets.last());
        let controls = f64::from(largest_sets.sum::<u32>());
        let most = UNBELIEVABLE_COPIES.max(3.0 * f64::from(self.controls.manifest.min_count));
        for variant in self.unnamed.clone() {
            let frequency = self.annotation(variant).map_or(0.0, |own| f64::from(own.frequency));
            let is_explained = frequency >= EXPLAINED_SHARE * copies[variant].found.frequency();
            doubts[variant] = match self.controls.manifest.lacks_indels
                && self.scan.variants[variant].is_indel()
            {
                true => Some(Doubt::SnpsOnlyPool),
                false => (2.0 * controls * frequency >= most && is_explained).then_some(Doubt::LostInPool),
            };
        }
        let is_common = |variant: usize| {
            let found = copies[variant].found;
            found.frequency() >= COMMON && f64::from(found.copies()) >= UNBELIEVABLE_COPIES
        };
        let is_covered = |variant: usize| {
            self.interval_of(variant)
                .is_some_and(|own| groups.iter().any(|group| self.controls_cover(own, group)))
        };
        let lacking = self
            .unnamed
            .clone()
            .filter(|&own| doubts[own] != Some(Doubt::SnpsOnlyPool) && is_common(own) && is_covered(own));
        let chromosomes: HashSet<_> = lacking.map(|variant| self.scan.variants[variant].chromosome).collect();
        if chromosomes.len() >= UNBELIEVABLE_CHROMOSOMES {
            // Without gnomAD's frequencies, nothing tells which of the rarer ones were lost too.
            for variant in self.unnamed.clone().filter(|&own| is_common(own) || !self.cases.is_annotated) {
                doubts[variant].get_or_insert(Doubt::IncompletePool);
            }
        }
    }

    /// Whether the cases' `unnamed` indel may be the pool's `named` one: they lack that, and have about as much of this.
    fn may_be_shifted(&self, unnamed: usize, named: usize, copies: &[Copies]) -> bool {
        let Copies { found, expected } = copies[named];
        let is_lacking = self.scan.presence[named] < Presence::Named || self.scan.is_inferred_anywhere(named);
        self.scan.variants[unnamed].is_like_indel(&self.scan.variants[named])
            && is_lacking
            && 2.0 * f64::from(found.copies()) < expected
            && f64::from(copies[unnamed].found.copies()) <= 4.0 * expected
    }

    fn mark_respelled(&self, copies: &[Copies], doubts: &mut [Option<Doubt>]) {
        let (variants, named) = (&self.scan.variants, self.controls.variants.len());
        let is_respelled = |own: usize, other: usize, is_lost: bool| {
            let (spelling, other_spelling) = (&variants[own], &variants[other]);
            let is_related = match (own < named, other < named) {
                (true, true) => is_lost && other_spelling.holds(spelling),
                (true, false) => other_spelling.holds(spelling) || self.may_be_shifted(other, own, copies),
                (false, true) => {
                    spelling.holds(other_spelling)
                        || other_spelling.holds(spelling)
                        || self.may_be_shifted(own, other, copies)
                }
                (false, false) => false,
            };
            let strayed =
                if other < named { copies[other].expected } else { copies[other].found.copies().into() };
            is_related && strayed >= 1f64.max(EXPLAINED_SHARE * f64::from(copies[own].found.copies()))
        };
        let mut in_order: Vec<usize> = self.compared().collect();
        in_order.sort_by_key(|&variant| (variants[variant].chromosome, variants[variant].position));
        for (rank, &first) in in_order.iter().enumerate() {
            let Variant { chromosome, position, .. } = variants[first];
            let is_near = |&&other: &&usize| {
                variants[other].chromosome == chromosome && variants[other].position - position <= MAX_SHIFT
            };
            for &second in in_order[rank + 1..].iter().take_while(is_near) {
                for (own, other) in [(first, second), (second, first)] {
                    if is_respelled(own, other, doubts[other] == Some(Doubt::LostInCases)) {
                        doubts[own].get_or_insert(Doubt::Respelled);
                    }
                }
            }
        }
    }

    pub fn doubt_notes(&self) -> Vec<String> {
        counted(Doubt::ALL.map(|doubt| {
            let found = self.doubts.iter().zip(&self.scan.presence);
            let count = found.filter(|(own, presence)| **own == Some(doubt) && presence.has_calls()).count();
            (count as u64, format!("Variants {}, skipped", doubt.reason()))
        }))
    }
}
