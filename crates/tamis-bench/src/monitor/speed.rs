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
/// The events of a site between ticks: a tenth of a second at a million a second.
const RUN: usize = 100_000;
const RUNS: usize = 8;

pub fn run(plan: &Plan) -> Result<()> {
    let title = "Site speed";
    if !plan.includes(title) {
        return Ok(());
    }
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
    let events =
        Vec::from_iter((0..(SITES * RUN) as u64).map(|t| Stream::Requests.event(2_000_000 + t, SITES)));
    let mut rows = Vec::new();
    for (name, monitor) in monitors {
        let mut times: [Samples; 2] = Default::default();
        for _ in 0..plan.rounds {
            times[0].push(time(&monitor, &events)?);
            times[1].push(time(&monitor.clone().with_window(4)?, &events)?);
        }
        rows.push(
            [name.into()]
                .into_iter()
                .chain(times.map(|time| format!("{:.1}", 1e3 / time.median())))
                .collect(),
        );
    }
    print_table(&format!("{title}, million events a second"), &["", "all time", "window of 4 ticks"], rows);
    Ok(())
}

/// Nanoseconds for each event. Messages are exchanged after every 1,000 events of a site, and the sites take
/// turns at that pace. The first half of the runs, in which the monitor starts from nothing, is not timed.
fn time(monitor: &Monitor, events: &[(usize, u64, Event)]) -> Result<f64> {
    let (mut sites, mut coordinator) = ([(); SITES].map(|()| Site::new(monitor)), Coordinator::new(monitor));
    let (hashing, mut spent) = (Hashing::default(), Duration::ZERO);
    sites.iter_mut().for_each(Site::connect);
    for run in 0..RUNS {
        spent *= u32::from(run != RUNS / 2);
        for (turn, events) in events.chunks(1000).enumerate() {
            let (site, start) = (&mut sites[turn % SITES], Instant::now());
            for &(_, key, event) in events {
                site.add(&Event { hash: hashing.hash(key), key: &key.to_le_bytes(), ..event }, run as i64);
            }
            if turn < SITES {
                site.tick();
            }
            spent += start.elapsed();
            for (number, site) in sites.iter_mut().enumerate() {
                site.messages().try_for_each(|message| coordinator.receive(number, &message))?;
            }
            let (messages, start) = (coordinator.messages(), Instant::now());
            messages.into_iter().try_for_each(|(site, message)| sites[site].receive(&message))?;
            spent += start.elapsed();
        }
    }
    Ok(spent.as_secs_f64() * 1e9 / (events.len() * RUNS / 2) as f64)
}
