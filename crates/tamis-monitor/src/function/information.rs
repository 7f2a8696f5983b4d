//! Entropy and mutual information, through `G(c) = Σ c ln(n / c)`, which is concave.
//!
//! `n` times the entropy is `G` of the buckets, and `n` times the mutual information is `G` of the rows plus
//! `G` of the columns less `G` of the cells. Around a reference `e` with the total `n0`, `G` is at least the
//! concave `Σ c ln(n0 / max(c, 1)) + n - n0`, and at most the linear `-Σ c ln((e + ½) / (n0 + m/2))`.

use tamis::bits::reduce;
use tamis::{Error, Result};

use super::{Count, Function, Gauge, Sides, Update, above_zero, add_cells, float, measure};
use crate::{Event, Interval};

/// An entropy or a mutual information, in nats.
#[derive(Clone, Copy, Debug)]
pub struct Information {
    /// `None` for the table of the two tests.
    buckets: Option<usize>,
}

impl Information {
    /// The entropy of the keys' hashes in so many `buckets`. It is at most `ln(buckets)`, and never above the
    /// entropy of the keys themselves.
    pub fn entropy(buckets: usize) -> Result<Self> {
        match buckets {
            2..=0x10_0000 => Ok(Self { buckets: Some(buckets) }),
            _ => Err(Error::Invalid(format!("an entropy has 2 to 1048576 buckets, not {buckets}"))),
        }
    }

    /// The mutual information of the two tests. A state is their 2 x 2 table, in row order.
    pub fn mutual() -> Self {
        Self { buckets: None }
    }

    fn sums(self, reference: Option<&[Count]>) -> Sums {
        let margin = |is_added, shift, mask, len| Margin::new(is_added, (shift, mask), len, reference);
        let margins = match self.buckets {
            Some(buckets) => vec![margin(true, 0, usize::MAX, buckets)],
            None => vec![margin(true, 1, 1, 2), margin(true, 0, 1, 2), margin(false, 0, 3, 4)],
        };
        let start = margins[0].cells.iter().map(|cell| cell.start).sum::<f64>();
        Sums { margins, start, log_start: start.max(1.0).ln(), events: 0.0, scale: 1.0, watch: None }
    }
}

impl Function for Information {
    fn size(&self) -> usize {
        self.buckets.unwrap_or(4)
    }

    fn update(&self, event: &Event) -> Update {
        let table = u64::from(event.tests[0]) << 1 | u64::from(event.tests[1]);
        Update { key: self.buckets.map_or(table, |buckets| reduce(event.hash, buckets as u64)), value: 0 }
    }

    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
        cells.push((update.key.min(self.size() as u64 - 1) as usize, 1));
    }

    fn value(&self, state: &[Count]) -> Option<f64> {
        measure(self.sums(None), state)
    }

    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
        let (mut sums, bounds) = (self.sums(Some(reference)), above_zero(bounds));
        sums.restart(reference, 0.0);
        sums.watch = Some((bounds, Sides::new(sums.margins(bounds))?));
        Some(Box::new(sums))
    }

    fn gauge(&self) -> Option<Box<dyn Gauge>> {
        Some(Box::new(self.sums(None)))
    }
}

#[derive(Clone, Copy, Default)]
struct Cell {
    start: f64,
    drift: f64,
    /// Its factor in the linear bound.
    slope: f64,
    /// Its latest term of the concave bound.
    term: f64,
}

/// The cells of the table, or their sums by row or by column.
struct Margin {
    is_added: bool,
    /// A shift and a mask, which take a position in the table to one in `cells`.
    place: (u32, usize),
    cells: Vec<Cell>,
    concave: f64,
    linear: f64,
}

impl Margin {
    fn new(is_added: bool, place: (u32, usize), len: usize, reference: Option<&[Count]>) -> Self {
        let mut cells = vec![Cell::default(); len];
        for (at, &count) in reference.unwrap_or_default().iter().enumerate() {
            cells[at >> place.0 & place.1].start += float(count);
        }
        let all = cells.iter().map(|cell| cell.start + 0.5).sum::<f64>();
        cells.iter_mut().for_each(|cell| cell.slope = (all / (cell.start + 0.5)).ln());
        Self { is_added, place, cells, concave: 0.0, linear: 0.0 }
    }

    #[inline(always)]
    fn renew(&mut self, at: usize, scale: f64, log_start: f64) {
        let cell = &mut self.cells[at];
        let count = cell.start + scale * cell.drift;
        let term = count * (log_start - count.max(1.0).ln());
        self.concave += term - std::mem::replace(&mut cell.term, term);
    }
}

struct Sums {
    margins: Vec<Margin>,
    start: f64,
    log_start: f64,
    /// The events in the drift.
    events: f64,
    scale: f64,
    /// With it, this is a safe function, and without it the figure.
    watch: Option<(Interval, Sides)>,
}

impl Sums {
    fn margins(&self, bounds: Interval) -> [f64; 2] {
        let more = self.scale * self.events;
        let start = [-bounds.lower, bounds.upper].map(|bound| bound * (self.start + more));
        self.margins.iter().fold(start, |[lower, upper], margin| match margin.is_added {
            true => [lower + margin.concave + more, upper - margin.linear],
            false => [lower - margin.linear, upper + margin.concave + more],
        })
    }
}

impl Gauge for Sums {
    fn at(&mut self, _: &[Count], _: f64) -> f64 {
        match self.watch {
            Some((bounds, sides)) => sides.least(self.margins(bounds)),
            None if self.events <= 0.0 => f64::NAN,
            None => {
                let signed = |margin: &Margin| if margin.is_added { margin.concave } else { -margin.concave };
                (self.margins.iter().map(signed).sum::<f64>() / self.events + self.events.ln()).max(0.0)
            }
        }
    }

    fn restart(&mut self, drift: &[Count], scale: f64) {
        (self.scale, self.events) = (scale, drift.iter().copied().map(float).sum());
        for margin in &mut self.margins {
            margin.cells.iter_mut().for_each(|cell| (cell.drift, cell.term) = (0.0, 0.0));
            for (at, &count) in drift.iter().enumerate() {
                margin.cells[at >> margin.place.0 & margin.place.1].drift += float(count);
            }
            margin.concave = 0.0;
            margin.linear =
                margin.cells.iter().map(|cell| cell.slope * (cell.start + scale * cell.drift)).sum();
            (0..margin.cells.len()).for_each(|at| margin.renew(at, scale, self.log_start));
        }
    }

    fn shift(&mut self, drift: &mut [Count], cells: &[(usize, Count)]) {
        add_cells(drift, cells);
        for &(cell, amount) in cells {
            let amount = float(amount);
            self.events += amount;
            for margin in &mut self.margins {
                let at = cell >> margin.place.0 & margin.place.1;
                margin.cells[at].drift += amount;
                margin.linear += margin.cells[at].slope * self.scale * amount;
                margin.renew(at, self.scale, self.log_start);
            }
        }
    }
}
