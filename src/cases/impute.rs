//! A random forest that fills in missing calls, for placing people only.
//!
//! A site's forest learns its dosage from the neighbouring sites and from people's rough ancestry. Every
//! feature is a set of people, so a split is a few bit counts, and only the branches that a missing call
//! takes are grown.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, RngExt, SeedableRng};
#[cfg(feature = "native")]
use rayon::prelude::*;

use crate::genome::{Dosages, bits};
use crate::linalg::{Point, moments, principal_axes};
use crate::simd::Simd;

const TREES: usize = 16;
/// On each side of a site.
const NEIGHBOURS: usize = 10;
const ANCESTRY_AXES: usize = 3;
const ANCESTRY_CUTS: usize = 6;
/// A split must explain this many times what chance would, or unlinked sites would be fitted to noise.
const MIN_CHI_SQUARE: f64 = 10.0;
const MIN_LEAF: u32 = 4;
/// A branch's mean is shrunk toward its parent's with the weight of this many people.
const PARENT_WEIGHT: f64 = 3.0;

/// For each of `sites`, which follow the genome, the people without a call and their expected dosage.
/// `ancestry` has a point for each person.
pub fn impute(sites: &[Dosages], ancestry: &[Point], simd: Simd) -> Vec<Vec<(usize, f64)>> {
    let everyone = bits::full(ancestry.len());
    let by_ancestry = ancestry_features(ancestry);
    let features_of = |site: &Dosages| {
        let words = || (0..everyone.len()).map(|word| site.classes(word));
        [
            words().map(|[one, two, _]| one | two).collect::<Vec<u64>>(),
            words().map(|class| class[1]).collect(),
        ]
    };
    let by_site: Vec<Vec<u64>> = sites.iter().flat_map(features_of).collect();
    let fill = |(index, site): (usize, &Dosages)| {
        let near = (index.saturating_sub(NEIGHBOURS)..sites.len().min(index + NEIGHBOURS + 1))
            .filter(|&other| other != index)
            .flat_map(|other| &by_site[2 * other..][..2]);
        let features: Vec<&[u64]> = near.chain(&by_ancestry).map(Vec::as_slice).collect();
        let target = [&by_site[2 * index][..], &by_site[2 * index + 1]];
        let missing = site.missing();
        simd.run(
            #[inline(always)]
            || predict(target, &features, &everyone, &missing, index as u64),
        )
    };
    #[cfg(feature = "native")]
    let sites = sites.par_iter();
    #[cfg(not(feature = "native"))]
    let sites = sites.iter();
    sites.enumerate().map(fill).collect()
}

fn ancestry_features(points: &[Point]) -> Vec<Vec<u64>> {
    let mut features = Vec::new();
    for (_, axis) in &principal_axes(&moments(points).1)[..ANCESTRY_AXES] {
        let along: Vec<f64> = points.iter().map(|point| axis.dot(point)).collect();
        let (low, high) = along.iter().fold((f64::MAX, f64::MIN), |ends, &x| (ends.0.min(x), ends.1.max(x)));
        features.extend((1..ANCESTRY_CUTS).map(|step| {
            let cut = low + (high - low) * step as f64 / ANCESTRY_CUTS as f64;
            bits::from_members(points.len(), (0..points.len()).filter(|&person| along[person] > cut))
        }));
    }
    features
}

/// Among those in both sets: the number of people, of carriers and of homozygotes.
#[inline(always)]
fn tally(target: [&[u64]; 2], left: &[u64], right: &[u64]) -> [u32; 3] {
    let mut sums = [0; 3];
    for (((left, right), carriers), homozygotes) in left.iter().zip(right).zip(target[0]).zip(target[1]) {
        sums[0] += (left & right).count_ones();
        sums[1] += (left & right & carriers).count_ones();
        sums[2] += (left & right & homozygotes).count_ones();
    }
    sums
}

/// The people who reach one branch of a tree.
struct Node<'a> {
    target: [&'a [u64]; 2],
    members: &'a [u64],
    people: u32,
    copies: f64,
    least_gain: f64,
}

impl<'a> Node<'a> {
    #[inline(always)]
    fn new(target: [&'a [u64]; 2], members: &'a [u64]) -> Self {
        let [people, carriers, homozygotes] = tally(target, members, members);
        let (count, copies) = (f64::from(people), f64::from(carriers + homozygotes));
        let variance = f64::from(carriers + 3 * homozygotes) / count - (copies / count).powi(2);
        Self { target, members, people, copies, least_gain: MIN_CHI_SQUARE * variance + 1e-9 }
    }

    /// The squared error that a split by `feature` removes, if that is worth a split.
    #[inline(always)]
    fn gain(&self, feature: &[u64]) -> Option<f64> {
        let [inside, carriers, homozygotes] = tally(self.target, self.members, feature);
        let (count, outside) = (f64::from(self.people), self.people - inside);
        let score = f64::from(carriers + homozygotes) - f64::from(inside) * self.copies / count;
        let gain = score * score * count / (f64::from(inside) * f64::from(outside));
        (inside.min(outside) >= MIN_LEAF && gain > self.least_gain).then_some(gain)
    }
}

#[inline(always)]
fn predict(
    target: [&[u64]; 2],
    features: &[&[u64]],
    everyone: &[u64],
    missing: &[u64],
    seed: u64,
) -> Vec<(usize, f64)> {
    let mut filled: Vec<(usize, f64)> = bits::ones(missing).map(|person| (person, 0.0)).collect();
    if filled.is_empty() {
        return filled;
    }
    let select = |set: &[u64], feature: &[u64], flip: u64| -> Vec<u64> {
        set.iter().zip(feature).map(|(set, feature)| set & (feature ^ flip)).collect()
    };
    let called = select(everyone, missing, u64::MAX);
    let whole = Node::new(target, &called);
    let site_mean = whole.copies / f64::from(whole.people.max(1));
    // Most matching sites are linked to no neighbour, and need no forest.
    if features.iter().all(|feature| whole.gain(feature).is_none()) {
        filled.iter_mut().for_each(|(_, dosage)| *dosage = site_mean);
        return filled;
    }
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(seed);
    for _ in 0..TREES {
        let bag: Vec<u64> = called.iter().map(|word| word & (rng.next_u64() | rng.next_u64())).collect();
        let mut branches = vec![(bag, missing.to_vec(), site_mean)];
        while let Some((bag, asked, parent)) = branches.pop() {
            let node = Node::new(target, &bag);
            let mean = (node.copies + PARENT_WEIGHT * parent) / (f64::from(node.people) + PARENT_WEIGHT);
            let mut best = (0.0, None);
            for &feature in features {
                if let Some(gain) = node.gain(feature) {
                    // A random handicap varies the trees, and unlike a random subset never hides the one linked site.
                    let merit = gain * rng.random_range(0.5..1.0);
                    best = if merit > best.0 { (merit, Some(feature)) } else { best };
                }
            }
            let Some(feature) = best.1 else {
                let reached = filled.iter_mut().filter(|(person, _)| bits::get(&asked, *person));
                reached.for_each(|(_, dosage)| *dosage += mean / TREES as f64);
                continue;
            };
            for flip in [0, u64::MAX] {
                let asked = select(&asked, feature, flip);
                if bits::any(&asked) {
                    branches.push((select(&bag, feature, flip), asked, mean));
                }
            }
        }
    }
    filled
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn linked_sites_are_recovered_and_unlinked_ones_get_the_mean() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut codes: Vec<Vec<u8>> =
            (0..9).map(|_| (0..301).map(|_| rng.random_range(0..3)).collect()).collect();
        codes[4] = codes[5].clone();
        [1, 4].into_iter().for_each(|site| codes[site][..20].fill(3));
        let sites: Vec<Dosages> = codes.iter().cloned().map(Dosages::from_codes).collect();
        let filled = impute(&sites, &[Point::zeros(); 301], Simd::PORTABLE);
        assert!(filled[0].is_empty() && filled[1].len() == 20 && filled[4].len() == 20);
        assert!(
            filled[4].iter().all(|&(person, dosage)| (dosage - f64::from(codes[5][person])).abs() < 0.35)
        );
        assert!(filled[1].iter().all(|&(_, dosage)| (dosage - 1.0).abs() < 0.2));
        assert_eq!(filled, impute(&sites, &[Point::zeros(); 301], Simd::best()));
    }
}
