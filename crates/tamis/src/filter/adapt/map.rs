//! The way back from a fingerprint to the hashes that share it.

use std::ops::RangeInclusive;

use crate::Result;

/// The hashes of a filter's keys in rising order, each with its number of copies.
///
/// A fingerprint is the start of a hash, so its keys are one range at any size of the filter. An
/// insert therefore adds one record and moves none. A call that fails must change nothing.
pub trait ReverseMap {
    /// Adds a copy of each of `hashes`.
    fn put(&mut self, hashes: &[u64]) -> Result<()>;

    /// Removes one copy of `hash`, and says whether there was one.
    fn remove(&mut self, hash: u64) -> Result<bool>;

    /// Calls `visit` with each different hash in `range`, in rising order, and its copies.
    fn scan(&self, range: RangeInclusive<u64>, visit: &mut dyn FnMut(u64, u64)) -> Result<()>;
}
