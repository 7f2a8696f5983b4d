//! The width of a tag and the number of buckets that a capacity and a rate call for.
//!
//! A stored tag answers for two pairs of bucket and tag, so `n` of them give a false-positive rate
//! of at most `2 n / (buckets * tags)`. A filter never stores more tags than its capacity.

use super::place::Grid;
use super::{cuckoo, morton, vector};
use crate::{Error, Result};

/// The share of the rate asked for that a full filter may use.
const SPENT: f64 = 0.98;
/// With more pairs of bucket and tag, a 64-bit hash would cover them unevenly.
const MAX_PAIRS: u64 = 1 << 60;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Family {
    Cuckoo,
    Vector,
    Morton,
}

/// What a layout offers at one width of tag.
pub(super) struct Bucket {
    pub bits: u32,
    pub slots: u32,
    pub least_tag: u32,
    pub tags: u32,
    /// Bytes after the last bucket.
    pub padding: u32,
}

impl Family {
    pub fn name(self) -> &'static str {
        match self {
            Self::Cuckoo => "cuckoo",
            Self::Vector => "vector quotient",
            Self::Morton => "Morton",
        }
    }

    fn bucket(self, tag_bits: u32) -> Option<Bucket> {
        match (self, tag_bits) {
            (Self::Cuckoo, 7..=32) => Some(cuckoo::bucket(tag_bits)),
            (Self::Vector, 8 | 16) => Some(vector::bucket(tag_bits)),
            (Self::Morton, 8 | 16) => Some(morton::bucket(tag_bits)),
            _ => None,
        }
    }

    /// The share of slots in use at capacity.
    fn load(self) -> f64 {
        if self == Self::Cuckoo { 0.94 } else { 0.95 }
    }

    /// Below the rate of the widest tags, only empty slots lower it. This is where that gets absurd.
    fn min_fpr(self) -> f64 {
        if self == Self::Cuckoo { 1e-9 } else { 1e-5 }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Shape {
    pub family: Family,
    pub tag_bits: u32,
    pub grid: Grid,
    pub slots: u64,
    pub bytes: usize,
}

impl Shape {
    /// `None` if the family has no such table.
    pub fn new(family: Family, tag_bits: u32, buckets: u64) -> Option<Self> {
        let Bucket { bits, slots, least_tag, tags, padding } = family.bucket(tag_bits)?;
        let grid = Grid { buckets: buckets.try_into().ok()?, least_tag, tags };
        let bytes = ((buckets * u64::from(bits)).div_ceil(8) + u64::from(padding)).try_into().ok()?;
        let shape = Self { family, tag_bits, grid, slots: buckets * u64::from(slots), bytes };
        (1..=MAX_PAIRS).contains(&(buckets * u64::from(tags))).then_some(shape)
    }

    /// The smallest shape that holds `capacity` keys at the rate `fpr`.
    pub fn for_rate(family: Family, capacity: u64, fpr: f64) -> Result<Self> {
        let (name, min_fpr) = (family.name(), family.min_fpr());
        if !(min_fpr..1.0).contains(&fpr) {
            return Err(Error::Invalid(format!(
                "a {name} filter's false-positive rate must be at least {min_fpr:e} and below 1, not {fpr:?}"
            )));
        }
        if capacity == 0 {
            return Err(Error::Invalid("a filter's capacity must be at least 1".into()));
        }
        // Small tables fill less evenly.
        let slots = capacity as f64 / family.load() + capacity.isqrt() as f64;
        let shapes = (1..=32).rev().filter_map(|tag_bits| {
            let bucket = family.bucket(tag_bits)?;
            let for_rate = 2.0 * capacity as f64 / (SPENT * fpr * f64::from(bucket.tags));
            Self::new(family, tag_bits, for_rate.max(slots / f64::from(bucket.slots)).ceil() as u64)
        });
        shapes.min_by_key(|shape| shape.bytes).ok_or_else(|| {
            Error::Invalid(format!(
                "a {name} filter cannot hold {capacity} keys at a rate of {fpr:?}: too many"
            ))
        })
    }

    /// The most that the false-positive rate can be with this many tags stored.
    pub fn rate(&self, tags: u64) -> f64 {
        2.0 * tags as f64 * self.grid.share()
    }
}

impl std::fmt::Display for Shape {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} slots of {} bits", self.slots, self.tag_bits)
    }
}
