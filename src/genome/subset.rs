use super::{Calls, bits};
use crate::simd::Simd;

/// Some of a file's people, in an order of the caller's choice.
#[derive(Clone, Debug)]
pub struct Subset {
    people: usize,
    members: Vec<usize>,
    /// Present when the members keep the file's order, which lets whole words be packed at once.
    mask: Option<Vec<u64>>,
}

impl Subset {
    /// `members` are distinct indices below `people`.
    pub fn new(people: usize, members: Vec<usize>) -> Self {
        let mask = members.is_sorted().then(|| bits::from_members(people, members.iter().copied()));
        Self { people, members, mask }
    }

    pub fn members(&self) -> &[usize] {
        &self.members
    }

    /// Fills `taken` with the members' calls.
    pub fn take_calls(&self, simd: Simd, calls: &Calls, taken: &mut Calls) {
        for (plane, taken) in calls.planes().into_iter().zip(taken.planes_mut()) {
            taken.resize(bits::words_for(self.members.len()), 0);
            self.take(simd, plane, taken);
        }
    }

    /// Fills `taken` with the members' bits, and zeros after them.
    pub fn take(&self, simd: Simd, plane: &[u64], taken: &mut [u64]) {
        taken.fill(0);
        simd.run(
            #[inline(always)]
            || match &self.mask {
                _ if !bits::any(plane) => {}
                Some(_) if self.members.len() == self.people => taken[..plane.len()].copy_from_slice(plane),
                Some(mask) => pack(simd, plane, mask, taken),
                None => self.gather(plane, taken),
            },
        );
    }

    fn gather(&self, plane: &[u64], taken: &mut [u64]) {
        for (word, members) in taken.iter_mut().zip(self.members.chunks(64)) {
            *word =
                members.iter().rev().fold(0, |word, &person| word << 1 | u64::from(bits::get(plane, person)));
        }
    }
}

#[inline(always)]
fn pack(simd: Simd, plane: &[u64], mask: &[u64], taken: &mut [u64]) {
    let (mut pending, mut filled, mut next) = (0, 0, 0);
    for (&word, &mask) in plane.iter().zip(mask) {
        let packed = if mask == u64::MAX { word } else { bits::extract(simd, word, mask) };
        pending |= packed << filled;
        let total = filled + mask.count_ones();
        if total >= 64 {
            taken[next] = pending;
            next += 1;
            pending = packed.checked_shr(64 - filled).unwrap_or(0);
        }
        filled = total % 64;
    }
    if filled > 0 {
        taken[next] = pending;
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};

    use super::*;

    #[test]
    fn packing_whole_words_equals_gathering_bit_by_bit() {
        let mut rng = Xoshiro256PlusPlus::seed_from_u64(1);
        for people in [1, 63, 64, 65, 128, 1000] {
            for share in [0.0, 0.1, 0.9, 1.0] {
                let plane = bits::from_members(people, (0..people).filter(|_| rng.random()));
                let subset = Subset::new(people, (0..people).filter(|_| rng.random_bool(share)).collect());
                let mut expected = vec![0; bits::words_for(subset.members.len())];
                subset.gather(&plane, &mut expected);
                for simd in Simd::supported() {
                    let mut taken = vec![u64::MAX; expected.len()];
                    subset.take(simd, &plane, &mut taken);
                    assert_eq!(taken, expected);
                }
            }
        }
    }

    #[test]
    fn members_come_in_the_order_given() {
        let mut taken = [0];
        Subset::new(4, vec![3, 0, 2]).take(Simd::best(), &[0b1100], &mut taken);
        assert_eq!(taken, [0b101]);
    }
}
