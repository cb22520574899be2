//! What the report needs of a run's results, in a size that does not grow with the number of variants.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::formats::ancestry::Uncovered;
use crate::formats::pvar::{Record, Variants};
use crate::formats::results::{Estimate, Row, Rows, Status};
use crate::genome::Chromosome;
use crate::report::Locus;
use crate::stats::tails::chi_square_with_tail;

/// The tests before those of the ancestries, and the one after them.
pub(super) const JOINT_TESTS: [&str; 3] = ["HOM", "HET", "CCT"];
pub(super) const DIFFERENCE_TEST: &str = "HET_VS_HOM";

const MAX_HITS: usize = 10;
/// Hits nearer to each other than this count as one.
const HIT_DISTANCE: u32 = 500_000;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct CallCounts {
    pub missing: u64,
    /// Heterozygotes without phase whose haplotypes differ in ancestry.
    pub unphased: u64,
    pub monomorphic: u64,
}

impl CallCounts {
    pub fn merge(&mut self, other: &Self) {
        self.missing += other.missing;
        self.unphased += other.unphased;
        self.monomorphic += other.monomorphic;
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Tally {
    pub calls: CallCounts,
    /// For each genotype file.
    pub uncovered: BTreeMap<usize, Uncovered>,
    pub traits: Vec<TraitTally>,
}

impl Tally {
    pub fn merge(&mut self, other: Self) {
        self.calls.merge(&other.calls);
        self.uncovered.extend(other.uncovered);
        self.traits.resize_with(other.traits.len(), TraitTally::default);
        for (tally, other) in self.traits.iter_mut().zip(other.traits) {
            tally.rows += other.rows;
            tally.not_converged += other.not_converged;
            tally.outside_ssf += other.outside_ssf;
            tally.untested.iter_mut().zip(other.untested).for_each(|(count, other)| *count += other);
            tally.tests.resize_with(other.tests.len(), Distribution::default);
            tally.tests.iter_mut().zip(other.tests).for_each(|(test, other)| test.merge(other));
            other.hits.into_iter().for_each(|hit| tally.add_hit(hit));
        }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub(super) struct TraitTally {
    pub rows: u64,
    pub not_converged: u64,
    pub outside_ssf: u64,
    /// Effects in the rows that are NA, for each of [`Status::UNTESTED`].
    pub untested: [u64; 3],
    pub tests: Vec<Distribution>,
    /// The strongest first.
    pub hits: Vec<Hit>,
}

/// JSON has no NaN, so what is NA is absent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Hit {
    pub chromosome: u8,
    pub position: u32,
    pub id: String,
    pub alleles: [String; 2],
    /// Homogeneous, heterogeneous and their difference.
    pub log10_p: [Option<f64>; 3],
    /// The effect and its standard error in each ancestry, and last in all together.
    pub effects: Vec<Option<[f64; 2]>>,
}

impl Hit {
    fn new(record: Record, row: &Row, estimates: &[Estimate]) -> Self {
        let finite = |value: f64| value.is_finite().then_some(value);
        let alternate = record.alternate_alleles().nth(row.site.alternate as usize).unwrap_or_default();
        let effect = |estimate: &Estimate| Some([finite(estimate.beta)?, finite(estimate.standard_error)?]);
        Self {
            chromosome: record.chromosome.autosome().unwrap_or_default(),
            position: record.position,
            id: record.id.to_owned(),
            alleles: [record.reference, alternate].map(String::from),
            log10_p: [row.homogeneous.log10_p, row.log10_p_heterogeneous, row.log10_p_difference].map(finite),
            effects: estimates.iter().chain([&row.homogeneous]).map(effect).collect(),
        }
    }

    pub fn least_log10_p(&self) -> f64 {
        self.log10_p[..2].iter().flatten().fold(0.0, |least, &value| value.min(least))
    }
}

impl TraitTally {
    pub fn add(&mut self, rows: &Rows, variants: &Variants, map: &GenomeMap, is_ssf: bool) {
        for (row, estimates) in rows.iter() {
            let record = row.site.record as usize;
            let bin = map.bin(variants.chromosome(record), variants.position(record));
            self.rows += 1;
            self.not_converged += u64::from(!row.is_converged);
            self.outside_ssf += u64::from(is_ssf && !row.fits_ssf(variants.get(record)));
            for (count, status) in self.untested.iter_mut().zip(Status::UNTESTED) {
                *count += estimates
                    .iter()
                    .chain([&row.homogeneous])
                    .filter(|estimate| estimate.status == status)
                    .count() as u64;
            }

            self.tests.resize_with(JOINT_TESTS.len() + estimates.len() + 1, Distribution::default);
            let joint = [row.homogeneous.log10_p, row.log10_p_heterogeneous, row.log10_p_combined];
            let all = joint
                .into_iter()
                .chain(estimates.iter().map(|estimate| estimate.log10_p))
                .chain([row.log10_p_difference]);
            self.tests.iter_mut().zip(all).for_each(|(test, log10_p)| test.add(-log10_p, bin));

            if joint[0].min(joint[1]) < self.hits.get(MAX_HITS - 1).map_or(-3.0, Hit::least_log10_p) {
                self.add_hit(Hit::new(variants.get(record), row, estimates));
            }
        }
    }

    fn add_hit(&mut self, hit: Hit) {
        let is_near = |other: &Hit| {
            other.chromosome == hit.chromosome && other.position.abs_diff(hit.position) < HIT_DISTANCE
        };
        let stronger = self.hits.partition_point(|other| other.least_log10_p() <= hit.least_log10_p());
        if !self.hits[..stronger].iter().any(is_near) {
            self.hits.retain(|other| !is_near(other));
            self.hits.insert(stronger, hit);
            self.hits.truncate(MAX_HITS);
        }
    }
}

/// Cuts the tested stretch of each chromosome into bins about as wide as a point of a Manhattan plot.
pub(super) struct GenomeMap {
    /// For each autosome tested: its first bin, and its first and last position.
    spans: BTreeMap<Chromosome, (usize, u32, u32)>,
    width: u32,
}

impl GenomeMap {
    const BINS: u64 = 300;

    pub fn new(loci: impl Iterator<Item = (Chromosome, u32)>) -> Self {
        let mut spans = BTreeMap::new();
        for (chromosome, position) in loci {
            let (_, first, last) = spans.entry(chromosome).or_insert((0, position, position));
            (*first, *last) = (position.min(*first), position.max(*last));
        }
        let length: u64 = spans.values().map(|(_, first, last)| u64::from(last - first)).sum();
        let (width, mut bins) = ((length / Self::BINS + 1) as u32, 0);
        for (first_bin, first, last) in spans.values_mut() {
            *first_bin = bins;
            bins += ((*last - *first) / width) as usize + 1;
        }
        Self { spans, width }
    }

    fn bin(&self, chromosome: Chromosome, position: u32) -> usize {
        let (first_bin, first, _) = self.spans[&chromosome];
        first_bin + ((position - first) / self.width) as usize
    }

    fn starts(&self) -> Vec<(Chromosome, u32)> {
        let of_span = |(&chromosome, &(_, first, last))| {
            (first..=last).step_by(self.width as usize).map(move |start| (chromosome, start))
        };
        self.spans.iter().flat_map(of_span).collect()
    }
}

/// One test's values of -log10 p, in levels of 0.01 up to 3.2 and of 0.3% above that.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Distribution {
    counts: Vec<u64>,
    /// For each bin of the genome, a bit for each five low levels that it has.
    low: Vec<u64>,
    high: BTreeSet<(u16, u16)>,
}

impl Distribution {
    const LOW_LEVELS: usize = 320;

    fn level(value: f64) -> usize {
        let (scaled, low) = (100.0 * value, Self::LOW_LEVELS as f64);
        (if scaled < low { scaled } else { low * (1.0 + (scaled / low).ln()) }) as usize
    }

    fn value(level: f64) -> f64 {
        let low = Self::LOW_LEVELS as f64;
        (if level < low { level } else { low * (level / low - 1.0).exp() }) / 100.0
    }

    fn add(&mut self, value: f64, bin: usize) {
        if !value.is_finite() {
            return;
        }
        let level = Self::level(value.min(1e9));
        *grown(&mut self.counts, level) += 1;
        if level < Self::LOW_LEVELS {
            *grown(&mut self.low, bin) |= 1 << (level / 5);
        } else {
            self.high.insert((bin as u16, level as u16));
        }
    }

    fn merge(&mut self, other: Self) {
        other
            .counts
            .into_iter()
            .enumerate()
            .for_each(|(level, count)| *grown(&mut self.counts, level) += count);
        other.low.into_iter().enumerate().for_each(|(bin, levels)| *grown(&mut self.low, bin) |= levels);
        self.high.extend(other.high);
    }

    pub fn total(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// The median's chi-square on one degree of freedom, over what the null would give.
    pub fn lambda(&self) -> Option<f64> {
        let mut needed = self.total() as f64 / 2.0;
        for (level, &count) in self.counts.iter().enumerate().filter(|(_, count)| **count > 0) {
            if needed <= count as f64 {
                let median = Self::value(level as f64 + needed / count as f64);
                return Some(
                    chi_square_with_tail(-median * std::f64::consts::LN_10)
                        / chi_square_with_tail(0.5f64.ln()),
                );
            }
            needed -= count as f64;
        }
        None
    }

    /// Enough ranks, counted from 0 for the largest value, to draw a QQ plot, each with its value.
    pub fn ranked(&self) -> Vec<(u64, f64)> {
        let (mut points, mut above) = (Vec::new(), 0);
        for (level, &count) in self.counts.iter().enumerate().rev() {
            let ranks = (above..above + count).step_by(1 + above as usize / 30);
            points.extend(ranks.map(|rank| (rank, Self::value(level as f64 + 0.5))));
            above += count;
        }
        points
    }

    pub fn loci(&self, map: &GenomeMap) -> Vec<Locus> {
        let starts = map.starts();
        let low = self.low.iter().enumerate().flat_map(|(bin, &levels)| {
            crate::genome::bits::ones_in_word(levels).map(move |bit| (bin, 5 * bit + 2))
        });
        let high = self.high.iter().map(|&(bin, level)| (usize::from(bin), usize::from(level)));
        let locus = |(bin, level): (usize, usize)| Locus {
            chromosome: starts[bin].0,
            position: starts[bin].1,
            minus_log10_p: Self::value(level as f64 + 0.5),
        };
        low.chain(high).map(locus).collect()
    }
}

fn grown(values: &mut Vec<u64>, index: usize) -> &mut u64 {
    if index >= values.len() {
        values.resize(index + 1, 0);
    }
    &mut values[index]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::tails::ln_chi_square;

    #[test]
    fn lambda_is_the_factor_by_which_chi_squares_are_inflated() {
        let (mut whole, mut half) = (Distribution::default(), Distribution::default());
        for rank in 0..20_000 {
            let chi_square = 1.3 * chi_square_with_tail(((f64::from(rank) + 0.5) / 20_000.0).ln());
            let target = if rank % 2 == 0 { &mut whole } else { &mut half };
            target.add(-ln_chi_square(chi_square, 1) * std::f64::consts::LOG10_E, 0);
        }
        whole.merge(half);
        assert_eq!(whole.total(), 20_000);
        assert!((whole.lambda().unwrap() - 1.3).abs() < 1e-3);
        assert!((Distribution::value(Distribution::level(1000.0) as f64 + 0.5) / 1000.0 - 1.0).abs() < 2e-3);
    }
}
