//! From a reviewed cohort to the summary and the local record.

use super::clusters::Cluster;
use super::cohort::Cohort;
use super::disclosure::{SiteRule, describe};
use super::review::Review;
use super::scan::{Presence, counted};
use crate::formats::basis::Basis;
use crate::formats::local::{self, Dropped, LocalRecord, Tree};
use crate::formats::stamp::Fingerprint;
use crate::formats::summary::Summary;
use crate::genome::{Counts, bits};
use crate::linalg::{Point, moments};
use crate::{Error, Result};

const FEW_SITES: usize = 500;

/// What a summary tells beyond the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sharing {}

pub struct Prepared {
    pub summary: Summary,
    /// The text of `cases.yaml`.
    pub yaml: String,
    pub local: LocalRecord,
}

impl Cohort {
    /// `review` is one of this cohort.
    pub fn prepare(&self, review: &Review, _sharing: Sharing) -> Result<Prepared> {
        let clusters: Vec<&Cluster> =
            review.clusters.list().iter().filter(|cluster| !cluster.is_excluded).collect();
        let in_use = |id| clusters.iter().any(|cluster| cluster.id == id).then_some(Tree::Cluster(id));
        let tree = review
            .clusters
            .tree()
            .rebuilt(&in_use)
            .ok_or_else(|| Error::analysis("every cluster is excluded"))?;
        let sites = self.listed_sites(review, &clusters)?;
        let points = review.genotypes.project(&self.basis, &sites)?;
        let points_of =
            |members: &[usize]| members.iter().map(|&person| points[person]).collect::<Vec<Point>>();
        let counts_of = |members: &[usize]| -> Vec<Counts> {
            let mask = bits::from_members(self.names.len(), members.iter().copied());
            sites.iter().map(|&site| review.genotypes.rows[site].count(&mask, members.len() as u32)).collect()
        };
        let members: Vec<usize> =
            clusters.iter().flat_map(|cluster| cluster.members.iter().copied()).collect();

        let described = clusters.iter().map(|cluster| describe(cluster.id, &points_of(&cluster.members)));
        let summary = Summary {
            basis: self.basis.fingerprint(),
            filters: review.thresholds.filters,
            clusters: (described.collect::<Option<_>>())
                .ok_or_else(|| self.error("its people's genotypes are nearly the same; are they copies?"))?,
            variants: sites.iter().map(|&site| self.basis.sites[site].variant.clone()).collect(),
        };
        summary.check().map_err(|cause| self.error(cause))?;
        let yaml = summary.to_yaml();

        let named = |cluster: &&Cluster| local::Cluster {
            id: cluster.id,
            name: cluster.name.clone(),
            members: cluster.members.iter().map(|&person| self.names[person].clone()).collect(),
        };
        let local = LocalRecord {
            basis: self.basis.fingerprint(),
            summary: summary.fingerprint(),
            cohort: cohort_fingerprint(counts_of(&members)),
            filters: review.thresholds.filters,
            missing_as_reference: self.coverage.missing_as_reference,
            regions: self.coverage.regions.clone(),
            clusters: clusters.iter().map(named).collect(),
            tree,
            dropped: dropped(review),
            notes: self.notes(review, members.len(), sites.len()),
            variants: summary.variants.clone(),
        };
        Ok(Prepared { summary, yaml, local })
    }

    /// The sites whose place on the list shows the cases' coverage and nothing of their genotypes.
    fn listed_sites(&self, review: &Review, clusters: &[&Cluster]) -> Result<Vec<usize>> {
        let centre = |cluster: &&Cluster| {
            (moments(&review.clusters.points_of(&cluster.members)).0, cluster.members.len())
        };
        let rule = SiteRule::new(clusters.iter().map(centre), self.basis.sites.len());
        let mut sites = review.sites.clone();
        sites.retain(|&site| match (self.scan.presence[site], &self.basis.sites[site]) {
            // Cases who were sequenced at so common a site would have given it a record.
            (Presence::Assumed, site) => !rule.admits(site, false),
            (presence, site) => self.states_coverage || rule.admits(site, presence == Presence::Swapped),
        });
        if sites.len() < Basis::MIN_SITES {
            return Err(self.too_few_sites(review.sites.len(), sites.len()));
        }
        Ok(sites)
    }

    fn notes(&self, review: &Review, cases: usize, sites: usize) -> Vec<String> {
        let mut notes = vec![
            format!("Cases used: {cases} of {}", self.names.len()),
            format!("Matching sites used: {sites} of {}", self.basis.sites.len()),
        ];
        notes.extend(review.clusters.list().iter().map(|Cluster { id, members, is_excluded, .. }| {
            format!("Cluster {id}: {} cases{}", members.len(), if *is_excluded { ", excluded" } else { "" })
        }));
        notes.extend(review.notes.iter().cloned());
        let unlisted = match self.states_coverage {
            true => "Sites read as 0/0 but too common to lack a record, skipped",
            false => "Sites too rare in such cases to be listed safely, skipped",
        };
        notes.extend(counted([((review.sites.len() - sites) as u64, unlisted)]));
        if sites < FEW_SITES {
            notes.push(format!("Warning: with fewer than {FEW_SITES} sites, ancestry is measured roughly"));
        }
        notes
    }
}

fn dropped(review: &Review) -> Vec<Dropped> {
    let mut reasons: Vec<_> =
        review.people.iter().map(|person| person.dropped.as_ref().map(ToString::to_string)).collect();
    for cluster in review.clusters.list().iter().filter(|cluster| cluster.is_excluded) {
        cluster
            .members
            .iter()
            .for_each(|&person| reasons[person] = Some(format!("{} was excluded", cluster.name)));
    }
    let entries = review.people.iter().zip(reasons);
    entries
        .filter_map(|(person, reason)| Some(Dropped { person: person.name.clone(), reason: reason? }))
        .collect()
}

/// Of all clusters' counts together, at each matching site in use.
pub fn cohort_fingerprint(counts: impl IntoIterator<Item = Counts>) -> Fingerprint {
    Fingerprint::of(counts.into_iter().flat_map(|counts| counts.0.map(u32::to_le_bytes)))
}
