//! Membership filters: sets that may wrongly say yes, at a known rate, and never wrongly say no.
//!
//! Each thing that a filter can do is a small trait. Its calls on hashes also work through `dyn`,
//! for a filter whose kind is known only at run time; the hashes must come from the filter's own
//! [`Hashing`](crate::Hashing).

mod bloom;

pub use bloom::BloomFilter;

use crate::batch::CHUNK;
use crate::{AnySummary, Key, Result};

/// A set that can be asked about keys.
pub trait Filter: AnySummary {
    /// Whether the key with this hash may be in the set.
    fn contains_hash(&self, hash: u64) -> bool;

    /// Answers [`contains_hash`](Self::contains_hash) for each hash, several times as fast.
    ///
    /// # Panics
    /// If `found` is not as long as `hashes`.
    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]);

    /// Whether `key` may be in the set. A no is always right.
    #[inline(always)]
    fn contains(&self, key: impl Key) -> bool
    where
        Self: Sized,
    {
        self.contains_hash(self.any_hashing().hash(key))
    }

    /// Answers [`contains`](Self::contains) for each key, several times as fast.
    ///
    /// # Panics
    /// If `found` is not as long as `keys`.
    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool])
    where
        Self: Sized,
    {
        assert_eq!(keys.len(), found.len(), "there must be one answer for each key");
        let mut hashes = [0; CHUNK];
        for (keys, found) in keys.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            self.contains_hashes(self.any_hashing().hash_many(keys, &mut hashes), found);
        }
    }
}

/// A filter that takes keys after it is built.
///
/// A filter that has no room returns [`Error::Full`](crate::Error::Full), and keeps every key that
/// it had accepted.
pub trait Insert: Filter {
    /// Adds the key with this hash.
    fn insert_hash(&mut self, hash: u64) -> Result<()>;

    /// Adds each hash in order. After an error, those before the refused one are in the filter.
    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()>;

    /// Adds `key`.
    #[inline(always)]
    fn insert(&mut self, key: impl Key) -> Result<()>
    where
        Self: Sized,
    {
        self.insert_hash(self.any_hashing().hash(key))
    }

    /// Adds each key in order. After an error, those before the refused one are in the filter.
    fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()>
    where
        Self: Sized,
    {
        let mut hashes = [0; CHUNK];
        keys.chunks(CHUNK)
            .try_for_each(|keys| self.insert_hashes(self.any_hashing().hash_many(keys, &mut hashes)))
    }
}
