//! The clinic's side of matching. All of it runs in the page too.
//!
//! [`Cohort::read`] takes the calls at a basis's sites from the cases' [`Files`], once. [`Cohort::review`] runs
//! quality control under any [`Thresholds`] and finds [`Clusters`], which the user may edit, and
//! [`Cohort::prepare`] turns the review into the summary to share and the record that stays. [`associate`]
//! reads the files again beside the controls' counts that come back. Both read calls through one `scan`, so
//! the same filters hold for both, and `disclosure` decides what a summary may tell.

mod associate;
mod calibration;
mod carriers;
mod clusters;
mod cohort;
mod disclosure;
mod doubts;
mod extent;
mod files;
mod findings;
mod genes;
mod impute;
mod prepare;
mod quality;
mod report;
mod results;
mod review;
mod review_report;
mod scan;
mod shared_ground;
mod symbols;
mod tables;
mod variants;

pub use associate::{Association, Named, associate};
pub use calibration::{Candidate, Choice, Verdict};
pub use clusters::{Cluster, Clusters};
pub use cohort::Cohort;
pub use files::{Files, Purpose};
pub use findings::Coverage;
pub use genes::{GeneRow, Genes, Synonymous};
pub use impute::impute;
pub use prepare::{Prepared, Sharing};
pub use results::Power;
pub use review::{Person, Reason, Review, Thresholds};
pub use variants::Row;
