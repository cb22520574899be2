//! The cases against the controls' counts: the choice of sets, then a test of each variant.

use std::collections::HashMap;

use super::calibration::{Candidate, Choice, MIN_HELD_OUT, Verdict, common_chi_square, inflation};
use super::prepare::cohort_fingerprint;
use super::scan::{Scan, Settings, counted, scan};
use crate::formats::controls::Controls;
use crate::formats::local::LocalRecord;
use crate::formats::summary::reaches;
use crate::formats::text::quoted;
use crate::formats::vcf::Reader;
use crate::genome::{Counts, Variant};
use crate::stats::inflation::{Inflation, Limits};
use crate::stats::trend::{self, Effect, Stratum, Test};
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
    mut vcf: Reader,
    local: Named<LocalRecord>,
    controls: Named<Controls>,
    limits: Limits,
) -> Result<Association> {
    let matching_sites = check_pair(&local, &controls)?;
    let settings =
        Settings { filters: local.content.filters, missing_as_reference: local.content.missing_as_reference };
    let (scan, tables) = Tables::read(&mut vcf, &local, controls.content, settings)?;
    let found_counts = matching_sites.iter().filter(|&&site| scan.presence[site].is_found());
    if cohort_fingerprint(found_counts.map(|&site| tables.cases(site).iter().copied().sum()))
        != local.content.cohort
    {
        let cause = format!(
            "belongs to another cohort than {}: its genotypes at the matching sites differ",
            local.file
        );
        return Err(Error::in_file(vcf.file(), cause));
    }

    let mut is_matching_site = vec![false; scan.presence.len()];
    matching_sites.iter().for_each(|&site| is_matching_site[site] = true);
    let found: Vec<usize> =
        (0..scan.presence.len()).filter(|&variant| scan.presence[variant].is_found()).collect();
    let held_out: Vec<usize> = found.iter().copied().filter(|&variant| !is_matching_site[variant]).collect();
    let largest: Vec<_> = tables.groups.iter().map(|group| group.sets.len().checked_sub(1)).collect();
    let is_verified = tables.chi_squares(&held_out, &largest).take(MIN_HELD_OUT).count() == MIN_HELD_OUT;
    let gauges = if is_verified { &held_out } else { &found };

    let clusters = (0..tables.groups.len()).map(|cluster| tables.choose(cluster, gauges, limits));
    let clusters = clusters.collect::<Result<Vec<Choice>>>()?;
    let chosen: Vec<Option<usize>> = clusters.iter().map(|choice| choice.chosen).collect();
    let refuse = |cause: String| {
        Error::NoControls(format!(
            "{cause}. The pool may lack these cases' ancestry, or was genotyped too differently; try another pool"
        ))
    };
    if chosen.iter().all(Option::is_none) {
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
                is_matching_site: is_matching_site[variant],
                counts_toward_lambda: !(is_verified && is_matching_site[variant])
                    && common_chi_square(&strata).is_some(),
            }),
        }
    }
    rows.sort_by(|a, b| a.variant.cmp(&b.variant));

    let mut testing_notes = scan.notes("Pool variants", settings);
    testing_notes.extend(counted([
        (scan.other_records, "VCF records for which the pool gave no counts, skipped".to_owned()),
        (
            poorly_called,
            format!(
                "Variants with a call rate below {} on either side, skipped",
                settings.filters.min_call_rate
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

/// Refuses a pair from different runs. Returns where the matching sites are among the controls' variants.
fn check_pair(local: &Named<LocalRecord>, controls: &Named<Controls>) -> Result<Vec<usize>> {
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
    let indices: HashMap<&Variant, usize> = controls.content.variants.iter().zip(0..).collect();
    let index = |site| {
        indices
            .get(site)
            .copied()
            .ok_or_else(|| Error::in_file(controls.file, format!("lacks the matching site {site}")))
    };
    record.variants.iter().map(index).collect()
}

struct Group<'a> {
    id: u32,
    cases: u32,
    sets: &'a [u32],
    /// Where its sets start in a variant's counts.
    first_set: usize,
}

/// Both sides' counts, by variant, cluster and set.
struct Tables<'a> {
    groups: Vec<Group<'a>>,
    cases: Vec<Counts>,
    controls: &'a Controls,
    min_call_rate: f64,
}

impl<'a> Tables<'a> {
    fn read(
        vcf: &mut Reader,
        local: &Named<LocalRecord>,
        controls: &'a Controls,
        settings: Settings,
    ) -> Result<(Scan, Self)> {
        let columns: HashMap<&String, usize> = vcf.samples.iter().zip(0..).collect();
        let (mut people, mut groups, mut first_set) = (Vec::new(), Vec::new(), 0);
        for (cluster, released) in local.content.clusters.iter().zip(&controls.manifest.clusters) {
            for member in &cluster.members {
                people.push(*columns.get(member).ok_or_else(|| {
                    let cause =
                        format!("belongs to another cohort than {}: it lacks {}", local.file, quoted(member));
                    Error::in_file(vcf.file(), cause)
                })?);
            }
            groups.push(Group {
                id: cluster.id,
                cases: cluster.members.len() as u32,
                sets: &released.sets,
                first_set,
            });
            first_set += released.sets.len();
        }
        let mut cases = vec![Counts::default(); controls.variants.len() * groups.len()];
        let scan = scan(vcf, &controls.variants, &people, settings, |variant, dosages| {
            let mut dosages = dosages.iter().copied();
            for (counts, group) in cases[variant * groups.len()..].iter_mut().zip(&groups) {
                *counts = Counts::of(dosages.by_ref().take(group.cases as usize));
            }
        })?;
        Ok((scan, Self { groups, cases, controls, min_call_rate: settings.filters.min_call_rate }))
    }

    fn cases(&self, variant: usize) -> &[Counts] {
        &self.cases[variant * self.groups.len()..][..self.groups.len()]
    }

    /// Of the clusters that have a set in `sets`, and in which both sides reach the call rate.
    fn strata(&self, variant: usize, sets: &[Option<usize>]) -> Vec<Stratum> {
        let is_called =
            |counts: Counts, size: u32| reaches(self.min_call_rate, counts.people() as usize, size as usize);
        let stratum = |((group, &cases), &set): ((&Group, &Counts), &Option<usize>)| {
            let controls = self.controls.counts(variant)[group.first_set + set?];
            (is_called(cases, group.cases) && is_called(controls, group.sets[set?]))
                .then_some(Stratum { cases, controls })
        };
        self.groups.iter().zip(self.cases(variant)).zip(sets).filter_map(stratum).collect()
    }

    fn chi_squares(&self, variants: &[usize], sets: &[Option<usize>]) -> impl Iterator<Item = f64> {
        variants.iter().filter_map(|&variant| common_chi_square(&self.strata(variant, sets)))
    }

    fn choose(&self, cluster: usize, gauges: &[usize], limits: Limits) -> Result<Choice> {
        let group = &self.groups[cluster];
        let (mut alone, mut sets) = (vec![None; self.groups.len()], Vec::new());
        for (set, &controls) in group.sets.iter().enumerate() {
            alone[cluster] = Some(set);
            sets.push(Candidate { controls, inflation: inflation(self.chi_squares(gauges, &alone))? });
        }
        let chosen = limits.choose(&sets.iter().map(|set| set.inflation.lambda).collect::<Vec<_>>());
        Ok(Choice { id: group.id, cases: group.cases, sets, chosen })
    }
}
