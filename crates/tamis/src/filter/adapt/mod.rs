//! What the filters that learn from their false positives have in common.

mod cuckoo;
mod map;
pub(super) mod mapped;
mod memory;
pub(super) mod slots;

pub use self::cuckoo::AdaptiveCuckooFilter;
pub use self::map::ReverseMap;
pub use self::memory::MemoryMap;
pub use self::slots::{MemorySlots, SlotMap};
use crate::{Key, Result};

/// What came of reporting a false positive.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Report {
    /// The key no longer matches.
    Fixed,
    /// The key did not match.
    AlreadyNegative,
    /// The key is in the set, so it still matches. Only a filter with a map of its keys can tell.
    IsMember,
    /// The filter has no room for the fix, so the key still matches.
    BudgetSpent,
}

/// What a filter has learned, and at what price.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct AdaptStats {
    /// How many reports were [`Report::Fixed`].
    pub fixes: u64,
    /// The bits that hold its fixes now.
    pub bits: u64,
    /// How many fixes it has given up to make room.
    pub evictions: u64,
}

/// A filter that is told of its false positives, and changes so as not to repeat them.
///
/// Learning does nothing for a key that was never reported. Calls that change the filter may read or
/// write its map, and if that fails, no key is lost.
pub trait Adapt {
    /// Whether `key` may be in the set. A no is always right. It never reads the map.
    fn contains(&self, key: impl Key) -> bool;

    /// Adds `key`.
    fn insert(&mut self, key: impl Key) -> Result<()>;

    /// Removes one copy of `key`, and says whether there was one.
    fn remove(&mut self, key: impl Key) -> Result<bool>;

    /// Tells it that `key` is not in the set.
    fn report_false_positive(&mut self, key: impl Key) -> Result<Report>;

    /// What it has learned.
    fn stats(&self) -> AdaptStats;

    /// Answers [`contains`](Self::contains) for each key.
    ///
    /// # Panics
    /// If `found` is not as long as `keys`.
    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        assert_eq!(keys.len(), found.len(), "there must be one answer for each key");
        keys.iter().zip(found).for_each(|(key, found)| *found = self.contains(key));
    }

    /// Adds each key in order. After an error, some of them may be in the filter.
    fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()> {
        keys.iter().try_for_each(|key| self.insert(key))
    }
}
