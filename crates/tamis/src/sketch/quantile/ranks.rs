//! A distribution in sorted form, from which quantiles are read.

use super::Quantiles;
use crate::sketch::order;
use crate::{Certainty, Estimate, Result};

const SIGN: u64 = 1 << 63;
/// From here on, not every integer is a float.
const EXACT_INTEGERS: f64 = (1u64 << f64::MANTISSA_DIGITS) as f64;

/// One or several [`Quantiles`], sorted. Collecting several gives the distribution of all their values.
#[derive(Clone, Debug)]
pub struct Ranks {
    /// For each summary: its buckets in order, each with the number of values up to its end.
    runs: Vec<Vec<(u64, u64)>>,
    dropped: u32,
    rounded: bool,
    count: u128,
    min: f64,
    max: f64,
}

/// Turns the bits of a float into an integer that sorts as the float does.
fn sortable(bits: u64) -> u64 {
    if bits & SIGN == 0 { bits | SIGN } else { !bits }
}

impl Ranks {
    pub(super) fn new(of: &Quantiles) -> Self {
        let mut run = Vec::with_capacity(of.counts.len());
        run.extend(of.buckets().map(|(bucket, times)| (sortable(bucket), times)));
        run.sort_unstable_by_key(|&(key, _)| key);
        run.iter_mut().fold(0, |before, (_, times)| {
            *times += before;
            *times
        });
        Self {
            runs: vec![run],
            dropped: of.dropped,
            rounded: of.rounded,
            count: of.count.into(),
            min: of.min,
            max: of.max,
        }
    }

    /// Whether there is no value.
    pub fn is_empty(&self) -> bool {
        self.count == 0
    }

    /// The value at position ceil(q x n) of the n sorted values, with bounds that always hold.
    pub fn quantile(&self, q: f64) -> Result<Estimate> {
        let found = match order::position(q, self.count)? {
            1 => Estimate::exact(self.min),
            rank if rank >= self.count => Estimate::exact(self.max),
            rank => self.bucket(self.bits_at(rank)),
        };
        let Estimate { value, lower, upper, .. } = found;
        if self.rounded && lower.abs().max(upper.abs()) >= EXACT_INTEGERS {
            return Ok(Estimate::new(value, lower.next_down(), upper.next_up(), Certainty::Certain));
        }
        Ok(found)
    }

    fn bits_at(&self, rank: u128) -> u64 {
        let up_to = |key: u64| -> u128 {
            let ends = self
                .runs
                .iter()
                .filter_map(|run| run[..run.partition_point(|&(other, _)| other <= key)].last());
            ends.map(|&(_, values)| u128::from(values)).sum()
        };
        let (mut low, mut high) = (0, u64::MAX);
        while low < high {
            let middle = low.midpoint(high);
            if up_to(middle) >= rank { high = middle } else { low = middle + 1 }
        }
        if low & SIGN == 0 { !low } else { low ^ SIGN }
    }

    /// The range of the coarsest bucket that holds `bits`.
    fn bucket(&self, bits: u64) -> Estimate {
        if bits == 0 || self.dropped == 0 {
            return Estimate::exact(f64::from_bits(bits));
        }
        let ignored = (1 << self.dropped) - 1;
        let end = |size: u64| {
            let size = (size & !SIGN).min(f64::INFINITY.to_bits());
            f64::from_bits(size | bits & SIGN).clamp(self.min, self.max)
        };
        let (near, far) = (end(bits & !ignored), end(bits | ignored));
        if near == far {
            return Estimate::exact(near);
        }
        // The harmonic mean is off by the same share at both ends.
        let (lower, upper) = (near.min(far), near.max(far));
        let value = (near * (2.0 / (1.0 + near / far))).max(lower).min(upper);
        Estimate::new(value, lower, upper, Certainty::Certain)
    }
}

impl FromIterator<Self> for Ranks {
    fn from_iter<I: IntoIterator<Item = Self>>(parts: I) -> Self {
        parts.into_iter().fold(Quantiles::new().ranks(), |mut all, part| {
            all.runs.extend(part.runs);
            let (min, max) = (all.min.min(part.min), all.max.max(part.max));
            Self {
                dropped: all.dropped.max(part.dropped),
                count: all.count + part.count,
                rounded: all.rounded || part.rounded,
                min,
                max,
                ..all
            }
        })
    }
}
