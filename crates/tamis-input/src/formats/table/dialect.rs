//! The rules by which one table separates and quotes its fields.

use memchr::{memchr, memchr_iter, memrchr};
use tamis::simd::Level;

use crate::formats::Cut;
use crate::records::{Built, Misread, Span};
use crate::vector::{self, Index, Separators, count_lines};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub delimiter: u8,
    pub eol: u8,
    /// Whether quotes protect separators. Most tab-separated files know no quoting, and hold stray quotes.
    pub is_quoted: bool,
    /// Whether a space follows each delimiter, as in `name, city`, and so belongs to no field.
    pub is_spaced: bool,
}

/// One row, with the position of the separator after each of its cells.
#[derive(Clone, Copy)]
pub(super) struct Row<'a> {
    /// Without the line end.
    pub record: Span,
    pub ends: &'a [u32],
}

impl Row<'_> {
    pub fn width(self) -> usize {
        self.ends.len()
    }

    /// The cell at `position` as it is written; empty past the end of the row.
    pub fn cell(self, position: usize) -> Span {
        let Some(&end) = self.ends.get(position) else { return Span::EMPTY };
        let start = if position == 0 { self.record.start } else { self.ends[position - 1] + 1 };
        Span { start, end: end.min(self.record.end) }
    }
}

/// The complete rows that the separators at `marks` make of `text`.
pub(super) fn rows<'a>(text: &'a [u8], marks: &'a [u32], eol: u8) -> impl Iterator<Item = Row<'a>> {
    let is_end = move |&mark: &u32| text[mark as usize] == eol;
    let mut start = 0;
    marks.split_inclusive(is_end).filter_map(move |ends| {
        let mut record = [Span { start, end: *ends.last().filter(|end| is_end(end))? }];
        start = record[0].end + 1;
        crate::formats::lines::drop_returns(text, &mut record);
        Some(Row { record: record[0], ends })
    })
}

/// `row` without a byte-order mark or a line end.
#[inline(always)]
pub(super) fn bare_record(row: &[u8]) -> &[u8] {
    let row = row.strip_prefix(b"\xef\xbb\xbf").unwrap_or(row);
    let row = row.strip_suffix(b"\n").unwrap_or(row);
    row.strip_suffix(b"\r").unwrap_or(row)
}

pub(super) fn is_empty_cell(cell: &[u8]) -> bool {
    matches!(cell.trim_ascii(), b"" | b"\"\"")
}

/// Where the quote is that closes `cell`, which starts with one.
fn closing_quote(cell: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        at += memchr(b'"', &cell[at..])?;
        if cell.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 2;
    }
}

/// Whether `cell` is in quotes from end to end, with any inner ones doubled.
pub(super) fn is_well_quoted(cell: &[u8]) -> bool {
    cell.starts_with(b"\"") && closing_quote(cell) == Some(cell.len() - 1)
}

impl Dialect {
    /// Lists the separators of `text`, which starts a record.
    pub(super) fn index(self, level: Level, text: &[u8], marks: &mut Vec<u32>) -> Index {
        let separators = Separators { eol: self.eol, delimiter: self.delimiter };
        let has_quotes = memchr(b'"', text).is_some();
        if has_quotes && self.is_quoted {
            return vector::index_quoted(level, text, separators, self.is_spaced, marks);
        }
        Index { has_quotes, has_inner_quotes: has_quotes, ..vector::index(level, text, separators, marks) }
    }

    /// Whether `row` holds no value. In a table of one column, `""` is a record with a missing one.
    pub(super) fn is_empty_row(self, row: &[u8], width: usize) -> bool {
        row.split(|&byte| byte == self.delimiter).all(is_empty_cell) && (width > 1 || !row.contains(&b'"'))
    }

    /// The value of `cell`. Unless `may_have_inner_quotes`, quotes only ever stand around a cell.
    #[inline(always)]
    pub(super) fn unquote(
        self,
        text: &[u8],
        mut cell: Span,
        may_have_inner_quotes: bool,
        built: &mut Built,
    ) -> Span {
        if self.is_spaced {
            cell.start += cell.of(text).iter().take_while(|&&byte| byte == b' ').count() as u32;
        }
        match cell.of(text) {
            [b'"', inner @ .., b'"'] if !may_have_inner_quotes || !inner.contains(&b'"') => {
                cell.part(1..cell.len() - 1)
            }
            bytes @ [b'"', ..] if self.delimiter != b'\t' || is_well_quoted(bytes) => {
                built.add(|out| unescape(bytes, out))
            }
            _ => cell,
        }
    }

    /// The fault of a row in which a quote spans lines and is not closed at the end of a cell.
    pub(super) fn stray_quote(self, text: &[u8], row: Row) -> Option<Misread> {
        let lines = 1 + count_lines(row.record.of(text), self.eol) as u32;
        let is_stray = |cell: &[u8]| cell.contains(&self.eol) && !is_well_quoted(cell.trim_ascii());
        let has_stray = lines > 1 && (0..row.width()).any(|at| is_stray(row.cell(at).of(text)));
        has_stray.then_some(Misread::StrayQuote { lines })
    }

    /// Whether a quote right after `byte` opens a field.
    fn precedes_field(self, byte: u8) -> bool {
        byte == self.delimiter || byte == self.eol || (self.is_spaced && byte == b' ')
    }

    /// The end of the last record that ends in `text`. Moves `state` from its start to its end.
    ///
    /// The state need not be followed all the way. A quote that comes after an ordinary byte and before a
    /// separator either closes a field or is plain text, so it leaves us outside quotes whatever came before.
    pub(super) fn cut(self, text: &[u8], state: &mut Cut) -> Option<usize> {
        let last_eol = memrchr(self.eol, text);
        if !self.is_quoted {
            return last_eol.map(|at| at + 1);
        }
        let is_landmark = |&at: &usize| {
            let is_separator = |byte| byte == self.delimiter || byte == self.eol || byte == b'\r';
            at > 0 && text[at - 1] != b'"' && !self.precedes_field(text[at - 1]) && is_separator(text[at + 1])
        };
        let mut limit = last_eol.unwrap_or(0);
        while let Some(landmark) = memchr_iter(b'"', &text[..limit]).rev().find(is_landmark) {
            let mut after = Cut::Unquoted;
            if let Some(end) = self.follow(&text[landmark + 1..], &mut after) {
                *state = after;
                return Some(landmark + 1 + end);
            }
            // Every line end after it is quoted. Going back by doubling steps keeps the work linear.
            limit = landmark.saturating_sub(text.len() - landmark);
        }
        self.follow(text, state)
    }

    /// [`Self::cut`], by going from quote to quote.
    fn follow(self, text: &[u8], state: &mut Cut) -> Option<usize> {
        let (mut at, mut end) = (0, None);
        for quote in memchr_iter(b'"', text).chain([text.len()]) {
            if *state != Cut::Quoted && quote > at {
                end = memrchr(self.eol, &text[at..quote]).map(|eol| at + eol + 1).or(end);
                *state = if self.precedes_field(text[quote - 1]) { Cut::BeforeField } else { Cut::Unquoted };
            }
            if quote < text.len() {
                *state = match *state {
                    Cut::BeforeField => Cut::Quoted,
                    Cut::Quoted => Cut::BeforeField,
                    Cut::Unquoted => Cut::Unquoted,
                };
            }
            at = quote + 1;
        }
        end
    }
}

/// Appends the value of a cell that starts with a quote. What follows the closing quote is kept as it is.
fn unescape(cell: &[u8], out: &mut Vec<u8>) {
    let end = closing_quote(cell).unwrap_or(cell.len());
    let mut rest = &cell[1..end];
    while let Some(at) = memchr(b'"', rest) {
        out.extend_from_slice(&rest[..=at]);
        rest = &rest[at + 2..];
    }
    out.extend_from_slice(rest);
    out.extend_from_slice(cell.get(end + 1..).unwrap_or_default());
}
