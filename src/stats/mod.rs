//! Distributions, tests and fits that know nothing of files or jobs.

pub mod burden;
pub mod inflation;
pub mod kinship;
pub mod mixture;
pub mod platform;
pub mod power;
pub mod tails;
pub mod trend;

#[cfg(feature = "native")]
pub mod logistic;
#[cfg(feature = "native")]
pub mod saddlepoint;
#[cfg(feature = "native")]
pub mod sigmoid;
