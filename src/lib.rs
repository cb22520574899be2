//! Statistical genetics for two jobs: ancestry-matched controls without sharing genotypes (SCoRe), and
//! association tests that know each haplotype's local ancestry (agricola).
//!
//! A module imports only from those listed before it: [`genome`], [`linalg`], [`stats`], [`formats`],
//! [`report`], then the jobs, which know nothing of each other. What the clinic page does not need sits
//! behind the default feature `native`.

mod error;
pub mod progress;
pub mod simd;

pub mod cases;
pub mod formats;
pub mod genome;
pub mod linalg;
pub mod report;
pub mod stats;

#[cfg(feature = "native")]
pub mod controls;
#[cfg(feature = "native")]
pub mod gwas;
#[cfg(feature = "native")]
pub mod simulate;
#[cfg(target_arch = "wasm32")]
mod web;

pub use error::{Error, Result};
