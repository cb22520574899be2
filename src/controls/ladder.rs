//! Where, in an order of cells, the nested sets end.

use crate::formats::basis::Basis;
use crate::formats::summary::Cluster;
use crate::linalg::Point;

pub const MIN_SET: usize = 100;
const MIN_STEP: usize = 50;
const MAX_SETS: usize = 8;
/// The largest set's excess is within this of the best set's. Ancestry outside the ten components adds
/// some more, and a trimmed λ is slow to see it.
const TOLERATED_EXCESS: f64 = 0.005;
/// No clinic could use a set beyond this, so none is released.
const HOPELESS_EXCESS: f64 = 1.0;

/// The controls up to the end of one cell.
#[derive(Clone, Copy)]
pub struct Step {
    pub size: usize,
    /// What the gap between their mean and the cases' would add to λ, beyond the gap of as many people
    /// drawn from the cases' own population.
    pub excess: f64,
}

pub fn steps(cells: &[&[usize]], points: &[Point], cluster: &Cluster, basis: &Basis) -> Vec<Step> {
    let metric = basis.metric();
    let spread = (metric * cluster.covariance()).trace();
    let (mut size, mut sum) = (0, Point::zeros());
    let step = |cell: &&[usize]| {
        size += cell.len();
        sum += cell.iter().map(|&person| points[person]).sum::<Point>();
        let gap = sum / size as f64 - cluster.mean();
        let sampling = 1.0 / f64::from(cluster.size) + 1.0 / size as f64;
        Step { size, excess: (gap.dot(&(metric * gap)) / sampling - spread).max(0.0) }
    };
    cells.iter().map(step).collect()
}

/// The sizes of the sets, smallest first. They lie closest together near the largest.
pub fn sets(steps: &[Step]) -> Vec<u32> {
    let steps = &steps[steps.partition_point(|step| step.size < MIN_SET)..];
    let least = steps.iter().map(|step| step.excess).fold(f64::INFINITY, f64::min);
    let last = steps.iter().rfind(|step| step.excess <= HOPELESS_EXCESS.min(least + TOLERATED_EXCESS));
    let Some(&Step { size: largest, .. }) = last else { return Vec::new() };
    let (mut sets, mut ceiling) = (Vec::new(), largest);
    for rung in 0..MAX_SETS {
        let target = ceiling.min(largest - (largest - steps[0].size) * rung.pow(2) / (MAX_SETS - 1).pow(2));
        let Some(step) = steps.iter().rfind(|step| step.size <= target) else { break };
        sets.insert(0, step.size as u32);
        ceiling = step.size - MIN_STEP;
    }
    sets
}

#[cfg(test)]
mod tests {
    use super::*;

    fn even_cells(cells: usize, each: usize, excess: impl Fn(usize) -> f64) -> Vec<u32> {
        let steps = (1..=cells).map(|cell| Step { size: cell * each, excess: excess(cell * each) });
        sets(&steps.collect::<Vec<_>>())
    }

    #[test]
    fn sets_are_few_large_far_apart_and_made_of_whole_cells() {
        for cells in 0..400 {
            let sets = even_cells(cells, 13, |_| 0.0);
            assert_eq!(sets.last().copied(), (cells >= 8).then_some(13 * cells as u32));
            assert!(sets.len() <= 8 && sets.iter().all(|size| *size >= 100 && size % 13 == 0));
            assert!(sets.windows(2).all(|pair| pair[1] - pair[0] >= 50));
        }
        assert_eq!(even_cells(500, 10, |_| 0.0), [100, 1400, 2500, 3400, 4100, 4600, 4900, 5000]);
    }

    #[test]
    fn the_ladder_ends_where_the_means_part() {
        assert_eq!(even_cells(100, 10, |size| if size > 230 { 0.15 } else { 0.1 }), [130, 180, 230]);
        assert!(even_cells(100, 10, |_| 3.0).is_empty());
    }
}
