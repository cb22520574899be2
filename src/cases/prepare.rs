//! From a reviewed cohort to the summary and the local record.

use super::clusters::Cluster;
use super::cohort::Cohort;
use super::disclosure::{SiteRule, describe};
use super::findings::{Presence, counted};
use super::review::Review;
use crate::formats::basis::Basis;
use crate::formats::local::{self, Dropped, LocalRecord, Tree};
use crate::formats::score;
use crate::formats::stamp::Fingerprint;
use crate::formats::summary::{Filters, Platform, Summary};
use crate::genome::{Counts, Dosages, bits};
use crate::linalg::{Point, moments};
use crate::stats::platform::Patterns;
use crate::{Error, Result};

const FEW_SITES: usize = 500;

/// What a summary tells beyond the default.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sharing {
    /// SCoRe's own format, whose genotype counts show who is among the cases.
    pub counts: bool,
    /// Where the cases have calls, so that the controls come from their sequencing platform.
    pub platform: bool,
}

pub struct Prepared {
    pub summary: Summary,
    /// The text of `cases.yaml`.
    pub yaml: String,
    pub local: LocalRecord,
}

impl Cohort {
    /// `review` is one of this cohort.
    pub fn prepare(&self, review: &Review, sharing: Sharing) -> Result<Prepared> {
        let clusters: Vec<&Cluster> =
            review.clusters.list().iter().filter(|cluster| !cluster.is_excluded).collect();
        // SCoRe's format numbers its clusters without gaps.
        let number = |index: usize| if sharing.counts { index as u32 + 1 } else { clusters[index].id };
        let in_use = |id| {
            clusters.iter().position(|cluster| cluster.id == id).map(|index| Tree::Cluster(number(index)))
        };
        let tree = review
            .clusters
            .tree()
            .rebuilt(&in_use)
            .ok_or_else(|| Error::analysis("every cluster is excluded"))?;
        let sites = self.listed_sites(review, &clusters, sharing)?;
        let used =
            Vec::from_iter(sites.iter().copied().filter(|site| review.sites.binary_search(site).is_ok()));
        let points = review.genotypes.project(&self.basis, &used)?;
        let points_of =
            |members: &[usize]| members.iter().map(|&person| points[person]).collect::<Vec<Point>>();
        let counts_of = |members: &[usize]| -> Vec<Counts> {
            let mask = bits::from_members(self.names.len(), members.iter().copied());
            sites.iter().map(|&site| review.genotypes.rows[site].count(&mask, members.len() as u32)).collect()
        };
        let members: Vec<usize> =
            clusters.iter().flat_map(|cluster| cluster.members.iter().copied()).collect();

        let variants: Vec<_> = sites.iter().map(|&site| self.basis.sites[site].variant.clone()).collect();
        let filters = review.thresholds.filters;
        let summary;
        let yaml = if sharing.counts {
            if sharing.platform || !self.basis.tiers.is_empty() && filters.tier() != Filters::DEFAULT.tier() {
                return Err(Error::analysis(
                    "SCoRe's format has no place for a platform, or for other limits on DP and GQ",
                ));
            }
            let yaml = score::write(&tree, &variants, |leaves| {
                let members: Vec<usize> =
                    leaves.iter().flat_map(|&id| clusters[id as usize - 1].members.clone()).collect();
                (points_of(&members), counts_of(&members))
            });
            summary = Summary::read(&format!("the summary of {}", self.file), yaml.as_bytes())?;
            yaml
        } else {
            let described = clusters.iter().map(|cluster| describe(cluster.id, &points_of(&cluster.members)));
            let copies = || self.error("its people's genotypes are nearly the same; are they copies?");
            summary = Summary {
                basis: Some(self.basis.fingerprint()),
                filters,
                clusters: described.collect::<Option<_>>().ok_or_else(copies)?,
                platform: sharing.platform.then(|| self.platform(review, &members)).transpose()?,
                variants,
            };
            summary.check().map_err(|cause| self.error(cause))?;
            summary.to_yaml()
        };

        let named = |(index, cluster): (usize, &&Cluster)| local::Cluster {
            id: number(index),
            name: cluster.name.clone(),
            members: cluster.members.iter().map(|&person| self.names[person].clone()).collect(),
        };
        let local = LocalRecord {
            basis: self.basis.fingerprint(),
            summary: summary.fingerprint(),
            cohort: cohort_fingerprint(counts_of(&members)),
            filters,
            missing_as_reference: self.coverage.missing_as_reference,
            regions: self.coverage.regions.clone(),
            clusters: clusters.iter().enumerate().map(named).collect(),
            tree,
            dropped: dropped(review),
            notes: self.notes(review, members.len(), used.len(), sites.len()),
            variants: summary.variants.clone(),
        };
        Ok(Prepared { summary, yaml, local })
    }

    fn platform(&self, review: &Review, members: &[usize]) -> Result<Platform> {
        /// Of the first vector's squared singular value. A weaker vector describes noise, or a few people.
        const MIN_SHARE: f64 = 0.03;
        if self.basis.probes.is_empty() {
            return Err(Error::analysis(
                "the basis lists no probes, so its pool cannot be matched by platform",
            ));
        }
        // A probe is common, so one without a record was not sequenced.
        let (everyone, first) = (self.names.len(), self.basis.sites.len());
        let uncalled = Dosages::uncalled(everyone);
        let probes = review.genotypes.rows.iter().zip(&self.scan.presence).skip(first);
        let patterns = Patterns::new(
            probes.map(|(row, &found)| if found > Presence::Assumed { row } else { &uncalled }),
            everyone,
        );
        let pairs = patterns
            .singular_vectors(&bits::from_members(everyone, members.iter().copied()), Platform::MAX_VECTORS);
        let strong = pairs.iter().filter(|(square, _)| *square >= MIN_SHARE * pairs[0].0);
        let vectors =
            strong.map(|(_, vector)| vector.iter().map(|x| (x * 100.0).round() / 100.0 + 0.0).collect());
        Ok(Platform { probes: self.basis.probe_fingerprint(), vectors: vectors.collect() })
    }

    /// The sites whose place on the list shows the cases' coverage and nothing of their genotypes.
    fn listed_sites(&self, review: &Review, clusters: &[&Cluster], sharing: Sharing) -> Result<Vec<usize>> {
        let centre = |cluster: &&Cluster| {
            (moments(&review.clusters.points_of(&cluster.members)).0, cluster.members.len())
        };
        let rule = SiteRule::new(clusters.iter().map(centre), self.basis.sites.len());
        let mut sites = review.sites.clone();
        sites.retain(|&site| match (self.scan.presence[site], &self.basis.sites[site]) {
            // Cases who were sequenced at so common a site would have given it a record.
            (presence, site) if presence.is_inferred() => self.states_coverage && !rule.admits(site, false),
            // Only a record shows the swap, so the site would be treated otherwise without a carrier.
            (Presence::Swapped, site) => rule.admits(site, true),
            (_, site) => self.states_coverage || rule.admits(site, false),
        });
        if sites.len() < Basis::MIN_SITES {
            return Err(self.too_few_sites(review.sites.len(), sites.len()));
        }
        // Inside regions, a site can fail only if someone's ALT gave it a record. Where that is not a given,
        // a gap in the list would show a carrier, so the site stays on it, unused. Counts show carriers anyway.
        if self.coverage.regions.is_some() && !self.scan.is_all_gvcf() && !sharing.counts {
            let is_hidden = |&index: &usize| {
                let site = &self.basis.sites[index];
                self.scan.presence[index] > Presence::Outside
                    && self.scan.chromosomes.contains(&site.variant.chromosome)
                    && review.sites.binary_search(&index).is_err()
                    && !rule.admits(site, false)
            };
            sites.extend((0..self.basis.sites.len()).filter(is_hidden));
            sites.sort_unstable();
        }
        Ok(sites)
    }

    fn notes(&self, review: &Review, cases: usize, sites: usize, listed: usize) -> Vec<String> {
        let mut notes = vec![
            format!("Cases used: {cases} of {}", self.names.len()),
            format!("Matching sites used: {sites} of {}", self.basis.sites.len()),
        ];
        notes.extend(review.clusters.list().iter().map(|Cluster { id, members, is_excluded, .. }| {
            format!("Cluster {id}: {} cases{}", members.len(), if *is_excluded { ", excluded" } else { "" })
        }));
        notes.extend(review.notes.iter().cloned());
        let unlisted = match self.states_coverage {
            true => "Sites too common to lack a record, or swapped and too rare to be listed safely, skipped",
            false => "Sites too rare in such cases to be listed safely, skipped",
        };
        notes.extend(counted([
            ((review.sites.len() - sites) as u64, unlisted),
            (
                (listed - sites) as u64,
                "Skipped sites that are still listed, since a gap would show a carrier",
            ),
        ]));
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
