//! The cases against the controls' counts: the choice of sets, then a test of each variant.

use super::calibration::{Choice, MIN_HELD_OUT, Verdict, choose_along, common_chi_square, inflation};
use super::files::Files;
use super::scan::counted;
use super::tables::Tables;
use crate::formats::controls::Controls;
use crate::formats::local::LocalRecord;
use crate::genome::{Counts, Variant};
use crate::stats::inflation::{Inflation, Limits};
use crate::stats::trend::{self, Effect, Test};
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
    pub matching_notes: Vec<String>,
    pub testing_notes: Vec<String>,
}

pub struct Row {
    pub variant: Variant,
    /// Summed over the clusters that were tested.
    pub cases: Counts,
    pub controls: Counts,
    pub test: Test,
    pub effect: Option<Effect>,
    pub is_matching_site: bool,
    pub counts_toward_lambda: bool,
}

pub fn associate(
    files: Files,
    local: Named<LocalRecord>,
    controls: Named<Controls>,
    limits: Limits,
) -> Result<Association> {
    check_pair(&local, &controls)?;
    let tables = Tables::read(files, &local, controls.content)?;
    let found: Vec<usize> =
        (0..controls.content.variants.len()).filter(|&variant| tables.has_calls(variant)).collect();
    let held_out: Vec<usize> =
        found.iter().copied().filter(|&variant| !tables.is_matching_site(variant)).collect();
    let is_verified =
        tables.chi_squares(&held_out, &tables.largest()).take(MIN_HELD_OUT).count() == MIN_HELD_OUT;
    let gauges = if is_verified { &held_out } else { &found };

    let clusters = choose_along(&local.content.tree, limits, &|ids| tables.choose(ids, gauges, limits))?;
    let chosen = tables.groups(&clusters);
    let refuse = |cause: String| {
        Error::NoControls(format!(
            "{cause}. The pool may lack these cases' ancestry, or was genotyped too differently; try another pool"
        ))
    };
    if chosen.is_empty() {
        return Err(refuse(
            clusters.iter().map(|choice| choice.failure(limits)).collect::<Vec<_>>().join("; "),
        ));
    }
    let inflation = inflation(tables.chi_squares(gauges, &chosen))?;
    let verdict = match inflation.lambda {
        lambda if lambda > limits.hard => {
            return Err(refuse(format!(
                "together the clusters have λ = {lambda:.3}, above the limit of {}",
                limits.hard
            )));
        }
        lambda if lambda > limits.soft => Verdict::Inflated,
        _ if is_verified => Verdict::Calibrated,
        _ => Verdict::Unverified,
    };

    let (mut rows, mut poorly_called, mut invariant) = (Vec::new(), 0, 0);
    for &variant in &found {
        let strata = tables.strata(variant, &chosen);
        match trend::test(&strata) {
            None if strata.is_empty() => poorly_called += 1,
            None => invariant += 1,
            Some(test) => rows.push(Row {
                variant: controls.content.variants[variant].clone(),
                cases: strata.iter().map(|stratum| stratum.cases).sum(),
                controls: strata.iter().map(|stratum| stratum.controls).sum(),
                test,
                effect: trend::effect(&strata),
                is_matching_site: tables.is_matching_site(variant),
                counts_toward_lambda: !(is_verified && tables.is_matching_site(variant))
                    && common_chi_square(&strata).is_some(),
            }),
        }
    }
    rows.sort_by(|a, b| a.variant.cmp(&b.variant));

    let mut testing_notes = tables.notes();
    testing_notes.extend(counted([
        (
            poorly_called,
            format!(
                "Variants with a call rate below {} on either side, skipped",
                local.content.filters.min_call_rate
            ),
        ),
        (invariant, "Variants at which nobody differs, skipped".to_owned()),
    ]));
    Ok(Association {
        cases: clusters.iter().filter(|choice| choice.chosen.is_some()).map(|choice| choice.cases).sum(),
        controls: clusters.iter().filter_map(Choice::set).map(|set| set.controls).sum(),
        inflation,
        verdict,
        limits,
        clusters,
        rows,
        matching_notes: local.content.notes.clone(),
        testing_notes,
    })
}

/// Refuses a pair from different runs.
fn check_pair(local: &Named<LocalRecord>, controls: &Named<Controls>) -> Result<()> {
    let (record, manifest) = (local.content, &controls.content.manifest);
    let other =
        |what: &str| Error::in_file(controls.file, format!("belongs to another {what} than {}", local.file));
    if manifest.basis != record.basis {
        return Err(other("basis"));
    }
    if manifest.summary != record.summary {
        return Err(other("run of `cases prepare`"));
    }
    if !manifest
        .clusters
        .iter()
        .map(|cluster| cluster.id)
        .eq(record.clusters.iter().map(|cluster| cluster.id))
    {
        return Err(other("set of clusters"));
    }
    Ok(())
}
