//! The time that one of 16 sites spends on an event, hashing and its share of the protocol included.

use std::time::{Duration, Instant};

use anyhow::Result;
use tamis::Hashing;
use tamis::sketch::CounterGrid;
use tamis_monitor::function::{Information, Linear, Quantile, Sketch, Variance};
use tamis_monitor::{Coordinator, Event, Goal, Monitor, Site};

use super::workloads::Stream;
use crate::measure::{Plan, Samples, print_table};

const SITES: usize = 16;
/// The events of a pane, after each of which the site ticks, and the panes of a window.
const PANE: usize = 250_000;
const PANES: u32 = 40;

pub fn run(plan: &Plan) -> Result<()> {
    let title = "Site speed";
    let (goal, grid) = (Goal::Track { relative: 0.1, absolute: 0.0 }, |width| CounterGrid::new(width, 7));
    let monitors = [
        ("self-join, 7 x 256", Monitor::new(Sketch::self_join(grid(256)?)?, goal)?),
        ("self-join, 7 x 1,024", Monitor::new(Sketch::self_join(grid(1024)?)?, goal)?),
        ("self-join, 7 x 16,384", Monitor::new(Sketch::self_join(grid(16_384)?)?, goal)?),
        ("join, 7 x 1,024", Monitor::new(Sketch::join(grid(1024)?)?, goal)?),
        ("error rate", Monitor::new(Linear::share(), goal)?),
        ("variance", Monitor::new(Variance, goal)?),
        ("quantile", Monitor::new(Quantile::new(0.99, 0.01)?, goal)?),
        ("entropy", Monitor::new(Information::entropy(256)?, goal)?),
        (
            "mutual information",
            Monitor::new(Information::mutual(), Goal::Track { relative: 0.0, absolute: 0.01 })?,
        ),
        ("top keys", Monitor::top(0.03, goal)?),
        ("distinct", Monitor::distinct(0.0165, goal)?),
    ];
    let request = |t| Stream::Requests.event(2_000_000 + t, SITES);
    let events = Vec::from_iter(
        (0..8 * PANE as u64)
            .map(request)
            .map(|(_, key, event)| (key as u32, event.value as u32, event.tests)),
    );
    let mut rows = Vec::new();
    for (name, monitor) in monitors {
        if !plan.includes(&format!("{title}, {name}")) {
            continue;
        }
        let mut times: [Samples; 2] = Default::default();
        for _ in 0..plan.rounds {
            times[0].push(time(&monitor, &events)?);
            times[1].push(time(&monitor.clone().with_window(PANES)?, &events)?);
        }
        rows.push(
            [name.into()]
                .into_iter()
                .chain(times.map(|time| format!("{:.1}", 1e3 / time.median())))
                .collect(),
        );
    }
    if !rows.is_empty() {
        print_table(&format!("{title}, million events a second"), &["", "all time", "in a window"], rows);
    }
    Ok(())
}

/// Nanoseconds for each event, once the window is full. One site stands for all: the coordinator gets each of its
/// messages from every site, after every 1,000 events.
fn time(monitor: &Monitor, events: &[(u32, u32, [bool; 2])]) -> Result<f64> {
    let (mut site, mut coordinator) = (Site::new(monitor), Coordinator::new(monitor));
    let (hashing, mut spent) = (Hashing::default(), Duration::ZERO);
    site.connect();
    for (pane, events) in (0..2 * PANES).zip(events.chunks(PANE).cycle()) {
        spent *= u32::from(pane != PANES);
        for (turn, events) in events.chunks(1000).enumerate() {
            let messages = Vec::from_iter(site.messages());
            for (message, number) in
                messages.iter().flat_map(|message| (0..SITES).map(move |number| (message, number)))
            {
                coordinator.receive(number, message)?;
            }
            let (messages, start) = (coordinator.messages(), Instant::now());
            messages
                .iter()
                .filter(|(number, _)| *number == 0)
                .try_for_each(|(_, message)| site.receive(message))?;
            for &(key, value, tests) in events {
                // Each key gives way to another once in a window's length.
                let key = key + (pane + key % PANES) / PANES * 65_536;
                site.add(
                    &Event { hash: hashing.hash(key), key: &key.to_le_bytes(), value: value.into(), tests },
                    pane.into(),
                );
            }
            if turn == 0 {
                site.tick();
            }
            spent += start.elapsed();
        }
    }
    Ok(spent.as_secs_f64() * 1e9 / (PANE as f64 * f64::from(PANES)))
}
