//! Tests through the real binary: one module per topic, in one test binary to keep linking short.

mod case_vcf;
mod demo;
mod matching;
mod pool;
mod privacy;
mod study;
mod support;
