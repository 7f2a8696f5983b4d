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
use crate::{Error, Estimate, Result};

/// The share of independent comparisons that came out one way, with its 99% interval.
fn share(successes: usize, trials: usize) -> Estimate {
    let (lower, upper) = proportion(successes as u64, trials as u64);
    likely(successes as f64 / trials as f64, lower, upper)
}

/// Fails, naming the difference, unless two summaries agree on the setting `what`.
fn check_same<T: PartialEq + std::fmt::Display>(what: &str, ours: T, theirs: T) -> Result<()> {
    if ours == theirs {
        return Ok(());
    }
    Err(Error::Mismatch(format!("their {what} differ ({ours} and {theirs})")))
}

/// What a saved parameter that a constructor refuses amounts to.
fn damaged(error: Error) -> Error {
    Error::Damaged(error.to_string())
}
