//! The figure as one machine with all the events would have it, after each of them.

use std::collections::BTreeMap;
use std::sync::Arc;

use tamis::table::Table;

use crate::event::Update;
use crate::function::{Count, Gauge, add_cells, cells_of};
use crate::monitor::Figure;
use crate::push::distinct::Marks;
use crate::window::{self, Pane};
use crate::{Function, Monitor};

pub(crate) enum Truth {
    Vector {
        function: Arc<dyn Function>,
        gauge: Option<Box<dyn Gauge>>,
        state: Vec<Count>,
        cells: Vec<(usize, Count)>,
    },
    /// `ranks` says how many keys have each count.
    Top {
        counts: Table<i64>,
        ranks: BTreeMap<i64, u64>,
        total: i64,
    },
    Distinct {
        marks: Marks,
        estimate: f64,
    },
}

impl Truth {
    pub fn new(monitor: &Monitor) -> Self {
        match &monitor.figure {
            Figure::Vector(function) => {
                let (gauge, state) = (function.gauge(), vec![0; function.size()]);
                Self::Vector { function: function.clone(), gauge, state, cells: Vec::new() }
            }
            Figure::Top(_) => {
                Self::Top { counts: Table::with_limit(usize::MAX), ranks: BTreeMap::new(), total: 0 }
            }
            Figure::Distinct(precision) => Self::Distinct { marks: Marks::new(*precision), estimate: 0.0 },
        }
    }

    /// For a vector, `amount` is 1 or -1.
    #[inline]
    pub fn update(&mut self, update: Update, amount: i64) {
        match self {
            Self::Vector { function, gauge, state, cells } => {
                cells_of(&**function, update, amount, cells);
                match gauge {
                    Some(gauge) => gauge.shift(state, cells),
                    None => add_cells(state, cells),
                }
            }
            Self::Top { counts, ranks, total } => {
                let count = window::count(counts, update.key, amount);
                if ranks
                    .get_mut(&(count - amount))
                    .is_some_and(|keys| std::mem::replace(keys, *keys - 1) == 1)
                {
                    ranks.remove(&(count - amount));
                }
                match count {
                    0 => _ = counts.remove(update.key),
                    _ => *ranks.entry(count).or_default() += 1,
                }
                *total += amount;
            }
            Self::Distinct { marks, .. } => marks.count(update.key, amount),
        }
    }

    pub fn expire(&mut self, pane: &Pane) {
        pane.updates.iter().for_each(|&(update, sign)| self.update(update, -sign));
        pane.keys.iter().for_each(|(key, &count)| self.update(Update { key, value: 0 }, -count));
        if let (Self::Vector { gauge, state, .. }, [_, ..]) = (self, &pane.cells[..]) {
            state.iter_mut().zip(&pane.cells).for_each(|(count, gone)| *count = count.wrapping_sub(*gone));
            gauge.iter_mut().for_each(|gauge| gauge.restart(state, 1.0));
        }
    }

    #[inline]
    pub fn value(&mut self) -> Option<f64> {
        match self {
            Self::Vector { gauge: Some(gauge), state, .. } => {
                Some(gauge.at(state, 1.0)).filter(|value| !value.is_nan())
            }
            Self::Vector { function, state, .. } => function.value(state),
            Self::Top { ranks, total, .. } => {
                Some(*ranks.last_key_value().filter(|_| *total > 0)?.0 as f64 / *total as f64)
            }
            Self::Distinct { marks, estimate } => {
                *estimate = marks.new_estimate().unwrap_or(*estimate);
                Some(*estimate)
            }
        }
    }
}
