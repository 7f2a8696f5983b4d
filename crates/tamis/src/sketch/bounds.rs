//! Confidence intervals that several sketches share. All hold 99% of the time.
//!
//! The binomial ones rest on Zubkov and Serov, "A complete proof of universal inequalities for the
//! distribution function of the binomial law": the chance of at most `k` successes lies between the
//! normal tails at the [`deviation`]s of `k` and of `k + 1`. So they hold at any size, and are wider
//! than the exact intervals by less than one success.

use std::ops::RangeInclusive;

use crate::{Certainty, Error, Estimate, Result};

pub(crate) const CONFIDENCE: f64 = 0.99;
/// The normal quantile that leaves half a percent on each side.
pub(crate) const Z: f64 = 2.5758;

/// A figure whose bounds hold 99% of the time.
pub(crate) fn likely(value: f64, lower: f64, upper: f64) -> Estimate {
    Estimate::new(value, lower.min(value), upper.max(value), Certainty::Confidence(CONFIDENCE))
}

/// The first of `precisions` at which a sketch's error is at most `error`.
pub(crate) fn precision_for(
    error: f64,
    precisions: RangeInclusive<u32>,
    error_at: impl Fn(u32) -> f64,
) -> Result<u32> {
    let least = error_at(*precisions.end());
    precisions.into_iter().find(|&precision| error < 1.0 && error_at(precision) <= error).ok_or_else(|| {
        Error::Invalid(format!(
            "the error of this sketch must be at least {least:.5} and below 1, not {error:?}"
        ))
    })
}

/// The least and the most chance of success that could have given `successes` in `trials`.
pub(crate) fn proportion(successes: u64, trials: u64) -> (f64, f64) {
    let (successes, trials) = (successes as f64, trials as f64);
    let share = successes / trials.max(1.0);
    let lower = edge(share, 0.0, |chance| deviation(successes - 1.0, trials, chance) < Z);
    let upper = edge(share, 1.0, |chance| deviation(successes + 1.0, trials, chance) > -Z);
    (lower, upper)
}

/// The size of a set, of which `kept` were picked, each with this `chance`.
pub(crate) fn population(kept: u64, chance: f64) -> Estimate {
    let (kept, value) = (kept as f64, kept as f64 / chance);
    let lower = edge(value, kept, |size| deviation(kept - 1.0, size, chance) < Z);
    let far = 2.0 * value + 100.0 / chance;
    let upper = edge(value, far, |size| deviation(kept + 1.0, size, chance) > -Z);
    likely(value, lower.floor(), upper.ceil())
}

/// How many standard deviations `successes` is above what is expected, by the likelihood ratio.
fn deviation(successes: f64, trials: f64, chance: f64) -> f64 {
    if successes < 0.0 {
        return f64::NEG_INFINITY;
    } else if successes > trials {
        return f64::INFINITY;
    }
    let excess = successes - trials * chance;
    // Through `ln_1p`, which keeps its digits when there are 10^18 trials.
    let term = |seen: f64, over: f64| if seen > 0.0 { seen * over.max(-1.0).ln_1p() } else { 0.0 };
    let divergence = term(successes, excess / (trials * chance))
        + term(trials - successes, -excess / (trials * (1.0 - chance)));
    (2.0 * divergence).max(0.0).sqrt().copysign(excess)
}

/// The first point on the way from `inside` to `outside` that is not `plausible`.
fn edge(mut inside: f64, mut outside: f64, plausible: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..64 {
        let middle = inside.midpoint(outside);
        if plausible(middle) { inside = middle } else { outside = middle }
    }
    outside
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The chances of 0, 1, 2 and more successes.
    fn binomial(trials: u64, chance: f64) -> impl Iterator<Item = (u64, f64)> {
        let mut log = trials as f64 * (-chance).ln_1p();
        (0..=trials).map(move |k| {
            let here = log.exp();
            log += ((trials - k) as f64 / (k + 1) as f64 * chance / (1.0 - chance)).ln();
            (k, here)
        })
    }

    #[test]
    fn a_proportion_is_covered_at_every_chance() {
        assert_eq!(proportion(0, 0), (0.0, 1.0));
        for trials in [1, 2, 7, 128, 1000] {
            let intervals: Vec<_> = (0..=trials).map(|successes| proportion(successes, trials)).collect();
            assert_eq!((intervals[0].0, intervals[trials as usize].1), (0.0, 1.0));
            for chance in (1..500).map(|step| f64::from(step) / 500.0) {
                let misses = |k: u64| !(intervals[k as usize].0..=intervals[k as usize].1).contains(&chance);
                let missed: f64 = binomial(trials, chance).filter(|&(k, _)| misses(k)).map(|(_, p)| p).sum();
                assert!(missed <= 0.01, "{trials} trials at {chance}: {missed}");
                assert!(trials < 1000 || chance != 0.5 || missed > 0.007, "too wide: {missed}");
            }
        }
    }

    #[test]
    fn a_population_is_covered_at_every_size() {
        for (size, chance) in [(1, 0.5), (3, 0.999), (40, 0.9), (700, 0.01), (5000, 0.03), (1 << 60, 1e-16)] {
            let covers = |found: Estimate| (found.lower..=found.upper).contains(&(size as f64));
            let covered = binomial(size, chance).take(400).filter(|&(k, _)| covers(population(k, chance)));
            assert!(covered.map(|(_, p)| p).sum::<f64>() >= 0.99, "{size} at {chance}");
        }
    }
}
