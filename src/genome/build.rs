use std::fmt;
use std::str::FromStr;

use super::Chromosome;

/// The version of the reference genome that positions refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Ncbi36,
    Grch37,
    Grch38,
}

impl Build {
    /// The build that a `##contig` line of a VCF or `.pvar` shows, by the length of chromosome 1.
    pub fn from_contig_line(line: &str) -> Option<Self> {
        let fields = line.strip_prefix("##contig=<")?.trim_end_matches('>');
        let value = |key| fields.split(',').find_map(|field| field.trim().strip_prefix(key));
        match (Chromosome::from_name(value("ID=")?).autosome()?, value("length=")?) {
            (1, "247249719") => Some(Self::Ncbi36),
            (1, "249250621") => Some(Self::Grch37),
            (1, "248956422") => Some(Self::Grch38),
            _ => None,
        }
    }
}

impl fmt::Display for Build {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Ncbi36 => "NCBI36",
            Self::Grch37 => "GRCh37",
            Self::Grch38 => "GRCh38",
        })
    }
}

impl FromStr for Build {
    type Err = &'static str;

    fn from_str(name: &str) -> Result<Self, Self::Err> {
        match name.to_ascii_lowercase().as_str() {
            "ncbi36" | "b36" | "hg18" => Ok(Self::Ncbi36),
            "grch37" | "b37" | "hg19" => Ok(Self::Grch37),
            "grch38" | "b38" | "hg38" => Ok(Self::Grch38),
            _ => Err("the genome build must be GRCh37, GRCh38 or NCBI36"),
        }
    }
}
