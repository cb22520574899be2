//! One thread's work on a run of variants: read, sum in batches, test, and make rows.

use std::f64::consts::LOG10_E;

use super::ancestry::{PackedPair, PairSums, Walker};
use super::binary::{self, Refitter};
use super::carrier_sums::ClassSums;
use super::carriers::{Carriers, Classes, Sorter};
use super::dense::DenseVariant;
use super::effects::{self, Dispersion, Effect, Eligible, Floors, Tests};
use super::moments::{Counts, Moments, Summed};
use super::null::{Group, NullModel, NullModels};
use super::tally::CallCounts;
use super::{Options, TestKind};
use crate::Result;
use crate::formats::ancestry::{Change, MAX_ANCESTRIES};
use crate::formats::results::{Estimate, Row, Rows, Site};
use crate::genome::{Calls, bits};
use crate::gwas::Cohort;
use crate::gwas::genotypes::GenotypeFile;
use crate::linalg::CrossProducts;
use crate::simd::Simd;
use crate::stats::tails::{ln_cauchy_combination, ln_chi_square};

/// Variants that use a tile of rows while it is in the cache.
const BATCH: usize = 64;

/// What all threads share on one chromosome.
#[derive(Clone, Copy)]
pub(super) struct Context<'a> {
    pub simd: Simd,
    pub options: &'a Options,
    pub cohort: &'a Cohort,
    pub file: &'a GenotypeFile,
    pub changes: &'a [Change],
    pub ancestries: usize,
    pub null: &'a NullModels,
}

/// Some consecutive sites, with the ancestry at the first.
pub(super) struct Chunk<'a> {
    pub sites: &'a [Site],
    pub walker: Walker,
    pub pair_sums: PairSums,
}

#[derive(Default)]
pub(super) struct Scanned {
    /// For each trait.
    pub rows: Vec<Rows>,
    pub calls: CallCounts,
}

#[derive(Default)]
struct Slot {
    site: Site,
    /// The cohort's, with heterozygotes missing whose allele has no known ancestry.
    calls: Calls,
    counts_reference: bool,
    carriers: Carriers,
}

pub(super) struct Scanner {
    slots: Vec<Slot>,
    sorter: Sorter,
    reference_planes: [Vec<u64>; 2],
    sums: ClassSums,
    tester: Tester,
}

impl Scanner {
    pub fn new(simd: Simd, ancestries: usize) -> Self {
        let (moments, products, dense, outcome, tests) = Default::default();
        Self {
            slots: (0..BATCH).map(|_| Slot::default()).collect(),
            sorter: Sorter::new(simd, Classes(ancestries)),
            reference_planes: Default::default(),
            sums: ClassSums::default(),
            tester: Tester { moments, products, dense, refitter: Refitter::new(simd), outcome, tests },
        }
    }

    pub fn scan(&mut self, context: Context, chunk: Chunk, scanned: &mut Scanned) -> Result<()> {
        let Chunk { sites, mut walker, mut pair_sums } = chunk;
        let (simd, classes) = (context.simd, Classes(context.ancestries));
        scanned.calls = CallCounts::default();
        scanned.rows.resize(context.cohort.traits.len(), Rows::default());
        for rows in &mut scanned.rows {
            rows.rows.clear();
            rows.estimates.clear();
        }
        // Sorting a batch's carriers runs ahead of testing it.
        let (mut reader, mut ahead) = (context.file.fileset.reader(simd), walker.clone());
        for sites in sites.chunks(BATCH) {
            let mut filled = 0;
            for &site in sites {
                ahead.advance(context.changes, site.record, |_, _, _| {});
                let slot = &mut self.slots[filled];
                slot.site = site;
                context.file.cohort.take_calls(
                    simd,
                    reader.read(site.record as usize, site.alternate as usize)?,
                    &mut slot.calls,
                );
                filled += usize::from(simd.run(
                    #[inline(always)]
                    || {
                        slot.prepare(
                            context,
                            &ahead.pairs,
                            &mut self.sorter,
                            &mut self.reference_planes,
                            &mut scanned.calls,
                        )
                    },
                ));
            }
            let carriers: Vec<&Carriers> = self.slots[..filled].iter().map(|slot| &slot.carriers).collect();
            context.null.rows.sum(simd, &carriers, classes, &mut self.sums);
            simd.run(
                #[inline(always)]
                || {
                    for (index, slot) in self.slots[..filled].iter().enumerate() {
                        pair_sums.advance(&context.null.rows, &mut walker, context.changes, slot.site.record);
                        let summed = Summed {
                            sums: &self.sums,
                            slot: index,
                            classes,
                            counts_reference: slot.counts_reference,
                        };
                        self.tester.moments.load(
                            summed,
                            &slot.calls.missing,
                            &context.null.rows,
                            &walker.pairs,
                            &pair_sums,
                        );
                        self.tester.dense.is_loaded = false;
                        let variant =
                            Variant { slot, summed, pairs: &walker.pairs[..context.cohort.people.len()] };
                        for group in &context.null.groups {
                            self.tester.test_group(context, &variant, group, &mut scanned.rows);
                        }
                    }
                },
            );
        }
        Ok(())
    }
}

impl Slot {
    /// Sorts the carriers of the rarer allele. Returns false if they are too few for any test.
    #[inline(always)]
    fn prepare(
        &mut self,
        context: Context,
        pairs: &[PackedPair],
        sorter: &mut Sorter,
        reference: &mut [Vec<u64>; 2],
        counts: &mut CallCounts,
    ) -> bool {
        let (Calls { first, second, missing, unphased }, people) =
            (&mut self.calls, context.cohort.people.len());
        counts.missing += bits::count(missing) as u64;
        if bits::any(unphased) {
            for person in
                bits::ones(unphased).filter(|&person| matches!(pairs[person].codes(), [a, b] if a != b))
            {
                bits::set(first, person, false);
                bits::set(second, person, false);
                bits::set(missing, person, true);
                counts.unphased += 1;
            }
        }
        let alternates = bits::count(first) + bits::count(second);
        let references = 2 * (people - bits::count(missing)) - alternates;
        let (minor, options) = (alternates.min(references), context.options);
        counts.monomorphic += u64::from(minor == 0);
        if minor < options.min_ancestry_count.min(options.min_total_count).max(1) as usize {
            return false;
        }
        self.counts_reference = references < alternates;
        if self.counts_reference {
            for (reference, alternate) in reference.iter_mut().zip([&*first, second]) {
                reference.clear();
                reference.extend(
                    alternate.iter().zip(&*missing).map(|(alternate, missing)| !(alternate | missing)),
                );
                bits::clear_padding(reference, people);
            }
        }
        let [first, second] =
            if self.counts_reference { [&reference[0], &reference[1]] } else { [&*first, second] };
        sorter.sort(first, second, pairs, &mut self.carriers);
        true
    }
}

struct Variant<'a> {
    slot: &'a Slot,
    summed: Summed<'a>,
    pairs: &'a [PackedPair],
}

struct Tester {
    moments: Moments,
    products: CrossProducts,
    dense: LazyDense,
    refitter: Refitter,
    outcome: Vec<f32>,
    tests: Vec<Tests>,
}

impl Tester {
    #[inline(always)]
    fn test_group(&mut self, context: Context, variant: &Variant, group: &Group, rows: &mut [Rows]) {
        let Context { simd, options, ancestries, .. } = context;
        let (known_column, case_column) = group.count_columns();
        let (counts, cases) =
            (self.moments.counts(known_column), case_column.map(|column| self.moments.counts(column)));
        let Some(eligible) = eligible(&counts, ancestries, options) else { return };

        // The L sum to 2, so one is left out. With the commonest left out, the others are farthest from constant.
        let commonest = (0..ancestries)
            .max_by(|&a, &b| counts.haplotypes[a].total_cmp(&counts.haplotypes[b]))
            .unwrap_or(0);
        let others: [usize; MAX_ANCESTRIES] =
            std::array::from_fn(|index| index + usize::from(index >= commonest));
        let adjusted = &others[..if options.adjusts_for_ancestry { ancestries - 1 } else { 0 }];

        let people = counts.haplotypes.iter().sum::<f64>() / 2.0;
        let dispersion = match (&group.model, options.test) {
            (NullModel::Logistic(_), _) => Dispersion::Known,
            (_, TestKind::Score) => Dispersion::FromNull(people),
            (_, TestKind::Wald) => Dispersion::FromFit(people),
        };
        self.tests.resize(group.traits.len(), Tests::NONE);
        let is_final = match self.moments.regress(simd, variant.summed, group, adjusted, &mut self.products) {
            Some(floors) => {
                effects::test(&mut self.products, ancestries, &eligible, &floors, dispersion, &mut self.tests)
            }
            None => false,
        };
        if let NullModel::Logistic(null) = &group.model {
            // A summed model that is not final is no start either.
            let summed = is_final.then(|| {
                binary::Summed::new(
                    &self.products,
                    self.tests[0],
                    group.covariates,
                    adjusted,
                    &counts.haplotypes,
                )
            });
            if summed.as_ref().is_none_or(|summed| summed.needs_all_people(options)) {
                let dense = self.dense.of(context, variant);
                let outcome = dense.among_called(&null.outcome, f32::NAN, &mut self.outcome);
                let (nuisance, dosages) =
                    (&dense.nuisance(&context.null.covariates, adjusted), &dense.dosages());
                let problem = binary::Problem {
                    outcome,
                    null,
                    nuisance,
                    dosages,
                    missing: dense.missing(),
                    eligible: &eligible,
                };
                self.tests[0] = self.refitter.test(options, &problem, summed);
            }
        } else if !is_final && let NullModel::Linear { is_known, responses } = &group.model {
            let dense = self.dense.of(context, variant);
            dense.regress(
                simd,
                &context.cohort.covariates(),
                adjusted,
                is_known,
                responses,
                &mut self.products,
            );
            let floors = Floors::of_rounding(&self.products, ancestries);
            effects::test(&mut self.products, ancestries, &eligible, &floors, dispersion, &mut self.tests);
        }
        let frequencies = Frequencies::new(&counts, cases.as_ref(), ancestries);
        for (own, (&index, tests)) in group.traits.iter().zip(&self.tests).enumerate() {
            let scale = if is_final { group.scales[own] } else { 1.0 };
            frequencies.push_row(
                variant.slot.site,
                tests,
                scale,
                group.measured[own],
                options,
                &mut rows[index],
            );
        }
    }
}

/// The dense form of the variant at hand, made when a group first asks for it.
#[derive(Default)]
struct LazyDense {
    variant: DenseVariant,
    is_loaded: bool,
}

impl LazyDense {
    fn of(&mut self, context: Context, variant: &Variant) -> &DenseVariant {
        if !std::mem::replace(&mut self.is_loaded, true) {
            self.variant.load(context.simd, &variant.slot.calls, variant.pairs, context.ancestries);
        }
        &self.variant
    }
}

/// Nothing if no effect has enough minor alleles.
#[inline(always)]
fn eligible(counts: &Counts, ancestries: usize, options: &Options) -> Option<Eligible> {
    let has_enough =
        |alternates: f64, all: f64, least: u32| alternates.min(all - alternates) >= f64::from(least.max(1));
    let mut eligible = Eligible::default();
    for k in 0..ancestries {
        eligible.ancestries[k] =
            has_enough(counts.alternates[k], counts.haplotypes[k], options.min_ancestry_count);
    }
    eligible.homogeneous =
        has_enough(counts.alternates.iter().sum(), counts.haplotypes.iter().sum(), options.min_total_count);
    (eligible.homogeneous || eligible.ancestries.contains(&true)).then_some(eligible)
}

/// What the rows of a group's traits have in common.
struct Frequencies {
    people: u32,
    overall: Estimate,
    by_ancestry: [Estimate; MAX_ANCESTRIES],
    ancestries: usize,
}

impl Frequencies {
    #[inline(always)]
    fn new(counts: &Counts, cases: Option<&Counts>, ancestries: usize) -> Self {
        let haplotypes: f64 = counts.haplotypes.iter().sum();
        let among = |codes: std::ops::Range<usize>| {
            let totals = |counts: &Counts| {
                [counts.alternates, counts.haplotypes].map(|each| each[codes.clone()].iter().sum::<f64>())
            };
            let [alternates, all] = totals(counts);
            let mut estimate =
                Estimate { frequency: alternates / all, share: all / haplotypes, ..Estimate::default() };
            if let Some([case_alternates, case_all]) = cases.map(totals) {
                estimate.case_frequency = case_alternates / case_all;
                estimate.control_frequency = (alternates - case_alternates) / (all - case_all);
            }
            estimate
        };
        let mut by_ancestry = [Estimate::default(); MAX_ANCESTRIES];
        (0..ancestries).for_each(|k| by_ancestry[k] = among(k..k + 1));
        Self { people: (haplotypes / 2.0) as u32, overall: among(0..ancestries), by_ancestry, ancestries }
    }

    /// `scale` turns the effects into the trait's units, and `measured` is the share of values not imputed.
    #[inline(always)]
    fn push_row(
        &self,
        site: Site,
        tests: &Tests,
        scale: f64,
        measured: f64,
        options: &Options,
        rows: &mut Rows,
    ) {
        let scale = scale / measured;
        let estimate = |frequencies: &Estimate, effect: &Effect| Estimate {
            beta: effect.beta * scale,
            standard_error: effect.standard_error * scale,
            log10_p: ln_chi_square(effect.chi_square, 1) * LOG10_E,
            status: effect.status,
            ..*frequencies
        };
        let by_ancestry = self.by_ancestry[..self.ancestries].iter().zip(&tests.ancestries);
        rows.estimates.extend(by_ancestry.map(|(frequencies, effect)| estimate(frequencies, effect)));
        let (homogeneous, ln_p) =
            (estimate(&self.overall, &tests.homogeneous), ln_chi_square(tests.heterogeneous, tests.degrees));
        rows.rows.push(Row {
            site,
            people: (f64::from(self.people) * measured + 0.5) as u32,
            degrees: tests.degrees as u32,
            homogeneous,
            log10_p_heterogeneous: ln_p * LOG10_E,
            log10_p_combined: ln_cauchy_combination([ln_p, homogeneous.log10_p / LOG10_E]) * LOG10_E,
            log10_p_difference: if tests.reports_difference(options.het_threshold) {
                ln_chi_square(tests.difference, tests.degrees - 1) * LOG10_E
            } else {
                f64::NAN
            },
            is_converged: tests.is_converged,
        });
    }
}
