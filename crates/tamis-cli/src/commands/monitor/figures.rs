//! A monitor's numbers as a person reads them, in a replay and live.

use tamis_monitor::{Interval, TopKey};

use crate::output::screen::{Grid, Line, PLAIN};
use crate::output::text::{grouped, rounded};

/// Five digits, or the whole number if that has more.
pub fn figure(value: f64) -> String {
    grouped(if value.abs() >= 1e4 { value.round() } else { rounded(value, 5) })
}

pub fn value(value: Option<f64>) -> String {
    value.map_or("no data".into(), figure)
}

pub fn interval(Interval { lower, upper }: Interval) -> String {
    match (lower.is_finite(), upper.is_finite()) {
        (true, true) => format!("{} to {}", figure(lower), figure(upper)),
        (true, false) => format!("at least {}", figure(lower)),
        (false, true) => format!("at most {}", figure(upper)),
        (false, false) => String::new(),
    }
}

/// The bytes `sent` as a share of those that shipping every update takes. It may be above 100%.
pub fn cost(sent: u64, centralized: u64) -> String {
    match centralized {
        0 => String::new(),
        _ => format!("{}%", grouped(rounded(100.0 * sent as f64 / centralized as f64, 3))),
    }
}

pub fn time(unix_seconds: i64) -> String {
    jiff::Timestamp::from_second(unix_seconds).map_or(unix_seconds.to_string(), |time| time.to_string())
}

/// A column with the `text` of each of `rows`.
pub fn column<T, S: AsRef<[u8]>>(rows: &[T], text: impl Fn(&T) -> S) -> impl Iterator<Item = Line> {
    rows.iter().map(move |row| Line::new(PLAIN, text(row)))
}

pub fn keys(keys: &[TopKey], width: usize) -> Vec<Line> {
    Grid::default()
        .text("key", keys.iter().map(|top| Line::key(PLAIN, &top.key)))
        .figures("share", column(keys, |top| figure(top.share)))
        .text("interval", column(keys, |top| interval(top.interval)))
        .lines(width)
}

/// Those of `parts` that have lines, with a blank one between them.
pub fn spaced(parts: impl IntoIterator<Item = Vec<Line>>) -> Vec<Line> {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(&Line::default())
}
