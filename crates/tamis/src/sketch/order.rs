//! What every summary of sorted values needs: an order for floats, and the nearest rank.

use crate::{Error, Result};

/// Its own inverse.
#[inline(always)]
fn flip(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

/// An integer that sorts as `value` does, and faster. -0 is 0, and a NaN lies beyond an infinity.
#[inline(always)]
pub(super) fn to_integer(value: f64) -> i64 {
    flip((value + 0.0).to_bits() as i64)
}

#[inline(always)]
pub(super) fn to_float(integer: i64) -> f64 {
    f64::from_bits(flip(integer) as u64)
}

/// The least and the greatest of no values.
pub(super) const NO_ENDS: [f64; 2] = [f64::INFINITY, f64::NEG_INFINITY];

/// A least and a greatest value that also take in `values`, unless one of those is NaN.
#[inline(always)]
pub(super) fn widen(ends: [f64; 2], values: &[f64]) -> Result<[f64; 2]> {
    // As integers, so that the loop vectorises.
    let take = |[min, max]: [i64; 2], &value| [min.min(to_integer(value)), max.max(to_integer(value))];
    let ends = values.iter().fold(ends.map(to_integer), take).map(to_float);
    if ends[0].is_nan() || ends[1].is_nan() {
        return Err(Error::Invalid("NaN has no place among sorted values".into()));
    }
    Ok(ends)
}

/// The position ceil(q x `count`), from 1 to `count`.
pub(super) fn position(q: f64, count: u128) -> Result<u128> {
    if !(0.0..=1.0).contains(&q) {
        return Err(Error::Invalid(format!("a quantile is between 0 and 1, and {q} is not")));
    }
    if count == 0 {
        return Err(no_values());
    }
    // As a float 0.07 x 100 is a little above 7, and the seventh value is meant.
    let position = q * count as f64;
    let whole = (position - position.round()).abs() <= position * f64::EPSILON;
    let position = if whole { position.round() } else { position.ceil() } as u128;
    Ok(if q == 1.0 { count } else { position.clamp(1, count) })
}

pub(super) fn no_values() -> Error {
    Error::Invalid("there are no values to take a quantile of".into())
}

/// `count + more`, unless that is above `2^limit`.
#[inline(always)]
pub(super) fn total(count: u64, more: u64, limit: u32) -> Result<u64> {
    let total = count.checked_add(more).filter(|&total| total <= 1 << limit);
    total.ok_or_else(|| Error::Invalid(format!("together they hold more than 2^{limit} values")))
}
