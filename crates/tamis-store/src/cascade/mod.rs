//! The cascade filter (Bender et al. 2012): a buffer in memory, and levels on disk that merge in order.
//!
//! Every level holds fingerprints of one length with signed counts, and a key's count is their sum.
//! A removal is a count of -1, made only after a look-up, so that no sum is ever negative.

mod buffer;
mod change;
mod file;
mod learn;
mod level;
mod page;
mod plan;
mod probes;
mod stream;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use fearless_simd::dispatch;
use tamis::filter::Exceptions;
use tamis::{Fact, Facts, Hashing, Key, Result, simd};

use buffer::Buffer;
use level::{Counters, Level};
use page::PAGE;
pub use plan::CascadeOptions;
use plan::Plan;
use probes::Probe;
use stream::Stream;

/// A filter that is larger than memory. A query reads at most one page of each level.
///
/// It finds every key that was inserted, and others at no more than its rate: a key that would take
/// it past that rate is refused. It counts repeats, which use none of its capacity. A damaged page
/// or a failed read is an error, never a "no".
///
/// Nothing is durable until [`save`](Self::save) returns, and then everything is. Until then the
/// file stays as it was, whatever happens. Where several processes change one file, each holds a
/// [`Lock`](tamis::format::Lock) from before it opens the file until it has saved.
///
/// ```
/// use tamis_store::{CascadeFilter, CascadeOptions};
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("seen.tamis");
/// let options = CascadeOptions { memory: 1 << 20, ..CascadeOptions::new(1_000_000, 0.001) };
/// let mut seen = CascadeFilter::create(&path, &options)?;
/// seen.insert_many(&(0..200_000).collect::<Vec<_>>())?;
/// seen.save()?;
///
/// let seen = CascadeFilter::open(&path, None)?;
/// assert!(seen.contains(42)?);
/// assert!(seen.stats().pages_read <= seen.stats().levels as u64);
/// # Ok::<(), tamis::Error>(())
/// ```
pub struct CascadeFilter {
    path: PathBuf,
    plan: Plan,
    hashing: Hashing,
    buffer: Buffer,
    /// The oldest and largest first. None is empty.
    levels: Vec<Level>,
    /// At least the number of fingerprints whose count is positive, and at most the capacity.
    keys: u64,
    /// Whether `keys` is that number.
    exact: bool,
    exceptions: Exceptions,
    counters: Arc<Counters>,
}

/// What a [`CascadeFilter`] holds, and its traffic since it was created or opened.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CascadeStats {
    /// The levels on disk.
    pub levels: usize,
    /// The bytes of their pages.
    pub disk: u64,
    /// The bytes of the buffer, the index, the hidden keys, and the pages kept for queries.
    pub memory: usize,
    /// The pages of 4 KiB read by queries, merges and saves.
    pub pages_read: u64,
    /// The bytes of pages written by merges and saves.
    pub bytes_written: u64,
}

impl CascadeFilter {
    /// The name of this kind, in files and on the command line.
    pub const KIND: &'static str = tamis::format::ON_DISK;

    /// An empty filter, which [`save`](Self::save) will put at `path`. Until then its levels are
    /// files without a name in the same folder.
    pub fn create(path: impl AsRef<Path>, options: &CascadeOptions) -> Result<Self> {
        Ok(Self::empty(path.as_ref(), Plan::sized(options)?, options.hashing))
    }

    fn empty(path: &Path, plan: Plan, hashing: Hashing) -> Self {
        Self {
            path: path.into(),
            plan,
            hashing,
            buffer: Buffer::new(plan.bits),
            levels: Vec::new(),
            keys: 0,
            exact: true,
            exceptions: Exceptions::new(&hashing),
            counters: Arc::default(),
        }
    }

    /// How it hashes keys.
    pub fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    /// How many different keys it takes: from 1.125 to 2.25 times those asked for.
    pub fn capacity(&self) -> u64 {
        self.plan.capacity()
    }

    /// A bound on its false-positive rate as it stands. [`verify`](Self::verify) makes it exact.
    pub fn fpr(&self) -> f64 {
        self.keys as f64 / self.plan.universe()
    }

    /// Its size and its traffic.
    pub fn stats(&self) -> CascadeStats {
        let pages: usize = self.levels.iter().map(|level| level.firsts.len()).sum();
        let kept = self.levels.iter().flat_map(|level| &level.kept).filter(|page| page.get().is_some());
        CascadeStats {
            levels: self.levels.len(),
            disk: (pages * PAGE) as u64,
            memory: self.buffer.memory() + self.exceptions.memory() + 8 * pages + PAGE * kept.count(),
            pages_read: self.counters.pages_read.load(Relaxed),
            bytes_written: self.counters.bytes_written.load(Relaxed),
        }
    }

    /// Describes it. `keys` and `fpr` are upper bounds until it is [verified](Self::verify).
    pub fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.keys)),
            ("capacity", Fact::Count(self.capacity())),
            ("fpr", Fact::Number(self.fpr())),
            ("max_fpr", Fact::Number(self.plan.fpr)),
            ("fingerprint_bits", Fact::Count(self.plan.bits.into())),
            ("levels", Fact::Count(self.levels.len() as u64)),
            ("memory_budget", Fact::Count(self.plan.memory as u64)),
            ("exceptions", Fact::Count(self.exceptions.len() as u64)),
        ]
    }

    /// Reads and checks every page, and returns the number of different fingerprints.
    pub fn verify(&mut self) -> Result<u64> {
        (self.keys, self.exact) = (stream::length(self.entries(0))?, true);
        Ok(self.keys)
    }

    /// Whether `key` may be in the set. A no is always right.
    pub fn contains(&self, key: impl Key) -> Result<bool> {
        let mut found = [false];
        self.contains_many(&[key], &mut found).map(|()| found[0])
    }

    /// Answers [`contains`](Self::contains) for each key. Keys share the pages that they need, so
    /// the more there are, the less each costs.
    ///
    /// # Panics
    /// If `found` is not as long as `keys`.
    pub fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) -> Result<()> {
        assert_eq!(keys.len(), found.len(), "there must be one answer for each key");
        let mut batches = keys.chunks(self.plan.batch()).zip(found.chunks_mut(self.plan.batch()));
        batches.try_for_each(|(keys, found)| self.contains_hashed(&self.hashes(keys), |at| &keys[at], found))
    }

    /// Answers for `key(i)`, whose hash is `hashes[i]`. Few of the keys are asked for. The batch is
    /// taken whole, at 28 bytes a key beside the budget.
    pub fn contains_hashed<K: Key>(
        &self,
        hashes: &[u64],
        key: impl Fn(usize) -> K,
        found: &mut [bool],
    ) -> Result<()> {
        for probe in self.look_up(hashes, false)? {
            found[probe.at as usize] = probe.count > 0;
        }
        if !self.exceptions.is_empty() {
            for (at, found) in found.iter_mut().enumerate() {
                *found = *found && !self.exceptions.is_hidden(hashes[at], || key(at));
            }
        }
        Ok(())
    }

    /// How often the key with each hash was inserted, hidden or not. A count is never too low.
    pub fn count_hashes(&self, hashes: &[u64]) -> Result<Vec<u64>> {
        let mut counts = vec![0; hashes.len()];
        for probe in self.look_up(hashes, true)? {
            counts[probe.at as usize] = probe.count.max(0) as u64;
        }
        Ok(counts)
    }

    fn hashes(&self, keys: &[impl Key]) -> Vec<u64> {
        let mut hashes = vec![0; keys.len()];
        self.hashing.hash_many(keys, &mut hashes);
        hashes
    }

    /// The counts of `hashes`, by fingerprint. Unless they are wanted `in_full`, only their signs are right.
    fn look_up(&self, hashes: &[u64], in_full: bool) -> Result<Vec<Probe>> {
        let mut probes = probes::sorted(hashes, self.plan.bits);
        if self.buffer.len() > 0 {
            probes.iter_mut().for_each(|probe| probe.count = self.buffer.count(probe.fingerprint));
        }
        // Whatever is older than a level sums to zero or more, so from the newest on, a positive sum
        // is final. Without removals any order will do, and the largest level settles the most.
        let has_removals = self.levels.iter().any(|level| level.has_removals);
        let wanted = |probe: &Probe| in_full || probe.count <= 0;
        for at in 0..self.levels.len() {
            let level = &self.levels[if has_removals { self.levels.len() - 1 - at } else { at }];
            dispatch!(simd::level(), simd => level.add_counts(simd, &mut probes, wanted))?;
        }
        Ok(probes)
    }

    /// The sum of the buffer and the levels from number `from` on.
    fn entries(&self, from: usize) -> Box<dyn Stream + '_> {
        let levels = self.levels[from..].iter().rev().map(|level| level.stream(self.plan.bits));
        stream::sum(self.buffer.stream(), levels)
    }
}
