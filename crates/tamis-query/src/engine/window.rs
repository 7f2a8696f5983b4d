//! Fills a summary of the last so many periods, in one pass and in memory that does not grow with the input.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tamis::sketch::{Budgeted, Window};

use super::read::Gathered;
use super::{Layout, Parts, Picked, Question, Rows};
use crate::period::Extent;
use crate::{Data, Error, Result, Settings, pass};

/// The least memory in which a pane is of use.
const LEAST_PER_PANE: usize = 4 << 10;

/// Half the budget goes to the panes and half to their union. Threads parse and hash side by side, and take
/// turns at the one window.
pub(super) fn latest<Q: Question>(
    question: &Q,
    layout: &Layout,
    periods: u32,
    data: &Data,
    settings: &Settings,
) -> Result<Gathered<Q::Summary>> {
    let (input, half) = (data.only_records("--window")?, settings.memory / 2);
    if layout.is_grouped() || layout.clock.is_none() {
        return Err(Error::Usage("--window needs --every, and does not work with --by".into()));
    }
    let per_pane = half / periods.max(1) as usize;
    let too_long = || Error::Memory(format!("a window of {periods} periods does not fit the memory budget"));
    if per_pane < LEAST_PER_PANE {
        return Err(too_long());
    }
    let window = Window::new(question.blank(layout, per_pane)?, 1, periods)?;
    let shared = Mutex::new((window, BTreeMap::<i64, u64>::new()));
    let init = <(u64, Picked, Vec<i64>, Vec<bool>)>::default;
    let (tally, workers) =
        pass::run(input, &layout.request, pass::Order::Any, settings, init, |own, batch| {
            let (counted, picked, periods, lacking) = own;
            layout.periods(batch, periods);
            layout.find_lacking(batch, lacking);
            picked.pick(layout, batch, 0..batch.len(), lacking);
            *counted += picked.rows.len() as u64;
            let (window, records) = &mut *shared.lock().expect("another thread panicked");
            let mut hashes = &picked.hashes[..];
            for rows in picked.rows.chunk_by(|&a, &b| periods[a as usize] == periods[b as usize]) {
                let (period, hashes) =
                    (periods[rows[0] as usize], hashes.split_off(..rows.len()).unwrap_or_default());
                if let Some(pane) = window.at(period) {
                    question.feed(pane, Rows { batch, hashes, rows, periods })?;
                    // A sketch that was asked for by name keeps its size whatever the budget.
                    if pane.memory() > 2 * per_pane {
                        return Err(too_long());
                    }
                    *records.entry(period).or_default() += rows.len() as u64;
                }
            }
            *records = records.split_off(&window.span().map_or(i64::MIN, |span| span.start));
            Ok(())
        })?;
    let (window, records) = shared.into_inner().expect("another thread panicked");
    let mut all = question.blank(layout, half)?;
    window.panes().try_for_each(|(_, pane)| tamis::Summary::merge(&mut all, pane))?;
    let mut gathered = Gathered::empty(layout);
    gathered.missing = tally.records - workers.iter().map(|own| own.0).sum::<u64>();
    (gathered.tally, gathered.extent) = (tally, Extent::of(&Vec::from_iter(records.keys().copied())));
    gathered
        .groups
        .insert(Default::default(), Parts { records: records.values().sum(), summaries: vec![all] });
    Ok(gathered)
}
