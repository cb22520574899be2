//! The main data track: 0 is REF/REF, 1 is REF/ALT, 2 is ALT/ALT and 3 is missing.

use super::Fault;
use super::cursor::{Cursor, little_endian};
use super::index::RecordType;
use crate::genome::{Calls, bits};

/// The two bits of each person's category, as planes.
pub(super) struct Categories {
    low: Vec<u64>,
    high: Vec<u64>,
}

impl Categories {
    pub fn new(people: usize) -> Self {
        Self { low: vec![0; bits::words_for(people)], high: vec![0; bits::words_for(people)] }
    }

    /// Decodes a record that stands alone.
    #[inline(always)]
    pub fn decode(&mut self, kind: RecordType, is_bed: bool, cursor: &mut Cursor) -> Result<(), Fault> {
        match kind.compression() {
            0 => self.unpack(cursor.take(cursor.people.div_ceil(4))?),
            1 => {
                let code = cursor.byte()?;
                if !matches!(code, 1 | 2 | 3 | 5 | 6 | 9) {
                    return Err(Fault::Damaged("a record names unknown common genotypes"));
                }
                let (lower, higher) = (code / 4, code / 4 + code % 4);
                let is_higher = cursor.take(cursor.people.div_ceil(8))?.chunks(8).map(little_endian);
                for ((low, high), is_higher) in self.words_mut().zip(is_higher) {
                    [*low, *high] =
                        [0, 1].map(|bit| is_higher & spread(higher, bit) | !is_higher & spread(lower, bit));
                }
                self.patch(cursor)?;
            }
            compression @ (4 | 6 | 7) => {
                self.low.fill(spread(compression, 0));
                self.high.fill(spread(compression, 1));
                self.patch(cursor)?;
            }
            _ => return Err(Fault::Damaged("a record has a reserved type")),
        }
        if is_bed {
            // A .bed counts down: 0 is ALT/ALT, 1 is missing, 2 is REF/ALT and 3 is REF/REF.
            self.words_mut().for_each(|(low, high)| (*low, *high) = (*low ^ *high, !*high));
        }
        self.clear_padding(cursor.people);
        Ok(())
    }

    /// Decodes an LD-compressed record.
    #[inline(always)]
    pub fn decode_difference(
        &mut self,
        base: &Self,
        kind: RecordType,
        cursor: &mut Cursor,
    ) -> Result<(), Fault> {
        self.low.copy_from_slice(&base.low);
        self.high.copy_from_slice(&base.high);
        self.patch(cursor)?;
        if kind.compression() == 3 {
            self.words_mut().for_each(|(low, high)| *high ^= !*low);
            self.clear_padding(cursor.people);
        }
        Ok(())
    }

    /// The calls of the first ALT allele, as if it were the only one and no heterozygote were swapped.
    #[inline(always)]
    pub fn to_calls(&self, calls: &mut Calls, heterozygous: &mut [u64]) {
        let planes = calls.first.iter_mut().zip(&mut calls.second).zip(&mut calls.missing).zip(heterozygous);
        for ((((first, second), missing), heterozygous), (low, high)) in
            planes.zip(self.low.iter().zip(&self.high))
        {
            (*first, *second, *missing, *heterozygous) = (high & !low, high ^ low, high & low, low & !high);
        }
    }

    /// The people in category 1 or 2.
    pub fn members(&self, category: u8) -> Vec<usize> {
        let words = self.low.iter().zip(&self.high);
        let plane: Vec<u64> =
            words.map(|(low, high)| (low ^ high) & if category == 1 { low } else { high }).collect();
        bits::ones(&plane).collect()
    }

    #[inline(always)]
    fn words_mut(&mut self) -> impl Iterator<Item = (&mut u64, &mut u64)> {
        self.low.iter_mut().zip(&mut self.high)
    }

    #[inline(always)]
    fn unpack(&mut self, pairs: &[u8]) {
        let (whole, rest) = pairs.as_chunks::<16>();
        let mut last = [0; 16];
        last[..rest.len()].copy_from_slice(rest);
        for ((low, high), chunk) in self.words_mut().zip(whole) {
            (*low, *high) = split_pairs(chunk);
        }
        if !rest.is_empty() {
            (self.low[whole.len()], self.high[whole.len()]) = split_pairs(&last);
        }
    }

    #[inline(always)]
    fn patch(&mut self, cursor: &mut Cursor) -> Result<(), Fault> {
        let (low, high) = (&mut self.low[..], &mut self.high[..]);
        cursor.difflist(true, |person, category| {
            bits::set(low, person, category & 1 != 0);
            bits::set(high, person, category & 2 != 0);
        })
    }

    fn clear_padding(&mut self, people: usize) {
        bits::clear_padding(&mut self.low, people);
        bits::clear_padding(&mut self.high, people);
    }
}

/// One bit of a category, for a whole word of people.
#[inline(always)]
fn spread(category: u8, bit: u8) -> u64 {
    u64::from(category >> bit & 1).wrapping_neg()
}

/// The even and the odd bits of 64 pairs.
#[inline(always)]
fn split_pairs(pairs: &[u8; 16]) -> (u64, u64) {
    let (front, back) = (little_endian(&pairs[..8]), little_endian(&pairs[8..]));
    (even_bits(front) | even_bits(back) << 32, even_bits(front >> 1) | even_bits(back >> 1) << 32)
}

#[inline(always)]
fn even_bits(word: u64) -> u64 {
    let word = word & 0x5555_5555_5555_5555;
    let word = (word | word >> 1) & 0x3333_3333_3333_3333;
    let word = (word | word >> 2) & 0x0f0f_0f0f_0f0f_0f0f;
    let word = (word | word >> 4) & 0x00ff_00ff_00ff_00ff;
    let word = (word | word >> 8) & 0x0000_ffff_0000_ffff;
    (word | word >> 16) & 0x0000_0000_ffff_ffff
}
