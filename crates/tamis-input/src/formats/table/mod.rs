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
use crate::vector::Index;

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
    #[inline(always)]
    fn is_filler(&self, row: &[u8]) -> bool {
        let may_be_header =
            self.width > 1 && self.header.as_ref().is_some_and(|header| row.last() == header.last());
        (may_be_header && self.header.as_deref() == Some(dialect::bare_record(row)))
            || self.dialect.is_empty_row(row, self.width)
    }

    /// Reads the records and cells from the separators, if they form a grid of nothing but records.
    fn read_grid(&self, text: &[u8], index: Index, out: &mut Records) -> bool {
        if index.marks != index.records * self.width
            || index.has_inner_quotes && self.has_stray_quote(text, index, out)
        {
            return false;
        }
        let rows = out.marks[..index.marks].chunks_exact(self.width);
        let (mut start, mut is_grid) = (0, true);
        out.spans.extend(rows.clone().map(|row| {
            let record = Span { start, end: row[row.len() - 1] };
            is_grid &= text[record.end as usize] == self.dialect.eol;
            start = record.end + 1;
            record
        }));
        if index.has_cr {
            drop_returns(text, &mut out.spans);
        }
        if !is_grid || out.spans.iter().any(|record| self.is_filler(record.of(text))) {
            out.spans.clear();
            return false;
        }
        for field in &self.wanted.fields {
            let (cells, position) = (&mut out.cells[field.slot], field.position);
            cells.extend(rows.clone().zip(&out.spans).map(|(row, record)| Span {
                start: if position == 0 { record.start } else { row[position - 1] + 1 },
                end: row[position].min(record.end),
            }));
        }
        true
    }

    fn has_stray_quote(&self, text: &[u8], index: Index, out: &Records) -> bool {
        crate::vector::count_lines(text, self.dialect.eol) != index.records as u64
            && dialect::rows(text, &out.marks[..index.marks], self.dialect.eol)
                .any(|row| self.dialect.stray_quote(text, row).is_some())
    }

    /// Reads the records and cells row by row, whatever their widths.
    fn read_ragged(&self, text: &[u8], index: Index, out: &mut Records) {
        for row in dialect::rows(text, &out.marks[..index.marks], self.dialect.eol) {
            if self.is_filler(row.record.of(text)) {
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
                && ((found == 1 && self.width > 2) || (self.header.is_some() && has_surplus()))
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
