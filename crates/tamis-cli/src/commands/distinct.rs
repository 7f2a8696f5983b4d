//! `tamis distinct`.

use anyhow::Result;
use tamis::Estimate;
use tamis_query::{Answer, DistinctQuery};

use super::question::Question;
use crate::flags::{Groups, RecordKey, rate};
use crate::output::answer::{View, rows};
use crate::output::screen::{Grid, Line};
use crate::output::{Record, Stdout, chart};

/// Count the different keys
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    key: RecordKey,
    /// Estimate from the start, with this relative standard error, such as 0.01
    #[arg(long, value_name = "ERROR", value_parser = rate())]
    error: Option<f64>,
    #[command(flatten)]
    groups: Groups,
    #[command(flatten)]
    question: Question,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let query = DistinctQuery { key: self.key.key, error: self.error, grouping: self.groups.grouping()? };
        let ask = |data: &_, settings: &_| query.run(data, settings);
        self.question.answer(&[&query.key], &query.grouping, ask, DistinctView, out)
    }
}

/// The cells of a count of distinct keys, which are whole numbers.
pub fn record(count: &Estimate) -> Record {
    let record = Record::default().with("distinct", count.value.round());
    record.with("lower", count.lower.floor()).with("upper", count.upper.ceil())
}

pub fn figure(count: &Estimate) -> Line {
    Line::figure(count.value.round(), count.is_exact())
}

struct DistinctView;

impl View for DistinctView {
    type Row = Estimate;
    const COLUMNS: &[&str] = &["distinct", "lower", "upper"];
    const PLAIN: &[&str] = &["distinct"];

    fn record(&self, count: &Estimate, _: &Answer<Estimate>) -> Record {
        record(count)
    }

    fn draw(&self, grid: Grid, answer: &Answer<Estimate>, width: usize) -> Vec<Line> {
        let counts = rows(answer).map(|(_, count)| count);
        let bounds = counts.clone().map(|count| Line::bounds(count.lower.floor(), count.upper.ceil()));
        let grid = grid.figures("distinct", counts.clone().map(figure)).figures("99% bounds", bounds);
        chart::with_bars(grid, counts.map(|count| count.value), width)
    }
}
