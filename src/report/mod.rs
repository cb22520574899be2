//! Plots and the frame of the self-contained HTML reports.

#[cfg(feature = "native")]
mod forest;
mod html;
mod plots;
mod scatter;

#[cfg(feature = "native")]
pub use forest::forest;
pub use html::{Document, Tone, p_value};
pub use plots::{Locus, Plot, manhattan, qq, qq_ranked};
pub use scatter::scatter;
