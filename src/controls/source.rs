//! The variants of a PLINK fileset that a pool can hold, and their dosages.

use std::collections::HashMap;

use crate::Result;
use crate::formats::plink::{Fileset, Reader};
use crate::formats::text::Lines;
use crate::genome::{Build, Calls, Counts, Dosages, Subset, Variant, bits};
use crate::simd::Simd;

/// One ALT allele of a record.
pub struct Entry {
    pub variant: Variant,
    pub record: usize,
    alternate: usize,
}

/// Each autosomal allele that is a sequence and is listed once, in the file's order, and how many others there are.
pub fn entries(fileset: &Fileset) -> (Vec<Entry>, usize) {
    let (mut entries, mut all) = (Vec::new(), 0);
    for (record, fields) in fileset.variants.iter().enumerate() {
        for (alternate, allele) in fields.alternate_alleles().enumerate() {
            let variant = Variant::new(fields.chromosome, fields.position, fields.reference, allele);
            entries.extend(variant.ok().map(|variant| Entry { variant, record, alternate }));
            all += 1;
        }
    }
    let mut times: HashMap<&Variant, u32> = HashMap::with_capacity(entries.len());
    entries.iter().for_each(|entry| *times.entry(&entry.variant).or_default() += 1);
    let mut is_single =
        entries.iter().map(|entry| times[&entry.variant] == 1).collect::<Vec<_>>().into_iter();
    entries.retain(|_| is_single.next() == Some(true));
    let skipped = all - entries.len();
    (entries, skipped)
}

/// The build that the header of the `.pvar` shows.
pub fn stated_build(fileset: &Fileset) -> Result<Option<Build>> {
    let mut lines = Lines::open_compressed(&fileset.paths.variants)?;
    while let Some(line) = lines.next_line()?.filter(|line| line.text.starts_with("##")) {
        if let Some(build) = Build::from_contig_line(line.text) {
            return Ok(Some(build));
        }
    }
    Ok(None)
}

/// Reads the dosages of some of the file's people.
pub struct Source<'a> {
    reader: Reader<'a>,
    subset: Subset,
    everyone: Vec<u64>,
    taken: Calls,
    pub simd: Simd,
}

impl<'a> Source<'a> {
    pub fn new(fileset: &'a Fileset, members: Vec<usize>, simd: Simd) -> Self {
        let everyone = bits::full(members.len());
        let subset = Subset::new(fileset.people.len(), members);
        Self { reader: fileset.reader(simd), subset, everyone, taken: Calls::default(), simd }
    }

    pub fn people(&self) -> usize {
        self.subset.members().len()
    }

    pub fn read(&mut self, entry: &Entry) -> Result<(Dosages, Counts)> {
        self.subset.take_calls(self.simd, self.reader.read(entry.record, entry.alternate)?, &mut self.taken);
        let dosages = Dosages::from_calls(&self.taken);
        let counts = self.simd.run(
            #[inline(always)]
            || dosages.count(&self.everyone, self.people() as u32),
        );
        Ok((dosages, counts))
    }
}
