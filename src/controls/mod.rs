//! The pool holder's side of matching.
//!
//! [`build`] picks the matching `sites`, fits their `axes` once for everyone and once without each fold of
//! people, and cuts the pool into `cells`. For a summary, [`select`] uses `placement` to put the controls on
//! the cases' sites, `greedy` to order the cells and `ladder` to end the sets; [`release`] writes
//! their counts.

mod axes;
mod build;
mod cells;
mod greedy;
mod ladder;
mod placement;
mod release;
mod select;
mod sites;
mod source;

pub use build::{BuildOptions, Built, build};
pub use release::release;
pub use select::{Selection, select};
