//! The formats: how one is chosen for a source, and what each must supply.
//!
//! A format is one file with a [`Driver`], and one line in [`Format::driver`].

mod access;
mod head;
mod jsonl;
mod layout;
mod lines;
mod list;
mod table;
mod words;

use std::fmt;
use std::path::Path;
use std::str::FromStr;
use std::sync::Arc;

use tamis::simd::Level;

pub(crate) use self::head::Head;
pub(crate) use self::layout::Layout;
pub(crate) use self::lines::blank_field;
use crate::options::Settings;
use crate::records::{Built, Records, Span};
use crate::{Error, Options};

/// How text is cut into records and fields.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Format {
    /// Each line is a record, with fields between blanks.
    Lines,
    /// A block list or a hosts file.
    List,
    /// Each run of bytes between blanks and line ends is a record.
    Words,
    /// A table whose fields are separated by commas, semicolons or another character.
    Csv,
    /// A table whose fields are separated by tabs.
    Tsv,
    /// One JSON object on each line.
    Jsonl,
    /// The common and the combined log of web servers.
    Access,
}

impl Format {
    /// Every format.
    pub const ALL: [Self; 7] =
        [Self::Lines, Self::List, Self::Words, Self::Csv, Self::Tsv, Self::Jsonl, Self::Access];
    /// Those that the first records can show, the most distinctive first.
    const BY_CONTENT: [Self; 5] = [Self::Jsonl, Self::Access, Self::Tsv, Self::Csv, Self::List];

    fn driver(self) -> &'static Driver {
        match self {
            Self::Lines => &lines::DRIVER,
            Self::List => &list::DRIVER,
            Self::Words => &words::DRIVER,
            Self::Csv => &table::CSV,
            Self::Tsv => &table::TSV,
            Self::Jsonl => &jsonl::DRIVER,
            Self::Access => &access::DRIVER,
        }
    }

    /// The name that `--format` takes.
    pub fn name(self) -> &'static str {
        self.driver().name
    }

    fn with_extension(extension: &str) -> Option<Self> {
        let has =
            |format: &Self| format.driver().extensions.iter().any(|own| own.eq_ignore_ascii_case(extension));
        Self::ALL.into_iter().find(has)
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Format {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let named = Self::ALL.into_iter().find(|format| format.name().eq_ignore_ascii_case(name));
        named.or_else(|| Self::with_extension(name)).ok_or_else(|| {
            Error::Usage(format!(
                "unknown format {name:?}; the formats are {}",
                Self::ALL.map(Self::name).join(", ")
            ))
        })
    }
}

/// What a format has to go on when it looks at a source.
struct Clues<'a> {
    head: &'a Head<'a>,
    settings: &'a Settings,
    /// The layout of the first source, if this is a later one.
    first: Option<&'a Layout>,
}

/// One format.
struct Driver {
    name: &'static str,
    extensions: &'static [&'static str],
    /// Whether the first records are plainly of this format.
    recognises: fn(&Clues) -> bool,
    /// Finds the fields and the start of the records, or says why that cannot be done.
    layout: fn(&Clues) -> Result<Layout, String>,
    splitter: fn(&Layout, Wanted) -> Arc<dyn Splitter>,
}

/// The format that the options or the file's name give. `day.csv.1.gz` is a `.csv`.
pub(crate) fn declared(path: Option<&Path>, options: &Options) -> Option<Format> {
    let table = options.delimiter.map(|delimiter| if delimiter == b'\t' { Format::Tsv } else { Format::Csv });
    options.format.or(table).or_else(|| {
        let name = path?.file_name()?.to_string_lossy().to_lowercase();
        let is_wrapping = |part: &&str| {
            ["gz", "gzip", "zst", "zstd"].contains(part) || part.bytes().all(|byte| byte.is_ascii_digit())
        };
        Format::with_extension(name.split_once('.')?.1.rsplit('.').find(|part| !is_wrapping(part))?)
    })
}

/// The layout of a source that starts with `head`, or why it has none.
pub(crate) fn detect(
    path: Option<&Path>,
    head: &Head,
    settings: &Settings,
    first: Option<&Layout>,
) -> Result<Layout, String> {
    let clues = Clues { head, settings, first };
    let declared = declared(path, &settings.options);
    if settings.options.verbatim {
        let format = declared.filter(|format| matches!(format, Format::Csv | Format::Tsv));
        let layout = (format.unwrap_or(Format::Lines).driver().layout)(&clues)?;
        return Ok(if layout.header.is_some() { layout } else { Layout { preamble: 0, ..layout } });
    }
    let format = declared
        .or_else(|| Format::BY_CONTENT.into_iter().find(|format| (format.driver().recognises)(&clues)))
        // A later log that starts with junk is still read like the first, and the junk is reported.
        .or_else(|| {
            first.map(|first| first.format).filter(|format| matches!(format, Format::Jsonl | Format::Access))
        })
        .unwrap_or(Format::Lines);
    (format.driver().layout)(&clues)
}

/// The fields that a splitter is to cut out, and how.
pub(crate) struct Wanted {
    pub fields: Vec<WantedField>,
    /// Whether blank-separated fields will be taken from its records.
    pub blank_fields: bool,
    /// Whether to fill [`Records::names`].
    pub other_names: bool,
    pub strict: bool,
    pub level: Level,
}

pub(crate) struct WantedField {
    /// Where its cells go in [`Records::cells`].
    pub slot: usize,
    /// Its place in [`Layout::names`], if the fields of the format are fixed.
    pub position: usize,
    pub name: String,
}

impl Wanted {
    /// Records only.
    pub fn none(level: Level) -> Self {
        Self { fields: Vec::new(), blank_fields: false, other_names: false, strict: false, level }
    }

    pub fn add(&mut self, slot: usize, position: usize, name: &str) {
        self.fields.push(WantedField { slot, position, name: name.into() });
    }
}

/// What the text so far leaves open, as far as the end of a record depends on it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Cut {
    /// A quote would open a field, or be the second of a pair inside one.
    #[default]
    BeforeField,
    /// A quote would be plain text.
    Unquoted,
    Quoted,
}

/// Cuts text into records and cells. Threads share one.
pub(crate) trait Splitter: Send + Sync {
    /// The byte that ends a line.
    fn eol(&self) -> u8;

    /// Fills `out` with the records of `text` and their wanted cells. `text` ends where [`Self::cut`] said.
    fn split(&self, text: &[u8], out: &mut Records);

    /// The end of the last record that ends in `text`. Moves `state` from its start to its end.
    fn cut(&self, text: &[u8], _state: &mut Cut) -> Option<usize> {
        memchr::memrchr(self.eol(), text).map(|at| at + 1)
    }

    /// The bytes to write out for `record`: those in the file, through the line end.
    fn raw(&self, text: &[u8], record: Span, _built: &mut Built) -> Span {
        lines::through_line_end(text, record, self.eol())
    }
}
