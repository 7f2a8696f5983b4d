//! What each protocol sends, at 16 bytes for a message beside its vector, against 8 bytes for each event.

use anyhow::{Result, ensure};
use tamis::sketch::CounterGrid;
use tamis_monitor::function::{Information, Linear, Sketch, Variance};
use tamis_monitor::{Goal, Monitor, Outcome, Protocol};

use super::workloads::{Stream, TICK};
use crate::measure::{Plan, print_table};

const PLAIN_FGM: Protocol = Protocol::Fgm { guard: false, rounding: false };
const UNROUNDED: Protocol = Protocol::Fgm { guard: true, rounding: false };
const PROTOCOLS: [(&str, Protocol); 6] = [
    ("periodic", Protocol::Periodic),
    ("spheres", Protocol::Spheres),
    ("geometric", Protocol::Geometric),
    ("fgm alone", PLAIN_FGM),
    ("fgm with the guard", UNROUNDED),
    ("default", Protocol::Fgm { guard: true, rounding: true }),
];

fn track(relative: f64, absolute: f64) -> Goal {
    Goal::Track { relative, absolute }
}

pub fn run(plan: &Plan) -> Result<()> {
    let grid = CounterGrid::new(1024, 7)?;
    let mut rows = Vec::new();
    for (is_join, stream, sites, error) in [
        (false, Stream::Steady, 16, 0.1),
        (false, Stream::Drift, 4, 0.1),
        (false, Stream::Drift, 16, 0.1),
        (false, Stream::Drift, 64, 0.1),
        (false, Stream::Drift, 16, 0.02),
        (false, Stream::Burst, 16, 0.1),
        (false, Stream::Skew, 16, 0.1),
        (false, Stream::Hostile, 16, 0.02),
        (true, Stream::Drift, 16, 0.1),
        (false, Stream::Steady, 1000, 0.1),
    ] {
        let (name, sketch) =
            if is_join { ("join", Sketch::join(grid)?) } else { ("self-join", Sketch::self_join(grid)?) };
        let title = format!("{name} {stream:?} k={sites} error={error}");
        let is_run = |protocol| sites < 1000 && (stream != Stream::Hostile || protocol != Protocol::Spheres);
        compare(plan, &title, stream, sites, &Monitor::new(sketch, track(error, 0.0))?, is_run, &mut rows)?;
    }
    let p99 = Goal::Below { threshold: 0.99, band: 0.001 };
    for (name, stream, monitor) in [
        ("p99 above 300", Stream::Requests, Monitor::new(Linear::share_up_to(300.0)?, p99)?),
        ("error rate", Stream::Requests, Monitor::new(Linear::share(), track(0.1, 0.0))?),
        ("variance", Stream::Requests, Monitor::new(Variance, track(0.1, 0.0))?),
        ("mutual information", Stream::SlowErrors, Monitor::new(Information::mutual(), track(0.0, 0.01))?),
        ("entropy", Stream::Requests, Monitor::new(Information::entropy(256)?, track(0.0, 0.05))?),
        ("top keys", Stream::Requests, Monitor::top(0.03, track(0.0, 0.01))?),
        ("distinct", Stream::Visitors, Monitor::distinct(0.0165, track(0.1, 0.0))?),
    ] {
        let is_run = |protocol| protocol == PLAIN_FGM || protocol == Protocol::Periodic && name != "distinct";
        compare(plan, &format!("operator {name}"), stream, 16, &monitor, is_run, &mut rows)?;
    }
    let alert = Monitor::new(Linear::share_up_to(300.0)?, p99)?;
    compare(plan, "operator p99 above 300 k=1000", Stream::Requests, 1000, &alert, |_| false, &mut rows)?;
    let header =
        ["", "% at fixed widths", "% as coded", "% on the wire", "rounds", "messages", "% of steps deferred"];
    if !rows.is_empty() {
        print_table("Traffic", &header, rows);
    }
    Ok(())
}

/// Adds a row for the default protocol, and for each other that `is_run`.
fn compare(
    plan: &Plan,
    title: &str,
    stream: Stream,
    sites: usize,
    monitor: &Monitor,
    is_run: impl Fn(Protocol) -> bool,
    rows: &mut Vec<Vec<String>>,
) -> Result<()> {
    for (name, protocol) in PROTOCOLS {
        let title = format!("{title}, {name}");
        if !plan.includes(&title) || protocol != Protocol::default() && !is_run(protocol) {
            continue;
        }
        let monitor = monitor.clone().with_protocol(protocol)?;
        let outcome = match (protocol, stream) {
            (Protocol::Periodic, _) => with_hindsight(&monitor, stream, sites)?,
            (_, Stream::Visitors) => stream.run(&monitor, sites, 10 * TICK)?,
            _ => stream.run(&monitor, sites, TICK)?,
        };
        ensure!(outcome.violations == 0, "{title}: the guarantee failed");
        let Outcome { traffic, steps, deferred, centralized, .. } = outcome;
        let percent = |part: u64, whole: u64| format!("{:.3}", 100.0 * part as f64 / whole as f64);
        let cost = |payload| percent(16 * traffic.messages + payload, 8 * stream.lengths().1);
        let shares =
            [cost(traffic.plain_payload), cost(traffic.payload), percent(traffic.bytes(), centralized)];
        let counts = [traffic.rounds.to_string(), traffic.messages.to_string(), percent(deferred, steps)];
        rows.push([title].into_iter().chain(shares).chain(counts).collect());
    }
    Ok(())
}

/// Periodic shipping at the longest power of two that keeps the bound.
fn with_hindsight(monitor: &Monitor, stream: Stream, sites: usize) -> Result<Outcome> {
    let mut period = 1 << 23;
    loop {
        let outcome = stream.run(monitor, sites, period)?;
        period /= 2;
        if outcome.violations == 0 || period == 0 {
            return Ok(outcome);
        }
    }
}
