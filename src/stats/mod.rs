//! Distributions, tests and fits that know nothing of files or jobs.

pub mod inflation;
pub mod tails;
pub mod trend;
