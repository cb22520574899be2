//! Fixed groups of similar people. Sets are unions of whole cells, so no difference of sets is one person.

use crate::genome::bits;
use crate::linalg::{COMPONENTS, Point};
use crate::stats::mixture::{CLEAR_SEPARATION, Split, cut_widest, sides, splits};
use crate::stats::platform::{MIN_DIFFERENT_PROBES, Patterns};

/// The people of each platform that has `size` or more.
pub fn platforms(patterns: &Patterns, people: usize, size: usize) -> Vec<Vec<usize>> {
    let vectors = patterns.singular_vectors(&bits::full(people), COMPONENTS);
    let scores: Vec<Vec<f64>> = vectors.iter().map(|(_, vector)| patterns.scores(vector)).collect();
    let is_clear = |split: &Split<COMPONENTS>| {
        split.sizes().iter().all(|&side| side >= size)
            && split.evidence > 0.0
            && split.separation() >= CLEAR_SEPARATION
            && split.gap.norm_squared() >= MIN_DIFFERENT_PROBES
    };
    let (mut platforms, mut pending) = (Vec::new(), vec![(0..people).collect::<Vec<usize>>()]);
    while let Some(group) = pending.pop() {
        let points: Vec<Point> =
            group.iter().map(|&person| Point::from_fn(|k, _| scores[k][person])).collect();
        match splits(&points).into_iter().find(is_clear) {
            Some(split) => pending.extend(split.sides(&group)),
            None => platforms.push(group),
        }
    }
    platforms
}

/// Splits each group along its widest direction, where the halves lie furthest apart, until no cell has twice `size`.
pub fn cut(points: &[Point], groups: Vec<Vec<usize>>, size: usize) -> Vec<Vec<usize>> {
    let (mut cells, mut pending) = (Vec::new(), groups);
    while let Some(mut group) = pending.pop() {
        if group.len() / 2 < size {
            group.sort_unstable();
            cells.push(group);
            continue;
        }
        let own: Vec<Point> = group.iter().map(|&person| points[person]).collect();
        pending.extend(sides(&group, &cut_widest(&own, size)));
    }
    cells
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_hold_everyone_once_keep_their_size_and_span_no_gap() {
        let is_far = |person: usize| person.is_multiple_of(7);
        let points: Vec<Point> = (0..333)
            .map(|person| {
                Point::from_fn(|k, _| ((person * (k + 3)) as f64).sin() + 50.0 * f64::from(is_far(person)))
            })
            .collect();
        for size in [1, 10, 25] {
            let cells = cut(&points, vec![(0..333).collect()], size);
            assert!(cells.iter().all(|cell| (size..2 * size).contains(&cell.len())));
            assert!(cells.iter().all(|cell| cell.iter().all(|&person| is_far(person) == is_far(cell[0]))));
            let mut people = cells.concat();
            people.sort_unstable();
            assert!(people.into_iter().eq(0..333));
        }
    }
}
