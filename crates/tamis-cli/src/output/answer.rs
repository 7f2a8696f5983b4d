//! The answer to a question in every form: its groups, its counts of records and its notes.

use serde::Serialize;
use tamis_input::Tally;
use tamis_query::{Answer, Every, Group, Grouping, Periods};

use super::screen::{Grid, Line, STRONG};
use super::table::Streamed;
use super::text::{counted, grouped};
use super::{Cell, Record, Report, Screen, notes};

/// How one kind of row is shown.
pub trait View {
    type Row;
    /// The columns of `csv` and `json`.
    const COLUMNS: &[&str];
    /// The columns of `plain`.
    const PLAIN: &[&str];

    /// The cells of `row`.
    fn record(&self, row: &Self::Row, answer: &Answer<Self::Row>) -> Record;

    /// The table, given a `grid` that already holds the period and group of each row.
    fn draw(&self, grid: Grid, answer: &Answer<Self::Row>, width: usize) -> Vec<Line>;

    /// Tells what the rows leave unsaid.
    fn notes(&self, _answer: &Answer<Self::Row>) {}
}

/// Every row of `answer` in order, with its group.
pub fn rows<R>(answer: &Answer<R>) -> impl Iterator<Item = (&Group<R>, &R)> + Clone {
    answer.groups.iter().flat_map(|group| group.rows.iter().map(move |row| (group, row)))
}

/// Says so if the keys in the rows have only some of the records, so that the list goes on.
pub fn note_coverage<R>(answer: &Answer<R>, covered: u64, exact: bool) {
    let records = answer.groups.iter().map(|group| group.records).sum();
    if covered < records {
        let (about, covered) = (if exact { "" } else { "about " }, grouped(covered));
        notes::note(format_args!(
            "the rows cover {about}{covered} of {}; -n lists more",
            counted(records, "record")
        ));
    }
}

/// A period as a table shows it: its file, or its start without the zeros that its length implies.
pub fn period_label(periods: &Periods, period: i64) -> String {
    let label = periods.label(period);
    let (Every::Seconds(length), Some((date, time))) = (periods.every(), label.split_once('T')) else {
        return label;
    };
    let (clock, zone) = time.split_at("00:00:00".len());
    let zone = zone.trim_start_matches('Z');
    match length {
        _ if length % 86_400 == 0 => date.into(),
        _ if length % 60 == 0 => format!("{date} {}{zone}", &clock[.."00:00".len()]),
        _ => format!("{date} {clock}{zone}"),
    }
}

/// The members that every JSON answer opens with.
pub fn heading(tally: &Tally, records_known: bool, missing: u64, exact: bool) -> Record {
    let records = if records_known { tally.records.into() } else { Cell::Unknown };
    let counts = Record::default().with("records", records).with("missing", missing);
    counts.with("skipped", tally.skipped).with("exact", exact)
}

/// A JSON answer: the members of a [`heading`], then the rows.
#[derive(Serialize)]
pub struct Object<R> {
    #[serde(flatten)]
    pub heading: Record,
    pub rows: R,
}

/// An answer with the way to show its rows.
pub struct Answered<'a, V: View> {
    pub answer: &'a Answer<V::Row>,
    pub view: V,
    /// What the user asked to split it by, which an answer without rows cannot tell.
    pub grouping: &'a Grouping,
}

impl<V: View> Answered<'_, V> {
    pub fn notes(&self) {
        self.view.notes(self.answer);
        if !self.answer.exact && self.answer.shares.is_none() {
            notes::inexact(self.answer.complete, self.answer.enough_memory);
        }
    }

    fn period(&self, group: &Group<V::Row>, label: fn(&Periods, i64) -> String) -> Option<String> {
        Some(label(self.answer.periods.as_ref()?, group.period?))
    }

    fn after_labels(&self, columns: &[&'static str]) -> Vec<&'static str> {
        let groups = &self.answer.groups;
        let is_split = self.grouping.every.is_some() && self.grouping.window.is_none();
        let period = is_split || groups.iter().any(|group| group.period.is_some());
        let group = self.grouping.by.is_some() || groups.iter().any(|group| group.name.is_some());
        let labels = period.then_some("period").into_iter().chain(group.then_some("group"));
        labels.chain(columns.iter().copied()).collect()
    }

    /// A column that shows each group's `label` beside its first row.
    fn labels(&self, label: impl Fn(&Group<V::Row>) -> Option<Vec<u8>>) -> impl Iterator<Item = Line> {
        rows(self.answer).map(move |(group, row)| match label(group) {
            Some(label) if std::ptr::eq(row, &group.rows[0]) => Line::key(STRONG, &label),
            _ => Line::default(),
        })
    }
}

impl<V: View> Report for Answered<'_, V> {
    fn columns(&self) -> Vec<&'static str> {
        self.after_labels(V::COLUMNS)
    }

    fn plain_columns(&self) -> Vec<&'static str> {
        self.after_labels(V::PLAIN)
    }

    fn rows(&self) -> impl Iterator<Item = Record> {
        rows(self.answer).map(|(group, row)| {
            let labels = Record::default()
                .with("period", self.period(group, Periods::label))
                .with("group", group.name.as_deref());
            labels.then(self.view.record(row, self.answer))
        })
    }

    fn object(&self) -> impl Serialize {
        let heading =
            heading(&self.answer.tally, self.answer.records_known, self.answer.missing, self.answer.exact);
        Object { heading, rows: Streamed(|| self.rows()) }
    }

    fn draw(&self, screen: Screen) -> Vec<Line> {
        let grid = Grid::default()
            .text("period", self.labels(|group| self.period(group, period_label).map(Into::into)))
            .text("group", self.labels(|group| group.name.clone()));
        self.view.draw(grid, self.answer, screen.width)
    }
}
