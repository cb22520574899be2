//! One pass over the cases' files, which finds given variants and says what each person has there.
//!
//! A record that names a variant's alleles wins over one that only covers its position, such as a gVCF's
//! block or an overlapping indel. Without either, only the clinic's word makes a call `0/0`.

use std::collections::{HashMap, HashSet};

use super::files::Files;
use crate::Result;
use crate::formats::vcf::{Call, CallTally, Observation, Record};
use crate::genome::{Alignment, Chromosome, Regions, Variant};

/// What the clinic knows about calls that its files leave out.
#[derive(Clone, Debug, Default)]
pub struct Coverage {
    /// Where every case was sequenced: a site inside without a record is `0/0`, and one outside is not used.
    pub regions: Option<Regions>,
    /// Read `./.` as `0/0`, for single-sample files that were merged.
    pub missing_as_reference: bool,
}

/// What files hold for a variant, from the least to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Absent,
    Outside,
    FailsFilter,
    /// Two records claim it, and neither can be preferred.
    Repeated,
    /// It has no record, but lies in the regions.
    Assumed,
    /// A record covers its position without naming it.
    Covered,
    Named,
    Swapped,
}

impl Presence {
    pub fn has_calls(self) -> bool {
        self >= Self::Assumed
    }

    /// After one more record of the same people. `None` if the record changes nothing.
    fn after(self, alignment: Alignment, passes: bool) -> Option<Self> {
        let named = if alignment == Alignment::Swapped { Self::Swapped } else { Self::Named };
        match (self, alignment, passes) {
            (Self::Absent, Alignment::Invariant, true) => Some(Self::Covered),
            (_, Alignment::Invariant, _) => None,
            (Self::Absent | Self::Covered, _, false) => Some(Self::FailsFilter),
            (Self::Absent | Self::Covered | Self::FailsFilter, _, true) => Some(named),
            (Self::Named | Self::Swapped, _, true) => Some(Self::Repeated),
            _ => None,
        }
    }
}

/// Where a scan puts what it finds.
pub trait Sink {
    /// The calls of `people` at a variant, which replace any earlier ones.
    fn put(&mut self, variant: usize, people: &[usize], calls: &[Observation]);

    /// Whether variants at this position that were not asked for should join the list.
    fn wants(&self, _chromosome: Chromosome, _position: u32) -> bool {
        false
    }

    /// Told of a record that names a variant as its ALT of this number, counted from 1.
    fn named(&mut self, _variant: usize, _record: &Record, _allele: u32) {}
}

#[derive(Default)]
pub struct Scan {
    /// Those asked for, then those that the sink wanted.
    pub variants: Vec<Variant>,
    pub presence: Vec<Presence>,
    /// Those on which every batch of people has a record.
    pub chromosomes: HashSet<Chromosome>,
    pub records: u64,
    /// Records, other than blocks, that name none of the variants.
    pub other_records: u64,
    /// How many of the batches of people came as gVCF.
    pub batches_with_blocks: usize,
    /// Records at a variant's position, and those of them whose REF no genome could share with it.
    at_positions: u64,
    other_reference: u64,
    calls: CallTally,
}

/// Stands for a position alone, to learn who is covered there.
pub fn position_marker(chromosome: Chromosome, position: u32) -> Variant {
    Variant { chromosome, position, reference: "".into(), alternate: "".into() }
}

/// `people` are names; the sink gets their indices.
pub fn scan(
    files: &mut Files,
    variants: Vec<Variant>,
    people: &[String],
    coverage: &Coverage,
    sink: &mut impl Sink,
) -> Result<Scan> {
    let place = |variant: &Variant| (variant.chromosome, variant.position);
    let mut places: Vec<_> = variants.iter().map(place).zip(0..).collect();
    places.sort_unstable();
    let indices: HashMap<&String, usize> = people.iter().zip(0..).collect();
    let scan =
        Scan { variants, chromosomes: (1..=22).map(Chromosome::Autosome).collect(), ..Scan::default() };
    let mut scanner =
        Scanner { scan, places, coverage, sink, added: HashMap::new(), batch: Batch::default() };
    for batch in files.batches.clone() {
        scanner.batch =
            Batch { presence: vec![Presence::Absent; scanner.scan.variants.len()], ..Batch::default() };
        for file in batch {
            let mut vcf = files.open(file)?;
            let wanted = vcf
                .samples
                .iter()
                .enumerate()
                .filter_map(|(column, name)| Some((column, indices.get(name)?)));
            (scanner.batch.columns, scanner.batch.people) =
                wanted.map(|(column, &person)| (column, person)).unzip();
            while let Some(record) = vcf.next_record()? {
                scanner.read(&record)?;
            }
        }
        scanner.end_batch(files.batches.len() > 1);
    }
    scanner.scan.check(coverage).map_err(|cause| files.error(cause))?;
    Ok(scanner.scan)
}

struct Scanner<'a, S> {
    scan: Scan,
    places: Vec<((Chromosome, u32), usize)>,
    added: HashMap<Variant, usize>,
    coverage: &'a Coverage,
    sink: &'a mut S,
    batch: Batch,
}

/// The files that hold one set of people.
#[derive(Default)]
struct Batch {
    columns: Vec<usize>,
    people: Vec<usize>,
    presence: Vec<Presence>,
    chromosomes: HashSet<Chromosome>,
    has_blocks: bool,
    calls: Vec<Call>,
    observations: Vec<Observation>,
}

impl<S: Sink> Scanner<'_, S> {
    fn read(&mut self, record: &Record) -> Result<()> {
        let is_block = record.is_reference_block();
        self.batch.has_blocks |= is_block;
        self.batch.chromosomes.insert(record.chromosome);
        let matches = self.matches(record)?;
        self.scan.records += 1;
        self.scan.other_records +=
            u64::from(!is_block && matches.iter().all(|found| found.1 == Alignment::Invariant));

        let (batch, mut is_parsed) = (&mut self.batch, false);
        for (variant, alignment) in matches {
            let Some(presence) = batch.presence[variant].after(alignment, record.passes_filter()) else {
                continue;
            };
            let had_calls = std::mem::replace(&mut batch.presence[variant], presence).has_calls();
            batch.observations.clear();
            if presence.has_calls() {
                let uncalled_is_reference = self.coverage.missing_as_reference;
                if !std::mem::replace(&mut is_parsed, true) {
                    record.read_calls(&mut batch.calls)?;
                    batch.columns.iter().for_each(|&column| self.scan.calls.add(batch.calls[column]));
                }
                let unspecified = record.unspecified_allele();
                let observe = |&column: &usize| {
                    Observation::of(batch.calls[column], alignment, unspecified, uncalled_is_reference)
                };
                batch.observations.extend(batch.columns.iter().map(observe));
                if let Alignment::Same(allele) = alignment {
                    self.sink.named(variant, record, allele);
                }
            } else if had_calls {
                batch.observations.resize(batch.people.len(), Observation::MISSING);
            } else {
                continue;
            }
            self.sink.put(variant, &batch.people, &batch.observations);
        }
        Ok(())
    }

    /// The variants that a record names or covers.
    fn matches(&mut self, record: &Record) -> Result<Vec<(usize, Alignment)>> {
        let (start, end) =
            ((record.chromosome, record.position), (record.chromosome, record.last_position()?));
        let first = self.places.partition_point(|entry| entry.0 < start);
        let (mut matches, mut is_at_position, mut shares_genome) = (Vec::new(), false, false);
        for &(place, index) in self.places[first..].iter().take_while(|entry| entry.0 <= end) {
            let variant = &self.scan.variants[index];
            if place != start || variant.reference.is_empty() {
                matches.push((index, Alignment::Invariant));
                continue;
            }
            // Some callers start every block with N.
            let is_shared = variant.shares_genome(record.reference) || record.reference == b"N";
            (is_at_position, shares_genome) = (true, shares_genome || is_shared);
            // Where the genome itself has the variant's ALT, a call without it cannot be told from REF.
            let has_reference = record.reference == b"N"
                || record.reference.first().map(u8::to_ascii_uppercase) == variant.reference.bytes().next();
            let alignment = variant.align(record.reference, record.alternates);
            matches.extend(
                alignment.or(has_reference.then_some(Alignment::Invariant)).map(|found| (index, found)),
            );
        }
        self.scan.at_positions += u64::from(is_at_position);
        self.scan.other_reference += u64::from(is_at_position && !shares_genome);

        let is_swapped = matches.iter().any(|found| found.1 == Alignment::Swapped);
        if !is_swapped && self.sink.wants(record.chromosome, record.position) {
            for (allele, alignment) in record.alternate_alleles().zip((1..).map(Alignment::Same)) {
                if matches.iter().all(|found| found.1 != alignment)
                    && let Some(variant) = record.variant(allele)
                {
                    let index = *self.added.entry(variant).or_insert_with_key(|variant| {
                        self.scan.variants.push(variant.clone());
                        self.batch.presence.push(Presence::Absent);
                        self.scan.variants.len() - 1
                    });
                    matches.push((index, alignment));
                }
            }
        }
        Ok(matches)
    }

    fn end_batch(&mut self, is_one_of_several: bool) {
        let (scan, batch) = (&mut self.scan, &self.batch);
        let reference = vec![Observation::REFERENCE; batch.people.len()];
        scan.presence.resize(scan.variants.len(), Presence::Absent);
        scan.chromosomes.retain(|chromosome| batch.chromosomes.contains(chromosome));
        scan.batches_with_blocks += usize::from(batch.has_blocks);
        for (index, (variant, &found)) in scan.variants.iter().zip(&batch.presence).enumerate() {
            let regions = self.coverage.regions.as_ref();
            let is_inside =
                regions.map(|regions| regions.find(variant.chromosome, variant.position).is_some());
            // A gVCF states its own coverage, and a chromosome without any record is a file that was forgotten.
            let is_silent = found == Presence::Absent && !batch.has_blocks;
            let is_assumed =
                is_silent && is_inside == Some(true) && batch.chromosomes.contains(&variant.chromosome);
            if is_assumed || is_silent && is_one_of_several && self.coverage.missing_as_reference {
                self.sink.put(index, &batch.people, &reference);
            }
            scan.presence[index] = match is_inside {
                Some(false) => Presence::Outside,
                _ => scan.presence[index].max(if is_assumed { Presence::Assumed } else { found }),
            };
        }
    }
}

impl Scan {
    /// Looks for faults that only the whole file shows.
    fn check(&self, coverage: &Coverage) -> Result<(), String> {
        if self.other_reference >= 10 && 5 * self.other_reference > self.at_positions {
            return Err(format!(
                "{} of its {} records at the pool's positions have another REF allele: \
                 its genome build or strand is not the pool's",
                self.other_reference, self.at_positions
            ));
        }
        self.calls.check_genotyped()?;
        if coverage.missing_as_reference { Ok(()) } else { self.calls.check_joint() }
    }

    /// What was skipped or filled in among the first `count` variants, whose plural is `what`.
    pub fn notes(&self, what: &str, count: usize, coverage: &Coverage) -> Vec<String> {
        let fates = [
            (Presence::Absent, "not in the VCF, skipped"),
            (Presence::Outside, "outside the regions, skipped"),
            (Presence::Assumed, "inside the regions without a record, read as 0/0"),
            (Presence::FailsFilter, "that fail the VCF's FILTER, skipped"),
            (Presence::Repeated, "with more than one record, skipped"),
            (Presence::Swapped, "with REF and ALT swapped, flipped"),
        ];
        let total =
            |presence| self.presence[..count].iter().filter(|&&other| other == presence).count() as u64;
        let mut notes = counted(fates.map(|(presence, fate)| (total(presence), format!("{what} {fate}"))));
        notes.extend(counted(self.calls.counts(coverage.missing_as_reference)));
        notes
    }
}

/// A note for each count that is not zero.
pub fn counted(counts: impl IntoIterator<Item = (u64, impl std::fmt::Display)>) -> Vec<String> {
    counts
        .into_iter()
        .filter(|(count, _)| *count > 0)
        .map(|(count, what)| format!("{what}: {count}"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::formats::summary::Filters;
    use crate::formats::vcf::Reader;

    const MISSING: u8 = 3;

    impl Sink for [u8; 3] {
        fn put(&mut self, _: usize, people: &[usize], calls: &[Observation]) {
            people
                .iter()
                .zip(calls)
                .for_each(|(&person, call)| self[person] = call.filtered(Filters::DEFAULT));
        }
    }

    /// The dosages of 1:5 A>C in three people. A record is at 5 unless it starts with a position.
    fn dosages(records: &[&str]) -> Result<Option<[u8; 3]>> {
        let line = |record: &&str| match record.split_once(" @ ") {
            Some((position, rest)) => format!("chr1 {position} . {rest}\n"),
            None => format!("chr1 5 . {record}\n"),
        };
        let lines: String = records.iter().map(line).collect();
        let text = format!("#CHROM POS ID REF ALT QUAL FILTER INFO FORMAT a b c\n{lines}").replace(' ', "\t");
        let (mut files, mut found) =
            (Files::new(1, |_, _| Reader::new("x.vcf", text.as_bytes()))?, [MISSING; 3]);
        let (variants, people) = (vec!["1:5\tA\tC".parse().unwrap()], files.people.clone());
        let scan = scan(&mut files, variants, &people, &Coverage::default(), &mut found)?;
        Ok(scan.presence[0].has_calls().then_some(found))
    }

    #[test]
    fn dosages_count_the_variants_own_allele() {
        for (record, expected) in [
            ("A C,* . . . GT 0/1 0/2 1/2", [1, 0, 1]),
            ("C A . PASS . GT 0/0 0|1 1/1", [2, 1, 0]),
            ("A . . . . GT 0/0 ./. 0/0", [0, MISSING, 0]),
            ("A . . . . GT 0/0 0/1 0/0", [0, MISSING, 0]),
            ("A G . . . GT 0/0 0/1 1/1", [0, 0, 0]),
            ("A C . . . GT ./1 0/. 1/1", [MISSING, MISSING, 2]),
            ("A C,<*> . . . GT 0/0 0/1 0/2", [0, 1, MISSING]),
            ("A C . . . GT:DP:GQ 0/1:10:20 0/1:9:99 0/1:99:19", [1, MISSING, MISSING]),
            ("A C . . . GT:GQ:AD 0/1:50:5,5 0/1:50:5,4 0/1", [1, MISSING, 1]),
            ("2 @ T <NON_REF> . . END=5 GT:DP:MIN_DP 0/0:30:10 0/0:30:9 0/0:30", [0, MISSING, 0]),
        ] {
            assert_eq!(dosages(&[record]).unwrap().unwrap(), expected, "{record}");
        }
        assert_eq!(dosages(&["2 @ T <*> . . END=4 GT 0/0 0/0 0/0"]).unwrap(), None);
    }

    #[test]
    fn the_record_with_the_alleles_wins_in_any_order() {
        let (exact, failed) = ("A C . . . GT 0/0 0/1 1/1", "A C . LowQual . GT 0/0 0/0 0/1");
        let (invariant, block) = ("A . . . . GT 0/0 0/0 0/0", "2 @ T <*> . . END=9 GT 0/0 0/0 0/0");
        for other in [invariant, failed, block, "AT A . . . GT 1/1 0/0 0/0", "4 @ GAT G . . . GT 1/1 0/0 0/0"]
        {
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
        assert!(message(&["A <NON_REF> . . END=4 GT 0/0 0/0 0/0"]).contains("line 2: the block's END"));
        assert!(message(&["A C . . . DS 0 1 2"]).contains("no diploid genotypes"));
        assert!(message(&["A C . . . GT ./. 0/1 ./."]).contains("single-sample VCFs are merged"));
        assert!(message(&["T G . . . GT 0/0 0/1 0/0"; 10]).contains("10 of its 10 records"));
    }
}
