//! Orders cells so that each first part of the order fits a standard Gaussian as well as it can.
//!
//! The cost is the BHEP statistic, whose kernel is blind to far-off people, with penalties on the gap
//! between the means and on distance. Memory is linear in people: each step adds one cell's kernel sums.

use rayon::prelude::*;

use crate::linalg::{COMPONENTS, Point};

const BANDWIDTH_SQUARED: f64 = 0.8 * 0.8;
const MEAN_WEIGHT: f64 = 0.03;
const DISTANCE_WEIGHT: f64 = 0.001;

/// The sums over a set of people that its cost needs.
#[derive(Clone, Copy, Default)]
struct Sums {
    people: f64,
    /// Of the kernel over all ordered pairs.
    pairs: f64,
    to_target: f64,
    distance: f64,
    position: Point,
}

impl Sums {
    fn of(points: &[Point]) -> Self {
        let widened = 1.0 + BANDWIDTH_SQUARED;
        let to_target = |point: &Point| (-BANDWIDTH_SQUARED * point.norm_squared() / (2.0 * widened)).exp();
        Self {
            people: points.len() as f64,
            pairs: kernel_sum(points, points),
            to_target: widened.powf(COMPONENTS as f64 / -2.0) * points.iter().map(to_target).sum::<f64>(),
            distance: points.iter().map(Point::norm).sum(),
            position: points.iter().sum(),
        }
    }

    /// `across` is the kernel sum between the two sets.
    fn joined(&self, other: &Self, across: f64) -> Self {
        Self {
            people: self.people + other.people,
            pairs: self.pairs + other.pairs + 2.0 * across,
            to_target: self.to_target + other.to_target,
            distance: self.distance + other.distance,
            position: self.position + other.position,
        }
    }

    fn cost(&self) -> f64 {
        (self.pairs + MEAN_WEIGHT * self.position.norm_squared()) / self.people.powi(2)
            + (DISTANCE_WEIGHT * self.distance - 2.0 * self.to_target) / self.people
    }
}

fn kernel_sum(left: &[Point], right: &[Point]) -> f64 {
    let kernel = |a: &Point, b: &Point| (-BANDWIDTH_SQUARED / 2.0 * (a - b).norm_squared()).exp();
    left.iter().map(|a| right.iter().map(|b| kernel(a, b)).sum::<f64>()).sum()
}

/// `cells` hold whitened points. Returns their indices, best first.
pub fn order(cells: &[Vec<Point>]) -> Vec<usize> {
    let mut waiting: Vec<(usize, Sums, f64)> =
        cells.iter().enumerate().map(|(index, cell)| (index, Sums::of(cell), 0.0)).collect();
    let (mut chosen, mut order) = (Sums::default(), Vec::new());
    loop {
        let costs = waiting.iter().map(|(_, sums, across)| chosen.joined(sums, *across).cost());
        let Some((best, _)) = costs.enumerate().min_by(|a, b| a.1.total_cmp(&b.1)) else { return order };
        let (added, sums, across) = waiting.swap_remove(best);
        chosen = chosen.joined(&sums, across);
        order.push(added);
        (waiting.par_iter_mut().with_min_len(32))
            .for_each(|(index, _, across)| *across += kernel_sum(&cells[*index], &cells[added]));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_step_takes_the_cell_that_is_best_when_costed_afresh() {
        let point = |person: usize| Point::from_fn(|k, _| 1.4 * ((person * person * (k + 1)) as f64).sin());
        let mut cells: Vec<Vec<Point>> =
            (0..12).map(|cell| (0..3 + cell % 3).map(|i| point(5 * cell + i)).collect()).collect();
        cells[4].iter_mut().for_each(|point| point[0] += 9.0);
        let order = order(&cells);
        assert_eq!(order[11], 4);
        for step in 0..order.len() {
            let cost = |&next: &usize| {
                Sums::of(
                    &order[..step]
                        .iter()
                        .chain([&next])
                        .flat_map(|&cell| cells[cell].clone())
                        .collect::<Vec<_>>(),
                )
                .cost()
            };
            assert!(order[step..].iter().all(|other| cost(&order[step]) <= cost(other) + 1e-12));
        }
    }
}
