//! The classic and the counting Bloom filter, whose probes go all over the table.

mod cells;
mod shape;

use std::borrow::Borrow;

use fearless_simd::dispatch;

use self::cells::{Cells, probes};
use self::shape::{MAX_PROBES, Shape};
pub(crate) use self::shape::{fill_after, power};
use super::{BLOCKS, HEAD, room};
use crate::batch::{self, CHUNK, Picked};
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::{Count, Dynamic, Filter, Insert, Remove};
use crate::format::{Encoder, Reader, Writer};
use crate::{Facts, Hashing, Result, Summary, simd};

/// The textbook Bloom filter: the smallest of them, with a memory access for each bit of a key.
///
/// ```
/// use tamis::filter::ClassicBloomFilter;
/// use tamis::prelude::*;
///
/// let mut seen = ClassicBloomFilter::new(1_000, 1e-6)?;
/// seen.insert("example.org")?;
/// assert!(seen.contains("example.org"));
/// # Ok::<(), tamis::Error>(())
/// ```
pub type ClassicBloomFilter = Scattered<1>;

/// A classic Bloom filter with a 4-bit counter for each bit, so that it can remove and count keys.
///
/// A counter that reaches 15 stays there, so a key that was inserted that often is never removed.
///
/// ```
/// use tamis::filter::CountingBloomFilter;
/// use tamis::prelude::*;
///
/// let mut open = CountingBloomFilter::new(1_000, 0.001)?;
/// open.insert_many(&["a", "a", "b"])?;
/// assert!(open.remove("b"));
/// assert_eq!((open.count("a"), open.count("b")), (2, 0));
/// # Ok::<(), tamis::Error>(())
/// ```
pub type CountingBloomFilter = Scattered<4>;

/// What [`ClassicBloomFilter`] and [`CountingBloomFilter`] are made of: cells of `WIDTH` bits.
#[derive(Clone, Debug)]
pub struct Scattered<const WIDTH: usize> {
    cells: Cells<WIDTH>,
    shape: Shape,
    /// The cells that are not zero, and the most that may be at the rate `max_fpr`.
    used: u64,
    most_used: u64,
    keys: u64,
    capacity: u64,
    max_fpr: f64,
    hashing: Hashing,
}

impl<const WIDTH: usize> Scattered<WIDTH> {
    const COUNTS: bool = WIDTH > 1;

    /// A filter for `capacity` different keys, whose false-positive rate is never above `fpr`.
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        Self::sized(capacity, fpr, Hashing::default())
    }

    /// For the counting filter, its inserts less its removals. For the classic one, the keys that
    /// set a bit, which after a merge is an estimate.
    pub fn len(&self) -> u64 {
        self.keys
    }

    /// Whether [`len`](Self::len) is zero.
    pub fn is_empty(&self) -> bool {
        self.keys == 0
    }

    /// How many different keys it is sure to take.
    pub fn capacity(&self) -> u64 {
        self.capacity
    }

    /// The false-positive rate that it never exceeds.
    pub fn max_fpr(&self) -> f64 {
        self.max_fpr
    }

    /// Answers up to [`CHUNK`] hashes. Two probes stop three quarters of the absent keys, so the other
    /// cells are fetched only for the keys that are left.
    #[inline(always)]
    fn answer_chunk(&self, hashes: &[u64], found: &mut [bool]) {
        let first = Shape { probes: self.shape.probes.min(2), ..self.shape };
        self.test_each(first, hashes, |index, held| found[index] = held);
        let (mut left, mut places, mut len) = ([0; CHUNK], [0; CHUNK], 0);
        for (start, found) in (0..).step_by(Picked::MOST).zip(found.chunks(Picked::MOST)) {
            let passed = found.iter().rev().fold(0, |passed, &found| passed << 1 | u64::from(found));
            for index in Picked(passed).map(|index| start + index) {
                (left[len], places[len]) = (cells::step(cells::step(hashes[index])), index as u16);
                len += 1;
            }
        }
        let rest = Shape { probes: self.shape.probes - first.probes, ..self.shape };
        self.test_each(rest, &left[..len], |index, held| found[usize::from(places[index])] = held);
    }

    /// Tells `answer` for each hash whether all its cells in `shape` are in use.
    #[inline(always)]
    fn test_each(&self, shape: Shape, hashes: &[u64], mut answer: impl FnMut(usize, bool)) {
        walk::<_, WIDTH>(
            &mut &*self,
            shape,
            hashes,
            #[inline(always)]
            |_, index| {
                answer(
                    index,
                    probes(hashes[index], shape).fold(true, |all, cell| all & (self.cells.get(cell) != 0)),
                )
            },
        );
    }

    /// Returns false, having changed nothing, if there is no room.
    #[inline(always)]
    fn add(&mut self, hash: u64) -> bool {
        if self.used + u64::from(self.shape.probes) > self.most_used && !self.has_room_for(hash) {
            return false;
        }
        let new = self.cells.raise(probes(hash, self.shape));
        self.used += new;
        self.keys = self.keys.saturating_add(u64::from(Self::COUNTS || new > 0));
        true
    }

    #[cold]
    fn has_room_for(&self, hash: u64) -> bool {
        let unused = probes(hash, self.shape).filter(|&cell| self.cells.get(cell) == 0);
        self.used + unused.count() as u64 <= self.most_used
    }
}

/// Calls `visit` with the index of each hash in order, its cells in `shape` fetched ahead.
#[inline(always)]
fn walk<F: Borrow<Scattered<WIDTH>>, const WIDTH: usize>(
    filter: &mut F,
    shape: Shape,
    hashes: &[u64],
    mut visit: impl FnMut(&mut F, usize),
) {
    // A few keys have as many cells as the memory system can fetch at once.
    let ahead = (2 * batch::AHEAD / shape.probes.max(1) as usize).min(hashes.len());
    let fetch = |filter: &F, hash| probes(hash, shape).for_each(|cell| filter.borrow().cells.fetch(cell));
    hashes[..ahead].iter().for_each(|&hash| fetch(filter, hash));
    for index in 0..hashes.len() {
        if let Some(&later) = hashes.get(index + ahead) {
            fetch(filter, later);
        }
        visit(filter, index);
    }
}

impl<const WIDTH: usize> Filter for Scattered<WIDTH> {
    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        probes(hash, self.shape).all(|cell| self.cells.get(cell) != 0)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            dispatch!(simd::level(), _ => self.answer_chunk(hashes, found));
        }
    }

    fn memory(&self) -> usize {
        self.cells.0.len()
    }

    fn fpr(&self) -> f64 {
        self.shape.fpr(self.used)
    }
}

impl<const WIDTH: usize> Insert for Scattered<WIDTH> {
    #[inline]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        if self.add(hash) { Ok(()) } else { Err(room::full(self.capacity)) }
    }

    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        let mut fits = true;
        dispatch!(simd::level(), _ => walk(self, self.shape, hashes, #[inline(always)] |filter, index| {
            fits = fits && filter.add(hashes[index])
        }));
        if fits { Ok(()) } else { Err(room::full(self.capacity)) }
    }
}

impl Remove for CountingBloomFilter {
    #[inline]
    fn remove_hash(&mut self, hash: u64) -> bool {
        let held = self.contains_hash(hash);
        if held {
            self.used -= self.cells.lower(probes(hash, self.shape));
            self.keys = self.keys.saturating_sub(1);
        }
        held
    }

    fn remove_hashes(&mut self, hashes: &[u64]) -> usize {
        let mut removed = 0;
        walk(self, self.shape, hashes, |filter, index| {
            removed += usize::from(filter.remove_hash(hashes[index]))
        });
        removed
    }
}

impl Count for CountingBloomFilter {
    fn count_hash(&self, hash: u64) -> u64 {
        let counts = probes(hash, self.shape).map(|cell| self.cells.get(cell));
        counts.min().filter(|&least| least != Cells::<4>::STUCK).map_or(u64::MAX, u64::from)
    }
}

impl<const WIDTH: usize> Dynamic for Scattered<WIDTH> {
    fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
        const { assert!(WIDTH == 1 || WIDTH == 4) };
        let shape = Shape::for_rate(capacity, fpr, WIDTH)?;
        let cells = Cells(Buffer::try_zeroed(shape.cells / Cells::<WIDTH>::PER_BYTE)?);
        let most_used = shape.most_used(fpr);
        Ok(Self { cells, shape, used: 0, most_used, keys: 0, capacity, max_fpr: fpr, hashing })
    }
}

impl<const WIDTH: usize> Summary for Scattered<WIDTH> {
    const KIND: &'static str = if Self::COUNTS { "counting-bloom" } else { "classic-bloom" };

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        room::facts(self, self.keys, self.capacity, self.max_fpr, self.shape.probes)
    }

    /// Makes it the union of both, unless that would be above its rate. Counts add up.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        room::check_same_shape((self.memory(), self.shape.probes), (other.memory(), other.shape.probes))?;
        let used = self.cells.used_with(&other.cells);
        if used > self.most_used {
            return Err(room::too_many_together(self.shape.keys_behind(used), self.capacity));
        }
        let sum = self.keys.saturating_add(other.keys);
        if Self::COUNTS {
            self.keys = sum;
        } else if used > self.used {
            self.keys = self.shape.keys_behind(used).clamp(self.keys.max(other.keys), sum);
        }
        self.cells.add(&other.cells);
        self.used = used;
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        head.number(self.shape.probes).number(self.capacity).word(self.max_fpr.to_bits()).number(self.keys);
        file.section(HEAD, head.finish());
        file.section(BLOCKS, &*self.cells.0);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (probes, capacity, max_fpr, keys) = file.decode(HEAD, |from| {
            Ok((from.number()?, from.number()?, f64::from_bits(from.word()?), from.number()?))
        })?;
        let cells = Cells(file.take(BLOCKS)?);
        check((1..=MAX_PROBES).contains(&probes), "its number of probes is out of range")?;
        check(!cells.0.is_empty() && cells.0.len().is_multiple_of(64), "its size is out of range")?;
        check(max_fpr > 0.0 && max_fpr < 1.0, "its rate is out of range")?;
        let shape = Shape { cells: cells.0.len() * Cells::<WIDTH>::PER_BYTE, probes };
        let (used, most_used) = (cells.used_with(&cells), shape.most_used(max_fpr));
        check(capacity >= 1 && used <= most_used, "its counts disagree")?;
        Ok(Self { cells, shape, used, most_used, keys, capacity, max_fpr, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }

    fn remove_view(&mut self) -> Option<&mut dyn Remove> {
        Some((self as &mut dyn std::any::Any).downcast_mut::<CountingBloomFilter>()?)
    }

    fn count_view(&self) -> Option<&dyn Count> {
        Some((self as &dyn std::any::Any).downcast_ref::<CountingBloomFilter>()?)
    }
}

#[cfg(test)]
mod tests;
