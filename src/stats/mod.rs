//! Distributions, tests and fits that know nothing of files or jobs.

pub mod tails;
