//! Inserts, removals and merges. A new level takes the place of others only once it is whole.

use tamis::{Error, Key, Result};

use super::buffer::Buffer;
use super::level::Level;
use super::plan::Plan;
use super::{CascadeFilter, stream};

/// A level has at least this many times the entries of the next.
const RATIO: u64 = 4;
/// A level of a few pages is rewritten rather than left to cost each query a read.
const LEAST_ENTRIES: u64 = 4096;
/// How many keys ahead the buffer is prefetched.
const AHEAD: usize = 16;

impl CascadeFilter {
    /// Adds `key`, and shows it again if it was hidden.
    pub fn insert(&mut self, key: impl Key) -> Result<()> {
        self.insert_many(&[key])
    }

    /// Adds each key in order. After an error, those before the refused one are in the filter.
    pub fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()> {
        keys.chunks(self.plan.batch())
            .try_for_each(|keys| self.insert_hashed(&self.hashes(keys), |at| &keys[at]))
    }

    /// The same for `key(i)`, whose hash is `hashes[i]`. The keys are asked for only if some are hidden.
    pub fn insert_hashed<K: Key>(&mut self, hashes: &[u64], key: impl Fn(usize) -> K) -> Result<()> {
        let mut done = 0;
        let result = self.add(hashes, &mut done);
        if !self.exceptions.is_empty() {
            // A key comes off the list only once it is in, so a refusal revives nothing.
            (0..done).for_each(|at| _ = self.exceptions.reveal(hashes[at], key(at)));
        }
        result
    }

    /// Adds `hashes`, and counts in `done` those that are in.
    fn add(&mut self, hashes: &[u64], done: &mut usize) -> Result<()> {
        self.drop_pages();
        while *done < hashes.len() {
            // Without a look-up, a key that is new to the buffer must be taken for a new key. When
            // those have used up the room, the keys are counted. Close to full, each is looked up.
            let (rest, room) = (&hashes[*done..], self.capacity().saturating_sub(self.keys));
            if self.exact && room <= self.capacity() / 16 {
                let batch = &rest[..rest.len().min(self.plan.batch())];
                for (&hash, copies) in batch.iter().zip(self.copies(batch, 1)?) {
                    if copies == 0 && self.keys >= self.capacity() {
                        return Err(self.full());
                    }
                    self.step(hash, 1)?;
                    self.keys += u64::from(copies == 0);
                    *done += 1;
                }
            } else if room == 0 {
                self.verify()?;
            } else {
                let batch = &rest[..(rest.len() as u64).min(room) as usize];
                for (at, &hash) in batch.iter().enumerate() {
                    if let Some(ahead) = batch.get(at + AHEAD) {
                        self.buffer.prefetch(ahead >> (64 - self.plan.bits));
                    }
                    let before = self.step(hash, 1)?;
                    self.keys += u64::from(before <= 0);
                    self.exact = self.levels.is_empty();
                    *done += 1;
                }
            }
        }
        Ok(())
    }

    fn full(&self) -> Error {
        let Plan { fpr, .. } = self.plan;
        Error::Full(format!(
            "the filter is full: it holds {} different keys at the rate {fpr}",
            self.capacity()
        ))
    }

    /// Removes one copy of `key`, and says whether there was one.
    ///
    /// Remove only keys that were inserted. Removing a false positive takes away another key's
    /// fingerprint; [`hide`](Self::hide) is safe for any key. A hidden key is left alone.
    pub fn remove(&mut self, key: impl Key) -> Result<bool> {
        Ok(self.remove_many(&[key])? == 1)
    }

    /// Removes one copy for each key in order, and says how many there were.
    pub fn remove_many<K: Key>(&mut self, keys: &[K]) -> Result<usize> {
        self.drop_pages();
        let mut removed = 0;
        for keys in keys.chunks(self.plan.batch()) {
            let (mut hashes, mut keys) = (self.hashes(keys), keys.iter());
            hashes.retain(|&hash| keys.next().is_some_and(|key| !self.exceptions.is_hidden(hash, || key)));
            for (&hash, copies) in hashes.iter().zip(self.copies(&hashes, -1)?) {
                if copies > 0 {
                    self.step(hash, -1)?;
                    self.keys = self.keys.saturating_sub((copies == 1).into());
                    removed += 1;
                }
            }
        }
        Ok(removed)
    }

    /// The copies, up to 2, that each of `hashes` finds if those before it have made their `step`.
    fn copies(&self, hashes: &[u64], step: i64) -> Result<Vec<u8>> {
        let mut copies = vec![0; hashes.len()];
        for equal in self.look_up(hashes, step < 0)?.chunk_by(|a, b| a.fingerprint == b.fingerprint) {
            for (probe, earlier) in equal.iter().zip(0..) {
                copies[probe.at as usize] = probe.count.saturating_add(earlier * step).clamp(0, 2) as u8;
            }
        }
        Ok(copies)
    }

    /// Adds `step` to the count of `hash` in the buffer, and returns what that was.
    #[inline(always)]
    fn step(&mut self, hash: u64, step: i64) -> Result<i64> {
        loop {
            match self.buffer.add(hash >> (64 - self.plan.bits), step) {
                Some(before) => return Ok(before),
                None => self.make_room()?,
            }
        }
    }

    /// Gives the memory of the pages that queries have kept back to the buffer.
    pub(super) fn drop_pages(&mut self) {
        self.levels.iter_mut().for_each(|level| level.kept = Vec::new());
    }

    #[cold]
    fn make_room(&mut self) -> Result<()> {
        if self.buffer.grow(self.plan.buffer())? { Ok(()) } else { self.spill() }
    }

    /// Merges the buffer with each level that is not far larger than all that is newer.
    pub(super) fn spill(&mut self) -> Result<()> {
        if self.buffer.len() == 0 {
            return Ok(());
        }
        let (mut from, mut entries) = (self.levels.len(), self.buffer.len());
        while from > 0 && self.levels[from - 1].entries < RATIO * entries.max(LEAST_ENTRIES) {
            from -= 1;
            entries += self.levels[from].entries;
        }
        self.merge_from(from)
    }

    /// Merges everything into one level, which is the smallest form and the quickest to query.
    pub fn compact(&mut self) -> Result<()> {
        if self.buffer.len() > 0 || self.levels.len() > 1 { self.merge_from(0) } else { Ok(()) }
    }

    fn merge_from(&mut self, from: usize) -> Result<()> {
        let level = Level::write(self.entries(from), &self.path, &self.counters)?;
        self.buffer.clear();
        self.put(from, level);
        Ok(())
    }

    /// Puts `level` in the place of those from number `from` on. The buffer is empty.
    fn put(&mut self, from: usize, level: Level) {
        self.levels.truncate(from);
        self.levels.extend(Some(level).filter(|level| level.entries > 0));
        let entries = self.levels.iter().map(|level| level.entries).sum();
        self.keys = if from == 0 { entries } else { self.keys.min(entries) };
        self.exact |= from == 0;
    }

    /// Takes in the keys of `other`, or names what stands in the way and changes nothing.
    ///
    /// The union has one level, the shorter of their fingerprints and the lower of their rates, and
    /// is refused if it has too many keys for those. A key stays hidden unless the other side
    /// matches it. Returns how many keys match again for that reason.
    pub fn merge(&mut self, other: &Self) -> Result<usize> {
        self.hashing.check_same(&other.hashing)?;
        let (bits, fpr) = (self.plan.bits.min(other.plan.bits), self.plan.fpr.min(other.plan.fpr));
        let plan = Plan { bits, fpr, memory: self.plan.memory.max(other.plan.memory) };
        plan.check_exceptions(self.exceptions.len() + other.exceptions.len())?;
        let (we_match, they_match) = (self.overruling(other)?, other.overruling(self)?);
        let [ours, theirs] =
            [&*self, other].map(|side| stream::shortened(side.entries(0), side.plan.bits - bits));
        let level = Level::write(stream::sum(ours, [theirs].into_iter()), &self.path, &self.counters)?;
        if level.entries > plan.capacity() {
            return Err(Error::Full(format!(
                "together they have {} different keys, and room for {} at the rate {fpr}",
                level.entries,
                plan.capacity()
            )));
        }
        (self.plan, self.buffer) = (plan, Buffer::new(bits));
        self.put(0, level);
        let (ours, theirs) = (|hash| we_match.contains(&hash), |hash| they_match.contains(&hash));
        Ok(self.exceptions.merge(&other.exceptions, ours, theirs))
    }
}
