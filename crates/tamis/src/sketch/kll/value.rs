//! The types whose values a KLL sketch sorts.

use std::fmt::Debug;

use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::sketch::order;
use crate::{Fact, Result};

/// A type that [`Kll`](super::Kll) takes: `f64`, or `String` in the order of its bytes.
pub trait KllValue: Sealed {}

impl KllValue for f64 {}
impl KllValue for String {}

pub trait Sealed: Clone + Debug + Send + Sync + 'static {
    const KIND: &'static str;
    /// The form in which it is kept and compared.
    type Stored: Ord + Clone + Default + Debug + Send + Sync;

    fn store(&self) -> Self::Stored;
    fn restore(stored: &Self::Stored) -> Self;
    /// The least and the greatest of one or more values, unless one cannot be sorted.
    fn ends(values: &[Self]) -> Result<[Self::Stored; 2]>;
    fn heap_bytes(stored: &[Self::Stored]) -> usize;
    fn fact(stored: &Self::Stored) -> Fact;
    fn encode(stored: &Self::Stored, to: &mut Encoder);
    fn decode(from: &mut Decoder) -> Result<Self::Stored>;
}

impl Sealed for f64 {
    const KIND: &'static str = "kll";
    type Stored = i64;

    #[inline(always)]
    fn store(&self) -> i64 {
        order::to_integer(*self)
    }

    fn restore(stored: &i64) -> Self {
        order::to_float(*stored)
    }

    #[inline(always)]
    fn ends(values: &[Self]) -> Result<[i64; 2]> {
        Ok(order::widen(order::NO_ENDS, values)?.map(order::to_integer))
    }

    fn heap_bytes(_: &[i64]) -> usize {
        0
    }

    fn fact(stored: &i64) -> Fact {
        Fact::Number(Self::restore(stored))
    }

    fn encode(stored: &i64, to: &mut Encoder) {
        to.word(Self::restore(stored).to_bits());
    }

    fn decode(from: &mut Decoder) -> Result<i64> {
        let value = f64::from_bits(from.word()?);
        check(!value.is_nan(), "a value is NaN").map(|()| value.store())
    }
}

impl Sealed for String {
    const KIND: &'static str = "kll-strings";
    /// With its first eight bytes as a number, which settles most comparisons without following a pointer.
    type Stored = (u64, Self);

    fn store(&self) -> (u64, Self) {
        (start_of(self), self.clone())
    }

    fn restore(stored: &(u64, Self)) -> Self {
        stored.1.clone()
    }

    fn ends(values: &[Self]) -> Result<[(u64, Self); 2]> {
        let keyed = values.iter().map(|value| (start_of(value), value));
        let first = (start_of(&values[0]), &values[0]);
        let ends = keyed.fold([first; 2], |[min, max], value| [min.min(value), max.max(value)]);
        Ok(ends.map(|(_, end)| end.store()))
    }

    fn heap_bytes(stored: &[(u64, Self)]) -> usize {
        stored.iter().map(|(_, text)| text.capacity()).sum()
    }

    fn fact(stored: &(u64, Self)) -> Fact {
        Fact::Text(stored.1.clone())
    }

    fn encode(stored: &(u64, Self), to: &mut Encoder) {
        to.bytes(stored.1.as_bytes());
    }

    fn decode(from: &mut Decoder) -> Result<(u64, Self)> {
        from.text().map(|text| (start_of(text), text.into()))
    }
}

/// The first eight bytes, filled up with zeros. Texts whose starts differ are in the order of those.
#[inline(always)]
fn start_of(text: &str) -> u64 {
    let short = || std::array::from_fn(|at| text.as_bytes().get(at).copied().unwrap_or(0));
    u64::from_be_bytes(text.as_bytes().first_chunk().copied().unwrap_or_else(short))
}
