//! Association in admixed people, by the agricola method.
//!
//! A [`Cohort`] joins people, traits and covariates, and [`Genotypes`] gives it variants. [`step1`] fits a
//! whole-genome ridge regression and predicts each trait with one chromosome left out. [`step2`] takes those
//! predictions as offsets, and tests each variant with the ancestry of every haplotype known.

mod cohort;
mod covariates;
mod genotypes;
mod notes;
pub mod step1;
pub mod step2;
mod traits;

pub use cohort::{Cohort, CohortSources};
pub use genotypes::{Genotypes, VariantFilter};
pub use notes::Notes;
pub use traits::{CaseCoding, MinusNine, Trait, TraitKind};
