//! Which keys a [`Persistent`](super::Persistent) is looking for.

use crate::sketch::ranked::Wanted;

/// The rows that a summary is meant to give. It decides which keys are kept when not all can be.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Goal {
    /// The most keys to list.
    pub rows: usize,
    /// The fewest periods that a listed key is seen in.
    pub min_periods: u64,
    /// Keys rank by periods + `weight` x count. It is zero or more.
    pub weight: f64,
}

impl Default for Goal {
    /// The 10 keys seen in the most periods.
    fn default() -> Self {
        Self { rows: 10, min_periods: 0, weight: 0.0 }
    }
}

/// The bits of a positive float, which sort as the float does. Zero is a key that is not wanted.
pub(super) type Score = u64;

impl Goal {
    /// Every key seen in at least `min_periods` periods.
    pub fn at_least(min_periods: u64) -> Self {
        Self { rows: usize::MAX, min_periods, weight: 0.0 }
    }

    #[inline(always)]
    pub(super) fn score(&self, periods: u64, count: u64) -> Score {
        if periods >= self.min_periods { self.merit(periods, count) } else { 0 }
    }

    /// The score of a key if no least number of periods were asked for.
    #[inline(always)]
    pub(super) fn merit(&self, periods: u64, count: u64) -> Score {
        (periods as i64 as f64 + self.weight * count.min(i64::MAX as u64) as i64 as f64).to_bits()
    }

    pub(super) fn wanted(&self) -> Wanted<Score> {
        Wanted { rows: self.rows, least: Some(1) }
    }
}
