//! The size of a table, and how a fingerprint is split between a quotient and a slot.

use super::super::table::{MAX_QUOTIENTS, MAX_WIDTH};
use super::super::{LOAD, check_rate, unreachable_rate};
use super::counter::{LEAST, MIN_WIDTH};
use crate::bits::reduce;
use crate::{Error, Result};

/// The most bits in a value.
pub const MAX_VALUE_BITS: u32 = 32;
/// The most fingerprints.
const MAX_RANGE: u64 = 1 << 62;
/// The share of the quotients whose slots may be used. Counts take what [`LOAD`] leaves of it.
const MAX_LOAD: f64 = 0.95;
/// Slots on top of that, so that the smallest filter has room for a count.
const SPARE_SLOTS: u64 = 32;
/// The bits of a block that are not slots, for each slot.
const OVERHEAD: f64 = 2.25;

/// A fingerprint is a number below `range`. Divided by `remainders`, it gives a quotient and a remainder.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Shape {
    pub capacity: u64,
    pub range: u64,
    pub value_bits: u32,
    pub quotients: u64,
    pub width: u32,
    /// The base of a count's digits.
    pub base: u64,
    /// The most slots in use.
    pub slots: u64,
    remainders: u64,
    /// What divides by `remainders` in a multiplication and a shift.
    reciprocal: (u64, u32),
}

impl Shape {
    /// The smallest shape whose rate is at most `fpr` with `capacity` keys.
    pub fn for_rate(capacity: u64, fpr: f64, value_bits: u32) -> Result<Self> {
        check_rate(fpr)?;
        let least = least_quotients(capacity)?;
        // A thousandth to spare covers rounding.
        let needed = (capacity as f64 / fpr * 1.001).ceil();
        if needed > (MAX_RANGE / 4) as f64 {
            return Err(unreachable_rate(capacity, fpr));
        }
        let candidates = (MIN_WIDTH..62).filter_map(|bits| {
            let remainders = (1 << bits) - LEAST;
            let quotients = (needed as u64).div_ceil(remainders).max(least);
            let range = quotients.checked_mul(remainders).filter(|&range| range <= MAX_RANGE)?;
            Some((
                quotients as f64 * (f64::from(bits.saturating_add(value_bits)) + OVERHEAD),
                range,
                remainders,
            ))
        });
        let (_, range, remainders) =
            candidates.min_by(|a, b| a.0.total_cmp(&b.0)).ok_or_else(|| unreachable_rate(capacity, fpr))?;
        Self::new(capacity, range, remainders, value_bits)
    }

    /// The smallest shape for `capacity` keys with the same fingerprints.
    pub fn resized(&self, capacity: u64) -> Result<Self> {
        Self::fitted(capacity, least_quotients(capacity)?, self.range, self.value_bits)
    }

    /// The smallest shape for fingerprints below `range` with at least so many `quotients`.
    fn fitted(capacity: u64, quotients: u64, range: u64, value_bits: u32) -> Result<Self> {
        let most = range / quotients;
        if most < 2 {
            return Err(Error::Invalid(format!("its fingerprints are too short for {capacity} keys")));
        }
        // The slots may be a bit narrower if a few more quotients make up for it.
        let narrower = ((1 << (most + LEAST).ilog2()) - LEAST).max(2);
        let [wide, narrow] = [most, narrower].map(|most| Self::new(capacity, range, most, value_bits));
        let bits = |shape: &Self| shape.quotients as f64 * (f64::from(shape.width) + OVERHEAD);
        match (wide, narrow) {
            (Ok(wide), Ok(narrow)) if bits(&wide) < bits(&narrow) => Ok(wide),
            (_, narrow) => narrow,
        }
    }

    /// The smallest shape whose fingerprints are whole bits of the hash, at least `bits` of them, and
    /// can be extended. Besides `capacity` keys at the rate `fpr`, it has ample room for `slots`.
    pub fn extensible(capacity: u64, fpr: f64, bits: u32, slots: u64) -> Result<Self> {
        check_rate(fpr)?;
        let quotients = least_quotients(capacity)?.max(least_quotients(slots.max(1))?);
        // Slots of four bits or more leave a count enough digits.
        let needed = (capacity as f64 / fpr * 1.001).max(16.0 * quotients as f64);
        if needed > MAX_RANGE as f64 {
            return Err(unreachable_rate(capacity, fpr));
        }
        Self::fitted(capacity, quotients, (needed as u64).next_power_of_two().max(1 << bits), 0)?.extended()
    }

    /// The same shape, with half the values of a slot set aside for extensions.
    pub fn extended(self) -> Result<Self> {
        if !self.range.is_power_of_two() || self.width <= MIN_WIDTH {
            return Err(Error::Invalid("the size of the table is out of range".into()));
        }
        Ok(Self { base: (1 << (self.width - 1)) - LEAST, ..self })
    }

    pub fn new(capacity: u64, range: u64, remainders: u64, value_bits: u32) -> Result<Self> {
        if value_bits > MAX_VALUE_BITS {
            return Err(Error::Invalid(format!(
                "a value has at most {MAX_VALUE_BITS} bits, not {value_bits}"
            )));
        }
        let (least, quotients) = (least_quotients(capacity)?, range.div_ceil(remainders.max(1)));
        if range > MAX_RANGE
            || !(2..=range).contains(&remainders)
            || !(least..=MAX_QUOTIENTS).contains(&quotients)
        {
            return Err(Error::Invalid("the size of the table is out of range".into()));
        }
        let width = ((remainders + LEAST - 1).ilog2() + 1).max(MIN_WIDTH) + value_bits;
        if width > MAX_WIDTH {
            return Err(Error::Invalid(format!(
                "that false-positive rate leaves no room for values of {value_bits} bits in slots of {MAX_WIDTH}"
            )));
        }
        let shift = (remainders - 1).ilog2();
        let reciprocal = (((1 << (64 + shift)) - 1) / u128::from(remainders) + 1) as u64;
        let slots = (MAX_LOAD * quotients as f64) as u64 + SPARE_SLOTS;
        Ok(Self {
            capacity,
            range,
            value_bits,
            quotients,
            width,
            base: (1 << width) - LEAST,
            slots,
            remainders,
            reciprocal: (reciprocal, shift),
        })
    }

    pub fn remainders(&self) -> u64 {
        self.remainders
    }

    /// The quotient of a hash, and its item with the value 0.
    #[inline(always)]
    pub fn locate(&self, hash: u64) -> (usize, u64) {
        self.split(reduce(hash, self.range))
    }

    /// The quotient of a fingerprint, and its item with the value 0.
    #[inline(always)]
    pub fn split(&self, fingerprint: u64) -> (usize, u64) {
        let quotient = reduce(fingerprint, self.reciprocal.0) >> self.reciprocal.1;
        (quotient as usize, (fingerprint - quotient * self.remainders + LEAST) << self.value_bits)
    }

    /// The fingerprint and the value of an item, if it is one that [`split`](Self::split) can give.
    #[inline(always)]
    pub fn join(&self, quotient: usize, item: u64) -> Option<(u64, u64)> {
        let remainder = (item >> self.value_bits).checked_sub(LEAST).filter(|&it| it < self.remainders)?;
        let fingerprint = quotient as u64 * self.remainders + remainder;
        (fingerprint < self.range).then_some((fingerprint, item & self.max_value()))
    }

    #[inline(always)]
    pub fn max_value(&self) -> u64 {
        (1 << self.value_bits) - 1
    }
}

fn least_quotients(capacity: u64) -> Result<u64> {
    const MOST: u64 = MAX_QUOTIENTS / 4;
    if !(1..=MOST).contains(&capacity) {
        return Err(Error::Invalid(format!("the capacity must be from 1 to {MOST}, not {capacity}")));
    }
    Ok((capacity as f64 / LOAD).ceil() as u64)
}
