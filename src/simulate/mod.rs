//! Seeded cohorts for the demo, tests and benchmarks.

pub mod admixed;
pub mod study;
