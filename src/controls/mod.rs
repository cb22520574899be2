//! The pool holder's side of matching.
//!
//! From a [`Source`], [`build`] picks the `people` and the matching `sites`, fits their `axes` once for
//! everyone and once without each fold of people, and cuts the pool into `cells`. For a summary, [`select`]
//! uses `placement` to put the controls on the cases' sites, `search` to order the cells by an `objective`
//! and `ladder` to end the sets; [`release`] writes their counts.

mod axes;
mod build;
mod callable;
mod cells;
mod import;
mod ladder;
mod objective;
mod people;
mod placement;
mod release;
mod request;
mod search;
mod select;
mod sites;
mod source;

pub use build::{BuildOptions, Built, Sites, build};
pub use release::release;
pub use request::check;
pub use select::{Selection, select};
pub use source::Source;
