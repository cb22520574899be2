//! Fixed groups of similar people. Sets are unions of whole cells, so no difference of sets is one person.

use crate::linalg::{Point, moments, principal_axes};

/// Splits along the widest direction, where the halves lie furthest apart, until no cell has twice `size`.
pub fn cut(points: &[Point], size: usize) -> Vec<Vec<usize>> {
    let (mut cells, mut pending) = (Vec::new(), vec![(0..points.len()).collect::<Vec<usize>>()]);
    while let Some(mut group) = pending.pop() {
        if group.len() / 2 < size {
            group.sort_unstable();
            cells.push(group);
            continue;
        }
        let (mean, covariance) = moments(&group.iter().map(|&person| points[person]).collect::<Vec<_>>());
        let axis = principal_axes(&covariance)[0].1;
        let mut along: Vec<(f64, usize)> =
            group.iter().map(|&person| (axis.dot(&(points[person] - mean)), person)).collect();
        along.sort_by(|a, b| a.0.total_cmp(&b.0));

        let (mut sum, mut best) = (0.0, (0.0, size));
        for (left, (position, _)) in (1..=group.len() - size).zip(&along) {
            sum += position;
            let between = sum * sum / (left as f64 * (group.len() - left) as f64);
            if left >= size && between > best.0 {
                best = (between, left);
            }
        }
        let (left, right) = along.split_at(best.1);
        pending.extend([left, right].map(|half| half.iter().map(|entry| entry.1).collect()));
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
