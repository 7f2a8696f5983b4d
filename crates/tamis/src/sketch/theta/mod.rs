//! How large is the overlap: the `k` smallest hashes of a set, which are a fair sample of it.
//!
//! Two such samples agree on every key below the lower of their thresholds, so a set operation on
//! them is a sample of the operation on the sets. From Dasgupta, Lang, Rhodes and Thaler, "A
//! Framework for Estimating Stream Expression Cardinalities". The table runs past `k` between trims,
//! but answers and files use the `k` smallest alone, so they do not depend on the order of the keys.

mod sample;

use self::sample::Sample;
use super::{Budgeted, bounds, sift};
use crate::batch::CHUNK;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::table::Table;
use crate::{Error, Estimate, Fact, Facts, Hashing, Key, Result, Summary};

const SAMPLE: Tag = *b"thet";
/// The table has two slots for each hash that is kept.
const BYTES_PER_HASH: usize = 16;
const SIZES: std::ops::RangeInclusive<usize> = 16..=1 << 22;

/// A set that can be joined with, intersected with and subtracted from others, and then counted.
///
/// It is exact up to its size `k`. Beyond, a result that keeps `r` hashes has a relative standard
/// error near `1 / sqrt(r)`, and bounds that hold 99% of the time.
///
/// ```
/// use tamis::sketch::Theta;
///
/// let (mut monday, mut tuesday) = (Theta::new(), Theta::new());
/// (0..100_000).for_each(|user| monday.add(user));
/// (60_000..200_000).for_each(|user| tuesday.add(user));
/// let both = monday.intersection(&tuesday)?.estimate();
/// assert!(both.lower <= 40_000.0 && 40_000.0 <= both.upper);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Theta {
    /// Every hash of the set up to `top`.
    hashes: Table<()>,
    top: u64,
    size: usize,
    hashing: Hashing,
}

impl Default for Theta {
    fn default() -> Self {
        Self::holding(Sample::empty(), 4096, Hashing::default())
    }
}

impl Theta {
    /// A set in 64 KiB: exact up to 4,096 keys, then with a standard error of 1.6%.
    pub fn new() -> Self {
        Self::default()
    }

    /// A set that keeps `size` hashes, from 16 to 4,194,304, in 16 bytes each.
    pub fn with_size(size: usize) -> Result<Self> {
        if !SIZES.contains(&size) {
            let (least, most) = SIZES.into_inner();
            return Err(Error::Invalid(format!("a theta sketch keeps {least} to {most} hashes, not {size}")));
        }
        Ok(Self::holding(Sample::empty(), size, Hashing::default()))
    }

    /// The smallest set whose count has a relative standard error of at most `error`.
    pub fn with_error(error: f64) -> Result<Self> {
        if !(0.0005..1.0).contains(&error) {
            return Err(Error::Invalid(format!(
                "the error of a theta sketch must be at least 0.0005 and below 1, not {error:?}"
            )));
        }
        Self::with_size((error.powi(-2).ceil() as usize + 1).max(*SIZES.start()))
    }

    /// The same empty set under another seed or secret.
    ///
    /// # Panics
    /// If it has already seen keys.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        assert!(self.sample().is_of_nothing(), "the hashing of a set is chosen before its first key");
        Self { hashing, ..self }
    }

    /// Adds `key` to the set, which may be the result of an operation.
    #[inline(always)]
    pub fn add(&mut self, key: impl Key) {
        self.add_hash(self.hashing.hash(key));
    }

    /// Adds each key, faster than one by one.
    pub fn add_many<K: Key>(&mut self, keys: &[K]) {
        self.hashing.in_chunks(keys, |hashes| self.add_hashes(hashes));
    }

    /// Adds the key that has this hash under [`hashing`](Summary::hashing).
    #[inline(always)]
    pub fn add_hash(&mut self, hash: u64) {
        while hash <= self.top && self.hashes.entry(hash).is_none() {
            self.trim();
        }
    }

    /// Adds each hash, faster than one by one.
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        let mut low = [0; CHUNK];
        for mut hashes in hashes.chunks(CHUNK) {
            if self.top < u64::MAX {
                let mut len = 0;
                sift::each_up_to(self.top, hashes, |hash| {
                    low[len % CHUNK] = hash;
                    len += 1;
                });
                hashes = &low[..len];
            }
            self.hashes.insert_all(hashes).iter().for_each(|&hash| self.add_hash(hash));
        }
    }

    /// The number of keys: exact, or with bounds that hold 99% of the time.
    pub fn estimate(&self) -> Estimate {
        self.sample().estimate()
    }

    /// The keys in either set. It has the smaller of their sizes.
    pub fn union(&self, other: &Self) -> Result<Self> {
        let mut union = self.clone();
        union.merge(other).map(|()| union)
    }

    /// The keys in both sets.
    pub fn intersection(&self, other: &Self) -> Result<Self> {
        self.select(other, true)
    }

    /// The keys of this set that are not in `other`.
    pub fn difference(&self, other: &Self) -> Result<Self> {
        self.select(other, false)
    }

    /// The keys in both sets as a share of those in either. For two empty sets it is 1.
    pub fn jaccard(&self, other: &Self) -> Result<Estimate> {
        self.hashing.check_same(&other.hashing)?;
        let (ours, theirs) = (self.sample(), other.sample());
        let top = ours.top.min(theirs.top);
        let (ours, theirs) = (ours.up_to(top), theirs.up_to(top));
        let both = ours.hashes.iter().filter(|&&hash| other.hashes.get(hash).is_some()).count() as u64;
        let either = (ours.hashes.len() + theirs.hashes.len()) as u64 - both;
        let share = if either == 0 { 1.0 } else { both as f64 / either as f64 };
        let (lower, upper) = bounds::proportion(both, either);
        Ok(if top == u64::MAX { Estimate::exact(share) } else { bounds::likely(share, lower, upper) })
    }

    /// The most hashes that it keeps, `k`.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The keys of this set that are, or are not, in `other`.
    fn select(&self, other: &Self, shared: bool) -> Result<Self> {
        self.hashing.check_same(&other.hashing)?;
        let (ours, theirs) = (self.sample(), other.sample());
        let mut result = Sample::empty();
        if !(ours.is_of_nothing() || shared && theirs.is_of_nothing()) {
            result = ours.up_to(theirs.top);
            result.hashes.retain(|&hash| other.hashes.get(hash).is_some() == shared);
        }
        Ok(Self::holding(result, self.size, self.hashing))
    }

    fn holding(sample: Sample, size: usize, hashing: Hashing) -> Self {
        let mut set =
            Self { hashes: Table::with_limit(size * BYTES_PER_HASH), top: sample.top, size, hashing };
        set.add_hashes(&sample.hashes);
        set
    }

    fn sample(&self) -> Sample {
        Sample { hashes: self.hashes.to_vec(), top: self.top }.smallest(self.size)
    }

    #[cold]
    fn trim(&mut self) {
        let Sample { hashes, top } = self.sample();
        self.top = top;
        self.hashes.clear();
        for hash in hashes {
            self.hashes.entry(hash);
        }
    }
}

impl Budgeted for Theta {
    fn memory(&self) -> usize {
        self.hashes.memory()
    }

    /// Sets its size to a hash for every 16 bytes.
    fn set_memory(&mut self, bytes: usize) {
        let size = (bytes / BYTES_PER_HASH).clamp(*SIZES.start(), *SIZES.end());
        if size != self.size {
            *self = Self::holding(self.sample().smallest(size), size, self.hashing);
        }
    }

    fn is_exact(&self) -> bool {
        self.top == u64::MAX && self.hashes.len() <= self.size
    }
}

impl Summary for Theta {
    const KIND: &'static str = "theta";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let sample = self.sample();
        let mut facts = sample.estimate().count_facts();
        facts.extend([
            ("size", Fact::Count(self.size as u64)),
            ("retained", Fact::Count(sample.hashes.len() as u64)),
            ("theta", Fact::Number(sample.theta())),
        ]);
        facts
    }

    /// The union, at the smaller of the two sizes.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        let theirs = other.sample();
        *self = Self::holding(self.sample().up_to(theirs.top), self.size.min(other.size), self.hashing);
        self.add_hashes(&theirs.hashes);
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        self.sample().encode(to.size(self.size));
        file.section(SAMPLE, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(SAMPLE, |from| {
            let (size, sample) = (from.number()?, Sample::decode(from)?);
            check(SIZES.contains(&size) && sample.hashes.len() <= size, "its size is out of range")?;
            Ok(Self::holding(sample, size, hashing))
        })
    }
}
