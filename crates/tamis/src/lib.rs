//! Filters and sketches that answer with bounds.

mod amount;
pub mod batch;
pub mod bits;
pub mod buffer;
mod error;
mod estimate;
pub mod filter;
pub mod format;
mod groups;
pub mod key;
pub mod matching;
mod registry;
pub mod share;
pub mod simd;
pub mod sketch;
mod summary;
pub mod table;

pub use amount::Amount;
pub use error::{Error, Result};
pub use estimate::{Certainty, Estimate};
pub use groups::{GroupKey, Groups};
pub use key::{Hashing, Identity, Key, Secret};
pub use registry::Registry;
pub use summary::{AnySummary, Fact, Facts, Summary};

/// The traits whose methods the summaries are used through.
pub mod prelude {
    pub use crate::filter::{Adapt, Count, Dynamic, Exclude, Filter, Insert, Remove, Shared, Static};
    pub use crate::sketch::Budgeted;
    pub use crate::{Estimate, Key, Summary};
}
