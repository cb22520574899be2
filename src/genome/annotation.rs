//! What a variant does to genes, how rare it is, and the burden of such variants in a group of people.

use std::fmt;
use std::str::FromStr;

/// The highest gnomAD frequency of each tier of rarity. A tier includes the rarer ones.
pub const RARITIES: [f32; 3] = [1e-4, 1e-3, 1e-2];

/// From the most severe to the least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    Truncating,
    Missense,
    Synonymous,
}

impl Class {
    pub const ALL: [Self; 3] = [Self::Truncating, Self::Missense, Self::Synonymous];

    /// Of a Sequence Ontology term.
    pub fn of_term(term: &[u8]) -> Option<Self> {
        match term {
            b"stop_gained" | b"frameshift_variant" | b"splice_acceptor_variant" | b"splice_donor_variant" => {
                Some(Self::Truncating)
            }
            b"missense_variant" => Some(Self::Missense),
            b"synonymous_variant" => Some(Self::Synonymous),
            _ => None,
        }
    }

    pub fn name(self) -> &'static str {
        ["truncating", "missense", "synonymous"][self as usize]
    }

    pub fn from_name(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|class| class.name() == name)
    }
}

/// Stored files spell it as two columns: `GENE|class,GENE|class` or `.`, and the frequency.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Annotation {
    /// Each gene once, in order, with the most severe class.
    pub genes: Vec<(Box<str>, Class)>,
    /// In gnomAD; zero if it is not there.
    pub frequency: f32,
    /// Its record has coding consequences, but only under other alleles, as after normalising. It is not stored.
    pub is_unmatched: bool,
}

impl Annotation {
    pub const UNMATCHED: &str = "Alleles whose record has consequences only for others, so that they count toward no \
                                 gene; annotate after normalising";

    /// The first of [`RARITIES`] that holds it.
    pub fn rarity(&self) -> Option<usize> {
        RARITIES.iter().position(|&limit| self.frequency <= limit)
    }
}

impl fmt::Display for Annotation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (index, (gene, class)) in self.genes.iter().enumerate() {
            write!(f, "{}{gene}|{}", if index > 0 { "," } else { "" }, class.name())?;
        }
        write!(f, "{}\t{}", if self.genes.is_empty() { "." } else { "" }, self.frequency)
    }
}

impl Annotation {
    pub fn from_fields([genes, frequency]: [&str; 2]) -> Result<Self, &'static str> {
        let gene = |text: &str| {
            text.split_once('|').and_then(|(gene, class)| Some((gene.into(), Class::from_name(class)?)))
        };
        let genes = genes.split(',').filter(|&text| text != ".").map(gene).collect::<Option<_>>();
        let parts = genes.zip(f32::from_str(frequency).ok());
        parts
            .map(|(genes, frequency)| Self { genes, frequency, is_unmatched: false })
            .ok_or("expected GENE|class and a frequency")
    }
}

/// One person's copies of one rare variant in a gene.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Hit {
    pub interval: u32,
    pub person: u32,
    pub class: Class,
    pub rarity: u8,
    pub copies: u8,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Burden {
    pub carriers: u32,
    pub alleles: u32,
}

impl std::ops::AddAssign for Burden {
    fn add_assign(&mut self, other: Self) {
        self.carriers = self.carriers.saturating_add(other.carriers);
        self.alleles = self.alleles.saturating_add(other.alleles);
    }
}

pub type ByClass<T> = [T; Class::ALL.len()];
/// By class, then by tier of rarity.
pub type Burdens = ByClass<[Burden; RARITIES.len()]>;

/// Adds `hits`, among which each person's stand together, to the group that `group_of` gives each person.
pub fn add_hits(groups: &mut [Burdens], hits: &[Hit], group_of: impl Fn(u32) -> usize) {
    for own in hits.chunk_by(|a, b| a.person == b.person) {
        let (group, mut is_carrier) = (&mut groups[group_of(own[0].person)], [[false; RARITIES.len()]; 3]);
        for hit in own {
            for rarity in usize::from(hit.rarity)..RARITIES.len() {
                let is_new = !std::mem::replace(&mut is_carrier[hit.class as usize][rarity], true);
                group[hit.class as usize][rarity] +=
                    Burden { carriers: is_new.into(), alleles: hit.copies.into() };
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_person_is_one_carrier_in_each_tier_that_holds_a_variant_of_theirs() {
        let hit =
            |person, rarity, copies| Hit { interval: 0, person, class: Class::Missense, rarity, copies };
        let mut groups = [Burdens::default()];
        add_hits(&mut groups, &[hit(4, 1, 2), hit(4, 0, 1), hit(7, 2, 1)], |_| 0);
        assert_eq!(groups[0][1].map(|burden| (burden.carriers, burden.alleles)), [(1, 1), (1, 3), (2, 4)]);
        assert_eq!(groups[0][0], [Burden::default(); 3]);
    }
}
