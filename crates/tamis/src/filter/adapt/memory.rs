//! The reverse map in memory: a sorted list, the changes to it, and the latest hashes as they came.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;
use std::sync::{Mutex, MutexGuard};

use itertools::Itertools;

use super::ReverseMap;
use crate::Result;
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Reader, Tag, Writer};

const SORTED: Tag = *b"hash";
const REPEATS: Tag = *b"more";
/// The least room for hashes that are not sorted yet.
const LEAST_ROOM: usize = 1024;
/// Merges stop adding copies here, so that no sum wraps.
const MOST_REPEATS: u64 = 1 << 62;
/// The list is written anew once the changes to it are this share of it.
const CHANGES_SHARE: usize = 16;

/// A [`ReverseMap`] in memory, of 64 bits for each key and 128 more for one that repeats.
///
/// A `put` only appends. The next read sorts what has come since the last.
#[derive(Debug, Default)]
pub struct MemoryMap(Mutex<Hashes>);

/// The copies of a hash are the sum over all four parts, modulo 2^64.
#[derive(Clone, Debug, Default)]
struct Hashes {
    sorted: Buffer<u64>,
    /// Hashes in rising order, each with its copies beyond the first.
    repeats: Buffer<[u64; 2]>,
    changes: BTreeMap<u64, u64>,
    /// The first `unsorted` are in use.
    latest: Buffer<u64>,
    unsorted: usize,
}

impl Hashes {
    /// All but the latest.
    fn within(&self, range: RangeInclusive<u64>) -> impl Iterator<Item = (u64, u64)> {
        let (first, last) = (*range.start(), *range.end());
        let sorted = &self.sorted[self.sorted.partition_point(|&hash| hash < first)..];
        let repeats = &self.repeats[self.repeats.partition_point(|&[hash, _]| hash < first)..];
        let others = repeats.iter().map(|&pair| pair.into());
        let others = others.merge(self.changes.range(first..).map(|(&hash, &change)| (hash, change)));
        summed(sorted.iter().map(|&hash| (hash, 1)).merge(others).take_while(move |pair| pair.0 <= last))
    }

    /// Takes in the latest hashes.
    fn settle(&mut self) -> Result<()> {
        if self.unsorted + self.changes.len() > self.sorted.len() / CHANGES_SHARE + LEAST_ROOM {
            return self.rewrite();
        }
        for &hash in &self.latest[..std::mem::take(&mut self.unsorted)] {
            let change = self.changes.entry(hash).or_default();
            *change = change.wrapping_add(1);
        }
        Ok(())
    }

    /// Puts everything in `sorted` and `repeats`.
    fn rewrite(&mut self) -> Result<()> {
        if self.unsorted + self.changes.len() == 0 {
            return Ok(());
        }
        self.latest[..self.unsorted].sort_unstable();
        let latest = self.latest[..self.unsorted].iter().map(|&hash| (hash, 1));
        let most = self.sorted.len() + self.changes.len() + self.unsorted;
        *self = Self::collect(self.within(0..=u64::MAX).merge(latest), most)?;
        Ok(())
    }

    /// From hashes in order with their copies, of which at most `most` are different.
    fn collect(pairs: impl Iterator<Item = (u64, u64)>, most: usize) -> Result<Self> {
        let (mut sorted, mut len, mut repeats) = (Buffer::try_zeroed(most)?, 0, Vec::new());
        for (hash, copies) in summed(pairs) {
            sorted[len] = hash;
            len += 1;
            if copies > 1 {
                repeats.push([hash, (copies - 1).min(MOST_REPEATS)]);
            }
        }
        sorted.truncate(len);
        Ok(Self { sorted, repeats: Buffer::from_slice(&repeats), ..Self::default() })
    }

    /// Makes room for `more` unsorted hashes, and as many as it holds if that is more.
    #[cold]
    fn make_room(&mut self, more: usize) -> Result<()> {
        self.settle()?;
        self.latest = Buffer::try_zeroed(more.max(self.sorted.len()).max(LEAST_ROOM))?;
        Ok(())
    }
}

/// Adds up the neighbours with the same hash, and drops those that come to nothing.
fn summed(pairs: impl Iterator<Item = (u64, u64)>) -> impl Iterator<Item = (u64, u64)> {
    pairs
        .coalesce(|a, b| if a.0 == b.0 { Ok((a.0, a.1.wrapping_add(b.1))) } else { Err((a, b)) })
        .filter(|&(_, copies)| copies > 0)
}

impl MemoryMap {
    /// An empty map that takes `hashes` before it has to sort any.
    pub fn with_capacity(hashes: usize) -> Result<Self> {
        Ok(Self(Mutex::new(Hashes { latest: Buffer::try_zeroed(hashes)?, ..Hashes::default() })))
    }

    /// The bytes that its hashes take once they are sorted.
    pub fn memory(&self) -> usize {
        let hashes = self.tidy();
        size_of_val(&*hashes.sorted) + size_of_val(&*hashes.repeats)
    }

    /// How many different hashes it holds.
    pub(crate) fn len(&self) -> usize {
        self.tidy().sorted.len()
    }

    /// The hashes of both maps.
    pub(crate) fn union(&self, other: &Self) -> Result<Self> {
        let (ours, theirs) = (self.tidy(), other.tidy());
        let both = ours.within(0..=u64::MAX).merge(theirs.within(0..=u64::MAX));
        Ok(Self(Mutex::new(Hashes::collect(both, ours.sorted.len() + theirs.sorted.len())?)))
    }

    fn lock(&self) -> MutexGuard<'_, Hashes> {
        // A panic in a visitor leaves the hashes whole.
        self.0.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    #[inline(always)]
    fn hashes_mut(&mut self) -> &mut Hashes {
        self.0.get_mut().unwrap_or_else(|poisoned| poisoned.into_inner())
    }

    fn tidy(&self) -> MutexGuard<'_, Hashes> {
        let mut hashes = self.lock();
        hashes.rewrite().expect("there is memory to sort the map");
        hashes
    }

    pub(crate) fn write(&self, file: &mut Writer) {
        let hashes = self.tidy();
        file.section(SORTED, bytemuck::cast_slice(&hashes.sorted).to_vec());
        file.section(REPEATS, bytemuck::cast_slice(&hashes.repeats).to_vec());
    }

    pub(crate) fn read(file: &mut Reader) -> Result<Self> {
        let (sorted, repeats) = (file.take::<u64>(SORTED)?, file.take::<[u64; 2]>(REPEATS)?);
        let known =
            |[hash, more]: &[u64; 2]| sorted.binary_search(hash).is_ok() && (1..=MOST_REPEATS).contains(more);
        let ordered = sorted.is_sorted_by(|a, b| a < b) && repeats.is_sorted_by(|a, b| a[0] < b[0]);
        check(ordered && repeats.iter().all(known), "its map of hashes is out of order")?;
        Ok(Self(Mutex::new(Hashes { sorted, repeats, ..Hashes::default() })))
    }
}

impl Clone for MemoryMap {
    fn clone(&self) -> Self {
        Self(Mutex::new(self.lock().clone()))
    }
}

impl ReverseMap for MemoryMap {
    #[inline(always)]
    fn put(&mut self, hashes: &[u64]) -> Result<()> {
        let ours = self.hashes_mut();
        if hashes.len() > ours.latest.len() - ours.unsorted {
            ours.make_room(hashes.len())?;
        }
        ours.latest[ours.unsorted..][..hashes.len()].copy_from_slice(hashes);
        ours.unsorted += hashes.len();
        Ok(())
    }

    fn remove(&mut self, hash: u64) -> Result<bool> {
        let hashes = self.hashes_mut();
        hashes.settle()?;
        let held = hashes.within(hash..=hash).next().is_some();
        if held {
            let change = hashes.changes.entry(hash).or_default();
            *change = change.wrapping_sub(1);
        }
        Ok(held)
    }

    fn scan(&self, range: RangeInclusive<u64>, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        let mut hashes = self.lock();
        hashes.settle()?;
        hashes.within(range).for_each(|(hash, copies)| visit(hash, copies));
        Ok(())
    }
}
