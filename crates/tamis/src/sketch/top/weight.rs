//! The two things that keys are ranked by: whole counts and decimal sums.

use std::fmt::{Debug, Display};

use bytemuck::Pod;

use crate::error::check;
use crate::format::Decoder;
use crate::{Amount, Result};

/// What a [`Top`](super::Top) adds up: `u64` or [`Amount`].
pub trait Weight: Copy + Ord + Default + Debug + Display + Send + Sync + 'static {
    #[doc(hidden)]
    const KIND: &'static str;
    /// The most units that the sizes of all weights may add up to. It leaves two bits spare, so
    /// no sum of bounds overflows and a flag fits beside a weight.
    #[doc(hidden)]
    const LIMIT: i128;
    /// A form that tables can hold.
    #[doc(hidden)]
    type Raw: Pod + Debug + Send + Sync;

    #[doc(hidden)]
    fn units(self) -> i128;
    #[doc(hidden)]
    fn from_units(units: i128) -> Self;
    #[doc(hidden)]
    fn raw(self) -> Self::Raw;
    #[doc(hidden)]
    fn from_raw(raw: Self::Raw) -> Self;

    /// The same number as an [`Amount`].
    fn amount(self) -> Amount;

    #[doc(hidden)]
    #[inline(always)]
    fn plus(self, other: Self) -> Self {
        Self::from_units(self.units() + other.units())
    }

    /// Reads a weight that must lie between zero and this one.
    #[doc(hidden)]
    fn read_part(self, from: &mut Decoder) -> Result<Self> {
        let units = from.signed()?;
        check((0..=self.units()).contains(&units), "a count is larger than the total")?;
        Ok(Self::from_units(units))
    }
}

impl Weight for u64 {
    const KIND: &'static str = "top";
    const LIMIT: i128 = 1 << 62;
    type Raw = u64;

    #[inline(always)]
    fn units(self) -> i128 {
        self.into()
    }

    #[inline(always)]
    fn from_units(units: i128) -> Self {
        units as u64
    }

    #[inline(always)]
    fn raw(self) -> u64 {
        self
    }

    #[inline(always)]
    fn from_raw(raw: u64) -> Self {
        raw
    }

    fn amount(self) -> Amount {
        Amount::from(self as i64)
    }
}

impl Weight for Amount {
    const KIND: &'static str = "weighted-top";
    const LIMIT: i128 = 1 << 125;
    type Raw = [u64; 2];

    #[inline(always)]
    fn units(self) -> i128 {
        Amount::units(self)
    }

    #[inline(always)]
    fn from_units(units: i128) -> Self {
        Amount::from_units(units)
    }

    #[inline(always)]
    fn raw(self) -> [u64; 2] {
        bytemuck::cast(self.units())
    }

    #[inline(always)]
    fn from_raw(raw: [u64; 2]) -> Self {
        Amount::from_units(bytemuck::cast(raw))
    }

    fn amount(self) -> Amount {
        self
    }
}
