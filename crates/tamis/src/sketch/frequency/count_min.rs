//! The count-min sketch (Cormode and Muthukrishnan), with conservative update (Estan and Varghese).
//!
//! Other keys put at most N/width into a key's counter on average, so by Markov's inequality a row
//! is high by more than e times that with probability at most 1/e, and all rows with e^-depth.

use std::f64::consts::E;

use super::grid::{COUNTERS, SHAPE};
use super::{CounterGrid, check_share, check_weights, each_hashed, read_total, total_with};
use crate::buffer::Buffer;
use crate::format::{Reader, Writer};
use crate::{Certainty, Estimate, Fact, Facts, Hashing, Key, Result, Summary};

/// How often each key occurred. A count is never too low, and is too high by more than
/// [`error`](Self::error) times the total with probability at most e^-depth.
///
/// ```
/// let mut counts = tamis::sketch::CountMin::with_error(0.001, 0.99)?;
/// counts.add_many(&["/", "/about", "/"]);
/// assert_eq!(counts.count("/"), 2);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CountMin {
    hashing: Hashing,
    grid: CounterGrid,
    conservative: bool,
    total: u64,
    counters: Buffer<u64>,
}

impl CountMin {
    /// `depth` rows of `width` counters of 8 bytes, with conservative update.
    pub fn new(width: usize, depth: usize) -> Result<Self> {
        let grid = CounterGrid::new(width, depth)?;
        Ok(Self { hashing: Hashing::default(), grid, conservative: true, total: 0, counters: grid.zeroed()? })
    }

    /// The smallest sketch whose counts are within `error` times the total, each with probability `confidence`.
    pub fn with_error(error: f64, confidence: f64) -> Result<Self> {
        check_share("error", error)?;
        check_share("confidence", confidence)?;
        Self::new((E / error).ceil() as usize, (-(-confidence).ln_1p()).ceil() as usize)
    }

    /// The most accurate sketch of five rows, for a confidence above 99%, within `bytes`.
    pub fn within(bytes: usize) -> Result<Self> {
        Self::new((bytes / (5 * size_of::<u64>())).min(CounterGrid::MAX_WIDTH), 5)
    }

    /// Adds each weight to all of a key's counters, where conservative update raises them only as
    /// far as it must. Counts are higher, but updates are faster and their order does not matter.
    /// It has no effect once a key has been added.
    pub fn plain(self) -> Self {
        Self { conservative: self.conservative && self.total > 0, ..self }
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// Counts `key` once.
    #[inline]
    pub fn add(&mut self, key: impl Key) {
        self.total += 1;
        self.absorb(self.hashing.hash(key), 1);
    }

    /// Adds `weight` to the count of `key`, unless the total would pass 2^62.
    #[inline]
    pub fn add_weighted(&mut self, key: impl Key, weight: u64) -> Result<()> {
        self.total = total_with(self.total, [weight.into()])?;
        self.absorb(self.hashing.hash(key), weight);
        Ok(())
    }

    /// Counts each of `keys` once.
    pub fn add_many<K: Key>(&mut self, keys: &[K]) {
        each_hashed(self.hashing, keys, |_, hashes| self.add_hashes(hashes));
    }

    /// Counts the key of each hash once.
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        self.total += hashes.len() as u64;
        self.absorb_many(hashes, |_| 1);
    }

    /// Adds `weights[i]` to the count of `keys[i]`. After an error, nothing has been added.
    pub fn add_many_weighted<K: Key>(&mut self, keys: &[K], weights: &[u64]) -> Result<()> {
        check_weights(keys.len(), weights.len())?;
        self.total = total_with(self.total, weights.iter().map(|&weight| weight.into()))?;
        each_hashed(self.hashing, keys, |start, hashes| self.absorb_many(hashes, |at| weights[start + at]));
        Ok(())
    }

    /// The most that the count of `key` can be, which is the best guess too.
    #[inline]
    pub fn count(&self, key: impl Key) -> u64 {
        self.count_hash(self.hashing.hash(key))
    }

    /// [`count`](Self::count), for a key's hash.
    #[inline]
    pub fn count_hash(&self, hash: u64) -> u64 {
        self.grid.cells(hash).fold(u64::MAX, |least, (index, _)| least.min(self.counters[index]))
    }

    /// The count of `key` with its bounds. The upper one always holds.
    pub fn estimate(&self, key: impl Key) -> Estimate {
        if self.total == 0 {
            return Estimate::exact(0.0);
        }
        let count = self.count(key);
        let lower = count.saturating_sub((self.error() * self.total as f64) as u64);
        Estimate::new(count as f64, lower as f64, count as f64, Certainty::Confidence(self.confidence()))
    }

    /// The share of the total by which a count may be too high: e / width.
    pub fn error(&self) -> f64 {
        E / self.grid.width() as f64
    }

    /// The least probability that a count is within the error: 1 - e^-depth.
    pub fn confidence(&self) -> f64 {
        1.0 - (-(self.grid.depth() as f64)).exp()
    }

    /// The sum of all weights.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Its width and depth.
    pub fn grid(&self) -> CounterGrid {
        self.grid
    }

    /// Whether it updates conservatively. It does after taking in one that does.
    pub fn is_conservative(&self) -> bool {
        self.conservative
    }

    /// The bytes of its counters.
    pub fn memory(&self) -> usize {
        size_of_val(&*self.counters)
    }

    /// Takes in everything that `other` has seen, `times` over. After an error, nothing has changed.
    pub fn merge_weighted(&mut self, other: &Self, times: u64) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        self.grid.check_same(other.grid)?;
        self.total = total_with(self.total, [u128::from(other.total) * u128::from(times)])?;
        self.conservative |= other.conservative;
        self.counters.iter_mut().zip(&*other.counters).for_each(|(ours, theirs)| *ours += theirs * times);
        Ok(())
    }

    #[inline(always)]
    fn absorb(&mut self, hash: u64, weight: u64) {
        let indexes = self.grid.cells(hash).map(|(index, _)| index);
        if self.conservative {
            raise(&mut self.counters, indexes, weight);
        } else {
            indexes.for_each(|index| self.counters[index] += weight);
        }
    }

    #[inline(always)]
    fn absorb_many(&mut self, hashes: &[u64], weight: impl Fn(usize) -> u64) {
        match self.grid.depth() {
            _ if !self.conservative => {
                self.grid.update(&mut self.counters, hashes, |counter, at, _| *counter += weight(at))
            }
            2 => self.raise_many::<2>(hashes, weight),
            3 => self.raise_many::<3>(hashes, weight),
            4 => self.raise_many::<4>(hashes, weight),
            5 => self.raise_many::<5>(hashes, weight),
            6 => self.raise_many::<6>(hashes, weight),
            7 => self.raise_many::<7>(hashes, weight),
            _ => hashes.iter().enumerate().for_each(|(at, &hash)| self.absorb(hash, weight(at))),
        }
    }

    /// With the depth known, a key's counters stay in registers between the read and the write.
    fn raise_many<const DEPTH: usize>(&mut self, hashes: &[u64], weight: impl Fn(usize) -> u64) {
        self.grid.update_together(&mut self.counters, hashes, |own: &mut [u64; DEPTH], at| {
            let count = own[1..].iter().fold(own[0], |least, &next| least - excess(least, next)) + weight(at);
            own.iter_mut().for_each(|old| *old += excess(count, *old));
        });
    }
}

/// How far `a` is above `b`, or zero, where both are below 2^63. The compiler turns `min` and `max`
/// of five counters into branches, which cannot be predicted and take a third longer.
#[inline(always)]
fn excess(a: u64, b: u64) -> u64 {
    let below = b.wrapping_sub(a) as i64;
    (below & below >> 63).wrapping_neg() as u64
}

/// Raises a key's counters as far as its old count plus `weight`.
#[inline(always)]
fn raise(counters: &mut [u64], indexes: impl Iterator<Item = usize> + Clone, weight: u64) {
    let count = indexes.clone().fold(u64::MAX, |least, index| least.min(counters[index])) + weight;
    indexes.for_each(|index| counters[index] = counters[index].max(count));
}

impl Summary for CountMin {
    const KIND: &'static str = "count-min";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = self.grid.facts(self.total);
        facts.push(("conservative", Fact::Flag(self.conservative)));
        facts
            .extend([("error", Fact::Number(self.error())), ("confidence", Fact::Number(self.confidence()))]);
        facts
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.merge_weighted(other, 1)
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = self.grid.write();
        to.number(self.total).number(self.conservative);
        file.section(SHAPE, to.finish());
        file.section(COUNTERS, bytemuck::cast_slice(&self.counters));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (grid, total, conservative) =
            file.decode(SHAPE, |from| Ok((CounterGrid::read(from)?, read_total(from)?, from.flag()?)))?;
        let counters = grid.read_counters(file, total, |counter| counter)?;
        Ok(Self { hashing: file.hashing(), grid, conservative, total, counters })
    }
}
