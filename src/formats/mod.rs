//! A module per file format: streams in, typed records out.

pub mod basis;
pub mod bed;
pub(crate) mod bgzf;
pub mod controls;
mod crc;
pub mod local;
pub mod score;
pub mod stamp;
pub mod summary;
pub mod text;
mod tree;
pub mod tsv;
pub mod vcf;
mod yaml;

#[cfg(feature = "native")]
pub mod ancestry;
#[cfg(feature = "native")]
pub mod checkpoint;
#[cfg(feature = "native")]
pub mod genotypes;
#[cfg(feature = "native")]
pub mod loco;
#[cfg(feature = "native")]
mod parquet;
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
#[cfg(feature = "native")]
pub mod regenie;
#[cfg(feature = "native")]
pub mod results;
#[cfg(feature = "native")]
pub mod table;
