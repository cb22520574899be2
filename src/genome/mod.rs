//! Chromosomes, variants and genotypes, independent of any file format.

mod annotation;
pub mod bits;
mod build;
mod calls;
mod chromosome;
mod counts;
mod dosages;
mod regions;
mod subset;
mod variant;

pub use annotation::{Annotation, Burden, Burdens, ByClass, Class, Hit, RARITIES, add_hits};
pub use build::Build;
pub use calls::Calls;
pub use chromosome::Chromosome;
pub use counts::Counts;
pub use dosages::Dosages;
pub use regions::{Interval, Regions};
pub use subset::Subset;
pub use variant::{Alignment, Variant, VariantError};
