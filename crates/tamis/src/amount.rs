//! Exact decimal numbers, whose sums do not depend on the order of their terms.

use std::fmt;

/// A decimal number with 18 places, from about -1.7e20 to 1.7e20.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Amount(i128);

impl Amount {
    /// How many decimal places an amount keeps.
    pub const PLACES: u32 = 18;
    /// Nothing.
    pub const ZERO: Self = Self(0);
    const ONE: i128 = 10i128.pow(Self::PLACES);

    /// The amount `units` x 10^-18.
    pub const fn from_units(units: i128) -> Self {
        Self(units)
    }

    /// The amount in units of 10^-18.
    pub const fn units(self) -> i128 {
        self.0
    }

    /// The nearest float.
    pub fn to_f64(self) -> f64 {
        (self.0 / Self::ONE) as f64 + (self.0 % Self::ONE) as f64 / Self::ONE as f64
    }
}

impl From<i64> for Amount {
    fn from(whole: i64) -> Self {
        Self(i128::from(whole) * Self::ONE)
    }
}

impl fmt::Display for Amount {
    /// Writes every digit, with no trailing zeros.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (size, one) = (self.0.unsigned_abs(), Self::ONE as u128);
        let sign = if self.0 < 0 { "-" } else { "" };
        let text = format!("{sign}{}.{:018}", size / one, size % one);
        f.pad(text.trim_end_matches('0').trim_end_matches('.'))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn prints_without_trailing_zeros() {
        let text = |units| Amount::from_units(units).to_string();
        assert_eq!(text(0), "0");
        assert_eq!(Amount::from(1200).to_string(), "1200");
        assert_eq!(text(-250_000_000_000_000_000), "-0.25");
        assert_eq!(text(1), "0.000000000000000001");
    }
}
