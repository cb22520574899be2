//! Sequencing platforms, told apart by where people have calls (figure 4 of the SCoRe paper).
//!
//! A person's pattern is 1 or 0 at each probe site, and then one constant, without which someone with no
//! call at any probe would lie in every subspace.

use nalgebra::{DMatrix, SVector};

use super::mixture::{CLEAR_SEPARATION, Split, cut};
use crate::genome::{Dosages, bits};

/// The patterns of a group of people.
pub struct Patterns {
    /// Who has a call, by probe.
    called: Vec<Vec<u64>>,
    people: usize,
}

impl Patterns {
    pub fn new<'a>(probes: impl IntoIterator<Item = &'a Dosages>, people: usize) -> Self {
        let everyone = bits::full(people);
        let called = |probe: &Dosages| {
            probe.missing().iter().zip(&everyone).map(|(missing, all)| all & !missing).collect()
        };
        Self { called: probes.into_iter().map(called).chain([everyone.clone()]).collect(), people }
    }

    fn weight(&self, row: usize) -> f64 {
        if row + 1 < self.called.len() { 1.0 } else { (row as f64).sqrt() / 2.0 }
    }

    /// The left singular vectors of the patterns of `members`, each with its squared singular value, largest first.
    pub fn singular_vectors(&self, members: &[u64], count: usize) -> Vec<(f64, Vec<f64>)> {
        let own =
            |row: &Vec<u64>| row.iter().zip(members).map(|(called, members)| called & members).collect();
        let rows: Vec<Vec<u64>> = self.called.iter().map(own).collect();
        let product = |a: usize, b: usize| {
            self.weight(a) * self.weight(b) * bits::count_both(&rows[a], &rows[b]) as f64
        };
        let gram = DMatrix::from_fn(rows.len(), rows.len(), product);
        // Subspace iteration, since only a few of hundreds of vectors are needed.
        let start = DMatrix::from_fn(rows.len(), count, |row, column| {
            libm::sin(((row + 1) * (row + 2 + 7 * column)) as f64)
        });
        let span = (0..30).fold(start, |span, _| (&gram * span).qr().q());
        let image = &gram * &span;
        let pair = |column: usize| {
            let vector = span.column(column);
            (vector.dot(&image.column(column)), vector.iter().map(|x| x * vector.sum().signum()).collect())
        };
        (0..span.ncols()).map(pair).collect()
    }

    /// Each person's pattern times `vector`.
    pub fn scores(&self, vector: &[f64]) -> Vec<f64> {
        let mut scores = vec![0.0; self.people];
        for (row, (called, loading)) in self.called.iter().zip(vector).enumerate() {
            let step = self.weight(row) * loading;
            bits::ones(called).for_each(|person| scores[person] += step);
        }
        scores
    }

    /// Whether each person is in the group whose patterns `vectors` explain best.
    pub fn nearest(&self, vectors: &[Vec<f64>]) -> Vec<bool> {
        let mut squares =
            self.scores(&(0..self.called.len()).map(|row| self.weight(row)).collect::<Vec<_>>());
        let span =
            DMatrix::from_fn(self.called.len(), vectors.len(), |row, column| vectors[column][row]).qr().q();
        for vector in span.column_iter() {
            let scores = self.scores(&vector.iter().copied().collect::<Vec<_>>());
            squares.iter_mut().zip(scores).for_each(|(square, score)| *square -= score * score);
        }
        let mut group: Vec<usize> = (0..self.people).collect();
        loop {
            let norms: Vec<f64> = group.iter().map(|&person| squares[person].max(0.0).sqrt()).collect();
            let points: Vec<_> = norms.iter().map(|&norm| SVector::<f64, 1>::new(norm)).collect();
            // Whole numbers of missing calls make clean gaps, so a platform must differ by many.
            let is_clear = |split: &Split<1>| {
                let [near, far] = split
                    .sides(&group)
                    .map(|side| side.iter().map(|&i| squares[i]).sum::<f64>() / side.len() as f64);
                split.evidence > 0.0
                    && split.separation() >= CLEAR_SEPARATION
                    && far - near >= MIN_DIFFERENT_PROBES
            };
            let Some(split) = Split::fit(&points, &cut(&norms, 1)).filter(is_clear) else { break };
            [group, _] = split.sides(&group);
        }
        let mut is_near = vec![false; self.people];
        group.into_iter().for_each(|person| is_near[person] = true);
        is_near
    }
}

/// Two platforms differ at this many probes or more.
pub const MIN_DIFFERENT_PROBES: f64 = 5.0;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_cases_platform_is_found_among_three_even_if_it_covers_no_probe() {
        let is_missing = |probe: usize, person: usize| {
            [true, probe < 20, probe >= 20][person % 3] || (probe * 31 + person * person).is_multiple_of(41)
        };
        let probe =
            |probe| Dosages::from_codes((0..300).map(|person| 3 * u8::from(is_missing(probe, person))));
        let patterns = Patterns::new(&(0..60).map(probe).collect::<Vec<_>>(), 300);
        for platform in 0..3 {
            let cases = bits::from_members(300, (platform..90).step_by(3));
            let near = patterns.nearest(&[patterns.singular_vectors(&cases, 1).remove(0).1]);
            assert!((0..300).all(|person| near[person] == (person % 3 == platform)), "{platform}");
        }
    }
}
