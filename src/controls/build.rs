//! From a PLINK fileset to a pool.

use std::fs::File;

use super::axes::{self, Centred, FOLDS};
use super::ladder::MIN_SET;
use super::source::{self, Entry, Source};
use super::{cells, placement, sites};
use crate::formats::basis::{Basis, Site};
use crate::formats::plink::Fileset;
use crate::formats::pool::{Manifest, Writer};
use crate::formats::summary::{Filters, reaches};
use crate::formats::text::Lines;
use crate::genome::{Build, Counts, bits};
use crate::progress::Progress;
use crate::simd::Simd;
use crate::stats::kinship::{Profiles, SECOND_DEGREE};
use crate::{Error, Result};

const MIN_CALL_RATE: f64 = Filters::DEFAULT.min_call_rate;

pub struct BuildOptions<'a> {
    /// The IDs of the matching sites. Without them, sites are chosen.
    pub sites: Option<Lines<'a>>,
    pub build: Option<Build>,
    pub cell_size: usize,
    pub min_count: u32,
}

pub struct Built {
    pub basis: Basis,
    /// What the pool holds, and what was skipped.
    pub notes: Vec<String>,
}

/// Writes the pool's private file to `out`, which `file` names, and returns its public basis.
pub fn build(
    fileset: &Fileset,
    options: BuildOptions,
    (file, out): (&str, File),
    simd: Simd,
    progress: &dyn Progress,
) -> Result<Built> {
    let build = genome_build(fileset, options.build)?;
    let (entries, unfit_variants) = source::entries(fileset);
    let mut source = Source::new(fileset, (0..fileset.people.len()).collect(), simd);
    let (candidates, unfit_sites) = match options.sites {
        Some(ids) => sites::listed(ids, &fileset.variants, &entries)?,
        None => (sites::automatic(&mut source, &entries, progress)?, 0),
    };
    let mut members = well_called(&mut source, candidates.iter().map(|&site| &entries[site]))?;
    let called = members.len();
    let rows =
        candidates.iter().map(|&site| Ok(source.read(&entries[site])?.0)).collect::<Result<Vec<_>>>()?;
    let profiles = Profiles::new(&rows, source.people());
    let mixed = profiles.too_heterozygous(&members);
    members.retain(|person| !mixed.contains(person));
    let relatives = profiles.relatives(&members, SECOND_DEGREE, simd);
    members.retain(|&person| relatives.iter().all(|relative| relative.person != person));
    let (people, needed) = (members.len(), MIN_SET.max(options.cell_size));
    if people < needed {
        let cause = format!(
            "a pool needs {needed} people with a call rate of {MIN_CALL_RATE}, and this has {people}"
        );
        return Err(Error::in_file(fileset.paths.people.display(), cause));
    }
    let mut source = Source::new(fileset, members, simd);

    let (mut variants, mut dosages, mut means) = (Vec::new(), Vec::new(), Vec::new());
    for entry in candidates.iter().map(|&site| &entries[site]) {
        let (calls, counts) = source.read(entry)?;
        // The basis publishes each site's frequency, so the minimum count holds for it too.
        if is_well_called(counts, people) && counts.minor_carriers() >= options.min_count {
            variants.push(entry.variant.clone());
            dosages.push(calls);
            means.push(rounded(2.0 * counts.frequency()));
        }
    }
    if !(Basis::MIN_SITES..=Basis::MAX_SITES).contains(&variants.len()) {
        let (least, most, found) = (Basis::MIN_SITES, Basis::MAX_SITES, variants.len());
        let cause = format!(
            "matching needs {least} to {most} common, well-called autosomal sites, and this has {found}"
        );
        return Err(Error::in_file(fileset.paths.variants.display(), cause));
    }

    let axes = axes::fit(&Centred { dosages: &dosages, means: &means, people, simd }, progress)?;
    let sites = variants.into_iter().zip(means).zip(&axes.loadings);
    let sites =
        sites.map(|((variant, mean), loadings)| Site { variant, mean, loadings: loadings.map(rounded) });
    let basis = Basis { build, sites: sites.collect() };
    let all_sites: Vec<usize> = (0..basis.sites.len()).collect();
    let cells = cells::cut(
        &placement::place(&basis, &dosages, &axes.fold_loadings, &all_sites, people)?,
        options.cell_size,
    );

    let mut notes = vec![
        format!("People: {people}, in {} cells", cells.len()),
        format!("Variants: {}, of which {} are matching sites", entries.len(), basis.sites.len()),
    ];
    let skipped = [
        (fileset.people.len() - called, "People with a low call rate at the matching sites"),
        (mixed.len(), "People with too many heterozygous calls"),
        (relatives.len(), "Duplicates and close relatives"),
        (unfit_variants, "Alleles that are not autosomal, not a sequence, or listed twice"),
        (
            unfit_sites + candidates.len() - basis.sites.len(),
            "Matching sites that are unfit, rare or poorly called",
        ),
    ];
    notes.extend(
        skipped
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{what}, skipped: {count}")),
    );

    progress.begin("Storing the variants", entries.len() as u64);
    let unwritable = |cause| Error::in_file(file, format!("cannot be written: {cause}"));
    let mut writer = Writer::new(out).map_err(unwritable)?;
    for entry in entries {
        let (calls, _) = source.read(&entry)?;
        writer.push(entry.variant, &calls).map_err(unwritable)?;
        progress.advance(1);
    }
    let BuildOptions { cell_size, min_count, .. } = options;
    let manifest = Manifest { basis: basis.fingerprint(), people, folds: FOLDS, cell_size, min_count, cells };
    writer.finish(&manifest, &dosages, &axes.fold_loadings).map_err(unwritable)?;
    Ok(Built { basis, notes })
}

fn genome_build(fileset: &Fileset, given: Option<Build>) -> Result<Option<Build>> {
    match (source::stated_build(fileset)?, given) {
        (Some(stated), Some(given)) if stated != given => Err(Error::in_file(
            fileset.paths.variants.display(),
            format!("its header says {stated}, not {given}"),
        )),
        (stated, given) => Ok(stated.or(given)),
    }
}

fn is_well_called(counts: Counts, people: usize) -> bool {
    reaches(MIN_CALL_RATE, counts.people() as usize, people)
}

/// The people who reach the call rate on those of `sites` that do.
fn well_called<'a>(source: &mut Source, sites: impl Iterator<Item = &'a Entry>) -> Result<Vec<usize>> {
    let (mut missing, mut total) = (vec![0; source.people()], 0);
    for site in sites {
        let (dosages, counts) = source.read(site)?;
        if is_well_called(counts, source.people()) {
            let uncalled: Vec<u64> = (0..dosages.low.len()).map(|word| dosages.classes(word)[2]).collect();
            bits::ones(&uncalled).for_each(|person| missing[person] += 1);
            total += 1;
        }
    }
    Ok((0..missing.len())
        .filter(|&person| total == 0 || reaches(MIN_CALL_RATE, total - missing[person], total))
        .collect())
}

/// To the digits that `basis.tsv` keeps.
fn rounded(number: f64) -> f64 {
    (number * 1e8).round() / 1e8 + 0.0
}
