//! Finds the delimiter and the quoting of a table, and whether text is a table at all.

use std::collections::BTreeMap;

use super::dialect::{self, Dialect};
use super::header::{self, Header};
use crate::formats::{Clues, Format, Layout};
use crate::records::{Built, Span};

/// The usual delimiters. Of two that fit equally well, the earlier is the less likely to be inside a value.
const DELIMITERS: [u8; 4] = *b"\t;,|";
/// How many rows are looked at.
const ROWS: usize = 200;

/// One of the first rows that hold anything.
pub(super) struct SampleRow {
    /// With its line end, in the head.
    pub raw: Span,
    pub cells: Vec<Vec<u8>>,
    /// Whether an empty row comes before it.
    pub follows_gap: bool,
}

impl SampleRow {
    /// The width without the empty cells at the end.
    pub fn filled(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.trim_ascii().is_empty()).map_or(0, |last| last + 1)
    }
}

/// The first rows, as one dialect splits them.
pub(super) struct Sample {
    dialect: Dialect,
    pub rows: Vec<SampleRow>,
    /// How many cells start with a quote and are, or are not, well quoted.
    quoted: [usize; 2],
    /// Whether a space follows some delimiters or, if the dialect expects that, all but those before a quote.
    looks_spaced: bool,
}

/// The most frequent of `values`, the largest of equals, and how often it occurs.
pub(super) fn mode(values: impl Iterator<Item = usize>) -> (usize, usize) {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_insert(0) += 1);
    counts.into_iter().max_by_key(|entry| entry.1).unwrap_or((0, 0))
}

impl Sample {
    fn split(clues: &Clues, dialect: Dialect) -> Self {
        let head = clues.head;
        let mut text = head.complete().to_vec();
        text.extend(head.is_whole.then_some(head.eol));
        let (mut marks, mut built) = (Vec::new(), Built { base: text.len(), bytes: Vec::new() });
        let index = dialect.index(clues.settings.level, &text, &mut marks);
        let mut sample = Self { dialect, rows: Vec::new(), quoted: [0; 2], looks_spaced: false };
        let (mut follows_gap, mut spacing) = (false, [0; 2]);
        for row in dialect::rows(&text, &marks[..index.marks], head.eol) {
            if dialect.is_empty_row(row.record.of(&text), usize::MAX) {
                follows_gap = true;
                continue;
            }
            let cells = (0..row.width()).map(|position| {
                let cell = row.cell(position);
                if cell.of(&text).starts_with(b"\"") {
                    sample.quoted[usize::from(!dialect::is_well_quoted(cell.of(&text)))] += 1;
                }
                if position > 0 && !cell.is_empty() && cell.of(&text)[0] != b'"' {
                    spacing[usize::from(cell.of(&text)[0] == b' ')] += 1;
                }
                let value = dialect.unquote(&text, cell, true, &mut built);
                built.get(&text, value).to_vec()
            });
            let cells = cells.collect();
            let end = (head.start + row.ends[row.width() - 1] as usize + 1).min(head.bytes.len());
            let raw = Span::new(head.start + row.record.start as usize, end);
            sample.rows.push(SampleRow { raw, cells, follows_gap: std::mem::take(&mut follows_gap) });
            if sample.rows.len() == ROWS {
                break;
            }
        }
        sample.looks_spaced = spacing[1] > 0 && (spacing[0] == 0 || !dialect.is_spaced);
        sample
    }

    fn new(clues: &Clues, delimiter: u8) -> Self {
        let dialect = Dialect { delimiter, eol: clues.head.eol, is_quoted: true, is_spaced: false };
        let sample = Self::split(clues, dialect);
        if delimiter == b'\t' && sample.quoted[0] <= sample.quoted[1] {
            return Self::split(clues, Dialect { is_quoted: false, ..dialect });
        }
        let spaced = sample.looks_spaced && b",;".contains(&delimiter);
        let spaced = spaced.then(|| Self::split(clues, Dialect { is_spaced: true, ..dialect }));
        spaced.filter(|spaced| spaced.looks_spaced).unwrap_or(sample)
    }

    /// The usual number of cells in a row, and how many rows have it.
    fn width(&self) -> (usize, usize) {
        mode(self.rows.iter().map(|row| row.cells.len()))
    }

    /// The share of rows, in thousandths, that the delimiter splits alike. Unsplit rows count for nothing.
    fn fit(&self) -> usize {
        let (_, alike) = mode(self.rows.iter().map(|row| row.cells.len()).filter(|&width| width > 1));
        1000 * alike / (self.rows.len() + self.quoted[1]).max(1)
    }
}

/// The best reading of the head as a table, and its header.
fn choose(clues: &Clues, format: Option<Format>) -> (Sample, Header) {
    let options = &clues.settings.options;
    let usual = match (clues.first.and_then(|first| first.dialect), format) {
        (_, Some(Format::Tsv)) => b'\t',
        (first, _) => first.map_or(b',', |first| first.delimiter),
    };
    let occurs = |delimiter| memchr::memchr(delimiter, clues.head.bytes).is_some();
    let is_tabbed = format == Some(Format::Tsv) && (options.format.is_some() || occurs(b'\t'));
    let delimiters = match options.delimiter.or(is_tabbed.then_some(b'\t')) {
        Some(given) => vec![given],
        None => DELIMITERS.into_iter().filter(|&delimiter| delimiter == usual || occurs(delimiter)).collect(),
    };
    let readings = delimiters.into_iter().map(|delimiter| {
        let sample = Sample::new(clues, delimiter);
        let header = header::find(clues, &sample);
        (sample, header)
    });
    let merit = |(sample, header): &(Sample, Header)| {
        let named = if let Header::Named(row) = *header { sample.rows[row].cells.len() } else { 0 };
        // A header of one name makes a table of one column, unless another delimiter splits it into names.
        let fit = if named == 1 { 1000 * usize::from(sample.width().0 == 1) } else { sample.fit() };
        let is_usual = sample.dialect.delimiter == usual;
        let is_split = named > 1 || (named == 0 && fit > 300);
        let is_headed = matches!(header, Header::Clear(_));
        (
            named.min(2),
            is_split && is_headed,
            if is_split || named == 1 { fit } else { 0 },
            !is_split && is_usual,
        )
    };
    readings.rev().max_by_key(merit).expect("there is a delimiter to try")
}

/// The layout of the first source, if this one starts with the same header. Tabs leave the quoting open.
fn inherited<'a>(clues: &Clues<'a>) -> Option<&'a Layout> {
    clues.first.filter(|first| {
        let starts_alike = |header: &Vec<u8>| {
            header.len() == first.preamble
                && header.ends_with(&[clues.head.eol])
                && clues.head.bytes.starts_with(header)
        };
        first.format == Format::Csv && first.header.as_ref().is_some_and(starts_alike)
    })
}

/// The format of text that is a table by its content, where the options allow that.
pub(super) fn recognise(clues: &Clues) -> Option<Format> {
    let options = &clues.settings.options;
    let is_named = !clues.settings.named_fields().is_empty();
    // In Zeek and W3C logs the names stand one place to the right of their columns.
    let names_fields = |line: &[u8]| line.starts_with(b"#fields\t") || line.starts_with(b"#Fields: ");
    if !(is_named || options.tables || options.header.is_some())
        || clues.head.lines().take(10).any(names_fields)
    {
        return None;
    }
    if let Some(first) = inherited(clues) {
        return Some(first.format);
    }
    let (sample, header) = choose(clues, None);
    let (width, alike) = sample.width();
    let is_regular = width > 1 && 10 * alike >= 8 * sample.rows.len();
    let is_table = match header {
        Header::Named(_) => true,
        Header::Clear(row) => {
            let below = &sample.rows[row..];
            width > 1 && 10 * below.iter().filter(|row| row.cells.len() == width).count() >= 8 * below.len()
        }
        Header::Assumed(_) | Header::Absent => is_regular,
        // The error for a misspelt name should list the columns, unless the name is one that lines have.
        Header::Unclear(_) => {
            let is_of_lines =
                |name: &&str| ["line", "time", "name"].iter().any(|own| own.eq_ignore_ascii_case(name));
            is_regular && !clues.settings.named_fields().iter().all(is_of_lines)
        }
    };
    is_table.then_some(if sample.dialect.delimiter == b'\t' { Format::Tsv } else { Format::Csv })
}

pub(super) fn layout(clues: &Clues, format: Format) -> Result<Layout, String> {
    if let Some(first) = inherited(clues) {
        return Ok(first.clone());
    }
    let (sample, header) = choose(clues, Some(format));
    let mut layout = Layout { dialect: Some(sample.dialect), ..Layout::new(format, clues.head, &[]) };
    let row = match header {
        Header::Unclear(_) if sample.rows.is_empty() && clues.head.complete().contains(&b'"') => {
            return Err("a quote in the first record is never closed".into());
        }
        Header::Unclear(row) if clues.settings.named_fields().is_empty() && !sample.rows.is_empty() => {
            let row = crate::error::quote(dialect::bare_record(sample.rows[row].raw.of(clues.head.bytes)));
            return Err(format!(
                "cannot tell whether the first row, {row}, is a header; give --header or --no-header"
            ));
        }
        Header::Absent => None,
        Header::Named(row) | Header::Clear(row) | Header::Assumed(row) | Header::Unclear(row) => {
            sample.rows.get(row)
        }
    };
    let Some(row) = row else {
        let width = sample.rows.iter().map(|row| row.cells.len()).max().unwrap_or(1);
        layout.names = (1..=width).map(|number| number.to_string()).collect();
        return Ok(layout);
    };
    layout.names = header::names(&row.cells);
    if row.cells.iter().any(|cell| str::from_utf8(cell).is_err()) {
        layout.advice =
            "; the header is not UTF-8, so give --encoding (such as latin1) or the field's number";
    }
    layout.preamble = row.raw.end as usize;
    let start = if row.raw.start as usize == clues.head.start { 0 } else { row.raw.start as usize };
    layout.header = Some(clues.head.bytes[start..layout.preamble].into());
    Ok(layout)
}
