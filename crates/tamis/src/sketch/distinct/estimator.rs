//! Two ways from registers to a count, each with bounds at 99% confidence.

use super::register::{LEVELS, Register, TOTAL_WEIGHT, level_of, weight};
use crate::sketch::bounds::{CONFIDENCE, Z};
use crate::{Certainty, Estimate};

/// The relative standard error times the root of the number of registers, and the relative bias
/// times that number: the paper's formulas for maximum likelihood, at t = 2 and d = 24.
const ERROR: f64 = 0.3438;
const BIAS: f64 = 0.0913;
/// There are no more hashes than this.
const MAX_COUNT: f64 = u64::MAX as f64;

/// The relative standard error of [`from_registers`] at large counts. At small ones it is lower.
pub(super) fn standard_error(precision: u32) -> f64 {
    ERROR / f64::from(1u32 << precision).sqrt()
}

/// The count under which `registers` are most likely.
pub(super) fn from_registers(registers: &[Register]) -> Estimate {
    let mut seen = [0u64; LEVELS];
    registers.iter().flat_map(|register| register.seen()).for_each(|value| seen[level_of(value)] += 1);
    let open: u64 = registers.iter().map(|register| register.open_weight()).sum();
    let len = registers.len() as f64;
    let value = len * most_likely_load(&seen, share(open)) / (1.0 + BIAS / len);
    let factor = (Z * standard_error(registers.len().ilog2())).exp();
    bounded(value, value / factor, value * factor, seen.iter().sum())
}

fn share(weight: u64) -> f64 {
    weight as f64 / TOTAL_WEIGHT as f64
}

/// The keys per register, `x`, at which the sum over seen values of `p / (e^(px) - 1)` is `open`,
/// where `p` is a value's probability.
fn most_likely_load(seen: &[u64; LEVELS], open: f64) -> f64 {
    let levels = || {
        let counts = seen.iter().enumerate().filter(|(_, count)| **count > 0);
        counts.map(|(level, &count)| (count as f64, share(weight(level))))
    };
    if open == 0.0 {
        return MAX_COUNT;
    }
    // The sum is convex and falls, and this start is below the root, so Newton's steps only rise.
    let mut load = seen.iter().sum::<u64>() as f64 / (open + levels().map(|(n, p)| n * p / 2.0).sum::<f64>());
    for _ in 0..100 {
        let (excess, slope) = levels().fold((-open, 0.0), |(excess, slope), (count, p)| {
            let odds = (p * load).exp_m1().recip();
            (excess + count * p * odds, slope + count * p * p * odds * (1.0 + odds))
        });
        if slope == 0.0 || excess / slope <= load * 1e-12 {
            break;
        }
        load += excess / slope;
    }
    load
}

/// The martingale estimate: each change of a register stands for `1 / q` keys, where `q` was the
/// chance that a new key would make one. Its error is 11% lower, but it depends on the order of the
/// keys and does not survive a merge.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Running {
    pub value: f64,
    pub variance: f64,
    /// The keys that were counted exactly, and one for each change since.
    pub certain: u64,
}

impl Running {
    pub fn starting_at(count: u64) -> Self {
        Self { value: count as f64, variance: 0.0, certain: count }
    }

    /// Records a change that one new key in `rarity` would have made.
    #[inline(always)]
    pub fn record(&mut self, rarity: f64) {
        self.value += rarity;
        self.variance += rarity * (rarity - 1.0);
        self.certain = self.certain.saturating_add(1);
    }

    /// Whether it could have come from [`record`](Self::record).
    pub fn is_sound(&self) -> bool {
        self.value.is_finite() && self.value >= 0.0 && self.variance.is_finite() && self.variance >= 0.0
    }

    pub fn estimate(&self, rarity: f64) -> Estimate {
        // Keys may have come since the last change, and the variance grows with the true count.
        // The upper bound is that of a score interval, which allows for both.
        let reach = Z * (rarity - 1.0) / 2.0;
        let upper = self.value + Z * (reach + (self.variance + reach * reach).sqrt());
        bounded(self.value, self.value - Z * self.variance.sqrt(), upper, self.certain)
    }
}

fn bounded(value: f64, lower: f64, upper: f64, certain: u64) -> Estimate {
    let possible = |count: f64| count.clamp(certain as f64, MAX_COUNT);
    // Two keys can fall on one value of one register, so there is always room for one more.
    let upper = upper.ceil().max(certain as f64 + f64::from(certain > 0));
    Estimate::new(
        possible(value),
        possible(lower.floor()),
        possible(upper),
        Certainty::Confidence(CONFIDENCE),
    )
}
