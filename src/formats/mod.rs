//! A module per file format: streams in, typed records out.

pub mod basis;
mod bgzf;
pub mod controls;
pub mod local;
pub mod stamp;
pub mod summary;
pub mod text;
pub mod vcf;

#[cfg(feature = "native")]
pub mod pgen;
#[cfg(feature = "native")]
pub mod plink;
#[cfg(feature = "native")]
pub mod pool;
#[cfg(feature = "native")]
pub mod psam;
#[cfg(feature = "native")]
pub mod pvar;
