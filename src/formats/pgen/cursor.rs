//! The pieces that records are made of: varints, packed arrays and difflists.

use super::Fault;

const DIFFLIST_GROUP: usize = 64;

/// Up to eight bytes as a number.
#[inline(always)]
pub(super) fn little_endian(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(&word) => u64::from_le_bytes(word),
        None => bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)),
    }
}

/// An array of values that are narrower than a byte or a whole number of bytes wide.
#[derive(Clone, Copy)]
pub(super) struct Packed<'a>(pub &'a [u8]);

impl Packed<'_> {
    #[inline(always)]
    pub fn get(self, index: usize, width: usize) -> usize {
        (self.bits_from(index * width) & ((1 << width) - 1)) as usize
    }

    /// The 64 bits that start at `bit`, with zeros past the end.
    #[inline(always)]
    pub fn bits_from(self, bit: usize) -> u64 {
        let bytes = self.0.get(bit / 8..).unwrap_or_default();
        let ninth = bytes.get(8).copied().unwrap_or(0);
        ((u128::from(ninth) << 64 | u128::from(little_endian(bytes))) >> (bit % 8)) as u64
    }
}

pub(super) struct Cursor<'a> {
    bytes: &'a [u8],
    pub people: usize,
}

impl<'a> Cursor<'a> {
    pub fn new(bytes: &'a [u8], people: usize) -> Self {
        Self { bytes, people }
    }

    pub fn remaining(&self) -> usize {
        self.bytes.len()
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8], Fault> {
        self.bytes.split_off(..length).ok_or(Fault::Truncated)
    }

    #[inline(always)]
    pub fn byte(&mut self) -> Result<u8, Fault> {
        Ok(self.take(1)?[0])
    }

    /// `bits` bits, and those that pad the last byte.
    #[inline(always)]
    pub fn packed(&mut self, bits: usize) -> Result<Packed<'a>, Fault> {
        self.take(bits.div_ceil(8)).map(Packed)
    }

    #[inline(always)]
    fn varint(&mut self) -> Result<usize, Fault> {
        let mut value = 0;
        for shift in [0, 7, 14, 21, 28] {
            let byte = self.byte()?;
            value |= usize::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Ok(value);
            }
        }
        Err(Fault::Damaged("a number is too long"))
    }

    /// Visits each person of a difflist with their category, which is 0 in a list without values.
    #[inline(always)]
    pub fn difflist(&mut self, has_values: bool, mut visit: impl FnMut(usize, u8)) -> Result<(), Fault> {
        let length = self.varint()?;
        if length == 0 {
            return Ok(());
        }
        let groups = length.div_ceil(DIFFLIST_GROUP);
        // plink2 takes the bytes that the count itself needs, so at exactly 256 or 65,536 people it writes
        // one more than its specification says.
        let id_bytes = 1 + self.people.ilog2() as usize / 8;
        let group_starts = self.take(groups * id_bytes)?;
        self.take(groups - 1)?;
        let values = self.take(if has_values { length.div_ceil(4) } else { 0 })?;
        for (group, start) in group_starts.chunks_exact(id_bytes).enumerate() {
            let (first, mut person) = (group * DIFFLIST_GROUP, little_endian(start) as usize);
            for entry in first..length.min(first + DIFFLIST_GROUP) {
                if entry > first {
                    person += self.varint()?;
                }
                if person >= self.people {
                    return Err(Fault::Damaged("a record names a person past the last"));
                }
                visit(person, values.get(entry / 4).map_or(0, |byte| byte >> (2 * (entry % 4)) & 3));
            }
        }
        Ok(())
    }
}
