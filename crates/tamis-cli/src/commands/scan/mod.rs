//! `tamis scan`.

mod overview;

use std::num::NonZeroUsize;

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;
use tamis_input::{FieldKind, Options, Tally};
use tamis_query::{FieldScan, Scan, ScanQuery};

use super::persistent::PersistentView;
use super::question::watched;
use super::{distinct, quantiles, top};
use crate::flags::{Budget, Reading, Time, positive};
use crate::output::answer::{View, heading, rows};
use crate::output::screen::Line;
use crate::output::text::{counted, some_names};
use crate::output::{Cell, Output, Record, Report, Screen, Stdout, notes};

/// Show what is in a log or a table
///
/// For each field: how many different values it has, the most frequent ones, and the quantiles of
/// numbers. If the records have times: their span, and the keys that keep coming back.
#[derive(clap::Args)]
pub struct Args {
    /// The key whose persistence is shown [default: the field that looks most like a client]
    #[arg(short, long, value_name = "FIELD")]
    key: Option<String>,
    #[command(flatten)]
    time: Time,
    /// How many top keys to give for each field, and how many persistent keys
    #[arg(short = 'n', long, value_name = "N", default_value = "5", value_parser = positive::<NonZeroUsize>)]
    rows: NonZeroUsize,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    budget: Budget,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let query = ScanQuery { key: self.key, time: self.time.time, rows: self.rows.get() };
        let options = Options { tables: true, ..self.reading.options(&[&query.key, &query.time]) };
        let findings = watched(
            &self.reading,
            &options,
            self.budget.secret()?,
            &self.budget.settings(),
            |data, settings| {
                let name = match data.input().map_or(&[][..], |input| input.sources()) {
                    [only] => only.name().into(),
                    several => format!("{} files", several.len()),
                };
                Ok(Findings { name, scan: query.run(data, settings)? })
            },
        )?;
        self.output.write(&findings, out)?;
        findings.notes();
        Ok(())
    }
}

struct Findings {
    /// What to call the input.
    name: String,
    scan: Scan,
}

impl Findings {
    /// Tells what the figures leave out.
    fn notes(&self) {
        let Scan { tally, fields, unlisted, .. } = &self.scan;
        notes::left_out(tally, 0);
        for FieldScan { name, not_numbers, .. } in fields.iter().filter(|field| field.not_numbers > 0) {
            notes::note(format_args!(
                "the quantiles of {name:?} leave out {} with text there",
                counted(*not_numbers, "record")
            ));
        }
        if !unlisted.is_empty() {
            let why = match unlisted.len() {
                Tally::MOST_OTHER_FIELDS.. => "there are too many to list",
                _ => "a scan of files, without --one-pass, has them",
            };
            notes::note(format_args!(
                "fields that turned up late are left out: {}; {why}",
                some_names(unlisted.iter())
            ));
        }
    }

    /// The first and the last time.
    fn span(&self) -> Option<[Timestamp; 2]> {
        let (first, last) = self.scan.span?;
        Some([Timestamp::from_second(first).ok()?, Timestamp::from_second(last).ok()?])
    }
}

/// One row of the flat forms.
fn measure(field: &str, measure: &str, key: impl Into<Cell>, value: impl Into<Cell>) -> Record {
    Record::default().with("field", field).with("measure", measure).with("key", key).with("value", value)
}

fn measures(field: &FieldScan) -> impl Iterator<Item = Record> {
    let name = &field.name;
    let counts = [
        measure(name, "missing", "", field.missing),
        measure(name, "distinct", "", field.distinct.value.round()).then(distinct::record(&field.distinct)),
    ];
    let tops =
        field.top.iter().map(|row| measure(name, "top", &row.key[..], row.count).then(top::record(row)));
    let quantile = |row: &_| quantiles::record(row);
    let quantiles = field.quantiles.iter();
    let quantiles = quantiles
        .map(move |row| measure(name, "quantile", row.quantile, row.estimate.value).then(quantile(row)));
    counts.into_iter().chain(tops).chain(quantiles)
}

fn field_object(field: &FieldScan) -> Record {
    let kind = match field.kind {
        FieldKind::Text => "text",
        FieldKind::Number => "number",
        FieldKind::Time => "time",
    };
    Record::default()
        .with("field", field.name.as_str())
        .with("kind", kind)
        .with("missing", field.missing)
        .then(distinct::record(&field.distinct))
        .with("top", field.top.iter().map(top::record).collect::<Vec<_>>())
        .with("complete", field.complete)
        .with("quantiles", field.quantiles.iter().map(quantiles::record).collect::<Vec<_>>())
}

impl Report for Findings {
    fn columns(&self) -> Vec<&'static str> {
        vec!["field", "measure", "key", "value", "lower", "upper"]
    }

    fn plain_columns(&self) -> Vec<&'static str> {
        vec!["field", "measure", "value", "key"]
    }

    fn rows(&self) -> impl Iterator<Item = Record> {
        let scan = &self.scan;
        let whole = [
            measure("", "format", "", scan.format.to_string()),
            measure("", "records", "", scan.tally.records),
        ];
        let span = self.span().into_iter().flatten().zip(["first", "last"]);
        let persistent = scan.persistent.iter().flat_map(|(key, answer)| {
            rows(answer).map(|(_, row)| {
                measure(key, "persistent", &row.key[..], row.periods)
                    .with("lower", row.lower)
                    .with("upper", row.upper)
            })
        });
        let period = scan.persistent.iter().filter_map(|(_, answer)| answer.periods.as_ref());
        whole
            .into_iter()
            .chain(span.map(|(time, name)| measure("", name, "", time.to_string())))
            .chain(period.map(|periods| measure("", "every", "", periods.every().to_string())))
            .chain(scan.fields.iter().flat_map(measures))
            .chain(persistent)
    }

    fn object(&self) -> impl Serialize {
        let scan = &self.scan;
        let persistent = scan.persistent.as_ref().map(|(key, answer)| {
            let view = PersistentView::of(key);
            Record::default()
                .with("key", key.as_str())
                .with("every", answer.periods.as_ref().map(|periods| periods.every().to_string()))
                .with("span", answer.periods.as_ref().map(|periods| periods.span()))
                .with("complete", answer.complete)
                .with("rows", rows(answer).map(|(_, row)| view.record(row, answer)).collect::<Vec<_>>())
        });
        heading(&scan.tally, true, 0, scan.exact)
            .with("format", scan.format.to_string())
            .with("first", self.span().map(|[first, _]| first.to_string()))
            .with("last", self.span().map(|[_, last]| last.to_string()))
            .with("rows", scan.fields.iter().map(field_object).collect::<Vec<_>>())
            .with("persistent", persistent)
    }

    fn draw(&self, screen: Screen) -> Vec<Line> {
        overview::draw(self, screen)
    }
}
