//! The cache-line Bloom filter for many threads at once.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use bytemuck::Zeroable;
use fearless_simd::dispatch;

use super::block::Block;
use super::{BloomFilter, room};
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::filter::Shared;
use crate::simd::{self, prefetch};
use crate::{Hashing, Result, batch};

type Line = [AtomicU64; 8];

/// A [`BloomFilter`] that many threads insert into and query at once. It sets the same bits.
///
/// ```
/// use tamis::filter::{BloomFilter, SharedBloomFilter};
/// use tamis::prelude::*;
///
/// let seen = SharedBloomFilter::new(1_000, 0.001)?;
/// std::thread::scope(|scope| {
///     scope.spawn(|| seen.insert("left"));
///     scope.spawn(|| seen.insert("right"));
/// });
/// let seen = BloomFilter::from(seen);
/// assert!(seen.contains("left") && seen.contains("right"));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Debug)]
pub struct SharedBloomFilter {
    words: Buffer<AtomicU64>,
    /// The filter without its blocks. Its count of keys is out of date.
    rest: BloomFilter,
    counts: Counts,
}

/// In cache lines of their own, so that inserts do not take from queries the fields that they read.
#[derive(Debug)]
#[repr(align(128))]
struct Counts {
    /// The keys that set a bit.
    keys: AtomicU64,
    /// Those, and the keys that threads are inserting now. It never passes the limit.
    claimed: AtomicU64,
}

impl SharedBloomFilter {
    /// See [`BloomFilter::new`].
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        BloomFilter::new(capacity, fpr).map(Self::from)
    }

    /// See [`BloomFilter::len`].
    pub fn len(&self) -> u64 {
        self.counts.keys.load(Acquire)
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Claims room for up to `wanted` keys. Returns 0 only if the filter is full for good.
    fn claim(&self, wanted: usize) -> usize {
        let limit = self.rest.room.limit;
        let share = |claimed: u64| (limit - claimed).min(wanted as u64);
        loop {
            let more = |claimed| (claimed < limit).then(|| claimed + share(claimed));
            match self.counts.claimed.fetch_update(Relaxed, Relaxed, more) {
                Ok(claimed) => return share(claimed) as usize,
                Err(_) if self.len() == limit => return 0,
                // Other threads hold the last of the room, and give back what their keys do not need.
                Err(_) => std::thread::yield_now(),
            }
        }
    }

    /// Sets the bits of `hash`, and returns whether this call is the one to count the key.
    ///
    /// That is the call that completes the last word that it found incomplete. Words are set in
    /// order, so a thread that finds a later word completed by another finds the earlier ones
    /// complete too, and threads that race on one key never both count it.
    #[inline(always)]
    fn add(&self, line: &Line, hash: u64) -> bool {
        let pattern = self.pattern(hash);
        let missing =
            (0..8).fold(0, |set, at| set | u64::from(pattern[at] & !line[at].load(Acquire) != 0) << at);
        batch::Picked(missing).fold(false, |_, at| pattern[at] & !line[at].fetch_or(pattern[at], AcqRel) != 0)
    }

    #[inline(always)]
    fn holds(&self, line: &Line, hash: u64) -> bool {
        self.pattern(hash)
            .iter()
            .zip(line)
            .fold(0, |missing, (bits, word)| missing | bits & !word.load(Acquire))
            == 0
    }

    #[inline(always)]
    fn pattern(&self, hash: u64) -> [u64; 8] {
        let mut pattern = Block::zeroed();
        self.rest.kernel.insert(&mut pattern, hash);
        bytemuck::cast(pattern)
    }

    #[inline(always)]
    fn line(&self, hash: u64) -> &Line {
        let lines = self.words.as_chunks().0;
        &lines[locate(hash, lines.len())]
    }

    /// Calls `visit` with each index and its line, which is fetched ahead.
    #[inline(always)]
    fn for_lines(&self, hashes: &[u64], mut visit: impl FnMut(usize, &Line)) {
        let fetch = |_: &(), index: usize| prefetch(self.line(hashes[index]));
        dispatch!(simd::level(), _ => batch::drive(
            &mut (),
            hashes.len(),
            fetch,
            #[inline(always)]
            |_, index, ()| visit(index, self.line(hashes[index])),
        ));
    }
}

impl Shared for SharedBloomFilter {
    type Exclusive = BloomFilter;

    #[inline(always)]
    fn shared_hashing(&self) -> &Hashing {
        &self.rest.hashing
    }

    fn insert_hashes(&self, mut hashes: &[u64]) -> Result<()> {
        while !hashes.is_empty() {
            let (run, rest) = hashes.split_at(self.claim(hashes.len().min(batch::CHUNK)));
            if run.is_empty() {
                let contains = |hashes: &[u64], found: &mut [bool]| self.contains_hashes(hashes, found);
                return room::refuse_new(hashes, self.rest.room.capacity, contains);
            }
            let mut new = 0;
            self.for_lines(
                run,
                #[inline(always)]
                |index, line| new += u64::from(self.add(line, run[index])),
            );
            self.counts.keys.fetch_add(new, Release);
            if new < run.len() as u64 {
                self.counts.claimed.fetch_sub(run.len() as u64 - new, Relaxed);
            }
            hashes = rest;
        }
        Ok(())
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        self.for_lines(
            hashes,
            #[inline(always)]
            |index, line| found[index] = self.holds(line, hashes[index]),
        );
    }

    #[inline]
    fn insert_hash(&self, hash: u64) -> Result<()> {
        if self.contains_hash(hash) { Ok(()) } else { self.insert_hashes(&[hash]) }
    }

    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        self.holds(self.line(hash), hash)
    }
}

impl From<BloomFilter> for SharedBloomFilter {
    fn from(mut rest: BloomFilter) -> Self {
        let words = std::mem::take(&mut rest.blocks).cast::<u64>().expect("a block is eight words");
        let counts = Counts { keys: rest.room.keys.into(), claimed: rest.room.keys.into() };
        Self { words: words.into_atomic(), rest, counts }
    }
}

impl From<SharedBloomFilter> for BloomFilter {
    fn from(SharedBloomFilter { words, mut rest, counts }: SharedBloomFilter) -> Self {
        rest.blocks = words.into_plain().cast().expect("the words were blocks");
        rest.room.keys = counts.keys.into_inner();
        rest
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::thread;

    use super::*;
    use crate::filter::{Filter, Insert};

    const THREADS: u64 = 4;

    fn race<R: Send>(work: impl Fn(u64) -> R + Sync) -> Vec<R> {
        let (start, work) = (&Barrier::new(THREADS as usize), &work);
        thread::scope(|scope| {
            let run = |id| {
                scope.spawn(move || {
                    start.wait();
                    work(id)
                })
            };
            (0..THREADS).map(run).collect::<Vec<_>>().into_iter().map(|run| run.join().unwrap()).collect()
        })
    }

    #[test]
    fn threads_that_race_on_the_same_keys_count_each_once() {
        for fpr in [0.1, 0.004, 1e-6] {
            let keys: Vec<u64> = (0..200_000).collect();
            let shared = SharedBloomFilter::new(keys.len() as u64, fpr).unwrap();
            race(|id| {
                for keys in keys.chunks(100) {
                    match id % 2 {
                        0 => shared.insert_many(keys).unwrap(),
                        _ => keys.iter().for_each(|key| shared.insert(key).unwrap()),
                    }
                    let mut found = [false; 100];
                    shared.contains_many(keys, &mut found);
                    assert_eq!(found, [true; 100]);
                }
            });
            let mut alone = BloomFilter::new(keys.len() as u64, fpr).unwrap();
            alone.insert_many(&keys).unwrap();
            let shared = BloomFilter::from(shared);
            assert!(*shared.blocks == *alone.blocks);
            assert_eq!(shared.len(), alone.len());
        }
    }

    #[test]
    fn racing_threads_fill_it_exactly_and_lose_no_key() {
        for round in 0..50 {
            let shared = SharedBloomFilter::new(5_000, 0.001).unwrap();
            let keys = |id: u64| (round * THREADS + id) << 32..;
            let accepted = race(|id| keys(id).take_while(|key| shared.insert(key).is_ok()).count());
            assert!(accepted.iter().sum::<usize>() < 5_050);
            let filter = BloomFilter::from(shared);
            assert_eq!(filter.len(), 5_000);
            assert!((0..).zip(accepted).all(|(id, len)| keys(id).take(len).all(|key| filter.contains(key))));
        }
    }
}
