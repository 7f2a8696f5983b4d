//! The grammar of the dates and times that are read without a format.

use std::ops::Range;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Zone names with their hours east of Greenwich: those of RFC 2822, and others with only one meaning.
const ZONES: [(&str, i32); 20] = [
    ("Z", 0),
    ("z", 0),
    ("UTC", 0),
    ("GMT", 0),
    ("EST", -5),
    ("EDT", -4),
    ("CST", -6),
    ("CDT", -5),
    ("MST", -7),
    ("MDT", -6),
    ("PST", -8),
    ("PDT", -7),
    ("WET", 0),
    ("WEST", 1),
    ("CET", 1),
    ("CEST", 2),
    ("EET", 2),
    ("EEST", 3),
    ("JST", 9),
    ("KST", 9),
];

/// A date as it was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Day {
    Known {
        year: Option<i32>,
        month: i32,
        day: i32,
    },
    /// Three numbers that do not start with a full year.
    Numbers {
        parts: [i32; 3],
        may_start_with_year: bool,
        dotted: bool,
    },
}

/// A date and a time as they were written.
#[derive(Clone, Debug)]
pub(super) struct Stamp {
    pub day: Day,
    /// Seconds since midnight.
    pub seconds: i32,
    /// Seconds east of Greenwich.
    pub offset: Option<i32>,
    /// Where the 24-hour `hh:mm:ss` and its fraction are, if it has one.
    pub clock: Option<Range<usize>>,
    /// How much of the text it takes up.
    pub len: usize,
}

/// The year that two digits stand for, as POSIX has it.
pub(super) fn full_year(year: i32) -> i32 {
    match year {
        0..69 => 2000 + year,
        69..100 => 1900 + year,
        _ => year,
    }
}

#[derive(Clone, Copy)]
struct Cursor<'a> {
    text: &'a [u8],
    at: usize,
}

impl<'a> Cursor<'a> {
    /// Runs `read`, and goes back if it finds nothing.
    fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    fn peek(&self) -> Option<u8> {
        self.text.get(self.at).copied()
    }

    fn one_of(&mut self, bytes: &[u8]) -> Option<u8> {
        self.peek().filter(|byte| bytes.contains(byte)).inspect(|_| self.at += 1)
    }

    fn run(&mut self, accepts: impl Fn(&u8) -> bool) -> &'a [u8] {
        let rest = &self.text[self.at..];
        let len = rest.iter().take_while(|byte| accepts(byte)).count();
        self.at += len;
        &rest[..len]
    }

    /// Skips spaces, also the no-break ones that locales put before AM and PM, and counts their bytes.
    fn blanks(&mut self) -> usize {
        let start = self.at;
        loop {
            self.at += match self.text[self.at..] {
                [b' ' | b'\t', ..] => 1,
                [0xc2, 0xa0, ..] => 2,
                [0xe2, 0x80, 0xaf, ..] => 3,
                _ => return self.at - start,
            }
        }
    }

    /// A whole run of digits, which has one of these lengths.
    fn number(&mut self, lengths: &[usize]) -> Option<i32> {
        self.attempt(|ahead| {
            Some(ahead.run(u8::is_ascii_digit)).filter(|run| lengths.contains(&run.len())).map(value)
        })
    }

    /// The position in `names` of the word that follows, which may be cut to three letters or more.
    fn name(&mut self, names: &[&str]) -> Option<i32> {
        let found = self.attempt(|ahead| {
            let word = Some(ahead.run(u8::is_ascii_alphabetic)).filter(|word| word.len() >= 3)?;
            let begins =
                |name: &&str| name.as_bytes().get(..word.len()).is_some_and(|s| s.eq_ignore_ascii_case(word));
            names.iter().position(begins)
        })?;
        self.one_of(b".");
        Some(found as i32)
    }

    fn word(&mut self, words: &[&str]) -> Option<usize> {
        let rest = &self.text[self.at..];
        let fits = |word: &&str| {
            rest.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word.as_bytes()))
                && !rest.get(word.len()).is_some_and(u8::is_ascii_alphabetic)
        };
        words.iter().position(fits).inspect(|&found| self.at += words[found].len())
    }

    fn month(&mut self) -> Option<i32> {
        self.name(&MONTHS).map(|index| index + 1)
    }

    fn gap(&mut self) {
        self.one_of(b"-/.,");
        self.blanks();
    }

    /// A year after a day and a month's name, unless those digits are the hour.
    fn year(&mut self) -> Option<i32> {
        self.attempt(|ahead| {
            ahead.gap();
            ahead.number(&[4]).or_else(|| {
                let year = ahead.number(&[2])?;
                let is_hour = ahead.peek() == Some(b':') && !b"/-".contains(&ahead.text[ahead.at - 3]);
                (!is_hour).then_some(full_year(year))
            })
        })
    }

    fn day(&mut self) -> Option<Day> {
        const ORDINALS: [&str; 4] = ["st", "nd", "rd", "th"];
        if let Some(month) = self.month() {
            self.gap();
            let day = self.number(&[1, 2])?;
            self.word(&ORDINALS);
            return Some(Day::Known { year: self.year(), month, day });
        }
        let start = self.at;
        let digits = self.run(u8::is_ascii_digit);
        match digits.len() {
            8 | 12 | 14 => {
                self.at = start + 8;
                let [year, month, day] = [&digits[..4], &digits[4..6], &digits[6..8]].map(value);
                (1900..2100).contains(&year).then_some(Day::Known { year: Some(year), month, day })
            }
            4 => {
                let separator = self.one_of(b"-/. ")?;
                let month = self.month().or_else(|| self.number(&[1, 2]).filter(|_| separator != b' '))?;
                let day = if self.peek().is_none() && separator == b'-' {
                    1
                } else {
                    self.gap();
                    self.number(&[1, 2])?
                };
                Some(Day::Known { year: Some(value(digits)), month, day })
            }
            1 | 2 => {
                let first = value(digits);
                let named = self.attempt(|ahead| {
                    ahead.word(&ORDINALS);
                    ahead.gap();
                    ahead.month()
                });
                if let Some(month) = named {
                    return Some(Day::Known { year: self.year(), month, day: first });
                }
                let separator = self.one_of(b"-/.")?;
                self.blanks();
                let second = self.number(&[1, 2])?;
                self.one_of(&[separator])?;
                self.blanks();
                let third = self.number(&[2, 4])?;
                // A fourth part makes it an address or a version.
                self.attempt(|ahead| ahead.one_of(b".").and(ahead.number(&[1, 2, 3])))
                    .is_none()
                    .then_some(())?;
                let (may_start_with_year, dotted) = (third < 100 && self.at - start == 8, separator == b'.');
                Some(Day::Numbers { parts: [first, second, third], may_start_with_year, dotted })
            }
            _ => None,
        }
    }

    /// The seconds since midnight, and the place of the clock if it has the usual form.
    fn time(&mut self) -> Option<(i32, Option<Range<usize>>)> {
        let is_joined = self.one_of(b",T:_-").is_some_and(|byte| byte != b',') | (self.blanks() == 0);
        self.word(&["at"]);
        self.blanks();
        let start = self.at;
        let is_compact = is_joined || self.text.len() == start + 6;
        let (mut hour, minute, second) = if is_compact && let Some(all) = self.number(&[4, 6]) {
            let all = if self.at - start == 4 { all * 100 } else { all };
            (all / 10_000, all / 100 % 100, Some(all % 100))
        } else {
            let hour = self.number(&[1, 2])?;
            let separator = self.one_of(b":.")?;
            let minute = self.number(&[2])?;
            let second = self.attempt(|ahead| ahead.one_of(&[separator]).and_then(|_| ahead.number(&[2])));
            (hour, minute, second)
        };
        let is_usual = self.at - start == 8;
        if second.is_some() {
            self.attempt(|ahead| ahead.one_of(b".,:").filter(|_| !ahead.run(u8::is_ascii_digit).is_empty()));
        }
        let mut clock = is_usual.then_some(start..self.at);
        let half = self.attempt(|ahead| {
            ahead.blanks();
            ahead.word(&["am", "pm", "a.m.", "p.m."])
        });
        if let Some(half) = half {
            hour = (hour <= 12).then_some(hour % 12 + 12 * (half as i32 % 2))?;
            clock = None;
        }
        // A leap second counts as the one before it.
        let second = second.unwrap_or(0);
        let seconds = 3600 * hour + 60 * minute + second.min(59);
        (minute < 60 && second <= 60 && seconds <= 86_400).then_some((seconds, clock))
    }

    fn offset(&mut self) -> Option<i32> {
        let is_apart = self.blanks() > 0;
        let named = self.attempt(|ahead| {
            let word = ahead.run(u8::is_ascii_alphabetic);
            ZONES.iter().find(|zone| zone.0.as_bytes() == word).map(|zone| 3600 * zone.1)
        });
        let numeric = self.attempt(|ahead| {
            let sign = if ahead.one_of(b"+-")? == b'-' { -1 } else { 1 };
            let (hours, minutes) = if let Some(both) = ahead.number(&[4]) {
                (both / 100, both % 100)
            } else {
                let hours = ahead.number(&[1, 2])?;
                let minutes = ahead.attempt(|ahead| ahead.one_of(b":").and_then(|_| ahead.number(&[2])));
                let may_be_bare = named.is_some() || !is_apart || ahead.peek().is_none();
                (hours, minutes.or(may_be_bare.then_some(0))?)
            };
            (hours < 24 && minutes < 60).then_some(sign * (3600 * hours + 60 * minutes))
        });
        numeric.or(named)
    }
}

fn value(digits: &[u8]) -> i32 {
    digits.iter().fold(0, |value, digit| 10 * value + i32::from(digit - b'0'))
}

impl Stamp {
    /// The stamp that `text` starts with.
    pub fn leading(text: &[u8]) -> Option<Self> {
        let mut cursor = Cursor { text, at: 0 };
        cursor.blanks();
        cursor.one_of(b"[");
        if cursor.name(&WEEKDAYS).is_some() {
            cursor.gap();
        }
        let mut day = cursor.day()?;
        let time = cursor.attempt(Cursor::time);
        let offset = if time.is_some() { cursor.attempt(Cursor::offset) } else { None };
        if let Day::Known { year: year @ None, .. } = &mut day {
            // As in `Sun Dec  4 04:47:44 2005`.
            *year = cursor.attempt(|ahead| {
                ahead.blanks();
                let year = ahead.number(&[4]).filter(|year| (1970..2100).contains(year))?;
                ahead.peek().is_none_or(|next| b" \t]:,".contains(&next)).then_some(year)
            });
        }
        let (seconds, clock) = time.unwrap_or((0, None));
        let is_cut_off = cursor.peek().is_some_and(|next| next.is_ascii_alphanumeric());
        (!is_cut_off).then_some(Self { day, seconds, offset, clock, len: cursor.at })
    }

    /// The stamp that `text` is. A zone's name may follow its offset, as Go, Java and browsers write it.
    pub fn whole(text: &[u8]) -> Option<Self> {
        Self::leading(text).filter(|stamp| match text[stamp.len..].trim_ascii() {
            [] | [b']'] => true,
            [first, ..] => stamp.offset.is_some() && (b"[(".contains(first) || first.is_ascii_uppercase()),
        })
    }
}
