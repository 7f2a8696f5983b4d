//! The merging t-digest of Dunning and Ertl, "Computing Extremely Accurate Quantiles Using t-Digests".
//!
//! Values wait in a buffer, and are then sorted and gathered into the centroids. There is no bound on
//! the error: Cormode, Mishra, Ross and Veselý ("Theory meets Practice at the Median") build inputs
//! that make it almost as large as they like.

mod cluster;
mod curve;
mod sort;

use std::borrow::Cow;

use self::cluster::Centroid;
use super::{Budgeted, order};
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Result, Summary};

const CENTROIDS: Tag = *b"tdig";
const COMPRESSIONS: std::ops::RangeInclusive<u32> = 10..=100_000;
/// The buffer takes this many values for each unit of compression.
const BUFFER: usize = 10;
/// There are at most `2^63` values.
const COUNT_BITS: u32 = 63;

/// A distribution that is usually accurate, most of all in the tails, but has **no proven bound**.
///
/// So an answer's bounds are only what is certain: the minimum and the maximum, or for a rank 0 and
/// the count. Answers are exact until different values share a centroid, and depend on the order of
/// additions and merges. [`Quantiles`](super::Quantiles) and [`Kll`](super::Kll) have real bounds.
///
/// ```
/// let mut latency = tamis::sketch::TDigest::new();
/// latency.add_many(&Vec::from_iter((1..=10_000).map(f64::from)))?;
/// assert!((latency.quantile(0.99)?.value - 9_900.0).abs() < 5.0);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TDigest {
    /// Sorted by mean.
    centroids: Vec<Centroid>,
    /// Values of the weight 1, as integers that sort like them.
    buffer: Vec<i64>,
    compression: u32,
    count: u64,
    ends: [f64; 2],
    hashing: Hashing,
}

impl Default for TDigest {
    fn default() -> Self {
        Self::empty(100)
    }
}

impl TDigest {
    /// A digest with the compression 100.
    pub fn new() -> Self {
        Self::default()
    }

    /// A digest of about 1.3 x `compression` centroids, for a compression from 10 to 100,000.
    pub fn with_compression(compression: u32) -> Result<Self> {
        if !COMPRESSIONS.contains(&compression) {
            let (least, most) = COMPRESSIONS.into_inner();
            return Err(Error::Invalid(format!(
                "the compression is from {least} to {most}, not {compression}"
            )));
        }
        Ok(Self::empty(compression))
    }

    /// Adds a value. NaN and the infinities are refused, since they have no mean.
    #[inline]
    pub fn add(&mut self, value: f64) -> Result<()> {
        self.admit(&[value], 1)?;
        self.count += 1;
        self.buffer.push(order::to_integer(value));
        if self.buffer_room() == 0 {
            self.compress();
        }
        Ok(())
    }

    /// Adds all of `values`, or none if one is not finite.
    pub fn add_many(&mut self, mut values: &[f64]) -> Result<()> {
        fearless_simd::dispatch!(crate::simd::level(), _ => self.admit(values, values.len() as u64))?;
        while !values.is_empty() {
            let run = values.split_off(..values.len().min(self.buffer_room())).expect("it is no longer");
            self.count += run.len() as u64;
            self.buffer.extend(run.iter().map(|&value| order::to_integer(value)));
            if self.buffer_room() == 0 {
                self.compress();
            }
        }
        Ok(())
    }

    /// Adds `value` so many `times`, which may be none.
    pub fn add_weighted(&mut self, value: f64, times: u64) -> Result<()> {
        let mut part = Self::empty(self.compression);
        part.admit(&[value], times)?;
        (part.centroids, part.count) = (vec![Centroid::of(value + 0.0, times)], times);
        self.merge(&part)
    }

    /// Gathers the buffered values now. Otherwise each answer does so on a copy, which is slower.
    pub fn compress(&mut self) {
        if !self.buffer.is_empty() {
            self.regather();
        }
    }

    /// Forgets every value, and keeps the compression.
    pub fn reset(&mut self) {
        *self = Self::empty(self.compression);
    }

    /// The compression.
    pub fn compression(&self) -> u32 {
        self.compression
    }

    /// How many values have been added.
    pub fn count(&self) -> u64 {
        self.count
    }

    /// The least value, if there is any.
    pub fn min(&self) -> Option<f64> {
        (self.count > 0).then_some(self.ends[0])
    }

    /// The greatest value, if there is any.
    pub fn max(&self) -> Option<f64> {
        (self.count > 0).then_some(self.ends[1])
    }

    fn empty(compression: u32) -> Self {
        let (centroids, buffer, hashing) = Default::default();
        Self { centroids, buffer, compression, count: 0, ends: order::NO_ENDS, hashing }
    }

    /// Widens the ends to `values`, if they are finite and there is room for `more` in the count.
    #[inline(always)]
    fn admit(&mut self, values: &[f64], more: u64) -> Result<()> {
        order::total(self.count, more, COUNT_BITS)?;
        let ends = order::widen(self.ends, values)?;
        if ends[0] == f64::NEG_INFINITY || ends[1] == f64::INFINITY {
            return Err(Error::Invalid("a t-digest takes no infinite value".into()));
        }
        self.ends = ends;
        Ok(())
    }

    #[inline(always)]
    fn buffer_room(&self) -> usize {
        BUFFER * self.compression as usize - self.buffer.len()
    }

    fn regather(&mut self) {
        sort::sort(&mut self.buffer);
        self.buffer.iter_mut().for_each(|value| *value = order::to_float(*value).to_bits() as i64);
        self.centroids = cluster::gather(
            &self.centroids,
            bytemuck::cast_slice(&self.buffer),
            self.count,
            self.compression,
        );
        self.buffer.clear();
    }

    /// The centroids with the buffer among them.
    fn centroids(&self) -> Cow<'_, [Centroid]> {
        if self.buffer.is_empty() {
            return Cow::Borrowed(&self.centroids);
        }
        let mut copy = self.clone();
        copy.regather();
        Cow::Owned(copy.centroids)
    }
}

impl Budgeted for TDigest {
    fn memory(&self) -> usize {
        size_of::<Centroid>() * self.centroids.capacity() + size_of::<i64>() * self.buffer.capacity()
    }

    /// Lowers the compression until what it holds now fits, down to 10.
    fn set_memory(&mut self, bytes: usize) {
        while self.memory() > bytes && self.compression > *COMPRESSIONS.start() {
            self.compression = (self.compression / 2).max(*COMPRESSIONS.start());
            self.regather();
            self.centroids.shrink_to_fit();
            self.buffer.shrink_to_fit();
        }
    }

    fn is_exact(&self) -> bool {
        self.centroids().iter().all(|centroid| centroid.pure)
    }
}

impl Summary for TDigest {
    const KIND: &'static str = "t-digest";

    /// Values are not hashed, so this is always the default.
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = vec![
            ("keys", Fact::Count(self.centroids().len() as u64)),
            ("exact", Fact::Flag(self.is_exact())),
            ("values", Fact::Count(self.count)),
            ("compression", Fact::Count(self.compression.into())),
        ];
        facts.extend(["min", "max"].into_iter().zip(self.ends.map(Fact::Number)).filter(|_| self.count > 0));
        facts
    }

    /// The result keeps its own compression.
    fn merge(&mut self, other: &Self) -> Result<()> {
        if other.count == 0 {
            return Ok(());
        }
        self.admit(&other.ends, other.count)?;
        // A digest that stands in for its values answers as it did before.
        let is_copy = self.count == 0 && self.compression >= other.compression;
        self.count += other.count;
        self.centroids.extend_from_slice(&other.centroids());
        if !is_copy {
            self.centroids.sort_by(|a, b| a.mean.total_cmp(&b.mean));
            self.regather();
        }
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let (centroids, mut to) = (self.centroids(), Encoder::default());
        to.number(self.compression).word(self.ends[0].to_bits()).word(self.ends[1].to_bits());
        to.size(centroids.len());
        for centroid in &*centroids {
            to.word(centroid.mean.to_bits())
                .number(2 * u128::from(centroid.weight) + u128::from(centroid.pure));
        }
        file.section(CENTROIDS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        file.decode(CENTROIDS, |from| {
            let mut read = Self::empty(from.number()?);
            check(COMPRESSIONS.contains(&read.compression), "its compression is out of range")?;
            read.ends = [f64::from_bits(from.word()?), f64::from_bits(from.word()?)];
            let mut previous = read.ends[0];
            for _ in 0..from.count()? {
                let (mean, code): (_, u128) = (f64::from_bits(from.word()?), from.number()?);
                let room = (1 << COUNT_BITS) - u128::from(read.count);
                check((1..=room).contains(&(code / 2)), "a weight is out of range")?;
                check((previous..=read.ends[1]).contains(&mean), "its centroids are out of order")?;
                read.centroids.push(Centroid { mean, weight: (code / 2) as u64, pure: code % 2 == 1 });
                (read.count, previous) = (read.count + (code / 2) as u64, mean);
            }
            let fits = if read.count == 0 {
                read.ends == order::NO_ENDS
            } else {
                read.ends.iter().all(|end| end.is_finite())
            };
            check(fits, "its minimum and maximum do not match").map(|()| read)
        })
    }
}
