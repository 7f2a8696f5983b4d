//! Times as logs and tables write them, read as Unix seconds.

mod calendar;
mod epoch;
mod memo;
mod stamp;

use std::ops::Range;

use jiff::civil::{Date, DateTime, Time};
use jiff::fmt::strtime::{self, BrokenDownTime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::{Offset, TimeZone};
use jiff::{SignedDuration, Timestamp};

pub(crate) use self::calendar::Calendar;
use self::memo::Memo;
use self::stamp::{Day, Stamp};
use crate::number;
use crate::records::{Cells, Misread, Misreads, Span, noted};
use crate::{Error, MISSING_TIME};

const DAY: i64 = 86_400;

/// The zone with this name or offset.
pub(crate) fn zone_named(name: &str) -> crate::Result<TimeZone> {
    if name.eq_ignore_ascii_case("local") {
        return Ok(TimeZone::system());
    }
    DateTimeParser::new().parse_time_zone(name).map_err(|_| {
        Error::Usage(format!(
            "--timezone {name:?} is unknown; give a name like Europe/Paris, an offset like +02:00, or local"
        ))
    })
}

/// What the user said about times.
#[derive(Clone)]
pub(crate) struct TimeRules {
    pub zone: TimeZone,
    pub format: Option<String>,
}

impl TimeRules {
    pub fn new(zone: TimeZone, format: Option<String>) -> crate::Result<Self> {
        if let Some(format) = &format {
            if !format.contains('%') {
                return Err(Error::Usage(format!(
                    "--time-format {format:?} has no % codes; try '%d/%m/%Y %H:%M:%S'"
                )));
            }
            strtime::format(format, &Timestamp::UNIX_EPOCH.to_zoned_datetime(TimeZone::UTC))
                .map_err(|cause| Error::Usage(format!("--time-format {format:?}: {cause}")))?;
        }
        Ok(Self { zone, format })
    }
}

/// Whether `text` is a date, or starts with a date and a time of day as a line of a log does.
pub(crate) fn starts_with_stamp(text: &[u8]) -> bool {
    Stamp::whole(text).is_some() || Stamp::leading(text).is_some_and(|stamp| stamp.clock.is_some())
}

/// Reads the times of one column, on one thread.
pub(crate) struct Clock {
    rules: TimeRules,
    calendar: Calendar,
    /// Whether plain digits count from the epoch.
    reads_epoch: bool,
    memo: Memo,
    /// The last text that was read the slow way, and its time.
    last: (Vec<u8>, i64),
}

impl Clock {
    pub fn new(rules: &TimeRules, calendar: Calendar) -> Self {
        let reads_epoch = rules.format.is_none() && !calendar.is_compact;
        Self {
            rules: rules.clone(),
            calendar,
            reads_epoch,
            memo: Memo::default(),
            last: (Vec::new(), MISSING_TIME),
        }
    }

    /// A clock for a lone stamp.
    pub fn plain(rules: &TimeRules) -> Self {
        Self::new(rules, Calendar::default())
    }

    /// Replaces `values` with the times in `cells`.
    pub fn read_all(&mut self, cells: Cells, values: &mut Vec<i64>, misreads: &mut Misreads) {
        values.resize(cells.spans.len(), MISSING_TIME);
        let mut recent = epoch::Recent::new();
        let first = cells.spans.iter().find(|span| !span.is_empty());
        if self.reads_epoch && first.is_some_and(|span| recent.read(span.of(cells.text)).is_some()) {
            self.read_with(
                cells,
                values,
                misreads,
                #[inline(always)]
                |_, span| recent.read(span.of(cells.text)),
            );
        } else {
            self.read_with(
                cells,
                values,
                misreads,
                #[inline(always)]
                |memo, span| memo.recall(&cells.text[span.start as usize..], span.len()),
            );
        }
    }

    #[inline(never)]
    fn read_with(
        &mut self,
        cells: Cells,
        values: &mut [i64],
        misreads: &mut Misreads,
        mut quickly: impl FnMut(&Memo, Span) -> Option<i64>,
    ) {
        for (row, (&span, value)) in cells.spans.iter().zip(values).enumerate() {
            *value = match quickly(&self.memo, span) {
                Some(time) => time,
                None => noted(self.read(span.of(cells.text)), MISSING_TIME, row, misreads),
            };
        }
    }

    /// The time in `text`, or [`MISSING_TIME`].
    #[cold]
    pub fn read(&mut self, text: &[u8]) -> Result<i64, Misread> {
        if text != self.last.0 {
            self.last.1 = match self.parse(text) {
                Err(_) if number::is_missing(text) => MISSING_TIME,
                time => time?,
            };
            text.clone_into(&mut self.last.0);
        }
        Ok(self.last.1)
    }

    /// Where the time is that `line` starts with; empty if there is none.
    pub fn find_leading(&self, line: &[u8]) -> Range<usize> {
        let bracket = usize::from(line.starts_with(b"["));
        let found = match &self.rules.format {
            Some(format) => (0..=bracket).find_map(|start| {
                BrokenDownTime::parse_prefix(format, &line[start..]).ok().map(|(_, len)| start..start + len)
            }),
            None => Stamp::leading(line).map(|stamp| bracket..stamp.len),
        };
        found.unwrap_or(0..0)
    }

    fn parse(&mut self, text: &[u8]) -> Result<i64, Misread> {
        if let Some(format) = &self.rules.format {
            return self.formatted(format, text.trim_ascii()).ok_or(Misread::TimeFormat);
        }
        if self.reads_epoch
            && let Some(time) = epoch::read(text.trim_ascii())
        {
            return if self.calendar.may_count_days { Err(Misread::DaysOrSeconds) } else { Ok(time) };
        }
        let stamp = Stamp::whole(text).ok_or(Misread::Time)?;
        let date = self.calendar.date(stamp.day)?;
        let at = |seconds| self.instant(date, seconds, stamp.offset).ok_or(Misread::Time);
        let time = at(stamp.seconds.into())?;
        let midnight = time - i64::from(stamp.seconds);
        // A day on which the clocks change is not remembered.
        if let Some(clock) = stamp.clock.clone()
            && (at(0), at(DAY - 1)) == (Ok(midnight), Ok(midnight + DAY - 1))
        {
            self.memo.remember(text, clock, midnight);
        }
        Ok(time)
    }

    /// The time `seconds` after the start of `date` on the wall clock.
    fn instant(&self, date: Date, seconds: i64, offset: Option<i32>) -> Option<i64> {
        let local = DateTime::from(date).checked_add(SignedDuration::from_secs(seconds)).ok()?;
        let time = match offset {
            Some(offset) => Offset::from_seconds(offset).ok()?.to_timestamp(local),
            None => self.rules.zone.to_timestamp(local),
        };
        time.ok().map(Timestamp::as_second)
    }

    fn formatted(&self, format: &str, text: &[u8]) -> Option<i64> {
        let bare = text.strip_prefix(b"[").map(|rest| rest.strip_suffix(b"]").unwrap_or(rest));
        let parts =
            BrokenDownTime::parse(format, text).ok().or_else(|| BrokenDownTime::parse(format, bare?).ok())?;
        if let Some(time) = parts.timestamp() {
            return Some(time.as_second());
        }
        if parts.iana_time_zone().is_some() {
            return Some(parts.to_zoned_datetime().ok()?.timestamp().as_second());
        }
        let date = match (parts.year(), parts.month(), parts.day()) {
            (Some(_), Some(_), Some(_)) => parts.to_date().ok()?,
            (year, month, day) => parts.to_date().ok().or_else(|| {
                let year = year.or(month.is_none().then_some(1970)).map(i32::from);
                let (month, day) = (month.unwrap_or(1).into(), day.unwrap_or(1).into());
                self.calendar.date(Day::Known { year, month, day }).ok()
            })?,
        };
        let seconds = parts.to_time().ok()?.duration_since(Time::midnight()).as_secs();
        self.instant(date, seconds, parts.offset().map(Offset::seconds))
    }
}
