//! The `--where` tests.

use std::cmp::Ordering;

use crate::number::{self, Mark};
use crate::pattern::Pattern;
use crate::records::Misread;
use crate::time::{Clock, TimeRules};
use crate::{Error, MISSING_TIME, Result};

/// One `FIELD=TEXT` or the like.
#[derive(Clone)]
pub(crate) struct Condition {
    pub field: String,
    test: Test,
    /// Whether a record is kept when the test fails.
    negated: bool,
}

#[derive(Clone)]
enum Test {
    Equals(Vec<u8>),
    Matches(Pattern),
    Compares(Bound, fn(Ordering) -> bool),
}

/// The right side of `<` or `>`, which decides how the field is read.
#[derive(Clone)]
enum Bound {
    Number(f64),
    Time(i64),
    Text(Vec<u8>),
}

impl Bound {
    fn parse(text: &str, rules: &TimeRules) -> Result<Self> {
        let bytes = text.as_bytes();
        if let Some(value) = number::float(bytes, Mark::Point).ok().filter(|value| !value.0.is_nan()) {
            return Ok(Self::Number(value.0));
        }
        let unaided = TimeRules::new(rules.zone.clone(), None)?;
        match Clock::plain(rules).read(bytes).or_else(|_| Clock::plain(&unaided).read(bytes)) {
            Ok(time) if time != MISSING_TIME => Ok(Self::Time(time)),
            Err(Misread::DayOrMonth) => Err(Error::Usage(format!(
                "--where: day and month could be swapped in {text:?}; put the year first"
            ))),
            _ => Ok(Self::Text(bytes.into())),
        }
    }
}

impl Condition {
    pub fn parse(text: &str, rules: &TimeRules) -> Result<Self> {
        const SIGNS: [&str; 9] = ["!=", "!~", "<=", ">=", "==", "=", "~", "<", ">"];
        let found = text.char_indices().skip(1).find_map(|(at, _)| {
            SIGNS.iter().find_map(|&sign| Some((&text[..at], sign, text[at..].strip_prefix(sign)?)))
        });
        let Some((field, sign, operand)) = found else {
            return Err(Error::Usage(format!(
                "--where {text:?} compares nothing; write FIELD=TEXT, or use !=, ~, !~, <, <=, > or >="
            )));
        };
        let operand = if field.ends_with(' ') { operand.trim_start() } else { operand };
        let compares = |holds| Bound::parse(operand, rules).map(|bound| Test::Compares(bound, holds));
        let test = match sign {
            "~" | "!~" => Test::Matches(Pattern::new(operand, "--where")?),
            "<" => compares(Ordering::is_lt)?,
            "<=" => compares(Ordering::is_le)?,
            ">" => compares(Ordering::is_gt)?,
            ">=" => compares(Ordering::is_ge)?,
            _ => Test::Equals(operand.into()),
        };
        Ok(Self { field: field.trim_end().into(), test, negated: sign.starts_with('!') })
    }

    /// Whether a record whose field is `cell` is kept. A missing value is neither below nor above.
    pub fn holds(&self, cell: &[u8], mark: Mark, clock: &mut Clock) -> std::result::Result<bool, Misread> {
        let passed = match &self.test {
            Test::Equals(text) => cell == text,
            Test::Matches(pattern) => pattern.is_match(cell),
            Test::Compares(bound, holds) => {
                let order = match bound {
                    Bound::Number(bound) => number::float(cell, mark)?.0.partial_cmp(bound),
                    Bound::Time(bound) => Some(clock.read(cell)?)
                        .filter(|&time| time != MISSING_TIME)
                        .map(|time| time.cmp(bound)),
                    Bound::Text(bound) => (!cell.is_empty()).then(|| cell.cmp(bound)),
                };
                order.is_some_and(holds)
            }
        };
        Ok(passed != self.negated)
    }
}
