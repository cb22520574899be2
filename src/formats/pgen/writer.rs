//! Writes biallelic hard calls with their phase, uncompressed: enough for simulated cohorts.

use std::io::{self, Write};

use super::index::{FIXED_HEADER_BYTES, MAGIC, RecordType, VARIANTS_PER_BLOCK};
use crate::genome::{Calls, bits};

/// Holds the records until the end, because the header lists their lengths.
pub struct Writer {
    people: usize,
    types: Vec<u8>,
    lengths: Vec<u32>,
    records: Vec<u8>,
}

impl Writer {
    pub fn new(people: usize) -> Self {
        Self { people, types: Vec::new(), lengths: Vec::new(), records: Vec::new() }
    }

    pub fn push(&mut self, calls: &Calls) {
        let start = self.records.len();
        self.records.resize(start + self.people.div_ceil(4), 0);
        let (mut is_phased, mut is_swapped) = (vec![true], Vec::new());
        for person in 0..self.people {
            let category = calls.dosage(person).unwrap_or(3);
            self.records[start + person / 4] |= category << (2 * (person % 4));
            if category == 1 {
                is_phased.push(!bits::get(&calls.unphased, person));
                is_swapped.extend(is_phased[is_phased.len() - 1].then(|| bits::get(&calls.first, person)));
            }
        }
        let has_phase = !is_swapped.is_empty();
        if has_phase {
            if is_phased.contains(&false) {
                self.push_bits(&is_phased);
            } else {
                is_swapped.insert(0, false);
            }
            self.push_bits(&is_swapped);
        }
        self.types.push(if has_phase { RecordType::PHASED.0 } else { 0 });
        self.lengths.push((self.records.len() - start) as u32);
    }

    fn push_bits(&mut self, flags: &[bool]) {
        let byte = |flags: &[bool]| flags.iter().rev().fold(0, |byte, &flag| byte << 1 | u8::from(flag));
        self.records.extend(flags.chunks(8).map(byte));
    }

    pub fn finish(self, mut out: impl Write) -> io::Result<()> {
        const VARIABLE_WIDTH: u8 = 0x10;
        /// A byte per type, four per length, and no provisional REF alleles.
        const LAYOUT: u8 = 0x47;
        let variants = self.types.len();
        let mut header = [MAGIC[0], MAGIC[1], VARIABLE_WIDTH].to_vec();
        header.extend([variants as u32, self.people as u32].into_iter().flat_map(u32::to_le_bytes));
        header.push(LAYOUT);
        let mut start =
            (FIXED_HEADER_BYTES + 8 * variants.div_ceil(VARIANTS_PER_BLOCK) + 5 * variants) as u64;
        for lengths in self.lengths.chunks(VARIANTS_PER_BLOCK) {
            header.extend(start.to_le_bytes());
            start += lengths.iter().copied().map(u64::from).sum::<u64>();
        }
        for (types, lengths) in
            self.types.chunks(VARIANTS_PER_BLOCK).zip(self.lengths.chunks(VARIANTS_PER_BLOCK))
        {
            header.extend(types);
            header.extend(lengths.iter().copied().flat_map(u32::to_le_bytes));
        }
        out.write_all(&header)?;
        out.write_all(&self.records)?;
        out.flush()
    }
}
