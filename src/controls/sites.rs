//! The choice of matching sites: by a list of IDs, or by frequency, call rate and linkage.

use std::collections::{HashMap, VecDeque};

use super::source::{Entry, Source};
use crate::Result;
use crate::formats::pvar::Variants;
use crate::formats::summary::{Filters, reaches};
use crate::formats::text::{Lines, quoted};
use crate::genome::{Counts, Dosages, Variant};
use crate::progress::Progress;

const MIN_FREQUENCY: f64 = 0.05;
const MAX_R_SQUARED: f64 = 0.2;
const WINDOW_BASES: u32 = 1_000_000;
const WINDOW_SITES: usize = 100;
/// Half of the common SNPs are taken, within these bounds, so that the others can check the match.
const SITE_BOUNDS: (usize, usize) = (1_000, 5_000);
/// The MHC and the inversions at 8p23 and 17q21 would each take a component. In megabases, wide enough
/// for GRCh37 and GRCh38.
const LONG_RANGE_LINKAGE: [(u8, u32, u32); 3] = [(6, 25, 35), (8, 7, 13), (17, 43, 47)];

/// The entries with the listed IDs, and how many IDs name a record that a pool cannot hold.
pub fn listed(mut ids: Lines, variants: &Variants, entries: &[Entry]) -> Result<(Vec<usize>, usize)> {
    let mut records: HashMap<&str, Option<usize>> = HashMap::new();
    for (record, fields) in variants.iter().enumerate() {
        records.entry(fields.id).and_modify(|only| *only = None).or_insert(Some(record));
    }
    let mut is_listed = vec![false; variants.len()];
    while let Some(line) = ids.next_line()? {
        let id = line.text.trim();
        match records.get(id) {
            Some(&Some(record)) => is_listed[record] = true,
            Some(None) => {
                return Err(line.error(format!("several of the pool's variants have the ID {}", quoted(id))));
            }
            None => {
                return Err(line.error(format!(
                    "none of the pool's variants has the ID {}; list one ID a line",
                    quoted(id)
                )));
            }
        }
    }
    let sites: Vec<usize> = (0..entries.len()).filter(|&entry| is_listed[entries[entry].record]).collect();
    sites.iter().for_each(|&site| is_listed[entries[site].record] = false);
    Ok((sites, is_listed.into_iter().filter(|&is_left| is_left).count()))
}

/// Common, well-called SNPs that are nearly unlinked, spread evenly over the file.
pub fn automatic(source: &mut Source, entries: &[Entry], progress: &dyn Progress) -> Result<Vec<usize>> {
    progress.begin("Choosing the matching sites", entries.len() as u64);
    let mut order: Vec<usize> = (0..entries.len()).collect();
    order.sort_by_key(|&index| &entries[index].variant);
    let (mut kept, mut common) = (Vec::new(), 0);
    let mut window: VecDeque<(&Variant, Dosages, Counts)> = VecDeque::new();
    for index in order {
        progress.advance(1);
        let variant = &entries[index].variant;
        if !is_candidate(variant) {
            continue;
        }
        let (dosages, counts) = source.read(&entries[index])?;
        let is_called = reaches(Filters::DEFAULT.min_call_rate, counts.people() as usize, source.people());
        if !is_called || counts.minor_frequency() < MIN_FREQUENCY {
            continue;
        }
        common += 1;
        window.retain(|(earlier, ..)| {
            earlier.chromosome == variant.chromosome && variant.position - earlier.position <= WINDOW_BASES
        });
        let is_linked = window.iter().rev().any(|(_, earlier, earlier_counts)| {
            let r_squared = source.simd.run(
                #[inline(always)]
                || r_squared((&dosages, counts), (earlier, *earlier_counts)),
            );
            r_squared > MAX_R_SQUARED
        });
        if !is_linked {
            kept.push(index);
            if window.len() == WINDOW_SITES {
                window.pop_front();
            }
            window.push_back((variant, dosages, counts));
        }
    }
    let wanted = usize::clamp(common / 2, SITE_BOUNDS.0, SITE_BOUNDS.1).min(kept.len());
    Ok((0..wanted).map(|rank| kept[rank * kept.len() / wanted]).collect())
}

fn is_candidate(variant: &Variant) -> bool {
    let in_region = |&(chromosome, first, last): &(u8, u32, u32)| {
        variant.chromosome.autosome() == Some(chromosome)
            && (first..last).contains(&(variant.position / 1_000_000))
    };
    // At A/T and C/G sites, a file on the other strand would pass for one with swapped alleles.
    let is_palindrome = matches!(
        [&*variant.reference, &*variant.alternate],
        ["A", "T"] | ["T", "A"] | ["C", "G"] | ["G", "C"]
    );
    variant.is_snp() && !is_palindrome && !LONG_RANGE_LINKAGE.iter().any(in_region)
}

/// The squared correlation of two sites' dosages, with each site's moments taken from all of its calls.
#[inline(always)]
fn r_squared(left: (&Dosages, Counts), right: (&Dosages, Counts)) -> f64 {
    let (mut products, mut left_sum, mut right_sum, mut shared) = (0, 0, 0, left.1.people());
    for word in 0..left.0.low.len() {
        let ([a1, a2, a_missing], [b1, b2, b_missing]) = (left.0.classes(word), right.0.classes(word));
        products +=
            (a1 & b1).count_ones() + 2 * (a1 & b2 | a2 & b1).count_ones() + 4 * (a2 & b2).count_ones();
        left_sum += (a1 & !b_missing).count_ones() + 2 * (a2 & !b_missing).count_ones();
        right_sum += (b1 & !a_missing).count_ones() + 2 * (b2 & !a_missing).count_ones();
        shared -= (b_missing & !a_missing).count_ones();
    }
    let [products, left_mean, right_mean] =
        [products, left_sum, right_sum].map(|sum| f64::from(sum) / f64::from(shared));
    let variance = |counts: Counts| {
        f64::from(counts.0[1] + 4 * counts.0[2]) / f64::from(counts.people())
            - (2.0 * counts.frequency()).powi(2)
    };
    (products - left_mean * right_mean).powi(2) / (variance(left.1) * variance(right.1))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::genome::bits;

    #[test]
    fn r_squared_is_that_of_the_dosages() {
        let site = |dosages: [u8; 6]| {
            let plane = |bit: u8| bits::from_members(6, (0..6).filter(|&person| dosages[person] & bit != 0));
            (Dosages { low: plane(1), high: plane(2) }, Counts::of(dosages))
        };
        let (left, right) = (site([0, 0, 1, 2, 2, 3]), site([0, 1, 1, 1, 2, 3]));
        // Covariance 0.4, variances 0.8 and 0.4.
        assert!((r_squared((&left.0, left.1), (&right.0, right.1)) - 0.5).abs() < 1e-12);
    }
}
