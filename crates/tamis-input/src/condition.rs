//! The tests of `--where` and `--if`.

use std::cmp::Ordering;

use tamis::simd::Level;

use crate::number::{self, Mark};
use crate::pattern::Pattern;
use crate::records::{Cells, Misread, Misreads};
use crate::time::{Clock, TimeRules};
use crate::vector::word;
use crate::{Error, MISSING_TIME, Result};

/// One `FIELD=TEXT` or the like.
#[derive(Clone)]
pub(crate) struct Condition {
    pub field: String,
    test: Test,
    /// Whether a record is kept when the test fails.
    negated: bool,
    /// Scratch space, which is why each thread takes a clone.
    passed: Vec<bool>,
    values: (Vec<f64>, Vec<i64>),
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
    fn parse(text: &str, flag: &str, rules: &TimeRules) -> Result<Self> {
        let bytes = text.as_bytes();
        if let Some(value) = number::float(bytes, Mark::Point).ok().filter(|value| !value.0.is_nan()) {
            return Ok(Self::Number(value.0));
        }
        let unaided = TimeRules::new(rules.zone.clone(), None)?;
        match Clock::plain(rules).read(bytes).or_else(|_| Clock::plain(&unaided).read(bytes)) {
            Ok(time) if time != MISSING_TIME => Ok(Self::Time(time)),
            Err(Misread::DayOrMonth) => Err(Error::Usage(format!(
                "{flag}: day and month could be swapped in {text:?}; put the year first"
            ))),
            _ => Ok(Self::Text(bytes.into())),
        }
    }
}

impl Condition {
    /// The field, the sign and the operand.
    pub fn split(text: &str) -> Option<(&str, &str, &str)> {
        const SIGNS: [&str; 9] = ["!=", "!~", "<=", ">=", "==", "=", "~", "<", ">"];
        text.char_indices().skip(1).find_map(|(at, _)| {
            SIGNS.iter().find_map(|&sign| Some((&text[..at], sign, text[at..].strip_prefix(sign)?)))
        })
    }

    pub fn parse(text: &str, flag: &str, rules: &TimeRules) -> Result<Self> {
        let Some((field, sign, operand)) = Self::split(text) else {
            return Err(Error::Usage(format!(
                "{flag} {text:?} compares nothing; write FIELD=TEXT, or use !=, ~, !~, <, <=, > or >="
            )));
        };
        let operand = if field.ends_with(' ') { operand.trim_start() } else { operand };
        let compares = |holds| Bound::parse(operand, flag, rules).map(|bound| Test::Compares(bound, holds));
        let test = match sign {
            "~" | "!~" => Test::Matches(Pattern::new(operand, flag)?),
            "<" => compares(Ordering::is_lt)?,
            "<=" => compares(Ordering::is_le)?,
            ">" => compares(Ordering::is_gt)?,
            ">=" => compares(Ordering::is_ge)?,
            _ => Test::Equals(operand.into()),
        };
        Ok(Self {
            field: field.trim_end().into(),
            test,
            negated: sign.starts_with('!'),
            passed: Vec::new(),
            values: Default::default(),
        })
    }

    /// Whether each of `cells` passes. A missing value is neither below nor above; a misread one passes.
    pub fn test(
        &mut self,
        level: Level,
        cells: Cells,
        mark: Mark,
        clock: &mut Clock,
        misreads: &mut Misreads,
    ) -> &[bool] {
        let Self { passed, values, negated, .. } = self;
        let texts = cells.spans.iter().map(|span| span.of(cells.text));
        passed.clear();
        match &self.test {
            Test::Equals(text) if text.len() <= 8 => {
                let mask = u64::MAX.checked_shr(64 - 8 * text.len() as u32).unwrap_or(0);
                let wanted = text.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte));
                passed.extend(cells.spans.iter().map(|span| {
                    let start = word(&cells.text[span.start as usize..]).map(|start| start & mask);
                    ((span.len() == text.len()) & (start == Some(wanted))) != *negated
                }));
            }
            Test::Equals(text) => passed.extend(texts.map(|cell| (cell == text) != *negated)),
            Test::Matches(pattern) => passed.extend(texts.map(|cell| pattern.is_match(cell) != *negated)),
            Test::Compares(Bound::Text(bound), holds) => {
                passed.extend(texts.map(|cell| !cell.is_empty() && holds(cell.cmp(bound))));
            }
            Test::Compares(Bound::Number(bound), holds) => {
                number::column::floats(level, cells, mark, &mut values.0, misreads);
                passed.extend(values.0.iter().map(|value| value.partial_cmp(bound).is_some_and(holds)));
            }
            Test::Compares(Bound::Time(bound), holds) => {
                clock.read_all(cells, &mut values.1, misreads);
                passed.extend(values.1.iter().map(|&time| time != MISSING_TIME && holds(time.cmp(bound))));
            }
        }
        misreads.iter().for_each(|&(row, _)| passed[row] = true);
        passed
    }

    /// Whether the field is read as a number or a time.
    pub fn is_typed(&self) -> bool {
        matches!(self.test, Test::Compares(Bound::Number(_) | Bound::Time(_), _))
    }
}
