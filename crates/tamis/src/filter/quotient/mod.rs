//! Quotient filters: fingerprints kept in order in one table, which can therefore be listed,
//! merged and rebuilt at another size without the keys.

mod broom;
mod compiled;
mod counting;
mod fill;
mod growable;
mod lookup;
mod table;
mod telescoping;

pub use broom::BroomFilter;
pub use counting::{AdaptiveQuotientFilter, QuotientEntry, QuotientFilter};
pub use growable::GrowableFilter;
pub use telescoping::TelescopingFilter;

use crate::Error;
use crate::error::check_rate;

/// The share of a table's home slots that a filter at its capacity uses. Inserts slow sharply past it.
const LOAD: f64 = 0.9;

fn unreachable_rate(capacity: u64, fpr: f64) -> Error {
    Error::Invalid(format!(
        "a 64-bit hash cannot reach a false-positive rate of {fpr:e} with {capacity} keys"
    ))
}
