//! `basis.tsv`: the matching sites with the pool's mean dosage and singular vectors. It is public.

use std::collections::HashMap;
use std::io::{self, Write};

use super::stamp::{Fingerprint, Format};
use super::summary::{Filters, Tier};
use super::text::{Line, Lines, quoted};
use crate::Result;
use crate::genome::{Build, Variant};
use crate::linalg::{COMPONENTS, Point, Square};

const FORMAT: Format = Format { name: "tessera-basis", version: 1, description: "a basis" };
const COLUMNS: &str = "chrom\tpos\tref\talt\tmean\tu1\tu2\tu3\tu4\tu5\tu6\tu7\tu8\tu9\tu10";

#[derive(Clone, Debug, PartialEq)]
pub struct Basis {
    pub build: Option<Build>,
    /// The limits on calls at which the pool has counts. Empty if it holds finished calls, or is not known.
    pub tiers: Vec<Tier>,
    /// Common variants that only some of the pool's platforms cover.
    pub probes: Vec<Variant>,
    pub sites: Vec<Site>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub variant: Variant,
    /// Of the ALT dosage, from 0 to 2.
    pub mean: f64,
    pub loadings: Point,
}

impl Basis {
    /// Neither side matches on fewer sites.
    pub const MIN_SITES: usize = 100;
    pub const MAX_SITES: usize = 200_000;
    pub const MAX_PROBES: usize = 400;

    /// Of the sites and their numbers, not of the comments or the spelling.
    pub fn fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self.sites.iter().map(|site| {
            let numbers = [site.mean].into_iter().chain(site.loadings.iter().copied());
            site.variant.fields().bytes().chain(numbers.flat_map(f64::to_le_bytes)).collect::<Vec<u8>>()
        }))
    }

    pub fn probe_fingerprint(&self) -> Fingerprint {
        Fingerprint::of(self.probes.iter().map(Variant::fields))
    }

    pub fn tier_names(&self) -> String {
        self.tiers.iter().map(Tier::to_string).collect::<Vec<_>>().join(" ")
    }

    /// The index of the tier that filters the controls as `filters` do the cases.
    pub fn tier(&self, filters: Filters) -> Result<usize, String> {
        let index = self.tiers.iter().position(|&tier| tier == filters.tier());
        index.or(self.tiers.is_empty().then_some(0)).ok_or_else(|| {
            let (own, tiers) = (filters.tier(), self.tier_names());
            format!("both sides need the same limits on DP and GQ, and the pool has {tiers}, not {own}")
        })
    }

    /// The matrix that turns a squared gap between two means into the squared differences of their dosages,
    /// as a share of the dosages' variance. That share is about four times their F_ST.
    pub fn metric(&self) -> Square {
        let variance: f64 = self.sites.iter().map(|site| site.mean * (1.0 - site.mean / 2.0)).sum();
        self.sites.iter().map(|site| site.loadings * site.loadings.transpose()).sum::<Square>() / variance
    }

    pub fn read(mut lines: Lines) -> Result<Self> {
        let mut basis = Self { build: None, tiers: Vec::new(), probes: Vec::new(), sites: Vec::new() };
        let (mut has_header, mut first_lines, mut stated) = (false, HashMap::new(), None);
        while let Some(line) = lines.next_line()? {
            if let Some(comment) = line.text.strip_prefix('#') {
                match comment.split_once(':').map(|(key, value)| (key.trim(), value.trim())) {
                    Some(("version", version)) => {
                        FORMAT
                            .check_version(version.parse().unwrap_or(0))
                            .map_err(|cause| line.error(cause))?;
                    }
                    Some(("build", "unknown")) => {}
                    Some(("build", name)) => {
                        basis.build = Some(name.parse().map_err(|cause| line.error(cause))?)
                    }
                    Some(("tiers", tiers)) => {
                        let tiers = tiers.split_whitespace().map(str::parse).collect::<Result<_, _>>();
                        basis.tiers = tiers.map_err(|cause| line.error(cause))?;
                    }
                    Some(("probe", _)) if basis.probes.len() == Self::MAX_PROBES => {
                        return Err(line.error(format!("a basis has at most {} probes", Self::MAX_PROBES)));
                    }
                    Some(("probe", probe)) => {
                        basis.probes.push(probe.parse().map_err(|cause| line.error(cause))?)
                    }
                    Some(("fingerprint", value)) => stated = Some(value.to_owned()),
                    _ => {}
                }
            } else if has_header {
                let site = parse_site(line)?;
                if let Some(first) = first_lines.insert(site.variant.clone(), line.number) {
                    return Err(line.error(format!("{} is also on line {first}", site.variant)));
                }
                if basis.sites.len() == Self::MAX_SITES {
                    return Err(line.error(format!("a basis has at most {} sites", Self::MAX_SITES)));
                }
                basis.sites.push(site);
            } else if fields(&line.text.to_ascii_lowercase()).eq(COLUMNS.split('\t')) {
                has_header = true;
            } else {
                return Err(
                    line.error("this is not a basis: expected the columns chrom pos ref alt mean u1 .. u10")
                );
            }
        }
        if stated.is_some_and(|stated| stated != basis.fingerprint().to_string()) {
            return Err(lines.error("is truncated or was edited: its sites do not give its fingerprint"));
        }
        if basis.sites.is_empty() {
            return Err(lines.error("lists no sites"));
        }
        Ok(basis)
    }

    pub fn write(&self, mut out: impl Write) -> io::Result<()> {
        writeln!(out, "# format: {}\n# version: {}", FORMAT.name, FORMAT.version)?;
        writeln!(out, "# build: {}", self.build.map_or("unknown".to_owned(), |build| build.to_string()))?;
        if !self.tiers.is_empty() {
            writeln!(out, "# tiers: {}", self.tier_names())?;
        }
        self.probes.iter().try_for_each(|probe| writeln!(out, "# probe: {}", probe.fields()))?;
        writeln!(out, "# fingerprint: {}\n{COLUMNS}", self.fingerprint())?;
        for site in &self.sites {
            write!(out, "{}\t{}", site.variant.fields(), site.mean)?;
            site.loadings.iter().try_for_each(|loading| write!(out, "\t{loading}"))?;
            writeln!(out)?;
        }
        out.flush()
    }
}

/// R quotes text by default.
fn fields(line: &str) -> impl Iterator<Item = &str> {
    line.split_ascii_whitespace().map(|field| field.trim_matches('"'))
}

fn parse_site(line: Line) -> Result<Site> {
    let fields: Vec<&str> = fields(line.text).collect();
    let Some((&variant, numbers)) =
        fields.split_first_chunk().filter(|(_, rest)| rest.len() == 1 + COMPONENTS)
    else {
        return Err(line.error(format!("expected {} columns, found {}", 5 + COMPONENTS, fields.len())));
    };
    let number = |text: &str, low: f64, high: f64| {
        let number = text.parse().ok().filter(|number| (low..=high).contains(number));
        number.ok_or_else(|| line.error(format!("{} is not a number from {low} to {high}", quoted(text))))
    };
    let loadings = numbers[1..].iter().map(|text| number(text, -1.0, 1.0)).collect::<Result<Vec<f64>>>()?;
    Ok(Site {
        variant: Variant::from_fields(variant).map_err(|cause| line.error(cause))?,
        mean: number(numbers[0], 0.0, 2.0)?,
        loadings: Point::from_vec(loadings),
    })
}
