//! `tamis monitor replay`.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use serde::Serialize;
use tamis_monitor::{Interval, Outcome};
use tamis_query::monitor::{Alert, Definition, Period, ProtocolName, Replay, Replayed, Run};

use super::figures::{self, column};
use super::flags::Watched;
use crate::output::screen::{FAINT, Grid, Line, STRONG};
use crate::output::text::{counted, grouped};
use crate::output::{Cell, Output, Record, Report, Screen, Stdout, notes};
use crate::watch;

const ALL: &str = "all";
/// The changes of an alert that the table lists.
const SHOWN_ALERTS: usize = 20;

/// Run a monitor over recorded files, each a site, and show what it would have cost
///
/// Records are replayed in time order, or in turn if they have no time. After each, the coordinator's
/// interval is checked against the figure of all records together.
#[derive(clap::Args)]
#[command(mut_arg("function", |flag| flag.required(true)))]
#[command(mut_arg("protocol", |flag| {
    let names = ProtocolName::ALL.map(ProtocolName::name).into_iter().chain([ALL]);
    flag.value_parser(PossibleValuesParser::new(names))
}))]
pub struct Args {
    /// A file for each site, or folders of them
    #[arg(value_name = "SITE_FILE", required = true)]
    paths: Vec<PathBuf>,
    /// How often sites send under the periodic protocol: a length such as 1m, or a number of records
    /// [default: 1s, or 1000 without times]
    #[arg(long)]
    period: Option<Period>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    watched: Watched,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let wants_all = self.watched.protocol() == Some(ALL);
        let compare = wants_all || self.output.is_table(out);
        let replay = Replay {
            definition: self.watched.definition()?,
            compare,
            gives_up: !wants_all,
            period: self.period,
        };
        if self.period.is_some() && !compare && replay.definition.protocol != ProtocolName::Periodic {
            notes::note("--period has no effect without --protocol periodic or --protocol all");
        }
        let (control, has_stream) =
            (Arc::default(), self.paths.iter().any(|it| !it.is_file() && !it.is_dir()));
        let replayed = watch::interruptible(has_stream, &control, || {
            watch::with_progress(&control, || replay.run(&self.paths, &control))
        })?;
        self.output.write(&Found { definition: &replay.definition, replayed: &replayed, compare }, out)?;
        notes::left_out(&replayed.tally, replayed.missing);
        for (protocol, records) in &replayed.given_up {
            notes::note(format_args!(
                "{} was given up after {}, at over ten times the bytes of shipping them\n\
                 Run it to the end with --protocol all.",
                protocol.name(),
                counted(*records, "record")
            ));
        }
        if let late @ 1.. = replayed.runs[0].outcome.late {
            notes::note(format_args!(
                "{} not counted: the window had moved on",
                counted(late, "late record")
            ));
        }
        Ok(())
    }
}

struct Found<'a> {
    definition: &'a Definition,
    replayed: &'a Replayed,
    compare: bool,
}

/// A number that JSON gives as `null` if there is none.
fn stated(number: Option<f64>) -> Cell {
    number.filter(|number| number.is_finite()).map_or(Cell::Unknown, Cell::from)
}

fn bounds(interval: Interval) -> [(&'static str, Cell); 2] {
    [("lower", stated(Some(interval.lower))), ("upper", stated(Some(interval.upper)))]
}

fn record(facts: impl IntoIterator<Item = (&'static str, Cell)>) -> Record {
    facts.into_iter().fold(Record::default(), |record, (name, cell)| record.with(name, cell))
}

fn state(alert: &Alert) -> &'static str {
    if alert.firing { "firing" } else { "resolved" }
}

/// Its time, or else the number of its record.
fn moment(alert: &Alert) -> String {
    alert.time.map_or(alert.record.to_string(), figures::time)
}

impl Found<'_> {
    fn facts(&self, run: &Run) -> Vec<(&'static str, Cell)> {
        let (Replayed { sites, tally, missing, sketch_error, .. }, outcome) = (self.replayed, &run.outcome);
        let Outcome { traffic, reading, .. } = outcome;
        let [lower, upper] = bounds(reading.interval);
        vec![
            ("name", self.definition.name().into()),
            ("figure", self.definition.label().into()),
            ("protocol", run.protocol.name().into()),
            ("sites", (*sites as u64).into()),
            ("records", tally.records.into()),
            ("missing", (*missing).into()),
            ("skipped", tally.skipped.into()),
            ("late", outcome.late.into()),
            ("estimate", stated(reading.value)),
            lower,
            upper,
            ("true_value", stated(outcome.truth)),
            ("sketch_error", stated(*sketch_error)),
            ("bytes_sent", traffic.bytes().into()),
            ("bytes_centralized", outcome.centralized.into()),
            ("messages", traffic.messages.into()),
            ("rounds", traffic.rounds.into()),
            ("violations", outcome.violations.into()),
            ("deferred", outcome.deferred.into()),
            ("transitions", run.transitions.into()),
        ]
    }

    fn members(&self, run: &Run) -> Record {
        let alerts = run.alerts.iter().map(|alert| {
            let when =
                Record::default().with("time", alert.time.map(figures::time)).with("record", alert.record);
            when.with("state", state(alert)).with("value", stated(alert.value))
        });
        let keys = run.keys.iter().map(|top| {
            Record::default()
                .with("key", &top.key[..])
                .with("share", top.share)
                .then(record(bounds(top.interval)))
        });
        record(self.facts(run))
            .with("alerts", alerts.collect::<Vec<_>>())
            .with("keys", keys.collect::<Vec<_>>())
    }

    fn summary(&self, outcome: &Outcome, width: usize) -> Vec<Line> {
        let Replayed { sites, tally, sketch_error, .. } = self.replayed;
        let sketch = sketch_error.map(|error| format!("{:.1}% more, 99 times in 100", 100.0 * error));
        let facts = [
            ("records", format!("{} at {}", grouped(tally.records), counted(*sites as u64, "site"))),
            ("estimate", figures::value(outcome.reading.value)),
            ("interval", figures::interval(outcome.reading.interval)),
            ("true value", figures::value(outcome.truth)),
            ("sketch error", sketch.unwrap_or_default()),
        ];
        let facts: Vec<_> = facts.into_iter().filter(|fact| !fact.1.is_empty()).collect();
        let mut lines = Grid::default()
            .text("", facts.iter().map(|fact| Line::new(FAINT, fact.0)))
            .text("", column(&facts, |fact| fact.1.clone()))
            .lines(width);
        lines[0] = Line::new(STRONG, self.definition.label());
        lines
    }
}

fn costs(runs: &[Run], width: usize) -> Vec<Line> {
    let counts = |count: fn(&Outcome) -> u64| column(runs, move |run| grouped(count(&run.outcome)));
    Grid::default()
        .text("protocol", column(runs, |run| run.protocol.name()))
        .figures("bytes sent", counts(|outcome| outcome.traffic.bytes()))
        .figures("centralized", counts(|outcome| outcome.centralized))
        .figures(
            "share",
            column(runs, |run| figures::cost(run.outcome.traffic.bytes(), run.outcome.centralized)),
        )
        .figures("messages", counts(|outcome| outcome.traffic.messages))
        .figures("rounds", counts(|outcome| outcome.traffic.rounds))
        .figures("deferred", counts(|outcome| outcome.deferred))
        .figures("violations", counts(|outcome| outcome.violations))
        .lines(width)
}

fn alerts(run: &Run, width: usize) -> Vec<Line> {
    let shown = &run.alerts[..run.alerts.len().min(SHOWN_ALERTS)];
    let mut lines = Grid::default()
        .text("alert", column(shown, state))
        .text("time", column(shown, |alert| alert.time.map(figures::time).unwrap_or_default()))
        .figures("record", column(shown, |alert| grouped(alert.record)))
        .figures("value", column(shown, |alert| figures::value(alert.value)))
        .lines(width);
    if let more @ 1.. = run.transitions - shown.len() as u64 {
        lines.push(Line::new(FAINT, format!("and {}", counted(more, "more change"))));
    }
    lines
}

impl Report for Found<'_> {
    fn columns(&self) -> Vec<&'static str> {
        ["protocol", "name", "value", "detail"][usize::from(!self.compare)..].into()
    }

    fn plain_columns(&self) -> Vec<&'static str> {
        ["protocol", "name", "rest"][usize::from(!self.compare)..].into()
    }

    /// `rest` is the value, then a tab and the detail if there is one.
    fn rows(&self) -> impl Iterator<Item = Record> {
        self.replayed.runs.iter().flat_map(|run| {
            let row = |name: &str, value: Cell| {
                Record::default()
                    .with("protocol", run.protocol.name())
                    .with("name", name)
                    .with("value", value)
            };
            let detailed = move |name, value: Option<f64>, detail: &[u8]| {
                let shown = value.map(|value| value.to_string()).unwrap_or_default();
                let rest = [shown.as_bytes(), b"\t", detail].concat();
                row(name, value.into()).with("detail", detail).with("rest", &rest[..])
            };
            let facts =
                self.facts(run).into_iter().map(move |(name, it)| row(name, it.clone()).with("rest", it));
            let alerts =
                run.alerts.iter().map(move |it| detailed(state(it), it.value, moment(it).as_bytes()));
            facts
                .chain(alerts)
                .chain(run.keys.iter().map(move |top| detailed("key", Some(top.share), &top.key)))
        })
    }

    fn object(&self) -> impl Serialize {
        let runs = &self.replayed.runs;
        let all = self.compare.then(|| runs.iter().map(|run| self.members(run)).collect::<Vec<_>>());
        self.members(&runs[0]).with("protocols", all)
    }

    fn draw(&self, Screen { width, .. }: Screen) -> Vec<Line> {
        let (runs, first) = (&self.replayed.runs, &self.replayed.runs[0]);
        figures::spaced([
            self.summary(&first.outcome, width),
            costs(runs, width),
            figures::keys(&first.keys, width),
            alerts(first, width),
        ])
    }
}
