//! `csv` and `tsv`: tables, with quoting as in RFC 4180.
//!
//! Vector code lists the position of every separator. When each row has as many as the header, which is
//! the rule, that list is a grid and a column is read from it by stride. Otherwise it is first tidied
//! into one.

mod dialect;
mod header;
mod sniff;

use std::sync::Arc;

pub(crate) use self::dialect::Dialect;
use super::lines::drop_returns;
use super::{Cut, Driver, Format, Layout, Splitter, Wanted};
use crate::records::{Misread, Records, Span};
use crate::vector::{Index, count_lines, word};

pub(super) const CSV: Driver = Driver {
    name: "csv",
    extensions: &["csv", "psv"],
    recognises: |clues| sniff::recognise(clues) == Some(Format::Csv),
    layout: |clues| sniff::layout(clues, Format::Csv),
    splitter,
};

pub(super) const TSV: Driver = Driver {
    name: "tsv",
    extensions: &["tsv", "tab"],
    recognises: |clues| sniff::recognise(clues) == Some(Format::Tsv),
    layout: |clues| sniff::layout(clues, Format::Tsv),
    splitter,
};

fn splitter(layout: &Layout, wanted: Wanted) -> Arc<dyn Splitter> {
    let dialect = layout.dialect.expect("a table's layout has a dialect");
    let header = layout.header.as_deref().map(|header| dialect::bare_record(header).into());
    Arc::new(Table { dialect, width: layout.names.len(), header, wanted })
}

struct Table {
    dialect: Dialect,
    width: usize,
    /// The header, without a byte-order mark or a line end.
    header: Option<Vec<u8>>,
    wanted: Wanted,
}

impl Table {
    /// Whether a row is no record: it is empty, or repeats the header where files were joined.
    #[inline(never)]
    fn is_filler(&self, row: &[u8]) -> bool {
        (self.width > 1 && self.header.as_deref() == Some(dialect::bare_record(row)))
            || self.dialect.is_empty_row(row, self.width)
    }

    /// A quick test on the first eight bytes of a row, which every filler passes and few records do.
    fn filler_screen(&self) -> impl Fn(u64) -> bool + use<> {
        let header = self.header.as_deref().unwrap_or_default().iter().take(8);
        let (mask, start) = header
            .rev()
            .fold((0, 0), |(mask, start), &byte| (mask << 8 | 0xff, start << 8 | u64::from(byte)));
        let start = if mask == 0 { 1 } else { start };
        let mut may_start_filler = [false; 256];
        for byte in (0..=b' ').chain([b'"', 0xef, self.dialect.delimiter]) {
            may_start_filler[usize::from(byte)] = true;
        }
        move |word| {
            let first = std::hint::select_unpredictable(word as u8 == b'"', word >> 8, word) as u8;
            may_start_filler[usize::from(first)] | (word & mask == start)
        }
    }

    /// Reads the records and cells from the separators, if they form a grid of nothing but records.
    fn read_grid(&self, text: &[u8], index: Index, out: &mut Records) -> bool {
        let (marks, width, eol) = (&out.marks[..index.marks], self.width, self.dialect.eol);
        if index.marks != index.records * width
            || (index.has_inner_quotes && self.has_stray_quote(text, marks))
        {
            return false;
        }
        let (may_be_filler, mut start) = (self.filler_screen(), 0);
        out.spans.resize(index.records, Span::EMPTY);
        for (record, row) in out.spans.iter_mut().zip(marks.chunks_exact(width)) {
            *record = Span { start, end: row[width - 1] };
            let first = text.get(start as usize..).and_then(word).unwrap_or(0);
            if text[record.end as usize] != eol || (may_be_filler(first) && self.is_filler(record.of(text))) {
                return false;
            }
            start = record.end + 1;
        }
        if index.has_cr {
            drop_returns(text, &mut out.spans);
        }
        for field in &self.wanted.fields {
            let (cells, records) = (&mut out.cells[field.slot], out.spans.iter());
            let rows = marks.chunks_exact(width).zip(records);
            match field.position {
                0 => cells.extend(
                    rows.map(|(row, record)| Span { start: record.start, end: row[0].min(record.end) }),
                ),
                at => {
                    cells.extend(rows.map(move |(row, record)| Span {
                        start: row[at - 1] + 1,
                        end: row[at].min(record.end),
                    }))
                }
            }
        }
        true
    }

    fn has_stray_quote(&self, text: &[u8], marks: &[u32]) -> bool {
        let eol = self.dialect.eol;
        count_lines(text, eol) != (marks.len() / self.width) as u64
            && dialect::rows(text, marks, eol).any(|row| self.dialect.stray_quote(text, row).is_some())
    }

    /// Reads the records and cells row by row, whatever their widths.
    fn read_ragged(&self, text: &[u8], index: Index, out: &mut Records) {
        out.spans.clear();
        let may_be_filler = self.filler_screen();
        for row in dialect::rows(text, &out.marks[..index.marks], self.dialect.eol) {
            if may_be_filler(word(&text[row.record.start as usize..]).unwrap_or(0))
                && self.is_filler(row.record.of(text))
            {
                continue;
            }
            let stray = if index.has_inner_quotes { self.dialect.stray_quote(text, row) } else { None };
            if let Some(cause) = stray.or_else(|| self.misfit(text, row)) {
                out.faults.push((out.spans.len(), cause));
            }
            out.spans.push(row.record);
            for field in &self.wanted.fields {
                out.cells[field.slot].push(row.cell(field.position));
            }
        }
    }

    /// Why the cells of `row` cannot be trusted to be in their columns.
    ///
    /// Spreadsheets add and drop empty cells at the end of a row, so those do not count.
    fn misfit(&self, text: &[u8], row: dialect::Row) -> Option<Misread> {
        let found = row.width();
        let is_misfit = if self.wanted.strict {
            found != self.width
        } else {
            let has_surplus = || (self.width..found).any(|at| !dialect::is_empty_cell(row.cell(at).of(text)));
            !self.wanted.fields.is_empty()
                && self.header.is_some()
                && (found == 1 && self.width > 1 || has_surplus())
        };
        is_misfit.then_some(Misread::Width { found: found as u32, expected: self.width as u32 })
    }
}

impl Splitter for Table {
    fn eol(&self) -> u8 {
        self.dialect.eol
    }

    fn split(&self, text: &[u8], out: &mut Records) {
        let index = self.dialect.index(self.wanted.level, text, &mut out.marks);
        if !self.read_grid(text, index, out) {
            self.read_ragged(text, index, out);
        }
        if index.has_quotes || self.dialect.is_spaced {
            for field in &self.wanted.fields {
                for cell in &mut out.cells[field.slot] {
                    *cell = self.dialect.unquote(text, *cell, index.has_inner_quotes, &mut out.built);
                }
            }
        }
    }

    fn cut(&self, text: &[u8], state: &mut Cut) -> Option<usize> {
        self.dialect.cut(text, state)
    }
}
