//! What a column's first stamps settle for the rest: the order of day and month, and a missing year.

use std::time::SystemTime;

use jiff::civil::Date;
use jiff::tz::Offset;
use jiff::{Timestamp, ToSpan};

use super::epoch;
use super::stamp::{Day, Stamp, full_year};
use crate::records::Misread;

/// Where the year, the month and the day are among three numbers: day, month or year first.
const ORDERS: [[usize; 3]; 3] = [[2, 1, 0], [2, 0, 1], [0, 1, 2]];

/// How one column of one source writes its dates.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Calendar {
    /// Which of [`ORDERS`] fit every date that was seen.
    orders: [bool; 3],
    /// A date without a year falls in the twelve months that end on this day.
    last_day: Date,
    /// Whether plain digits are a date, as in 20240301, and not a count of seconds.
    pub(super) is_compact: bool,
    /// Whether every time is a number that a spreadsheet would show as a day from 2009 to 2036.
    pub(super) may_count_days: bool,
}

impl Default for Calendar {
    fn default() -> Self {
        Self::settle(&[], None)
    }
}

fn date(year: i32, month: i32, day: i32) -> Option<Date> {
    Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()
}

/// The date that `parts` make in each order.
fn readings(parts: [i32; 3], may_start_with_year: bool) -> [Option<Date>; 3] {
    ORDERS.map(|[year, month, day]| {
        date(full_year(parts[year]), parts[month], parts[day]).filter(|_| year != 0 || may_start_with_year)
    })
}

impl Calendar {
    /// The calendar of a column that starts with `cells`, in a source last written at `modified` or now.
    pub fn settle(cells: &[&[u8]], modified: Option<SystemTime>) -> Self {
        let written = modified.and_then(|time| Timestamp::try_from(time).ok()).unwrap_or_else(Timestamp::now);
        let last_day = Offset::UTC.to_datetime(written).date().saturating_add(2.days());
        let mut calendar = Self { orders: [true; 3], last_day, is_compact: false, may_count_days: false };
        let mut first_yearless = None;
        let starts_with_year =
            |cell: &[u8]| cell.get(..4).is_some_and(|start| start.iter().all(u8::is_ascii_digit));
        for stamp in cells.iter().filter(|cell| !starts_with_year(cell)).filter_map(|cell| Stamp::whole(cell))
        {
            match stamp.day {
                Day::Known { year: None, .. } => {
                    first_yearless = first_yearless.or(calendar.date(stamp.day).ok())
                }
                Day::Known { .. } => {}
                Day::Numbers { parts, may_start_with_year, .. } => {
                    let fits = readings(parts, may_start_with_year).map(|date| date.is_some());
                    if fits.contains(&true) {
                        calendar.orders = std::array::from_fn(|order| calendar.orders[order] && fits[order]);
                    }
                }
            }
        }
        if !calendar.orders.contains(&true) {
            calendar.orders = [true; 3];
        }
        if let Some(first) = first_yearless {
            // A copied log has lost its own date, so the year must not turn close to its first record.
            calendar.last_day =
                last_day.clamp(first.saturating_add(6.months()), first.saturating_add(11.months()));
        }
        let mut numbers = cells.iter().filter(|cell| cell.iter().all(u8::is_ascii_digit)).peekable();
        calendar.is_compact = numbers.peek().is_some()
            && numbers.all(|cell| Stamp::whole(cell).is_some_and(|stamp| calendar.date(stamp.day).is_ok()));
        let is_day_number =
            |cell: &&[u8]| epoch::read(cell).is_some_and(|count| (40_000..50_000).contains(&count));
        calendar.may_count_days = !cells.is_empty() && cells.iter().all(is_day_number);
        calendar
    }

    pub(super) fn date(&self, day: Day) -> Result<Date, Misread> {
        match day {
            Day::Known { year: Some(year), month, day } => date(year, month, day).ok_or(Misread::Time),
            Day::Known { year: None, month, day } => {
                // 29 February may lie eight years back.
                let years = (0..=8).map(|back| i32::from(self.last_day.year()) - back);
                let mut dates = years.filter_map(|year| date(year, month, day));
                dates.find(|&date| date <= self.last_day).ok_or(Misread::Time)
            }
            Day::Numbers { parts, may_start_with_year, dotted } => {
                let readings = readings(parts, may_start_with_year).into_iter().zip(self.orders);
                let mut dates = readings.filter_map(|(date, fits)| date.filter(|_| fits));
                let first = dates.next().ok_or(Misread::Time)?;
                // Where dates are written with points, the day comes first.
                let is_plain = (dotted && self.orders[0]) || dates.all(|other| other == first);
                if is_plain { Ok(first) } else { Err(Misread::DayOrMonth) }
            }
        }
    }
}
