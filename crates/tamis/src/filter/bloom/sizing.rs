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
const MIN_FPR: f64 = 1e-9;
/// One bit for each key.
const MAX_LOAD: f64 = BITS as f64;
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
        if !(MIN_FPR..1.0).contains(&fpr) {
            return Err(Error::Invalid(format!(
                "a Bloom filter's false-positive rate must be at least {MIN_FPR:e} and below 1, not {fpr:?}"
            )));
        }
        let keys = planned_keys(capacity)?;
        let shapes = LANES.map(|lanes| {
            let load = highest_load(lanes, |block| block.fpr <= fpr);
            ((keys / Expected::at(load, lanes).counted).ceil(), lanes)
        });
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
        let keys = planned_keys(capacity)?;
        let blocks = (capacity as f64 * bits_per_key / f64::from(BITS)).ceil();
        let (fpr, lanes) = least(LANES.map(|lanes| {
            let load = highest_load(lanes, |block| block.counted <= keys / blocks);
            (Expected::at(load, lanes).fpr, lanes)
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

/// How many keys were probably counted into `blocks` in which `ones` bits are set.
pub(super) fn keys_behind(ones: u64, blocks: usize, lanes: u32) -> u64 {
    let fill = ones as f64 / (blocks as f64 * f64::from(BITS));
    let load = highest_load(lanes, |block| block.fill <= fill);
    (Expected::at(load, lanes).counted * blocks as f64).round() as u64
}

/// The chance that a new key has the very pattern of one of the `load` keys in its block.
pub(super) fn same_pattern_rate(load: f64) -> f64 {
    load / PATTERNS
}

fn planned_keys(capacity: u64) -> Result<f64> {
    if capacity == 0 {
        return Err(Error::Invalid("a filter's capacity must be at least 1".into()));
    }
    Ok(capacity as f64 + margin(capacity) as f64)
}

fn checked_blocks(blocks: f64, capacity: u64) -> Result<usize> {
    usize::try_from(blocks as u64).ok().filter(|&blocks| blocks as u64 <= MAX_BLOCKS).ok_or_else(|| {
        Error::Invalid(format!("a Bloom filter for {capacity} keys would be over the limit of 256 GiB"))
    })
}

/// The choice of lanes with the lowest cost; of equals, the one with the most lanes.
fn least(costs: [(f64, u32); LANES.len()]) -> (f64, u32) {
    costs.into_iter().rev().min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are lanes")
}

/// The highest mean number of keys in a block at which `fits` still holds.
fn highest_load(lanes: u32, fits: impl Fn(Expected) -> bool) -> f64 {
    let (mut low, mut high) = (0.0, MAX_LOAD);
    for _ in 0..40 {
        let middle = (low + high) / 2.0;
        *if fits(Expected::at(middle, lanes)) { &mut low } else { &mut high } = middle;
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
    fn at(load: f64, lanes: u32) -> Self {
        let stays_clear = 1.0 - f64::from(lanes) / f64::from(BITS);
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
