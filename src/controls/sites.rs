//! The choice of matching sites, and of the probes that tell platforms apart.

use std::collections::{HashMap, VecDeque};

use super::source::{Members, Source};
use crate::formats::basis::{Basis, Site};
use crate::formats::summary::{Filters, reaches};
use crate::formats::text::{Lines, quoted};
use crate::genome::{Counts, Dosages, Variant, bits};
use crate::linalg::Point;
use crate::{Error, Result};

const MIN_FREQUENCY: f64 = 0.05;
const MAX_R_SQUARED: f64 = 0.2;
const WINDOW_BASES: u32 = 1_000_000;
const WINDOW_SITES: usize = 100;
/// Half of the common SNPs are taken, within these bounds, so that the others can check the match.
const SITE_BOUNDS: (usize, usize) = (1_000, 5_000);
/// The MHC and the inversions at 8p23 and 17q21 would each take a component. In megabases, wide enough
/// for GRCh37 and GRCh38.
const LONG_RANGE_LINKAGE: [(u8, u32, u32); 3] = [(6, 25, 35), (8, 7, 13), (17, 43, 47)];

/// A probe is common, so that no VCF lacks it by chance, and called in neither nearly all nor nearly none.
const PROBE_FREQUENCY: f64 = 0.1;
const PROBE_CALL_RATES: std::ops::Range<f64> = 0.05..0.9;
const MIN_PROBES: usize = 20;

/// The entries with the listed IDs, and how many sites were asked for.
pub fn listed(mut ids: Lines, source: &Source) -> Result<(Vec<usize>, usize)> {
    let mut entries: HashMap<&str, Vec<usize>> = source.unfit.iter().map(|id| (&**id, Vec::new())).collect();
    source
        .entries
        .iter()
        .enumerate()
        .for_each(|(index, entry)| entries.entry(&entry.id).or_default().push(index));
    let (mut sites, mut unfit) = (Vec::new(), 0);
    while let Some(line) = ids.next_line()? {
        let id = line.text.trim();
        let Some(own) = entries.get(id) else {
            return Err(line.error(format!(
                "none of the pool's variants has the ID {}; list one ID a line",
                quoted(id)
            )));
        };
        let place =
            |index: usize| (source.entries[index].variant.chromosome, source.entries[index].variant.position);
        if own.iter().any(|&index| place(index) != place(own[0])) {
            return Err(line.error(format!("several of the pool's variants have the ID {}", quoted(id))));
        }
        sites.extend(own);
        unfit += usize::from(own.is_empty());
    }
    sites.sort_unstable();
    sites.dedup();
    let asked_for = sites.len() + unfit;
    if asked_for == 0 {
        return Err(ids.error("lists no sites"));
    }
    Ok((sites, asked_for))
}

/// The entries that are sites of a published basis, one for each at most.
pub fn adopted(basis: &Basis, source: &Source) -> Vec<usize> {
    let find = |variant: &Variant| source.entries.binary_search_by(|entry| entry.variant.cmp(variant)).ok();
    let found = basis
        .sites
        .iter()
        .filter_map(|site| find(&site.variant.trimmed()).or_else(|| find(&site.variant.swapped()?)));
    let mut sites: Vec<usize> = found.collect();
    sites.sort_unstable();
    sites.dedup();
    sites
}

/// Puts the published sites in place of the pool's own, and returns their loadings as the only fold:
/// these people did not make the basis, so they are placed as cases are.
pub fn take_published(
    sites: &mut [Site],
    dosages: &mut [Dosages],
    published: &Basis,
    people: usize,
) -> Vec<Vec<Point>> {
    let by_variant: HashMap<Variant, &Site> =
        published.sites.iter().map(|site| (site.variant.trimmed(), site)).collect();
    for (site, dosages) in sites.iter_mut().zip(&mut *dosages) {
        let same = by_variant.get(&site.variant);
        let swapped = site.variant.swapped().and_then(|variant| by_variant.get(&variant));
        *site = Site::clone(same.or(swapped).expect("the sites were found by these spellings"));
        if same.is_none() {
            // 0 and 2 trade places.
            dosages.high.iter_mut().zip(&dosages.low).for_each(|(high, low)| *high ^= !low);
            bits::clear_padding(&mut dosages.high, people);
        }
    }
    vec![sites.iter().map(|site| site.loadings).collect()]
}

/// Those of `candidates` that the basis may hold, without loadings yet, and their dosages.
pub fn usable(
    source: &Source,
    candidates: &[usize],
    members: &Members,
    min_count: u32,
) -> Result<(Vec<Site>, Vec<Dosages>)> {
    let site = |(&index, dosages): (&usize, Dosages)| {
        let (entry, counts) = (&source.entries[index], members.count(&dosages));
        let site =
            Site { variant: entry.variant.clone(), mean: 2.0 * counts.frequency(), loadings: Point::zeros() };
        // The basis publishes each site's frequency, so the minimum count holds for it too.
        (entry.is_sound && is_well_called(counts, members) && counts.minor_carriers() >= min_count)
            .then_some((site, dosages))
    };
    let (sites, dosages): (Vec<_>, _) =
        candidates.iter().zip(source.rows(candidates, members)?).filter_map(site).unzip();
    let (least, most, found) = (Basis::MIN_SITES, Basis::MAX_SITES, sites.len());
    if !(least..=most).contains(&found) {
        let cause = format!(
            "matching needs {least} to {most} common, well-called autosomal sites, and this has {found}"
        );
        return Err(Error::in_file(&source.files[1], cause));
    }
    Ok((sites, dosages))
}

fn is_well_called(counts: Counts, members: &Members) -> bool {
    reaches(Filters::DEFAULT.min_call_rate, counts.people() as usize, members.people)
}

/// Common, well-called SNPs that are nearly unlinked, spread evenly over the genome. `counts` follow the entries.
pub fn automatic(source: &Source, counts: &[Counts], members: &Members) -> Result<Vec<usize>> {
    let is_common = |&index: &usize| {
        let (entry, counts) = (&source.entries[index], counts[index]);
        entry.is_sound
            && is_candidate(&entry.variant)
            && is_well_called(counts, members)
            && counts.minor_frequency() >= MIN_FREQUENCY
            && !is_too_heterozygous(counts)
    };
    let common: Vec<usize> = (0..counts.len()).filter(is_common).collect();
    let (mut kept, mut window) = (Vec::new(), VecDeque::<(usize, Dosages)>::new());
    for batch in common.chunks(1_024) {
        for (&index, dosages) in batch.iter().zip(source.rows(batch, members)?) {
            let variant = &source.entries[index].variant;
            window.retain(|&(earlier, _)| {
                let earlier = &source.entries[earlier].variant;
                earlier.chromosome == variant.chromosome
                    && variant.position - earlier.position <= WINDOW_BASES
            });
            let is_linked = window.iter().rev().any(|(earlier, theirs)| {
                let r_squared = members.simd.run(
                    #[inline(always)]
                    || r_squared((&dosages, counts[index]), (theirs, counts[*earlier])),
                );
                r_squared > MAX_R_SQUARED
            });
            if !is_linked {
                kept.push(index);
                if window.len() == WINDOW_SITES {
                    window.pop_front();
                }
                window.push_back((index, dosages));
            }
        }
    }
    Ok(spread(&kept, usize::clamp(common.len() / 2, SITE_BOUNDS.0, SITE_BOUNDS.1)))
}

/// As where reads of two copies of a gene are mapped to one. Mixed ancestry only lowers heterozygosity.
fn is_too_heterozygous(counts: Counts) -> bool {
    let (people, frequency) = (f64::from(counts.people()), counts.frequency());
    let excess = f64::from(counts.0[1]) / (2.0 * people * frequency * (1.0 - frequency)) - 1.0;
    excess > f64::max(0.1, 5.0 / people.sqrt())
}

/// Empty if the call rates show no platforms. `counts` follow the entries.
pub fn probes(source: &Source, counts: &[Counts], people: usize) -> Vec<usize> {
    let is_probe = |&index: &usize| {
        let (entry, counts) = (&source.entries[index], counts[index]);
        let call_rate = f64::from(counts.people()) / people as f64;
        entry.is_sound && PROBE_CALL_RATES.contains(&call_rate) && counts.minor_frequency() >= PROBE_FREQUENCY
    };
    let probes: Vec<usize> = (0..counts.len()).filter(is_probe).collect();
    spread(&probes, if probes.len() < MIN_PROBES { 0 } else { Basis::MAX_PROBES })
}

fn spread(indices: &[usize], most: usize) -> Vec<usize> {
    let wanted = most.min(indices.len());
    (0..wanted).map(|rank| indices[rank * indices.len() / wanted]).collect()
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
