//! `tamis quantiles`.

use anyhow::Result;
use tamis::Estimate;
use tamis_query::{Answer, QuantileQuery, QuantileRow};

use super::question::Question;
use crate::flags::{Groups, number, rate};
use crate::output::answer::{View, rows};
use crate::output::screen::{Grid, Line, PLAIN};
use crate::output::text::rounded;
use crate::output::{Record, Stdout, chart};

/// Find the median and other quantiles of a number
///
/// The quantile q of n values is the one at position ceil(q x n) when they are sorted.
#[derive(clap::Args)]
pub struct Args {
    /// The field with the number [default: the whole record]
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    /// The quantiles, from 0 (the least value) to 1 (the greatest)
    #[arg(short, long, value_name = "Q,...", value_delimiter = ',', default_value = "0.5,0.9,0.99")]
    #[arg(value_parser = number("from 0 to 1, such as 0.99", |q| (0.0..=1.0).contains(&q)))]
    quantiles: Vec<f64>,
    /// The kind of sketch, for use with --save [default: that of the saved summaries, else quantiles]
    #[arg(long, value_parser = QuantileQuery::KINDS)]
    kind: Option<String>,
    /// For --kind kll: the most by which a rank is off, 99% of the time [default: 0.0133]
    #[arg(long, value_name = "ERROR", value_parser = rate())]
    rank_error: Option<f64>,
    #[command(flatten)]
    groups: Groups,
    #[command(flatten)]
    question: Question,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let grouping = self.groups.grouping()?;
        let query = QuantileQuery { value: self.value, quantiles: self.quantiles, grouping };
        let ask =
            |data: &_, settings: &_| query.run_as(self.kind.as_deref(), self.rank_error, data, settings);
        self.question.answer(&[&query.value], &query.grouping, ask, QuantileView(&query), out)
    }
}

pub fn record(QuantileRow { quantile, estimate }: &QuantileRow) -> Record {
    let record = Record::default().with("quantile", *quantile).with("value", estimate.value);
    record.with("lower", estimate.lower).with("upper", estimate.upper)
}

/// What people call the quantile: `median`, `p99`.
pub fn name(quantile: f64) -> String {
    match quantile {
        0.0 => "min".into(),
        0.5 => "median".into(),
        1.0 => "max".into(),
        _ => format!("p{}", rounded(100.0 * quantile, 12)),
    }
}

/// The digits shown of an estimate, where its bounds allow the rounding.
const ESTIMATE_DIGITS: usize = 4;

pub fn figure(QuantileRow { estimate, .. }: &QuantileRow) -> Line {
    let Estimate { value, lower, upper, .. } = *estimate;
    Line::figure(rounded(value, ESTIMATE_DIGITS).max(lower).min(upper), lower == upper)
}

struct QuantileView<'a>(&'a QuantileQuery);

impl View for QuantileView<'_> {
    type Row = QuantileRow;
    const COLUMNS: &'static [&'static str] = &["quantile", "value", "lower", "upper"];
    const PLAIN: &'static [&'static str] = &["quantile", "value"];

    fn record(&self, row: &QuantileRow, _: &Answer<QuantileRow>) -> Record {
        record(row)
    }

    fn draw(&self, grid: Grid, answer: &Answer<QuantileRow>, width: usize) -> Vec<Line> {
        let all = rows(answer).map(|(_, row)| row);
        let bounds = all.clone().map(|row| Line::bounds(row.estimate.lower, row.estimate.upper));
        let grid = grid
            .text("quantile", all.clone().map(|row| Line::new(PLAIN, name(row.quantile))))
            .figures(self.0.value.as_deref().unwrap_or("value"), all.clone().map(figure))
            .figures("bounds", bounds);
        chart::with_bars(grid, all.map(|row| row.estimate.value), width)
    }
}
