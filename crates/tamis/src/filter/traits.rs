//! What filters can do, a small trait for each thing.

use crate::batch::CHUNK;
use crate::{AnySummary, Hashing, Key, Result, Summary};

/// A set that can be asked about keys.
pub trait Filter: AnySummary {
    /// Whether the key with this hash may be in the set.
    fn contains_hash(&self, hash: u64) -> bool;

    /// Answers [`contains_hash`](Self::contains_hash) for each hash, several times as fast.
    ///
    /// # Panics
    /// If `found` is not as long as `hashes`.
    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]);

    /// The bytes that it holds.
    fn memory(&self) -> usize;

    /// Its false-positive rate as it stands.
    fn fpr(&self) -> f64;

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
        answer_in_chunks(self.any_hashing(), keys, found, |hashes, found| {
            self.contains_hashes(hashes, found)
        });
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

/// A filter that holds a key as often as it was inserted, and can give a copy up.
///
/// Remove only keys that were inserted. Removing a false positive takes away another key's
/// fingerprint; [`Adaptive::hide`](super::Adaptive::hide) is safe for any key.
pub trait Remove: Insert {
    /// Removes one copy of the key with this hash, and says whether there was one.
    fn remove_hash(&mut self, hash: u64) -> bool;

    /// Removes one copy for each hash in order, and says how many there were.
    fn remove_hashes(&mut self, hashes: &[u64]) -> usize;

    /// Removes one copy of `key`, and says whether there was one.
    #[inline(always)]
    fn remove(&mut self, key: impl Key) -> bool
    where
        Self: Sized,
    {
        self.remove_hash(self.any_hashing().hash(key))
    }

    /// Removes one copy for each key in order, and says how many there were.
    fn remove_many<K: Key>(&mut self, keys: &[K]) -> usize
    where
        Self: Sized,
    {
        let mut hashes = [0; CHUNK];
        keys.chunks(CHUNK)
            .map(|keys| self.remove_hashes(self.any_hashing().hash_many(keys, &mut hashes)))
            .sum()
    }
}

/// A filter that says how often a key was inserted.
pub trait Count: Filter {
    /// The count of the key with this hash. It is never too low; `u64::MAX` means too many to count.
    fn count_hash(&self, hash: u64) -> u64;

    /// The count of `key`.
    #[inline(always)]
    fn count(&self, key: impl Key) -> u64
    where
        Self: Sized,
    {
        self.count_hash(self.any_hashing().hash(key))
    }
}

/// A kind of filter that starts empty.
pub trait Dynamic: Insert + Summary + Clone {
    /// An empty filter that takes `capacity` different keys, once each, at a false-positive rate of
    /// at most `fpr`. A kind that cannot reach that rate says so.
    fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self>;
}

/// A kind of filter that is built once, from all its keys.
pub trait Static: Filter + Summary + Clone {
    /// The filter of the keys with these hashes, which may repeat, at a false-positive rate of at
    /// most `fpr`. A kind that cannot reach that rate says so.
    fn from_hashes(hashes: Vec<u64>, fpr: f64, hashing: Hashing) -> Result<Self>;

    /// The filter of `keys`, which may repeat.
    fn from_keys<K: Key>(keys: &[K], fpr: f64) -> Result<Self> {
        let (hashing, mut hashes) = (Hashing::default(), vec![0; keys.len()]);
        hashing.hash_many(keys, &mut hashes);
        Self::from_hashes(hashes, fpr, hashing)
    }
}

/// A filter that many threads insert into and query at once. A query finds every key whose insert
/// has returned.
pub trait Shared: Send + Sync + From<Self::Exclusive> + Into<Self::Exclusive> {
    /// The same filter for one thread, which is the form that merges and saves.
    type Exclusive: Dynamic;

    /// How it hashes keys.
    fn shared_hashing(&self) -> &Hashing;

    /// See [`Insert::insert_hashes`].
    fn insert_hashes(&self, hashes: &[u64]) -> Result<()>;

    /// See [`Filter::contains_hashes`].
    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]);

    /// See [`Insert::insert_hash`].
    fn insert_hash(&self, hash: u64) -> Result<()>;

    /// See [`Filter::contains_hash`].
    fn contains_hash(&self, hash: u64) -> bool;

    /// See [`Insert::insert`].
    #[inline(always)]
    fn insert(&self, key: impl Key) -> Result<()> {
        self.insert_hash(self.shared_hashing().hash(key))
    }

    /// See [`Filter::contains`].
    #[inline(always)]
    fn contains(&self, key: impl Key) -> bool {
        self.contains_hash(self.shared_hashing().hash(key))
    }

    /// See [`Insert::insert_many`].
    fn insert_many<K: Key>(&self, keys: &[K]) -> Result<()> {
        let mut hashes = [0; CHUNK];
        keys.chunks(CHUNK)
            .try_for_each(|keys| self.insert_hashes(self.shared_hashing().hash_many(keys, &mut hashes)))
    }

    /// See [`Filter::contains_many`].
    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        answer_in_chunks(self.shared_hashing(), keys, found, |hashes, found| {
            self.contains_hashes(hashes, found)
        });
    }
}

#[inline(always)]
pub(super) fn answer_in_chunks<K: Key>(
    hashing: &Hashing,
    keys: &[K],
    found: &mut [bool],
    mut answer: impl FnMut(&[u64], &mut [bool]),
) {
    assert_eq!(keys.len(), found.len(), "there must be one answer for each key");
    let mut hashes = [0; CHUNK];
    for (keys, found) in keys.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
        answer(hashing.hash_many(keys, &mut hashes), found);
    }
}
