//! From the cases' VCF and a basis to the summary and the local record.

use super::disclosure::{SiteRule, describe};
use super::quality::{Passed, by_call_rate};
use super::scan::{MISSING, Presence, Scan, Settings, counted, scan};
use crate::formats::basis::Basis;
use crate::formats::local::{self, Dropped, LocalRecord};
use crate::formats::stamp::Fingerprint;
use crate::formats::summary::{Cluster, Summary};
use crate::formats::vcf::Reader;
use crate::genome::{Alignment, Counts, Variant};
use crate::linalg::{Point, moments, pseudo_inverse};
use crate::{Error, Result};

const FEW_SITES: usize = 500;
const ONLY_CLUSTER: u32 = 1;

pub struct Prepared {
    pub summary: Summary,
    pub local: LocalRecord,
}

pub fn prepare(mut vcf: Reader, basis: &Basis, settings: Settings) -> Result<Prepared> {
    check_header(&vcf, basis)?;
    // In the order of their names, the same cases give the same sums whatever their order in the file.
    let mut columns: Vec<usize> = (0..vcf.samples.len()).collect();
    columns.sort_by_key(|&column| &vcf.samples[column]);
    let variants: Vec<Variant> = basis.sites.iter().map(|site| site.variant.clone()).collect();
    let mut rows = vec![Vec::new(); variants.len()];
    let scan = scan(&mut vcf, &variants, &columns, settings, |site, dosages| rows[site] = dosages.to_vec())?;
    let fault = |cause: String| Error::in_file(vcf.file(), cause);

    let found: Vec<usize> = (0..rows.len()).filter(|&site| scan.presence[site].is_found()).collect();
    let Passed { people, sites: called } =
        by_call_rate(&rows, found.clone(), columns.len(), settings.filters.min_call_rate);
    let too_few_sites = |usable: usize| fault(too_few_sites(&vcf, &scan, found.len(), called.len(), usable));
    if called.len() < Basis::MIN_SITES {
        return Err(too_few_sites(called.len()));
    }
    if people.len() < Cluster::MIN_SIZE {
        return Err(fault(format!(
            "only {} of its {} people reach a call rate of {}, and a summary needs {}",
            people.len(),
            columns.len(),
            settings.filters.min_call_rate,
            Cluster::MIN_SIZE
        )));
    }

    let rule = SiteRule::new(moments(&project(basis, &rows, &called, &people)?).0, people.len(), rows.len());
    let is_swapped = |site: usize| scan.presence[site] == Presence::Found(Alignment::Swapped);
    let sites: Vec<usize> =
        called.iter().copied().filter(|&site| rule.admits(&basis.sites[site], is_swapped(site))).collect();
    if sites.len() < Basis::MIN_SITES {
        return Err(too_few_sites(sites.len()));
    }
    let cluster = describe(ONLY_CLUSTER, &project(basis, &rows, &sites, &people)?)
        .ok_or_else(|| fault("its people's genotypes are nearly the same; are they copies?".to_owned()))?;
    let summary = Summary {
        basis: basis.fingerprint(),
        filters: settings.filters,
        clusters: vec![cluster],
        variants: sites.iter().map(|&site| variants[site].clone()).collect(),
    };
    summary.check().map_err(fault)?;

    let name = |person: usize| vcf.samples[columns[person]].clone();
    let reason = format!("call rate below {}", settings.filters.min_call_rate);
    let dropped: Vec<Dropped> = (0..columns.len())
        .filter(|person| people.binary_search(person).is_err())
        .map(|person| Dropped { person: name(person), reason: reason.clone() })
        .collect();
    let counts: Vec<Counts> = sites.iter().map(|&site| count(&rows[site], &people)).collect();
    let imputed = counts.iter().map(|counts| people.len() as u64 - u64::from(counts.people())).sum();
    let mut notes = vec![format!("Cases used: {} of {}", people.len(), columns.len())];
    notes.push(format!("Matching sites used: {} of {}", sites.len(), rows.len()));
    notes.extend(scan.notes("Sites", settings));
    notes.extend(counted([
        (dropped.len() as u64, format!("People with a {reason}, dropped")),
        ((found.len() - called.len()) as u64, format!("Sites with a {reason}, skipped")),
        (
            (called.len() - sites.len()) as u64,
            "Sites too rare in such cases to be listed safely, skipped".to_owned(),
        ),
        (imputed, "Missing calls filled in with the cases' mean, for placing them only".to_owned()),
    ]));
    if sites.len() < FEW_SITES {
        notes.push(format!("Warning: with fewer than {FEW_SITES} sites, ancestry is measured roughly"));
    }
    let local = LocalRecord {
        basis: summary.basis,
        summary: summary.fingerprint(),
        cohort: cohort_fingerprint(counts),
        filters: settings.filters,
        missing_as_reference: settings.missing_as_reference,
        clusters: vec![local::Cluster {
            id: ONLY_CLUSTER,
            members: people.iter().map(|&person| name(person)).collect(),
        }],
        dropped,
        notes,
        variants: summary.variants.clone(),
    };
    Ok(Prepared { summary, local })
}

/// Of all clusters' counts together, at each matching site in use.
pub fn cohort_fingerprint(counts: impl IntoIterator<Item = Counts>) -> Fingerprint {
    Fingerprint::of(counts.into_iter().flat_map(|counts| counts.0.map(u32::to_le_bytes)))
}

fn check_header(vcf: &Reader, basis: &Basis) -> Result<()> {
    let cause = match (vcf.build, basis.build) {
        (Some(own), Some(pool)) if own != pool => {
            format!(
                "its genome build is {own}, but the basis is {pool}; lift it over or ask for a {own} basis"
            )
        }
        _ if vcf.samples.len() < Cluster::MIN_SIZE => format!(
            "a summary needs {} people in one joint-called VCF, so that it describes no single one; this has {}",
            Cluster::MIN_SIZE,
            vcf.samples.len()
        ),
        _ => return Ok(()),
    };
    Err(Error::in_file(vcf.file(), cause))
}

fn too_few_sites(vcf: &Reader, scan: &Scan, found: usize, called: usize, usable: usize) -> String {
    let (sites, records) = (scan.presence.len(), scan.records);
    let failed = scan.count(Presence::FailsFilter) as usize;
    let advice = if found + failed < Basis::MIN_SITES {
        let build = vcf.build.map_or(String::new(), |build| format!(" (its header says {build})"));
        format!("Is its genome build{build} another than the basis's?")
    } else if called < Basis::MIN_SITES {
        "Check the FILTER column and the limits on DP, GQ and call rate".to_owned()
    } else {
        "The others are too rare to be listed safely for so few cases".to_owned()
    };
    format!(
        "only {usable} sites are usable, and matching needs {}. Of the basis's {sites} sites, {} are among its \
         {records} records, {found} pass FILTER and {called} reach the call rate. {advice}",
        Basis::MIN_SITES,
        found + failed
    )
}

fn count(row: &[u8], people: &[usize]) -> Counts {
    Counts::of(people.iter().map(|&person| row[person]))
}

/// The coordinates of `people` from `sites` alone. A missing call takes the cases' mean.
fn project(basis: &Basis, rows: &[Vec<u8>], sites: &[usize], people: &[usize]) -> Result<Vec<Point>> {
    let loadings: Vec<Point> = sites.iter().map(|&site| basis.sites[site].loadings).collect();
    let weights = pseudo_inverse(&loadings)
        .ok_or_else(|| Error::analysis("the sites in use do not span the ten components of the basis"))?;
    let mut points = vec![Point::zeros(); people.len()];
    for (&site, weight) in sites.iter().zip(weights) {
        let (row, centre) = (&rows[site], basis.sites[site].mean);
        let counts = count(row, people);
        let filled = if counts.people() > 0 { 2.0 * counts.frequency() } else { centre };
        let steps = [0.0, 1.0, 2.0, filled].map(|dosage| weight * (dosage - centre));
        for (point, &person) in points.iter_mut().zip(people) {
            *point += steps[usize::from(row[person].min(MISSING))];
        }
    }
    Ok(points)
}
