//! How long jobs tell a terminal, a page or a server how far they are.

pub trait Progress: Sync {
    /// Starts a stage of `total` units of work, which ends the one before.
    fn begin(&self, stage: &str, total: u64);
    fn advance(&self, units: u64);
}

/// For callers that show no progress.
pub struct Silent;

impl Progress for Silent {
    fn begin(&self, _stage: &str, _total: u64) {}
    fn advance(&self, _units: u64) {}
}
