//! A module per file format: streams in, typed records out.

pub mod text;

#[cfg(feature = "native")]
pub mod pgen;
#[cfg(feature = "native")]
pub mod plink;
#[cfg(feature = "native")]
pub mod psam;
#[cfg(feature = "native")]
pub mod pvar;
