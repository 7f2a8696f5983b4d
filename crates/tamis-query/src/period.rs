//! Periods: how long they are, which one a time falls in, and what each is called.

use std::fmt;
use std::str::FromStr;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use tamis_input::Input;

use crate::{Error, Result};

const HOUR: i64 = 3600;
const UNITS: [(&str, i64); 5] = [("w", 168 * HOUR), ("d", 24 * HOUR), ("h", HOUR), ("m", 60), ("s", 1)];

/// The length of a period.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Every {
    /// So many seconds, at least one, counted from the Unix epoch.
    Seconds(i64),
    /// Each input file is a period.
    File,
}

impl FromStr for Every {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.eq_ignore_ascii_case("file") {
            return Ok(Self::File);
        }
        let days = jiff::SpanRelativeTo::days_are_24_hours();
        let length = text.parse::<jiff::Span>().and_then(|span| span.to_duration(days));
        match length {
            Ok(length) if length.as_secs() > 0 && length.subsec_nanos() == 0 => {
                Ok(Self::Seconds(length.as_secs()))
            }
            _ => Err(Error::Usage(
                "a period is a whole number of seconds or more, such as 30s, 5m, 1h or 7d, or `file`".into(),
            )),
        }
    }
}

impl fmt::Display for Every {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self::Seconds(seconds) = *self else { return f.write_str("file") };
        let (name, unit) = UNITS[1..].iter().find(|(_, unit)| seconds % unit == 0).unwrap_or(&UNITS[4]);
        write!(f, "{}{name}", seconds / unit)
    }
}

/// Turns times into the numbers of their periods, and back.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Clock {
    pub every: Every,
    /// `None` is UTC.
    zone: Option<TimeZone>,
}

impl Clock {
    pub fn new(every: Every, zone: &TimeZone) -> Self {
        let is_utc =
            zone.to_fixed_offset().is_ok_and(|offset| offset.is_zero()) || zone.iana_name() == Some("UTC");
        Self { every, zone: (!is_utc && every != Every::File).then(|| zone.clone()) }
    }

    /// The clock that [`name`](Self::name) describes.
    pub fn named(name: &str) -> Option<Self> {
        let (every, zone) = name.split_once(' ').unwrap_or((name, "UTC"));
        Some(Self::new(
            every.parse().ok()?,
            &jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(zone).ok()?,
        ))
    }

    /// What a saved summary calls these periods: `1h`, or `1d Europe/Paris`.
    pub fn name(&self) -> String {
        let mut name = self.every.to_string();
        if let Some(zone) = &self.zone {
            name.push(' ');
            // Only a zone read from an unnamed file has no text, and none is made that way.
            let _ = jiff::fmt::temporal::DateTimePrinter::new().print_time_zone(zone, &mut name);
        }
        name
    }

    /// Replaces `periods` with the period of each of `times`. A missing time gets any period.
    pub fn periods_of(&self, times: &[i64], periods: &mut Vec<i64>) {
        let Every::Seconds(length) = self.every else { return };
        periods.clear();
        match &self.zone {
            None => match Extent::of(times)
                .0
                .map(|ends| <[i64; 2]>::from(ends).map(|time| time.div_euclid(length)))
            {
                // A batch of a log is usually within one period.
                Some([first, last]) if first == last => periods.resize(times.len(), first),
                _ => periods.extend(times.iter().map(|time| time.div_euclid(length))),
            },
            Some(zone) => periods.extend(
                times.iter().map(|&time| time.saturating_add(shift(zone, length, time)).div_euclid(length)),
            ),
        }
    }

    /// When a period begins, in ISO 8601.
    fn start(&self, period: i64) -> Option<String> {
        let Every::Seconds(length) = self.every else { return None };
        let local = period.checked_mul(length)?;
        let Some(zone) = &self.zone else { return Some(Timestamp::from_second(local).ok()?.to_string()) };
        let start = if HOUR % length == 0 {
            Timestamp::from_second(local.checked_sub(shift(zone, length, local))?).ok()?
        } else {
            zone.to_timestamp(TimeZone::UTC.to_datetime(Timestamp::from_second(local).ok()?)).ok()?
        };
        Some(start.display_with_offset(zone.to_offset(start)).to_string())
    }
}

/// What to add to a time so that periods begin on the zone's clock. For parts of an hour, whole
/// hours are left out: the hour that repeats when clocks go back is then two periods.
fn shift(zone: &TimeZone, length: i64, time: i64) -> i64 {
    let offset = Timestamp::from_second(time).map_or(0, |time| zone.to_offset(time).seconds().into());
    if HOUR % length == 0 { offset % HOUR } else { offset }
}

/// The periods that an answer covers.
#[derive(Clone, Debug)]
pub struct Periods {
    clock: Clock,
    first: i64,
    last: i64,
    files: Vec<String>,
}

impl Periods {
    pub(crate) fn new(clock: Clock, (first, last): (i64, i64), input: Option<&Input>) -> Self {
        let sources = input.filter(|_| clock.every == Every::File).map_or(&[][..], Input::sources);
        Self { clock, first, last, files: sources.iter().map(|source| source.name().into()).collect() }
    }

    /// Parts that are known only by their names.
    pub(crate) fn named(files: Vec<String>) -> Self {
        Self { clock: Clock::new(Every::File, &TimeZone::UTC), first: 0, last: files.len() as i64 - 1, files }
    }

    /// How long each is.
    pub fn every(&self) -> Every {
        self.clock.every
    }

    /// The earliest with a record.
    pub fn first(&self) -> i64 {
        self.first
    }

    /// The latest with a record.
    pub fn last(&self) -> i64 {
        self.last
    }

    /// How many there are from the first to the last.
    pub fn span(&self) -> u64 {
        self.last.abs_diff(self.first).saturating_add(1)
    }

    /// When a period begins, or the name of its file.
    pub fn label(&self, period: i64) -> String {
        let file = || self.files.get(usize::try_from(period).ok()?).cloned();
        self.clock.start(period).or_else(file).unwrap_or_else(|| period.to_string())
    }
}

/// The least and the greatest of some numbers, if there are any.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Extent(pub Option<(i64, i64)>);

impl Extent {
    pub fn of(numbers: &[i64]) -> Self {
        let mut extent = Self::default();
        fearless_simd::dispatch!(tamis::simd::level(), _ => extent.cover(numbers.iter().copied()));
        extent
    }

    #[inline(always)]
    pub fn cover(&mut self, numbers: impl IntoIterator<Item = i64>) {
        let start = self.0.unwrap_or((i64::MAX, i64::MIN));
        let (least, most) =
            numbers.into_iter().fold(start, |(least, most), number| (least.min(number), most.max(number)));
        self.0 = (least <= most).then_some((least, most));
    }

    pub fn join(&mut self, other: Self) {
        self.cover(other.0.into_iter().flat_map(<[i64; 2]>::from));
    }
}
