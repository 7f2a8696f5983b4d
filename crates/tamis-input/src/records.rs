//! A chunk split into records and cells: what a format hands to the rest of the crate.

use std::fmt;
use std::ops::Range;

/// A run of bytes in a chunk, or in the text that was built after it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Span {
    pub start: u32,
    pub end: u32,
}

impl Span {
    pub const EMPTY: Self = Self { start: 0, end: 0 };

    #[inline(always)]
    pub fn new(start: usize, end: usize) -> Self {
        Self { start: start as u32, end: end as u32 }
    }

    #[inline(always)]
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    #[inline(always)]
    pub fn of(self, text: &[u8]) -> &[u8] {
        &text[self.range()]
    }

    #[inline(always)]
    pub fn len(self) -> usize {
        (self.end - self.start) as usize
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    /// The part of this span at `range`, counted from its start.
    #[inline(always)]
    pub fn part(self, range: Range<usize>) -> Self {
        Self::new(self.start as usize + range.start, self.start as usize + range.end)
    }
}

/// One field of every record in a chunk.
#[derive(Clone, Copy)]
pub(crate) struct Cells<'a> {
    /// The chunk, with padding after it so that a cell can be loaded as whole words.
    pub text: &'a [u8],
    pub spans: &'a [Span],
}

impl<'a> Cells<'a> {
    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [u8] {
        self.spans[row].of(self.text)
    }
}

/// What could not be read, by row.
pub(crate) type Misreads = Vec<(usize, Misread)>;

/// The value that was read in `row`, or else `missing`, with the cause noted.
#[inline]
pub(crate) fn noted<T>(read: Result<T, Misread>, missing: T, row: usize, misreads: &mut Misreads) -> T {
    read.unwrap_or_else(|cause| {
        misreads.push((row, cause));
        missing
    })
}

/// Why a record or a cell could not be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Misread {
    /// The record is not of its format.
    Syntax(&'static str),
    Width {
        found: u32,
        expected: u32,
    },
    /// A quote that was never meant to open a field swallowed this many lines.
    StrayQuote {
        lines: u32,
    },
    Number,
    /// A number if the other character were the decimal mark.
    OtherMark,
    /// A number either way, but not the same one.
    EitherMark,
    TooLarge,
    Time,
    TimeFormat,
    DayOrMonth,
    /// As seconds it is 1 January 1970, and as a spreadsheet counts days it is recent.
    DaysOrSeconds,
}

impl Misread {
    /// Whether the run must stop: the record is sound, so skipping it would bend the answer.
    pub fn is_fatal(self) -> bool {
        matches!(self, Self::EitherMark | Self::DayOrMonth | Self::DaysOrSeconds | Self::TooLarge)
    }
}

impl fmt::Display for Misread {
    /// Completes a sentence whose subject is the text that was misread.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::Syntax(cause) => cause,
            Self::Width { found, expected } => {
                let plural = if found == 1 { "" } else { "s" };
                return write!(f, "has {found} field{plural} where the header has {expected} (see --delimiter)");
            }
            Self::StrayQuote { lines } => return write!(f, "has a stray quote that joins {lines} lines"),
            Self::Number => "is not a number",
            Self::OtherMark => "has another decimal mark than its column (see --decimal)",
            Self::EitherMark => "could hold a decimal mark or a thousands mark; give --decimal . or --decimal ,",
            Self::TooLarge => "is too large to sum; the limit is 1.7e20",
            Self::Time => "is not a time (see --time-format)",
            Self::DaysOrSeconds => "looks like a spreadsheet's day number; save dates as text, or give --time-format %s for seconds",
Self::TimeFormat => "does not fit --time-format",
            Self::DayOrMonth => {
                "could have its day or its month first; give --time-format, such as '%d/%m/%Y' or '%m/%d/%Y %H:%M'"
            }
        })
    }
}

/// Text that is not in the chunk as it stands, such as a field with its escapes resolved.
///
/// Its spans start where the chunk ends, and are valid once it has been appended there.
#[derive(Default)]
pub(crate) struct Built {
    pub base: usize,
    pub bytes: Vec<u8>,
}

impl Built {
    /// The span of whatever `write` appends.
    #[inline]
    pub fn add(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Span {
        let start = self.base + self.bytes.len();
        write(&mut self.bytes);
        Span::new(start, self.base + self.bytes.len())
    }

    /// The bytes of a span that lies either in `chunk` or here.
    pub fn get<'a>(&'a self, chunk: &'a [u8], span: Span) -> &'a [u8] {
        match (span.start as usize).checked_sub(self.base) {
            Some(start) => &self.bytes[start..start + span.len()],
            None => span.of(chunk),
        }
    }
}

/// The records of one chunk. Every vector is reused for the next.
#[derive(Default)]
pub(crate) struct Records {
    /// Each record, without its line end.
    pub spans: Vec<Span>,
    /// For each field asked for, its cell in every record; empty where it is missing.
    pub cells: Vec<Vec<Span>>,
    /// For each field, whether some record named it, even without a value.
    pub present: Vec<bool>,
    /// The names in those records that have a field which is neither in the layout nor asked for.
    pub names: Vec<String>,
    /// The records that could not be parsed.
    pub faults: Misreads,
    pub built: Built,
    /// Scratch space for the positions of separators.
    pub marks: Vec<u32>,
}

impl Records {
    /// Empties everything, for a chunk of `len` bytes and `fields` fields.
    pub fn reset(&mut self, len: usize, fields: usize) {
        self.spans.clear();
        self.cells.resize_with(fields, Vec::new);
        self.cells.iter_mut().for_each(Vec::clear);
        self.present.clear();
        self.present.resize(fields, false);
        self.names.clear();
        self.faults.clear();
        self.built.base = len;
        self.built.bytes.clear();
    }
}
