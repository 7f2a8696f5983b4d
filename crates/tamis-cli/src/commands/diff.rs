//! `tamis diff`.

use std::cell::OnceCell;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use serde::Serialize;
use tamis::Summary;
use tamis_query::Data;
use tamis_query::diff::{Diff, DiffQuery};

use super::Status;
use crate::flags::{Budget, Reading, RecordKey};
use crate::output::answer::{Object, heading};
use crate::output::screen::{Grid, Line, PLAIN, STRONG};
use crate::output::text::{counted, grouped};
use crate::output::{Output, Record, Report, Screen, Stdout, Streamed, notes};
use crate::{target, watch};

/// A table shows this many keys of each side.
const SHOWN: usize = 500;
const SIDES: [&str; 2] = ["<", ">"];

/// List the keys that only one of two inputs has
///
/// `<` marks those of the first and `>` those of the second. The exit status is 1 if there are any.
///
/// To compare across machines, run `tamis diff A --save a.tamis --expect 1000` on one, copy the small
/// file, and run `tamis diff a.tamis B` on the other.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    key: RecordKey,
    /// Write a summary of the input, which stands in for it on another machine
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// How many differences the summary must have room for
    #[arg(long, value_name = "N", requires = "save", default_value_t = 1000)]
    expect: u64,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    budget: Budget,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<Status> {
        let (options, settings, secret) =
            (self.reading.options(&[&self.key.key]), self.budget.settings(), self.budget.secret()?);
        let (query, open) =
            (DiffQuery { key: self.key.key }, |paths| Data::open(paths, &options, secret.as_ref()));
        if let Some(path) = &self.save {
            let _lock = target::claim(path, &self.reading.paths)?;
            let data = open(&self.reading.paths)?;
            let (table, read) =
                watch::with_progress(&settings.control, || query.summarise(&data, self.expect, &settings))?;
            notes::left_out(&read.tally, read.missing);
            table.save(path)?;
            return Ok(Status::Success);
        }
        let paths @ [a, b] = &self.reading.paths[..] else {
            bail!("diff compares two inputs\nName two files or folders, or one with --save FILE.");
        };
        ensure!(a != b || !self.reading.reads_stdin(), "standard input can be only one of the two sides");
        let sides = [open(&paths[..1])?, open(&paths[1..])?];
        let diff = watch::with_progress(&settings.control, || query.run(sides.each_ref(), &settings))?;
        let report = Listed { diff: &diff, failure: OnceCell::new() };
        self.output.write(&report, out)?;
        if let Some(failure) = report.failure.into_inner() {
            return Err(failure.into());
        }
        notes::left_out(&diff.read.tally, diff.read.missing);
        if diff.is_doubtful {
            notes::note(
                "a key that was in two of the summaries merged into one side is listed, even if both sides have it",
            );
        }
        Ok(if diff.counts == [0, 0] { Status::Success } else { Status::NoMatch })
    }
}

struct Listed<'a> {
    diff: &'a Diff,
    /// Why the keys could not all be read back.
    failure: OnceCell<tamis_query::Error>,
}

impl Listed<'_> {
    fn keys(&self, most: usize) -> impl Iterator<Item = (&'static str, Vec<u8>)> {
        let keys = (0..2).flat_map(move |side| self.diff.keys(side).take(most).map(move |key| (side, key)));
        keys.map_while(|(side, key)| {
            Some((SIDES[side], key.map_err(|error| self.failure.get_or_init(|| error)).ok()?))
        })
    }
}

impl Report for Listed<'_> {
    fn columns(&self) -> Vec<&'static str> {
        vec!["side", "key"]
    }

    fn rows(&self) -> impl Iterator<Item = Record> {
        self.keys(usize::MAX).map(|(side, key)| Record::default().with("side", side).with("key", &key[..]))
    }

    fn object(&self) -> impl Serialize {
        let Diff { read, is_doubtful, .. } = self.diff;
        Object {
            heading: heading(&read.tally, true, read.missing, !is_doubtful),
            rows: Streamed(|| self.rows()),
        }
    }

    fn draw(&self, screen: Screen) -> Vec<Line> {
        let keys: Vec<_> = self.keys(SHOWN).collect();
        let grid = Grid::default()
            .text("side", keys.iter().map(|(side, _)| Line::new(STRONG, side)))
            .text("key", keys.iter().map(|(_, key)| Line::key(PLAIN, key)));
        let [first, second] = self.diff.counts;
        let rest = if first + second > keys.len() as u64 { "; --output plain lists them all" } else { "" };
        let total = format!(
            "{} only in the first, {} only in the second{rest}",
            counted(first, "key"),
            grouped(second)
        );
        [if keys.is_empty() { Vec::new() } else { grid.lines(screen.width) }, vec![Line::new(PLAIN, total)]]
            .concat()
    }
}
