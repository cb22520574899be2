//! What the server and its clients say to each other. The OpenAPI document is derived from these types.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Queued,
    Running,
    Done,
    Refused,
    Failed,
}

/// Why a request or a job came to nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    /// The token is absent, unknown, expired or revoked.
    Token,
    NotFound,
    Method,
    /// The job has no result, or not yet.
    NotDone,
    /// The result has been deleted.
    Deleted,
    /// The request's body is not a summary that this pool can answer.
    Summary,
    TooLarge,
    TooSlow,
    Rate,
    QueueFull,
    Budget,
    Tier,
    NoControls,
    /// The server cannot write to its disk.
    Storage,
    /// The server cannot read its pool.
    Pool,
    Internal,
    /// A cause that a later release has added.
    #[serde(other)]
    Other,
}

/// The body of every error reply.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Problem {
    pub cause: Cause,
    /// For people to read.
    pub message: String,
    /// Becomes the `Retry-After` header.
    #[serde(skip)]
    pub retry_seconds: Option<u64>,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Job {
    pub id: String,
    pub status: Status,
    /// While it is queued, the number of jobs before it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ahead: Option<u32>,
    /// Why it was refused or failed or, while it is unfinished, what holds the queue up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub release: Option<Release>,
}

/// What a `controls.zip` holds.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Release {
    pub clusters: Vec<ClusterSets>,
    pub variants: u64,
    /// Of the file, in hexadecimal.
    pub sha256: String,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct ClusterSets {
    pub id: u32,
    /// The sizes of its nested sets. Empty if too few controls are near.
    pub sets: Vec<u32>,
}

/// The least depth and genotype quality of a call that is counted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Tier {
    pub min_dp: u32,
    pub min_gq: u32,
}

/// A token's standing.
#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct Account {
    pub name: String,
    /// The number of sets that it may be given in all.
    pub budget: u32,
    pub spent: u32,
    #[schema(format = DateTime)]
    pub expires: String,
    /// Fixed by its first release.
    pub tier: Option<Tier>,
}

#[derive(Clone, Serialize, ToSchema)]
pub struct PoolInfo {
    pub name: String,
    /// The holder's own words.
    pub about: String,
    pub people: usize,
    /// The number of matching sites.
    pub sites: usize,
    pub build: Option<String>,
    /// The fingerprint of the basis.
    pub basis: String,
    /// Controls are released only in fixed groups of at least this many.
    pub cell_size: usize,
    /// Variants with fewer carriers in the pool are not released.
    pub min_count: u32,
    /// How long a result can be downloaded.
    pub results_kept_seconds: u64,
    pub max_summary_bytes: usize,
}

impl Problem {
    pub fn new(cause: Cause, message: impl Into<String>) -> Self {
        Self { cause, message: message.into(), retry_seconds: None }
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_seconds: Some(seconds), ..self }
    }
}

impl Release {
    pub fn sets(&self) -> u32 {
        self.clusters.iter().map(|cluster| cluster.sets.len() as u32).sum()
    }
}

impl std::fmt::Display for Tier {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "DP {}, GQ {}", self.min_dp, self.min_gq)
    }
}
