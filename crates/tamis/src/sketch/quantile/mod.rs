//! Quantiles by nearest rank: exact while a count for each value fits, then a DDSketch.
//!
//! Both are one table of counts. The sketch (Masson, Rim and Lee) counts buckets instead of values,
//! and a bucket is a float with its low bits dropped. That needs no logarithm, whose last bit varies
//! by platform. With b bits of the mantissa left, a bucket's ends differ by at most 2^-b.

mod ranks;

pub use ranks::Ranks;

use super::{Budgeted, order};
use crate::batch::{CHUNK, Picked};
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::table::Table;
use crate::{Error, Estimate, Fact, Facts, Hashing, Result, Summary};

const COUNTS: Tag = *b"qnts";
/// Leaves 6 bits: bounds within 1.6% of each other, and an answer within 0.78% of the truth.
const SKETCH_DROPS: u32 = 46;
/// Their product is 1.
const SPREAD: u64 = 0xbf58_476d_1ce4_e5b9;
const UNSPREAD: u64 = 0x96de_1b17_3f11_9089;
const MAX_COUNT: u64 = 1 << 63;

/// The distribution of a stream of numbers.
///
/// ```
/// let mut latency = tamis::sketch::Quantiles::new();
/// latency.add_many(&[12.0, 15.0, 250.0])?;
/// assert_eq!(latency.quantile(0.5)?.value, 15.0);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Quantiles {
    /// Keyed by `slot_of` a bucket.
    counts: Table<u64>,
    /// How many low bits of a value its bucket ignores. Zero is exact.
    dropped: u32,
    memory: usize,
    count: u64,
    /// Some values stand for integers that a float cannot hold.
    rounded: bool,
    min: f64,
    max: f64,
    hashing: Hashing,
}

/// The bits of a value, or of a finer bucket, as a bucket. Zero is a bucket to itself.
#[inline(always)]
fn bucket_of(bits: u64, dropped: u32) -> u64 {
    bits >> dropped << dropped | u64::from(dropped > 0 && bits != 0)
}

/// One round of mixing, since the table adds another of its own.
#[inline(always)]
fn slot_of(bucket: u64) -> u64 {
    // Only a NaN gives the table's mark for an empty slot.
    fold(fold(!bucket).wrapping_mul(SPREAD))
}

fn bucket_at(slot: u64) -> u64 {
    !fold(fold(slot).wrapping_mul(UNSPREAD))
}

/// Its own inverse.
#[inline(always)]
fn fold(word: u64) -> u64 {
    word ^ word >> 32
}

impl Default for Quantiles {
    fn default() -> Self {
        Self::new()
    }
}

impl Quantiles {
    /// The default budget: exact up to 14,000 different values, or full accuracy over 67 powers of ten.
    pub const DEFAULT_MEMORY: usize = 256 << 10;

    /// An empty distribution.
    pub fn new() -> Self {
        let (memory, hashing) = (Self::DEFAULT_MEMORY, Hashing::default());
        let (min, max) = (f64::INFINITY, f64::NEG_INFINITY);
        Self {
            counts: Table::with_limit(memory),
            dropped: 0,
            memory,
            count: 0,
            rounded: false,
            min,
            max,
            hashing,
        }
    }

    /// Adds a value. NaN is refused, infinities are values, and -0 is 0.
    #[inline]
    pub fn add(&mut self, value: f64) -> Result<()> {
        self.admit(&[value])?;
        self.count_in((value + 0.0).to_bits(), 1);
        Ok(())
    }

    /// Adds all of `values`, or none if one is NaN.
    pub fn add_many(&mut self, values: &[f64]) -> Result<()> {
        fearless_simd::dispatch!(crate::simd::level(), _ => self.admit(values))?;
        let mut slots = [0; CHUNK];
        for values in values.chunks(CHUNK) {
            let (slots, dropped) = (&mut slots[..values.len()], self.dropped);
            fearless_simd::dispatch!(crate::simd::level(), _ => {
                for (slot, value) in slots.iter_mut().zip(values) {
                    *slot = slot_of(bucket_of((value + 0.0).to_bits(), dropped));
                }
            });
            for start in (0..values.len()).step_by(Picked::MOST) {
                // Once the buckets have widened, these slots are no longer theirs.
                let current = dropped == self.dropped;
                for at in self.counts.revise(slots, start, |_, count| (count + 1, current)) {
                    self.count_in((values[start + at] + 0.0).to_bits(), 1);
                }
            }
        }
        Ok(())
    }

    /// The value at position ceil(q x n) of the n sorted values. For many `q`, use [`ranks`](Self::ranks).
    pub fn quantile(&self, q: f64) -> Result<Estimate> {
        self.ranks().quantile(q)
    }

    /// The distribution in sorted form.
    pub fn ranks(&self) -> Ranks {
        Ranks::new(self)
    }

    /// How many values have been added.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The number of different values, while the summary is exact.
    pub fn exact_len(&self) -> Option<usize> {
        self.is_exact().then(|| self.counts.len())
    }

    /// Says that some of its values are integers beyond 2^53 that were rounded to the nearest
    /// float. The bounds of a quantile of that size then take in those integers.
    pub fn mark_rounded(&mut self) {
        self.rounded = true;
    }

    /// Gives up exactness now, which makes later additions faster.
    pub fn fold(&mut self) {
        self.coarsen(SKETCH_DROPS);
    }

    /// The most by which an answer can differ from the truth, as a share of it.
    pub fn relative_error(&self) -> f64 {
        match self.dropped {
            0 => 0.0,
            dropped @ ..=52 => 1.0 / ((1u64 << (53 - dropped)) + 1) as f64,
            _ => 1.0,
        }
    }

    #[inline(always)]
    fn admit(&mut self, values: &[f64]) -> Result<()> {
        [self.min, self.max] = order::widen([self.min, self.max], values)?;
        self.count += values.len() as u64;
        Ok(())
    }

    #[inline]
    fn count_in(&mut self, bits: u64, times: u64) {
        loop {
            match self.counts.entry(slot_of(bucket_of(bits, self.dropped))) {
                Some(count) => return *count += times,
                None => self.coarsen(SKETCH_DROPS.max(self.dropped + 1)),
            }
        }
    }

    /// Drops at least `dropped` bits, and as many more as the budget demands. At 63 only the sign
    /// and zero are left, and the smallest table holds three buckets.
    #[cold]
    fn coarsen(&mut self, dropped: u32) {
        if dropped > self.dropped {
            let old = std::mem::replace(&mut self.counts, Table::with_limit(self.memory));
            self.dropped = dropped;
            old.iter().for_each(|(slot, &times)| self.count_in(bucket_at(slot), times));
        }
    }

    fn buckets(&self) -> impl Iterator<Item = (u64, u64)> {
        self.counts.iter().map(|(slot, &times)| (bucket_at(slot), times))
    }
}

impl Budgeted for Quantiles {
    fn memory(&self) -> usize {
        self.counts.memory()
    }

    fn set_memory(&mut self, bytes: usize) {
        self.memory = bytes;
        if !self.counts.set_limit(bytes) {
            self.coarsen(SKETCH_DROPS.max(self.dropped + 1));
        }
    }

    fn is_exact(&self) -> bool {
        self.dropped == 0
    }
}

impl Summary for Quantiles {
    const KIND: &'static str = "quantiles";

    /// Values are not hashed, so this is always the default.
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = vec![
            ("keys", Fact::Count(self.counts.len() as u64)),
            ("exact", Fact::Flag(self.is_exact())),
            ("values", Fact::Count(self.count)),
            ("relative_error", Fact::Number(self.relative_error())),
        ];
        if self.count > 0 {
            facts.extend([("min", Fact::Number(self.min)), ("max", Fact::Number(self.max))]);
        }
        facts
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.count = order::total(self.count, other.count, MAX_COUNT.ilog2())?;
        (self.min, self.max) = (self.min.min(other.min), self.max.max(other.max));
        self.rounded |= other.rounded;
        self.coarsen(other.dropped);
        other.buckets().for_each(|(bucket, times)| self.count_in(bucket, times));
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut buckets: Vec<_> = self.buckets().collect();
        buckets.sort_unstable();
        let zeros = buckets.first().filter(|(bucket, _)| *bucket == 0).map(|&(_, times)| times);
        let buckets = &buckets[usize::from(zeros.is_some())..];
        let mut to = Encoder::default();
        to.size(self.memory).number(self.dropped).word(self.min.to_bits()).word(self.max.to_bits());
        to.number(self.rounded).number(zeros.unwrap_or(0)).size(buckets.len());
        let mut previous = 0;
        for &(bucket, times) in buckets {
            let index = bucket >> self.dropped;
            to.number(index - previous).number(times);
            previous = index;
        }
        file.section(COUNTS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        file.decode(COUNTS, |from| {
            let (memory, dropped) = (from.number()?, from.number()?);
            check(dropped == 0 || (SKETCH_DROPS..64).contains(&dropped), "its precision is out of range")?;
            let (min, max) = (f64::from_bits(from.word()?), f64::from_bits(from.word()?));
            let mut read =
                Self { dropped, min, max, rounded: from.flag()?, ..Self::new().with_memory(memory) };
            let mut add = |bits: u64, times: u64| {
                read.count = read.count.saturating_add(times);
                let is_number = dropped > 52 || !f64::from_bits(bits >> dropped << dropped).is_nan();
                check(is_number && read.count < MAX_COUNT + MAX_COUNT / 2, "a bucket is out of range")?;
                if times > 0 {
                    read.count_in(bits, times);
                }
                Ok::<_, Error>(())
            };
            add(0, from.number()?)?;
            let mut index = 0u64;
            for _ in 0..from.count()? {
                index = index.saturating_add(from.number()?);
                check(index <= u64::MAX >> dropped, "a bucket is out of range")?;
                add(index << dropped | u64::from(dropped > 0), from.number()?)?;
            }
            let empty = min == f64::INFINITY && max == f64::NEG_INFINITY;
            check(if read.count == 0 { empty } else { min <= max }, "its minimum and maximum do not match")?;
            Ok(read)
        })
    }
}
