//! The figures that are functions of a sum of vectors, each with its safe zones.
//!
//! A *safe function* `ζ` is concave and finite everywhere, positive at the reference, and negative at every
//! state whose figure is out of bounds. Since it is concave, it is enough that its values at the sites add up
//! to more than zero.

mod information;
mod linear;
mod median;
mod quantile;
mod sketch;
mod variance;

pub use information::Information;
pub use linear::Linear;
pub use median::Median;
pub use quantile::Quantile;
pub use sketch::Sketch;
pub use variance::Variance;

pub use crate::event::Update;
use crate::{Event, Interval};

/// A number of a site's vector. Sums wrap, so that no message can make one panic.
pub type Count = i128;

/// A figure of the sum of the sites' vectors.
///
/// ```
/// use tamis_monitor::function::{Count, Gauge, Update};
/// use tamis_monitor::{Event, Function, Goal, Interval, Monitor, Simulation};
///
/// /// How many more events pass the first test than fail it.
/// struct Lead;
///
/// impl Function for Lead {
///     fn size(&self) -> usize {
///         1
///     }
///     fn update(&self, event: &Event) -> Update {
///         Update { key: event.tests[0].into(), value: 0 }
///     }
///     fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>) {
///         cells.push((0, if update.key == 0 { -1 } else { 1 }));
///     }
///     fn value(&self, state: &[Count]) -> Option<f64> {
///         Some(state[0] as f64)
///     }
///     fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>> {
///         let start = reference[0] as f64;
///         Some(Box::new(move |drift: &[Count], scale: f64| {
///             let lead = start + scale * drift[0] as f64;
///             (lead - bounds.lower).min(bounds.upper - lead)
///         }))
///     }
/// }
///
/// let mut sites = Simulation::new(&Monitor::new(Lead, Goal::Track { relative: 0.0, absolute: 100.0 })?, 3)?;
/// (0..9000).try_for_each(|at| sites.add(at % 3, &Event::default().with_tests([at % 4 > 0; 2]), 0))?;
/// sites.tick()?;
/// assert!(sites.outcome().reading.interval.contains(4500.0));
/// # Ok::<(), tamis::Error>(())
/// ```
pub trait Function: Send + Sync + 'static {
    /// How many numbers a vector has.
    fn size(&self) -> usize;

    /// What it needs of `event`.
    fn update(&self, event: &Event) -> Update;

    /// Appends the positions that `update` adds to, each with the amount. Updates also come from the network,
    /// so every position must be below [`size`](Self::size) for any `update`.
    fn cells(&self, update: Update, cells: &mut Vec<(usize, Count)>);

    /// The figure, or `None` if there is no data for it.
    fn value(&self, state: &[Count]) -> Option<f64>;

    /// A safe function for `bounds`, which hold the figure of `reference`. Without one, or if it is not
    /// positive at the reference, sites ship their updates for a while.
    fn zone(&self, reference: &[Count], bounds: Interval) -> Option<Box<dyn Gauge>>;

    /// The test of covering spheres: positive while the ball between the reference and the drifted point is
    /// within `bounds`.
    fn spheres(&self, _reference: &[Count], _bounds: Interval) -> Option<Box<dyn Gauge>> {
        None
    }

    /// [`value`](Self::value) kept up to date, with NaN for no data, where working it out anew is slow.
    fn gauge(&self) -> Option<Box<dyn Gauge>> {
        None
    }

    /// Whether any vector near a state serves as a reference. Sites then send rounded drifts.
    fn tolerates_rounding(&self) -> bool {
        false
    }

    /// The relative error of the figure itself, if it is an estimate.
    fn sketch_error(&self) -> Option<f64> {
        None
    }
}

/// A number at the point `reference + scale x drift`. A closure of the last two is one.
///
/// The other methods let it keep running sums, so that its cost does not grow with the vector.
pub trait Gauge: Send {
    /// The number. `scale` is that of the last [`restart`](Self::restart), and `drift` has changed since only
    /// through [`shift`](Self::shift).
    fn at(&mut self, drift: &[Count], scale: f64) -> f64;

    /// Works out its sums anew.
    fn restart(&mut self, _drift: &[Count], _scale: f64) {}

    /// Adds to `drift` the `cells` of one update, or their negatives.
    #[inline]
    fn shift(&mut self, drift: &mut [Count], cells: &[(usize, Count)]) {
        add_cells(drift, cells);
    }

    /// The most that one update moves the number at a scale of 1. A site skips [`at`](Self::at) for as long
    /// as that shows it to be safe.
    fn steepness(&self) -> f64 {
        f64::INFINITY
    }
}

impl<F: Fn(&[Count], f64) -> f64 + Send> Gauge for F {
    fn at(&mut self, drift: &[Count], scale: f64) -> f64 {
        self(drift, scale)
    }
}

#[inline]
pub(crate) fn add_cells(vector: &mut [Count], cells: &[(usize, Count)]) {
    for &(cell, amount) in cells {
        vector[cell] = vector[cell].wrapping_add(amount);
    }
}

/// Replaces `cells` with those of `update`, negated if `sign` is negative.
#[inline]
pub(crate) fn cells_of(function: &dyn Function, update: Update, sign: i64, cells: &mut Vec<(usize, Count)>) {
    cells.clear();
    function.cells(update, cells);
    if sign < 0 {
        cells.iter_mut().for_each(|(_, amount)| *amount = amount.wrapping_neg());
    }
}

/// The nearest float. The usual count fits 64 bits, which one instruction converts.
#[inline(always)]
fn float(count: Count) -> f64 {
    #[cold]
    #[inline(never)]
    fn wide(count: Count) -> f64 {
        count as f64
    }
    i64::try_from(count).map_or_else(|_| wide(count), |count| count as f64)
}

/// The figure that `gauge` gives for `state`.
fn measure(mut gauge: impl Gauge, state: &[Count]) -> Option<f64> {
    gauge.restart(state, 1.0);
    Some(gauge.at(state, 1.0)).filter(|value| !value.is_nan())
}

/// Joins the safe functions of the lower and the upper bound. Each counts in units of its value at the
/// reference, and one that is infinite there does not count.
#[derive(Clone, Copy)]
struct Sides([f64; 2]);

impl Sides {
    fn new(at_reference: [f64; 2]) -> Option<Self> {
        at_reference.iter().all(|&value| value > 0.0).then(|| Self(at_reference.map(f64::recip)))
    }

    #[inline(always)]
    fn least(self, values: [f64; 2]) -> f64 {
        let [lower, upper] = [0, 1].map(|side| (self.0[side] > 0.0).then(|| self.0[side] * values[side]));
        match (lower, upper) {
            (Some(lower), Some(upper)) if lower.is_nan() || lower < upper => lower,
            _ => upper.or(lower).unwrap_or(1.0),
        }
    }
}

/// `bounds` of a figure that is never negative: a lower bound of zero or less needs no watching.
fn above_zero(bounds: Interval) -> Interval {
    Interval { lower: if bounds.lower > 0.0 { bounds.lower } else { f64::NEG_INFINITY }, ..bounds }
}
