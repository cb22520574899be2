//! Seeded cohorts for the demo, tests and benchmarks.

pub mod study;
