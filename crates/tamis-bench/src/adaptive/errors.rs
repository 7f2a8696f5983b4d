//! How many false positives each filter gives over a stream of queries, when it is told of every one.

use std::collections::HashSet;
use std::path::Path;
use std::rc::Rc;

use anyhow::{Result, ensure};
use plotters::prelude::*;
use tamis::Hashing;

use super::learners::{FPR, LEARNERS, Learner, ask};
use super::queries::{self, QUERIES};
use crate::measure::{Plan, Samples, print_table};
use crate::plot::{self, FONT};

/// 90% of 2^18 slots.
const KEYS: u64 = 235_929;
/// The parts of a stream that false positives are counted in.
const WINDOWS: usize = 100;
const WINDOW: usize = QUERIES / WINDOWS;
/// One query in this many is the adversary's.
const REPLAY_EVERY: usize = 10;

/// What happens to a fifth of the members after each tenth of the queries.
#[derive(Clone, Copy, PartialEq)]
enum Churn {
    None,
    Replaced,
    /// They are removed, and inserted again.
    Renewed,
}

struct Workload {
    name: &'static str,
    stream: fn() -> Vec<u64>,
    /// Whether an adversary replays the first half's false positives in the second.
    replay: bool,
    churn: Churn,
    /// How many times the usual number of salts it needs. Under Zipf's law, one salt differs widely from the next.
    salts: u64,
}

const UNIFORM: Workload =
    Workload { name: "uniform", stream: queries::uniform, replay: false, churn: Churn::None, salts: 1 };
const WORKLOADS: [Workload; 5] = [
    UNIFORM,
    Workload { name: "Zipf", stream: queries::zipfian, salts: 40, ..UNIFORM },
    Workload {
        name: "Zipf with churn",
        stream: queries::zipfian,
        churn: Churn::Replaced,
        salts: 8,
        ..UNIFORM
    },
    Workload { name: "adversary", replay: true, ..UNIFORM },
    Workload { name: "adversary who reinserts keys", replay: true, churn: Churn::Renewed, ..UNIFORM },
];

/// One filter's figures over all salts.
#[derive(Default)]
struct Outcome {
    windows: Vec<Samples>,
    totals: Samples,
    extra_bits: Samples,
}

impl Workload {
    /// The false positives of each window.
    fn play(&self, filter: &mut dyn Learner, stream: &[u64]) -> Result<Vec<f64>> {
        let (mut members, mut collected, mut counts) = (Vec::from_iter(0..KEYS), Vec::new(), Vec::new());
        filter.add(&members)?;
        for (window, keys) in stream.chunks(WINDOW).enumerate() {
            if self.churn != Churn::None && window > 0 && window % (WINDOWS / 10) == 0 {
                let fifth = members.len() / 5;
                let fifth = &mut members[window / (WINDOWS / 10) % 5 * fifth..][..fifth];
                for key in &mut *fifth {
                    ensure!(filter.take(*key)?, "a member could not be removed");
                    *key += if self.churn == Churn::Replaced { KEYS } else { 0 };
                }
                filter.add(fifth)?;
            }
            let mut keys = keys.to_vec();
            if self.replay && window >= WINDOWS / 2 {
                keys.iter_mut()
                    .step_by(REPLAY_EVERY)
                    .zip(collected.iter().cycle())
                    .for_each(|(key, old)| *key = *old);
            }
            let wrong = ask(filter, &keys)?;
            counts.push(wrong.len() as f64);
            if window < WINDOWS / 2 {
                collected.extend(wrong);
            }
        }
        let mut found = vec![false; members.len()];
        filter.query(&members, &mut found);
        ensure!(!found.contains(&false), "a member was lost");
        Ok(counts)
    }

    fn run(&self, title: &str, salts: u64) -> Result<Vec<Outcome>> {
        let (stream, mut outcomes) = ((self.stream)(), Vec::new());
        for (name, make) in LEARNERS {
            let mut outcome = Outcome { windows: vec![Samples::default(); WINDOWS], ..Outcome::default() };
            for salt in 0..salts {
                let mut filter = make(KEYS, Hashing::with_seed(salt), &Rc::default())?;
                let counts = self.play(&mut *filter, &stream).map_err(|error| error.context(name))?;
                outcome.windows.iter_mut().zip(&counts).for_each(|(samples, &count)| samples.push(count));
                outcome.totals.push(counts.iter().sum());
                outcome.extra_bits.push(filter.bits().1 as f64 / KEYS as f64);
            }
            outcomes.push(outcome);
        }
        let rows = LEARNERS.iter().zip(&outcomes).map(|((name, _), Outcome { totals, extra_bits, .. })| {
            let mut row = vec![name.to_string(), format!("{:.1}", totals.mean())];
            row.extend([totals.median(), totals.worst()].map(|count| format!("{count:.0}")));
            row.push(format!("{:.1}x", outcomes[0].totals.mean() / totals.mean()));
            row.push(format!("{:.4}", extra_bits.mean()));
            row
        });
        let different = HashSet::<&u64>::from_iter(&stream).len();
        let title = format!(
            "{title}, {salts} salts: {QUERIES} queries of {different} keys, where a rate of {FPR} gives {:.0}",
            FPR * QUERIES as f64
        );
        print_table(
            &title,
            &["", "mean", "median", "worst", "fewer, by the mean", "extra bits per key"],
            rows,
        );
        Ok(outcomes)
    }
}

pub fn run(plan: &Plan, salts: u64, path: Option<&Path>) -> Result<()> {
    let mut panels = Vec::new();
    for workload in &WORKLOADS {
        let title = format!("Learning, false positives, {}", workload.name);
        if plan.includes(&title) {
            panels.push((workload.name, workload.run(&title, salts * workload.salts)?));
        }
    }
    // Under uniform queries every line is flat.
    panels.retain(|panel| panel.0 != UNIFORM.name);
    let Some(path) = path.filter(|_| !panels.is_empty()) else { return Ok(()) };
    let rows = panels.len().div_ceil(2);
    plot::page(path, (1040, 40 + 360 * rows as u32), |page| {
        let (legend, body) = page.split_vertically(40);
        for (at, (name, _)) in LEARNERS.iter().enumerate() {
            let left = 50 + 165 * at as i32;
            legend.draw(&PathElement::new([(left, 22), (left + 22, 22)], COLOURS[at].stroke_width(3)))?;
            legend.draw(&Text::new(*name, (left + 28, 16), FONT))?;
        }
        body.split_evenly((rows, 2))
            .iter()
            .zip(&panels)
            .try_for_each(|(area, (name, outcomes))| draw(area, name, outcomes))
    })
}

const COLOURS: [RGBColor; LEARNERS.len()] = [
    BLACK,
    RGBColor(230, 159, 0),
    plot::BLUE,
    RGBColor(0, 158, 115),
    RGBColor(204, 121, 167),
    RGBColor(200, 50, 30),
];

fn draw(area: &plot::Area, name: &str, outcomes: &[Outcome]) -> Result<()> {
    let points = |outcome: &Outcome| {
        let point = |(window, counts): (usize, &Samples)| {
            (((window + 1) * WINDOW) as f64 / 1e6, 1e6 * counts.mean() / WINDOW as f64)
        };
        // A logarithmic axis has no place for zero.
        Vec::from_iter(outcome.windows.iter().enumerate().map(point).filter(|point| point.1 > 0.0))
    };
    let lines = Vec::from_iter(outcomes.iter().map(points));
    let rates = || lines.iter().flatten().map(|point| point.1);
    let (least, most) = (rates().fold(1e6, f64::min), rates().fold(1.0, f64::max));
    let decade = |rate: f64| 10f64.powf(rate.log10().floor());
    let x = (0.0..QUERIES as f64 / 1e6, "million queries");
    let y = ((decade(least)..2.0 * most).log_scale(), "false positives per million");
    let mut chart = plot::chart(area, name, x, y)?;
    for (line, colour) in lines.into_iter().zip(COLOURS).rev() {
        chart.draw_series(LineSeries::new(line, colour.stroke_width(2)))?;
    }
    Ok(())
}
