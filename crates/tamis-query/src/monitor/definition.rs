//! A monitor as a user writes it down, and what it asks of the input.

use serde::{Deserialize, Serialize};
use tamis::Hashing;
use tamis_input::{Column, Format, Options, Request};

use super::words::{FunctionName, KeyRange, Length, ProtocolName, as_text, one_or_many};

/// All that sites and coordinator must agree on. In TOML and JSON its members have the names of the flags,
/// and any other is refused. [`monitor`](Self::monitor) checks that they fit together.
///
/// ```
/// use tamis_query::monitor::{Definition, FunctionName};
///
/// let errors = Definition {
///     function: FunctionName::Ratio,
///     tests: vec!["status>=500".into()],
///     error: Some(0.1),
///     window: Some("1h".parse()?),
///     ..Definition::default()
/// };
/// assert_eq!(errors.monitor()?.panes(), Some(40));
/// assert_eq!(errors.label(), "share of records with status>=500 over 1h");
/// # Ok::<(), tamis_query::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
pub struct Definition {
    /// What alerts and metrics call it. See [`name`](Self::name()).
    pub name: Option<String>,
    /// The figure.
    pub function: FunctionName,
    /// The fields of the key; by default the whole record.
    pub key: Option<String>,
    /// The field with the number.
    pub value: Option<String>,
    /// The fields of the time; by default the format's own.
    pub time: Option<String>,
    /// Each `--if`.
    #[serde(default, rename = "if", deserialize_with = "one_or_many")]
    pub tests: Vec<String>,
    /// Which quantile; by default the median.
    #[serde(alias = "q")]
    pub quantile: Option<f64>,
    /// The keys that `range` counts.
    #[serde(default, with = "as_text")]
    pub range: Option<KeyRange>,
    /// The share from which `top` lists a key; by default 0.01.
    pub min_share: Option<f64>,
    /// The counters in a row of a sketch; by default 1,024.
    pub width: Option<usize>,
    /// The rows of a sketch; by default 7.
    pub depth: Option<usize>,
    /// The buckets of an entropy; by default 256.
    pub buckets: Option<usize>,
    /// The seed of the hash; by default 0.
    pub seed: Option<u64>,

    /// Track the figure within this share of itself.
    pub error: Option<f64>,
    /// Track it within this much. With both errors, the larger counts.
    pub absolute_error: Option<f64>,
    /// Alert when it is above this.
    pub above: Option<f64>,
    /// Alert when it is below this.
    pub below: Option<f64>,
    /// How far from the threshold an alert may be in either state.
    pub band: Option<f64>,
    /// Count only the latest records.
    #[serde(default, with = "as_text")]
    pub window: Option<Length>,
    /// How the guarantee is kept.
    #[serde(default)]
    pub protocol: ProtocolName,

    /// As in [`Options`], like all below.
    #[serde(default, with = "as_text")]
    pub format: Option<Format>,
    /// An ASCII character.
    pub delimiter: Option<char>,
    /// Whether a table has a header.
    pub header: Option<bool>,
    /// The same as a `header` of false.
    #[serde(default)]
    pub no_header: bool,
    /// A WHATWG label.
    pub encoding: Option<String>,
    /// Its named groups become fields.
    pub pattern: Option<String>,
    /// Each `--where`.
    #[serde(default, rename = "where", deserialize_with = "one_or_many")]
    pub conditions: Vec<String>,
    /// As for `strftime`.
    pub time_format: Option<String>,
    /// The zone of stamps that carry none.
    pub timezone: Option<String>,
    /// A point or a comma.
    pub decimal: Option<char>,
    /// Whether a record that cannot be parsed is an error.
    #[serde(default)]
    pub strict: bool,
}

impl Definition {
    /// Its name, or else that of its function.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.function.name())
    }

    /// The same, read with `options`.
    pub fn with_options(self, options: Options) -> Self {
        Self {
            format: options.format,
            delimiter: options.delimiter.map(char::from),
            header: options.header,
            no_header: false,
            encoding: options.encoding,
            pattern: options.pattern,
            conditions: options.conditions,
            time_format: options.time_format,
            timezone: options.timezone,
            decimal: options.decimal.map(char::from),
            strict: options.strict,
            ..self
        }
    }

    /// How to read the input.
    pub fn options(&self) -> Options {
        Options {
            format: self.format,
            delimiter: self.delimiter.map(|delimiter| delimiter as u8),
            header: self.header.or(self.no_header.then_some(false)),
            encoding: self.encoding.clone(),
            pattern: self.pattern.clone(),
            conditions: self.conditions.clone(),
            time_format: self.time_format.clone(),
            timezone: self.timezone.clone(),
            decimal: self.decimal.map(|mark| mark as u8),
            strict: self.strict,
            fields: self.request().columns.iter().filter_map(Column::field).map(Into::into).collect(),
            ..Options::default()
        }
    }

    /// The columns that [`Events`](super::Events) reads. A time is among them if `time` or `window` is given.
    pub fn request(&self) -> Request {
        self.request_with_time(self.window.is_some())
    }

    /// The same for a caller that knows whether the input has a time of its own.
    pub fn request_with_time(&self, has_time: bool) -> Request {
        let key = self.uses_key().then(|| self.key.clone().map_or(Column::Record, Column::Text));
        let value = self.value.clone().filter(|_| self.uses_value()).map(Column::Float);
        let tests = self.tests.iter().cloned().map(Column::Test);
        let time = (has_time || self.time.is_some()).then(|| Column::Time(self.time.clone()));
        let columns: Vec<_> = key.into_iter().chain(value).chain(tests).chain(time).collect();
        Request { columns, ..Request::default() }
    }

    /// The length of the window, if there is one.
    pub fn window_seconds(&self) -> Option<i64> {
        self.window.map(Length::seconds)
    }

    /// The length of a pane, which divides that of the window. There are at least `4 / error` panes, or else
    /// one for each second, so that dropping one seldom ends a round.
    pub fn pane_seconds(&self) -> Option<i64> {
        let (window, least) =
            (self.window_seconds()?, (4.0 / self.precision().max(1e-4) - 1e-9).ceil() as i64);
        Some((least..=4 * least).find(|panes| window % panes == 0).map_or(1, |panes| window / panes))
    }

    /// The pane of a time. Without a window it is 0.
    pub fn pane_at(&self, unix_seconds: i64) -> i64 {
        self.pane_seconds().map_or(0, |length| unix_seconds.div_euclid(length))
    }

    /// The same without what has no bearing on what a site stores.
    pub(super) fn stored(&self) -> Self {
        use FunctionName::*;
        let same = Self { name: None, protocol: ProtocolName::default(), ..self.clone() };
        // The goal sizes panes, buckets, registers and lists of keys.
        if self.window.is_some() || matches!(self.function, Quantile | Distinct | Top) {
            return same;
        }
        Self { error: None, absolute_error: None, above: None, below: None, band: None, ..same }
    }

    pub(super) fn hashing(&self) -> Hashing {
        self.seed.map(Hashing::with_seed).unwrap_or_default()
    }

    pub(super) fn uses_key(&self) -> bool {
        use FunctionName::*;
        matches!(self.function, Distinct | Entropy | Top | SelfJoin | Join | Range)
    }

    pub(super) fn uses_value(&self) -> bool {
        use FunctionName::*;
        matches!(self.function, Sum | Mean | Variance | Quantile)
            || (self.function == Ratio && self.tests.is_empty())
    }
}
