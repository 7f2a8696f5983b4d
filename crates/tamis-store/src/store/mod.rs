//! A key-value store behind an adaptive quotient filter, which uses the store as its reverse map.
//!
//! The filter and the records always agree, since a write shows in the records under the same hold
//! of the filter's lock that tells the filter of it. Any commit comes first, with that lock free. A
//! report is checked against the records of its moment, so it cannot hide a key that was put after
//! the lookup. The filter is never saved, so no crash can leave it behind the file.

mod buffer;
mod records;
mod view;

use std::ops::ControlFlow;
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use tamis::filter::{AdaptiveQuotientFilter, MemoryMap};
use tamis::{Error, Hashing, Key, Result};

use self::buffer::Change;
pub use self::records::Records;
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
    records: Arc<Records>,
    /// Held from the start of a write until the filter has it.
    turn: Mutex<()>,
    false_positives: AtomicU64,
}

struct Front {
    filter: Filter,
    len: u64,
    /// How many writes it has seen.
    version: u64,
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
        if !path.as_ref().exists() {
            // Options that the filter refuses must not leave a new file behind.
            AdaptiveQuotientFilter::with_map(
                MemoryMap::default(),
                options.capacity,
                options.fpr,
                Hashing::default(),
            )?;
        }
        let records = Arc::new(Records::open(path.as_ref(), options)?);
        let len = records.len_of_file()?;
        // The spare room keeps the first puts from making the filter grow, which scans the file again.
        let capacity = if len <= options.capacity { options.capacity } else { len + len / 4 };
        let filter = Filter::with_map(View::new(records.clone()), capacity, options.fpr, *records.hashing())?;
        let front = RwLock::new(Front { filter, len, version: 0, in_step: true });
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

    /// Sets the value of each key, all or none, and faster than a loop. If a key comes twice,
    /// its last value stands.
    pub fn put_many(&self, pairs: &[(impl Key, impl AsRef<[u8]>)]) -> Result<()> {
        let changes = self.records.changes(pairs);
        let _turn = self.turn.lock().unwrap_or_else(PoisonError::into_inner);
        let added = self.new_hashes(&changes)?;
        self.write(changes, |Front { filter, len, .. }| {
            *len += added.len() as u64;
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
        // As a lookup, a false positive is counted and fixed.
        if self.get(&key)?.is_none() {
            return Ok(false);
        }
        self.write(vec![Change::new(self.records.hashing(), key, None)], |front| {
            front.len -= 1;
            front.filter.remove_hash(hash).map(drop)
        })?;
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
        let (range, version) = (front.filter.neighbours(hash), front.version);
        drop(front);
        let mut others = Vec::new();
        let value = self.records.scan(&range, |their_hash, their_key, value| {
            if their_hash == hash && their_key == key {
                return ControlFlow::Break(value.to_vec());
            }
            others.push(their_hash);
            ControlFlow::Continue(())
        })?;
        if value.is_none() {
            self.false_positives.fetch_add(1, Relaxed);
            let Front { filter, version: now, .. } = &mut *self.front_mut()?;
            // After a write the hashes may be out of date, and the filter reads them again.
            if *now == version {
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

    /// The hashes of the keys that the store lacks. Only a key that the filter lets through is read.
    fn new_hashes(&self, changes: &[Change]) -> Result<Vec<u64>> {
        let mut added = Vec::with_capacity(changes.len());
        for change in changes {
            let passes = self.front()?.filter.contains_hash(change.hash);
            if !passes || self.records.find(change.place(), |_| ())?.is_none() {
                added.push(change.hash);
            }
        }
        Ok(added)
    }

    /// Makes `changes`, which readers see once `update` has told the filter of them.
    fn write(&self, changes: Vec<Change>, update: impl FnOnce(&mut Front) -> Result<()>) -> Result<()> {
        self.records.write(changes, || {
            let mut front = self.front_mut()?;
            front.in_step = false;
            update(&mut front)?;
            front.filter.map_mut().catch_up();
            front.version += 1;
            front.in_step = true;
            Ok(front)
        })
    }

    #[inline]
    fn front(&self) -> Result<RwLockReadGuard<'_, Front>> {
        self.front.read().ok().filter(|front| front.in_step).map_or_else(|| self.records.out_of_step(), Ok)
    }

    fn front_mut(&self) -> Result<RwLockWriteGuard<'_, Front>> {
        self.front.write().ok().filter(|front| front.in_step).map_or_else(|| self.records.out_of_step(), Ok)
    }
}
