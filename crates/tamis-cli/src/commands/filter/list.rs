//! `tamis filter list`.

use std::path::PathBuf;

use anyhow::Result;
use serde::Serialize;
use tamis::filter::{QuotientEntry, QuotientFilter};
use tamis_query::filter::List;

use crate::flags::SecretFile;
use crate::output::screen::{FAINT, Grid, Line};
use crate::output::text::{counted, grouped};
use crate::output::{Output, Record, Report, Screen, Stdout, Streamed, notes};

/// A table is laid out in memory, so it shows only this many entries.
const TABLE_ROWS: usize = 1000;

/// Print the fingerprints, values and counts in a quotient filter, in order
///
/// A filter does not hold the keys themselves.
#[derive(clap::Args)]
pub struct Args {
    /// A filter of the kind quotient
    #[arg(value_name = "FILTER")]
    file: PathBuf,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    secret: SecretFile,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let saved = List::open(&self.file, self.secret.read()?.as_ref())?;
        let (saved, filter) = saved.filter.quotient("list its contents")?;
        self.output.write(&Entries(filter), out)?;
        if saved.exceptions() > 0 {
            let learnt = counted(saved.exceptions() as u64, "learnt key");
            notes::note(format_args!("the list takes no account of {learnt}"));
        }
        Ok(())
    }
}

struct Entries<'a>(&'a QuotientFilter);

/// A column's name, and its figure for an entry.
type Column = (&'static str, fn(QuotientEntry) -> u64);

const COLUMNS: [Column; 3] = [
    ("fingerprint", |entry| entry.fingerprint),
    ("value", |entry| entry.value),
    ("count", |entry| entry.count),
];

impl Report for Entries<'_> {
    fn columns(&self) -> Vec<&'static str> {
        COLUMNS.map(|(name, _)| name).into()
    }

    fn rows(&self) -> impl Iterator<Item = Record> {
        let row = |entry| COLUMNS.iter().fold(Record::default(), |row, (name, of)| row.with(name, of(entry)));
        self.0.entries().map(row)
    }

    fn object(&self) -> impl Serialize {
        #[derive(Serialize)]
        struct Object<R> {
            entries: u64,
            rows: R,
        }
        Object { entries: self.0.len(), rows: Streamed(|| self.rows()) }
    }

    fn draw(&self, screen: Screen) -> Vec<Line> {
        let grid = COLUMNS.iter().fold(Grid::default(), |grid, (name, of)| {
            grid.figures(name, self.0.entries().take(TABLE_ROWS).map(|entry| Line::figure(of(entry), true)))
        });
        let mut lines = grid.lines(screen.width);
        if let more @ 1.. = self.0.len().saturating_sub(TABLE_ROWS as u64) {
            lines.push(Line::new(FAINT, format!("and {} more; --output plain lists all", grouped(more))));
        }
        lines
    }
}
