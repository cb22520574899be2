//! From a summary to each cluster's nested sets of controls.

use std::collections::HashMap;

use super::ladder::{self, MIN_SET};
use super::{greedy, placement};
use crate::formats::controls::{self, Manifest};
use crate::formats::pool::Pool;
use crate::formats::summary::Summary;
use crate::linalg::Point;
use crate::{Error, Result};

/// A cell is admitted if its median squared Mahalanobis distance is within this. A case's is about 10.
const MAX_DISTANCE: f64 = 60.0;

/// Only [`select`] makes one, so nothing is released but unions of whole cells.
pub struct Selection {
    pub(super) manifest: Manifest,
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
    summary.check().map_err(|cause| Error::in_file(file, cause))?;
    let sites = sites_in_use(pool, summary).map_err(|cause| Error::in_file(file, cause))?;
    let points =
        placement::place(&pool.basis, &pool.dosages, &pool.fold_loadings, &sites, pool.manifest.people)?;
    let mut whiteners = Vec::new();
    for cluster in &summary.clusters {
        let whitener = cluster.covariance().cholesky().and_then(|factor| factor.unpack().try_inverse());
        let singular = || Error::in_file(file, format!("cluster {} has a singular covariance", cluster.id));
        whiteners.push((cluster.mean(), whitener.ok_or_else(singular)?));
    }

    // A cell serves only its nearest cluster, so the clusters' controls are distinct.
    let mut admitted = vec![(Vec::new(), Vec::new()); whiteners.len()];
    for cell in &pool.manifest.cells {
        let views = whiteners.iter().map(|(mean, whitener)| {
            let whitened: Vec<Point> =
                cell.iter().map(|&person| whitener * (points[person] - mean)).collect();
            (median_distance(&whitened), whitened)
        });
        let nearest = views.enumerate().min_by(|a, b| a.1.0.total_cmp(&b.1.0));
        if let Some((cluster, (_, whitened))) = nearest.filter(|(_, (distance, _))| *distance <= MAX_DISTANCE)
        {
            admitted[cluster].0.push(cell.as_slice());
            admitted[cluster].1.push(whitened);
        }
    }

    let (mut clusters, mut people) = (Vec::new(), Vec::new());
    for (cluster, (cells, whitened)) in summary.clusters.iter().zip(admitted) {
        let ordered: Vec<&[usize]> = greedy::order(&whitened).into_iter().map(|index| cells[index]).collect();
        let steps = ladder::steps(&ordered, &points, cluster, &pool.basis);
        clusters.push(controls::Cluster { id: cluster.id, sets: ladder::sets(&steps) });
        people.push(ordered.concat());
    }
    if clusters.iter().all(|cluster| cluster.sets.is_empty()) {
        // How many are near stays untold: as a summary is moved about, that number would map the cells.
        return Err(Error::NoControls(format!(
            "fewer than {MIN_SET} of the pool's people are near the cases of {file}. \
             The pool lacks their ancestry; try a pool that has it"
        )));
    }
    let manifest = Manifest {
        basis: summary.basis,
        summary: summary.fingerprint(),
        min_count: pool.manifest.min_count,
        clusters,
    };
    Ok(Selection { manifest, people })
}

fn sites_in_use(pool: &Pool, summary: &Summary) -> Result<Vec<usize>, String> {
    if summary.basis != pool.manifest.basis {
        return Err(
            "belongs to another basis than this pool's; run `cases prepare` with the pool's basis.tsv"
                .to_owned(),
        );
    }
    let indices: HashMap<_, usize> = pool.basis.sites.iter().map(|site| &site.variant).zip(0..).collect();
    let index = |variant| {
        indices.get(variant).copied().ok_or_else(|| format!("{variant} is not a site of the basis"))
    };
    summary.variants.iter().map(index).collect()
}

fn median_distance(whitened: &[Point]) -> f64 {
    let mut distances: Vec<f64> = whitened.iter().map(Point::norm_squared).collect();
    distances.sort_by(f64::total_cmp);
    (distances[(distances.len() - 1) / 2] + distances[distances.len() / 2]) / 2.0
}
