//! gzip's CRC-32 for WebAssembly, which has no instruction for it and would spend a fifth of a read on tables.

/// 1 + x^145 + x^183 + x^211 + x^300 is a multiple of the bit-reversed CRC polynomial, and so is its 64th power.
/// A word can therefore be cleared by adding it to the words that lie this far on.
const DISTANCES: [usize; 4] = [145, 183, 211, SPAN];
const SPAN: usize = 300;
/// Fewer words than the least distance, so that a run does not depend on itself.
const RUN: usize = 128;

pub fn plain(bytes: &[u8]) -> u32 {
    let mut crc = flate2::Crc::new();
    crc.update(bytes);
    crc.sum()
}

/// Folds all but the last few kilobytes away with exclusive or alone. `words` is scratch memory.
pub fn folded(bytes: &[u8], words: &mut Vec<u64>) -> u32 {
    let whole = bytes.as_chunks::<8>().0;
    let runs = whole[..whole.len().saturating_sub(SPAN)].as_chunks::<RUN>().0;
    let cleared = runs.len() * RUN;
    if cleared == 0 {
        return plain(bytes);
    }
    // The words lie behind SPAN zeros. The register's first value, all ones, goes in as if it were among them.
    words.resize(SPAN + cleared, 0);
    words[..SPAN].fill(0);
    words[0] = u32::MAX.into();
    for (index, run) in runs.iter().enumerate() {
        let (done, next) = words.split_at_mut(SPAN + index * RUN);
        let [a, b, c, d] = DISTANCES.map(|distance| &done[done.len() - distance..][..RUN]);
        for (at, (word, own)) in next[..RUN].iter_mut().zip(run).enumerate() {
            *word = u64::from_le_bytes(*own) ^ a[at] ^ b[at] ^ c[at] ^ d[at];
        }
    }
    let mut rest = bytes[8 * cleared..].to_vec();
    for distance in DISTANCES {
        for (own, word) in rest.as_chunks_mut::<8>().0.iter_mut().zip(&words[words.len() - distance..]) {
            *own = (u64::from_le_bytes(*own) ^ word).to_le_bytes();
        }
    }
    // This cancels the ones that the library starts its own register with.
    rest[..4].iter_mut().for_each(|byte| *byte = !*byte);
    plain(&rest)
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{Rng, SeedableRng};

    use super::*;

    #[test]
    fn folding_gives_the_librarys_checksum() {
        let (mut bytes, mut words) = (vec![0; 1 << 16], Vec::new());
        Xoshiro256PlusPlus::seed_from_u64(1).fill_bytes(&mut bytes);
        for length in (0..bytes.len()).step_by(211).rev().chain(3_415..3_435) {
            assert_eq!(folded(&bytes[..length], &mut words), plain(&bytes[..length]), "{length}");
        }
    }
}
