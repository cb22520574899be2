//! `local.json`: what the clinic keeps between `cases prepare` and `cases associate`. It names people.

use std::collections::HashSet;
use std::io::Read;

use serde::{Deserialize, Serialize};

use super::stamp::{Fingerprint, Format};
use super::summary::Filters;
pub use super::tree::Tree;
use crate::genome::{Regions, Variant};
use crate::{Error, Result};

const FORMAT: Format =
    Format { name: "tessera-local", version: 1, description: "a local record from `tessera cases prepare`" };

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LocalRecord {
    pub basis: Fingerprint,
    pub summary: Fingerprint,
    /// Of the members' genotype counts at `variants`: another cohort's VCF gives another.
    pub cohort: Fingerprint,
    pub filters: Filters,
    pub missing_as_reference: bool,
    /// Where the cases were sequenced, if the clinic said so.
    pub regions: Option<Regions>,
    pub clusters: Vec<Cluster>,
    pub tree: Tree,
    pub dropped: Vec<Dropped>,
    /// What was skipped or filled in, for the report.
    pub notes: Vec<String>,
    /// The matching sites in use.
    pub variants: Vec<Variant>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cluster {
    pub id: u32,
    pub name: String,
    pub members: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Dropped {
    pub person: String,
    pub reason: String,
}

impl LocalRecord {
    pub fn read(file: &str, stream: impl Read) -> Result<Self> {
        let record: Self = FORMAT.read_json(file, stream)?;
        let mut seen = HashSet::new();
        if !record.clusters.iter().flat_map(|cluster| &cluster.members).all(|member| seen.insert(member)) {
            return Err(Error::in_file(file, "lists a person twice"));
        }
        let (mut leaves, mut ids) =
            (record.tree.leaves(), Vec::from_iter(record.clusters.iter().map(|c| c.id)));
        leaves.sort_unstable();
        ids.sort_unstable();
        if leaves != ids {
            return Err(Error::in_file(file, "its tree does not hold its clusters"));
        }
        Ok(record)
    }

    pub fn to_json(&self) -> String {
        FORMAT.to_json(self)
    }
}
