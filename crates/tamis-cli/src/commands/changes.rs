//! `tamis changes`.

use std::num::NonZeroUsize;

use anyhow::Result;
use tamis::Amount;
use tamis_query::{Answer, ChangeRow, ChangesQuery};

use super::sides::Sides;
use crate::flags::{Groups, RecordKey, positive};
use crate::output::answer::{View, rows};
use crate::output::screen::{Grid, Line, PLAIN, STRONG};
use crate::output::text::grouped;
use crate::output::{Record, Stdout, chart, notes};

/// List the keys whose count changed most: between two inputs, or with --every from each period to the next
#[derive(clap::Args)]
#[command(
    override_usage = "tamis changes [OPTIONS] BEFORE AFTER\n       tamis changes [OPTIONS] --every PERIOD [INPUT]..."
)]
pub struct Args {
    #[command(flatten)]
    key: RecordKey,
    /// How many keys to list
    #[arg(short = 'n', long, value_name = "N", default_value = "10", value_parser = positive::<NonZeroUsize>)]
    rows: NonZeroUsize,
    /// Compare the sums of this field
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    #[command(flatten)]
    groups: Groups,
    #[command(flatten)]
    sides: Sides,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let grouping = self.groups.grouping()?;
        let paths = match grouping.every {
            Some(_) => vec![&self.sides.reading.paths[..]],
            None => self.sides.two("Name BEFORE and AFTER, or compare periods with --every.")?.into(),
        };
        let options =
            || self.sides.reading.options(&[&self.key.key, &self.value, &grouping.by, &grouping.time]);
        let sides: Vec<_> = paths.into_iter().map(|paths| (paths, options())).collect();
        let query = ChangesQuery { key: self.key.key, value: self.value, rows: self.rows.get(), grouping };
        let ask = |inputs: &_, settings: &_| query.run(inputs, settings);
        self.sides.answer(&sides, &query.grouping, ask, ChangesView(&query), out)
    }
}

struct ChangesView<'a>(&'a ChangesQuery);

impl View for ChangesView<'_> {
    type Row = ChangeRow;
    const COLUMNS: &'static [&'static str] = &["key", "before", "after", "change"];
    const PLAIN: &'static [&'static str] = &["change", "key"];

    fn record(&self, row: &ChangeRow, _: &Answer<ChangeRow>) -> Record {
        let sides =
            Record::default().with("key", &row.key[..]).with("before", row.before).with("after", row.after);
        sides.with("change", row.change).with("lower", row.lower).with("upper", row.upper)
    }

    fn draw(&self, grid: Grid, answer: &Answer<ChangeRow>, width: usize) -> Vec<Line> {
        let all = rows(answer).map(|(_, row)| row);
        let change = |row: &ChangeRow| {
            let sign = if row.change > Amount::ZERO { "+" } else { "" };
            Line::marked(STRONG, format!("{sign}{}", grouped(row.change)), row.lower == row.upper)
        };
        let grid = grid
            .text(self.0.key.as_deref().unwrap_or("key"), all.clone().map(|row| Line::key(PLAIN, &row.key)))
            .figures("before", all.clone().map(|row| Line::figure(row.before, row.lower == row.upper)))
            .figures("after", all.clone().map(|row| Line::figure(row.after, row.lower == row.upper)))
            .figures("change", all.clone().map(change))
            .figures("bounds", all.clone().map(|row| Line::bounds(row.lower, row.upper)));
        chart::with_bars(grid, all.map(|row| row.change.to_f64().abs()), width)
    }

    fn notes(&self, answer: &Answer<ChangeRow>) {
        if answer.periods.as_ref().is_some_and(|periods| periods.span() == 1) {
            notes::note(
                "all records are in one period, so there is nothing to compare; try a shorter --every",
            );
        } else if answer.exact && rows(answer).next().is_none() {
            notes::note("no key has changed");
        }
    }
}
