//! `tamis top`.

use std::num::NonZeroUsize;

use anyhow::Result;
use tamis_query::{Answer, TopQuery, TopRow};

use super::question::Question;
use crate::flags::{Groups, RecordKey, positive};
use crate::output::answer::{View, note_coverage, rows};
use crate::output::screen::{CHART, Grid, Line, PLAIN};
use crate::output::text::{counted, percent};
use crate::output::{Record, Stdout, chart, notes};

/// List the most frequent keys, or those with the largest sums
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    key: RecordKey,
    /// How many keys to list
    #[arg(short = 'n', long, value_name = "N", default_value = "10", value_parser = positive::<NonZeroUsize>)]
    rows: NonZeroUsize,
    /// Rank by the sum of this field
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    #[command(flatten)]
    groups: Groups,
    #[command(flatten)]
    question: Question,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let (key, grouping) = (self.key.key, self.groups.grouping()?);
        let query = TopQuery { key, value: self.value, rows: self.rows.get(), grouping };
        let ask = |data: &_, settings: &_| query.run(data, settings);
        self.question.answer(&[&query.key, &query.value], &query.grouping, ask, TopView(&query), out)
    }
}

pub fn record(row: &TopRow) -> Record {
    let record = Record::default().with("key", &row.key[..]).with("count", row.count);
    record.with("lower", row.lower).with("upper", row.upper)
}

/// The part of `records` that have the row's key.
pub fn share(row: &TopRow, records: u64) -> Line {
    Line::marked(CHART, percent(row.count.to_f64(), records as f64), row.lower == row.upper)
}

struct TopView<'a>(&'a TopQuery);

impl View for TopView<'_> {
    type Row = TopRow;
    const COLUMNS: &'static [&'static str] = &["key", "count", "lower", "upper"];
    const PLAIN: &'static [&'static str] = &["count", "key"];

    fn record(&self, row: &TopRow, _: &Answer<TopRow>) -> Record {
        record(row)
    }

    fn draw(&self, grid: Grid, answer: &Answer<TopRow>, width: usize) -> Vec<Line> {
        let tops = rows(answer).map(|(_, row)| row);
        let shares = rows(answer).filter(|_| !answer.sums).map(|(group, row)| share(row, group.records));
        let grid = grid
            .text(self.0.key.as_deref().unwrap_or("key"), tops.clone().map(|row| Line::key(PLAIN, &row.key)))
            .figures(
                if answer.sums { "sum" } else { "count" },
                tops.clone().map(|row| Line::figure(row.count, row.lower == row.upper)),
            )
            .figures("bounds", tops.clone().map(|row| Line::bounds(row.lower, row.upper)))
            .figures("share", shares);
        chart::with_bars(grid, tops.map(|row| row.count.to_f64()), width)
    }

    fn notes(&self, answer: &Answer<TopRow>) {
        if !answer.sums {
            let covered = rows(answer).map(|(_, row)| row.count.to_f64() as u64).sum();
            note_coverage(answer, covered, rows(answer).all(|(_, row)| row.lower == row.upper));
        } else if answer.groups.iter().any(|group| group.rows.len() == self.0.rows) {
            notes::note(format_args!(
                "the rows stop at {}; -n lists more",
                counted(self.0.rows as u64, "key")
            ));
        }
    }
}
