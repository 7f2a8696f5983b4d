//! The share list on each workload, and its misses against its size.

use std::path::Path;

use anyhow::Result;
use plotters::prelude::*;
use tamis::share::{ListRecorder, ListShare, Recorder};

use super::score::{self, COLUMNS, Score};
use super::workloads::{BASE, BIG, EDGE, LONG, LOW, RUNS, UNEVEN, Workload, integer, url};
use crate::measure::{Plan, print_table};
use crate::plot::{self, FONT};

fn lists(workload: &Workload, seeds: u64, spell: fn(u64) -> Vec<u8>, slack: Option<u32>) -> Result<Score> {
    score::shares::<ListShare>(workload, seeds, spell, |terms| {
        ListRecorder::new(terms).map(|usual| slack.into_iter().fold(usual, ListRecorder::with_slack))
    })
}

pub fn run(plan: &Plan) -> Result<()> {
    let title = "Share list";
    if !plan.includes(title) {
        return Ok(());
    }
    let mut rows = Vec::new();
    for (workload, is_url, slack, seeds) in [
        (BASE, false, None, 20),
        (BASE, false, Some(4), 20),
        (BASE, false, Some(3), 20),
        (BASE, false, Some(0), 3),
        (EDGE, false, None, 20),
        (RUNS, false, None, 10),
        (LOW, false, None, 5),
        (BIG, false, None, 2),
        (LONG, false, None, 10),
        (UNEVEN, false, None, 5),
        (BASE, true, None, 3),
        (BASE, true, Some(5), 5),
    ] {
        let score = lists(&workload, seeds, if is_url { url } else { integer }, slack)?;
        let (name, slack) = (if is_url { "url" } else { workload.name }, slack.map(|bits| bits.to_string()));
        rows.push(
            [name.into(), slack.unwrap_or("default".into()), seeds.to_string()]
                .into_iter()
                .chain(score.cells())
                .collect(),
        );
    }
    print_table(title, &[&["workload", "slack", "seeds"], &COLUMNS[..]].concat(), rows);
    Ok(())
}

/// The prediction is for a key in just enough parts, which is what the workload `edge` has.
pub fn against_size(plan: &Plan, path: Option<&Path>) -> Result<()> {
    let title = "Misses against size";
    if !plan.includes(title) {
        return Ok(());
    }
    let sweep =
        |workload| (0..=5).map(|slack| lists(&workload, 5, integer, Some(slack))).collect::<Result<Vec<_>>>();
    let (base, edge) = (sweep(BASE)?, sweep(EDGE)?);
    let rows = [("base", &base), ("edge", &edge)].into_iter().flat_map(|(name, scores)| {
        scores.iter().map(move |score| [name.into()].into_iter().chain(score.cells()).collect())
    });
    print_table(title, &[&["workload"], &COLUMNS[..]].concat(), rows);
    let Some(path) = path else { return Ok(()) };
    plot::page(path, (800, 480), |page| {
        let axes = (
            (4.5..10.0, "bits for each key in each share"),
            ((0.01..100.0).log_scale(), "persistent keys missed, %"),
        );
        let mut chart = plot::chart(page, "Share list: keys in 40 of 60 parts", axes.0, axes.1)?;
        for (name, scores, misses, colour) in [
            ("predicted: at most", &edge, Score::predicted as fn(&Score) -> f64, BLACK),
            ("measured, keys in just 40", &edge, Score::missed, plot::BLUE),
            ("measured, keys in 40 or more", &base, Score::missed, RGBColor(230, 159, 0)),
        ] {
            // A logarithmic axis has no place for zero.
            let points = scores
                .iter()
                .map(|score| (score.bits(), 100.0 * misses(score)))
                .filter(|point| point.1 > 0.0);
            let line =
                chart.draw_series(LineSeries::new(points, colour.filled().stroke_width(2)).point_size(4))?;
            line.label(name)
                .legend(move |(x, y)| PathElement::new([(x, y), (x + 20, y)], colour.stroke_width(3)));
        }
        Ok(chart
            .configure_series_labels()
            .label_font(FONT)
            .position(SeriesLabelPosition::UpperRight)
            .draw()?)
    })
}
