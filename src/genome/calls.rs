use super::bits;

/// Everyone's hard calls for one ALT allele, as [bit planes](bits).
///
/// A missing call has neither haplotype set. Which haplotype holds the allele of an unphased
/// heterozygote is arbitrary.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Calls {
    /// The allele is on the haplotype left of the bar.
    pub first: Vec<u64>,
    /// The allele is on the haplotype right of the bar.
    pub second: Vec<u64>,
    pub missing: Vec<u64>,
    /// Heterozygous, with unknown phase.
    pub unphased: Vec<u64>,
}

impl Calls {
    /// `people` calls without the allele.
    pub fn new(people: usize) -> Self {
        let empty = vec![0; bits::words_for(people)];
        Self { first: empty.clone(), second: empty.clone(), missing: empty.clone(), unphased: empty }
    }

    /// Copies of the allele that `person` has.
    #[inline]
    pub fn dosage(&self, person: usize) -> Option<u8> {
        let copies = u8::from(bits::get(&self.first, person)) + u8::from(bits::get(&self.second, person));
        (!bits::get(&self.missing, person)).then_some(copies)
    }

    pub fn planes(&self) -> [&[u64]; 4] {
        [&self.first, &self.second, &self.missing, &self.unphased]
    }

    pub fn planes_mut(&mut self) -> [&mut Vec<u64>; 4] {
        [&mut self.first, &mut self.second, &mut self.missing, &mut self.unphased]
    }
}
