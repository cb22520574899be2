//! One pass over the cases' VCF, which finds given variants and turns their calls into filtered dosages.

use crate::formats::summary::Filters;
use crate::formats::vcf::{Call, Reader};
use crate::genome::{Alignment, Variant};
use crate::{Error, Result};

pub const MISSING: u8 = 3;

#[derive(Clone, Copy, Debug)]
pub struct Settings {
    pub filters: Filters,
    /// Read `./.` as `0/0`, for single-sample files that were merged.
    pub missing_as_reference: bool,
}

/// What the VCF holds for a variant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Presence {
    Absent,
    FailsFilter,
    Found(Alignment),
    /// Two records claim it, and neither can be preferred.
    Repeated,
}

impl Presence {
    pub fn is_found(self) -> bool {
        matches!(self, Self::Found(_))
    }

    /// After one more matching record. A record that names the ALT wins over one that names none.
    fn after(self, alignment: Alignment, passes: bool) -> (Self, bool) {
        let is_invariant = alignment == Alignment::Invariant;
        match self {
            Self::Absent => {}
            Self::Found(Alignment::Invariant) if !is_invariant => {}
            Self::FailsFilter if !is_invariant => {}
            Self::Found(first) if passes && (first == Alignment::Invariant) == is_invariant => {
                return (Self::Repeated, false);
            }
            _ => return (self, false),
        }
        if passes { (Self::Found(alignment), true) } else { (Self::FailsFilter, false) }
    }
}

#[derive(Default)]
pub struct Scan {
    pub presence: Vec<Presence>,
    pub records: u64,
    /// Records that hold none of the variants.
    pub other_records: u64,
    /// Records at a variant's position, and those of them whose REF no genome could share with it.
    at_positions: u64,
    other_reference: u64,
    calls: CallTally,
}

#[derive(Default)]
struct CallTally {
    all: u64,
    reference: u64,
    uncalled: u64,
    partial: u64,
    below_limits: u64,
    without_depth: u64,
    without_quality: u64,
}

/// Calls `visit` with the index of a variant and the dosages of `people`, which are columns of the VCF.
///
/// A later visit replaces an earlier one, and only variants whose presence ends as found may be used.
pub fn scan(
    vcf: &mut Reader,
    variants: &[Variant],
    people: &[usize],
    settings: Settings,
    mut visit: impl FnMut(usize, &[u8]),
) -> Result<Scan> {
    let mut places: Vec<_> = variants
        .iter()
        .enumerate()
        .map(|(index, variant)| ((variant.chromosome, variant.position), index))
        .collect();
    places.sort_unstable();
    let mut scan = Scan { presence: vec![Presence::Absent; variants.len()], ..Scan::default() };
    let (mut calls, mut filtered, mut dosages) = (Vec::new(), Vec::new(), Vec::new());

    while let Some(record) = vcf.next_record()? {
        if record.is_reference_block() {
            return Err(record.error("this is a gVCF, which is not supported; give a joint-called VCF"));
        }
        let place = (record.chromosome, record.position);
        let first = places.partition_point(|entry| entry.0 < place);
        let here = places[first..].iter().take_while(|entry| entry.0 == place).map(|entry| entry.1);
        if here.clone().next().is_some() {
            scan.at_positions += 1;
            scan.other_reference +=
                u64::from(!here.clone().any(|index| variants[index].shares_genome(record.reference)));
        }
        let (mut is_matched, mut is_parsed) = (false, false);
        for index in here {
            let Some(alignment) = variants[index].align(record.reference, record.alternates) else {
                continue;
            };
            is_matched = true;
            let is_used;
            (scan.presence[index], is_used) = scan.presence[index].after(alignment, record.passes_filter());
            if !is_used {
                continue;
            }
            if !std::mem::replace(&mut is_parsed, true) {
                record.read_calls(&mut calls)?;
                filtered.clear();
                filtered.extend(people.iter().map(|&person| scan.calls.filter(calls[person], settings)));
            }
            let counted = match alignment {
                Alignment::Same(allele) => allele,
                Alignment::Swapped => 0,
                Alignment::Invariant => u32::MAX,
            };
            let copies = |[first, second]: [u32; 2]| u8::from(first == counted) + u8::from(second == counted);
            dosages.clear();
            dosages.extend(filtered.iter().map(|alleles| alleles.map_or(MISSING, copies)));
            visit(index, &dosages);
        }
        scan.records += 1;
        scan.other_records += u64::from(!is_matched);
    }
    scan.check(settings).map_err(|cause| Error::in_file(vcf.file(), cause))?;
    Ok(scan)
}

impl CallTally {
    fn filter(&mut self, call: Call, settings: Settings) -> Option<[u32; 2]> {
        let is_uncalled = call.alleles.is_none() && !call.is_partial;
        self.all += 1;
        self.uncalled += u64::from(is_uncalled);
        self.partial += u64::from(call.is_partial);
        self.reference += u64::from(call.alleles == Some([0, 0]));
        let alleles = call.alleles.or((is_uncalled && settings.missing_as_reference).then_some([0, 0]))?;
        let is_below = call.depth.is_some_and(|depth| depth < settings.filters.min_dp)
            || call.quality.is_some_and(|quality| quality < settings.filters.min_gq);
        self.without_depth += u64::from(call.depth.is_none());
        self.without_quality += u64::from(call.quality.is_none());
        self.below_limits += u64::from(is_below);
        (!is_below).then_some(alleles)
    }
}

impl Scan {
    /// Looks for faults that only the whole file shows.
    fn check(&self, settings: Settings) -> Result<(), String> {
        if self.other_reference >= 10 && 5 * self.other_reference > self.at_positions {
            return Err(format!(
                "{} of its {} records at the pool's positions have another REF allele: \
                 its genome build or strand is not the pool's",
                self.other_reference, self.at_positions
            ));
        }
        let CallTally { all, reference, uncalled, .. } = self.calls;
        if !settings.missing_as_reference && 20 * reference < uncalled && uncalled < all {
            return Err(format!(
                "{uncalled} calls are ./. and only {reference} are 0/0, as when single-sample VCFs are merged. \
                 Matching needs joint calls. If every ./. is known to be covered, --missing-as-reference reads it as 0/0"
            ));
        }
        Ok(())
    }

    pub fn count(&self, presence: Presence) -> u64 {
        self.presence.iter().filter(|&&other| other == presence).count() as u64
    }

    /// What was skipped or filled in. `what` is the plural for the variants that were looked for.
    pub fn notes(&self, what: &str, settings: Settings) -> Vec<String> {
        let Filters { min_dp, min_gq, .. } = settings.filters;
        let calls = &self.calls;
        let uncalled = if settings.missing_as_reference { "read as 0/0 on request" } else { "missing" };
        counted([
            (self.count(Presence::Absent), format!("{what} not in the VCF, skipped")),
            (self.count(Presence::FailsFilter), format!("{what} that fail the VCF's FILTER, skipped")),
            (self.count(Presence::Repeated), format!("{what} with more than one record, skipped")),
            (
                self.count(Presence::Found(Alignment::Swapped)),
                format!("{what} with REF and ALT swapped, flipped"),
            ),
            (calls.all, "Calls read".to_owned()),
            (calls.uncalled, format!("Calls without a genotype, {uncalled}")),
            (calls.partial, "Half-calls and calls that are not diploid, missing".to_owned()),
            (calls.below_limits, format!("Calls below DP {min_dp} or GQ {min_gq}, missing")),
            (
                calls.without_depth,
                "Calls without DP or AD, where the depth filter could not apply".to_owned(),
            ),
            (calls.without_quality, "Calls without GQ, where the quality filter could not apply".to_owned()),
        ])
    }
}

/// A note for each count that is not zero.
pub fn counted(counts: impl IntoIterator<Item = (u64, String)>) -> Vec<String> {
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The dosages of 1:5 A>C in three people.
    fn dosages(records: &[&str]) -> Result<Option<Vec<u8>>> {
        let lines: String = records.iter().map(|record| format!("chr1 5 . {record}\n")).collect();
        let text = format!("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c\n{lines}").replace(' ', "\t");
        let settings = Settings { filters: Filters::DEFAULT, missing_as_reference: false };
        let (mut vcf, mut found) = (Reader::new("x.vcf", text.as_bytes())?, Vec::new());
        let variants = ["1:5\tA\tC".parse().unwrap()];
        let scan = scan(&mut vcf, &variants, &[0, 1, 2], settings, |_, dosages| found = dosages.to_vec())?;
        Ok(scan.presence[0].is_found().then_some(found))
    }

    #[test]
    fn dosages_count_the_variants_own_allele() {
        for (record, expected) in [
            ("A C,* . . . GT 0/1 0/2 1/2", [1, 0, 1]),
            ("C A . PASS . GT 0/0 0|1 1/1", [2, 1, 0]),
            ("A . . . . GT 0/0 ./. 0/0", [0, MISSING, 0]),
            ("A C . . . GT ./1 0/. 1/1", [MISSING, MISSING, 2]),
            ("A C . . . GT:DP:GQ 0/1:10:20 0/1:9:99 0/1:99:19", [1, MISSING, MISSING]),
            ("A C . . . GT:GQ:AD 0/1:50:5,5 0/1:50:5,4 0/1", [1, MISSING, 1]),
        ] {
            assert_eq!(dosages(&[record]).unwrap().unwrap(), expected, "{record}");
        }
    }

    #[test]
    fn the_record_with_the_alleles_wins_in_any_order() {
        let (exact, failed) = ("A C . . . GT 0/0 0/1 1/1", "A C . LowQual . GT 0/0 0/0 0/1");
        let invariant = "A . . . . GT 0/0 0/0 0/0";
        for other in [invariant, failed, "AT A . . . GT 1/1 0/0 0/0"] {
            assert_eq!(dosages(&[exact, other]).unwrap().unwrap(), [0, 1, 2]);
            assert_eq!(dosages(&[other, exact]).unwrap().unwrap(), [0, 1, 2]);
        }
        for records in [[exact, exact], [failed, invariant], [invariant, failed]] {
            assert_eq!(dosages(&records).unwrap(), None);
        }
    }

    #[test]
    fn files_that_would_be_misread_are_refused() {
        let message = |records: &[&str]| dosages(records).unwrap_err().to_string();
        assert!(message(&["A <NON_REF> . . END=9 GT 0/0 0/0 0/0"]).contains("line 2: this is a gVCF"));
        assert!(message(&["A C . . . GT ./. 0/1 ./."]).contains("single-sample VCFs are merged"));
        assert!(message(&["T G . . . GT 0/0 0/1 0/0"; 10]).contains("10 of its 10 records"));
    }
}
