//! A variant's carriers, sorted into classes by their alleles and ancestries.

use std::ops::Range;

use super::ancestry::PackedPair;
use crate::genome::bits;
use crate::simd::Simd;

/// People whose rows stay in the second-level cache while a batch of variants uses them.
pub(super) const TILE: usize = 2048;

/// Numbers the classes of carriers for so many ancestries.
#[derive(Clone, Copy)]
pub(super) struct Classes(pub usize);

impl Classes {
    pub fn count(self) -> usize {
        self.0 * self.0 + self.0 * (self.0 + 1) / 2
    }

    /// One copy, on a haplotype of ancestry `carrying`.
    pub fn single(self, carrying: usize, other: usize) -> usize {
        carrying * self.0 + other
    }

    /// Two copies.
    pub fn double(self, first: usize, second: usize) -> usize {
        let (low, high) = (first.min(second), first.max(second));
        self.0 * self.0 + high * (high + 1) / 2 + low
    }
}

/// One variant's carriers, sorted by tile and class, each as a place in its tile.
#[derive(Default)]
pub(super) struct Carriers {
    people: Vec<u16>,
    /// A class with its range in `people`.
    runs: Vec<(u8, Range<u32>)>,
    /// Where each tile's runs start, and the last one's end.
    tiles: Vec<usize>,
}

impl Carriers {
    #[inline(always)]
    pub fn of_tile(&self, tile: usize) -> impl Iterator<Item = (usize, &[u16])> {
        let runs = self.runs[self.tiles[tile]..self.tiles[tile + 1]].iter();
        runs.map(|(class, range)| {
            (usize::from(*class), &self.people[range.start as usize..range.end as usize])
        })
    }

    /// Ends a run with the people that have been added since the last.
    #[inline(always)]
    fn end_run(&mut self, class: usize) {
        let range = self.runs.last().map_or(0, |(_, last)| last.end)..self.people.len() as u32;
        if !range.is_empty() {
            self.runs.push((class as u8, range));
        }
    }
}

/// A tile's carriers in order, with room for a whole vector after the last.
struct Listed {
    people: [u16; TILE + 64],
    classes: [u8; TILE + 64],
}

/// Which haplotypes of 64 people carry the allele, and their ancestries.
type Word<'a> = ((&'a u64, &'a u64), &'a [PackedPair; 64]);

pub(super) struct Sorter {
    simd: Simd,
    classes: Classes,
    /// By pair of ancestries and by which haplotypes carry the allele: 1 the first, 2 the second, 3 both.
    class_of: Box<[[u8; 4]; 256]>,
    listed: Box<Listed>,
    /// A bucket per class.
    buckets: Vec<u16>,
}

impl Sorter {
    /// Not a power of two, so that the buckets' ends do not compete for the same sets of the cache.
    const BUCKET: usize = TILE + 96;

    pub fn new(simd: Simd, classes: Classes) -> Self {
        let mut class_of = Box::new([[0; 4]; 256]);
        for (first, second) in
            (0..classes.0).flat_map(|first| (0..classes.0).map(move |second| (first, second)))
        {
            let found = [
                0,
                classes.single(first, second),
                classes.single(second, first),
                classes.double(first, second),
            ];
            class_of[PackedPair::new([first as u8, second as u8]).index()] = found.map(|class| class as u8);
        }
        let listed = Box::new(Listed { people: [0; TILE + 64], classes: [0; TILE + 64] });
        Self { simd, classes, class_of, listed, buckets: vec![0; classes.count() * Self::BUCKET] }
    }

    /// `first` and `second` mark the haplotypes that carry the allele. `pairs` is padded to whole words.
    #[inline(always)]
    pub fn sort(&mut self, first: &[u64], second: &[u64], pairs: &[PackedPair], carriers: &mut Carriers) {
        carriers.people.clear();
        carriers.runs.clear();
        carriers.tiles.clear();
        for ((first, second), pairs) in
            first.chunks(TILE / 64).zip(second.chunks(TILE / 64)).zip(pairs.chunks(TILE))
        {
            carriers.tiles.push(carriers.runs.len());
            let words = first.iter().zip(second).zip(pairs.as_chunks::<64>().0);
            let count = match self.simd.level() {
                #[cfg(target_arch = "x86_64")]
                // SAFETY: the level vouches for the instructions.
                crate::simd::Level::Avx512 => unsafe { self.list_avx512(words) },
                _ => self.list(words),
            };
            self.deal(count, carriers);
        }
        carriers.tiles.push(carriers.runs.len());
    }

    #[inline(always)]
    fn list<'a>(&mut self, words: impl Iterator<Item = Word<'a>>) -> usize {
        let (Listed { people, classes }, class_of, mut count) = (&mut *self.listed, &*self.class_of, 0);
        for (word, ((first, second), pairs)) in words.enumerate() {
            for bit in bits::ones_in_word(first | second) {
                let carrying = (first >> bit & 1 | (second >> bit & 1) << 1) as usize;
                people[count % TILE] = (64 * word + bit) as u16;
                classes[count % TILE] = class_of[pairs[bit % 64].index()][carrying];
                count += 1;
            }
        }
        count
    }

    /// The same for 64 people at once: the numbering of [`Classes`] in table look-ups, and then compression.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx512f,avx512bw,avx512vbmi2,popcnt")]
    fn list_avx512<'a>(&mut self, words: impl Iterator<Item = Word<'a>>) -> usize {
        use std::arch::x86_64::*;

        use bytemuck::cast;

        let (numbering, Listed { people, classes }, mut count) = (self.classes, &mut *self.listed, 0);
        let [singles, doubles] = [Classes::single, Classes::double].map(|class| {
            _mm512_broadcast_i32x4(cast(std::array::from_fn::<u8, 16, _>(|ancestry| {
                class(numbering, ancestry, 0) as u8
            })))
        });
        let (mut places, low_half): (__m512i, _) =
            (cast(std::array::from_fn::<u16, 32, _>(|lane| lane as u16)), _mm512_set1_epi8(15));
        for ((&first, &second), &pairs) in words {
            let (a, b) = (
                _mm512_and_si512(_mm512_srli_epi16::<4>(cast(pairs)), low_half),
                _mm512_and_si512(cast(pairs), low_half),
            );
            let (carrying, other) =
                (_mm512_mask_blend_epi8(first, b, a), _mm512_mask_blend_epi8(first, a, b));
            let single = _mm512_add_epi8(_mm512_shuffle_epi8(singles, carrying), other);
            let double =
                _mm512_add_epi8(_mm512_shuffle_epi8(doubles, _mm512_max_epu8(a, b)), _mm512_min_epu8(a, b));
            let found = _mm512_maskz_compress_epi8(
                first | second,
                _mm512_mask_blend_epi8(first & second, single, double),
            );
            classes[count..][..64].copy_from_slice(&cast::<_, [u8; 64]>(found));
            for half in [(first | second) as u32, ((first | second) >> 32) as u32] {
                people[count..][..32]
                    .copy_from_slice(&cast::<_, [u16; 32]>(_mm512_maskz_compress_epi16(half, places)));
                count += half.count_ones() as usize;
                places = _mm512_add_epi16(places, _mm512_set1_epi16(32));
            }
        }
        count
    }

    /// Moves the listed carriers to their buckets, and those to `carriers`.
    #[inline(always)]
    fn deal(&mut self, count: usize, carriers: &mut Carriers) {
        // Each bucket fills from both ends, by turns, so that two carriers are on their way at a time.
        let (mut fronts, mut backs, buckets) = ([0u32; 256], [0u32; 256], &mut self.buckets[..]);
        for class in 0..self.classes.count() {
            (fronts[class], backs[class]) =
                ((class * Self::BUCKET) as u32, ((class + 1) * Self::BUCKET) as u32);
        }
        let ((people, last_person), (classes, last_class)) =
            (self.listed.people[..count].as_chunks::<2>(), self.listed.classes[..count].as_chunks::<2>());
        for (&[a, b], classes) in people.iter().zip(classes) {
            let [class_a, class_b] = classes.map(usize::from);
            let (front, back) = (fronts[class_a], backs[class_b] - 1);
            (fronts[class_a], backs[class_b]) = (front + 1, back);
            (buckets[front as usize], buckets[back as usize]) = (a, b);
        }
        for (&person, &class) in last_person.iter().zip(last_class) {
            buckets[fronts[usize::from(class)] as usize] = person;
            fronts[usize::from(class)] += 1;
        }
        for class in 0..self.classes.count() {
            carriers.people.extend_from_slice(&buckets[class * Self::BUCKET..fronts[class] as usize]);
            carriers.people.extend_from_slice(&buckets[backs[class] as usize..(class + 1) * Self::BUCKET]);
            carriers.end_run(class);
        }
    }
}
