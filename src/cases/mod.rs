//! The clinic's side of matching. All of it runs in the page too.
//!
//! [`prepare`] turns a VCF into the summary to share and the record that stays. [`associate`] reads the
//! VCF again beside the controls' counts that come back. Both read calls through one `scan`, so the same
//! filters hold for both, and `disclosure` decides what a summary may tell.

mod associate;
mod calibration;
mod disclosure;
mod prepare;
mod quality;
mod results;
mod scan;

pub use associate::{Association, Named, Row, associate};
pub use calibration::{Candidate, Choice, Verdict};
pub use prepare::{Prepared, prepare};
pub use scan::Settings;
