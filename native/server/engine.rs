//! Every call into the matching code. `match --pool` and the server both come through here.

use std::fs::File;
use std::io::{self, BufWriter, Read};
use std::path::Path;
use std::time::Duration;

use sha2::{Digest, Sha256};
use tessera::formats::pool::Pool;
use tessera::formats::summary::Summary;
use tessera::simd::Simd;
use tessera::{Error, Result, controls};

use super::api::{ClusterSets, PoolInfo, Release, Tier};

pub const MAX_SUMMARY_BYTES: usize = 8 << 20;

/// A summary, with its name in messages.
pub struct Request {
    summary: Summary,
    name: String,
}

impl Request {
    pub fn read(name: &str, stream: impl Read) -> Result<Self> {
        Ok(Self { summary: Summary::read(name, stream)?, name: name.to_owned() })
    }

    /// Equal for two spellings of one summary.
    pub fn fingerprint(&self) -> String {
        self.summary.fingerprint().to_string()
    }

    fn tier(&self) -> Tier {
        Tier { min_dp: self.summary.filters.min_dp, min_gq: self.summary.filters.min_gq }
    }

    /// For the audit log, which outlives the summary: sizes, and no coordinates.
    pub fn outline(&self) -> String {
        let sizes: Vec<u32> = self.summary.clusters.iter().map(|cluster| cluster.size).collect();
        format!("clusters of {sizes:?} cases, {} sites, {}", self.summary.variants.len(), self.tier())
    }
}

pub struct Engine {
    pool: Pool,
    simd: Simd,
}

impl Engine {
    pub fn open(folder: &Path, simd: Simd) -> Result<Self> {
        Ok(Self { pool: Pool::open(folder)?, simd })
    }

    pub fn basis_file(&self) -> io::Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.pool.basis.write(&mut bytes).map(|()| bytes)
    }

    pub fn describe(&self, name: String, about: String, keep: Duration) -> PoolInfo {
        let Pool { manifest, basis, .. } = &self.pool;
        PoolInfo {
            name,
            about,
            people: manifest.people,
            sites: basis.sites.len(),
            build: basis.build.map(|build| build.to_string()),
            basis: manifest.basis.to_string(),
            cell_size: manifest.cell_size,
            min_count: manifest.min_count,
            results_kept_seconds: keep.as_secs(),
            max_summary_bytes: MAX_SUMMARY_BYTES,
        }
    }

    pub fn edition(&self) -> String {
        self.pool.edition.to_string()
    }

    /// That of the counts that would be released. Finished calls have none.
    pub fn tier(&self, request: &Request) -> Option<Tier> {
        (!self.pool.manifest.tiers.is_empty()).then(|| request.tier())
    }

    /// The refusals that need no matching, so that such a summary never waits in the queue.
    pub fn check(&self, Request { summary, name }: &Request) -> Result<()> {
        controls::check(&self.pool, summary, name)
    }

    /// Writes `controls.zip` to `path`, which errors call `name`.
    pub fn answer(&self, request: &Request, path: &Path, name: &str) -> Result<Release> {
        let selection = controls::select(&self.pool, &request.summary, &request.name)?;
        let unwritable = |cause| Error::in_file(name, format!("cannot be written: {cause}"));
        let out = BufWriter::new(File::create(path).map_err(unwritable)?);
        let variants = controls::release(&self.pool, &selection, name, out, self.simd)?;
        let clusters = selection.clusters().iter();
        Ok(Release {
            clusters: clusters
                .map(|cluster| ClusterSets { id: cluster.id, sets: cluster.sets.clone() })
                .collect(),
            variants,
            sha256: sha256_of_file(path).map_err(unwritable)?,
        })
    }
}

pub fn sha256_of_file(path: &Path) -> io::Result<String> {
    let (mut file, mut hash, mut buffer) = (File::open(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(super::hex(&hash.finalize())),
            length => hash.update(&buffer[..length]),
        }
    }
}
