//! Orders cells so that each first part of the order fits well: greedily, then by simulated annealing.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};
use rayon::prelude::*;

use super::objective::Sums;

/// With more cells than this, a round takes several, so that time stays linear in the pool.
const MAX_ROUNDS: usize = 400;
const TRIES_PER_CELL: usize = 12;
/// As shares of the cost that one person has in the set.
const TEMPERATURES: (f64, f64) = (0.5, 0.005);

/// The cells' indices, best first.
pub fn greedy(cells: &[Sums]) -> Vec<usize> {
    let each_round = cells.len().div_ceil(MAX_ROUNDS);
    let mut waiting: Vec<(f64, usize)> = (0..cells.len()).map(|cell| (0.0, cell)).collect();
    let (mut chosen, mut order) = (Sums::empty(), Vec::new());
    while !waiting.is_empty() {
        waiting
            .par_iter_mut()
            .with_min_len(256)
            .for_each(|(cost, cell)| *cost = chosen.cost_with(&cells[*cell]));
        waiting.sort_unstable_by(|a, b| b.0.total_cmp(&a.0).then(b.1.cmp(&a.1)));
        // The best few all lean the same way, so each pick is costed afresh among a shortlist.
        let shortlist = waiting.len().saturating_sub(4 * each_round);
        for _ in 0..each_round.min(waiting.len()) {
            let costs =
                (shortlist..waiting.len()).map(|slot| (chosen.cost_with(&cells[waiting[slot].1]), slot));
            let Some((_, slot)) = costs.min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            let (_, cell) = waiting.swap_remove(slot);
            chosen.add(&cells[cell]);
            order.push(cell);
        }
    }
    order
}

/// Swaps cells between the first `inside` of `order` and the rest, if that ends in a lower cost.
/// Only cells of one size are swapped, so every first part keeps its number of people.
pub fn anneal(cells: &[Sums], order: &mut [usize], inside: usize) {
    let (mut trial, mut sums) = (order.to_vec(), Sums::empty());
    trial[..inside].iter().for_each(|&cell| sums.add(&cells[cell]));
    let mut outside: Vec<usize> = (inside..trial.len()).collect();
    outside.sort_by_key(|&slot| cells[trial[slot]].people);
    let (start, tries) = (sums.cost(), TRIES_PER_CELL * trial.len());
    let mut rng = Xoshiro256PlusPlus::seed_from_u64(inside as u64);
    for step in 0..tries {
        let slot = rng.random_range(0..inside);
        let size = cells[trial[slot]].people;
        let [first, end] =
            [size, size + 1].map(|size| outside.partition_point(|&other| cells[trial[other]].people < size));
        if first == end {
            continue;
        }
        let other = outside[rng.random_range(first..end)];
        let (removed, added) = (&cells[trial[slot]], &cells[trial[other]]);
        let cooled = TEMPERATURES.0 * (TEMPERATURES.1 / TEMPERATURES.0).powf(step as f64 / tries as f64);
        let allowed = -cooled * start / sums.people as f64 * rng.random::<f64>().ln();
        if sums.cost_swapping(removed, added) - sums.cost() < allowed {
            sums.remove(removed);
            sums.add(added);
            trial.swap(slot, other);
        }
    }
    if sums.cost() < start {
        order.copy_from_slice(&trial);
    }
}

#[cfg(test)]
mod tests {
    use super::super::objective::Objective;
    use super::*;
    use crate::linalg::Point;

    #[test]
    fn both_searches_leave_far_cells_out() {
        let point = |person: usize| Point::from_fn(|k, _| 1.4 * ((person * person * (k + 1)) as f64).sin());
        let mut points: Vec<Vec<Point>> =
            (0..30).map(|cell| (0..3 + cell % 2).map(|i| point(5 * cell + i)).collect()).collect();
        points[4].iter_mut().for_each(|point| point[0] += 20.0);
        let objective = Objective::new();
        let cells: Vec<Sums> = points.iter().map(|cell| objective.sums(cell)).collect();
        let cost = |set: &[usize]| {
            objective.sums(&set.iter().flat_map(|&cell| points[cell].clone()).collect::<Vec<_>>()).cost()
        };

        let order = greedy(&cells);
        assert_eq!(order[29], 4);
        for step in [0, 7, 20] {
            let with = |next: usize| cost(&[&order[..step], &[next]].concat());
            assert!(order[step..].iter().all(|&other| with(order[step]) <= with(other) + 1e-6));
        }
        let mut order: Vec<usize> = (0..30).collect();
        anneal(&cells, &mut order, 10);
        assert!(!order[..10].contains(&4) && cost(&order[..10]) < cost(&Vec::from_iter(0..10)));
        assert!(order.iter().enumerate().all(|(slot, cell)| slot % 2 == cell % 2));
    }
}
