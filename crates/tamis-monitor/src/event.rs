//! What happens at a site, and its shortest form on the wire.

use tamis::format::{Decoder, Encoder};
use tamis::{Error, Result};

use crate::function::Count;

/// What a record has that some function may want.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Event<'a> {
    /// The hash of its key, by a [`Hashing`](tamis::Hashing) that all sites share.
    pub hash: u64,
    /// The key itself, which only top keys need.
    pub key: &'a [u8],
    /// Its value in millionths, so that adding and removing leaves no residue.
    pub value: i64,
    /// Whether it passes the first and the second test, such as being an error.
    pub tests: [bool; 2],
}

impl<'a> Event<'a> {
    /// How many units of [`value`](Self::value) make one.
    pub const UNIT: f64 = 1e6;

    /// An event with this key.
    #[inline]
    pub fn keyed(key: &'a [u8], hashing: &tamis::Hashing) -> Self {
        Self { hash: hashing.hash(key), key, ..Self::default() }
    }

    /// The same with `value`, rounded to millionths. NaN and sizes from 9e12 on are refused, and so is a
    /// value that would vanish, unless it is below 1e-12, as the residue of float arithmetic is.
    #[inline]
    pub fn with_value(self, value: f64) -> Result<Self> {
        if (1e-12..5e-7).contains(&value.abs()) {
            return Err(Error::Invalid(format!(
                "monitored values are kept in millionths, and {value:e} needs a smaller unit"
            )));
        }
        match value.abs() < 9e12 {
            true => Ok(Self { value: (value * Self::UNIT + 0.5f64.copysign(value)) as i64, ..self }),
            false => Err(Error::Invalid(format!(
                "a monitored value must be between -9e12 and 9e12, not {value:e}"
            ))),
        }
    }

    /// The same with the results of its tests.
    #[inline]
    pub fn with_tests(self, tests: [bool; 2]) -> Self {
        Self { tests, ..self }
    }
}

/// An event cut down to what one function needs. Small numbers take few bytes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Update {
    /// A bucket, a short hash or the results of tests.
    pub key: u64,
    /// The event's value, or zero.
    pub value: i64,
}

/// An update that is being added or removed.
pub(crate) struct Change<'a> {
    pub update: Update,
    /// -1 for a removal.
    pub sign: i64,
    pub key: &'a [u8],
    /// What it adds to a function's vector, with the sign.
    pub cells: &'a [(usize, Count)],
}

impl Update {
    /// The key with two flags, and the value without up to seven zeros at its end.
    #[inline]
    fn numbers(self, sign: i64) -> (u128, Option<i128>) {
        let value = (self.value != 0).then(|| {
            let strip = |(digits, zeros): (i64, i128), (power, count)| match digits % power {
                0 => (digits / power, zeros + count),
                _ => (digits, zeros),
            };
            let (digits, zeros) = strip(strip(strip((self.value, 0), (10_000, 4)), (100, 2)), (10, 1));
            i128::from(digits) << 3 | zeros
        });
        (u128::from(self.key) << 2 | u128::from(value.is_some()) << 1 | u128::from(sign < 0), value)
    }

    /// The bytes that [`write`](Self::write) takes.
    #[inline]
    pub(crate) fn size(self) -> u64 {
        let bytes = |number: u128| u64::from((number | 1).ilog2() / 7 + 1);
        let (head, value) = self.numbers(1);
        bytes(head) + value.map_or(0, |value| bytes((value << 1 ^ value >> 127) as u128))
    }

    /// `sign` is -1 for a removal.
    pub(crate) fn write(self, sign: i64, to: &mut Encoder) {
        let (head, value) = self.numbers(sign);
        value.into_iter().fold(to.number(head), Encoder::signed);
    }

    pub(crate) fn read(from: &mut Decoder) -> Result<(Self, i64)> {
        let head: u128 = from.number()?;
        let value: i128 = if head & 2 == 0 { 0 } else { from.signed()? };
        let value = ((value >> 3) as i64).wrapping_mul(10i64.pow(value as u32 & 7));
        Ok((Self { key: (head >> 2) as u64, value }, 1 - 2 * (head & 1) as i64))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_update_takes_the_bytes_that_it_is_charged() {
        let values = [0, 1, -1, 50_000_000, -1_230_000, 10i64.pow(18), i64::MIN, i64::MAX];
        for (key, value) in [0, 31, 32, u64::MAX].into_iter().flat_map(|key| values.map(|value| (key, value)))
        {
            let (update, mut to) = (Update { key, value }, Encoder::default());
            update.write(-1, &mut to);
            let bytes = to.finish();
            assert_eq!(bytes.len() as u64, update.size());
            assert_eq!(Update::read(&mut Decoder::new(&bytes)).unwrap(), (update, -1));
        }
        assert!(
            [f64::NAN, f64::INFINITY, -1e13, 4e-7]
                .iter()
                .all(|&value| Event::default().with_value(value).is_err())
        );
    }
}
