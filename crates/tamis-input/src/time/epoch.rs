//! Times that are counts from 1970.

use crate::MISSING_AMOUNT;
use crate::number::{self, Mark};
use crate::vector::{above_nine, eight_digits, repeated, word};

/// Reads the usual form: ten digits of seconds, then a fraction or three, six or nine more digits.
///
/// The first eight digits change every 100 seconds, so their value is kept.
pub(super) struct Recent {
    front: u64,
    seconds: i64,
}

impl Recent {
    pub const fn new() -> Self {
        Self { front: u64::from_le_bytes(*b"10000000"), seconds: 1_000_000_000 }
    }

    /// The time in `text`, if it has that form.
    #[inline(always)]
    pub fn read(&mut self, text: &[u8]) -> Option<i64> {
        let (seconds, rest) = text.split_first_chunk::<10>()?;
        let front = word(seconds)?;
        if front != self.front {
            let digits = front ^ repeated(b'0');
            if above_nine(digits) != 0 || digits as u8 == 0 {
                return None;
            }
            *self = Self { front, seconds: 100 * i64::from(eight_digits(digits)) };
        }
        let [tens, ones] = [seconds[8], seconds[9]].map(|digit| i64::from(digit ^ b'0'));
        let is_fraction = |digits: &[u8]| digits.iter().all(u8::is_ascii_digit);
        let is_whole = match rest {
            [] => true,
            [b'.', digits @ ..] => is_fraction(digits),
            digits => matches!(digits.len(), 3 | 6 | 9) && is_fraction(digits),
        };
        (is_whole && tens < 10 && ones < 10).then_some(self.seconds + 10 * tens + ones)
    }
}

/// Any count from the epoch. Its size tells the unit: 10^11 seconds would be the year 5138.
pub(super) fn read(text: &[u8]) -> Option<i64> {
    let is_numeral = |byte: &u8| byte.is_ascii_digit() || b"+-.,eE".contains(byte);
    if !text.iter().all(is_numeral) || text.iter().filter(|&&byte| byte == b'.').count() > 1 {
        return None;
    }
    let mark = if text.contains(&b',') { Mark::Comma } else { Mark::Point };
    let units = number::amount(text, mark).ok().filter(|&amount| amount != MISSING_AMOUNT)?.units();
    let mut seconds = (0..4).map(|step| units.div_euclid(10i128.pow(18 + 3 * step)));
    seconds.find(|seconds| seconds.abs() < 10i128.pow(11)).map(|seconds| seconds as i64)
}
