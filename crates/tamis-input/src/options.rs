//! What the caller says: how to read the input, and which columns it wants.

use encoding_rs::Encoding;
use jiff::tz::TimeZone;
use tamis::simd::Level;

use crate::condition::Condition;
use crate::pattern::Pattern;
use crate::time::{self, TimeRules};
use crate::{Error, Field, Format, Result};

/// How to read the input. Whatever is left out is detected.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `--format`.
    pub format: Option<Format>,
    /// `--delimiter`, which also makes the input a table.
    pub delimiter: Option<u8>,
    /// `--header` or `--no-header`.
    pub header: Option<bool>,
    /// `--encoding`, a WHATWG label.
    pub encoding: Option<String>,
    /// `--pattern`, whose named groups become fields.
    pub pattern: Option<String>,
    /// Each `--where`.
    pub conditions: Vec<String>,
    /// `--time-format`, as for `strftime`.
    pub time_format: Option<String>,
    /// `--timezone`, a name or an offset, for stamps that carry none.
    pub timezone: Option<String>,
    /// `--decimal`, a point or a comma.
    pub decimal: Option<u8>,
    /// `--strict`: the first record that cannot be parsed is an error.
    pub strict: bool,
    /// Whether content alone may make the input a table.
    pub tables: bool,
    /// Whether content alone may make the input a block list.
    pub lists: bool,
    /// Raw records cover every byte: blank lines and repeated headers are rows, titles belong to the header,
    /// and only a file's name or `format` makes it more than lines. It does not go with `pattern` or `conditions`.
    pub verbatim: bool,
    /// Every field that the user named, as typed. They help to find the format and the header.
    pub fields: Vec<String>,
}

impl Options {
    /// The zone that `timezone` names, if it is given.
    pub fn zone(&self) -> Result<Option<TimeZone>> {
        self.timezone.as_deref().map(time::zone_named).transpose()
    }

    /// Finds the faults of these options and of `request` that show without any input.
    pub fn check(&self, request: &Request) -> Result<()> {
        let settings = Settings::new(self)?;
        request.columns.iter().try_for_each(|column| column.test(&settings.time).map(drop))
    }
}

/// One column of a [`Batch`](crate::Batch).
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Column {
    /// The whole record; in a list the listed name, and in `words` the word.
    Record,
    /// A field, or several as `a,b`, joined by tabs. A name that itself holds a comma wins.
    Text(String),
    /// A number, as the nearest float.
    Float(String),
    /// A number, in fixed point.
    Amount(String),
    /// A time, from one field or several; `None` is the format's own.
    Time(Option<String>),
    /// Whether the record passes a test, written as for `--where`.
    Test(String),
}

impl Column {
    /// The field or fields that it names, as typed.
    pub fn field(&self) -> Option<&str> {
        match self {
            Self::Record => None,
            Self::Text(name) | Self::Float(name) | Self::Amount(name) => Some(name),
            Self::Time(name) => name.as_deref(),
            Self::Test(text) => Condition::split(text).map(|(field, ..)| field.trim_end()),
        }
    }

    /// The test, if it is one.
    pub(crate) fn test(&self, rules: &TimeRules) -> Result<Option<Condition>> {
        if let Self::Test(text) = self { Condition::parse(text, "--if", rules).map(Some) } else { Ok(None) }
    }
}

/// What a pass hands out.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// The columns of each batch.
    pub columns: Vec<Column>,
    /// Also give each record's bytes, and the records that could not be parsed.
    pub raw: bool,
    /// Treat a bad number or time as missing, and keep the record.
    pub lenient: bool,
    /// Makes the pass a survey that knows of these fields. A source may lack any of them, and all
    /// others are reported in [`Tally::other_fields`](crate::Tally::other_fields).
    pub survey: Option<Vec<Field>>,
}

/// [`Options`], checked and compiled.
pub(crate) struct Settings {
    pub options: Options,
    pub encoding: Option<&'static Encoding>,
    pub pattern: Option<Pattern>,
    pub conditions: Vec<Condition>,
    pub time: TimeRules,
    pub level: Level,
}

impl Settings {
    pub fn new(options: &Options) -> Result<Self> {
        if options.decimal.is_some_and(|mark| !b".,".contains(&mark)) {
            return Err(Error::Usage("--decimal takes a point or a comma".into()));
        }
        if options.delimiter.is_some_and(|delimiter| b"\"\r\n".contains(&delimiter)) {
            return Err(Error::Usage("--delimiter cannot be a quote or a line end".into()));
        }
        let encoding = options.encoding.as_deref().map(|label| {
            Encoding::for_label_no_replacement(label.as_bytes()).ok_or_else(|| {
                Error::Usage(format!("--encoding {label:?} is unknown; try utf-8, utf-16le, latin1 or sjis"))
            })
        });
        let zone = options.zone()?.unwrap_or(TimeZone::UTC);
        let time = TimeRules::new(zone, options.time_format.clone())?;
        let conditions = options.conditions.iter().map(|text| Condition::parse(text, "--where", &time));
        let mut conditions = conditions.collect::<Result<Vec<_>>>()?;
        // A record that a test on text leaves out is then not blamed for a bad number.
        conditions.sort_by_key(Condition::is_typed);
        Ok(Self {
            options: options.clone(),
            encoding: encoding.transpose()?,
            pattern: options.pattern.as_deref().map(|text| Pattern::new(text, "--pattern")).transpose()?,
            conditions,
            time,
            level: tamis::simd::level(),
        })
    }

    /// The fields that the user asked for by a name that only the format can supply, as typed.
    pub fn named_fields(&self) -> Vec<&str> {
        let is_name = |part: &str| {
            part.trim().parse::<usize>().is_err()
                && self.pattern.as_ref().is_none_or(|pattern| pattern.group(part).is_none())
        };
        let tested = self.conditions.iter().map(|condition| &condition.field);
        let fields = self.options.fields.iter().chain(tested).map(String::as_str);
        fields.filter(|field| field.split(',').any(is_name)).collect()
    }
}

/// Where `wanted` is among `names`: exactly, or else ignoring case and outer blanks.
pub(crate) fn find_name(names: &[impl AsRef<str>], wanted: &str) -> Option<usize> {
    names.iter().position(|name| name.as_ref() == wanted).or_else(|| {
        let wanted = wanted.trim().to_lowercase();
        names.iter().position(|name| name.as_ref().trim().to_lowercase() == wanted)
    })
}
