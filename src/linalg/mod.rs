//! Small dense algebra, shared by the native program and the page.

mod projection;

pub use projection::{COMPONENTS, Point, Square, moments, principal_axes, pseudo_inverse};
