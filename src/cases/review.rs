//! Quality control and clustering of a [`Cohort`] under given thresholds.

use serde::{Deserialize, Serialize};

use super::clusters::Clusters;
use super::cohort::Cohort;
use super::findings::{Presence, counted};
use super::impute::impute;
use super::quality::{Passed, by_call_rate};
use crate::formats::basis::Basis;
use crate::formats::summary::{Cluster, Filters};
use crate::formats::vcf::below_limits;
use crate::genome::{Dosages, bits};
use crate::linalg::{COMPONENTS, Point, pseudo_inverse};
use crate::simd::Simd;
use crate::stats::kinship::{Profiles, Relative, SECOND_DEGREE};
use crate::{Error, Result};

/// With fewer sites, chance hides many relatives of the second degree.
const SITES_FOR_SECOND_DEGREE: usize = 1_500;
const DUPLICATE: f64 = 0.354;

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Thresholds {
    pub filters: Filters,
    /// Of two people with a higher kinship, one is dropped. 0.5 keeps everyone.
    pub max_kinship: f64,
    /// How many standard deviations from their cluster make people outliers.
    pub outlier_sd: f64,
}

impl Thresholds {
    pub const DEFAULT: Self = Self { filters: Filters::DEFAULT, max_kinship: SECOND_DEGREE, outlier_sd: 8.0 };
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Person {
    pub name: String,
    /// At the sites that passed.
    pub call_rate: f64,
    /// On the basis's components, for plots. They are rough where the call rate is low.
    pub coordinates: [f64; COMPONENTS],
    pub dropped: Option<Reason>,
}

/// Why someone is in no cluster.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Reason {
    CallRate,
    Heterozygosity,
    Relative { of: String, kinship: f64 },
    Outlier,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::CallRate => f.pad("too few calls"),
            Self::Heterozygosity => f.pad("too many heterozygous calls, as in mixed DNA"),
            Self::Relative { of, kinship } => {
                let relation = if *kinship > DUPLICATE { "duplicate or twin" } else { "close relative" };
                write!(f, "{relation} of {of} (kinship {kinship:.2})")
            }
            Self::Outlier => f.pad("ancestry far from the others, and shared by too few for a cluster"),
        }
    }
}

/// What the user sees and edits before anything is shared. It names people, so it stays at the clinic.
#[derive(Serialize)]
pub struct Review {
    pub thresholds: Thresholds,
    /// In the order of their names.
    pub people: Vec<Person>,
    pub clusters: Clusters,
    /// What was skipped or filled in.
    pub notes: Vec<String>,
    #[serde(skip)]
    pub(super) genotypes: Genotypes,
    /// The sites that reach the call rate.
    #[serde(skip)]
    pub(super) sites: Vec<usize>,
}

/// By site of the basis.
pub(super) struct Genotypes {
    pub rows: Vec<Dosages>,
    /// People without a call, and the dosage that places them.
    filled: Vec<Vec<(usize, f64)>>,
    people: usize,
}

impl Cohort {
    /// Takes a fraction of a second for hundreds of cases, and does not read the files again.
    pub fn review(&self, thresholds: Thresholds, simd: Simd) -> Result<Review> {
        let (filters, everyone) = (thresholds.filters, self.names.len());
        self.basis.tier(filters).map_err(Error::analysis)?;
        let (rows, low_calls) = self.filtered(filters);
        let found: Vec<usize> =
            (0..self.basis.sites.len()).filter(|&site| self.scan.presence[site].has_calls()).collect();
        let Passed { people: mut kept, sites } =
            by_call_rate(&rows, found.clone(), everyone, filters.min_call_rate);
        // Sites without a record join later, once the cases' ancestry shows that their absence is believable.
        let mut recorded = sites.clone();
        recorded.retain(|&site| self.scan.presence[site] != Presence::Assumed);
        recorded.sort_by_key(|&site| &self.basis.sites[site].variant);
        if recorded.len() < Basis::MIN_SITES {
            return Err(self.too_few_sites(recorded.len(), recorded.len()));
        }

        let used: Vec<Dosages> = recorded.iter().map(|&site| rows[site].clone()).collect();
        let mut reasons = vec![Some(Reason::CallRate); everyone];
        kept.iter().for_each(|&person| reasons[person] = None);
        let profiles = Profiles::new(&used, everyone);
        profiles
            .too_heterozygous(&kept)
            .into_iter()
            .for_each(|person| reasons[person] = Some(Reason::Heterozygosity));
        kept.retain(|&person| reasons[person].is_none());
        for Relative { person, of, kinship } in profiles.relatives(&kept, thresholds.max_kinship, simd) {
            reasons[person] = Some(Reason::Relative { of: self.names[of].clone(), kinship });
        }
        kept.retain(|&person| reasons[person].is_none());
        if kept.len() < Cluster::MIN_SIZE {
            return Err(self.error(format!(
                "only {} of its {everyone} people pass quality control, and a summary needs {}. {}",
                kept.len(),
                Cluster::MIN_SIZE,
                dropped_notes(&reasons, filters).join(". ")
            )));
        }

        let mut genotypes = Genotypes::with_means(rows, &self.basis, everyone);
        let rough = genotypes.project(&self.basis, &recorded)?;
        recorded
            .iter()
            .zip(impute(&used, &rough, simd))
            .for_each(|(&site, filled)| genotypes.filled[site] = filled);
        let points = genotypes.project(&self.basis, &recorded)?;
        let (clusters, outliers) =
            Clusters::find(points.clone(), kept, &self.basis.metric(), thresholds.outlier_sd);
        outliers.into_iter().for_each(|person| reasons[person] = Some(Reason::Outlier));

        let mut uncalled = vec![0u32; everyone];
        recorded
            .iter()
            .flat_map(|&site| &genotypes.filled[site])
            .for_each(|&(person, _)| uncalled[person] += 1);
        let mut notes = dropped_notes(&reasons, filters);
        notes.extend(self.scan.notes("Sites", self.basis.sites.len(), &self.coverage));
        notes.extend(counted([
            (low_calls, below_limits(filters)),
            (
                (found.len() - sites.len()) as u64,
                format!("Sites with a call rate below {}, skipped", filters.min_call_rate),
            ),
            (
                uncalled.iter().map(|&count| u64::from(count)).sum(),
                "Missing calls imputed, for placing people only".to_owned(),
            ),
        ]));
        if recorded.len() < SITES_FOR_SECOND_DEGREE {
            notes
                .push(format!("With under {SITES_FOR_SECOND_DEGREE} sites, some relatives may go unnoticed"));
        }
        let person = |(index, dropped): (usize, Option<Reason>)| Person {
            name: self.names[index].clone(),
            call_rate: 1.0 - f64::from(uncalled[index]) / recorded.len() as f64,
            coordinates: points[index].into(),
            dropped,
        };
        let people = reasons.into_iter().enumerate().map(person).collect();
        Ok(Review { thresholds, people, clusters, notes, genotypes, sites })
    }
}

fn dropped_notes(reasons: &[Option<Reason>], filters: Filters) -> Vec<String> {
    let count =
        |is_it: fn(&Reason) -> bool| reasons.iter().flatten().filter(|reason| is_it(reason)).count() as u64;
    counted([
        (
            count(|r| *r == Reason::CallRate),
            &*format!("People with a call rate below {}, dropped", filters.min_call_rate),
        ),
        (count(|r| *r == Reason::Heterozygosity), "People with too many heterozygous calls, dropped"),
        (count(|r| matches!(r, Reason::Relative { .. })), "Duplicates and close relatives, dropped"),
        (count(|r| *r == Reason::Outlier), "Outliers in ancestry, dropped"),
    ])
}

impl Genotypes {
    /// Each missing call takes the cases' mean.
    fn with_means(rows: Vec<Dosages>, basis: &Basis, people: usize) -> Self {
        let everyone = bits::full(people);
        let fill = |row: &Dosages| match row.count(&everyone, people as u32) {
            counts if counts.people() == 0 => Vec::new(),
            counts => bits::ones(&row.missing()).map(|person| (person, 2.0 * counts.frequency())).collect(),
        };
        Self { filled: rows[..basis.sites.len()].iter().map(fill).collect(), rows, people }
    }

    /// Everyone's coordinates from `sites` alone.
    pub fn project(&self, basis: &Basis, sites: &[usize]) -> Result<Vec<Point>> {
        let loadings: Vec<Point> = sites.iter().map(|&site| basis.sites[site].loadings).collect();
        let weights = pseudo_inverse(&loadings)
            .ok_or_else(|| Error::analysis("the sites in use do not span the ten components of the basis"))?;
        let mut points = vec![Point::zeros(); self.people];
        for (&site, weight) in sites.iter().zip(weights) {
            let steps = [0.0, 1.0, 2.0, 0.0].map(|dosage| weight * (dosage - basis.sites[site].mean));
            let row = &self.rows[site];
            points
                .iter_mut()
                .enumerate()
                .for_each(|(person, point)| *point += steps[usize::from(row.get(person))]);
            self.filled[site].iter().for_each(|&(person, dosage)| points[person] += weight * dosage);
        }
        Ok(points)
    }
}
