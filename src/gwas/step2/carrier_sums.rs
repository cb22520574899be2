//! The one kernel of step 2: sums of people's rows over the carriers of an allele.
//!
//! Carriers fall into classes by their alleles and ancestries. A row holds a person's weights, weighted
//! covariates and residuals, so the class sums give every product that a test needs: those with the
//! covariates and traits, and those of genotypes and ancestries with each other.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::ancestry::PackedPair;
use crate::simd::Simd;

/// People whose rows stay in the second-level cache while a batch of variants uses them.
const TILE: usize = 2048;
/// Columns per cache line.
const LINE: usize = 16;
/// Lines summed at a time, in registers.
const PANEL: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([f32; LINE]);

impl Line {
    #[inline(always)]
    fn add(&mut self, other: &Self) {
        self.0 = std::array::from_fn(|lane| self.0[lane] + other.0[lane]);
    }
}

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

/// A row per person, stored by tile, then by panel, then by person.
pub(super) struct PersonRows {
    lines: usize,
    values: Vec<Line>,
}

impl PersonRows {
    /// `fill` is given some people and a function to which it hands each column's index and values.
    pub fn build(
        people: usize,
        width: usize,
        fill: impl Fn(Range<usize>, &mut dyn FnMut(usize, &[f64])) + Sync,
    ) -> Self {
        const AT_A_TIME: usize = 128;
        let lines = width.div_ceil(LINE);
        let mut values = vec![Line::zeroed(); people.next_multiple_of(TILE) * lines];
        values.par_chunks_mut(TILE * lines).enumerate().for_each(|(tile, values)| {
            for start in (tile * TILE..people.min((tile + 1) * TILE)).step_by(AT_A_TIME) {
                fill(start..people.min(start + AT_A_TIME), &mut |column, column_values| {
                    let (line, first_line) = (column / LINE, column / LINE / PANEL * PANEL);
                    let stride = PANEL.min(lines - first_line);
                    let targets =
                        values[first_line * TILE + start % TILE * stride + line - first_line..].iter_mut();
                    targets
                        .step_by(stride)
                        .zip(column_values)
                        .for_each(|(line, &value)| line.0[column % LINE] = value as f32);
                });
            }
        });
        Self { lines, values }
    }

    /// Columns, with the padding after the last.
    pub fn width(&self) -> usize {
        self.lines * LINE
    }

    /// The lines of each panel.
    fn panels(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let lines = self.lines;
        (0..lines).step_by(PANEL).map(move |first| first..lines.min(first + PANEL))
    }

    #[inline(always)]
    fn panel(&self, tile: usize, lines: &Range<usize>) -> &[Line] {
        &self.values[(tile * self.lines + lines.start) * TILE..][..lines.len() * TILE]
    }

    /// Adds `factor` times a person's row to `total`.
    #[inline(always)]
    pub fn add_row(&self, person: usize, factor: f64, total: &mut [f64]) {
        let total = total.as_chunks_mut::<LINE>().0;
        for lines in self.panels() {
            let row = &self.panel(person / TILE, &lines)[person % TILE * lines.len()..];
            for (total, line) in total[lines].iter_mut().zip(row) {
                *total = std::array::from_fn(|lane| total[lane] + factor * f64::from(line.0[lane]));
            }
        }
    }

    /// Sets `sums` to the rows' sums for each variant and each of its classes.
    pub fn sum(&self, simd: Simd, variants: &[&Carriers], classes: Classes, sums: &mut ClassSums) {
        (sums.lines, sums.classes) = (self.lines, classes.count());
        sums.values.clear();
        sums.values.resize(variants.len() * sums.classes * self.lines, Line::zeroed());
        simd.run(
            #[inline(always)]
            || {
                for lines in self.panels() {
                    for tile in 0..self.values.len() / (TILE * self.lines) {
                        let panel = self.panel(tile, &lines);
                        for (carriers, sums) in
                            variants.iter().zip(sums.values.chunks_exact_mut(sums.classes * self.lines))
                        {
                            for (class, people) in carriers.of_tile(tile) {
                                let total = &mut sums[class * self.lines..][lines.clone()];
                                match lines.len() {
                                    1 => add_rows::<1>(panel, people, total),
                                    2 => add_rows::<2>(panel, people, total),
                                    3 => add_rows::<3>(panel, people, total),
                                    _ => add_rows::<PANEL>(panel, people, total),
                                }
                            }
                        }
                    }
                }
            },
        );
    }
}

#[inline(always)]
fn add_rows<const LINES: usize>(panel: &[Line], people: &[u16], total: &mut [Line]) {
    let rows = &panel.as_chunks::<LINES>().0[..TILE];
    let add = |sum: &mut [Line; LINES], person: u16| {
        sum.iter_mut().zip(&rows[usize::from(person) % TILE]).for_each(|(sum, line)| sum.add(line))
    };
    // Two sums, so that an addition need not wait for the one before it.
    let (mut even, mut odd) = ([Line::zeroed(); LINES], [Line::zeroed(); LINES]);
    let (pairs, last) = people.as_chunks::<2>();
    for &[first, second] in pairs {
        add(&mut even, first);
        add(if LINES <= 2 { &mut odd } else { &mut even }, second);
    }
    last.iter().for_each(|&person| add(&mut even, person));
    for ((total, even), odd) in total.iter_mut().zip(&mut even).zip(&odd) {
        even.add(odd);
        total.add(even);
    }
}

#[derive(Default)]
pub(super) struct ClassSums {
    lines: usize,
    classes: usize,
    values: Vec<Line>,
}

impl ClassSums {
    #[inline(always)]
    pub fn get(&self, variant: usize, class: usize) -> &[f32] {
        bytemuck::cast_slice(&self.values[(variant * self.classes + class) * self.lines..][..self.lines])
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
    fn of_tile(&self, tile: usize) -> impl Iterator<Item = (usize, &[u16])> {
        let runs = self.runs[self.tiles[tile]..self.tiles[tile + 1]].iter();
        runs.map(|(class, range)| {
            (usize::from(*class), &self.people[range.start as usize..range.end as usize])
        })
    }
}

/// Sorts carriers into classes.
pub(super) struct Sorter {
    classes: Classes,
    /// By pair of ancestries and by which haplotypes carry the allele: 1 the first, 2 the second, 3 both.
    class_of: Box<[[u8; 4]; 256]>,
    /// A bucket per class.
    buckets: Vec<u16>,
}

impl Sorter {
    /// Not a power of two, so that the buckets' ends do not compete for the same sets of the cache.
    const BUCKET: usize = TILE + 96;

    pub fn new(classes: Classes) -> Self {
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
        Self { classes, class_of, buckets: vec![0; classes.count() * Self::BUCKET] }
    }

    /// `first` and `second` mark the haplotypes that carry the allele. `pairs` is padded to whole words.
    #[inline(always)]
    pub fn sort(&mut self, first: &[u64], second: &[u64], pairs: &[PackedPair], carriers: &mut Carriers) {
        carriers.people.clear();
        carriers.runs.clear();
        carriers.tiles.clear();
        let (mut ends, buckets) = ([0u32; 256], &mut self.buckets[..]);
        for ((first, second), pairs) in
            first.chunks(TILE / 64).zip(second.chunks(TILE / 64)).zip(pairs.chunks(TILE))
        {
            (0..self.classes.count()).for_each(|class| ends[class] = (class * Self::BUCKET) as u32);
            for (word, ((&first, &second), pairs)) in
                first.iter().zip(second).zip(pairs.as_chunks::<64>().0).enumerate()
            {
                for bit in crate::genome::bits::ones_in_word(first | second) {
                    let carrying = (first >> bit & 1 | (second >> bit & 1) << 1) as usize;
                    let end = &mut ends[usize::from(self.class_of[pairs[bit % 64].index()][carrying])];
                    buckets[*end as usize] = (64 * word + bit) as u16;
                    *end += 1;
                }
            }
            carriers.tiles.push(carriers.runs.len());
            for (class, &end) in ends[..self.classes.count()].iter().enumerate() {
                let (members, start) =
                    (&buckets[class * Self::BUCKET..end as usize], carriers.people.len() as u32);
                if !members.is_empty() {
                    carriers.people.extend_from_slice(members);
                    carriers.runs.push((class as u8, start..carriers.people.len() as u32));
                }
            }
        }
        carriers.tiles.push(carriers.runs.len());
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::genome::bits;

    #[test]
    fn class_sums_equal_a_plain_loop_on_ragged_sizes() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
        let value = |person: usize, column: usize| {
            ((person * 31 + column * 7) as f64).sin() * 10f64.powi(column as i32 % 9 - 4)
        };
        for (people, width, ancestries, frequency) in
            [(5000, 110, 3, 0.3), (2048, 17, 10, 0.5), (70, 40, 1, 1.0), (2100, 3, 2, 0.001)]
        {
            let rows = PersonRows::build(people, width, |people, put| {
                (0..width).for_each(|column| {
                    put(column, &people.clone().map(|person| value(person, column)).collect::<Vec<_>>())
                });
            });
            let [first, second] = [(); 2]
                .map(|()| bits::from_members(people, (0..people).filter(|_| rng.random_bool(frequency))));
            let pairs: Vec<[u8; 2]> = (0..people.next_multiple_of(64))
                .map(|_| [(); 2].map(|()| rng.random_range(0..ancestries)))
                .collect();
            let classes = Classes(ancestries.into());

            let mut expected = vec![vec![0.0; width]; classes.count()];
            for (person, pair) in pairs.iter().enumerate().take(people) {
                let [a, b] = pair.map(usize::from);
                let class = match (bits::get(&first, person), bits::get(&second, person)) {
                    (true, true) => classes.double(a, b),
                    (true, false) => classes.single(a, b),
                    (false, true) => classes.single(b, a),
                    (false, false) => continue,
                };
                expected[class]
                    .iter_mut()
                    .enumerate()
                    .for_each(|(column, sum)| *sum += value(person, column));
            }

            let packed: Vec<PackedPair> = pairs.into_iter().map(PackedPair::new).collect();
            for simd in Simd::supported() {
                let (mut carriers, mut sums) = (Carriers::default(), ClassSums::default());
                Sorter::new(classes).sort(&first, &second, &packed, &mut carriers);
                rows.sum(simd, &[&carriers, &carriers], classes, &mut sums);
                for (class, expected) in expected.iter().enumerate() {
                    for (column, (&found, expected)) in sums.get(1, class).iter().zip(expected).enumerate() {
                        assert!(
                            (f64::from(found) - expected).abs() < 1e-4 * 10f64.powi(column as i32 % 9 - 4)
                        );
                    }
                }
            }
        }
    }
}
