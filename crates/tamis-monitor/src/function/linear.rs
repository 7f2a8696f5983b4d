//! Counts, sums and ratios. With the denominator cleared, each bound is a half-plane.

use super::{Count, Function, Gauge, Sides, Update, float};
use crate::{Event, Interval};

#[derive(Clone, Copy, Debug)]
enum Term {
    One,
    Value,
    Passes,
    AtMost(i64),
}

/// A sum over events, or its mean. It is exact.
#[derive(Clone, Copy, Debug)]
pub struct Linear {
    term: Term,
    is_mean: bool,
}

impl Linear {
    /// The number of events.
    pub fn count() -> Self {
        Self { term: Term::One, is_mean: false }
    }

    /// The sum of their values.
    pub fn sum() -> Self {
        Self { term: Term::Value, is_mean: false }
    }

    /// The mean of their values.
    pub fn mean() -> Self {
        Self { term: Term::Value, is_mean: true }
    }

    /// The share of them that pass the first test.
    pub fn share() -> Self {
        Self { term: Term::Passes, is_mean: true }
    }

    /// The share whose value is at most `limit`. The quantile `q` is above `limit` exactly when this is
    /// below `q`, so an alert on a quantile needs two counters and no sketch.
    pub fn share_up_to(limit: f64) -> tamis::Result<Self> {
        Ok(Self { term: Term::AtMost(Event::default().with_value(limit)?.value), is_mean: true })
    }

    /// The numerator, and the number of events if it divides.
    #[inline(always)]
    fn point(self, vector: &[Count]) -> [f64; 2] {
        let unit = if matches!(self.term, Term::Value) { Event::UNIT } else { 1.0 };
        [float(vector[0]) / unit, vector.get(1).map_or(0.0, |&events| float(events))]
    }

    /// How far the drifted point is inside each bound.
    fn margins(self, reference: &[Count], bounds: Interval) -> impl Fn(&[Count], f64) -> [f64; 2] + use<> {
        let [start, events] = self.point(reference);
        let events = if self.is_mean { events } else { 1.0 };
        move |drift, scale| {
            let [sum, more] = self.point(drift);
            let (sum, events) = (start + scale * sum, events + scale * more);
            [sum - bounds.lower * events, bounds.upper * events - sum]
        }
    }
}

impl Function for Linear {
    fn size(&self) -> usize {
        1 + usize::from(self.is_mean)
    }

    fn update(&self, event: &Event) -> Update {
        match self.term {
            Term::One => Update { key: 1, value: 0 },
            Term::Value => Update { key: 0, value: event.value },
            Term::Passes => Update { key: event.tests[0].into(), value: 0 },
            Term::AtMost(limit) => Update { key: (event.value <= limit).into(), value: 0 },
        }
    }

    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
        cells.push((0, Count::from(update.key) + Count::from(update.value)));
        cells.extend(self.is_mean.then_some((1, 1)));
    }

    fn value(&self, state: &[Count]) -> Option<f64> {
        let [sum, events] = self.point(state);
        if self.is_mean { (events > 0.0).then(|| sum / events) } else { Some(sum) }
    }

    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        let margins = self.margins(reference, bounds);
        let sides = Sides::new(margins(reference, 0.0))?;
        Some(Box::new(move |drift: &[Count], scale| sides.least(margins(drift, scale))))
    }

    fn spheres(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        let (function, margins) = (*self, self.margins(reference, bounds));
        let sides = Sides::new(margins(reference, 0.0))?;
        let normals =
            [bounds.lower, bounds.upper].map(|bound| if self.is_mean { bound.hypot(1.0) } else { 1.0 });
        Some(Box::new(move |drift: &[Count], scale: f64| {
            let ([sum, events], centre) = (function.point(drift), margins(drift, scale / 2.0));
            sides.least([0, 1].map(|side| centre[side] - normals[side] * scale / 2.0 * sum.hypot(events)))
        }))
    }
}
