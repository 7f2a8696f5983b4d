//! The improved estimator of Ertl, "New cardinality estimation algorithms for HyperLogLog sketches".
//! It is one formula at every count, so it has no bias where the original changes method.

use super::MAX_RANK;
use crate::Estimate;
use crate::sketch::bounds::{Z, likely};

/// The square of the relative standard error times the number of registers: `3 ln 2 - 1`.
const VARIANCE: f64 = 1.0794;

/// The relative standard error at large counts. Few registers do a little worse than `1.04 / sqrt(m)`.
pub(super) fn standard_error(precision: u32) -> f64 {
    (VARIANCE / f64::from((1 << precision) - 3)).sqrt()
}

pub(super) fn estimate(registers: &[u8]) -> Estimate {
    let mut counts = [0.0; MAX_RANK as usize + 1];
    registers.iter().for_each(|&rank| counts[usize::from(rank)] += 1.0);
    let ([empty, middle @ .., full], len) = (counts, registers.len() as f64);
    if empty == len {
        return Estimate::exact(0.0);
    }
    let sum = middle.iter().rev().fold(len * tau(1.0 - full / len), |sum, count| (sum + count) / 2.0);
    let raw = len * len / (2.0 * std::f64::consts::LN_2 * (sum + len * sigma(empty / len)));
    // The bias of a reciprocal is its variance, which rises from that of linear counting.
    let value = raw / (1.0 + (VARIANCE + (0.5 - VARIANCE) * empty / len) / len);
    let factor = (Z * standard_error(registers.len().ilog2())).exp();
    let possible = |count: f64| count.clamp(len - empty, u64::MAX as f64);
    likely(possible(value), possible((value / factor).floor()), possible((value * factor).ceil()))
}

/// What the empty registers stand for, when they are the share `x` of all.
fn sigma(mut x: f64) -> f64 {
    (0..40).fold(x, |sum, step| {
        x *= x;
        sum + x * (1u64 << step) as f64
    })
}

/// What the full registers stand for, when they are the share `1 - x` of all.
fn tau(mut x: f64) -> f64 {
    let sum = (1..60).fold(1.0 - x, |sum, step| {
        x = x.sqrt();
        sum - (1.0 - x).powi(2) / (1u64 << step) as f64
    });
    sum / 3.0
}
