//! Tests through the real binary: one module per topic, in one test binary to keep linking short.

mod admixed;
mod case_vcf;
mod clusters;
mod demo;
mod exome;
mod faults;
mod gwas_inputs;
mod gwas_invariance;
mod gwas_outputs;
mod gwas_statistics;
mod gwas_step1;
mod manual;
mod matching;
mod pgen;
mod pgen_export;
mod pool;
mod privacy;
mod score;
mod server;
mod server_limits;
mod server_recovery;
mod server_support;
mod study;
mod support;
mod textbook;
mod workflow;
