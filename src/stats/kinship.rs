//! Duplicates, close relatives and mixed samples, from genotypes at unlinked common sites.
//!
//! Kinship is the KING-robust estimator (Manichaikul et al. 2010), which needs no frequencies and so holds
//! in a cohort of several ancestries.

use std::collections::{BTreeMap, BTreeSet};

#[cfg(feature = "native")]
use rayon::prelude::*;

use super::tails::chi_square_with_tail;
use crate::genome::{Dosages, bits};
use crate::simd::Simd;

/// Halfway, on a log scale, between relatives of the second and the third degree.
pub const SECOND_DEGREE: f64 = 0.0884;
/// With few sites, chance reaches any fixed limit. This share of unrelated people may be lost to it.
const LOST_BY_CHANCE: f64 = 0.002;
/// A pair is first compared on two blocks of sites, and mostly dismissed there.
const SCREENED_BLOCKS: usize = 2;
/// Three standard errors of kinship on those blocks, less the margin of a typical relative over the limit.
const SCREEN_SLACK: f64 = 0.05;
const TILE_PEOPLE: usize = 128;
/// Times the median. Human populations stay below it.
const MAX_HETEROZYGOSITY: f64 = 1.35;

/// 512 sites of one person: where they have no copy, one and two.
type Block = [[u64; 8]; 3];

/// Genotypes person by person.
pub struct Profiles {
    /// By block, then by person, so that the screen reads memory in order.
    blocks: Vec<Vec<Block>>,
    people: usize,
}

/// Someone to leave out, and their closest relative.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Relative {
    pub person: usize,
    pub of: usize,
    pub kinship: f64,
}

impl Profiles {
    pub fn new(sites: &[Dosages], people: usize) -> Self {
        let count = sites.len().div_ceil(512);
        let everyone = bits::full(people);
        // Each block takes sites from the whole genome, since relatives share only parts of it.
        let block = |index: usize| {
            let mut block = vec![Block::default(); people];
            for (word, (persons, present)) in block.chunks_mut(64).zip(&everyone).enumerate() {
                for (slot, site) in sites.iter().skip(index).step_by(count).enumerate() {
                    let [one, two, missing] = site.classes(word);
                    for (class, members) in
                        [present & !(one | two | missing), one, two].into_iter().enumerate()
                    {
                        bits::ones_in_word(members)
                            .for_each(|bit| persons[bit][class][slot / 64] |= 1 << (slot % 64));
                    }
                }
            }
            block
        };
        Self { blocks: (0..count).map(block).collect(), people }
    }

    /// The sites at which `person` is heterozygous, and at which they are called.
    fn totals(&self, person: usize) -> (usize, usize) {
        let count = |class: usize| self.blocks.iter().map(|block| bits::count(&block[person][class])).sum();
        let [none, one, two]: [usize; 3] = [0, 1, 2].map(count);
        (one, none + one + two)
    }

    /// Those of `people` who are heterozygous far more often than the others, as mixed DNA is.
    pub fn too_heterozygous(&self, people: &[usize]) -> Vec<usize> {
        let rate = |&person: &usize| {
            let (heterozygous, called) = self.totals(person);
            (heterozygous as f64 / called.max(1) as f64, called as f64)
        };
        let mut rates: Vec<f64> = people.iter().map(|person| rate(person).0).collect();
        rates.sort_by(f64::total_cmp);
        let median = rates.get(rates.len() / 2).copied().unwrap_or(0.0);
        let is_high = |person: &usize| {
            let (own, called) = rate(person);
            own > MAX_HETEROZYGOSITY * median && own > median + 5.0 * (median / called).sqrt()
        };
        people.iter().copied().filter(is_high).collect()
    }

    /// As few of `people` as a greedy search finds, without whom no pair's kinship is above `limit`.
    /// Of two with equally many relatives, the one with more calls stays.
    pub fn relatives(&self, people: &[usize], limit: f64, simd: Simd) -> Vec<Relative> {
        let mut links: BTreeMap<usize, BTreeMap<usize, f64>> = BTreeMap::new();
        for Relative { person, of, kinship } in self.pairs(people, limit, simd) {
            links.entry(person).or_default().insert(of, kinship);
            links.entry(of).or_default().insert(person, kinship);
        }
        let rank = |person: usize, relatives: usize| (relatives, usize::MAX - self.totals(person).1, person);
        let mut queue: BTreeSet<_> = links.iter().map(|(&person, own)| rank(person, own.len())).collect();
        let mut dropped = Vec::new();
        while let Some((1.., _, person)) = queue.pop_last() {
            let own = links.remove(&person).unwrap_or_default();
            for &other in own.keys() {
                let theirs = links.entry(other).or_default();
                queue.remove(&rank(other, theirs.len()));
                theirs.remove(&person);
                queue.insert(rank(other, theirs.len()));
            }
            let closest = own.into_iter().max_by(|a, b| a.1.total_cmp(&b.1));
            dropped.extend(closest.map(|(of, kinship)| Relative { person, of, kinship }));
        }
        dropped
    }

    fn pairs(&self, people: &[usize], limit: f64, simd: Simd) -> Vec<Relative> {
        let least_chi_square = chi_square_with_tail((4.0 * LOST_BY_CHANCE / self.people.max(1) as f64).ln());
        let screen = &self.blocks[..SCREENED_BLOCKS.min(self.blocks.len())];
        let bar = |person: usize| {
            let heterozygous: usize = screen.iter().map(|block| bits::count(&block[person][1])).sum();
            ((limit - SCREEN_SLACK) * heterozygous as f64) as i64
        };
        let bars: Vec<i64> = (0..self.people).map(bar).collect();
        let tile = |tile: &[usize]| {
            simd.run(
                #[inline(always)]
                || {
                    let mut found = Vec::new();
                    for &person in people {
                        for &of in tile.iter().take_while(|&&of| of < person) {
                            if sharing(screen, person, of) >= bars[person] + bars[of]
                                && let (kinship, chi_square) = self.kinship(person, of)
                                && kinship > limit
                                && chi_square > least_chi_square
                            {
                                found.push(Relative { person, of, kinship });
                            }
                        }
                    }
                    found
                },
            )
        };
        #[cfg(feature = "native")]
        let tiles = people.par_chunks(TILE_PEOPLE).with_max_len(1);
        #[cfg(not(feature = "native"))]
        let tiles = people.chunks(TILE_PEOPLE);
        tiles.map(tile).collect::<Vec<_>>().concat()
    }

    /// With the chi-square of the test that it is zero.
    #[inline(always)]
    fn kinship(&self, left: usize, right: usize) -> (f64, f64) {
        let mut sums = [0u64; 4];
        for block in &self.blocks {
            let ([a0, a1, a2], [b0, b1, b2]) = (&block[left], &block[right]);
            for word in 0..8 {
                sums[0] += u64::from((a1[word] & b1[word]).count_ones());
                sums[1] += u64::from((a0[word] & b2[word] | a2[word] & b0[word]).count_ones());
                sums[2] += u64::from((a1[word] & (b0[word] | b2[word])).count_ones());
                sums[3] += u64::from((b1[word] & (a0[word] | a2[word])).count_ones());
            }
        }
        let [both, opposite, only_left, only_right] = sums.map(|sum| sum as f64);
        let kinship =
            0.5 - (4.0 * opposite + only_left + only_right) / (4.0 * (both + only_left.min(only_right)));
        // In strangers, each of these sites is of the first kind with a chance of two thirds.
        (kinship, (both - 2.0 * opposite).powi(2) / (2.0 * (both + opposite)))
    }
}

/// Shared heterozygous sites less twice the opposite homozygous ones: zero, on average, in strangers.
#[inline(always)]
fn sharing(blocks: &[Vec<Block>], left: usize, right: usize) -> i64 {
    let mut lanes = [0i64; 8];
    for block in blocks {
        let ([a0, a1, a2], [b0, b1, b2]) = (&block[left], &block[right]);
        for (word, lane) in lanes.iter_mut().enumerate() {
            *lane += i64::from((a1[word] & b1[word]).count_ones())
                - 2 * i64::from((a0[word] & b2[word] | a2[word] & b0[word]).count_ones());
        }
    }
    lanes.iter().sum()
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    /// 0 and 1 are the parents of 2, who is the parent of 3; 5 is a copy of 4; 6 is a mixture.
    fn family(sites: usize) -> Profiles {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let site = |_| {
            let frequency = rng.random_range(0.1..0.9);
            let mut alleles: Vec<[u8; 2]> =
                (0..200).map(|_| [(); 2].map(|()| rng.random_bool(frequency).into())).collect();
            alleles[2] = [0, 1].map(|parent| alleles[parent][rng.random_range(0..2)]);
            alleles[3][0] = alleles[2][rng.random_range(0..2)];
            alleles[5] = alleles[4];
            let mut dosages: Vec<u8> = alleles.iter().map(|pair| pair[0] + pair[1]).collect();
            dosages[4] |= 3 * u8::from(rng.random_bool(0.02));
            dosages[6] = if rng.random_bool(0.5) { 1 } else { dosages[6] };
            Dosages::from_codes(dosages)
        };
        Profiles::new(&(0..sites).map(site).collect::<Vec<_>>(), 200)
    }

    #[test]
    fn kinship_is_the_pedigrees_and_one_of_each_pair_stays() {
        let (profiles, mut people) = (family(5_000), (0..200).collect::<Vec<_>>());
        for (left, right, expected) in [(0, 1, 0.0), (0, 2, 0.25), (0, 3, 0.125), (4, 5, 0.5)] {
            assert!((profiles.kinship(left, right).0 - expected).abs() < 0.03);
        }
        assert_eq!(profiles.too_heterozygous(&people), [6]);
        people.remove(6);
        for simd in Simd::supported() {
            let dropped = profiles.relatives(&people, SECOND_DEGREE, simd);
            assert_eq!(dropped.iter().map(|relative| relative.person).collect::<Vec<_>>(), [3, 2, 4]);
        }
    }

    #[test]
    fn few_sites_cost_no_strangers() {
        let strangers: Vec<usize> = (7..200).collect();
        assert!(family(150).relatives(&strangers, SECOND_DEGREE, Simd::best()).len() <= 1);
    }
}
