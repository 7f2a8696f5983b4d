//! `lines`: each line is a record. Other formats with one record to a line build on this.

use std::sync::Arc;

use fearless_simd::{Simd, dispatch};
use memchr::memchr;
use tamis::simd::Level;

use super::{Clues, Driver, Format, Layout, Splitter};
use crate::plan::Origin;
use crate::records::{Records, Span};
use crate::time::Clock;
use crate::vector::{self, Separators};

pub(super) const DRIVER: Driver = Driver {
    name: "lines",
    extensions: &[],
    recognises: |_| true,
    layout,
    splitter: |layout, wanted| Arc::new(Lines::new(layout, wanted.level)),
};

fn layout(clues: &Clues) -> Result<Layout, String> {
    let Clues { head, settings, first } = *clues;
    let mut layout = Layout::new(Format::Lines, head, &["line"]);
    layout.borrowed.push((0, Origin::Record));
    layout.advice = " and blank-separated fields by number; see --format, --delimiter and --pattern";

    // Stack traces and wrapped messages can outnumber the lines that start a record.
    let clock = Clock::plain(&settings.time);
    let is_stamped = |line: &[u8]| {
        let stamp = &line[clock.find_leading(line)];
        stamp.contains(&b':') || (settings.time.format.is_some() && !stamp.is_empty())
    };
    let is_dated = |line: &[u8]| line[clock.find_leading(line)].iter().any(|byte| b"-/ ".contains(byte));
    let stamped = head.lines().take(100).filter(|line| is_stamped(line)).count();
    if 10 * stamped > head.lines().take(100).count()
        || head.mostly(is_dated)
        || first.is_some_and(|first| first.format == Format::Lines && first.time.is_some())
    {
        layout.names.push("time".into());
        layout.borrowed.push((1, Origin::Stamp));
        layout.time = Some("time");
    }
    if settings.options.header == Some(true) {
        let text = head.complete();
        let first = text.len() - text.trim_ascii_start().len();
        layout.preamble += through_line_end(text, Span::new(first, first), head.eol).end as usize;
        layout.header = Some(head.bytes[..layout.preamble].into());
    }
    Ok(layout)
}

/// Finds the lines that hold more than blanks.
#[derive(Clone, Copy)]
pub(super) struct Lines {
    pub eol: u8,
    pub level: Level,
}

impl Lines {
    pub fn new(layout: &Layout, level: Level) -> Self {
        Self { eol: layout.eol, level }
    }
}

impl Splitter for Lines {
    fn eol(&self) -> u8 {
        self.eol
    }

    fn split(&self, text: &[u8], out: &mut Records) {
        let index = vector::index(
            self.level,
            text,
            Separators { eol: self.eol, delimiter: self.eol },
            &mut out.marks,
        );
        let ends = &out.marks[..index.marks];
        out.spans.extend(ends.first().map(|&end| Span { start: 0, end }));
        out.spans.extend(ends.array_windows().map(|&[before, end]| Span { start: before + 1, end }));
        if index.has_cr {
            drop_returns(text, &mut out.spans);
        }
        // An empty line starts with its line end.
        if out.spans.iter().fold(false, |any, line| any | (text[line.start as usize] <= b' ')) {
            out.spans.retain(|line| !line.of(text).trim_ascii_start().is_empty());
        }
    }
}

/// Takes the CR of a CRLF off the end of each of `spans`.
pub(super) fn drop_returns(text: &[u8], spans: &mut [Span]) {
    for span in spans {
        span.end -= u32::from(span.of(text).last() == Some(&b'\r'));
    }
}

/// `span` extended to the end of its last line.
pub(super) fn through_line_end(text: &[u8], span: Span, eol: u8) -> Span {
    let rest = &text[span.end as usize..];
    let more = if rest.first() == Some(&eol) { 1 } else { memchr(eol, rest).map_or(rest.len(), |at| at + 1) };
    Span { start: span.start, end: span.end + more as u32 }
}

/// The runs of bytes other than space and tab in `record`.
pub(super) fn blank_separated(text: &[u8], record: Span) -> impl Iterator<Item = Span> {
    let (text, mut at) = (&text[..record.end as usize], record.start as usize);
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t');
    std::iter::from_fn(move || {
        let start = at + text[at..].iter().position(|byte| !is_blank(byte))?;
        at = text[start..].iter().position(is_blank).map_or(text.len(), |len| start + len);
        Some(Span::new(start, at))
    })
}

/// Appends to `out` the blank-separated field at `position` of each of `records`.
pub(crate) fn blank_field(level: Level, text: &[u8], records: &[Span], position: usize, out: &mut Vec<Span>) {
    out.resize(records.len(), Span::EMPTY);
    dispatch!(level, simd => {
        for (&record, cell) in records.iter().zip(out) {
            *cell = nth_field(simd, text, record, position);
        }
    });
}

/// The field of [`blank_separated`] at `position`, found by counting the starts of fields 32 bytes at a time.
#[inline(always)]
fn nth_field<S: Simd>(simd: S, text: &[u8], record: Span, mut position: usize) -> Span {
    let (mut at, end, mut after_blank) = (record.start as usize, record.end as usize, 1);
    while at < end {
        let past_end = (u64::MAX << (end - at).min(32)) as u32;
        let blanks = vector::hits(simd, text, at, [b' ', b'\t']) | past_end;
        let mut starts = !blanks & (blanks << 1 | after_blank);
        let count = starts.count_ones() as usize;
        if position < count {
            (0..position).for_each(|_| starts &= starts - 1);
            let offset = starts.trailing_zeros();
            let start = at + offset as usize;
            return Span::new(
                start,
                match blanks >> offset {
                    0 => {
                        end.min(vector::find(simd, &text[..text.len().min(end + 32)], at + 32, [b' ', b'\t']))
                    }
                    later => start + later.trailing_zeros() as usize,
                },
            );
        }
        (at, position, after_blank) = (at + 32, position - count, blanks >> 31);
    }
    Span::EMPTY
}
