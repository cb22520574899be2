//! The cases' calls at the sites of a basis, read once and kept unfiltered.

use super::files::Files;
use super::findings::{Coverage, Presence, Scan};
use super::scan::{Sink, scan};
use crate::formats::basis::Basis;
use crate::formats::summary::{Cluster, Filters};
use crate::formats::vcf::Observation;
use crate::genome::Dosages;
use crate::{Error, Result};

/// Takes three bytes per person and site.
pub struct Cohort {
    pub(super) file: String,
    pub(super) names: Vec<String>,
    pub(super) basis: Basis,
    pub(super) coverage: Coverage,
    pub(super) scan: Scan,
    /// Whether the files state, and not only their variants show, where the cases were sequenced.
    pub(super) states_coverage: bool,
    calls: Calls,
}

struct Calls {
    people: usize,
    by_site: Vec<Observation>,
}

impl Sink for Calls {
    fn put(&mut self, site: usize, people: &[usize], calls: &[Observation]) {
        let row = &mut self.by_site[site * self.people..][..self.people];
        people.iter().zip(calls).for_each(|(&person, &call)| row[person] = call);
    }

    fn flip(&mut self, site: usize) {
        self.by_site[site * self.people..][..self.people].iter_mut().for_each(|call| *call = call.flipped());
    }
}

impl Cohort {
    pub fn read(mut files: Files, basis: Basis, coverage: Coverage) -> Result<Self> {
        check_headers(&files, &basis)?;
        let names = files.people.clone();
        let variants: Vec<_> =
            basis.sites.iter().map(|site| site.variant.clone()).chain(basis.probes.iter().cloned()).collect();
        let mut calls =
            Calls { people: names.len(), by_site: vec![Observation::MISSING; variants.len() * names.len()] };
        let scan = scan(&mut files, variants, &names, &coverage, &mut calls)?;
        let lists_every_site =
            files.batches.len() == 1 && !scan.presence[..basis.sites.len()].contains(&Presence::Absent);
        let states_coverage = coverage.regions.is_some() || scan.is_all_gvcf() || lists_every_site;
        if files.batches.len() > 1 && !states_coverage && !coverage.missing_as_reference {
            return Err(files.error(
                "these files divide the people and list only their variants, so 0/0 cannot be told from not \
                 sequenced. Give joint calls, gVCFs, or the regions that were sequenced in everyone",
            ));
        }
        Ok(Self { file: files.name, names, basis, coverage, scan, states_coverage, calls })
    }

    pub fn basis(&self) -> &Basis {
        &self.basis
    }

    /// Everyone's dosages at each site and then at each probe, and how many calls the limits removed.
    pub(super) fn filtered(&self, filters: Filters) -> (Vec<Dosages>, u64) {
        let rows = self.calls.by_site.chunks(self.calls.people);
        let rows = rows.map(|row| Dosages::from_codes(row.iter().map(|call| call.filtered(filters))));
        (rows.collect(), self.calls.by_site.iter().filter(|call| call.is_below(filters)).count() as u64)
    }

    pub(super) fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::in_file(&self.file, cause)
    }

    /// `called` sites reach the call rate, and `usable` of them are left.
    pub(super) fn too_few_sites(&self, called: usize, usable: usize) -> Error {
        let (presence, least) = (&self.scan.presence[..self.basis.sites.len()], Basis::MIN_SITES);
        let count =
            |is_wanted: fn(Presence) -> bool| presence.iter().filter(|&&found| is_wanted(found)).count();
        let passing = count(|found| found > Presence::Assumed);
        let present = passing + count(|found| matches!(found, Presence::FailsFilter | Presence::Repeated));
        let inside = count(|found| found != Presence::Outside);
        let advice = match () {
            _ if inside < least && 2 * present > inside => {
                "The regions hold too few of them: ask the pool's holder for a basis with more sites in this panel"
            }
            _ if 50 * present < presence.len().min(self.scan.records as usize) => {
                "So small an overlap points to the wrong genome build: ask for a basis of this file's build"
            }
            _ if present < least && self.coverage.regions.is_some() => {
                "Is its genome build, or that of the regions, another than the basis's?"
            }
            _ if present < least => "Is its genome build another than the basis's?",
            _ if called < least => "Check the FILTER column and the limits on DP, GQ and call rate",
            _ => {
                "The others are too rare to be listed safely, unless you give the regions that were sequenced"
            }
        };
        self.error(format!(
            "only {usable} sites are usable, and matching needs {least}. Of the basis's {} sites, {present} are \
             among its {} records, {passing} pass FILTER and {called} reach the call rate. {advice}",
            presence.len(),
            self.scan.records
        ))
    }
}

fn check_headers(files: &Files, basis: &Basis) -> Result<()> {
    Err(files.error(match (files.build, basis.build) {
        (Some(own), Some(pool)) if own != pool => {
            format!(
                "its genome build is {own}, but the basis is {pool}; lift it over or ask for a {own} basis"
            )
        }
        _ if files.people.len() < Cluster::MIN_SIZE => format!(
            "a summary needs {} people, so that it describes no single one; this has {}",
            Cluster::MIN_SIZE,
            files.people.len()
        ),
        _ => return Ok(()),
    }))
}
