use super::{Calls, Counts, bits};

/// Everyone's unphased calls for one allele, as the two [bit planes](bits) of 0, 1, 2, or 3 for missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dosages {
    pub low: Vec<u64>,
    pub high: Vec<u64>,
}

impl Dosages {
    pub const MISSING: u8 = 3;

    /// `people` calls that are all missing.
    pub fn uncalled(people: usize) -> Self {
        Self { low: bits::full(people), high: bits::full(people) }
    }

    pub fn from_codes(codes: impl IntoIterator<Item = u8>) -> Self {
        let (mut dosages, mut codes) = (Self::default(), codes.into_iter().peekable());
        while codes.peek().is_some() {
            let (mut low, mut high) = (0, 0);
            for (bit, code) in codes.by_ref().take(64).enumerate() {
                low |= u64::from(code & 1) << bit;
                high |= u64::from(code >> 1) << bit;
            }
            dosages.low.push(low);
            dosages.high.push(high);
        }
        dosages
    }

    #[inline(always)]
    pub fn get(&self, person: usize) -> u8 {
        u8::from(bits::get(&self.low, person)) | u8::from(bits::get(&self.high, person)) << 1
    }

    #[inline(always)]
    pub fn set(&mut self, person: usize, code: u8) {
        bits::set(&mut self.low, person, code & 1 != 0);
        bits::set(&mut self.high, person, code & 2 != 0);
    }

    /// Counts the other allele instead, among so many `people`.
    pub fn flip(&mut self, people: usize) {
        self.high.iter_mut().zip(&self.low).for_each(|(high, low)| *high ^= !low);
        bits::clear_padding(&mut self.high, people);
    }

    /// The people with one copy or two.
    pub fn carriers(&self) -> Vec<u64> {
        self.low.iter().zip(&self.high).map(|(low, high)| low ^ high).collect()
    }

    /// The people without a call.
    pub fn missing(&self) -> Vec<u64> {
        self.low.iter().zip(&self.high).map(|(low, high)| low & high).collect()
    }

    pub fn from_calls(calls: &Calls) -> Self {
        let words = || calls.first.iter().zip(&calls.second).zip(&calls.missing);
        Self {
            low: words().map(|((first, second), missing)| first ^ second | missing).collect(),
            high: words().map(|((first, second), missing)| first & second | missing).collect(),
        }
    }

    /// Of the `size` people whose bits are set in `members`.
    #[inline(always)]
    pub fn count(&self, members: &[u64], size: u32) -> Counts {
        let words = self.low.iter().zip(&self.high).zip(members);
        let missing: u32 = words.map(|((low, high), members)| (low & high & members).count_ones()).sum();
        let one = bits::count_both(&self.low, members) as u32 - missing;
        let two = bits::count_both(&self.high, members) as u32 - missing;
        Counts([size - missing - one - two, one, two])
    }

    /// Among the 64 people of `word`: those with one copy, with two, and without a call.
    #[inline(always)]
    pub fn classes(&self, word: usize) -> [u64; 3] {
        let (low, high) = (self.low[word], self.high[word]);
        [low & !high, high & !low, low & high]
    }
}
