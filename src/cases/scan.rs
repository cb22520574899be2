//! One pass over the cases' files, which finds given variants and says what each person has there.
//!
//! A record that names a variant's alleles wins over one that only covers its position, such as a gVCF's
//! block or an overlapping indel. Without either, only the clinic's word makes a call `0/0`.

use std::collections::HashMap;

use super::extent::FEW_RECORDS;
use super::files::Files;
use super::findings::{Batch, Coverage, Presence, Scan};
use crate::Result;
use crate::formats::vcf::{Call, Observation, Record};
use crate::genome::{Alignment, Chromosome, Variant};

/// Where a scan puts what it finds.
pub trait Sink {
    /// The calls of `people` at a variant, which replace any earlier ones.
    fn put(&mut self, variant: usize, people: &[usize], calls: &[Observation]);

    /// Makes the calls so far at a variant those of its other allele.
    fn flip(&mut self, variant: usize);

    /// Whether variants at this position that were not asked for should join the list.
    fn wants(&self, _chromosome: Chromosome, _position: u32) -> bool {
        false
    }

    /// Told of a record that names a variant as its ALT of this number, counted from 1.
    fn named(&mut self, _variant: usize, _record: &Record, _allele: u32) {}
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
    let mut scanner = Scanner {
        scan: Scan { variants, ..Scan::default() },
        places,
        added: HashMap::new(),
        coverage,
        sink,
        fills_batches: coverage.missing_as_reference && files.batches.len() > 1,
        orientations: Vec::new(),
        current: Current::default(),
    };
    for batch in files.batches.clone() {
        scanner.current = Current { batch: Batch::new(batch.len()), ..Current::default() };
        scanner.grow();
        for file in batch {
            let mut vcf = files.open(file)?;
            let wanted = vcf
                .samples
                .iter()
                .enumerate()
                .filter_map(|(column, name)| Some((column, indices.get(name)?)));
            (scanner.current.columns, scanner.current.batch.people) =
                wanted.map(|(column, &person)| (column, person)).unzip();
            while let Some(record) = vcf.next_record()? {
                scanner.read(&record)?;
            }
        }
        scanner.end_batch();
    }
    scanner.finish();
    scanner.scan.check(coverage).map_err(|cause| files.error(cause))?;
    Ok(scanner.scan)
}

struct Scanner<'a, S> {
    scan: Scan,
    places: Vec<((Chromosome, u32), usize)>,
    added: HashMap<Variant, usize>,
    coverage: &'a Coverage,
    sink: &'a mut S,
    /// Whether a batch without a record that another has is `0/0` there, as it would be after merging.
    fills_batches: bool,
    orientations: Vec<Orientation>,
    current: Current,
}

/// Which of a variant's alleles the records so far had as REF. Whoever has no record has that one.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Orientation {
    Unknown,
    Same,
    Swapped,
    Mixed,
}

/// The batch that is being read.
#[derive(Default)]
struct Current {
    batch: Batch,
    columns: Vec<usize>,
    presence: Vec<Presence>,
    calls: Vec<Call>,
    observations: Vec<Observation>,
}

impl<S: Sink> Scanner<'_, S> {
    /// Makes room for the variants that are new.
    fn grow(&mut self) {
        let count = self.scan.variants.len();
        self.scan.presence.resize(count, Presence::Absent);
        self.orientations.resize(count, Orientation::Unknown);
        self.current.presence.resize(count, Presence::Absent);
    }

    fn read(&mut self, record: &Record) -> Result<()> {
        let (is_block, last) = (record.is_reference_block(), record.last_position()?);
        self.current
            .batch
            .extent
            .add(record.chromosome, is_block.then(|| (last - record.position).saturating_add(1)));
        let matches = self.matches(record, last);
        self.scan.records += 1;
        self.scan.other_records +=
            u64::from(!is_block && matches.iter().all(|found| found.1 == Alignment::Invariant));

        let mut is_parsed = false;
        for (variant, alignment) in matches {
            self.orient(variant, alignment);
            let current = &mut self.current;
            let Some(presence) = current.presence[variant].after(alignment, record.passes_filter()) else {
                continue;
            };
            let before = std::mem::replace(&mut current.presence[variant], presence);
            self.scan.namings += usize::from(presence == Presence::Named);
            current.observations.clear();
            if presence.has_calls() {
                let uncalled_is_reference = self.coverage.missing_as_reference;
                if !std::mem::replace(&mut is_parsed, true) {
                    record.read_calls(&mut current.calls)?;
                    current.columns.iter().for_each(|&column| self.scan.calls.add(current.calls[column]));
                }
                let unspecified = record.unspecified_allele();
                let observe = |&column: &usize| {
                    Observation::of(current.calls[column], alignment, unspecified, uncalled_is_reference)
                };
                current.observations.extend(current.columns.iter().map(observe));
                match alignment {
                    Alignment::Same(allele) => self.sink.named(variant, record, allele),
                    Alignment::Invariant if self.orientations[variant] == Orientation::Swapped => {
                        current.observations.iter_mut().for_each(|call| *call = call.flipped());
                    }
                    _ => {}
                }
            } else if before.has_calls() {
                current.observations.resize(current.columns.len(), Observation::MISSING);
            } else {
                continue;
            }
            if (before, presence) == (Presence::Named, Presence::Named) {
                self.scan.repeats += 1;
                let calls = current.batch.people.iter().zip(&current.observations);
                for (&person, &call) in calls.filter(|(_, call)| call.is_carrier()) {
                    self.sink.put(variant, &[person], &[call]);
                }
            } else {
                self.sink.put(variant, &current.batch.people, &current.observations);
            }
        }
        Ok(())
    }

    fn orient(&mut self, variant: usize, alignment: Alignment) {
        let found = match alignment {
            Alignment::Same(_) => Orientation::Same,
            Alignment::Swapped => Orientation::Swapped,
            Alignment::Invariant => return,
        };
        let known = &mut self.orientations[variant];
        if (*known, found) == (Orientation::Unknown, Orientation::Swapped) {
            self.sink.flip(variant);
        }
        *known = if [Orientation::Unknown, found].contains(known) { found } else { Orientation::Mixed };
    }

    /// The variants that a record names or covers.
    fn matches(&mut self, record: &Record, last: u32) -> Vec<(usize, Alignment)> {
        let (start, end) = ((record.chromosome, record.position), (record.chromosome, last));
        let first = self.places.partition_point(|entry| entry.0 < start);
        let (mut matches, mut is_at_position, mut shares_genome) = (Vec::new(), false, false);
        for &(place, index) in self.places[first..].iter().take_while(|entry| entry.0 <= end) {
            let variant = &self.scan.variants[index];
            let is_marker = variant.reference.is_empty();
            let align = || variant.align(record.position, record.reference, record.alternates);
            if place != start || is_marker {
                let may_name = record.reference.len() > 1 && !is_marker;
                matches.push((index, may_name.then(align).flatten().unwrap_or(Alignment::Invariant)));
                continue;
            }
            // Some callers start every block with N.
            let is_shared = variant.shares_genome(record.reference) || record.reference == b"N";
            (is_at_position, shares_genome) = (true, shares_genome || is_shared);
            // Where the genome itself has the variant's ALT, a call without it cannot be told from REF.
            let has_reference = record.reference == b"N"
                || record.reference.first().map(u8::to_ascii_uppercase) == variant.reference.bytes().next();
            matches.extend(
                align().or(has_reference.then_some(Alignment::Invariant)).map(|found| (index, found)),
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
                        self.scan.variants.len() - 1
                    });
                    matches.push((index, alignment));
                }
            }
            self.grow();
        }
        matches
    }

    fn end_batch(&mut self) {
        let Current { batch, presence, .. } = std::mem::take(&mut self.current);
        let (number, is_gvcf) = (self.scan.batches.len(), batch.extent.is_gvcf());
        self.scan.batches.push(batch);
        for (variant, found) in presence.into_iter().enumerate() {
            self.scan.presence[variant] = self.scan.presence[variant].max(found);
            // A gVCF states its own coverage.
            let is_silent = found == Presence::Absent && !is_gvcf;
            let has_chromosome =
                self.scan.batches[number].extent.records(self.scan.variants[variant].chromosome) > 0;
            if found == Presence::Covered {
                self.scan.batches[number].mark_inferred(variant);
            } else if is_silent && has_chromosome {
                self.assume(variant, number);
            }
        }
    }

    fn is_inside(&self, variant: usize) -> Option<bool> {
        let Variant { chromosome, position, .. } = self.scan.variants[variant];
        self.coverage.regions.as_ref().map(|regions| regions.find(chromosome, position).is_some())
    }

    /// Gives a batch without a record the calls that the clinic has vouched for, if any.
    fn assume(&mut self, variant: usize, batch: usize) {
        if self.is_inside(variant) == Some(true) {
            self.scan.presence[variant] = self.scan.presence[variant].max(Presence::Assumed);
        } else if !self.fills_batches {
            return;
        }
        let is_swapped = self.orientations[variant] == Orientation::Swapped;
        let call = if is_swapped { Observation::REFERENCE.flipped() } else { Observation::REFERENCE };
        let batch = &mut self.scan.batches[batch];
        self.current.observations.clear();
        self.current.observations.resize(batch.people.len(), call);
        self.sink.put(variant, &batch.people, &self.current.observations);
        batch.mark_inferred(variant);
    }

    /// The batches without a record on a chromosome, if each may lack one by chance, as a person does in a
    /// gene panel. Otherwise a file was forgotten or cut short.
    fn quiet_batches(&self, chromosome: Chromosome) -> Option<Vec<usize>> {
        let batches = &self.scan.batches;
        let (mut quiet, others): (Vec<usize>, Vec<usize>) =
            (0..batches.len()).partition(|&own| batches[own].extent.records(chromosome) == 0);
        // The file of someone who was dropped, often for being nearly empty, costs the others nothing.
        quiet.retain(|&own| !batches[own].people.is_empty());
        let records: u64 = others.iter().map(|&own| batches[own].extent.records(chromosome)).sum();
        let people: usize = others.iter().map(|&own| batches[own].people.len()).sum();
        let is_believable = |batch: &Batch| {
            let share = (batch.people.len() as f64 / people as f64).max(1.0 / others.len() as f64);
            batch.files == 1 && !batch.extent.is_gvcf() && records as f64 * share < FEW_RECORDS as f64
        };
        (records > 0 && quiet.iter().all(|&own| is_believable(&batches[own]))).then_some(quiet)
    }

    fn finish(&mut self) {
        let autosomes = (1..=22).map(Chromosome::Autosome);
        let quiet: HashMap<_, _> =
            autosomes.filter_map(|own| Some((own, self.quiet_batches(own)?))).collect();
        for variant in 0..self.scan.variants.len() {
            for &batch in quiet.get(&self.scan.variants[variant].chromosome).into_iter().flatten() {
                self.assume(variant, batch);
            }
            if self.is_inside(variant) == Some(false) {
                self.scan.presence[variant] = Presence::Outside;
            } else if self.orientations[variant] == Orientation::Mixed
                && self.scan.is_inferred_anywhere(variant)
            {
                self.scan.presence[variant] = self.scan.presence[variant].min(Presence::Repeated);
            }
        }
        self.scan.chromosomes = quiet.into_keys().collect();
    }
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

        fn flip(&mut self, _: usize) {
            *self = self.map(|dosage| 2u8.checked_sub(dosage).unwrap_or(MISSING));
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
            ("4 @ TA T,TC . . . GT 0/1 0/2 2/2", [0, 1, 2]),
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
        for records in [[exact, "C A . . . GT 0/0 0/1 1/1"], [failed, invariant], [invariant, failed]] {
            assert_eq!(dosages(&records).unwrap(), None);
        }
    }

    #[test]
    fn a_variant_with_two_records_has_the_carriers_of_both() {
        let (snp, atom) = ("A C . . . GT 0/0 0/1 0/0", "A C,* . . . GT 1/1 0/2 0/0");
        for records in [[snp, atom], [atom, snp]] {
            assert_eq!(dosages(&records).unwrap().unwrap(), [2, 1, 0]);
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
