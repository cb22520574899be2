//! Bit planes: one bit per person, 64 to a word, the first person in the lowest bit.
//!
//! Bits past the last person are always zero, so that whole words can be counted.

#[cfg(target_arch = "x86_64")]
use crate::simd::Level;
use crate::simd::Simd;

pub fn words_for(people: usize) -> usize {
    people.div_ceil(64)
}

/// A plane with the bit of each of `people` set.
pub fn full(people: usize) -> Vec<u64> {
    let mut plane = vec![u64::MAX; words_for(people)];
    clear_padding(&mut plane, people);
    plane
}

/// A plane with the bits of `members` set.
pub fn from_members(people: usize, members: impl IntoIterator<Item = usize>) -> Vec<u64> {
    let mut plane = vec![0; words_for(people)];
    members.into_iter().for_each(|person| set(&mut plane, person, true));
    plane
}

pub fn clear_padding(plane: &mut [u64], people: usize) {
    if let (Some(last), used @ 1..) = (plane.last_mut(), people % 64) {
        *last &= (1 << used) - 1;
    }
}

#[inline(always)]
pub fn get(plane: &[u64], person: usize) -> bool {
    plane[person / 64] >> (person % 64) & 1 == 1
}

#[inline(always)]
pub fn set(plane: &mut [u64], person: usize, value: bool) {
    let (word, shift) = (&mut plane[person / 64], person % 64);
    *word = *word & !(1 << shift) | u64::from(value) << shift;
}

#[inline(always)]
pub fn any(plane: &[u64]) -> bool {
    plane.iter().fold(0, |all, word| all | word) != 0
}

#[inline(always)]
pub fn count(plane: &[u64]) -> usize {
    plane.iter().map(|word| word.count_ones() as usize).sum()
}

/// How many people are set in both planes.
#[inline(always)]
pub fn count_both(left: &[u64], right: &[u64]) -> usize {
    left.iter().zip(right).map(|(a, b)| (a & b).count_ones() as usize).sum()
}

/// The people whose bit is set, in order.
#[inline(always)]
pub fn ones(plane: &[u64]) -> impl Iterator<Item = usize> + '_ {
    plane.iter().enumerate().flat_map(|(index, &word)| ones_in_word(word).map(move |bit| 64 * index + bit))
}

#[inline(always)]
pub fn ones_in_word(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then_some(word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}

/// Spreads the low bits of `packed` over the set bits of `mask`.
#[inline(always)]
pub fn deposit(simd: Simd, packed: u64, mask: u64) -> u64 {
    match simd.level() {
        // SAFETY: both levels include BMI2.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 | Level::Avx512 => unsafe { std::arch::x86_64::_pdep_u64(packed, mask) },
        _ => ones_in_word(mask).enumerate().fold(0, |word, (from, to)| word | (packed >> from & 1) << to),
    }
}

/// Packs the bits of `word` that `mask` selects into the low bits.
#[inline(always)]
pub fn extract(simd: Simd, word: u64, mask: u64) -> u64 {
    match simd.level() {
        // SAFETY: both levels include BMI2.
        #[cfg(target_arch = "x86_64")]
        Level::Avx2 | Level::Avx512 => unsafe { std::arch::x86_64::_pext_u64(word, mask) },
        _ => ones_in_word(mask).enumerate().fold(0, |packed, (to, from)| packed | (word >> from & 1) << to),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn deposit_and_extract_undo_each_other_at_every_level() {
        for simd in Simd::supported() {
            assert_eq!(deposit(simd, 0b101, 0b1101_0000), 0b1001_0000);
            for mask in [0, 1 << 63, 0x0f0f_1234_ffff_8001, u64::MAX] {
                let word = 0xdead_beef_0123_4567;
                assert_eq!(deposit(simd, extract(simd, word, mask), mask), word & mask);
            }
        }
    }

    #[test]
    fn padding_stays_clear() {
        for people in [0, 1, 63, 64, 65, 128] {
            assert!(ones(&full(people)).eq(0..people));
        }
    }
}
