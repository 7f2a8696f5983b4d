//! The safe function of each row of a sketch, and the distances that covering spheres need in its place.
//!
//! A self-join's upper bound is a ball, and its lower bound gets a tangent. For a join, `4<x, y>` is
//! `|x + y|² - |x - y|²`, so each bound reads `|u|² - |v|² >= τ`, and `|u|` gets a tangent. A range is linear.

use super::Query;
use super::rows::{Rows, Sums};
use crate::Interval;
use crate::function::median::{Rule, inside, sum_of_least};
use crate::function::{Count, Gauge, float};

enum Kind {
    SelfJoin,
    Join,
    /// With the length of each row of the range.
    Range(Vec<f64>),
}

/// A drifting sketch and its bounds.
pub(super) struct Shape {
    kind: Kind,
    rows: Rows,
    /// The sums of the reference itself.
    start: Vec<Sums>,
    bounds: Interval,
}

impl Shape {
    pub fn new(query: &Query, mut rows: Rows, reference: &[Count], bounds: Interval) -> Self {
        rows.restart(reference);
        let length =
            |row: &[i64]| row.iter().map(|&count| (count as f64).powi(2)).sum::<f64>().sqrt().max(1.0);
        let kind = match query {
            Query::SelfJoin => Kind::SelfJoin,
            Query::Join => Kind::Join,
            Query::Range(range) => {
                Kind::Range(range.chunks(range.len() / rows.sums.len()).map(length).collect())
            }
        };
        Self { kind, start: rows.sums.clone(), rows, bounds }
    }

    /// For `x + sign x y`, which is just the row if there is no `y`: the squared length at the reference, the
    /// inner product with that, and the squared length.
    #[inline(always)]
    fn combined(&self, row: usize, sign: f64, scale: f64) -> [f64; 3] {
        let norm = |sums: &Sums| float(sums.norm) + 2.0 * sign * float(sums.cross_norm);
        let (start, sums) = (norm(&self.start[row]), &self.rows.sums[row]);
        let along = scale * (float(sums.dot) + sign * float(sums.cross_dot));
        [start, start + along, (start + 2.0 * along + scale * scale * norm(sums)).max(0.0)]
    }

    /// `u`, `v` and `τ` of a join.
    #[inline(always)]
    fn hyperbola(&self, side: usize, row: usize, scale: f64) -> ([f64; 3], [f64; 3], f64) {
        let (sign, bound) = if side == 0 { (1.0, self.bounds.lower) } else { (-1.0, self.bounds.upper) };
        (self.combined(row, sign, scale), self.combined(row, -sign, scale), 4.0 * sign * bound)
    }

    /// The row's safe function for one side. An update moves it by at most `scale`.
    #[inline(always)]
    fn margin(&self, side: usize, row: usize, scale: f64) -> f64 {
        match &self.kind {
            Kind::SelfJoin => {
                let [start, along, norm] = self.combined(row, 0.0, scale);
                if side == 0 {
                    along / start.sqrt() - self.bounds.lower.sqrt()
                } else {
                    self.bounds.upper.sqrt() - norm.sqrt()
                }
            }
            Kind::Join => {
                let ([start, along, _], [.., v], tau) = self.hyperbola(side, row, scale);
                let (over, under) = (tau.max(0.0), (-tau).max(0.0));
                0.5 * ((along + under) / (start + under).sqrt() - (v + over).sqrt())
            }
            Kind::Range(lengths) => {
                let count = float(self.start[row].dot) + scale * float(self.rows.sums[row].dot);
                inside(self.bounds, side, count) / lengths[row]
            }
        }
    }

    /// How far the row is from leaving one side, or zero if it has.
    fn distance(&self, side: usize, row: usize, scale: f64) -> f64 {
        let distance = match self.kind {
            Kind::SelfJoin if side == 0 => {
                self.combined(row, 0.0, scale)[2].sqrt() - self.bounds.lower.sqrt()
            }
            Kind::Join => {
                let ([.., u], [.., v], tau) = self.hyperbola(side, row, scale);
                to_hyperbola(u, v, tau)
            }
            _ => self.margin(side, row, scale),
        };
        distance.max(0.0)
    }
}

/// The distance from `(√u, √v)` to where `u - v < tau`, or a little less. The nearest point is
/// `(√u / (1 + t), √v / (1 - t))` for some `t` from 0 to 1.
fn to_hyperbola(u: f64, v: f64, tau: f64) -> f64 {
    let is_inside = |t: f64| u * (1.0 - t).powi(2) - v * (1.0 + t).powi(2) > tau * (1.0 - t * t).powi(2);
    let t = (1..=24)
        .map(|bit| 0.5f64.powi(bit))
        .fold(0.0, |t, step| if is_inside(t + step) { t + step } else { t });
    t * (u / (1.0 + t).powi(2) + v / (1.0 - t).powi(2)).sqrt()
}

/// The zone of convex decomposition.
pub(super) struct Zone {
    shape: Shape,
    rules: Vec<(usize, Rule)>,
    steepness: f64,
}

impl Zone {
    pub fn new(shape: Shape) -> Option<Self> {
        let rules =
            Rule::for_sides(shape.bounds, shape.start.len(), |side, row| shape.margin(side, row, 0.0))?;
        Some(Self {
            steepness: rules.iter().map(|(_, rule)| rule.steepness()).fold(0.0, f64::max),
            shape,
            rules,
        })
    }
}

impl Gauge for Zone {
    fn at(&mut self, _: &[Count], scale: f64) -> f64 {
        Rule::least(&mut self.rules, |side, row| self.shape.margin(side, row, scale))
    }

    fn restart(&mut self, drift: &[Count], _: f64) {
        self.shape.rows.restart(drift);
    }

    fn shift(&mut self, drift: &mut [Count], cells: &[(usize, Count)]) {
        self.shape.rows.shift(drift, cells);
    }

    fn steepness(&self) -> f64 {
        self.steepness
    }
}

/// The distance from the centre of the covering ball to the forbidden region, less the ball's radius.
pub(super) struct Spheres {
    shape: Shape,
    terms: Vec<f64>,
    /// A join's ball lies in the space of `u` and `v`, where lengths are this much longer.
    stretch: f64,
}

impl Spheres {
    pub fn new(shape: Shape) -> Self {
        let stretch = if matches!(shape.kind, Kind::Join) { std::f64::consts::SQRT_2 } else { 1.0 };
        Self { shape, terms: Vec::new(), stretch }
    }
}

impl Gauge for Spheres {
    fn at(&mut self, _: &[Count], scale: f64) -> f64 {
        let (shape, depth) = (&self.shape, self.shape.start.len());
        let radius = self.stretch * scale / 2.0
            * shape.rows.sums.iter().map(|sums| float(sums.norm)).sum::<f64>().sqrt();
        let sides = [shape.bounds.lower, shape.bounds.upper].into_iter().enumerate();
        let clearances = sides.filter(|(_, bound)| bound.is_finite()).map(|(side, _)| {
            self.terms.clear();
            self.terms.extend((0..depth).map(|row| shape.distance(side, row, scale / 2.0).powi(2)));
            sum_of_least(&mut self.terms, depth.div_ceil(2)).sqrt() - radius
        });
        clearances.reduce(f64::min).unwrap_or(1.0)
    }

    fn restart(&mut self, drift: &[Count], _: f64) {
        self.shape.rows.restart(drift);
    }

    fn shift(&mut self, drift: &mut [Count], cells: &[(usize, Count)]) {
        self.shape.rows.shift(drift, cells);
    }

    fn steepness(&self) -> f64 {
        self.stretch * (self.shape.start.len() as f64).sqrt()
    }
}
