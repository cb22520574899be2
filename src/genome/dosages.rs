use super::{Calls, Counts, bits};

/// Everyone's unphased calls for one allele, as the two [bit planes](bits) of 0, 1, 2, or 3 for missing.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Dosages {
    pub low: Vec<u64>,
    pub high: Vec<u64>,
}

impl Dosages {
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
