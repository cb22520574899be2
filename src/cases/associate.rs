//! The cases against the controls' counts: the choice of sets, then tests of variants and genes.

use super::calibration::{Choice, MIN_HELD_OUT, Verdict, choose_along, inflation};
use super::files::Files;
use super::genes::{self, Genes};
use super::tables::Tables;
use super::variants::{self, Row};
use crate::formats::controls::Controls;
use crate::formats::local::LocalRecord;
use crate::stats::inflation::{Inflation, Limits};
use crate::{Error, Result};

/// A file's content with its name, for messages.
pub struct Named<'a, T> {
    pub file: &'a str,
    pub content: &'a T,
}

pub struct Association {
    pub cases: u32,
    pub controls: u32,
    /// Of all clusters combined.
    pub inflation: Inflation,
    pub verdict: Verdict,
    pub limits: Limits,
    pub clusters: Vec<Choice>,
    /// In the order of the genome.
    pub rows: Vec<Row>,
    /// Or why there are no gene tests, and how to get them.
    pub genes: Result<Genes, String>,
    /// Variants that might have been findings and could not be tested. The notes name the first.
    pub untested: usize,
    pub matching_notes: Vec<String>,
    pub testing_notes: Vec<String>,
}

pub fn associate(
    files: Files,
    local: Named<LocalRecord>,
    controls: Named<Controls>,
    limits: Limits,
) -> Result<Association> {
    check_pair(&local, &controls)?;
    let mut tables = Tables::read(files, &local, controls.content)?;
    let found: Vec<usize> =
        (0..controls.content.variants.len()).filter(|&variant| tables.has_calls(variant)).collect();
    let held_out: Vec<usize> =
        found.iter().copied().filter(|&variant| !tables.is_matching_site(variant)).collect();
    let is_verified =
        tables.chi_squares(&held_out, &tables.largest()).take(MIN_HELD_OUT).count() == MIN_HELD_OUT;
    let gauges = tables.possibly_common(if is_verified { held_out } else { found });

    let clusters = choose_along(&local.content.tree, limits, &|ids| tables.choose(ids, &gauges, limits))?;
    let groups = tables.groups(&clusters);
    let refuse = |cause: String| {
        Error::NoControls(format!(
            "{cause}. The pool may lack these cases' ancestry, or was genotyped too differently. Try splitting \
             mixed clusters, --platform, or another pool"
        ))
    };
    if groups.is_empty() {
        return Err(refuse(
            clusters.iter().map(|choice| choice.failure(limits)).collect::<Vec<_>>().join("; "),
        ));
    }
    let inflation = inflation(tables.chi_squares(&gauges, &groups))?;
    let verdict = match inflation.lambda {
        _ if !limits.accepts(inflation) => {
            return Err(refuse(format!("together the clusters have {}", limits.refusal(inflation))));
        }
        lambda if lambda > limits.soft => Verdict::Inflated,
        _ if is_verified => Verdict::Calibrated,
        _ => Verdict::Unverified,
    };

    // A cluster that is left out must not cost the others their variants.
    tables.doubts = tables.find_doubts(&groups);
    let (rows, skipped) = variants::test(&tables, &groups, is_verified);
    let (untested, named) = variants::possible_findings(&tables, &groups);
    let genes = genes::test(&tables, &groups, limits);
    let uncounted = genes.as_ref().map_or(Vec::new(), |genes| genes.notes.clone());
    Ok(Association {
        cases: groups.iter().map(|group| group.cases).sum(),
        controls: groups.iter().map(|group| group.controls).sum(),
        inflation,
        verdict,
        limits,
        clusters,
        rows,
        genes,
        untested,
        matching_notes: local.content.notes.clone(),
        testing_notes: [named, uncounted, tables.notes(), skipped].concat(),
    })
}

/// Refuses a pair from different runs.
fn check_pair(local: &Named<LocalRecord>, controls: &Named<Controls>) -> Result<()> {
    let (record, manifest) = (local.content, &controls.content.manifest);
    let ids = manifest.clusters.iter().map(|cluster| cluster.id);
    let other = match () {
        _ if manifest.basis.is_some_and(|basis| basis != record.basis) => "basis",
        _ if manifest.summary != record.summary => "run of `cases prepare`",
        _ if !ids.eq(record.clusters.iter().map(|cluster| cluster.id)) => "set of clusters",
        _ if manifest.tier.is_some_and(|tier| tier != record.filters.tier()) => "tier of DP and GQ",
        _ => return Ok(()),
    };
    Err(Error::in_file(controls.file, format!("belongs to another {other} than {}", local.file)))
}
