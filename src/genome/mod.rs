//! Chromosomes, variants and genotypes, independent of any file format.

pub mod bits;
mod calls;
mod chromosome;
mod subset;

pub use calls::Calls;
pub use chromosome::Chromosome;
pub use subset::Subset;
