use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::Chromosome;

/// One ALT allele on an autosome. Stored files spell it as SCoRe does: `chr1:POS<TAB>REF<TAB>ALT`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(into = "String", try_from = "String")]
pub struct Variant {
    pub chromosome: Chromosome,
    pub position: u32,
    pub reference: Box<str>,
    pub alternate: Box<str>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum VariantError {
    #[error("only the chromosomes 1 to 22 are supported")]
    Chromosome,
    #[error("the position is not a whole number")]
    Position,
    #[error("REF and ALT must differ and be made of A, C, G and T")]
    Alleles,
    #[error("a variant is written as chr1:POS<TAB>REF<TAB>ALT")]
    Spelling,
}

/// Which allele of a record is a variant's ALT.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Alignment {
    /// The record's ALT of this number, counted from 1.
    Same(u32),
    /// The record's REF.
    Swapped,
    /// None: the record covers the variant's position, so everyone called in it is without the variant.
    Invariant,
}

impl Variant {
    pub fn new(
        chromosome: Chromosome,
        position: u32,
        reference: &str,
        alternate: &str,
    ) -> Result<Self, VariantError> {
        chromosome.autosome().ok_or(VariantError::Chromosome)?;
        let [reference, alternate] = [reference, alternate].map(str::to_ascii_uppercase);
        let is_sequence = |allele: &str| !allele.is_empty() && allele.bytes().all(|b| b"ACGT".contains(&b));
        if !is_sequence(&reference) || !is_sequence(&alternate) || reference == alternate {
            return Err(VariantError::Alleles);
        }
        Ok(Self { chromosome, position, reference: reference.into(), alternate: alternate.into() })
    }

    /// From the four columns of a table.
    pub fn from_fields(
        [chromosome, position, reference, alternate]: [&str; 4],
    ) -> Result<Self, VariantError> {
        let position = position.parse().map_err(|_| VariantError::Position)?;
        Self::new(Chromosome::from_name(chromosome), position, reference, alternate)
    }

    /// Without the bases that another allele of its record added at either end.
    pub fn trimmed(&self) -> Self {
        let (skipped, reference, alternate) = trimmed(self.reference.as_bytes(), self.alternate.as_bytes());
        let [reference, alternate] = [(&self.reference, reference), (&self.alternate, alternate)]
            .map(|(whole, kept)| whole[skipped..][..kept.len()].into());
        Self { position: self.position.saturating_add(skipped as u32), reference, alternate, ..*self }
    }

    /// Whether this changes several bases at once, and `snp` is one of those changes.
    pub fn holds(&self, snp: &Self) -> bool {
        let offset = snp.position.wrapping_sub(self.position) as usize;
        let is_substitution = !self.is_indel() && !self.is_snp();
        is_substitution
            && snp.is_snp()
            && self.chromosome == snp.chromosome
            && self.alternate.as_bytes().get(offset) == snp.alternate.as_bytes().first()
    }

    /// Whether both are indels that add or remove the same bases, as two spellings of one in a repeat do.
    pub fn is_like_indel(&self, other: &Self) -> bool {
        let gained = |own: &Self, base: char| {
            own.alternate.matches(base).count() as isize - own.reference.matches(base).count() as isize
        };
        self.is_indel() && "ACGT".chars().all(|base| gained(self, base) == gained(other, base))
    }

    /// Whether there are so many SNPs, and nothing else, that indels were not called or were removed.
    pub fn lack_indels<'a>(mut variants: impl Iterator<Item = &'a Self>) -> bool {
        /// About one coding variant in forty is an indel.
        const UNBELIEVABLE_SNPS: usize = 500;
        variants.try_fold(0, |count, own| (!own.is_indel()).then_some(count + 1)) >= Some(UNBELIEVABLE_SNPS)
    }

    /// The four columns of a table, with tabs between them.
    pub fn fields(&self) -> String {
        format!("{}\t{}\t{}\t{}", self.chromosome, self.position, self.reference, self.alternate)
    }

    /// With REF and ALT exchanged, which only for a SNP is the same variant.
    pub fn swapped(&self) -> Option<Self> {
        self.is_snp().then(|| Self {
            reference: self.alternate.clone(),
            alternate: self.reference.clone(),
            ..*self
        })
    }

    pub fn is_snp(&self) -> bool {
        self.reference.len() == 1 && self.alternate.len() == 1
    }

    pub fn is_indel(&self) -> bool {
        self.reference.len() != self.alternate.len()
    }

    /// Finds this variant among the alleles of a record at `position`; `alternates` has commas.
    ///
    /// Only SNPs can be swapped: with REF and ALT exchanged, an insertion is a deletion and another variant.
    pub fn align(&self, position: u32, reference: &[u8], alternates: &[u8]) -> Option<Alignment> {
        let (skipped, own_reference, own_alternate) =
            trimmed(self.reference.as_bytes(), self.alternate.as_bytes());
        let (own, start) = ((own_reference, own_alternate), self.position as usize + skipped);
        if alternates == b"." {
            return own.0.eq_ignore_ascii_case(reference).then_some(Alignment::Invariant);
        }
        let find = |wanted: (&[u8], &[u8])| {
            alternates.split(|&byte| byte == b',').position(|alternate| {
                let (skipped, reference, alternate) = trimmed(reference, alternate);
                position as usize + skipped == start
                    && reference.eq_ignore_ascii_case(wanted.0)
                    && alternate.eq_ignore_ascii_case(wanted.1)
            })
        };
        match find(own) {
            Some(index) => Some(Alignment::Same(index as u32 + 1)),
            None => find((own.1, own.0)).filter(|_| self.is_snp()).map(|_| Alignment::Swapped),
        }
    }

    /// Whether a record at this position has a REF that one genome could share with this variant.
    pub fn shares_genome(&self, reference: &[u8]) -> bool {
        let first = reference.first().map(u8::to_ascii_uppercase);
        [&self.reference, &self.alternate].iter().any(|allele| allele.bytes().next() == first)
    }
}

/// Drops the bases that both alleles share, the last first, and tells how many went at the start.
fn trimmed<'a>(mut reference: &'a [u8], mut alternate: &'a [u8]) -> (usize, &'a [u8], &'a [u8]) {
    while let ([left @ .., a], [right @ .., b]) = (reference, alternate)
        && a.eq_ignore_ascii_case(b)
        && !left.is_empty()
        && !right.is_empty()
    {
        (reference, alternate) = (left, right);
    }
    let shared = reference.iter().zip(alternate).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
    let skipped = shared.min(reference.len().min(alternate.len()).saturating_sub(1));
    (skipped, &reference[skipped..], &alternate[skipped..])
}

impl fmt::Display for Variant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{} {}>{}", self.chromosome, self.position, self.reference, self.alternate)
    }
}

impl FromStr for Variant {
    type Err = VariantError;

    fn from_str(text: &str) -> Result<Self, VariantError> {
        let fields: Vec<&str> = text.splitn(5, [':', '\t']).collect();
        Self::from_fields(fields.try_into().map_err(|_| VariantError::Spelling)?)
    }
}

impl TryFrom<String> for Variant {
    type Error = VariantError;

    fn try_from(text: String) -> Result<Self, VariantError> {
        text.parse()
    }
}

impl From<Variant> for String {
    fn from(Variant { chromosome, position, reference, alternate }: Variant) -> Self {
        format!("chr{chromosome}:{position}\t{reference}\t{alternate}")
    }
}

#[cfg(test)]
mod tests {
    use super::Alignment::*;
    use super::*;

    #[test]
    fn alleles_are_matched_by_their_letters() {
        for (variant, reference, alternates, expected) in [
            ("1:5\tA\tG", "A", "G", Some(Same(1))),
            ("1:5\tA\tG", "a", "*,g", Some(Same(2))),
            ("1:5\tA\tG", "G", "C,A", Some(Swapped)),
            ("1:5\tA\tG", "ATT", "A,GTT", Some(Same(2))),
            ("1:5\tA\tG", "A", ".", Some(Invariant)),
            ("1:5\tA\tG", "A", "C", None),
            ("1:5\tA\tG", "T", "C", None),
            ("1:5\tAT\tA", "ATT", "A,AT", Some(Same(2))),
            ("1:5\tAT\tA", "A", "AT", None),
            ("1:6\tA\tG", "CA", "C,CG", Some(Same(2))),
            ("1:6\tAT\tA", "CAT", "CA", Some(Same(1))),
            ("1:5\tA\tG", "CA", "CG", None),
        ] {
            let found =
                variant.parse::<Variant>().unwrap().align(5, reference.as_bytes(), alternates.as_bytes());
            assert_eq!(found, expected, "{variant} in {reference} {alternates}");
        }
    }

    #[test]
    fn only_autosomal_sequences_are_variants() {
        assert_eq!(String::from("2:7\ta\tc".parse::<Variant>().unwrap()), "chr2:7\tA\tC");
        for text in ["X:7\tA\tC", "2:7\tA\t*", "2:7\tA\tA", "2:x\tA\tC", "2:7\tA", "2:7\tA\tC\tG"] {
            assert!(text.parse::<Variant>().is_err(), "{text}");
        }
    }
}
