//! A key-value store behind an adaptive quotient filter, which uses the store as its reverse map.
//!
//! The filter and a snapshot of the records sit behind one lock and always agree. A writer commits
//! first, with that lock free, and then takes it to update the filter and replace the snapshot. A
//! report is checked against the snapshot of its moment, so it cannot hide a key that was put after
//! the lookup. The filter is never saved, so no crash can leave it behind the file.

mod records;
mod view;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tamis::filter::AdaptiveQuotientFilter;
use tamis::{Error, Key, Result};

pub use self::records::{Records, Snapshot};
use self::view::View;
use crate::{Options, Traffic};

/// How many keys of a batch are looked up in the filter under one hold of the lock.
const CHUNK: usize = 512;

type Filter = AdaptiveQuotientFilter<View>;

/// What a [`FilteredStore`] has done since it was opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoreStats {
    /// The reads and writes that got past the filter. A scan to build or grow the filter is a read.
    pub traffic: Traffic,
    /// Lookups that read the file and found nothing.
    pub false_positives: u64,
    /// How many of those the filter has fixed.
    pub fixes: u64,
    /// The bytes that the filter takes.
    pub filter_memory: usize,
}

/// A key-value store on disk that answers for absent keys from memory, and learns from each mistake.
///
/// An absent key costs a read with the chance [`Options::fpr`]. That read also fixes the filter, so
/// asking again is free, unless a later key collides with it afresh. A key that was put is always
/// found, and a failed read is an error, never `None`. Threads may share the store; writes take turns.
///
/// Writes become durable as [`Options::durability`] says, by default every second. If a write
/// fails, the file holds all of it or none, and the store may have to be opened again.
///
/// ```
/// use tamis_store::FilteredStore;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("users.store");
/// let store = FilteredStore::open(&path)?;
/// store.put("ada", "1815")?;
/// store.put_many(&[("alan", "1912"), ("grace", "1906")])?;
/// store.sync()?;
/// assert_eq!(store.get("ada")?, Some(b"1815".to_vec()));
/// assert_eq!(store.get("charles")?, None);
/// # Ok::<(), tamis::Error>(())
/// ```
pub struct FilteredStore {
    front: RwLock<Front>,
    records: Records,
    /// Held from the start of a write until the filter has it.
    turn: Mutex<()>,
    false_positives: AtomicU64,
}

struct Front {
    filter: Filter,
    len: u64,
    /// False once the file has a write that the filter lacks.
    in_step: bool,
}

impl FilteredStore {
    /// Opens or creates the store at `path`, with the default [`Options`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::default())
    }

    /// Opens or creates the store at `path`, and keeps other openers out. It reads the whole file
    /// to check it and to build the filter, which starts with no fixes.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        let records = Records::open(path.as_ref(), options)?;
        let snapshot = records.snapshot()?;
        let len = snapshot.len()?;
        // The spare room keeps the first puts from making the filter grow, which scans the file again.
        let capacity = if len <= options.capacity { options.capacity } else { len + len / 4 };
        let filter = Filter::with_map(View::new(snapshot), capacity, options.fpr, *records.hashing())?;
        let front = RwLock::new(Front { filter, len, in_step: true });
        Ok(Self { front, records, turn: Mutex::new(()), false_positives: AtomicU64::new(0) })
    }

    /// The value of `key`.
    #[inline]
    pub fn get(&self, key: impl Key) -> Result<Option<Vec<u8>>> {
        let hash = self.records.hashing().hash(&key);
        let front = self.front()?;
        if !front.filter.contains_hash(hash) {
            return Ok(None);
        }
        key.with_bytes(|key| self.fetch(front, hash, key))
    }

    /// The value of each key, faster than a loop. Writes by other threads may fall between the keys.
    pub fn get_many<K: Key>(&self, keys: &[K]) -> Result<Vec<Option<Vec<u8>>>> {
        let mut values = Vec::new();
        values.resize_with(keys.len(), || None);
        let (mut hashes, mut found) = ([0; CHUNK], [false; CHUNK]);
        for (keys, values) in keys.chunks(CHUNK).zip(values.chunks_mut(CHUNK)) {
            let hashes = self.records.hashing().hash_many(keys, &mut hashes);
            self.front()?.filter.contains_hashes(hashes, &mut found[..keys.len()]);
            for at in (0..keys.len()).filter(|&at| found[at]) {
                // This asks the filter again, which may have learned the key earlier in the batch.
                values[at] = self.get(&keys[at])?;
            }
        }
        Ok(values)
    }

    /// Sets the value of `key`.
    pub fn put(&self, key: impl Key, value: impl AsRef<[u8]>) -> Result<()> {
        self.put_many(&[(key, value)])
    }

    /// Sets the value of each key, all or none, and much faster than a loop. If a key comes twice,
    /// its last value stands.
    pub fn put_many(&self, pairs: &[(impl Key, impl AsRef<[u8]>)]) -> Result<()> {
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        drop(self.front()?);
        let added = self.records.put(pairs)?;
        self.publish(|filter| {
            // The hashes are sorted, so in a table too small for them they would all pile up at its start.
            let needed = filter.len() + added.len() as u64;
            if needed > filter.capacity() {
                filter.resize(needed.max(2 * filter.capacity()))?;
            }
            filter.insert_hashes(&added)
        })
    }

    /// Removes `key`, and says whether it was there.
    pub fn delete(&self, key: impl Key) -> Result<bool> {
        let hash = self.records.hashing().hash(&key);
        if !self.front()?.filter.contains_hash(hash) {
            return Ok(false);
        }
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        // As a lookup, a false positive is counted and fixed, and starts no transaction.
        if self.get(&key)?.is_none() || !key.with_bytes(|key| self.records.delete(hash, key))? {
            return Ok(false);
        }
        self.publish(|filter| filter.remove_hash(hash).map(drop))?;
        Ok(true)
    }

    /// Makes every write so far durable. Dropping the store does so too, but cannot report a failure.
    pub fn sync(&self) -> Result<()> {
        self.records.sync()
    }

    /// How many keys it holds.
    pub fn len(&self) -> u64 {
        self.front.read().unwrap_or_else(PoisonError::into_inner).len
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// What it has done since it was opened.
    pub fn stats(&self) -> StoreStats {
        let front = self.front.read().unwrap_or_else(PoisonError::into_inner);
        StoreStats {
            traffic: self.records.traffic(),
            false_positives: self.false_positives.load(Relaxed),
            fixes: front.filter.stats().fixes,
            filter_memory: front.filter.memory(),
        }
    }

    /// Reads the records that share the fingerprint of `key`, with the lock free. If it is not among
    /// them, their hashes are just what the filter needs to fix itself.
    fn fetch(&self, front: RwLockReadGuard<Front>, hash: u64, key: &[u8]) -> Result<Option<Vec<u8>>> {
        let (range, snapshot) = (front.filter.neighbours(hash), front.filter.map().snapshot.clone());
        drop(front);
        let mut others = Vec::new();
        let value = snapshot.scan(&range, |their_hash, their_key, value| {
            if their_hash == hash && their_key == key {
                return ControlFlow::Break(value.to_vec());
            }
            others.push(their_hash);
            ControlFlow::Continue(())
        })?;
        if value.is_none() {
            self.false_positives.fetch_add(1, Relaxed);
            let filter = &mut self.front_mut()?.filter;
            // After a write the hashes may be out of date, and the filter reads them again.
            if Arc::ptr_eq(&snapshot, &filter.map().snapshot) {
                filter.map_mut().just_read = Some((range, others));
            }
            match filter.report_hash(hash) {
                // With no room for the fix, the answer still stands.
                Ok(_) | Err(Error::Full(_) | Error::OutOfMemory(_)) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(value)
    }

    /// Shows readers the write that was just committed, once `update` has told the filter of it.
    fn publish(&self, update: impl FnOnce(&mut Filter) -> Result<()>) -> Result<()> {
        let snapshot = self.records.snapshot();
        let mut front = self.front_mut()?;
        front.in_step = false;
        let snapshot = snapshot?;
        update(&mut front.filter)?;
        front.len = snapshot.len()?;
        *front.filter.map_mut() = View::new(snapshot);
        front.in_step = true;
        Ok(())
    }

    #[inline]
    fn front(&self) -> Result<RwLockReadGuard<'_, Front>> {
        self.front.read().ok().filter(|front| front.in_step).map_or_else(|| self.records.out_of_step(), Ok)
    }

    fn front_mut(&self) -> Result<RwLockWriteGuard<'_, Front>> {
        self.front.write().ok().filter(|front| front.in_step).map_or_else(|| self.records.out_of_step(), Ok)
    }
}
