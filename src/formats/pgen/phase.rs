//! Auxiliary track 2: which heterozygotes are phased, and which of those have their alleles swapped.

use super::Fault;
use super::cursor::{Cursor, Packed};
use crate::genome::{Calls, bits};
use crate::simd::Simd;

pub(super) struct Phase {
    /// For any pair of different alleles: the track has a bit for each of these people.
    pub heterozygous: Vec<u64>,
    phased: Vec<u64>,
    swapped: Vec<u64>,
}

impl Phase {
    pub fn new(people: usize) -> Self {
        let empty = vec![0; bits::words_for(people)];
        Self { heterozygous: empty.clone(), phased: empty.clone(), swapped: empty }
    }

    /// Puts each allele of `calls` on its haplotype. Without a track, no heterozygote is phased.
    #[inline(always)]
    pub fn apply(&mut self, simd: Simd, track: Option<&mut Cursor>, calls: &mut Calls) -> Result<(), Fault> {
        if let Some(cursor) = track {
            let flags = cursor.packed(1 + bits::count(&self.heterozygous))?;
            let lists_phased_people = flags.get(0, 1) == 1;
            if lists_phased_people {
                scatter(simd, flags, 1, &self.heterozygous, &mut self.phased);
                scatter(simd, cursor.packed(bits::count(&self.phased))?, 0, &self.phased, &mut self.swapped);
            } else {
                self.phased.copy_from_slice(&self.heterozygous);
                scatter(simd, flags, 1, &self.phased, &mut self.swapped);
            }
        } else {
            self.phased.fill(0);
            self.swapped.fill(0);
        }
        let planes = calls.first.iter_mut().zip(&mut calls.second).zip(&mut calls.unphased);
        for (((first, second), unphased), (phased, swapped)) in
            planes.zip(self.phased.iter().zip(&self.swapped))
        {
            let differ = *first ^ *second;
            *first ^= differ & swapped;
            *second ^= differ & swapped;
            *unphased = differ & !phased;
        }
        Ok(())
    }
}

/// Deals the bits of `source`, from `bit` on, to the people in `mask`.
#[inline(always)]
fn scatter(simd: Simd, source: Packed, mut bit: usize, mask: &[u64], plane: &mut [u64]) {
    for (word, &mask) in plane.iter_mut().zip(mask) {
        *word = bits::deposit(simd, source.bits_from(bit), mask);
        bit += mask.count_ones() as usize;
    }
}
