//! Where the pool's silence means that it has no variant, and not that it has no calls.

use super::source::Source;
use crate::formats::vcf::Filtered;
use crate::genome::{Counts, Interval, Regions};
use crate::{Error, Result};

/// Longer regions are cut, so that cases who lack part of one lose only that part.
const MAX_INTERVAL_BASES: u32 = 1_000;
/// A run of intervals that should hold this many variants and holds none is not in the files.
const UNBELIEVABLE_VARIANTS: f64 = 20.0;

/// The pool's intervals, and a note on those of the `regions` that its files leave out.
pub fn intervals(regions: &Regions, source: &Source) -> Result<(Regions, Option<String>)> {
    let pieces = regions.in_pieces(MAX_INTERVAL_BASES);
    let mut counted: Vec<(Interval, usize)> = pieces.intervals().iter().map(|&piece| (piece, 0)).collect();
    let variants = source.entries.iter().map(|entry| &entry.variant);
    variants
        .filter_map(|own| pieces.find(own.chromosome, own.position))
        .for_each(|piece| counted[piece].1 += 1);
    counted.retain(|(piece, _)| piece.chromosome.autosome().is_some());
    let bases =
        |run: &[(Interval, usize)]| run.iter().map(|(piece, _)| f64::from(piece.bases())).sum::<f64>();
    let density = counted.iter().map(|piece| piece.1).sum::<usize>() as f64 / bases(&counted);

    let (mut kept, mut first_dropped) = (Vec::new(), None);
    for chromosome in counted.chunk_by(|a, b| a.0.chromosome == b.0.chromosome) {
        for run in chromosome.chunk_by(|a, b| (a.1 == 0) == (b.1 == 0)) {
            if run[0].1 > 0 || run.len() < chromosome.len() && density * bases(run) < UNBELIEVABLE_VARIANTS {
                kept.extend(run.iter().map(|piece| piece.0));
            } else {
                first_dropped.get_or_insert(run[0].0);
            }
        }
    }
    if kept.is_empty() {
        return Err(Error::in_file(
            &source.files[1],
            "has no variant in the regions; are they of another build?",
        ));
    }
    let dropped = counted.len() - kept.len();
    let note = first_dropped.map(|first| {
        format!("Warning: intervals in long runs without a variant, such as {first}, taken as not sequenced: {dropped}")
    });
    Ok((kept.into(), note))
}

/// Each set's call rate in each interval.
pub struct IntervalCalls<'a> {
    sizes: &'a [u32],
    by_interval: Vec<Filtered>,
    all: Filtered,
    /// By interval and set: the calls at sound variants, and whether a common variant could hide there.
    calls: Vec<(u64, bool)>,
}

impl<'a> IntervalCalls<'a> {
    pub fn new(intervals: usize, sizes: &'a [u32]) -> Self {
        Self {
            sizes,
            by_interval: vec![Filtered::default(); intervals],
            all: Filtered::default(),
            calls: vec![(0, false); intervals * sizes.len()],
        }
    }

    /// `counts` are each set's at one variant.
    pub fn add(&mut self, interval: usize, counts: &[Counts], is_sound: bool, is_named: bool) {
        self.by_interval[interval].add(is_sound);
        self.all.add(is_sound);
        let own = &mut self.calls[interval * self.sizes.len()..];
        for (((calls, may_hide), counts), &size) in own.iter_mut().zip(counts).zip(self.sizes) {
            *calls += if is_sound { u64::from(counts.people()) } else { 0 };
            // The clinic would take it for rare, and to name it could give away one control's allele.
            *may_hide |= !is_named && 5 * counts.people() < size;
        }
    }

    pub fn rates(&self, interval: usize) -> Vec<f64> {
        let variants = self.by_interval[interval];
        let is_thinned = variants.is_thinned(self.all);
        let rate = |(&(calls, may_hide), &size): (&(u64, bool), &u32)| match variants {
            _ if may_hide || is_thinned => 0.0,
            Filtered { passed: 0, failed } => f64::from(failed == 0),
            Filtered { passed, .. } => calls as f64 / (passed * u64::from(size)) as f64,
        };
        self.calls[interval * self.sizes.len()..].iter().zip(self.sizes).map(rate).collect()
    }
}
