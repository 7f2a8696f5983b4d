//! How alike two sets, vectors or texts are, and which of many are like a given one.

mod bands;
mod index;
mod minhash;
mod near;
mod simhash;
mod tokens;

pub use index::{LshIndex, LshMatch};
pub use minhash::MinHash;
pub use near::{NearDuplicates, PreparedText};
pub use simhash::SimHash;
pub use tokens::Tokenizer;

use super::bounds::{likely, proportion};
use crate::Estimate;

/// The share of independent comparisons that came out one way, with its 99% interval.
fn share(successes: usize, trials: usize) -> Estimate {
    let (lower, upper) = proportion(successes as u64, trials as u64);
    likely(successes as f64 / trials as f64, lower, upper)
}
