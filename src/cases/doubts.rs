//! Variants that one side lacks for another reason than its genotypes: a filter before ours, or another
//! spelling. Read as absent, each would be a false hit.

use super::findings::{Presence, counted};
use super::tables::Tables;
use crate::genome::{Counts, Variant};

/// People who should have this many copies of a variant do not lack it by chance.
const UNBELIEVABLE_COPIES: f64 = 10.0;
/// How far apart two spellings of an indel in a repeat may start.
const MAX_SHIFT: u32 = 50;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// The cases, or a batch of them, have no record of a variant that is common in their controls.
    LostInCases,
    /// The pool does not name a variant that is common in gnomAD.
    LostInPool,
    /// It may be, hold or be part of a variant that the other side spells otherwise.
    Respelled,
}

impl Tables<'_> {
    pub fn find_doubts(&self) -> Vec<Option<Doubt>> {
        let mut doubts = vec![None; self.scan.variants.len()];
        let largest_sets = self.controls.manifest.clusters.iter().filter_map(|cluster| cluster.sets.last());
        let controls = f64::from(largest_sets.sum::<u32>());
        for variant in self.unnamed.clone() {
            let frequency = self.annotation(variant).map_or(0.0, |own| f64::from(own.frequency));
            let most = UNBELIEVABLE_COPIES.max(3.0 * f64::from(self.controls.manifest.min_count));
            doubts[variant] = (2.0 * controls * frequency >= most).then_some(Doubt::LostInPool);
        }
        self.mark_lost_in_cases(&mut doubts);
        self.mark_respelled(&mut doubts);
        doubts
    }

    fn mark_lost_in_cases(&self, doubts: &mut [Option<Doubt>]) {
        let clusters = Vec::from_iter(self.local.clusters.iter().map(|cluster| &self.clusters[&cluster.id]));
        let everyone = Vec::from_iter(clusters.iter().map(|(people, _)| people.len()));
        let among = |members: &[usize]| {
            Vec::from_iter(
                clusters.iter().map(|(people, _)| members.iter().filter(|own| people.contains(own)).count()),
            )
        };
        let by_batch = Vec::from_iter(self.scan.batches.iter().map(|batch| among(&batch.people)));
        for (variant, doubt) in doubts.iter_mut().enumerate().take(self.controls.variants.len()) {
            let presence = self.scan.presence[variant];
            let without_record = match self.scan.inferred_batch[variant] {
                _ if presence.is_inferred() || presence == Presence::Absent => &everyone,
                Some(batch) if presence.has_calls() => &by_batch[batch],
                _ => continue,
            };
            let orient =
                |counts: Counts| if presence == Presence::Swapped { counts.swapped() } else { counts };
            let expected = clusters.iter().zip(without_record).filter_map(|((_, sets), &people)| {
                let counts = orient(self.controls.counts(variant)[sets.clone().last()?]);
                (counts.people() > 0).then(|| 2.0 * people as f64 * counts.frequency())
            });
            *doubt = (expected.sum::<f64>() >= UNBELIEVABLE_COPIES).then_some(Doubt::LostInCases);
        }
    }

    fn mark_respelled(&self, doubts: &mut [Option<Doubt>]) {
        let (variants, named) = (&self.scan.variants, self.controls.variants.len());
        let mut in_order: Vec<usize> = (0..named).chain(self.unnamed.clone()).collect();
        in_order.sort_by_key(|&variant| (variants[variant].chromosome, variants[variant].position));
        for (rank, &first) in in_order.iter().enumerate() {
            let Variant { chromosome, position, .. } = variants[first];
            let is_near = |&&other: &&usize| {
                variants[other].chromosome == chromosome && variants[other].position - position <= MAX_SHIFT
            };
            for &second in in_order[rank + 1..].iter().take_while(is_near) {
                for (own, other) in [(first, second), (second, first)] {
                    let (spelling, other_spelling) = (&variants[own], &variants[other]);
                    let is_lost = doubts[other] == Some(Doubt::LostInCases);
                    let is_respelled = match (own < named, other < named) {
                        (true, true) => is_lost && other_spelling.holds(spelling),
                        (true, false) => other_spelling.holds(spelling),
                        (false, true) => {
                            spelling.holds(other_spelling)
                                || other_spelling.holds(spelling)
                                || is_lost && !(spelling.is_snp() && other_spelling.is_snp())
                        }
                        (false, false) => false,
                    };
                    doubts[own] = doubts[own].or(is_respelled.then_some(Doubt::Respelled));
                }
            }
        }
    }

    pub fn doubt_notes(&self) -> Vec<String> {
        let count = |doubt: Doubt| {
            let found = self.doubts.iter().zip(&self.scan.presence);
            found.filter(|(own, presence)| **own == Some(doubt) && presence.has_calls()).count() as u64
        };
        counted([
            (count(Doubt::LostInCases), "Pool variants too common to lack a record by chance, skipped"),
            (
                count(Doubt::LostInPool),
                "Variants too common in gnomAD for the pool to lack by chance, skipped",
            ),
            (count(Doubt::Respelled), "Variants that the two sides may spell differently, skipped"),
        ])
    }
}
