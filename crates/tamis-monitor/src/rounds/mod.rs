//! The protocols for a function of a sum of vectors.
//!
//! In a *round*, the coordinator and `k` sites share a reference `E`, and site `i` has drifted by `X`. The
//! true state is a mean of the points `E + k X`, so it is safe while all are in the zone (the geometric method
//! of Sharfman, Schuster and Keren), or while the safe function at them adds up to more than zero (functional
//! geometric monitoring, of Samoladas and Garofalakis).

mod drifter;
mod guard;
mod leader;

pub(crate) use drifter::Drifter;
pub(crate) use leader::Leader;
use tamis::Result;
use tamis::format::check;

use crate::coding::{self, Sparse};
use crate::event::Update;
use crate::function::{Count, Gauge, cells_of};
use crate::{Function, Goal, Interval, Protocol, message};

/// A safe function that is 1 at its reference.
struct Zone {
    gauge: Box<dyn Gauge>,
    unit: f64,
    scale: f64,
}

impl Zone {
    fn new(
        function: &dyn Function,
        protocol: Protocol,
        reference: &[Count],
        bounds: Interval,
    ) -> Option<Self> {
        let mut gauge = match protocol {
            Protocol::Periodic => return None,
            Protocol::Spheres => function.spheres(reference, bounds)?,
            _ => function.zone(reference, bounds)?,
        };
        // At a scale of zero, any drift is the reference itself.
        gauge.restart(reference, 0.0);
        let unit = gauge.at(reference, 0.0).recip();
        (unit > 0.0 && unit.is_finite()).then_some(Self { gauge, unit, scale: 0.0 })
    }

    /// The zone that the coordinator has chosen for `reference`.
    fn agreed(
        function: &dyn Function,
        (goal, protocol): (Goal, Protocol),
        reference: &[Count],
        firing: bool,
    ) -> Option<Self> {
        Self::new(function, protocol, reference, goal.around(function.value(reference)?, firing))
    }

    /// Its value at the reference plus `scale x drift`, from where it follows `drift`.
    fn restart(&mut self, drift: &[Count], scale: f64) -> f64 {
        self.scale = scale;
        self.gauge.restart(drift, scale);
        self.at(drift)
    }

    /// NaN counts as far outside.
    #[inline]
    fn at(&mut self, drift: &[Count]) -> f64 {
        (self.unit * self.gauge.at(drift, self.scale)).max(f64::MIN)
    }
}

fn vector_body(cells: &[(usize, Count)], size: usize) -> Vec<u8> {
    message::body(|to| coding::write(cells, size, to))
}

fn read_vector(body: &[u8], size: usize) -> Result<Sparse> {
    message::whole(body, |from| coding::read(from, size))
}

/// A drift: the number of updates and each of them, or zero and a vector, whichever is shorter.
fn drift_body(cells: &[(usize, Count)], size: usize, updates: Option<&[(Update, i64)]>) -> Vec<u8> {
    let listed = updates.filter(|updates| !updates.is_empty()).map(|updates| {
        message::body(|to| {
            to.size(updates.len());
            updates.iter().for_each(|&(update, sign)| update.write(sign, to));
        })
    });
    // No number of a vector takes less than a bit.
    match listed {
        Some(listed) if 8 * listed.len() <= cells.len() => listed,
        _ => {
            let vector = [&[0], &vector_body(cells, size)[..]].concat();
            listed.filter(|listed| listed.len() < vector.len()).unwrap_or(vector)
        }
    }
}

fn read_drift(body: &[u8], function: &dyn Function) -> Result<Sparse> {
    message::whole(body, |from| match from.count()? {
        0 => coding::read(from, function.size()),
        updates => {
            check(updates <= function.size(), "it lists more updates than a vector has numbers")?;
            let (mut all, mut cells) = (Vec::new(), Vec::new());
            for _ in 0..updates {
                let (update, sign) = Update::read(from)?;
                cells_of(function, update, sign, &mut cells);
                all.append(&mut cells);
            }
            Ok(all)
        }
    })
}

fn negated(cells: &[(usize, Count)]) -> Sparse {
    cells.iter().map(|&(cell, amount)| (cell, amount.wrapping_neg())).collect()
}

fn difference<'a>(to: &'a [Count], from: &'a [Count]) -> impl Iterator<Item = Count> + 'a {
    to.iter().zip(from).map(|(to, from)| to.wrapping_sub(*from))
}
