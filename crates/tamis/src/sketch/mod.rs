//! Summaries that answer a question about a stream: exactly while that fits, then with bounds.

pub(crate) mod bounds;
#[cfg(feature = "datasketches")]
pub mod datasketches;
mod distinct;
mod frequency;
mod frequent;
mod gated;
mod hyperloglog;
mod kll;
mod order;
mod panes;
mod persistent;
mod quantile;
mod ranked;
mod reconcile;
mod sample;
mod seen;
mod sift;
mod similarity;
mod tdigest;
mod theta;
mod top;
mod window;

pub use distinct::Distinct;
pub use frequency::{CountMin, CountSketch, CounterGrid};
pub use frequent::{Frequent, LossyCounting, MisraGries, SpaceSaving};
pub use gated::{GatedItem, GatedKey, GatedTable, Listing};
pub use hyperloglog::HyperLogLog;
pub use kll::{Kll, KllValue};
pub use panes::{ExponentialHistogram, Window};
pub(crate) use panes::{WINDOW, read_window};
pub use persistent::{Goal, PeriodSet, Persistent, PersistentItem};
pub use quantile::{Quantiles, Ranks};
pub use ranked::{Ranking, Shortlist};
pub use reconcile::{Difference, Iblt, Quarters, Rateless, RatelessIblt};
pub use sample::{ByWeight, Coreset, Draw, PrioritySample, Reservoir, Sample, SampleItem, WeightedReservoir};
pub use seen::Seen;
pub use similarity::{LshIndex, LshMatch, MinHash, NearDuplicates, PreparedText, SimHash, Tokenizer};
pub use tdigest::TDigest;
pub use theta::Theta;
pub use top::{Top, TopItem, Weight, WeightedTop};
pub use window::PersistentWindow;

use crate::Summary;

/// A summary that keeps exact state within a memory budget, and folds it into a sketch beyond.
pub trait Budgeted: Summary + Clone {
    /// The bytes that it holds now.
    fn memory(&self) -> usize;

    /// Changes the budget, and gives up exactness or accuracy at once if it holds more than that.
    fn set_memory(&mut self, bytes: usize);

    /// Whether it still holds exact state.
    fn is_exact(&self) -> bool;

    /// The same summary with a budget of `bytes`.
    fn with_memory(mut self, bytes: usize) -> Self {
        self.set_memory(bytes);
        self
    }
}
