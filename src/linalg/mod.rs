//! Small dense algebra, shared by the native program and the page.

#[cfg(feature = "native")]
mod elimination;
mod projection;
#[cfg(feature = "native")]
mod weighted_products;

#[cfg(feature = "native")]
pub use elimination::CrossProducts;
pub use projection::{COMPONENTS, Point, Square, moments, principal_axes, pseudo_inverse};
#[cfg(feature = "native")]
pub use weighted_products::{Precision, RoughProducts, WeightedProducts};
