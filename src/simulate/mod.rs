//! Seeded cohorts for the demo, tests and benchmarks.

pub mod admixed;
pub mod exome;
pub mod study;
