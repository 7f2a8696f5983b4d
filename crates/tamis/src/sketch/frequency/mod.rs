//! How often a key occurred, from rows of counters that hold no keys.

mod count_min;
mod count_sketch;
mod grid;
mod median;

pub use count_min::CountMin;
pub use count_sketch::CountSketch;
pub use grid::CounterGrid;
pub(super) use grid::each_hashed;

use crate::{Error, Result};

/// The most that the sizes of all weights may add up to. No counter exceeds that sum, so none wraps.
const LIMIT: u64 = 1 << 62;

/// `total` and the sizes of more weights, unless that passes the limit.
pub(super) fn total_with(total: u64, sizes: impl IntoIterator<Item = u128>) -> Result<u64> {
    let sum = sizes.into_iter().fold(total.into(), u128::saturating_add);
    if sum > u128::from(total.max(LIMIT)) {
        return Err(Error::Invalid(format!("the weights add up to more than {LIMIT}")));
    }
    Ok(sum as u64)
}

/// Reads a total. Counting by ones is not checked against the limit, so it may be a little above it.
pub(super) fn read_total(from: &mut crate::format::Decoder) -> Result<u64> {
    let total = from.number()?;
    crate::error::check(total < LIMIT + LIMIT / 2, "its total is out of range").map(|()| total)
}

/// Fails unless there is a weight for each key.
pub(super) fn check_weights(keys: usize, weights: usize) -> Result<()> {
    if keys == weights {
        return Ok(());
    }
    Err(Error::Invalid(format!("there are {keys} keys and {weights} weights")))
}

/// Fails unless `share`, which is called `name`, lies between 0 and 1.
pub(super) fn check_share(name: &str, share: f64) -> Result<()> {
    if share > 0.0 && share < 1.0 {
        return Ok(());
    }
    Err(Error::Invalid(format!("the {name} must be between 0 and 1, not {share}")))
}
