//! Quantiles with an error in rank: Karnin, Lang and Liberty, "Optimal Quantile Approximation in Streams".
//!
//! A full level is sorted, and a coin decides whether its odd or its even values move up, at twice the
//! weight. The lowest levels add next to nothing to the error and take nearly all the time, so a batch
//! skips them as the paper's sampler does: it picks one value from each block of `w`. That adds a
//! variance of at most `w / 4n` to a rank, which is kept below `1 / (4k)^2`.

mod levels;
mod saved;
mod value;

use std::ops::RangeInclusive;

use self::levels::Levels;
#[cfg(feature = "datasketches")]
pub(super) use self::levels::capacity;
#[cfg(feature = "datasketches")]
pub(super) use self::saved::Parts;
pub use self::value::KllValue;
use super::{Budgeted, bounds, order};
use crate::{Error, Estimate, Hashing, Result};

const DEFAULT_K: u16 = 200;
/// There are at most `2^60` values, which is what the files of Apache DataSketches have levels for.
const TOP_LEVEL: u32 = 60;
/// How many values of a batch join a level at a time.
const RUN: usize = 128;

/// A distribution whose quantiles are off by a bounded share of the *ranks*, wherever the values lie.
///
/// It is exact up to `k` values. Beyond, 99% of the time a rank is within [`rank_error`](Self::rank_error).
///
/// ```
/// let mut times = tamis::sketch::Kll::new().with_random_seed(1);
/// times.add_many(&Vec::from_iter((1..=100_000).map(|second| 1.7e9 + f64::from(second))))?;
/// let median = times.quantile(0.5)?;
/// assert!(median.lower <= 1.70005e9 && 1.70005e9 <= median.upper);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Kll<T: KllValue = f64> {
    levels: Levels<T::Stored>,
    /// The smallest `k` under which any of its values were compacted, or its own.
    least_k: u16,
    count: u64,
    /// The least and the greatest value.
    ends: Option<[T::Stored; 2]>,
    hashing: Hashing,
}

impl<T: KllValue> Default for Kll<T> {
    fn default() -> Self {
        Self::empty(DEFAULT_K)
    }
}

impl<T: KllValue> Kll<T> {
    /// A sketch with `k` = 200: about 600 values, and a rank error of 1.33%.
    pub fn new() -> Self {
        Self::default()
    }

    /// A sketch that keeps about `3k` values, for `k` from 8 up.
    pub fn with_size(k: u16) -> Result<Self> {
        if k < levels::MIN_CAPACITY {
            return Err(Error::Invalid(format!("the size of a KLL sketch is at least 8, not {k}")));
        }
        Ok(Self::empty(k))
    }

    /// The smallest sketch whose [`rank_error`](Self::rank_error) stays within `error`.
    pub fn with_error(error: f64) -> Result<Self> {
        let sizes = levels::MIN_CAPACITY.into()..=u16::MAX.into();
        Self::with_size(bounds::precision_for(error, sizes, |k| rank_error(k as u16))? as u16)
    }

    /// Fixes its coin tosses, so that a run repeats. Sketches that will merge need different seeds,
    /// which by default they have.
    pub fn with_random_seed(mut self, seed: u64) -> Self {
        self.levels.random = crate::key::mix(seed);
        self
    }

    /// Adds a value. NaN is refused, infinities are values, and -0 is 0.
    #[inline]
    pub fn add(&mut self, value: T) -> Result<()> {
        self.admit(T::ends(std::slice::from_ref(&value))?, 1)?;
        self.levels.extend([value.store()].into_iter());
        self.levels.settle();
        Ok(())
    }

    /// Adds all of `values`, or none if one is NaN. Far faster than one by one.
    pub fn add_many(&mut self, mut values: &[T]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        let ends = fearless_simd::dispatch!(crate::simd::level(), _ => T::ends(values))?;
        self.admit(ends, values.len() as u64)?;
        let widest = (self.count / (4 * u64::from(self.size()).pow(2))).max(1).ilog2() as usize;
        while !values.is_empty() {
            let level = widest.min(values.len().ilog2() as usize).min(self.levels.all().len() - 1);
            let run = values.split_off(..(values.len() >> level).min(RUN) << level).expect("it is no longer");
            if level == 0 {
                self.levels.extend(run.iter().map(T::store));
            } else {
                let pick = |block: &[T]| block[self.levels.draw() as usize & (block.len() - 1)].store();
                let picked = run.chunks(1 << level).map(pick).collect();
                self.levels.insert(level, picked);
            }
            self.levels.settle();
        }
        Ok(())
    }

    /// The value at position ceil(q x n) of the n sorted values, and a range that holds the true one
    /// 99% of the time. The least and the greatest are exact.
    pub fn value_at(&self, q: f64) -> Result<(T, RangeInclusive<T>)> {
        let position = order::position(q, self.count.into())? as u64;
        let [min, max] = self.ends.as_ref().ok_or_else(order::no_values)?;
        let mut sorted: Vec<_> = self.weighted().collect();
        sorted.sort();
        sorted.iter_mut().fold(0, |before, (_, weight)| {
            *weight += before;
            *weight
        });
        let at = |position: u64| match position {
            0 | 1 => T::restore(min),
            _ if position >= self.count => T::restore(max),
            _ => T::restore(sorted[sorted.partition_point(|&(_, up_to)| up_to < position)].0),
        };
        let reach = if self.is_certain_of(position) { 0.0 } else { self.rank_error() * self.count as f64 };
        let reach = reach.ceil() as u64;
        Ok((at(position), at(position.saturating_sub(reach))..=at(position + reach)))
    }

    /// The share of the values that are at most `value`: exact, or with bounds that hold 99% of the time.
    pub fn rank(&self, value: &T) -> Result<Estimate> {
        let [value, _] = &T::ends(std::slice::from_ref(value))?;
        let [min, max] = self.ends.as_ref().ok_or_else(order::no_values)?;
        let up_to: u64 = self.weighted().filter(|&(kept, _)| kept <= value).map(|(_, weight)| weight).sum();
        let (share, error) = (up_to as f64 / self.count as f64, self.rank_error());
        if self.is_exact() || value < min || value >= max {
            return Ok(Estimate::exact(share));
        }
        Ok(bounds::likely(share, (share - error).max(0.0), (share + error).min(1.0)))
    }

    /// The most by which a rank is off 99% of the time, as a share of the values.
    pub fn rank_error(&self) -> f64 {
        if self.is_exact() { 0.0 } else { rank_error(self.least_k) }
    }

    /// How many values have been added.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// Its `k`.
    pub fn size(&self) -> u16 {
        self.levels.k()
    }

    fn empty(k: u16) -> Self {
        let levels = Levels::new(k, fastrand::u64(..));
        Self { levels, least_k: k, count: 0, ends: None, hashing: Hashing::default() }
    }

    fn is_certain_of(&self, position: u64) -> bool {
        self.is_exact() || position == 1 || position == self.count
    }

    #[inline(always)]
    fn admit(&mut self, [min, max]: [T::Stored; 2], count: u64) -> Result<()> {
        self.count = order::total(self.count, count, TOP_LEVEL)?;
        self.ends = Some(match self.ends.take() {
            Some([least, most]) => [min.min(least), max.max(most)],
            None => [min, max],
        });
        Ok(())
    }

    fn weighted(&self) -> impl Iterator<Item = (&T::Stored, u64)> {
        let levels = self.levels.all().iter().enumerate();
        levels.flat_map(|(level, values)| values.iter().map(move |value| (value, 1 << level)))
    }
}

impl Kll {
    /// The value at position ceil(q x n) of the n sorted values: exact, or with bounds that hold 99%
    /// of the time.
    pub fn quantile(&self, q: f64) -> Result<Estimate> {
        let (value, range) = self.value_at(q)?;
        let is_exact = self.is_certain_of(order::position(q, self.count.into())? as u64);
        Ok(if is_exact {
            Estimate::exact(value)
        } else {
            bounds::likely(value, *range.start(), *range.end())
        })
    }
}

/// The fit that Apache DataSketches publishes for these capacities.
fn rank_error(k: u16) -> f64 {
    2.296 / f64::from(k).powf(0.9723)
}

impl<T: KllValue> Budgeted for Kll<T> {
    fn memory(&self) -> usize {
        let bytes = |level: &Vec<_>| size_of::<T::Stored>() * level.capacity() + T::heap_bytes(level);
        self.levels.all().iter().map(|level| size_of_val(level) + bytes(level)).sum()
    }

    /// Lowers `k` until what it holds now fits, down to 8.
    fn set_memory(&mut self, bytes: usize) {
        self.levels.shrink();
        while self.memory() > bytes && self.size() > levels::MIN_CAPACITY {
            self.levels.set_k((self.size() / 2).max(levels::MIN_CAPACITY));
            self.least_k = self.least_k.min(self.size());
            self.levels.settle();
            self.levels.shrink();
        }
    }

    fn is_exact(&self) -> bool {
        self.levels.all().len() == 1
    }
}
