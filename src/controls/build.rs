//! From a [`Source`] to a pool.

use std::fs::File;
use std::io;

use super::axes::{self, Centred};
use super::ladder::MIN_SET;
use super::source::{Members, Source};
use super::{callable, cells, people, placement, sites};
use crate::formats::basis::{Basis, Site};
use crate::formats::pool::{Manifest, Writer, encode_variant};
use crate::formats::text::Lines;
use crate::genome::{Annotation, Build, Dosages, Regions, Variant};
use crate::linalg::Point;
use crate::progress::Progress;
use crate::simd::Simd;
use crate::stats::platform::Patterns;
use crate::{Error, Result};

/// The genotypes that are encoded at once, in parallel.
const CALLS_PER_BATCH: usize = 1 << 28;

pub enum Sites<'a> {
    /// By frequency, call rate and linkage.
    Chosen,
    /// By ID, one a line.
    Listed(Lines<'a>),
    /// Those of a published basis, with its means and loadings.
    Adopted(Basis),
}

pub struct BuildOptions<'a> {
    pub sites: Sites<'a>,
    /// The IDs of the people to use, in place of the search for relatives.
    pub unrelated: Option<Lines<'a>>,
    /// Where the pool was sequenced. Gene tests need them.
    pub regions: Option<Regions>,
    pub build: Option<Build>,
    pub cell_size: usize,
    pub min_count: u32,
}

impl Default for BuildOptions<'_> {
    fn default() -> Self {
        Self {
            sites: Sites::Chosen,
            unrelated: None,
            regions: None,
            build: None,
            cell_size: 10,
            min_count: 3,
        }
    }
}

pub struct Built {
    pub basis: Basis,
    /// What the pool holds, and what was skipped.
    pub notes: Vec<String>,
}

/// Writes the pool's private file to `out`, which `file` names, and returns its public basis.
pub fn build(
    source: &Source,
    options: BuildOptions,
    (file, out): (&str, File),
    simd: Simd,
    progress: &dyn Progress,
) -> Result<Built> {
    let BuildOptions { sites, unrelated, regions, build, cell_size, min_count } = options;
    let adopted = if let Sites::Adopted(basis) = &sites { Some(basis.clone()) } else { None };
    let build = genome_build(source, [build, adopted.as_ref().and_then(|basis| basis.build)])?;
    let (intervals, unsequenced) =
        regions.map(|regions| callable::intervals(&regions, source)).transpose()?.unwrap_or_default();
    let finds_relatives = unrelated.is_none();
    let listed =
        unrelated.map_or(Ok((0..source.people.len()).collect()), |ids| people::listed(ids, source))?;
    let all = Members::new(source, listed.clone(), simd);

    progress.begin("Choosing the matching sites and the people", 1);
    let every_entry: Vec<usize> = (0..source.entries.len()).collect();
    let counts = source.map(&every_entry, &all, |_, tiers| all.count(&tiers[0]))?;
    let (candidates, asked_for) = match sites {
        Sites::Chosen => {
            sites::automatic(source, &counts, &all).map(|chosen| (chosen.clone(), chosen.len()))?
        }
        Sites::Listed(ids) => sites::listed(ids, source)?,
        Sites::Adopted(basis) => (sites::adopted(&basis, source), basis.sites.len()),
    };
    let (kept, dropped) = people::sound(source.rows(&candidates, &all)?, &all, finds_relatives);
    progress.advance(1);
    let (people, needed) = (kept.len(), MIN_SET.max(cell_size));
    if people < needed {
        let cause =
            format!("a pool needs {needed} people who are unrelated and well called, and this has {people}");
        return Err(Error::in_file(&source.files[0], cause));
    }
    let members = Members::new(source, kept.iter().map(|&person| listed[person]).collect(), simd);

    let (mut sites, mut dosages) = sites::usable(source, &candidates, &members, min_count)?;
    let fold_loadings = match &adopted {
        Some(published) => sites::take_published(&mut sites, &mut dosages, published, people),
        None => fit(&mut sites, &dosages, &members, progress)?,
    };
    let probes = sites::probes(source, &counts, all.people);
    let probe_variants = probes.iter().map(|&probe| source.entries[probe].variant.clone()).collect();
    let basis = Basis { build, tiers: source.tiers.clone(), probes: probe_variants, sites };
    let all_sites: Vec<usize> = (0..basis.sites.len()).collect();
    let points = placement::place(&basis, &dosages, &fold_loadings, &all_sites, people)?;
    let probes = source.rows(&probes, &members)?;
    let platforms = match probes.is_empty() {
        true => vec![(0..people).collect()],
        false => cells::platforms(&Patterns::new(&probes, people), people, cell_size),
    };

    let manifest = Manifest {
        basis: basis.fingerprint(),
        adopted: adopted.map(|published| published.fingerprint()),
        people,
        variants: source.entries.len(),
        tiers: basis.tiers.clone(),
        probes: basis.probes.clone(),
        platforms: platforms.iter().map(Vec::len).collect(),
        is_annotated: source.is_annotated,
        lacks_indels: Variant::lack_indels(source.entries.iter().map(|entry| &entry.variant)),
        folds: fold_loadings.len(),
        cell_size,
        min_count,
        intervals,
        cells: cells::cut(&points, platforms, cell_size),
    };
    let unwritable = |cause: io::Error| Error::in_file(file, format!("cannot be written: {cause}"));
    let mut writer = Writer::new(out).map_err(unwritable)?;
    progress.begin("Storing the variants", every_entry.len() as u64);
    for batch in every_entry.chunks((CALLS_PER_BATCH / people).max(1_024)) {
        let records = source.map(batch, &members, |entry, tiers| {
            encode_variant(&entry.variant, &entry.annotation, entry.is_sound, &tiers)
        })?;
        records.iter().try_for_each(|record| writer.push(record)).map_err(unwritable)?;
        progress.advance(batch.len() as u64);
    }
    writer.finish(&manifest, dosages.iter().chain(&probes), &fold_loadings).map_err(unwritable)?;

    let others = [
        (source.people.len() - listed.len(), "People who are not on the list"),
        (
            source.unfit.len(),
            "Alleles that are not autosomal or not a sequence, or that add only carriers to an earlier record",
        ),
        (source.entries.iter().filter(|entry| !entry.is_sound).count(), "Alleles that fail FILTER"),
        (
            counts.iter().map(|counts| all.people - counts.people() as usize).sum(),
            "Calls that are missing or below the first tier",
        ),
        (asked_for - basis.sites.len(), "Matching sites that are absent, unfit, rare or poorly called"),
    ];
    let skipped = dropped.into_iter().chain(others).filter(|(count, _)| *count > 0);
    let mut notes = manifest.describe(&basis);
    notes.extend(skipped.map(|(count, what)| format!("{what}, skipped: {count}")).chain(unsequenced));
    let unmatched = source.entries.iter().filter(|entry| entry.annotation.is_unmatched).count();
    notes.extend((unmatched > 0).then(|| format!("Warning: {}: {unmatched}", Annotation::UNMATCHED)));
    Ok(Built { basis, notes })
}

/// Fills in the sites' loadings, and returns those of each fold.
fn fit(
    sites: &mut [Site],
    dosages: &[Dosages],
    members: &Members,
    progress: &dyn Progress,
) -> Result<Vec<Vec<Point>>> {
    // To the digits that `basis.tsv` keeps.
    let rounded = |number: f64| (number * 1e8).round() / 1e8 + 0.0;
    let means: Vec<f64> = sites.iter().map(|site| rounded(site.mean)).collect();
    let axes =
        axes::fit(&Centred { dosages, means: &means, people: members.people, simd: members.simd }, progress)?;
    for (site, loadings) in sites.iter_mut().zip(axes.loadings) {
        (site.mean, site.loadings) = (rounded(site.mean), loadings.map(rounded));
    }
    Ok(axes.fold_loadings)
}

fn genome_build(source: &Source, given: [Option<Build>; 2]) -> Result<Option<Build>> {
    let mut known = source.build.into_iter().chain(given.into_iter().flatten());
    let first = known.next();
    match first.zip(known.find(|&other| Some(other) != first)) {
        Some((stated, other)) if source.build.is_some() => {
            Err(Error::in_file(&source.files[1], format!("its header says {stated}, not {other}")))
        }
        Some((given, other)) => Err(Error::analysis(format!("the basis is {other}, not {given}"))),
        None => Ok(first),
    }
}
