//! `tamis persistent`.

use std::num::{NonZeroU32, NonZeroU64, NonZeroUsize};

use anyhow::Result;
use tamis_query::share::SharesRead;
use tamis_query::{Answer, Every, Grouping, Periods, PersistentQuery, PersistentRow};

use super::question::Question;
use crate::flags::{ClientKey, Time, number, positive};
use crate::output::answer::{View, note_coverage, period_label, rows};
use crate::output::screen::{Grid, Line, PLAIN};
use crate::output::text::counted;
use crate::output::{Record, Stdout, chart, notes};

/// The least room that a timeline is drawn in, if long keys can give it.
const SHORTEST_TIMELINE: usize = 24;

/// List the keys that keep coming back: those seen in the most periods
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    key: ClientKey,
    /// The period: a length such as 30s, 5m, 1h or 7d, or `file`; saved summaries know their own
    #[arg(long, value_name = "PERIOD")]
    every: Option<Every>,
    /// List every key that was seen in at least this many periods
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU64>)]
    min: Option<NonZeroU64>,
    /// How many keys to list [default: 10, or with --min all]
    #[arg(short = 'n', long, value_name = "N", value_parser = positive::<NonZeroUsize>)]
    rows: Option<NonZeroUsize>,
    /// Count only the last T periods, up to that of the latest record
    #[arg(long, value_name = "T", value_parser = positive::<NonZeroU32>)]
    window: Option<NonZeroU32>,
    /// Rank by periods + A x count
    #[arg(long, value_name = "A", default_value = "0")]
    #[arg(value_parser = number("0 or more", |weight| weight.is_finite() && weight >= 0.0))]
    weight: f64,
    /// One answer for each value of this field
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    #[command(flatten)]
    time: Time,
    #[command(flatten)]
    question: Question,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let query = PersistentQuery {
            key: self.key.key,
            time: self.time.time,
            every: self.every,
            min: self.min.map(NonZeroU64::get),
            rows: self.rows.map(NonZeroUsize::get),
            weight: self.weight,
            by: self.by,
            window: self.window.map(NonZeroU32::get),
        };
        let grouping = Grouping { by: query.by.clone(), time: query.time.clone(), ..Grouping::default() };
        let is_whole = query.min.is_some() && query.rows.is_none();
        let view = PersistentView { title: query.key.as_deref().unwrap_or("key"), is_whole };
        let ask = |data: &_, settings: &_| query.run(data, settings);
        self.question.answer(&[&query.key], &grouping, ask, view, out)
    }
}

pub struct PersistentView<'a> {
    /// What the column of keys is called.
    title: &'a str,
    /// Whether no limit on the rows cuts the list short.
    is_whole: bool,
}

impl<'a> PersistentView<'a> {
    /// A view of the leading keys of the field `title`.
    pub fn of(title: &'a str) -> Self {
        Self { title, is_whole: false }
    }
}

impl View for PersistentView<'_> {
    type Row = PersistentRow;
    const COLUMNS: &'static [&'static str] = &["key", "periods", "lower", "upper", "count", "first", "last"];
    const PLAIN: &'static [&'static str] = &["periods", "key"];

    fn record(&self, row: &PersistentRow, answer: &Answer<PersistentRow>) -> Record {
        let label = |period: Option<i64>| Some(answer.periods.as_ref()?.label(period?));
        Record::default()
            .with("key", &row.key[..])
            .with("periods", row.periods)
            .with("lower", row.lower)
            .with("upper", row.upper)
            .with("count", row.count)
            .with("first", label(row.first))
            .with("last", label(row.last))
    }

    fn draw(&self, grid: Grid, answer: &Answer<PersistentRow>, width: usize) -> Vec<Line> {
        let Some(periods) = &answer.periods else { return Vec::new() };
        let all = rows(answer).map(|(_, row)| row);
        let counts =
            all.clone().map(|row| row.count.map(|count| Line::figure(count, true)).unwrap_or_default());
        let mut grid = grid
            .text(self.title, all.clone().map(|row| Line::key(PLAIN, &row.key)))
            .figures("records", counts)
            .figures("periods", all.clone().map(|row| Line::figure(row.periods, row.lower == row.upper)))
            .figures("bounds", all.clone().map(|row| Line::bounds(row.lower, row.upper)));
        let (first, span) = (periods.first(), periods.span());
        let room = chart::timeline_width(span, grid.make_room(width, SHORTEST_TIMELINE));
        let timelines =
            all.map(|row| chart::timeline(row.seen.iter().map(|at| at.abs_diff(first)), span, room));
        grid.text(&axis(periods, room), timelines).lines(width)
    }

    fn notes(&self, answer: &Answer<PersistentRow>) {
        if let Some(read) = answer.shares {
            return note_shares(read, answer.exact);
        }
        if let Some(covered) = rows(answer).map(|(_, row)| row.count).sum()
            && !self.is_whole
        {
            note_coverage(answer, covered, true);
        }
    }
}

fn note_shares(SharesRead { shares, planned, min, unsolved }: SharesRead, exact: bool) {
    if shares < min as usize {
        let shares = counted(shares as u64, "share");
        notes::note(format_args!("only {shares} came, and a key must be in {min} to be listed"));
    } else if !exact {
        notes::note("a count from shares is never too low, and may be too high");
    }
    if unsolved > 0 && shares > 2 * planned as usize {
        notes::note(format_args!(
            "{shares} shares came where {planned} were planned, which raises the misses; see `share --parts`"
        ));
    }
    if unsolved > 0 {
        let groups = counted(unsolved, "group");
        notes::note(format_args!("{groups} of entries gave no key, so keys may be missing"));
    }
}

/// The title over timelines of `width` columns: the first period, and the last if it fits.
fn axis(periods: &Periods, width: usize) -> String {
    let [first, last] = [periods.first(), periods.last()].map(|period| period_label(periods, period));
    match width.checked_sub(first.chars().count()) {
        Some(rest) if rest > last.chars().count() => format!("{first}{last:>rest$}"),
        _ => format!("from {first}"),
    }
}
