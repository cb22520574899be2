//! The one kernel of step 2: sums of people's rows over the carriers of an allele.
//!
//! Carriers fall into classes by their alleles and ancestries. A row holds a person's weights, weighted
//! covariates and residuals, so the class sums give every product that a test needs: those with the
//! covariates and traits, and those of genotypes and ancestries with each other.

use std::ops::Range;

use bytemuck::{Pod, Zeroable};
use rayon::prelude::*;

use super::carriers::{Carriers, Classes, TILE};
use crate::simd::Simd;

/// Columns per cache line.
const LINE: usize = 16;
/// Lines summed at a time, in registers.
const PANEL: usize = 4;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, align(64))]
pub(super) struct Line([f32; LINE]);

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

/// The sums are passed by value, which keeps them in registers.
#[inline(always)]
fn add_rows<const LINES: usize>(panel: &[Line], people: &[u16], total: &mut [Line]) {
    let rows = &panel.as_chunks::<LINES>().0[..TILE];
    let row = |person: u16| &rows[usize::from(person) % TILE];
    let (pairs, last) = people.as_chunks::<2>();
    let mut sum = last.first().map_or([Line::zeroed(); LINES], |&person| *row(person));
    for &[first, second] in pairs {
        sum = add(&sum, &add(row(first), row(second)));
    }
    let total = &mut total.as_chunks_mut().0[0];
    *total = add(total, &sum);
}

#[inline(always)]
fn add<const LINES: usize>(left: &[Line; LINES], right: &[Line; LINES]) -> [Line; LINES] {
    let line = |index: usize| Line(std::array::from_fn(|lane| left[index].0[lane] + right[index].0[lane]));
    // Written out, since a loop over the lines is not always unrolled.
    let mut sum = *left;
    sum[0] = line(0);
    if LINES > 1 {
        sum[1] = line(1);
    }
    if LINES > 2 {
        sum[2] = line(2);
    }
    if LINES > 3 {
        sum[3] = line(3);
    }
    sum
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

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::genome::bits;
    use crate::gwas::step2::ancestry::PackedPair;
    use crate::gwas::step2::carriers::Sorter;

    #[test]
    fn class_sums_equal_a_plain_loop_on_ragged_sizes() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(3);
        let value = |person: usize, column: usize| {
            ((person * 31 + column * 7) as f64).sin() * 10f64.powi(column as i32 % 9 - 4)
        };
        for (people, width, ancestries, frequency) in [
            (5000, 110, 3, 0.3),
            (2048, 17, 10, 0.5),
            (70, 40, 1, 1.0),
            (4096, 1, 5, 1.0),
            (2100, 3, 2, 0.001),
        ] {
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
                Sorter::new(simd, classes).sort(&first, &second, &packed, &mut carriers);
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
