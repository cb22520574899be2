//! Mixtures of two Gaussians with one covariance, judged by BIC. Applied again to each side, they give a tree.

use nalgebra::{SMatrix, SVector};

use crate::linalg::{COMPONENTS, Point, moments, principal_axes};

/// A [`Split::separation`] that no cline reaches.
pub const CLEAR_SEPARATION: f64 = 2.6;
const MAX_ITERATIONS: usize = 30;
/// The covariance is shrunk toward a sphere with the weight of this many points.
const PRIOR_POINTS: f64 = 3.0;

/// Points in two groups, neither empty.
#[derive(Clone, Debug)]
pub struct Split<const D: usize> {
    pub is_second: Vec<bool>,
    /// By how much BIC prefers the mixture to one Gaussian.
    pub evidence: f64,
    /// The second group's mean less the first's.
    pub gap: SVector<f64, D>,
    /// The gap, and each group's standard deviation, along the direction that parts them best.
    distance: f64,
    spreads: [f64; 2],
}

impl<const D: usize> Split<D> {
    /// Runs EM from the groups in `start`. `None` if one of them empties.
    pub fn fit(points: &[SVector<f64, D>], start: &[bool]) -> Option<Self> {
        let count = points.len() as f64;
        let centre = points.iter().sum::<SVector<f64, D>>() / count;
        let centred: Vec<_> = points.iter().map(|point| point - centre).collect();
        let total = centred.iter().map(|point| point * point.transpose()).sum::<SMatrix<f64, D, D>>() / count;
        let mut weights: Vec<f64> = start.iter().map(|&is_second| is_second.into()).collect();
        for iteration in 1.. {
            let share = weights.iter().sum::<f64>() / count;
            if share.min(1.0 - share) * count < 0.5 {
                break;
            }
            let sum: SVector<f64, D> =
                centred.iter().zip(&weights).map(|(point, &weight)| point * weight).sum();
            let gap = sum / (count * share * (1.0 - share));
            let between = share * (1.0 - share) * gap * gap.transpose();
            let ridge = (total - between).trace() / D as f64 * PRIOR_POINTS / count + 1e-12;
            let direction = (total - between + SMatrix::identity() * ridge).cholesky()?.solve(&gap);
            let distance_squared = direction.dot(&gap);
            // Relative to the first group's density at each point.
            let log_ratio = |point| direction.dot(point) + (share - 0.5) * distance_squared;
            let (mut change, mut gain) = (0.0f64, 0.0);
            for (point, weight) in centred.iter().zip(&mut weights) {
                let log_odds = log_ratio(point) + libm::log(share / (1.0 - share));
                let next = 1.0 / (1.0 + libm::exp(-log_odds));
                change = change.max((next - *weight).abs());
                *weight = next;
                gain += log_odds.max(0.0) + libm::log1p(libm::exp(-log_odds.abs())) + libm::log(1.0 - share);
            }
            if change < 1e-3 || iteration == MAX_ITERATIONS {
                // The two models differ only along the gap, where one Gaussian is wider by this factor.
                let widening = 1.0 + share * (1.0 - share) * distance_squared;
                let from_first = widening - 1.0 + share * share * distance_squared;
                let evidence = 2.0 * gain + count * (libm::log(widening) - from_first)
                    - (D + 1) as f64 * libm::log(count);
                let is_second: Vec<bool> = weights.iter().map(|&weight| weight > 0.5).collect();
                let along = |side: bool| {
                    let members = centred.iter().zip(&is_second).filter(|member| *member.1 == side);
                    mean_and_spread(&members.map(|member| direction.dot(member.0)).collect::<Vec<_>>())
                };
                let (first, second) = (along(false)?, along(true)?);
                let (distance, spreads) = (second.0 - first.0, [first.1, second.1]);
                return Some(Self { is_second, evidence, gap, distance, spreads });
            }
        }
        None
    }

    pub fn sizes(&self) -> [usize; 2] {
        let second = self.is_second.iter().filter(|&&is_second| is_second).count();
        [self.is_second.len() - second, second]
    }

    /// The gap over the sum of the groups' standard deviations. The halves of an even cline reach 1.73.
    pub fn separation(&self) -> f64 {
        self.distance / (self.spreads[0] + self.spreads[1])
    }

    /// The gap in standard deviations of the larger group.
    pub fn remoteness(&self) -> f64 {
        let [first, second] = self.sizes();
        self.distance / self.spreads[usize::from(second > first)]
    }

    /// The first and the second group, of `items` that follow the points.
    pub fn sides<T: Copy>(&self, items: &[T]) -> [Vec<T>; 2] {
        sides(items, &self.is_second)
    }
}

pub fn sides<T: Copy>(items: &[T], is_second: &[bool]) -> [Vec<T>; 2] {
    [false, true]
        .map(|side| items.iter().zip(is_second).filter(|item| *item.1 == side).map(|item| *item.0).collect())
}

fn mean_and_spread(values: &[f64]) -> Option<(f64, f64)> {
    let count = values.len() as f64;
    let mean = values.iter().sum::<f64>() / count;
    (count > 0.0)
        .then(|| (mean, (values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / count).sqrt()))
}

/// Whether each value lies above the cut that parts them best, with at least `least` on each side.
pub fn cut(values: &[f64], least: usize) -> Vec<bool> {
    let mean = values.iter().sum::<f64>() / values.len() as f64;
    let mut order: Vec<usize> = (0..values.len()).collect();
    order.sort_by(|&a, &b| values[a].total_cmp(&values[b]));
    let (mut sum, mut best) = (0.0, (0.0, least));
    for (left, &index) in (1..=values.len().saturating_sub(least)).zip(&order) {
        sum += values[index] - mean;
        let between = sum * sum / (left as f64 * (values.len() - left) as f64);
        if left >= least && between > best.0 {
            best = (between, left);
        }
    }
    let mut is_above = vec![false; values.len()];
    order.iter().skip(best.1).for_each(|&index| is_above[index] = true);
    is_above
}

/// [`cut`] along the points' widest direction.
pub fn cut_widest(points: &[Point], least: usize) -> Vec<bool> {
    let axis = principal_axes(&moments(points).1)[0].1;
    cut(&points.iter().map(|point| axis.dot(point)).collect::<Vec<_>>(), least)
}

/// The fits from a cut along each of the widest axes and from the remotest point, best first.
pub fn splits(points: &[Point]) -> Vec<Split<COMPONENTS>> {
    const AXES: usize = 4;
    let (mean, covariance) = moments(points);
    let axes = principal_axes(&covariance);
    let along = |axis: &Point| points.iter().map(|point| axis.dot(&(point - mean))).collect::<Vec<f64>>();
    let mut starts: Vec<Vec<bool>> = axes[..AXES].iter().map(|(_, axis)| cut(&along(axis), 1)).collect();
    let distance = |index: usize| -> f64 {
        axes.iter()
            .map(|(variance, axis)| axis.dot(&(points[index] - mean)).powi(2) / variance.max(1e-12))
            .sum()
    };
    let remotest = (0..points.len()).max_by(|&a, &b| distance(a).total_cmp(&distance(b)));
    starts.push((0..points.len()).map(|index| Some(index) == remotest).collect());
    let mut fits: Vec<_> = starts.iter().filter_map(|start| Split::fit(points, start)).collect();
    fits.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    fits
}

#[cfg(all(test, feature = "native"))]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
    use rand_distr::StandardNormal;

    use super::*;

    #[test]
    fn bic_tells_two_groups_from_one_and_has_its_closed_form() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        let mut points: Vec<Point> =
            (0..2_000).map(|_| Point::from_fn(|_, _| rng.sample(StandardNormal))).collect();
        assert!(splits(&points).iter().all(|split| split.evidence < 0.0));
        points[..1_000].iter_mut().for_each(|point| point[3] += 12.0);
        let best = &splits(&points)[0];
        assert!(best.sizes() == [1_000; 2] && (best.separation() - 6.0).abs() < 0.3);
        // One Gaussian has a variance of 1 + 6² along the gap, and the mixture pays ln 2 a point.
        let expected = 2_000.0 * (37f64.ln() - 2.0 * 2f64.ln()) - 11.0 * 2_000f64.ln();
        assert!((best.evidence / expected - 1.0).abs() < 0.05, "{} {expected}", best.evidence);
    }
}
