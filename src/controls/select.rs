//! From a summary to each cluster's nested sets of controls.

use rayon::prelude::*;

use super::ladder::{self, MIN_SET};
use super::objective::{Objective, Sums};
use super::request::Request;
use super::{placement, search};
use crate::formats::controls::{self, Manifest};
use crate::formats::pool::Pool;
use crate::formats::summary::{Cluster, Summary};
use crate::genome::bits;
use crate::linalg::Point;
use crate::stats::inflation::{Inflation, Limits, common_chi_square};
use crate::stats::platform::Patterns;
use crate::stats::trend::Stratum;
use crate::{Error, Result};

/// A cluster needs a set's worth of people in cells whose median squared Mahalanobis distance is within this.
/// A case's is about 10.
const NEAR: f64 = 60.0;
/// Then cells are admitted up to here, which reaches the source populations of admixed cases. Those balance
/// each other.
const MAX_DISTANCE: f64 = 120.0;

/// Only [`select`] makes one, so nothing is released but unions of whole cells.
pub struct Selection {
    pub(super) manifest: Manifest,
    /// The index of the pool's tier.
    pub(super) tier: usize,
    /// For each cluster, its controls in the order in which its sets take them.
    pub(super) people: Vec<Vec<usize>>,
}

impl Selection {
    pub fn clusters(&self) -> &[controls::Cluster] {
        &self.manifest.clusters
    }
}

/// `file` names the summary in error messages.
pub fn select(pool: &Pool, summary: &Summary, file: &str) -> Result<Selection> {
    let request = Request::new(pool, summary).map_err(|cause| Error::in_file(file, cause))?;
    let sites: Vec<usize> = request.sites.iter().map(|&(_, site)| site).collect();
    let points =
        placement::place(&pool.basis, &pool.dosages, &pool.fold_loadings, &sites, pool.manifest.people)?;
    let on_platform = (summary.platform.as_ref())
        .map(|platform| Patterns::new(&pool.probes, pool.manifest.people).nearest(&platform.vectors));
    let is_on_platform = |cell: &&Vec<usize>| {
        on_platform
            .as_ref()
            .is_none_or(|is_near| 2 * cell.iter().filter(|&&person| is_near[person]).count() > cell.len())
    };

    // A cell serves only its nearest cluster, so the clusters' controls are distinct.
    let mut admitted = vec![Vec::new(); summary.clusters.len()];
    for cell in pool.manifest.cells.iter().filter(is_on_platform) {
        let views = request.whiteners.iter().zip(&summary.clusters).map(|(whitener, cluster)| {
            let whitened: Vec<Point> =
                cell.iter().map(|&person| whitener * (points[person] - cluster.mean())).collect();
            (median_distance(&whitened), whitened)
        });
        let nearest = views.enumerate().min_by(|a, b| a.1.0.total_cmp(&b.1.0));
        if let Some((cluster, (_, whitened))) = nearest.filter(|(_, (distance, _))| *distance <= MAX_DISTANCE)
        {
            admitted[cluster].push((cell.as_slice(), whitened));
        }
    }

    for cells in &mut admitted {
        let near = cells.iter().filter(|(_, whitened)| median_distance(whitened) <= NEAR);
        if near.map(|(cell, _)| cell.len()).sum::<usize>() < MIN_SET {
            cells.clear();
        }
    }

    let (mut clusters, mut people) = (Vec::new(), Vec::new());
    for (cluster, cells) in summary.clusters.iter().zip(admitted) {
        let (order, mut sets) =
            arrange(&cells, |ordered| ladder::steps(ordered, &points, cluster, &pool.basis));
        if !cluster.counts.is_empty() {
            sets.truncate(choose(pool, &request, cluster, &order, &sets).map_or(0, |chosen| chosen + 1));
        }
        clusters.push(controls::Cluster { id: cluster.id, sets });
        people.push(order);
    }
    if clusters.iter().all(|cluster| cluster.sets.is_empty()) {
        // How many are near stays untold: as a summary is moved about, that number would map the cells.
        let lack = if on_platform.is_some() {
            "ancestry on their platform; try without --platform, or"
        } else {
            "ancestry; try"
        };
        return Err(Error::NoControls(format!(
            "fewer than {MIN_SET} of the pool's people are near the cases of {file}, in any of its clusters {:?}. \
             The pool lacks their {lack} a pool that has it",
            clusters.iter().map(|cluster| cluster.id).collect::<Vec<_>>()
        )));
    }
    let manifest = Manifest {
        basis: summary.basis,
        summary: summary.fingerprint(),
        min_count: pool.manifest.min_count,
        tier: pool.manifest.tiers.get(request.tier).copied(),
        is_annotated: pool.manifest.is_annotated,
        lacks_indels: pool.manifest.lacks_indels,
        clusters,
    };
    Ok(Selection { manifest, tier: request.tier, people })
}

/// The people of `cells`, each of which comes with its whitened points, in order, and the sizes of the sets.
fn arrange(
    cells: &[(&[usize], Vec<Point>)],
    steps_of: impl Fn(&[&[usize]]) -> Vec<ladder::Step>,
) -> (Vec<usize>, Vec<u32>) {
    let objective = Objective::new();
    let sums: Vec<Sums> = cells.par_iter().map(|(_, whitened)| objective.sums(whitened)).collect();
    let members = |order: &[usize]| order.iter().map(|&cell| cells[cell].0).collect::<Vec<_>>();
    let mut order = search::greedy(&sums);
    let steps = steps_of(&members(&order));
    let sets = ladder::sets(&steps);
    // Each set is annealed within the next larger one, which keeps them nested.
    let mut outer = order.len();
    for &size in sets.iter().rev() {
        let inside = steps.partition_point(|step| step.size <= size as usize);
        let mut annealed = order.clone();
        search::anneal(&sums, &mut annealed[..outer], inside);
        let excess = |order: &[usize]| steps_of(&members(&order[..inside]))[inside - 1].excess;
        if excess(&annealed) <= excess(&order) {
            order = annealed;
        }
        outer = inside;
    }
    (members(&order).concat(), sets)
}

/// The clinic's choice, made here on the matching sites from a summary with counts.
fn choose(pool: &Pool, request: &Request, cluster: &Cluster, order: &[usize], sets: &[u32]) -> Option<usize> {
    let inflation = |&size: &u32| {
        let members = bits::from_members(pool.manifest.people, order[..size as usize].iter().copied());
        let strata = request.sites.iter().map(|&(listed, site)| Stratum {
            cases: cluster.counts[listed],
            controls: pool.dosages[site].count(&members, size),
        });
        let called = strata.filter(|stratum| stratum.cases.people() > 0 && stratum.controls.people() > 0);
        Inflation::of(called.filter_map(|stratum| common_chi_square(&[stratum])).collect())
    };
    Limits::DEFAULT.choose(&sets.iter().map_while(inflation).collect::<Vec<_>>())
}

fn median_distance(whitened: &[Point]) -> f64 {
    let mut distances: Vec<f64> = whitened.iter().map(Point::norm_squared).collect();
    distances.sort_by(f64::total_cmp);
    (distances[(distances.len() - 1) / 2] + distances[distances.len() / 2]) / 2.0
}
