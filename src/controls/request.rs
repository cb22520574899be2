//! Whether a summary belongs to a pool, and what it asks of it.

use std::collections::HashMap;

use crate::formats::pool::Pool;
use crate::formats::summary::{Cluster, Summary};
use crate::linalg::{COMPONENTS, Point, Square, principal_axes, pseudo_inverse};
use crate::{Error, Result};

const OTHER_BASIS: &str =
    "belongs to another basis than this pool's; run `cases prepare` with the pool's basis.tsv";
/// A pool that adopted a basis may lack a few of its sites. More would place the controls with other noise.
const MIN_SHARED_SITES: f64 = 0.9;
/// A mean and the counts beside it differ only by imputed calls: by far less than one standard deviation.
const MAX_MEAN_GAP: f64 = 1.0;
/// SCoRe's summaries give the exact covariance however few the cases, whose narrow axes are then too narrow.
const SHRUNK_BELOW: u32 = 80;

/// Refuses a summary that [`select`](super::select) would refuse as wrong, without the work of selecting.
pub fn check(pool: &Pool, summary: &Summary, file: &str) -> Result<()> {
    Request::new(pool, summary).map(drop).map_err(|cause| Error::in_file(file, cause))
}

pub struct Request {
    /// Each site's index in the summary and in the basis.
    pub sites: Vec<(usize, usize)>,
    pub tier: usize,
    /// For each cluster, what turns its Gaussian into the standard one.
    pub whiteners: Vec<Square>,
}

impl Request {
    pub fn new(pool: &Pool, summary: &Summary) -> Result<Self, String> {
        summary.check()?;
        let manifest = &pool.manifest;
        if summary.basis.is_some_and(|basis| basis != manifest.basis && Some(basis) != manifest.adopted) {
            return Err(OTHER_BASIS.to_owned());
        }
        let indices: HashMap<_, usize> = pool.basis.sites.iter().map(|site| &site.variant).zip(0..).collect();
        let listed = summary.variants.iter().enumerate();
        let sites: Vec<_> =
            listed.filter_map(|(listed, variant)| Some((listed, *indices.get(variant)?))).collect();
        let may_lack_sites = manifest.adopted.is_some() && summary.basis != Some(manifest.basis);
        if let Some(variant) =
            summary.variants.iter().find(|variant| !may_lack_sites && !indices.contains_key(variant))
        {
            return Err(format!("{variant} is not a site of the basis"));
        }
        if (sites.len() as f64) < MIN_SHARED_SITES * summary.variants.len() as f64 {
            return Err(format!(
                "the pool has only {} of its {} sites; run `cases prepare` with the pool's basis.tsv, which lists those",
                sites.len(),
                summary.variants.len()
            ));
        }
        if summary.platform.as_ref().is_some_and(|platform| !platform.fits(&pool.basis)) {
            return Err("its platform vectors belong to other probes than this pool's".to_owned());
        }
        let whiteners = summary.clusters.iter().map(whitener).collect::<Result<_, _>>()?;
        let request = Self { sites, tier: pool.basis.tier(summary.filters)?, whiteners };
        request.check_counts(pool, summary).map(|()| request)
    }

    /// A summary with counts names no basis, but its means show which one placed the cases.
    fn check_counts(&self, pool: &Pool, summary: &Summary) -> Result<(), String> {
        let sites = || self.sites.iter().map(|&(listed, site)| (listed, &pool.basis.sites[site]));
        for (cluster, whitener) in
            summary.clusters.iter().zip(&self.whiteners).filter(|pair| !pair.0.counts.is_empty())
        {
            let weights = pseudo_inverse(&sites().map(|(_, site)| site.loadings).collect::<Vec<_>>());
            let called = sites()
                .zip(weights.unwrap_or_default())
                .filter(|((listed, _), _)| cluster.counts[*listed].people() > 0);
            let mean: Point = called
                .map(|((listed, site), weight)| {
                    weight * (2.0 * cluster.counts[listed].frequency() - site.mean)
                })
                .sum();
            if (whitener * (mean - cluster.mean())).norm() > MAX_MEAN_GAP {
                return Err(format!(
                    "the mean of cluster {} is not that of its counts, so it {OTHER_BASIS}",
                    cluster.id
                ));
            }
        }
        Ok(())
    }
}

fn whitener(cluster: &Cluster) -> Result<Square, String> {
    let mut covariance = cluster.covariance();
    if !cluster.counts.is_empty() && cluster.size < SHRUNK_BELOW {
        let share = COMPONENTS as f64 / f64::from(cluster.size);
        covariance = (1.0 - share) * covariance
            + share * principal_axes(&covariance)[COMPONENTS / 2].0 * Square::identity();
    }
    let whitener = covariance.cholesky().and_then(|factor| factor.unpack().try_inverse());
    whitener.ok_or_else(|| format!("cluster {} has a singular covariance", cluster.id))
}
