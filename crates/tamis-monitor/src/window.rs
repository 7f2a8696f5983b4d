//! The events of the latest panes, kept so that they can be taken out again.

use std::collections::BTreeMap;

use tamis::Result;
use tamis::format::{Decoder, Encoder};
use tamis::table::Table;

use crate::event::{Change, Update};
use crate::function::{Count, add_cells};
use crate::{Function, Monitor, coding};

/// The events of one pane. A function's are listed until their vector is the smaller, and keys are counted.
pub(crate) struct Pane {
    pub updates: Vec<(Update, i64)>,
    pub cells: Vec<Count>,
    pub keys: Table<i64>,
    /// What its updates take on the wire.
    pub bytes: u64,
}

impl Pane {
    fn new() -> Self {
        Self { updates: Vec::new(), cells: Vec::new(), keys: Table::with_limit(usize::MAX), bytes: 0 }
    }
}

/// Without a number of panes, it keeps nothing and nothing leaves it.
pub(crate) struct Window {
    len: Option<u32>,
    now: i64,
    panes: BTreeMap<i64, Pane>,
    /// That of the function, if there is one.
    size: Option<usize>,
}

/// Adds `amount` to the count of `key`, and returns the new count.
#[inline]
pub(crate) fn count(keys: &mut Table<i64>, key: u64, amount: i64) -> i64 {
    let count = keys.entry(key).expect("the table has no limit");
    *count = count.wrapping_add(amount);
    *count
}

pub(crate) fn write_counts(keys: &Table<i64>, to: &mut Encoder) {
    keys.iter().fold(to.size(keys.len()), |to, (key, &count)| to.number(key).signed(count));
}

pub(crate) fn read_counts(from: &mut Decoder) -> Result<Vec<(u64, i64)>> {
    (0..from.count()?).map(|_| Ok((from.number()?, from.signed()?))).collect()
}

impl Window {
    pub fn new(monitor: &Monitor) -> Self {
        Self {
            len: monitor.panes,
            now: i64::MIN,
            panes: BTreeMap::new(),
            size: monitor.function().map(Function::size),
        }
    }

    /// Whether an event in `pane` would move the window on.
    #[inline]
    pub fn is_behind(&self, pane: i64) -> bool {
        pane > self.now && self.len.is_some()
    }

    fn first(&self) -> i64 {
        self.len.map_or(i64::MIN, |len| self.now.saturating_sub(i64::from(len) - 1))
    }

    /// Moves on to `pane`, and returns those that leave.
    pub fn advance(&mut self, pane: i64) -> impl Iterator<Item = Pane> + use<> {
        self.now = self.now.max(pane);
        let kept = self.panes.split_off(&self.first());
        std::mem::replace(&mut self.panes, kept).into_values()
    }

    /// Notes an update of `bytes` in a pane that is not ahead of the window. False if that has left it.
    #[inline]
    pub fn record(&mut self, change: &Change, bytes: u64, pane: i64) -> bool {
        if self.len.is_none() || pane < self.first() {
            return self.len.is_none();
        }
        let pane = match self.panes.last_entry().filter(|last| *last.key() == pane) {
            Some(last) => last.into_mut(),
            None => self.panes.entry(pane).or_insert_with(Pane::new),
        };
        pane.bytes += bytes;
        match self.size {
            None => _ = count(&mut pane.keys, change.update.key, change.sign),
            Some(size) if pane.cells.is_empty() && 2 * pane.updates.len() < size => {
                pane.updates.push((change.update, change.sign));
            }
            Some(size) => {
                if pane.cells.is_empty() {
                    pane.cells = vec![0; size];
                }
                add_cells(&mut pane.cells, change.cells);
            }
        }
        true
    }

    pub fn write(&self, to: &mut Encoder) {
        to.signed(self.now).size(self.panes.len());
        for (&number, pane) in &self.panes {
            to.signed(number).number(pane.bytes).size(pane.updates.len());
            pane.updates.iter().for_each(|&(update, sign)| update.write(sign, to));
            to.number(!pane.cells.is_empty());
            if !pane.cells.is_empty() {
                coding::write(&coding::sparse(pane.cells.iter().copied()), pane.cells.len(), to);
            }
            write_counts(&pane.keys, to);
        }
    }

    pub fn read(monitor: &Monitor, from: &mut Decoder) -> Result<Self> {
        let mut window = Self { now: from.signed()?, ..Self::new(monitor) };
        for _ in 0..from.count()? {
            let (number, mut pane) = (from.signed()?, Pane { bytes: from.number()?, ..Pane::new() });
            pane.updates = (0..from.count()?).map(|_| Update::read(from)).collect::<Result<_>>()?;
            if from.flag()? {
                pane.cells = vec![0; window.size.unwrap_or(0)];
                let cells = coding::read(from, pane.cells.len())?;
                add_cells(&mut pane.cells, &cells);
            }
            read_counts(from)?.into_iter().for_each(|(key, amount)| _ = count(&mut pane.keys, key, amount));
            window.panes.insert(number, pane);
        }
        Ok(window)
    }
}
