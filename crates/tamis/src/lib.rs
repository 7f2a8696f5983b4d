//! Filters and sketches that answer with bounds.

mod amount;
pub mod simd;

pub use amount::Amount;
