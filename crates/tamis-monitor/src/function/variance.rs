//! The variance. `n` times it is concave, so a tangent bounds it from above and a cone from below.

use super::{Count, Function, Gauge, Sides, Update, above_zero, float};
use crate::{Event, Interval};

/// The variance of the events' values, as a population. It is exact, however far their mean is from zero.
#[derive(Clone, Copy, Debug, Default)]
pub struct Variance;

/// The number of values, and the sums of their distances from `centre` and of the squares of those.
#[inline(always)]
fn moments(vector: &[Count], centre: Count) -> [f64; 3] {
    let &[events, sum, high, low] = vector else { return [f64::NAN; 3] };
    let offset = sum.wrapping_sub(centre.wrapping_mul(events));
    let rough = float(high) * 2f64.powi(64) + float(low) - float(centre) * (float(sum) + float(offset));
    // Modulo 2^128 nothing cancels. Only a result too large for that needs the floats.
    let exact = (high << 64).wrapping_add(low).wrapping_sub(centre.wrapping_mul(sum.wrapping_add(offset)));
    let squares = if rough.abs() < 1e37 { float(exact) } else { rough };
    [float(events), float(offset) / Event::UNIT, squares / (Event::UNIT * Event::UNIT)]
}

fn centre(state: &[Count]) -> Option<Count> {
    (state[0] > 0).then(|| state[1] / state[0])
}

impl Function for Variance {
    fn size(&self) -> usize {
        4
    }

    fn update(&self, event: &Event) -> Update {
        Update { key: 0, value: event.value }
    }

    /// The square is summed in two halves, so that neither sum overflows.
    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
        let value = Count::from(update.value);
        cells.extend([
            (0, 1),
            (1, value),
            (2, (value * value) >> 64),
            (3, Count::from((value * value) as u64)),
        ]);
    }

    fn value(&self, state: &[Count]) -> Option<f64> {
        let [events, offset, squares] = moments(state, centre(state)?);
        Some((squares / events - (offset / events).powi(2)).max(0.0))
    }

    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        let (Interval { lower, upper }, centre) = (above_zero(bounds), centre(reference)?);
        let (start, width) = (moments(reference, centre), (self.value(reference)? - lower).sqrt());
        let margins = move |[events, offset, squares]: [f64; 3]| {
            // This says `events x (squares - lower x events) >= offset²`, and is finite for any `events`.
            let (a, b) = (width * events, (squares - lower * events) / width);
            let cone = if lower > 0.0 {
                a + b - ((a - b).powi(2) + 4.0 * offset * offset).sqrt()
            } else {
                f64::INFINITY
            };
            [cone, upper * events - squares]
        };
        let sides = Sides::new(margins(start))?;
        Some(Box::new(move |drift: &[Count], scale: f64| {
            let moved = moments(drift, centre);
            sides.least(margins([0, 1, 2].map(|at| start[at] + scale * moved[at])))
        }))
    }
}
