//! Fixed groups of similar people. Sets are unions of whole cells, so no difference of sets is one person.

use crate::linalg::Point;
use crate::stats::mixture::{cut_widest, sides};

/// Splits along the widest direction, where the halves lie furthest apart, until no cell has twice `size`.
pub fn cut(points: &[Point], size: usize) -> Vec<Vec<usize>> {
    let (mut cells, mut pending) = (Vec::new(), vec![(0..points.len()).collect::<Vec<usize>>()]);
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
            let cells = cut(&points, size);
            assert!(cells.iter().all(|cell| (size..2 * size).contains(&cell.len())));
            assert!(cells.iter().all(|cell| cell.iter().all(|&person| is_far(person) == is_far(cell[0]))));
            let mut people = cells.concat();
            people.sort_unstable();
            assert!(people.into_iter().eq(0..333));
        }
    }
}
