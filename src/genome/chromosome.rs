use std::fmt;

/// A human chromosome, however the file spelled it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Chromosome {
    /// 1 to 22.
    Autosome(u8),
    X,
    Y,
    Mitochondrial,
    /// Unplaced contigs, decoys and PLINK's pseudo-autosomal codes.
    Other,
}

impl Chromosome {
    /// Reads `1`, `chr1`, `X`, `chrM` and PLINK's numbers for the others, in any letter case.
    pub fn from_name(name: &str) -> Self {
        let name = match name.split_at_checked(3) {
            Some((prefix, rest)) if prefix.eq_ignore_ascii_case("chr") => rest,
            _ => name,
        };
        let is = |other: &str| name.eq_ignore_ascii_case(other);
        match name.parse() {
            Ok(number @ 1..=22) => Self::Autosome(number),
            _ if is("X") || is("23") => Self::X,
            _ if is("Y") || is("24") => Self::Y,
            _ if is("M") || is("MT") || is("26") => Self::Mitochondrial,
            _ => Self::Other,
        }
    }

    pub fn autosome(self) -> Option<u8> {
        match self {
            Self::Autosome(number) => Some(number),
            _ => None,
        }
    }
}

impl fmt::Display for Chromosome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Autosome(number) => number.fmt(f),
            Self::X => f.pad("X"),
            Self::Y => f.pad("Y"),
            Self::Mitochondrial => f.pad("MT"),
            Self::Other => f.pad("other"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Chromosome::{self, *};

    #[test]
    fn spellings_of_one_chromosome_are_equal() {
        for (names, expected) in [
            (["1", "chr1", "CHR01"], Autosome(1)),
            (["X", "chrx", "23"], X),
            (["MT", "chrM", "26"], Mitochondrial),
            (["0", "chr1_gl000191_random", "é"], Other),
        ] {
            assert_eq!(names.map(Chromosome::from_name), [expected; 3]);
        }
    }
}
