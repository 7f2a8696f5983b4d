//! Safe zones for a median, by convex decomposition (Lazerson and others, VLDB 2015).
//!
//! A median leaves its bound only if enough of the rows that kept it at the reference leave it together.
//! Each such set of rows is one convex piece of the forbidden region, kept out by one weighted sum. The
//! tightest of these sums is that of the smallest terms, so one selection stands for all the sets.

use tamis::{Error, Result};

use super::{Count, Function, Gauge, Update, float};
use crate::{Event, Interval};

/// The safe function of one bound on a median, from those of the rows. It is 1 at the reference.
#[derive(Clone)]
pub(super) struct Rule {
    /// The rows that keep the bound at the reference, each with its weight.
    weights: Vec<(usize, f64)>,
    /// How many of them must leave it to take the median along.
    needed: usize,
    terms: Vec<f64>,
}

/// The sum of the `count` smallest of `terms`.
pub(super) fn sum_of_least(terms: &mut [f64], count: usize) -> f64 {
    terms.select_nth_unstable_by(count - 1, f64::total_cmp);
    terms[..count].iter().sum()
}

/// The middle one of an odd number of `values`.
pub(super) fn middle(values: &mut [f64]) -> f64 {
    *values.select_nth_unstable_by(values.len() / 2, f64::total_cmp).1
}

impl Rule {
    /// A rule for each finite side of `bounds`, given each row's safe function for it at the reference.
    pub fn for_sides(
        bounds: Interval,
        rows: usize,
        at: impl Fn(usize, usize) -> f64,
    ) -> Option<Vec<(usize, Self)>> {
        let sides =
            [bounds.lower, bounds.upper].into_iter().enumerate().filter(|(_, bound)| bound.is_finite());
        sides.map(|(side, _)| Some((side, Self::new((0..rows).map(|row| at(side, row)))?))).collect()
    }

    fn new(margins: impl ExactSizeIterator<Item = f64>) -> Option<Self> {
        let spare = margins.len() / 2;
        let mut weights = Vec::from_iter(margins.enumerate().filter(|&(_, margin)| margin > 0.0));
        let needed = weights.len().checked_sub(spare).filter(|&needed| needed > 0)?;
        let mut terms = Vec::from_iter(weights.iter().map(|(_, weight)| weight * weight));
        let unit = sum_of_least(&mut terms, needed);
        weights.iter_mut().for_each(|(_, weight)| *weight /= unit);
        Some(Self { weights, needed, terms })
    }

    /// The least of `rules` at a point where `margin(side, row)` is a row's safe function.
    #[inline]
    pub fn least(rules: &mut [(usize, Self)], margin: impl Fn(usize, usize) -> f64) -> f64 {
        let values = rules.iter_mut().map(|(side, rule)| {
            for (term, &(row, weight)) in rule.terms.iter_mut().zip(&rule.weights) {
                *term = weight * margin(*side, row);
            }
            sum_of_least(&mut rule.terms, rule.needed)
        });
        values.reduce(f64::min).unwrap_or(1.0)
    }

    /// The most that it moves when every row moves by 1.
    pub fn steepness(&self) -> f64 {
        -sum_of_least(&mut Vec::from_iter(self.weights.iter().map(|(_, weight)| -weight)), self.needed)
    }
}

/// The median of an odd number of sums. An event adds its value to the sum that its `hash` numbers.
#[derive(Clone, Copy, Debug)]
pub struct Median {
    sums: usize,
}

impl Median {
    /// The median of so many `sums`.
    pub fn new(sums: usize) -> Result<Self> {
        check_odd("number of sums", sums).map(|()| Self { sums })
    }
}

pub(super) fn check_odd(what: &str, count: usize) -> Result<()> {
    match count % 2 {
        1 => Ok(()),
        _ => Err(Error::Invalid(format!("the {what} must be odd to have one median, not {count}"))),
    }
}

impl Function for Median {
    fn size(&self) -> usize {
        self.sums
    }

    fn update(&self, event: &Event) -> Update {
        Update { key: event.hash % self.sums as u64, value: event.value }
    }

    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
        cells.push(((update.key % self.sums as u64) as usize, update.value.into()));
    }

    fn value(&self, state: &[Count]) -> Option<f64> {
        Some(middle(&mut Vec::from_iter(state.iter().copied().map(float))) / Event::UNIT)
    }

    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        let start = Vec::from_iter(reference.iter().map(|&sum| float(sum) / Event::UNIT));
        let rules = Rule::for_sides(bounds, self.sums, |side, row| inside(bounds, side, start[row]))?;
        Some(Box::new(Zone { start, bounds, rules }))
    }
}

/// How far `value` is inside the lower (0) or the upper (1) side of `bounds`.
#[inline(always)]
pub(super) fn inside(bounds: Interval, side: usize, value: f64) -> f64 {
    if side == 0 { value - bounds.lower } else { bounds.upper - value }
}

struct Zone {
    start: Vec<f64>,
    bounds: Interval,
    rules: Vec<(usize, Rule)>,
}

impl Gauge for Zone {
    fn at(&mut self, drift: &[Count], scale: f64) -> f64 {
        let sum = |row: usize| self.start[row] + scale * float(drift[row]) / Event::UNIT;
        Rule::least(&mut self.rules, |side, row| inside(self.bounds, side, sum(row)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_selection_is_the_least_of_all_sets_of_rows() {
        let (rng, bounds) = (&mut fastrand::Rng::with_seed(1), Interval { lower: 0.0, ..Interval::ALL });
        for _ in 0..500 {
            let [start, point] = [0.8, 0.5].map(|share| [(); 7].map(|()| share - rng.f64()));
            let Some(mut rules) = Rule::for_sides(bounds, 7, |_, row| start[row]) else { continue };
            let kept = (0..7).filter(|&row| start[row] > 0.0).fold(0u32, |kept, row| kept | 1 << row);
            let sets =
                (0..128u32).filter(|set| set & !kept == 0 && set.count_ones() + 3 == kept.count_ones());
            let least = |at: [f64; 7]| {
                let sum =
                    |set: u32| (0..7).filter(|row| set >> row & 1 == 1).map(|row| start[row] * at[row]).sum();
                sets.clone().map(sum).fold(f64::INFINITY, f64::min)
            };
            let found = Rule::least(&mut rules, |_, row| point[row]);
            assert!((found * least(start) - least(point)).abs() < 1e-9);
        }
    }

    #[test]
    fn the_worked_example_holds() {
        let bounds = Interval { lower: 0.0, ..Interval::ALL };
        let mut rules = Rule::for_sides(bounds, 3, |_, row| [1.0, 2.0, 3.0][row]).unwrap();
        for (point, value) in [([1, 2, 3], 5.0), ([-1, 2, 3], 3.0), ([-5, 2, 3], -1.0), ([1, 1, -11], -32.0)]
        {
            assert!((5.0 * Rule::least(&mut rules, |_, row| point[row].into()) - value).abs() < 1e-9);
        }
    }
}
