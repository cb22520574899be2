//! `cases.yaml`: all that the clinic tells the pool holder.

use std::collections::HashSet;
use std::io::Read;

use serde::{Deserialize, Serialize};

use super::basis::Basis;
use super::stamp::{Fingerprint, Format};
use crate::genome::{Counts, Variant};
use crate::linalg::{COMPONENTS, Point, Square, principal_axes};
use crate::{Error, Result};

const FORMAT: Format =
    Format { name: "tessera-summary", version: 1, description: "a summary from `tessera cases prepare`" };
const MAX_MIB: u64 = 8;
const MAX_CLUSTERS: usize = 64;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// SCoRe's own format names none.
    pub basis: Option<Fingerprint>,
    pub filters: Filters,
    pub clusters: Vec<Cluster>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub platform: Option<Platform>,
    /// The sites that the cases were placed with, spelled as in the basis.
    pub variants: Vec<Variant>,
}

/// What a call, and a site or a person, must reach to be used.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Filters {
    pub min_dp: u32,
    pub min_gq: u32,
    pub min_call_rate: f64,
}

impl Filters {
    pub const DEFAULT: Self = Self { min_dp: 10, min_gq: 20, min_call_rate: 0.95 };

    pub fn tier(self) -> Tier {
        Tier { min_dp: self.min_dp, min_gq: self.min_gq }
    }
}

/// The limits on calls at which a pool keeps counts. It is spelled `10:20`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tier {
    pub min_dp: u32,
    pub min_gq: u32,
}

impl std::fmt::Display for Tier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.min_dp, self.min_gq)
    }
}

impl std::str::FromStr for Tier {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let limit = |text: &str| text.parse::<u8>().ok().map(u32::from);
        let tier =
            text.split_once(':').and_then(|(dp, gq)| Some(Self { min_dp: limit(dp)?, min_gq: limit(gq)? }));
        tier.ok_or("a tier is DP:GQ, each from 0 to 255, such as 10:20")
    }
}

/// Where the cases have calls among the basis's probes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Platform {
    pub probes: Fingerprint,
    /// The leading left singular vectors of the cases' patterns.
    pub vectors: Vec<Vec<f64>>,
}

impl Platform {
    pub const MAX_VECTORS: usize = 3;

    pub fn fits(&self, basis: &Basis) -> bool {
        self.probes == basis.probe_fingerprint()
            && self.vectors.iter().all(|vector| vector.len() == basis.probes.len() + 1)
    }

    fn is_sound(&self) -> bool {
        let is_unit = |vector: &Vec<f64>| (vector.iter().map(|x| x * x).sum::<f64>() - 1.0).abs() < 0.5;
        (1..=Self::MAX_VECTORS).contains(&self.vectors.len()) && self.vectors.iter().all(is_unit)
    }
}

/// Whether `called` of `all` reach the call rate `rate`.
pub fn reaches(rate: f64, called: usize, all: usize) -> bool {
    called > 0 && called as f64 >= rate * all as f64 - 1e-9
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: u32,
    pub size: u32,
    pub mean: [f64; COMPONENTS],
    /// By rows. Times its transpose, it is the covariance.
    #[serde(rename = "US")]
    pub factor: [[f64; COMPONENTS]; COMPONENTS],
    /// At each variant, in SCoRe's own format. Otherwise empty.
    #[serde(skip)]
    pub counts: Vec<Counts>,
}

impl Cluster {
    pub const MIN_SIZE: usize = 20;
    /// Chance alone spreads people's coordinates with a variance of some tenths; a far narrower
    /// Gaussian describes no cohort, and could aim at one cell of the pool.
    const MIN_VARIANCE: f64 = 1e-3;
    const MAX_COORDINATE: f64 = 1e4;

    pub fn mean(&self) -> Point {
        self.mean.into()
    }

    pub fn covariance(&self) -> Square {
        let transposed = Square::from(self.factor);
        transposed.transpose() * transposed
    }

    fn check(&self) -> Result<(), String> {
        let mut numbers = self.mean.iter().chain(self.factor.as_flattened());
        let fault = if (self.size as usize) < Self::MIN_SIZE {
            format!("fewer than {} people", Self::MIN_SIZE)
        } else if !numbers.all(|number| number.abs() <= Self::MAX_COORDINATE) {
            format!("a number that is not between -{0} and {0}", Self::MAX_COORDINATE)
        } else if principal_axes(&self.covariance())[COMPONENTS - 1].0 < Self::MIN_VARIANCE {
            "a covariance too narrow for a cohort of distinct people".to_owned()
        } else {
            return Ok(());
        };
        Err(format!("cluster {} has {fault}", self.id))
    }
}

impl Summary {
    /// Names the run: the local record and the controls file both carry it.
    pub fn fingerprint(&self) -> Fingerprint {
        let Filters { min_dp, min_gq, min_call_rate } = self.filters;
        let clusters = self.clusters.iter().flat_map(|Cluster { id, size, mean, factor, counts }| {
            let counts: Vec<f64> = counts.iter().flat_map(|counts| counts.0.map(f64::from)).collect();
            [&[f64::from(*id), f64::from(*size)], &mean[..], factor.as_flattened(), &counts].concat()
        });
        let numbers = [min_dp.into(), min_gq.into(), min_call_rate].into_iter().chain(clusters);
        let numbers = numbers.chain(self.platform.iter().flat_map(|platform| platform.vectors.concat()));
        let texts =
            self.basis.iter().map(Fingerprint::to_string).chain(self.variants.iter().map(Variant::fields));
        Fingerprint::of(
            texts.map(String::into_bytes).chain(numbers.map(|number| number.to_le_bytes().to_vec())),
        )
    }

    pub fn check(&self) -> Result<(), String> {
        if !(1..=MAX_CLUSTERS).contains(&self.clusters.len()) {
            return Err(format!("a summary has 1 to {MAX_CLUSTERS} clusters, not {}", self.clusters.len()));
        }
        if self.clusters.iter().map(|cluster| cluster.id).collect::<HashSet<_>>().len() < self.clusters.len()
        {
            return Err("two clusters have the same id".to_owned());
        }
        if self.variants.len() < Basis::MIN_SITES {
            return Err(format!(
                "matching needs {} sites, and it lists {}",
                Basis::MIN_SITES,
                self.variants.len()
            ));
        }
        if self.platform.as_ref().is_some_and(|platform| !platform.is_sound()) {
            return Err(format!("a platform has 1 to {} vectors of length 1", Platform::MAX_VECTORS));
        }
        let mut seen = HashSet::new();
        if let Some(variant) = self.variants.iter().find(|&variant| !seen.insert(variant)) {
            return Err(format!("{variant} is listed twice"));
        }
        self.clusters.iter().try_for_each(Cluster::check)
    }

    pub fn read(file: &str, stream: impl Read) -> Result<Self> {
        let text = FORMAT.read_text(file, stream, MAX_MIB)?;
        // Aliases can expand without limit, and none can exist without an anchor.
        // In SCoRe's names, the sign can stand inside a word or before a space, where it starts none.
        let is_anchor = |(at, _): (usize, _)| {
            !text[..at].ends_with(char::is_alphanumeric) && !text[at + 1..].starts_with(' ')
        };
        if text.match_indices('&').any(is_anchor) {
            return Err(Error::in_file(
                file,
                "a summary holds no YAML anchors, and so no word that starts with \"&\"",
            ));
        }
        super::yaml::check_limits(&text).map_err(|cause| Error::in_file(file, cause))?;
        if text.lines().any(|line| line.starts_with("hierarchy:")) {
            let summary = super::score::read(&text).and_then(|summary| summary.check().map(|()| summary));
            return summary
                .map_err(|cause| Error::in_file(file, format!("as a summary in SCoRe's format, {cause}")));
        }
        let stamp = serde_yaml::from_str(&text)
            .map_err(|cause| Error::in_file(file, format!("this is not {}: {cause}", FORMAT.description)))?;
        FORMAT.check(file, &stamp)?;
        let summary: Self = serde_yaml::from_str(&text).map_err(|cause| Error::in_file(file, cause))?;
        summary.check().map_err(|cause| Error::in_file(file, cause))?;
        if summary.basis.is_none() {
            return Err(Error::in_file(file, "names no basis"));
        }
        if !text.trim_end().ends_with("\n...") {
            return Err(Error::in_file(file, "the file is truncated: its last line is not \"...\""));
        }
        Ok(summary)
    }

    /// Ends with YAML's end marker, since a list that was cut off would still be valid.
    pub fn to_yaml(&self) -> String {
        let yaml = serde_yaml::to_string(&FORMAT.stamp())
            .and_then(|stamp| Ok(stamp + &serde_yaml::to_string(self)?));
        yaml.expect("a summary has only text keys") + "...\n"
    }
}
