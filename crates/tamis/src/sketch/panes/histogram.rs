//! The number of recent events, in buckets that grow with their age (Datar, Gionis, Indyk and Motwani).

use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Certainty, Error, Estimate, Fact, Facts, Hashing, Result, Summary};

const BUCKETS: Tag = *b"bkts";

/// So many events, at times from `first` to `last`.
#[derive(Clone, Copy, Debug)]
struct Bucket {
    first: i64,
    last: i64,
    count: u64,
}

/// Counts the events of the latest `length` units of time, in `O(log(count) / error)` buckets.
///
/// Its bounds are certain. While events come in order of time, the value is within `error` of the truth;
/// late events and merges can widen that, and the bounds show it. To count among the last N events, use an
/// event's number as its time.
///
/// ```
/// use tamis::sketch::ExponentialHistogram;
///
/// let mut recent = ExponentialHistogram::new(1000, 0.01)?;
/// (0..5000).try_for_each(|time| recent.add(time, 1))?;
/// let count = recent.estimate(4999);
/// assert!(count.lower <= 1000.0 && 1000.0 <= count.upper && (count.value - 1000.0).abs() <= 10.0);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct ExponentialHistogram {
    hashing: Hashing,
    length: u64,
    error: f64,
    now: i64,
    buckets: Vec<Bucket>,
    /// The events in all buckets.
    total: u64,
    /// The number of buckets at which they are next joined.
    crowd: usize,
}

impl ExponentialHistogram {
    /// No events yet.
    pub fn new(length: u64, error: f64) -> Result<Self> {
        if length == 0 || !(error > 0.0 && error < 1.0) {
            return Err(Error::Invalid("the length must be above 0, and the error between 0 and 1".into()));
        }
        let (hashing, buckets) = Default::default();
        Ok(Self { hashing, length, error, now: i64::MIN, buckets, total: 0, crowd: 64 })
    }

    /// Notes `count` events at `time`. It fails only if the window would hold 2^64 of them.
    pub fn add(&mut self, time: i64, count: u64) -> Result<()> {
        if self.buckets.len() >= self.crowd || self.total.checked_add(count).is_none() {
            self.compact(time);
        }
        self.total = self.total.checked_add(count).ok_or_else(too_many)?;
        self.now = self.now.max(time);
        self.buckets.extend((count > 0).then_some(Bucket { first: time, last: time, count }));
        Ok(())
    }

    /// The events of the `length` units up to `now`, or up to the latest event if that is later.
    pub fn estimate(&self, now: i64) -> Estimate {
        let (mut lower, mut upper) = (0, 0);
        for bucket in self.buckets.iter().filter(|bucket| self.covers(now, bucket.last)) {
            lower += if self.covers(now, bucket.first) { bucket.count } else { 1 };
            upper += bucket.count;
        }
        let certainty = if lower == upper { Certainty::Exact } else { Certainty::Certain };
        Estimate::new(lower.midpoint(upper) as f64, lower as f64, upper as f64, certainty)
    }

    fn covers(&self, now: i64, time: i64) -> bool {
        now.max(self.now).abs_diff(time) < self.length
    }

    /// Drops the buckets that have left the window, and joins neighbours that are small beside all later ones.
    fn compact(&mut self, now: i64) {
        let mut old = std::mem::take(&mut self.buckets);
        old.retain(|bucket| self.covers(now, bucket.last));
        old.sort_by_key(|bucket| bucket.last);
        self.total = 0;
        for bucket in old.into_iter().rev() {
            let is_small = |later: &Bucket| {
                (later.count + bucket.count) as f64 <= 2.0 * self.error * (self.total - later.count) as f64
            };
            match self.buckets.last_mut() {
                Some(later)
                    if is_small(later) || (later.first, later.last) == (bucket.first, bucket.last) =>
                {
                    (later.first, later.count) = (later.first.min(bucket.first), later.count + bucket.count);
                }
                _ => self.buckets.push(bucket),
            }
            self.total += bucket.count;
        }
        self.buckets.reverse();
        self.crowd = 64 + 2 * self.buckets.len();
    }
}

fn too_many() -> Error {
    Error::Invalid("a window cannot count 2^64 events".into())
}

impl Summary for ExponentialHistogram {
    const KIND: &'static str = "exponential-histogram";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.estimate(self.now).value as u64)),
            ("length", Fact::Count(self.length)),
            ("error", Fact::Number(self.error)),
        ]
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        if self.length != other.length {
            let (ours, theirs) = (self.length, other.length);
            return Err(Error::Mismatch(format!("their lengths differ ({ours} and {theirs})")));
        }
        self.total = self.total.checked_add(other.total).ok_or_else(too_many)?;
        (self.now, self.error) = (self.now.max(other.now), self.error.max(other.error));
        self.buckets.extend(&other.buckets);
        self.compact(self.now);
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.number(self.length).word(self.error.to_bits()).signed(self.now).size(self.buckets.len());
        for bucket in &self.buckets {
            to.signed(bucket.first).signed(bucket.last).number(bucket.count);
        }
        file.section(BUCKETS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        file.decode(BUCKETS, |from| {
            let mut read = Self::new(from.number()?, f64::from_bits(from.word()?))?;
            read.now = from.signed()?;
            for _ in 0..from.count()? {
                let bucket = Bucket { first: from.signed()?, last: from.signed()?, count: from.number()? };
                let is_sound = bucket.first <= bucket.last && bucket.last <= read.now && bucket.count > 0;
                check(is_sound, "a bucket is out of range")?;
                read.total = read.total.checked_add(bucket.count).ok_or_else(too_many)?;
                read.buckets.push(bucket);
            }
            Ok(read)
        })
    }
}
