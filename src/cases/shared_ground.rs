//! Where both sides were sequenced well, and whether they were annotated alike. Not covered is never zero.

use super::doubts::Doubt;
use super::findings::Presence;
use super::tables::{Group, Tables};
use crate::formats::vcf::Filtered;
use crate::genome::{Annotation, ByClass, Counts, RARITIES, Variant};
use crate::stats::inflation::COMMON;

/// Of the shared variants that either side annotates, or finds rare.
const MIN_AGREEMENT: f64 = 0.9;
const MIN_COMPARED: usize = 20;
/// A variant that only one side can count spoils its interval from this many copies in the cases on.
const MATERIAL_COPIES: f64 = 2.0;

/// For each class, how many of [`RARITIES`] both sides can count in an interval.
pub type SharedTiers = ByClass<usize>;

/// What the cases' files show of an interval.
#[derive(Clone, Copy, Default)]
struct Evidence {
    /// The calls, and the sites that they were counted at.
    calls: u64,
    sites: u64,
    records: Filtered,
    has_common: bool,
    /// The common variants without a record.
    lost: u32,
}

impl Tables<'_> {
    /// The pool's interval that holds a variant.
    pub fn interval_of(&self, variant: usize) -> Option<usize> {
        let variant = &self.scan.variants[variant];
        self.controls.intervals.find(variant.chromosome, variant.position)
    }

    pub fn controls_cover(&self, interval: usize, group: &Group) -> bool {
        group
            .columns
            .iter()
            .all(|&set| self.controls.call_rate(interval, set) >= self.local.filters.min_call_rate)
    }

    /// For each of the pool's intervals, what both sides of `group` can count there.
    pub fn shared_intervals(&self, group: &Group) -> Vec<SharedTiers> {
        let intervals = self.controls.intervals.intervals();
        let (mut evidence, mut all) = (vec![Evidence::default(); intervals.len()], Filtered::default());
        let mut tiers: Vec<SharedTiers> = vec![[RARITIES.len(); _]; intervals.len()];
        for variant in self.compared() {
            let Some(interval) = self.interval_of(variant) else { continue };
            if let Some((annotation, rarity)) =
                self.in_burden(variant).filter(|_| self.spoils(variant, group))
            {
                for &(_, class) in &annotation.genes {
                    tiers[interval][class as usize] = tiers[interval][class as usize].min(rarity);
                }
            }
            let (own, presence) = (&mut evidence[interval], self.scan.presence[variant]);
            if presence >= Presence::Named || presence == Presence::FailsFilter {
                own.records.add(presence.has_calls());
                all.add(presence.has_calls());
            }
            own.lost += u32::from(self.doubts[variant] == Some(Doubt::LostInCases));
        }
        for variant in 0..self.scan.variants.len() {
            let has_record = self.scan.presence[variant] > Presence::Assumed;
            let Some(interval) =
                self.interval_of(variant).filter(|_| has_record || self.markers.contains(&variant))
            else {
                continue;
            };
            let own = &mut evidence[interval];
            own.calls += u64::from(self.case_counts(variant, group).people());
            own.sites += 1;
            own.has_common |= self.control_counts(variant, group).frequency() >= COMMON;
        }
        let shared = |(index, Evidence { calls, sites, records, has_common, lost }): (usize, Evidence)| {
            // Without stated coverage only a common variant vouches for an interval: to take those with any
            // record would pick the very intervals in which the cases have a burden.
            let sequenced = match &self.coverage.regions {
                Some(regions) if self.scan.chromosomes.contains(&intervals[index].chromosome) => {
                    regions.share_of(intervals[index])
                }
                Some(_) => 0.0,
                None => f64::from(has_common || !self.markers.is_empty()),
            };
            let called =
                if sites == 0 { 1.0 } else { calls as f64 / (sites * u64::from(group.cases)) as f64 };
            let is_covered = sequenced > 0.0
                && sequenced * called >= self.local.filters.min_call_rate
                && self.controls_cover(index, group)
                && !records.is_thinned(all)
                // A filter may take one common variant, but where all of several are gone, so are the reads.
                && (has_common || lost < 2);
            if is_covered { tiers[index] } else { SharedTiers::default() }
        };
        evidence.into_iter().enumerate().map(shared).collect()
    }

    /// Whether a variant would count in one side's burden and not in the other's. The pool's sums cannot be
    /// taken apart, so all of its class in its interval has to go, in the tiers that hold it.
    fn spoils(&self, variant: usize, group: &Group) -> bool {
        let (doubt, presence) = (self.doubts[variant], self.scan.presence[variant]);
        let cases = self.case_counts(variant, group);
        let controls = (variant < self.controls.variants.len()).then(|| self.control_counts(variant, group));
        let cases_lack = doubt.is_some()
            || presence != Presence::Absent && !(presence.has_calls() && self.is_called(cases, group.cases));
        let controls_lack =
            doubt.is_some() || controls.is_some_and(|own| !self.is_called(own, group.controls));
        let expected = controls.map_or(0.0, |own| 2.0 * f64::from(group.cases) * own.frequency());
        cases_lack && expected >= MATERIAL_COPIES
            || controls_lack && f64::from(cases.copies()) >= MATERIAL_COPIES
    }

    /// The pool's where it names the variant, so that both sides class it alike.
    pub fn annotation(&self, variant: usize) -> Option<&Annotation> {
        self.controls.annotations.get(variant).or_else(|| self.cases.annotations.get(variant)?.as_ref())
    }

    /// The annotation and the tier of rarity of a variant that counts toward a gene.
    pub fn in_burden(&self, variant: usize) -> Option<(&Annotation, usize)> {
        let annotation = self.annotation(variant).filter(|own| !own.genes.is_empty())?;
        let is_counted_by_pool =
            !self.is_withheld(variant) && self.doubts[variant] != Some(Doubt::SnpsOnlyPool);
        Some((annotation, annotation.rarity()?)).filter(|_| is_counted_by_pool)
    }

    /// Whether the pool names a variant but gives no counts for it.
    fn is_withheld(&self, variant: usize) -> bool {
        variant < self.controls.variants.len()
            && self.controls.counts(variant).iter().all(|&set| set == Counts::default())
    }

    /// Says why there can be no gene tests, and how to get them.
    pub fn check_annotations(&self) -> Result<(), String> {
        if !self.controls.manifest.is_annotated || self.controls.intervals.intervals().is_empty() {
            return Err(
                "the pool has no genes. Ask its holder to build it with --regions, from files with VEP's or \
                SnpEff's consequences and gnomAD's frequencies"
                    .to_owned(),
            );
        }
        if !self.cases.is_annotated {
            return Err(
                "the cases' files lack consequences or gnomAD frequencies. Annotate them with VEP (--symbol \
                --af_gnomade), or with SnpEff and an INFO key gnomAD_AF, and run `cases associate` again"
                    .to_owned(),
            );
        }
        let recorded = self.compared().filter(|&own| self.scan.presence[own] == Presence::Named);
        if self.controls.variants.iter().any(Variant::is_indel)
            && Variant::lack_indels(recorded.map(|own| &self.scan.variants[own]))
        {
            return Err("the cases' files have no indels, but the pool's sums do. Give files with both SNPs and indels".to_owned());
        }
        let shared = self.controls.annotations.iter().zip(&self.cases.annotations);
        let shared = shared.filter_map(|(theirs, own)| Some([theirs, own.as_ref()?]));
        let coding: Vec<_> = shared.filter(|pair| pair.iter().any(|side| !side.genes.is_empty())).collect();
        if coding.len() < MIN_COMPARED {
            return Err(format!(
                "only {} coding variants are on both sides, too few to check that they were annotated alike",
                coding.len()
            ));
        }
        let rare: Vec<_> =
            coding.iter().filter(|pair| pair.iter().any(|side| side.rarity().is_some())).collect();
        let same_genes = coding.iter().filter(|[theirs, own]| theirs.genes == own.genes).count();
        let same_rarity = rare.iter().filter(|[theirs, own]| theirs.rarity() == own.rarity()).count();
        for (what, same, all) in [
            ("genes and consequences", same_genes, coding.len()),
            ("gnomAD frequencies", same_rarity, rare.len()),
        ] {
            if (same as f64) < MIN_AGREEMENT * all as f64 {
                return Err(format!(
                    "the {what} agree with the pool's at only {same} of {all} shared variants. Annotate the cases \
                     with the program and the releases that the pool's holder used"
                ));
            }
        }
        Ok(())
    }
}
