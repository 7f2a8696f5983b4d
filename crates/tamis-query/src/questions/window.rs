//! The keys seen in the most of the last so many periods.

use std::sync::Mutex;

use tamis::sketch::{Goal, PersistentWindow, Ranking};

use crate::engine::Layout;
use crate::{Answer, Data, Error, Group, Periods, PersistentRow, Result, Settings, pass};

/// Reads the input once. Threads parse side by side, and take turns at the one window.
pub(super) fn run(
    periods: u32,
    goal: Goal,
    layout: &Layout,
    data: &Data,
    settings: &Settings,
) -> Result<Answer<PersistentRow>> {
    let input = data.only_records("--window")?;
    let flags = [(layout.is_grouped(), "--by"), (goal.weight > 0.0, "--weight"), (settings.save, "--save")];
    if let Some((_, flag)) = flags.into_iter().find(|&(given, _)| given) {
        return Err(Error::Usage(format!("{flag} does not work with --window\nLeave out one of them.")));
    }
    if goal.min_periods > periods.into() {
        let min = goal.min_periods;
        return Err(Error::Usage(format!("no key can be in --min {min} periods of --window {periods}")));
    }
    let window = Mutex::new(PersistentWindow::new(periods, settings.memory)?.with_hashing(layout.hashing));
    let init = || (0, Vec::new(), Vec::new());
    let (tally, workers) =
        pass::run(input, &layout.request, pass::Order::Input, settings, init, |worker, batch| {
            let (records, periods, lacking) = worker;
            layout.periods(batch, periods);
            layout.find_lacking(batch, lacking);
            let mut window = window.lock().expect("another thread panicked");
            for (row, key) in batch.texts(0).iter().enumerate() {
                if !key.is_empty() && lacking.get(row) != Some(&true) {
                    window.add(key, periods[row]);
                    *records += 1;
                }
            }
            Ok(())
        })?;
    let window = window.into_inner().expect("another thread panicked");
    let records = workers.iter().map(|(records, ..)| records).sum();
    let Ranking { items: rows, complete } = window.ranking(goal)?;
    Ok(Answer {
        missing: tally.records - records,
        tally,
        records_known: true,
        sums: false,
        exact: complete && rows.iter().all(|row| row.lower == row.upper),
        complete,
        enough_memory: None,
        periods: layout
            .clock
            .clone()
            .zip(window.span())
            .map(|(clock, span)| Periods::new(clock, span, Some(input))),
        groups: vec![Group { period: None, name: None, records, rows }],
        summary: None,
        shares: None,
    })
}
