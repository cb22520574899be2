//! Both sides' counts, by variant, cluster and set of controls.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use super::associate::Named;
use super::calibration::{Candidate, Choice, inflation};
use super::doubts::Doubt;
use super::files::Files;
use super::findings::{Coverage, Scan, counted};
use super::prepare::cohort_fingerprint;
use super::scan::{Sink, position_marker, scan};
use crate::Result;
use crate::formats::controls::Controls;
use crate::formats::local::LocalRecord;
use crate::formats::summary::{Filters, reaches};
use crate::formats::text::quoted;
use crate::formats::vcf::{Observation, Record, below_limits};
use crate::genome::{Annotation, Chromosome, Counts, Dosages, Regions, Variant, bits};
use crate::stats::inflation::{COMMON, Limits, common_chi_square};
use crate::stats::trend::Stratum;

/// Cases and controls that are compared with each other.
pub struct Group {
    pub members: Vec<u64>,
    pub cases: u32,
    /// Where its sets stand in a variant's counts.
    pub columns: Vec<usize>,
    pub controls: u32,
}

pub struct Tables<'a> {
    pub local: &'a LocalRecord,
    pub controls: &'a Controls,
    pub coverage: Coverage,
    /// Its variants are the controls', the matching sites again, since those may lack some or swap their
    /// alleles, and then the two ranges below.
    pub scan: Scan,
    /// The cases' variants in the pool's intervals that the pool does not name.
    pub unnamed: Range<usize>,
    /// Positions that measure a gVCF's coverage of each interval.
    pub markers: Range<usize>,
    pub cases: CaseCalls<'a>,
    /// By variant.
    pub doubts: Vec<Option<Doubt>>,
    set_sizes: Vec<u32>,
    /// For each cluster, its people and its sets.
    clusters: HashMap<u32, (Range<usize>, Range<usize>)>,
    matching_sites: HashSet<(Chromosome, u32)>,
}

pub struct CaseCalls<'a> {
    /// By variant; empty where there is no call.
    pub rows: Vec<Dosages>,
    /// By variant, where a record names it.
    pub annotations: Vec<Option<Annotation>>,
    pub is_annotated: bool,
    people: usize,
    wanted: &'a Regions,
    filters: Filters,
    below_limits: u64,
}

impl Sink for CaseCalls<'_> {
    fn wants(&self, chromosome: Chromosome, position: u32) -> bool {
        self.wanted.find(chromosome, position).is_some()
    }

    fn named(&mut self, variant: usize, record: &Record, allele: u32) {
        if self.is_annotated {
            self.annotations.resize(self.annotations.len().max(variant + 1), None);
            // A record that was split from an MNP may keep annotations that are not its own.
            if self.annotations[variant].as_ref().is_none_or(|known| known.is_unmatched) {
                self.annotations[variant] = Some(record.annotation(allele));
            }
        }
    }

    fn put(&mut self, variant: usize, people: &[usize], calls: &[Observation]) {
        self.rows.resize_with(self.rows.len().max(variant + 1), Dosages::default);
        let row = &mut self.rows[variant];
        if row.low.is_empty() {
            *row = Dosages::uncalled(self.people);
        }
        for (&person, call) in people.iter().zip(calls) {
            row.set(person, call.filtered(self.filters));
            self.below_limits += u64::from(call.is_below(self.filters));
        }
    }

    fn flip(&mut self, variant: usize) {
        if let Some(row) = self.rows.get_mut(variant).filter(|row| !row.low.is_empty()) {
            row.flip(self.people);
        }
    }
}

impl<'a> Tables<'a> {
    pub fn read(mut files: Files, record: &Named<'a, LocalRecord>, controls: &'a Controls) -> Result<Self> {
        let local = record.content;
        let other_cohort = |files: &Files, cause: &str| {
            files.error(format!("belongs to another cohort than {}: {cause}", record.file))
        };
        let (mut people, mut clusters, mut columns) = (Vec::new(), HashMap::new(), 0..0);
        for (cluster, released) in local.clusters.iter().zip(&controls.manifest.clusters) {
            columns = columns.end..columns.end + released.sets.len();
            clusters
                .insert(cluster.id, (people.len()..people.len() + cluster.members.len(), columns.clone()));
            people.extend_from_slice(&cluster.members);
        }
        if let Some(absent) = people.iter().find(|&person| files.people.binary_search(person).is_err()) {
            return Err(other_cohort(&files, &format!("it lacks {}", quoted(absent))));
        }

        let variants: Vec<Variant> = controls.variants.iter().chain(&local.variants).cloned().collect();
        let repeats = controls.variants.len()..variants.len();
        let coverage =
            Coverage { regions: local.regions.clone(), missing_as_reference: local.missing_as_reference };
        let mut read = |variants: Vec<Variant>| {
            let (filters, wanted, is_annotated) = (local.filters, &controls.intervals, files.is_annotated);
            let (rows, annotations) = (Vec::new(), Vec::new());
            let mut cases = CaseCalls {
                rows,
                annotations,
                is_annotated,
                wanted,
                people: people.len(),
                filters,
                below_limits: 0,
            };
            let scan = scan(&mut files, variants, &people, &coverage, &mut cases)?;
            Ok((scan, cases))
        };
        let (mut scan, mut cases) = read(variants)?;
        let unnamed = repeats.end..scan.variants.len();
        // Blocks and files that came before a variant was first seen have yet to speak for it.
        let has_more = scan.batches.len() > 1 || scan.batches.iter().any(|batch| batch.extent.has_blocks());
        if !controls.intervals.intervals().is_empty() && has_more {
            let is_all_gvcf = scan.is_all_gvcf();
            for interval in controls.intervals.intervals().iter().filter(|_| is_all_gvcf) {
                let positions = [1, 3, 5].map(|sixths| interval.first + (interval.bases() - 1) / 6 * sixths);
                scan.variants
                    .extend(positions.map(|position| position_marker(interval.chromosome, position)));
            }
            drop(cases);
            (scan, cases) = read(scan.variants)?;
        }
        let markers = unnamed.end..scan.variants.len();
        cases.rows.resize_with(scan.variants.len(), Dosages::default);

        let everyone = bits::full(people.len());
        let counts = repeats.clone().map(|site| cases.count(site, &everyone, people.len() as u32));
        if cohort_fingerprint(counts) != local.cohort {
            let uncalled = repeats.clone().filter(|&site| !scan.presence[site].has_calls());
            return Err(match scan.lacking(uncalled.map(|site| scan.variants[site].chromosome)) {
                Some(names) => files.error(format!(
                    "lacks chromosomes that {} was made from: {names}. Give the files that `cases prepare` read",
                    record.file
                )),
                None => other_cohort(&files, "its genotypes at the matching sites differ"),
            });
        }
        let matching_sites = local.variants.iter().map(|site| (site.chromosome, site.position)).collect();
        let set_sizes = controls.manifest.set_sizes().collect();
        let mut tables = Self {
            doubts: Vec::new(),
            local,
            controls,
            coverage,
            scan,
            unnamed,
            markers,
            cases,
            set_sizes,
            clusters,
            matching_sites,
        };
        tables.doubts = tables.find_doubts(&tables.largest());
        Ok(tables)
    }

    /// The pool's variants, and then the cases' others in its intervals.
    pub fn compared(&self) -> impl Iterator<Item = usize> {
        (0..self.controls.variants.len()).chain(self.unnamed.clone())
    }

    pub fn is_matching_site(&self, variant: usize) -> bool {
        let Variant { chromosome, position, .. } = self.scan.variants[variant];
        self.matching_sites.contains(&(chromosome, position))
    }

    pub fn has_calls(&self, variant: usize) -> bool {
        self.scan.presence[variant].has_calls() && self.doubts[variant].is_none()
    }

    fn group(&self, ids: &[u32], columns: Vec<usize>) -> Group {
        let members =
            bits::from_members(self.cases.people, ids.iter().flat_map(|id| self.clusters[id].0.clone()));
        let controls = columns.iter().map(|&column| self.set_sizes[column]).sum();
        Group { cases: bits::count(&members) as u32, members, columns, controls }
    }

    /// Each cluster with its largest set.
    pub fn largest(&self) -> Vec<Group> {
        let ids = self.local.clusters.iter().map(|cluster| cluster.id);
        ids.filter_map(|id| Some(self.group(&[id], vec![self.clusters[&id].1.clone().last()?]))).collect()
    }

    /// Of the choices that found a set.
    pub fn groups(&self, choices: &[Choice]) -> Vec<Group> {
        choices
            .iter()
            .filter_map(|choice| Some(self.group(&choice.ids, choice.set()?.columns.clone())))
            .collect()
    }

    pub fn is_called(&self, counts: Counts, size: u32) -> bool {
        reaches(self.local.filters.min_call_rate, counts.people() as usize, size as usize)
    }

    pub fn case_counts(&self, variant: usize, group: &Group) -> Counts {
        self.cases.count(variant, &group.members, group.cases)
    }

    /// Of nobody, unless the pool names the variant.
    pub fn control_counts(&self, variant: usize, group: &Group) -> Counts {
        if variant >= self.controls.variants.len() {
            return Counts::default();
        }
        group.columns.iter().map(|&column| self.controls.counts(variant)[column]).sum()
    }

    /// Leaves out the variants that are rare in every cluster and set, and so count toward no λ.
    pub fn possibly_common(&self, mut variants: Vec<usize>) -> Vec<usize> {
        let clusters: Vec<Group> = self.clusters.keys().map(|&id| self.group(&[id], Vec::new())).collect();
        variants.retain(|&variant| {
            let cases = clusters.iter().map(|cluster| self.case_counts(variant, cluster));
            self.controls
                .counts(variant)
                .iter()
                .copied()
                .chain(cases)
                .any(|counts| counts.frequency() >= COMMON)
        });
        variants
    }

    /// Of the groups in which both sides reach the call rate.
    pub fn strata(&self, variant: usize, groups: &[Group]) -> Vec<Stratum> {
        let stratum = |group: &Group| {
            let cases = self.case_counts(variant, group);
            let controls = self.control_counts(variant, group);
            (self.is_called(cases, group.cases) && self.is_called(controls, group.controls))
                .then_some(Stratum { cases, controls })
        };
        groups.iter().filter_map(stratum).collect()
    }

    pub fn chi_squares(&self, variants: &[usize], groups: &[Group]) -> impl Iterator<Item = f64> {
        variants.iter().filter_map(|&variant| common_chi_square(&self.strata(variant, groups)))
    }

    /// For the clusters `ids` taken as one, on the sums of their sets, largest with largest.
    pub fn choose(&self, ids: Vec<u32>, gauges: &[usize], limits: Limits) -> Result<Choice> {
        let ladders: Vec<_> =
            ids.iter().map(|id| &self.clusters[id].1).filter(|sets| !sets.is_empty()).collect();
        let mut sets = Vec::new();
        for below_top in (0..ladders.iter().map(|sets| sets.len()).max().unwrap_or(0)).rev() {
            let columns = ladders.iter().map(|sets| sets.end - 1 - below_top.min(sets.len() - 1));
            let group = [self.group(&ids, columns.collect())];
            let inflation = inflation(self.chi_squares(gauges, &group))?;
            let [Group { controls, columns, .. }] = group;
            sets.push(Candidate { controls, inflation, columns });
        }
        let chosen = limits.choose(&sets.iter().map(|set| set.inflation).collect::<Vec<_>>());
        let clusters = || self.local.clusters.iter().filter(|cluster| ids.contains(&cluster.id));
        let name = clusters().map(|cluster| &*cluster.name).collect::<Vec<_>>().join(" with ");
        let cases = clusters().map(|cluster| cluster.members.len() as u32).sum();
        Ok(Choice { ids, name, cases, sets, chosen })
    }

    pub fn notes(&self) -> Vec<String> {
        let named = self.controls.variants.len();
        let mut notes = self.scan.notes("Pool variants", named, &self.coverage);
        notes.extend(counted([
            (self.cases.below_limits, &*below_limits(self.local.filters)),
            (
                self.scan.other_records,
                "VCF records that the pool neither names nor is known to cover, skipped",
            ),
        ]));
        notes.extend(self.doubt_notes());
        if self.controls.manifest.tier.is_none() {
            notes.push(
                "The pool holds finished calls, so the limits on DP and GQ apply to the cases only"
                    .to_owned(),
            );
        }
        notes
    }
}

impl CaseCalls<'_> {
    /// Of the `size` people in `members`.
    fn count(&self, variant: usize, members: &[u64], size: u32) -> Counts {
        let row = &self.rows[variant];
        if row.low.is_empty() { Counts::default() } else { row.count(members, size) }
    }
}
