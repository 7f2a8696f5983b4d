//! The screen of `tamis scan`: a heading, a line for each field, and the persistent keys.

use jiff::Timestamp;
use tamis_input::FieldKind;
use tamis_query::{FieldScan, Scan, TopRow};

use super::Findings;
use crate::commands::persistent::PersistentView;
use crate::commands::{distinct, quantiles, top};
use crate::output::Screen;
use crate::output::answer::{View, rows};
use crate::output::screen::{ESTIMATE, FAINT, Grid, Line, PLAIN, STRONG};
use crate::output::text::{counted, percent};

/// A number with no more values than this is a code, such as a status: its top keys say more than
/// its quantiles.
const FEW_VALUES: f64 = 12.0;
/// The share of the records that makes one value of a number worth a line of its own.
const NOTABLE: f64 = 0.02;
/// Long field names give way until this much is left for the values.
const ROOM_FOR_VALUES: usize = 44;
/// A key that would have to be shorter than this is left out.
const SHORTEST_KEY: usize = 16;
const BETWEEN: &str = " · ";

pub fn draw(findings: &Findings, screen: Screen) -> Vec<Line> {
    let scan = &findings.scan;
    let (heading, persistent, legend) = (heading(findings), persistent(scan, screen.width), legend(scan));
    let page = |twofold| {
        let parts = [&heading, &fields(scan, screen.width, twofold), &persistent, &legend];
        let parts: Vec<_> = parts.into_iter().filter(|part| !part.is_empty()).cloned().collect();
        parts.join(&Line::default())
    };
    // The prompt that follows takes a line too.
    let lines = Some(page(true)).filter(|lines| lines.len() < screen.height).unwrap_or_else(|| page(false));
    lines.into_iter().map(|line| line.cut(screen.width)).collect()
}

fn heading(findings: &Findings) -> Vec<Line> {
    let scan = &findings.scan;
    let mut facts = vec![
        Line::new(STRONG, counted(scan.tally.records, "record")),
        Line::new(PLAIN, format!("read as {}", scan.format)),
    ];
    if scan.exact {
        facts.push(Line::new(PLAIN, "exact"));
    }
    facts.push(Line::new(PLAIN, &findings.name));
    let span = findings.span().map(|[first, last]| {
        let clock = |time: Timestamp| time.strftime("%Y-%m-%d %H:%M:%S").to_string();
        let times =
            Line::new(PLAIN, clock(first)).and(FAINT, " to ").and(PLAIN, clock(last)).and(FAINT, " UTC");
        Line::joined([times, Line::new(PLAIN, length(last.as_second().abs_diff(first.as_second())))], BETWEEN)
    });
    std::iter::once(Line::joined(facts, BETWEEN)).chain(span).collect()
}

/// A length of time, in the largest unit of which it holds three or so.
fn length(seconds: u64) -> String {
    let units = [(31_556_952, "year"), (86_400, "day"), (3_600, "hour"), (60, "minute")];
    let (size, unit) = units.into_iter().find(|(size, _)| seconds >= 3 * size).unwrap_or((1, "second"));
    counted((seconds + size / 2) / size, unit)
}

/// The table of fields. If `twofold`, a number gets a line of quantiles and another of top keys.
fn fields(scan: &Scan, width: usize, twofold: bool) -> Vec<Line> {
    let records = scan.tally.records;
    // Each line's field, whether it is the field's first line, and whether it shows quantiles.
    let lines: Vec<(&FieldScan, bool, bool)> = (scan.fields.iter())
        .flat_map(|field| {
            let is_measure = !field.quantiles.is_empty() && field.distinct.value > FEW_VALUES;
            let is_notable = |row: &TopRow| row.lower.to_f64() >= (NOTABLE * records as f64).max(2.0);
            let has_more = twofold && is_measure && field.top.first().is_some_and(is_notable);
            std::iter::once((field, true, is_measure)).chain(has_more.then_some((field, false, false)))
        })
        .collect();
    let first_lines = |cell: fn(&FieldScan, u64) -> Line| {
        lines
            .iter()
            .map(move |&(field, is_first, _)| if is_first { cell(field, records) } else { Line::default() })
    };
    let mut grid = Grid::default()
        .text("field", first_lines(|field, _| Line::new(STRONG, &field.name)))
        .figures("distinct", first_lines(|field, _| distinct::figure(&field.distinct)))
        .figures("missing", first_lines(missing));
    let room = grid.make_room(width, ROOM_FOR_VALUES);
    let values = lines.iter().map(|&(field, _, is_measure)| match is_measure {
        true => spread(field, room),
        false => frequent(field, records, room),
    });
    grid.text("most frequent, or quantiles", values).lines(width)
}

fn missing(field: &FieldScan, records: u64) -> Line {
    if field.missing == 0 {
        return Line::default();
    }
    Line::new(PLAIN, percent(field.missing as f64, records as f64))
}

/// The quantiles that fit in `width`. The median and the ends are the last to go.
fn spread(field: &FieldScan, width: usize) -> Line {
    let line = |without: &[f64]| {
        let rows = field.quantiles.iter().filter(|row| !without.contains(&row.quantile));
        let parts = rows
            .map(|row| Line::new(FAINT, quantiles::name(row.quantile) + " ").then(quantiles::figure(row)));
        Line::joined(parts, BETWEEN)
    };
    let shorter = [&[][..], &[0.9], &[0.9, 0.99], &[0.0, 0.9, 0.99]].map(line);
    shorter.into_iter().find(|line| line.width() <= width).unwrap_or_else(|| line(&[0.0, 0.9, 0.99, 1.0]))
}

/// As many top keys as fit in `width`, each with its share of the records.
fn frequent(field: &FieldScan, records: u64, width: usize) -> Line {
    let Some(first) = field.top.first() else { return Line::default() };
    let verdict = match field.kind {
        FieldKind::Time => Some("times"),
        _ if field.distinct.value <= 1.0 || first.lower > 1.into() => None,
        _ if first.upper == 1.into() && field.complete => Some("all different"),
        _ => Some("none stands out"),
    };
    if let Some(verdict) = verdict {
        return Line::new(FAINT, format!("{verdict}, such as "))
            .then(Line::key(PLAIN, &first.key))
            .cut(width);
    }
    let mut line = Line::default();
    for row in &field.top {
        let share = top::share(row, records);
        let gap = if line.width() == 0 { "" } else { BETWEEN };
        let room = width.saturating_sub(line.width() + gap.chars().count() + 1 + share.width());
        let key = Line::key(PLAIN, &row.key);
        if !gap.is_empty() && key.width() > room && room < SHORTEST_KEY {
            break;
        }
        line = line.and(FAINT, gap).then(key.cut(room)).and(PLAIN, " ").then(share);
    }
    line
}

/// The persistent keys, if any key came back.
fn persistent(scan: &Scan, width: usize) -> Vec<Line> {
    let Some((key, answer)) = &scan.persistent else { return Vec::new() };
    let Some(periods) = answer.periods.as_ref().filter(|_| rows(answer).any(|(_, row)| row.lower > 1)) else {
        return Vec::new();
    };
    let span = format!("{} of {}", counted(periods.span(), "period"), periods.every());
    let title =
        Line::joined([Line::new(STRONG, "Keys that keep coming back"), Line::new(PLAIN, span)], BETWEEN);
    [vec![title], PersistentView::of(key).draw(Grid::default(), answer, width)].concat()
}

fn legend(scan: &Scan) -> Vec<Line> {
    if scan.exact {
        return Vec::new();
    }
    if !scan.unlisted.is_empty() {
        let left_out = format!("{} left out", counted(scan.unlisted.len() as u64, "more field"));
        return vec![Line::new(FAINT, left_out + "; ").and(ESTIMATE, "~").and(FAINT, " marks any estimate")];
    }
    let is_complete = scan.fields.iter().all(|field| field.complete)
        && scan.persistent.iter().all(|(_, answer)| answer.complete);
    let ranks = if is_complete { "" } else { ", and ranks are not assured" };
    vec![Line::new(ESTIMATE, "~").and(FAINT, format!(" marks an estimate{ranks}; try more --memory"))]
}
