//! A quantile of a histogram. It is within two bucket edges while two counts keep their share of all.

use tamis::{Error, Result};

use super::{Count, Function, Gauge, Sides, Update, add_cells, float, measure};
use crate::{Event, Interval};

/// A quantile of the events' values, by nearest rank, from buckets that widen with the value.
///
/// For an alert, [`Linear::share_up_to`](super::Linear::share_up_to) is exact and cheaper.
#[derive(Clone, Copy, Debug)]
pub struct Quantile {
    rank: f64,
    /// There are `2^bits` buckets to each doubling.
    bits: u32,
}

impl Quantile {
    /// The quantile `rank`, with buckets whose relative error is at most `error`, or 0.05% if that is more.
    pub fn new(rank: f64, error: f64) -> Result<Self> {
        if !(rank > 0.0 && rank < 1.0 && error > 0.0) {
            return Err(Error::Invalid(
                "a monitored quantile is above 0 and below 1, and its error above 0".into(),
            ));
        }
        Ok(Self { rank, bits: (-error.log2() - 1.0).ceil().clamp(1.0, 10.0) as u32 })
    }

    /// The bucket of zero.
    fn middle(self) -> usize {
        (64 - self.bits as usize) << self.bits
    }

    /// The middle of the values in `bucket`.
    fn value_of(self, bucket: usize) -> f64 {
        let step = bucket.abs_diff(self.middle()) as u64;
        let shift = (step >> self.bits).saturating_sub(1);
        let size = ((step - (shift << self.bits)) << shift) as f64 + ((1u64 << shift) - 1) as f64 / 2.0;
        (if bucket < self.middle() { -size } else { size }) / Event::UNIT
    }

    /// The first bucket whose value is not `before`.
    fn first_not(self, before: impl Fn(f64) -> bool) -> usize {
        let further = |found: usize, bit: u32| {
            Some(found | 1 << bit).filter(|&to| to <= self.size() && before(self.value_of(to - 1)))
        };
        (0..20).rev().fold(0, |found, bit| further(found, bit).unwrap_or(found))
    }
}

impl Function for Quantile {
    fn size(&self) -> usize {
        2 * self.middle() + 1
    }

    fn update(&self, event: &Event) -> Update {
        let size = event.value.unsigned_abs();
        let shift = (size | 1).ilog2().saturating_sub(self.bits);
        let step = (u64::from(shift) << self.bits) + (size >> shift);
        Update { key: step << 1 | u64::from(event.value < 0), value: 0 }
    }

    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
        let step = (update.key >> 1).min(self.middle() as u64) as usize;
        cells.push((if update.key & 1 == 1 { self.middle() - step } else { self.middle() + step }, 1));
    }

    fn value(&self, state: &[Count]) -> Option<f64> {
        measure(Cursor { function: *self, below: Below::new([self.middle(); 2]) }, state)
    }

    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        let edges =
            [self.first_not(|value| value < bounds.lower), self.first_not(|value| value <= bounds.upper)];
        let mut below = Below::new(edges);
        below.restart(reference);
        let mut zone =
            Zone { rank: self.rank, start: below.counts.map(float), below, sides: Sides([0.0; 2]) };
        let [lower, upper] = zone.margins(0.0);
        let watched = |margin, bound: f64| if bound.is_finite() { margin } else { f64::INFINITY };
        zone.sides = Sides::new([watched(lower, bounds.lower), watched(upper, bounds.upper)])?;
        Some(Box::new(zone))
    }

    fn gauge(&self) -> Option<Box<dyn Gauge>> {
        Some(Box::new(Cursor { function: *self, below: Below::new([self.middle(); 2]) }))
    }

    fn sketch_error(&self) -> Option<f64> {
        Some(0.5f64.powi(self.bits as i32 + 1))
    }
}

/// How many values are in the buckets before each of two edges, and in all.
struct Below {
    edges: [usize; 2],
    counts: [Count; 3],
}

impl Below {
    fn new(edges: [usize; 2]) -> Self {
        Self { edges, counts: [0; 3] }
    }

    fn restart(&mut self, vector: &[Count]) {
        let sum = |end: usize| vector[..end].iter().fold(0, |sum: Count, &count| sum.wrapping_add(count));
        self.counts = [self.edges[0], self.edges[1], vector.len()].map(sum);
    }

    #[inline]
    fn shift(&mut self, vector: &mut [Count], cells: &[(usize, Count)]) {
        add_cells(vector, cells);
        for &(cell, amount) in cells {
            for (count, edge) in self.counts.iter_mut().zip([self.edges[0], self.edges[1], usize::MAX]) {
                *count = count.wrapping_add(amount & -Count::from(cell < edge));
            }
        }
    }
}

struct Zone {
    rank: f64,
    start: [f64; 3],
    below: Below,
    sides: Sides,
}

impl Zone {
    /// A thousandth of an event keeps rounding from turning a tie into a margin.
    fn margins(&self, scale: f64) -> [f64; 2] {
        let [under, within, all] = [0, 1, 2].map(|at| self.start[at] + scale * float(self.below.counts[at]));
        [self.rank * all - under - 1e-3, within - self.rank * all - 1e-3]
    }
}

impl Gauge for Zone {
    fn at(&mut self, _: &[Count], scale: f64) -> f64 {
        self.sides.least(self.margins(scale))
    }

    fn restart(&mut self, drift: &[Count], _: f64) {
        self.below.restart(drift);
    }

    fn shift(&mut self, drift: &mut [Count], cells: &[(usize, Count)]) {
        self.below.shift(drift, cells);
    }
}

/// Follows the quantile's bucket with the first edge.
struct Cursor {
    function: Quantile,
    below: Below,
}

impl Gauge for Cursor {
    fn at(&mut self, state: &[Count], _: f64) -> f64 {
        let Below { edges: [bucket, _], counts: [before, _, all] } = &mut self.below;
        if *all <= 0 {
            return f64::NAN;
        }
        let reaches = |count: Count| float(count) / float(*all) >= self.function.rank;
        while *bucket > 0 && reaches(*before) {
            *bucket -= 1;
            *before = before.wrapping_sub(state[*bucket]);
        }
        while *bucket + 1 < state.len() && !reaches(before.wrapping_add(state[*bucket])) {
            *before = before.wrapping_add(state[*bucket]);
            *bucket += 1;
        }
        self.function.value_of(*bucket)
    }

    fn restart(&mut self, state: &[Count], _: f64) {
        self.below.restart(state);
    }

    fn shift(&mut self, state: &mut [Count], cells: &[(usize, Count)]) {
        self.below.shift(state, cells);
    }
}
