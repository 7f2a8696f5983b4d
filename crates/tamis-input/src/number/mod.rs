//! Decimal numbers as people and programs write them.

pub(crate) mod column;

use std::io::Write;

use tamis::Amount;

use crate::MISSING_AMOUNT;
use crate::records::Misread;

/// The decimal mark of a column. The other of point and comma groups thousands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    Point,
    Comma,
    /// Each number must show its own mark: `1,5` does, `1,500` and `1.500` do not.
    Unsettled,
    /// The same, except that `1.500` has a decimal point.
    LikelyPoint,
}

impl Mark {
    /// The mark of a column that starts with `cells`, in a table with `delimiter` or in a log.
    pub fn settle(cells: &[&[u8]], delimiter: Option<u8>) -> Self {
        let needs =
            |cell, mark, other| Decimal::parse(cell, mark).is_some() && Decimal::parse(cell, other).is_none();
        let points = cells.iter().any(|cell| cell.contains(&b'.') && needs(cell, b'.', b','));
        let may_need_comma =
            |cell: &[u8]| cell.contains(&b',') || cell.iter().filter(|&&byte| byte == b'.').count() > 1;
        let commas = cells.iter().any(|cell| may_need_comma(cell) && needs(cell, b',', b'.'));
        match (points, commas, delimiter) {
            (true, false, _) | (false, false, Some(b',')) => Self::Point,
            (false, true, Some(_)) => Self::Comma,
            (_, _, Some(b';')) => Self::Unsettled,
            _ => Self::LikelyPoint,
        }
    }

    /// The character that is a decimal mark beyond doubt, or one that no number holds.
    #[inline(always)]
    fn certain(self) -> u8 {
        match self {
            Self::Point | Self::LikelyPoint => b'.',
            Self::Comma => b',',
            Self::Unsettled => b'0',
        }
    }
}

/// Whether `text` stands for no value where a number or a time belongs.
pub fn is_missing(text: &[u8]) -> bool {
    const WORDS: [&str; 9] = ["", "-", "na", "n/a", "#n/a", "nan", "null", "none", "\\n"];
    WORDS.iter().any(|word| text.trim_ascii().eq_ignore_ascii_case(word.as_bytes()))
}

/// The number `digits` x 10^`exponent`. Digits past the 38th are dropped.
#[derive(Clone, Copy, PartialEq)]
struct Decimal {
    negative: bool,
    digits: u128,
    exponent: i32,
}

impl Decimal {
    fn read(text: &[u8], mark: Mark) -> Result<Option<Self>, Misread> {
        let (own, other) = if mark == Mark::Comma { (b',', b'.') } else { (b'.', b',') };
        let is_settled = matches!(mark, Mark::Point | Mark::Comma);
        let first = Self::parse(text, own);
        if first.is_some() && (is_settled || (mark == Mark::LikelyPoint && !text.contains(&b','))) {
            return Ok(first);
        }
        match (first, Self::parse(text, other)) {
            (None, None) if is_missing(text) => Ok(None),
            (None, None) => Err(Misread::Number),
            (None, Some(_)) if is_settled => Err(Misread::OtherMark),
            (Some(first), Some(second)) if first != second => Err(Misread::EitherMark),
            (first, second) => Ok(first.or(second)),
        }
    }

    /// Reads a sign, digits in groups or not, a fraction after `mark`, and an exponent.
    fn parse(text: &[u8], mark: u8) -> Option<Self> {
        let (negative, mut rest) = match text.trim_ascii() {
            [b'-', rest @ ..] | [0xe2, 0x88, 0x92, rest @ ..] => (true, rest),
            [b'+', rest @ ..] | rest => (false, rest),
        };
        let mut number = Self { negative, digits: 0, exponent: 0 };
        let mut count = number.take_digits(&mut rest, 0);
        if (1..=3).contains(&count) && number.digits > 0 {
            // Groups hold three digits; in India all but the last hold two.
            let mut last = 3;
            while let Some(after) = after_group_mark(rest, mark) {
                rest = after;
                last = number.take_digits(&mut rest, 0);
                if last != 3 && (last != 2 || mark != b'.') {
                    return None;
                }
            }
            if last != 3 {
                return None;
            }
        }
        if let Some(after) = rest.strip_prefix(&[mark]) {
            rest = after;
            count += number.take_digits(&mut rest, -1);
        }
        if let [b'e' | b'E', power @ ..] = rest {
            number.exponent += i32::from(str::from_utf8(power).ok()?.parse::<i16>().ok()?);
            rest = &[];
        }
        (count > 0 && rest.is_empty()).then_some(number)
    }

    /// Appends the digits that `rest` starts with, moving the exponent by `step` for each, and counts them.
    fn take_digits(&mut self, rest: &mut &[u8], step: i32) -> usize {
        let count = rest.iter().take_while(|byte| byte.is_ascii_digit()).count();
        for &digit in &rest[..count] {
            if self.digits < 10u128.pow(37) {
                self.digits = 10 * self.digits + u128::from(digit - b'0');
                self.exponent += step;
            } else {
                self.exponent += step + 1;
            }
        }
        *rest = &rest[count..];
        count
    }

    /// The nearest float, and whether that changed an integer.
    fn to_float(self) -> Result<(f64, bool), Misread> {
        let size = if self.digits < 1 << 53 && (-15..=0).contains(&self.exponent) {
            // Both are exact as floats, so the quotient is the nearest float.
            self.digits as f64 / POWERS[-self.exponent as usize] as f64
        } else {
            let mut text = [0; 64];
            let mut room = &mut text[..];
            write!(room, "{}e{}", self.digits, self.exponent).map_err(|_| Misread::Number)?;
            let len = 64 - room.len();
            let parsed = str::from_utf8(&text[..len]).ok().and_then(|text| text.parse::<f64>().ok());
            parsed.filter(|size| size.is_finite()).ok_or(Misread::Number)?
        };
        let rounded = self.exponent == 0 && size as u128 != self.digits;
        Ok((if self.negative { 0.0 - size } else { size }, rounded))
    }

    /// The amount, rounded half up at its last place.
    fn to_amount(self) -> Result<Amount, Misread> {
        let shift = self.exponent + Amount::PLACES as i32;
        let units = match 10u128.checked_pow(shift.unsigned_abs()) {
            _ if self.digits == 0 => Some(0),
            power if shift >= 0 => power.and_then(|power| self.digits.checked_mul(power)),
            power => Some(power.map_or(0, |power| (self.digits + power / 2) / power)),
        };
        let units = units.and_then(|units| i128::try_from(units).ok()).ok_or(Misread::TooLarge)?;
        Ok(Amount::from_units(if self.negative { -units } else { units }))
    }
}

/// What follows the thousands mark that `text` starts with: the other mark, an apostrophe or a space.
fn after_group_mark(text: &[u8], mark: u8) -> Option<&[u8]> {
    match text {
        [first @ (b'.' | b',' | b'\'' | b' '), rest @ ..] if *first != mark => Some(rest),
        [0xc2, 0xa0, rest @ ..] | [0xe2, 0x80, 0x89 | 0x99 | 0xaf, rest @ ..] => Some(rest),
        _ => None,
    }
}

const POWERS: [u64; 19] = {
    let (mut powers, mut at) = ([1; 19], 1);
    while at < powers.len() {
        powers[at] = 10 * powers[at - 1];
        at += 1;
    }
    powers
};

/// The float in `text`, NaN if it is missing, and whether an integer had to be rounded.
pub(crate) fn float(text: &[u8], mark: Mark) -> Result<(f64, bool), Misread> {
    Decimal::read(text, mark)?.map_or(Ok((f64::NAN, false)), Decimal::to_float)
}

/// The amount in `text`, or [`MISSING_AMOUNT`].
pub(crate) fn amount(text: &[u8], mark: Mark) -> Result<Amount, Misread> {
    Decimal::read(text, mark)?.map_or(Ok(MISSING_AMOUNT), Decimal::to_amount)
}
