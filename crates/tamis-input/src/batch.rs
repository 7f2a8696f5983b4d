//! The columns of one chunk, as the caller sees them.

use tamis::Amount;

use crate::TextEncoding;
use crate::records::Span;

/// Stands for a missing amount. No input parses to it.
pub const MISSING_AMOUNT: Amount = Amount::from_units(i128::MIN);
/// Stands for a missing time. No input parses to it.
pub const MISSING_TIME: i64 = i64::MIN;

/// Initialised bytes kept past the end of a [`Buffer`], so that a cell can be loaded as whole words.
const PADDING: usize = 64;

/// A chunk's bytes, with room in front for the carry and behind for built text.
#[derive(Default)]
pub(crate) struct Buffer {
    pub bytes: Vec<u8>,
    pub start: usize,
    pub end: usize,
}

impl Buffer {
    pub fn text(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    /// The text and at least [`PADDING`] bytes of no meaning.
    pub fn padded(&self) -> &[u8] {
        &self.bytes[self.start..]
    }

    /// Empties the buffer for `len` bytes from `offset` of a file, with `headroom` in front of them.
    ///
    /// They land at the same place in a cache line as they have in the page cache. A few bytes past
    /// that, where an allocator would put them, the kernel's copy is four times slower on AMD Zen 3.
    pub fn reset(&mut self, headroom: usize, offset: u64, len: usize) {
        const LINE: usize = 64;
        self.end = headroom;
        let address = self.room(LINE + len).as_ptr().addr();
        self.start = headroom + (offset as usize).wrapping_sub(address) % LINE;
        self.end = self.start;
    }

    /// The `len` bytes after the text, to be written.
    pub fn room(&mut self, len: usize) -> &mut [u8] {
        if self.bytes.len() < self.end + len + PADDING {
            self.bytes.resize(self.end + len + PADDING, 0);
        }
        &mut self.bytes[self.end..self.end + len]
    }

    pub fn append(&mut self, more: &[u8]) {
        self.room(more.len()).copy_from_slice(more);
        self.end += more.len();
    }
}

/// The storage of one column. Only the vector of its type is filled.
#[derive(Default)]
pub(crate) struct Values {
    pub texts: Vec<Span>,
    pub floats: Vec<f64>,
    pub amounts: Vec<Amount>,
    pub times: Vec<i64>,
    pub tests: Vec<bool>,
    pub rounded: bool,
}

impl Values {
    pub fn set_missing(&mut self, row: usize) {
        fn set<T>(values: &mut [T], row: usize, missing: T) {
            if let Some(value) = values.get_mut(row) {
                *value = missing;
            }
        }
        set(&mut self.texts, row, Span::EMPTY);
        set(&mut self.floats, row, f64::NAN);
        set(&mut self.amounts, row, MISSING_AMOUNT);
        set(&mut self.times, row, MISSING_TIME);
        set(&mut self.tests, row, false);
    }

    pub fn keep(&mut self, rows: &[u32]) {
        keep(&mut self.texts, rows);
        keep(&mut self.floats, rows);
        keep(&mut self.amounts, rows);
        keep(&mut self.times, rows);
        keep(&mut self.tests, rows);
    }
}

/// Leaves only `rows`, which ascend, in a vector that is in use.
pub(crate) fn keep<T: Copy>(values: &mut Vec<T>, rows: &[u32]) {
    if !values.is_empty() {
        for (to, &from) in rows.iter().enumerate() {
            values[to] = values[from as usize];
        }
        values.truncate(rows.len());
    }
}

/// Consecutive records of one source. Column `i` is the one at that position in the request.
///
/// Asking for a column as another type than it was requested with gives no rows.
#[derive(Default)]
pub struct Batch {
    pub(crate) buffer: Buffer,
    pub(crate) columns: Vec<Values>,
    pub(crate) raw: Vec<Span>,
    pub(crate) header: Option<Vec<u8>>,
    pub(crate) encoding: TextEncoding,
    pub(crate) line_end: u8,
    pub(crate) len: usize,
    pub(crate) source: usize,
    pub(crate) sequence: u64,
}

impl Batch {
    /// Makes a row of each line of the first `len` bytes that is in no raw record.
    pub(crate) fn fill_gaps(&mut self, len: usize) {
        if self.raw.iter().map(|record| record.len()).sum::<usize>() == len {
            return;
        }
        let (text, mut at) = (self.buffer.text(), 0);
        for record in std::mem::take(&mut self.raw).into_iter().chain([Span::new(len, len)]) {
            for line in text[at..record.start as usize].split_inclusive(|&byte| byte == self.line_end) {
                self.raw.push(Span::new(at, at + line.len()));
                at += line.len();
            }
            self.raw.extend(Some(record).filter(|record| !record.is_empty()));
            at = record.end as usize;
        }
        self.len = self.raw.len();
    }

    /// The number of rows in every column.
    #[inline]
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// A `Record` or `Text` column. An empty text is missing.
    #[inline]
    pub fn texts(&self, i: usize) -> Texts<'_> {
        Texts { bytes: self.buffer.padded(), spans: &self.columns[i].texts }
    }

    /// A `Float` column. NaN is missing.
    #[inline]
    pub fn floats(&self, i: usize) -> &[f64] {
        &self.columns[i].floats
    }

    /// Whether a `Float` column held an integer that `f64` cannot.
    #[inline]
    pub fn rounded(&self, i: usize) -> bool {
        self.columns[i].rounded
    }

    /// An `Amount` column. [`MISSING_AMOUNT`] is missing.
    #[inline]
    pub fn amounts(&self, i: usize) -> &[Amount] {
        &self.columns[i].amounts
    }

    /// A `Time` column, in Unix seconds. [`MISSING_TIME`] is missing.
    #[inline]
    pub fn times(&self, i: usize) -> &[i64] {
        &self.columns[i].times
    }

    /// A `Test` column.
    #[inline]
    pub fn tests(&self, i: usize) -> &[bool] {
        &self.columns[i].tests
    }

    /// How many columns were requested.
    #[inline]
    pub fn column_count(&self) -> usize {
        self.columns.len()
    }

    /// Each record as it is in the file, with its line end, if the request asked for that.
    ///
    /// Records that could not be parsed are then rows too, with every column missing.
    #[inline]
    pub fn raw(&self) -> Texts<'_> {
        Texts { bytes: self.buffer.padded(), spans: &self.raw }
    }

    /// The header of the records' table, with its line end, if the request asked for raw records.
    pub fn header(&self) -> Option<&[u8]> {
        self.header.as_deref()
    }

    /// How the records' source writes text. Raw records and the header are decoded.
    pub fn encoding(&self) -> TextEncoding {
        self.encoding
    }

    /// The byte that ends a line of the records' source: LF, or CR where that stands alone.
    pub fn line_end(&self) -> u8 {
        self.line_end
    }

    /// The position of the records' source in [`Input::sources`](crate::Input::sources).
    pub fn source(&self) -> usize {
        self.source
    }

    /// The batch's number in its pass: 0, 1, 2 and so on in input order, with no gaps.
    ///
    /// See [`Pass::allow_any_order`](crate::Pass::allow_any_order) for the one exception.
    pub fn sequence(&self) -> u64 {
        self.sequence
    }
}

/// A column of byte strings.
#[derive(Clone, Copy)]
pub struct Texts<'a> {
    bytes: &'a [u8],
    spans: &'a [Span],
}

impl<'a> Texts<'a> {
    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// The text in `row`.
    #[inline(always)]
    pub fn get(&self, row: usize) -> &'a [u8] {
        self.spans[row].of(self.bytes)
    }

    /// Every text in order.
    #[inline]
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &'a [u8]> + Clone + use<'a> {
        let bytes = self.bytes;
        self.spans.iter().map(move |span| span.of(bytes))
    }
}
