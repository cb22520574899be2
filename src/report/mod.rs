//! Plots and the frame of the self-contained HTML reports.

mod html;
mod plots;

pub use html::{Document, Tone, p_value};
pub use plots::{Locus, Plot, manhattan, qq};
