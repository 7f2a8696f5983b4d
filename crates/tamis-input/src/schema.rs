//! What the first records say about the fields.

use std::collections::HashMap;

use crate::formats::Layout;
use crate::input::Opened;
use crate::number::{self, Mark};
use crate::options::Settings;
use crate::plan::{Plan, Sample};
use crate::records::Misread;
use crate::time::{Calendar, Clock};
use crate::{Column, Format, Request, Result, Source};

/// The format and the fields of the input.
#[derive(Clone, Debug)]
pub struct Schema {
    /// The format that was given or detected.
    pub format: Format,
    /// The format's fields, then the groups of `--pattern`. JSON records may have more further on.
    pub fields: Vec<Field>,
    /// The field that holds the client's address, if the format has one.
    pub client: Option<String>,
    /// The format's own time field, or the first that plainly holds times.
    pub time: Option<String>,
    /// The first header record as it is in the file, with its line end.
    pub header: Option<Vec<u8>>,
}

/// One field of the records.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// A name that selects this field and no other.
    pub name: String,
    /// What the first records hold in it.
    pub kind: FieldKind,
    /// How many different values occur more than once in those records.
    pub repeated: usize,
}

impl Field {
    /// Describes the fields `names` from `text`, which holds whole records of `source`.
    pub(crate) fn sampled(
        names: Vec<String>,
        text: &[u8],
        source: &Source,
        layout: &Layout,
        settings: &Settings,
    ) -> Result<Vec<Self>> {
        let columns = names.iter().cloned().map(Column::Text).collect();
        let mut fields: Vec<_> =
            names.into_iter().map(|name| Self { name, kind: FieldKind::Text, repeated: 0 }).collect();
        let request = Request { columns, raw: false, lenient: true, survey: None };
        let schema = Schema { fields: fields.clone(), ..Schema::empty(None) };
        let plan = Plan::bind(source, layout, settings, &schema, &request)?;
        let sample = Sample::new(&plan, text);
        for (field, (_, slot)) in fields.iter_mut().zip(&plan.columns) {
            let cells = sample.cells(&plan, *slot);
            let mut clock = Clock::new(&settings.time, Calendar::settle(&cells, source.modified()));
            field.kind = guess(&field.name, &cells, plan.settle_mark(&cells), &mut clock);
            let mut counts = HashMap::<_, usize>::new();
            cells.iter().for_each(|cell| *counts.entry(cell).or_default() += 1);
            field.repeated = counts.values().filter(|&&count| count > 1).count();
        }
        Ok(fields)
    }
}

/// What a field seems to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FieldKind {
    /// Anything.
    Text,
    /// Decimal numbers.
    Number,
    /// Dates or times.
    Time,
}

impl Schema {
    /// The schema of input without records.
    pub(crate) fn empty(format: Option<Format>) -> Self {
        let format = format.unwrap_or(Format::Lines);
        Self { format, fields: Vec::new(), client: None, time: None, header: None }
    }

    pub(crate) fn new(source: &Source, opened: &Opened, settings: &Settings) -> Result<Self> {
        let layout = &opened.layout;
        let mut schema = Self::empty(Some(layout.format));
        schema.fields =
            Field::sampled(layout.field_names(settings), &opened.sample, source, layout, settings)?;
        schema.client = layout.client.map(Into::into);
        let first_time = schema.fields.iter().find(|field| field.kind == FieldKind::Time);
        schema.time = layout.time.or(first_time.map(|field| field.name.as_str())).map(Into::into);
        schema.header = layout.header.clone();
        Ok(schema)
    }
}

/// The kind of nine in ten of `cells`, or text if one of them could be read in two ways.
///
/// Numbers are times only if the name of their field says so.
fn guess(name: &str, cells: &[&[u8]], mark: Mark, clock: &mut Clock) -> FieldKind {
    /// The years 1990 to 2100.
    const PLAUSIBLE: std::ops::Range<i64> = 631_152_000..4_102_444_800;
    let cells: Vec<_> = cells.iter().filter(|cell| !number::is_missing(cell)).collect();
    let mostly = |test: &mut dyn FnMut(&[u8]) -> std::result::Result<bool, Misread>| {
        let passed = cells.iter().try_fold(0, |passed, cell| match test(cell) {
            Err(cause) if cause.is_fatal() => None,
            outcome => Some(passed + usize::from(outcome == Ok(true))),
        });
        passed.is_some_and(|passed| 10 * passed >= 9 * cells.len().max(1))
    };
    if mostly(&mut |cell| number::float(cell, mark).map(|_| true)) {
        let is_epoch = names_a_time(name) && mostly(&mut |cell| Ok(PLAUSIBLE.contains(&clock.read(cell)?)));
        if is_epoch { FieldKind::Time } else { FieldKind::Number }
    } else if mostly(&mut |cell| clock.read(cell).map(|_| true)) {
        FieldKind::Time
    } else {
        FieldKind::Text
    }
}

fn names_a_time(name: &str) -> bool {
    const WORDS: [&str; 10] =
        ["t", "ts", "time", "timestamp", "date", "datetime", "epoch", "unixtime", "created", "when"];
    let name = name.trim().to_lowercase();
    let name = name.trim_start_matches(['@', '_']);
    let name = ["_ms", "_us", "_ns", "_s", "_utc", "_at"]
        .iter()
        .fold(name, |name, unit| name.trim_end_matches(unit));
    WORDS.contains(&name) || WORDS.contains(&name.trim_start_matches("event").trim_start_matches(['_', '.']))
}
