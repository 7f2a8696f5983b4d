//! `tamis distinct`.

use anyhow::Result;
use tamis::Estimate;
use tamis_query::{Answer, DistinctQuery, KeyType};

use super::question::Question;
use crate::flags::{Groups, RecordKey, one_of, rate};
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
    /// The kind of sketch, for use with --save [default: that of the saved summaries, else distinct]
    #[arg(long, value_parser = DistinctQuery::KINDS)]
    kind: Option<String>,
    /// For the kinds of DataSketches: the type that the other system gives its keys [default: text]
    #[arg(long, value_name = "TYPE", value_parser = one_of(KeyType::ALL, KeyType::name))]
    key_type: Option<KeyType>,
    #[command(flatten)]
    groups: Groups,
    #[command(flatten)]
    question: Question,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let query = DistinctQuery { key: self.key.key, error: self.error, grouping: self.groups.grouping()? };
        let ask = |data: &_, settings: &_| query.run_as(self.kind.as_deref(), self.key_type, data, settings);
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
