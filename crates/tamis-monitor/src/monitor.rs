//! What is watched and how: everything that the sites and the coordinator must agree on.

use std::sync::Arc;

use tamis::sketch::HyperLogLog;
use tamis::{Error, Result};

use crate::event::{Change, Update};
use crate::function::{Count, cells_of};
use crate::push::{distinct, top};
use crate::{Event, Function, Goal, Interval};

/// How sites and coordinator keep the guarantee for a [`Function`]. All use one encoding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Functional geometric monitoring: one site's excess is covered by the slack of the others.
    Fgm {
        /// Ship the updates whenever rounds cost more, so that traffic stays within 1.05 times that.
        guard: bool,
        /// While tracking a sketch, send only the leading bits of a drift and keep the rest.
        rounding: bool,
    },
    /// The geometric method, with rebalancing: each site must stay in the safe zone by itself.
    Geometric,
    /// The geometric method with covering spheres in place of the safe zone.
    Spheres,
    /// Every site sends its drift at every tick. It guarantees nothing in between.
    Periodic,
}

impl Default for Protocol {
    fn default() -> Self {
        Self::Fgm { guard: true, rounding: true }
    }
}

#[derive(Clone)]
pub(crate) enum Figure {
    Vector(Arc<dyn Function>),
    Top(top::Tolerance),
    /// With the logarithm of the number of registers.
    Distinct(u32),
}

/// A figure, a goal, a protocol and a window. Every site and the coordinator are made from the same.
#[derive(Clone)]
pub struct Monitor {
    pub(crate) figure: Figure,
    pub(crate) goal: Goal,
    pub(crate) protocol: Protocol,
    pub(crate) panes: Option<u32>,
}

impl Monitor {
    /// Watches `function` over all time, by the default protocol.
    pub fn new(function: impl Function, goal: Goal) -> Result<Self> {
        Self::of(Figure::Vector(Arc::new(function)), goal)
    }

    /// Watches the share of the events that the most frequent key has, and lists the leading keys.
    ///
    /// When tracking, every key with more than `share` is listed and none with less than `share` minus the
    /// error; a relative error is one of `share`. For an alert those two are the ends of its band.
    pub fn top(share: f64, goal: Goal) -> Result<Self> {
        let (share, error) = match goal.checked()? {
            Goal::Track { relative, absolute } => (share, absolute.max(relative * share)),
            Goal::Above { threshold, band } | Goal::Below { threshold, band } => {
                (threshold + band, 2.0 * band)
            }
        };
        Self::of(Figure::Top(top::Tolerance::new(share, error)?), goal)
    }

    /// Watches the number of different keys, as a [`HyperLogLog`] with this standard `error` counts them.
    /// After each tick the coordinator has exactly the sketch of all sites' keys.
    pub fn distinct(error: f64, goal: Goal) -> Result<Self> {
        Self::of(Figure::Distinct(HyperLogLog::with_error(error)?.precision()), goal)
    }

    fn of(figure: Figure, goal: Goal) -> Result<Self> {
        Ok(Self { figure, goal: goal.checked()?, protocol: Protocol::default(), panes: None })
    }

    /// The same by another protocol. Top keys and distinct counts have only their own and periodic shipping,
    /// and covering spheres need a distance that not every function has.
    pub fn with_protocol(self, protocol: Protocol) -> Result<Self> {
        let refusal = match (&self.figure, protocol) {
            (Figure::Top(_) | Figure::Distinct(_), Protocol::Geometric | Protocol::Spheres) => {
                "the geometric method does not apply to top keys or distinct counts"
            }
            (Figure::Vector(function), Protocol::Spheres)
                if function.spheres(&vec![1; function.size()], Interval::ALL).is_none() =>
            {
                "covering spheres are known only for counts, sums, ratios, self-joins, joins and ranges"
            }
            _ => return Ok(Self { protocol, ..self }),
        };
        Err(Error::Invalid(refusal.into()))
    }

    /// The same over the latest so many `panes`. The caller numbers the panes, such as by the minute.
    pub fn with_window(self, panes: u32) -> Result<Self> {
        match panes {
            0 => Err(Error::Invalid("a window has at least one pane".into())),
            _ => Ok(Self { panes: Some(panes), ..self }),
        }
    }

    /// Why it is watched.
    pub fn goal(&self) -> Goal {
        self.goal
    }

    /// The panes of its window, if it has one.
    pub fn panes(&self) -> Option<u32> {
        self.panes
    }

    /// The relative error of the figure itself, 99 times in 100, if it is an estimate that has one. It adds to
    /// that of the goal.
    pub fn sketch_error(&self) -> Option<f64> {
        match &self.figure {
            Figure::Vector(function) => function.sketch_error(),
            Figure::Top(_) => None,
            Figure::Distinct(precision) => Some(distinct::error(*precision)),
        }
    }

    /// What adding `event` comes to, or removing it if `sign` is -1. `cells` is room for the work.
    #[inline]
    pub(crate) fn change<'a>(
        &self,
        event: &Event<'a>,
        sign: i64,
        cells: &'a mut Vec<(usize, Count)>,
    ) -> Change<'a> {
        let update = self.update(event);
        self.function().into_iter().for_each(|function| cells_of(function, update, sign, cells));
        Change { update, sign, key: event.key, cells }
    }

    #[inline]
    fn update(&self, event: &Event) -> Update {
        match &self.figure {
            Figure::Vector(function) => function.update(event),
            // A table takes the hashes 0 and 1 for one.
            Figure::Top(_) => Update { key: event.hash.max(2), value: 0 },
            Figure::Distinct(precision) => Update { key: distinct::mark(event.hash, *precision), value: 0 },
        }
    }

    pub(crate) fn function(&self) -> Option<&dyn Function> {
        if let Figure::Vector(function) = &self.figure { Some(&**function) } else { None }
    }
}
