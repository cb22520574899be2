//! A block of genotypes as bit planes, and its exact Gram matrix.
//!
//! A dosage less one is -1, 0 or 1: two bits, for "not zero" and for the sign. The product of two such
//! variants is the number of people in whom neither is zero, less twice those whose signs then differ. That
//! takes six instructions for 512 people, a third of the time of 8-bit dot products, on a quarter of the memory.

use faer::Mat;

use super::ridge::reshape;
use crate::genome::{Calls, Subset, bits};
use crate::simd::Simd;

/// Variants side by side in a vector.
const LANES: usize = 8;

/// 64 people of eight variants.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
struct Word {
    nonzero: [u64; LANES],
    positive: [u64; LANES],
}

type Tile = [[i64; LANES]; LANES];

/// The products of each variant of `left` with each of `right`.
#[inline(always)]
fn multiply(left: &[Word], right: &[Word]) -> Tile {
    let (mut both, mut opposite) = ([[0u64; LANES]; LANES], [[0u64; LANES]; LANES]);
    for (left, right) in left.iter().zip(right) {
        for row in 0..LANES {
            for lane in 0..LANES {
                let nonzero = left.nonzero[row] & right.nonzero[lane];
                both[row][lane] += u64::from(nonzero.count_ones());
                opposite[row][lane] +=
                    u64::from((nonzero & (left.positive[row] ^ right.positive[lane])).count_ones());
            }
        }
    }
    std::array::from_fn(|row| {
        std::array::from_fn(|lane| both[row][lane] as i64 - 2 * opposite[row][lane] as i64)
    })
}

/// One fold's people. A missing call is 0 in `dosages` and 1 in `missing`.
#[derive(Default)]
pub(super) struct Block {
    people: usize,
    /// The words of the first eight variants, then of the next eight.
    dosages: Vec<Word>,
    missing: Vec<Word>,
    /// Per variant: the sum of `dosages`, and the number of missing calls.
    totals: Vec<(f64, f64)>,
    planes: [Vec<u64>; 3],
}

impl Block {
    pub fn reset(&mut self, people: usize, variants: usize) {
        self.people = people;
        for words in [&mut self.dosages, &mut self.missing] {
            words.clear();
            words.resize(variants.div_ceil(LANES) * bits::words_for(people), Word::default());
        }
        self.totals.clear();
        self.planes.iter_mut().for_each(|plane| plane.resize(bits::words_for(people), 0));
    }

    /// Adds a variant, of whose people `members` are this fold.
    pub fn push(&mut self, simd: Simd, calls: &Calls, members: &Subset) {
        let (variant, words) = (self.totals.len(), bits::words_for(self.people));
        let [first, second, missing] = &mut self.planes;
        for (source, taken) in calls.planes().into_iter().zip([&mut *first, second, missing]) {
            members.take(simd, source, taken);
        }
        let (alleles, absent) = simd.run(
            #[inline(always)]
            || (bits::count(first) + bits::count(second), bits::count(missing)),
        );
        self.totals.push((alleles as f64 - (self.people - absent) as f64, absent as f64));

        let (start, lane, nonzero) = (variant / LANES * words, variant % LANES, second);
        for ((nonzero, first), missing) in nonzero.iter_mut().zip(&*first).zip(&*missing) {
            *nonzero = !(*nonzero ^ first) & !missing;
        }
        bits::clear_padding(nonzero, self.people);
        for (word, (&nonzero, &positive)) in self.dosages[start..].iter_mut().zip(nonzero.iter().zip(&*first))
        {
            (word.nonzero[lane], word.positive[lane]) = (nonzero, positive);
        }
        for (word, &missing) in self.missing[start..].iter_mut().zip(&*missing).take_while(|_| absent > 0) {
            (word.nonzero[lane], word.positive[lane]) = (missing, missing);
        }
    }

    /// Each variant's mean dosage less one, over the called people of all `folds`.
    pub fn means(folds: &[Self]) -> Vec<f64> {
        let mean = |variant: usize| {
            let total: f64 = folds.iter().map(|fold| fold.totals[variant].0).sum();
            let called: f64 = folds.iter().map(|fold| fold.people as f64 - fold.totals[variant].1).sum();
            total / called.max(1.0)
        };
        (0..folds[0].totals.len()).map(mean).collect()
    }

    /// The lower triangle of the Gram matrix of the dosages less their `means`, with 0 for a missing call.
    pub fn gram(&self, simd: Simd, means: &[f64], gram: &mut Mat<f32>) {
        let (variants, words) = (means.len(), bits::words_for(self.people));
        reshape(gram, variants, variants);
        let padded = |get: &dyn Fn(usize) -> f64| -> Vec<[f64; LANES]> {
            let lanes = |start: usize| {
                std::array::from_fn(|lane| if start + lane < variants { get(start + lane) } else { 0.0 })
            };
            (0..variants).step_by(LANES).map(lanes).collect()
        };
        let (means, sums, absent) =
            (padded(&|v| means[v]), padded(&|v| self.totals[v].0), padded(&|v| self.totals[v].1));
        let group =
            |group: usize| (&self.dosages[group * words..][..words], &self.missing[group * words..][..words]);
        simd.run(
            #[inline(always)]
            || {
                for (left, right) in
                    (0..means.len()).flat_map(|left| (left..means.len()).map(move |right| (left, right)))
                {
                    let ((dosages, missing), (other_dosages, other_missing)) = (group(left), group(right));
                    let (has_missing, other_has_missing) =
                        (absent[left] != [0.0; LANES], absent[right] != [0.0; LANES]);
                    let mut tiles = [Tile::default(); 4];
                    let products = [
                        (true, dosages, other_dosages),
                        (other_has_missing, dosages, other_missing),
                        (has_missing, missing, other_dosages),
                        (has_missing && other_has_missing, missing, other_missing),
                    ];
                    for (tile, (is_needed, left, right)) in tiles.iter_mut().zip(products) {
                        if is_needed {
                            *tile = multiply(left, right);
                        }
                    }
                    for row in 0..LANES.min(variants - left * LANES) {
                        let (mean, sum) = (means[left][row], sums[left][row]);
                        let centred: [f32; LANES] = std::array::from_fn(|lane| {
                            let product = |tile: usize| f64::from(tiles[tile][row][lane] as i32);
                            let called =
                                self.people as f64 - absent[left][row] - absent[right][lane] + product(3);
                            let other_mean = means[right][lane];
                            let cross =
                                other_mean * (sum - product(1)) + mean * (sums[right][lane] - product(2));
                            (product(0) - cross + mean * other_mean * called) as f32
                        });
                        let target = &mut gram.col_as_slice_mut(left * LANES + row)[right * LANES..];
                        match target.first_chunk_mut() {
                            Some(whole) => *whole = centred,
                            None => target.copy_from_slice(&centred[..target.len()]),
                        }
                    }
                }
            },
        );
    }

    /// Fills the rows of `tile` with the same centred dosages, from person `start` on. Both `start` and the
    /// number of rows are multiples of 64.
    pub fn expand(&self, simd: Simd, means: &[f64], start: usize, tile: &mut Mat<f32>) {
        let words = bits::words_for(self.people);
        simd.run(
            #[inline(always)]
            || {
                for (variant, &mean) in means.iter().enumerate() {
                    let (first, lane) = (variant / LANES * words, variant % LANES);
                    let sources = self.dosages[first..first + words]
                        .iter()
                        .zip(&self.missing[first..])
                        .skip(start / 64);
                    let [negative, zero, positive] = [-1.0, 0.0, 1.0].map(|dosage| (dosage - mean) as f32);
                    for (targets, (dosages, missing)) in
                        tile.col_as_slice_mut(variant).as_chunks_mut::<64>().0.iter_mut().zip(sources)
                    {
                        for (half, targets) in targets.as_chunks_mut::<32>().0.iter_mut().enumerate() {
                            let half = |word: u64| (word >> (32 * half)) as u32;
                            let (nonzero, is_positive, missing) = (
                                half(dosages.nonzero[lane]),
                                half(dosages.positive[lane]),
                                half(missing.nonzero[lane]),
                            );
                            for (bit, target) in targets.iter_mut().enumerate() {
                                let homozygous =
                                    if is_positive & 1 << bit != 0 { positive } else { negative };
                                let other = if missing & 1 << bit != 0 { 0.0 } else { zero };
                                *target = if nonzero & 1 << bit != 0 { homozygous } else { other };
                            }
                        }
                    }
                }
            },
        );
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn the_integer_gram_matrix_equals_a_plain_loop() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(5);
        for (people, variants) in [(130, 21), (64, 8), (3, 1)] {
            let dosage = |variant: usize| match rng.random_range(0..4u8) {
                3 if (8..16).contains(&variant) => Some(0),
                3 => None,
                copies => Some(copies),
            };
            let dosages: Vec<Option<u8>> =
                (0..people * variants).map(|index| index / people).map(dosage).collect();
            for simd in Simd::supported() {
                let mut block = Block::default();
                block.reset(people, variants);
                for dosages in dosages.chunks(people) {
                    let plane = |test: fn(Option<u8>) -> bool| {
                        bits::from_members(people, (0..people).filter(|&i| test(dosages[i])))
                    };
                    let calls = Calls {
                        first: plane(|d| d > Some(0)),
                        second: plane(|d| d == Some(2)),
                        missing: plane(|d| d.is_none()),
                        ..Calls::new(people)
                    };
                    block.push(simd, &calls, &Subset::new(people, (0..people).collect()));
                }
                let (means, mut gram, mut tile) =
                    (Block::means(std::slice::from_ref(&block)), Mat::new(), Mat::zeros(192, variants));
                block.gram(simd, &means, &mut gram);
                block.expand(simd, &means, 0, &mut tile);

                let centred = |variant: usize, person: usize| {
                    dosages[variant * people + person]
                        .map_or(0.0, |copies| f64::from(copies) - 1.0 - means[variant])
                };
                for variant in 0..variants {
                    assert!((0..people).map(|person| centred(variant, person)).sum::<f64>().abs() < 1e-9);
                    assert!(
                        (0..people).all(|person| tile[(person, variant)] == centred(variant, person) as f32)
                    );
                    for other in variant..variants {
                        let expected: f64 =
                            (0..people).map(|person| centred(variant, person) * centred(other, person)).sum();
                        assert!((f64::from(gram[(other, variant)]) - expected).abs() < 1e-5);
                    }
                }
            }
        }
    }
}
