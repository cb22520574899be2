//! What a summary may tell: which sites it lists, and how finely it describes a cluster.

use crate::formats::basis::Site;
use crate::formats::summary::Cluster;
use crate::linalg::{COMPONENTS, Point, Square, moments, principal_axes};

/// Decides from the basis alone which sites are so common in these cases that no VCF could omit them.
///
/// A joint-called VCF has no record where no case has ALT. Were such a site missed from the list,
/// everyone who carries it would be known not to be a case.
pub struct SiteRule {
    /// Each cluster's rough centre and its number of chromosomes.
    clusters: Vec<(Point, f64)>,
    max_ln_chance: f64,
}

impl SiteRule {
    /// The chance that any site which the rule admits has no carrier.
    const RISK: f64 = 0.01;
    /// How far a population's frequencies stray from what ten components predict, as an F_ST.
    const UNEXPLAINED_DRIFT: f64 = 0.005;

    /// From each cluster's mean and size.
    pub fn new(clusters: impl IntoIterator<Item = (Point, usize)>, basis_sites: usize) -> Self {
        // Thousands of thresholds would pin down the exact mean, on other sites than the summary's.
        // Whole units are about twice one person's spread, and move a frequency by about 0.01.
        let clusters = clusters.into_iter().map(|(mean, people)| (mean.map(f64::round), 2.0 * people as f64));
        Self { clusters: clusters.collect(), max_ln_chance: libm::log(Self::RISK / basis_sites as f64) }
    }

    /// `is_swapped` when the VCF's ALT is the basis's REF.
    pub fn admits(&self, site: &Site, is_swapped: bool) -> bool {
        let ln_chance_of_none = |(centre, chromosomes): &(Point, f64)| {
            let predicted = ((site.mean + site.loadings.dot(centre)) / 2.0).clamp(0.0, 1.0);
            let error = (Self::UNEXPLAINED_DRIFT * predicted * (1.0 - predicted)).sqrt();
            let least = (if is_swapped { 1.0 - predicted } else { predicted }) - 3.0 * error;
            chromosomes * libm::log1p(-least.max(0.0))
        };
        self.clusters.iter().map(ln_chance_of_none).sum::<f64>() <= self.max_ln_chance
    }
}

/// From this size on, a membership test on the exact mean and covariance has an AUC under 0.75.
const EXACT_FROM: usize = 100;
/// A test on k exact numbers from n people has an AUC near Φ(√(k/2n)), which this keeps at 0.72.
const NUMBERS_PER_PERSON: f64 = 0.7;

/// `None` if the points span fewer than all components, as copies of a few people would.
pub fn describe(id: u32, points: &[Point]) -> Option<Cluster> {
    let (mean, exact) = moments(points);
    let covariance = if points.len() < EXACT_FROM { coarsened(&exact, points.len()) } else { exact };
    // Unlike eigenvectors, this factor holds nothing that the covariance does not.
    let factor = covariance.cholesky()?.unpack();
    // Rounding hides the last bits, in which machines differ; adding zero turns -0 into 0.
    let rounded = |number: f64| (number * 1e7).round() / 1e7 + 0.0;
    let factor = factor.transpose().map(rounded).into();
    Some(Cluster {
        id,
        size: points.len() as u32,
        mean: mean.map(rounded).into(),
        factor,
        counts: Vec::new(),
    })
}

/// Keeps the axes that are wider than chance allows, as many as the size affords, and levels the rest.
fn coarsened(covariance: &Square, people: usize) -> Square {
    let axes = principal_axes(covariance);
    let level =
        |kept: usize| axes[kept..].iter().map(|axis| axis.0).sum::<f64>() / (COMPONENTS - kept) as f64;
    // An axis that is wide by chance points at the very people who made it so. The square is the
    // Marchenko-Pastur edge.
    let widest_by_chance = 1.3 * (1.0 + (COMPONENTS as f64 / people as f64).sqrt()).powi(2);
    let numbers = |kept: usize| COMPONENTS + 1 + (0..kept).map(|axis| COMPONENTS - axis).sum::<usize>();
    let kept = (1..COMPONENTS)
        .filter(|&kept| numbers(kept) as f64 <= NUMBERS_PER_PERSON * people as f64)
        .rfind(|&kept| axes[kept - 1].0 > widest_by_chance * level(kept))
        .unwrap_or(0);
    let spikes =
        axes[..kept].iter().map(|(variance, axis)| (variance - level(kept)) * axis * axis.transpose());
    spikes.sum::<Square>() + Square::identity() * level(kept)
}

#[cfg(all(test, feature = "native"))]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
    use rand_distr::StandardNormal;

    use super::*;

    /// Of the likelihood ratio between the published and the true Gaussian, which the tester knows.
    fn membership_auc(people: usize, spread: Point, publish: impl Fn(&[Point]) -> (Point, Square)) -> f64 {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(people as u64);
        let mut scores = Vec::new();
        for _ in 0..20_000 / people {
            let points: Vec<Point> = (0..2 * people)
                .map(|_| spread.map(|scale| scale * rng.sample::<f64, _>(StandardNormal)))
                .collect();
            let (mean, covariance) = publish(&points[..people]);
            let precision = covariance.try_inverse().unwrap();
            for (index, point) in points.iter().enumerate() {
                let published =
                    (point - mean).dot(&(precision * (point - mean))) + covariance.determinant().ln();
                scores.push((point.component_div(&spread).norm_squared() - published, index < people));
            }
        }
        scores.sort_by(|a, b| a.0.total_cmp(&b.0));
        let members = scores.len() as f64 / 2.0;
        let ranks: usize = scores.iter().enumerate().filter(|(_, score)| score.1).map(|(rank, _)| rank).sum();
        (ranks as f64 - members * (members - 1.0) / 2.0) / (members * members)
    }

    #[test]
    fn a_membership_test_stays_under_an_auc_of_three_quarters() {
        let round = Point::repeat(1.0);
        let admixed = Point::from_fn(|k, _| [6.0, 3.0, 2.0].get(k).copied().unwrap_or(1.0));
        let published = |points: &[Point]| {
            describe(1, points).map(|cluster| (cluster.mean(), cluster.covariance())).unwrap()
        };
        assert!(membership_auc(20, round, moments) > 0.9);
        for people in [20, 30, 43, 60, 99, 100, 200] {
            for spread in [round, admixed] {
                let auc = membership_auc(people, spread, published);
                assert!(auc < 0.75, "{people} people: {auc}");
            }
        }
    }

    #[test]
    fn a_real_cline_survives_coarsening() {
        let axis = Point::repeat(0.1f64.sqrt());
        let covariance = Square::identity() + 20.0 * axis * axis.transpose();
        assert!((coarsened(&covariance, 40) - covariance).norm() < 1e-9);
        assert!((coarsened(&covariance, 20) - 3.0 * Square::identity()).norm() < 1e-9);
    }
}
