//! Self-join, join and range queries on a Fast-AGMS sketch. Each is a median over its rows.

mod rows;
mod zones;

use std::sync::Arc;

use rows::Rows;
use tamis::key::mix;
use tamis::sketch::CounterGrid;
use tamis::{Error, Result};
use zones::{Spheres, Zone};

use super::median::{check_odd, middle};
use super::{Count, Function, Gauge, Update, above_zero, float, measure};
use crate::{Event, Interval};

/// The most counters in a sketch. A site holds about 60 bytes for each, and the coordinator 16 for each site.
const MOST_COUNTERS: usize = 1 << 21;

#[derive(Clone, Debug)]
enum Query {
    SelfJoin,
    /// The counters of the two streams alternate.
    Join,
    /// With the sketch of the range's keys.
    Range(Arc<[i64]>),
}

/// A figure of a Fast-AGMS sketch of the keys. The guarantee is about the sketch's estimate, whose own error
/// is that of a [`CountSketch`](tamis::sketch::CountSketch) of the same shape.
#[derive(Clone, Debug)]
pub struct Sketch {
    grid: CounterGrid,
    query: Query,
}

impl Sketch {
    /// The sum of the squares of the keys' counts. The depth of `grid` must be odd.
    pub fn self_join(grid: CounterGrid) -> Result<Self> {
        check_odd("depth", grid.depth())?;
        if grid.width() * grid.depth() > MOST_COUNTERS {
            return Err(Error::Invalid(format!("a monitored sketch has at most {MOST_COUNTERS} counters")));
        }
        Ok(Self { grid, query: Query::SelfJoin })
    }

    /// The size of the join of the events that pass the first test with those that do not.
    pub fn join(grid: CounterGrid) -> Result<Self> {
        Ok(Self { query: Query::Join, ..Self::self_join(grid)? })
    }

    /// How many events have one of the keys with these `hashes`.
    pub fn range(grid: CounterGrid, hashes: impl IntoIterator<Item = u64>) -> Result<Self> {
        let sketch = Self::self_join(grid)?;
        let mut range = vec![0; sketch.size()];
        for hash in hashes {
            sketch.places(sketch.shorten(hash)).for_each(|(cell, sign)| range[cell] += sign);
        }
        Ok(Self { query: Query::Range(range.into()), ..sketch })
    }

    /// Keeps 25 bits of a hash, so that an update takes four bytes, or more for a wide sketch. Keys that share
    /// them add an error far below that of a row.
    #[inline(always)]
    fn shorten(&self, hash: u64) -> u64 {
        hash >> (64 - (self.grid.width().ilog2() + 14).max(25))
    }

    #[inline(always)]
    fn places(&self, short: u64) -> impl Iterator<Item = (usize, i64)> {
        self.grid.cells(mix(!short))
    }

    fn rows(&self, reference: Option<&[Count]>) -> Rows {
        let direction = match (&self.query, reference) {
            (Query::Range(range), _) => range.clone(),
            (_, Some(reference)) => reference.iter().map(|&count| count as i64).collect(),
            (_, None) => vec![0; self.size()].into(),
        };
        Rows::new(self.grid.depth(), matches!(self.query, Query::Join), direction)
    }

    fn shape(&self, reference: &[Count], bounds: Interval) -> zones::Shape {
        let bounds = if matches!(self.query, Query::SelfJoin) { above_zero(bounds) } else { bounds };
        zones::Shape::new(&self.query, self.rows(Some(reference)), reference, bounds)
    }

    fn estimate(&self) -> Estimate {
        Estimate { query: self.query.clone(), rows: self.rows(None), values: Vec::new() }
    }
}

impl Function for Sketch {
    fn size(&self) -> usize {
        self.grid.width() * self.grid.depth() * if matches!(self.query, Query::Join) { 2 } else { 1 }
    }

    fn update(&self, event: &Event) -> Update {
        Update { key: self.shorten(event.hash) << 1 | u64::from(event.tests[0]), value: 0 }
    }

    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
        let paired = usize::from(matches!(self.query, Query::Join));
        let stream = update.key as usize & paired;
        cells.extend(self.places(update.key >> 1).map(|(cell, sign)| (cell << paired | stream, sign.into())));
    }

    fn value(&self, state: &[Count]) -> Option<f64> {
        measure(self.estimate(), state)
    }

    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        Some(Box::new(Zone::new(self.shape(reference, bounds))?))
    }

    fn spheres(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        Some(Box::new(Spheres::new(self.shape(reference, bounds))))
    }

    fn gauge(&self) -> Option<Box<dyn Gauge>> {
        Some(Box::new(self.estimate()))
    }

    fn tolerates_rounding(&self) -> bool {
        true
    }

    /// Three standard deviations of a row. The median of seven is further off less than once in 200.
    fn sketch_error(&self) -> Option<f64> {
        matches!(self.query, Query::SelfJoin).then(|| 3.0 * (2.0 / self.grid.width() as f64).sqrt())
    }
}

/// The figure of a state.
struct Estimate {
    query: Query,
    rows: Rows,
    values: Vec<f64>,
}

impl Gauge for Estimate {
    fn at(&mut self, _: &[Count], _: f64) -> f64 {
        self.values.clear();
        self.values.extend(self.rows.sums.iter().map(|sums| match self.query {
            Query::SelfJoin => float(sums.norm),
            Query::Join => float(sums.cross_norm),
            Query::Range(_) => float(sums.dot),
        }));
        middle(&mut self.values)
    }

    fn restart(&mut self, state: &[Count], _: f64) {
        self.rows.restart(state);
    }

    fn shift(&mut self, state: &mut [Count], cells: &[(usize, Count)]) {
        self.rows.shift(state, cells);
    }
}
