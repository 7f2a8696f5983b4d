//! How many blocks and lanes a capacity and a rate call for.
//!
//! The number of keys in a block is Poisson, and crowded blocks make most of the errors, so the
//! classic formula would undersize. Only arithmetic that IEEE 754 defines to the bit is used: every
//! platform must arrive at the same shape, or their filters would not merge.

use super::block::BITS;
use super::kernel::LANES;
use crate::{Error, Result};

/// Beyond this, the bits that choose a block would overlap those that choose the pattern.
pub(super) const MAX_BLOCKS: u64 = 1 << 32;
/// There are 2^32 patterns. Near this rate, keys that share a whole pattern make most errors.
pub(super) const MIN_FPR: f64 = 1e-9;
const PATTERNS: f64 = (1u64 << 32) as f64;

/// The size of a filter, and the rate that it keeps to when full.
#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub blocks: usize,
    pub lanes: u32,
    pub fpr: f64,
}

impl Shape {
    /// The smallest shape that holds `capacity` keys at the rate `fpr`.
    pub fn for_rate(capacity: u64, fpr: f64) -> Result<Self> {
        check_request(capacity, fpr)?;
        let shapes = LANES.map(|lanes| (Geometry::line(lanes).blocks_for(capacity, fpr), lanes));
        let (blocks, lanes) = least(shapes);
        Ok(Self { blocks: checked_blocks(blocks, capacity)?, lanes, fpr })
    }

    /// The most accurate shape that spends `bits_per_key` on each of `capacity` keys.
    pub fn for_bits(capacity: u64, bits_per_key: f64) -> Result<Self> {
        if !(2.0..=512.0).contains(&bits_per_key) {
            return Err(Error::Invalid(format!(
                "a Bloom filter takes from 2 to 512 bits per key, not {bits_per_key:?}"
            )));
        }
        check_capacity(capacity)?;
        let keys = planned_keys(capacity);
        let blocks = (capacity as f64 * bits_per_key / f64::from(BITS)).ceil();
        let (fpr, lanes) =
            least(LANES.map(|lanes| {
                (Geometry::line(lanes).fullest(|block| block.counted <= keys / blocks).fpr, lanes)
            }));
        Ok(Self { blocks: checked_blocks(blocks, capacity)?, lanes, fpr })
    }
}

/// The room that a filter has beyond its capacity.
///
/// It keeps the rate of a single filter, and not only the average, within the promise. It is also
/// at least six standard errors of the count that is estimated after a merge.
pub(super) fn margin(capacity: u64) -> u64 {
    3 * capacity.isqrt()
}

/// The bits of a block, and the lanes among which they are divided.
#[derive(Clone, Copy, Debug)]
pub(super) struct Geometry {
    pub bits: u32,
    pub lanes: u32,
}

impl Geometry {
    /// A cache line.
    pub fn line(lanes: u32) -> Self {
        Self { bits: BITS, lanes }
    }

    /// The fewest blocks that hold `capacity` keys at the rate `fpr`.
    pub fn blocks_for(self, capacity: u64, fpr: f64) -> f64 {
        (planned_keys(capacity) / self.fullest(|block| block.fpr <= fpr).counted).ceil()
    }

    /// The highest capacity for which `blocks` are enough at the rate `fpr`.
    pub fn capacity_of(self, blocks: usize, fpr: f64) -> u64 {
        let keys = self.fullest(|block| block.fpr <= fpr).counted * blocks as f64;
        highest(keys, |capacity| planned_keys(capacity as u64) <= keys) as u64
    }

    /// How many keys were probably counted into `blocks` in which `ones` bits are set.
    pub fn keys_behind(self, ones: u64, blocks: usize) -> u64 {
        let fill = ones as f64 / (blocks as f64 * f64::from(self.bits));
        (self.fullest(|block| block.fill <= fill).counted * blocks as f64).round() as u64
    }

    /// The mean block at the highest load, up to a key for each bit, at which `fits` still holds.
    fn fullest(self, fits: impl Fn(Expected) -> bool) -> Expected {
        Expected::at(highest_in(40, self.bits.into(), |load| fits(Expected::at(load, self))), self)
    }
}

/// The false-positive rate of a filter with `keys` keys, given the chance that each block matches.
pub(super) fn mean_rate(matches: impl ExactSizeIterator<Item = f64>, keys: u64) -> f64 {
    let blocks = matches.len() as f64;
    ((matches.sum::<f64>() + same_pattern_rate(keys as f64)) / blocks).min(1.0)
}

/// The chance that a new key has the very pattern of one of the `load` keys in its block.
fn same_pattern_rate(load: f64) -> f64 {
    load / PATTERNS
}

/// Fails unless a Bloom filter can have this capacity and this rate.
pub(super) fn check_request(capacity: u64, fpr: f64) -> Result<()> {
    if !(MIN_FPR..1.0).contains(&fpr) {
        return Err(Error::Invalid(format!(
            "a Bloom filter's false-positive rate must be at least {MIN_FPR:e} and below 1, not {fpr:?}"
        )));
    }
    check_capacity(capacity)
}

fn check_capacity(capacity: u64) -> Result<()> {
    if capacity == 0 {
        return Err(Error::Invalid("a filter's capacity must be at least 1".into()));
    }
    Ok(())
}

fn planned_keys(capacity: u64) -> f64 {
    capacity as f64 + margin(capacity) as f64
}

pub(super) fn checked_blocks(blocks: f64, capacity: u64) -> Result<usize> {
    usize::try_from(blocks as u64).ok().filter(|&blocks| blocks as u64 <= MAX_BLOCKS).ok_or_else(|| {
        Error::Invalid(format!("a Bloom filter for {capacity} keys would be over the limit of 256 GiB"))
    })
}

/// The choice of lanes with the lowest cost; of equals, the one with the most lanes.
fn least(costs: [(f64, u32); LANES.len()]) -> (f64, u32) {
    costs.into_iter().rev().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are lanes")
}

/// The highest number below `end` at which `fits` still holds.
pub(crate) fn highest(end: f64, fits: impl Fn(f64) -> bool) -> f64 {
    highest_in(52, end, fits)
}

fn highest_in(halvings: u32, end: f64, fits: impl Fn(f64) -> bool) -> f64 {
    let (mut low, mut high) = (0.0, end);
    for _ in 0..halvings {
        let middle = (low + high) / 2.0;
        *if fits(middle) { &mut low } else { &mut high } = middle;
    }
    low
}

/// Averages over the blocks of a filter.
struct Expected {
    /// The false-positive rate.
    fpr: f64,
    /// The share of bits that are set.
    fill: f64,
    /// The keys in a block that set a bit. The others were false positives, and went uncounted.
    counted: f64,
}

impl Expected {
    fn at(load: f64, Geometry { bits, lanes }: Geometry) -> Self {
        let stays_clear = 1.0 - f64::from(lanes) / f64::from(bits);
        let mut sum = Self { fpr: 0.0, fill: 0.0, counted: 0.0 };
        // The state of a block with `keys` keys, and its Poisson weight times e^load.
        let (mut clear, mut counted, mut weight, mut total) = (1.0, 0.0, 1.0, 0.0);
        for keys in 0..(load + 8.0 * load.sqrt()) as u32 + 40 {
            let fpr = (0..lanes.ilog2()).fold(1.0 - clear, |power: f64, _| power * power);
            sum.fpr += weight * fpr;
            sum.fill += weight * (1.0 - clear);
            sum.counted += weight * counted;
            total += weight;
            clear *= stays_clear;
            counted += 1.0 - fpr;
            weight *= load / f64::from(keys + 1);
        }
        let fpr = sum.fpr / total + same_pattern_rate(load);
        Self { fpr, fill: sum.fill / total, counted: sum.counted / total }
    }
}
