//! What PIE and DISPERSE have in common: a size agreed beforehand, keys of one word, and cells that
//! each hold a print of a key and a share of it.

pub mod chance;
mod group;
mod keys;
mod packed;
#[cfg(test)]
mod tests;

pub use self::group::{Entry, PROOF, Rebuilder};
pub use self::keys::{Keys, Word, capacity, over_capacity};
pub use self::packed::Packed;
use super::Terms;
use super::code::Code;
use crate::format::{Decoder, Encoder};
use crate::{Error, Result};

/// The sizes in a [`PieShare`](super::PieShare) or a [`DisperseShare`](super::DisperseShare), for
/// those who would choose them. They must be the same in all parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Layout {
    /// The cells of PIE, or the buckets of DISPERSE: the papers' `m`.
    pub places: usize,
    /// The bits of the code for each key: `r`.
    pub share_bits: u32,
    /// The bits of a key's print: `p`. With those of the code they are at most 63.
    pub print_bits: u32,
    /// In how many orders the shares under one print are tried, up to 256. With 1 it is the papers'
    /// plain decoder, which takes them all and gives up at a contradiction.
    pub trials: u32,
}

impl Layout {
    pub(super) fn check(self, terms: &Terms) -> Result<Self> {
        let is_sound = (1..=1 << 36).contains(&(self.places as u64))
            && (1..=24).contains(&self.print_bits)
            && (1..=63 - self.print_bits).contains(&self.share_bits)
            && (1..=256).contains(&self.trials);
        if !is_sound || self.needed() > terms.min {
            return Err(Error::Invalid(format!("{self:?} cannot serve keys in {} parts", terms.min)));
        }
        Ok(self)
    }

    pub(super) fn check_same(self, other: Self) -> Result<()> {
        if self != other {
            return Err(Error::Mismatch(format!("their layouts differ ({self:?} and {other:?})")));
        }
        Ok(())
    }

    /// The fewest shares that prove a key.
    pub(super) fn needed(self) -> u32 {
        PROOF.div_ceil(self.share_bits)
    }

    /// The chance that another key has the same share.
    pub(super) fn echo(self) -> f64 {
        chance::power(0.5, self.share_bits)
    }

    pub(super) fn code(self, terms: &Terms) -> Code {
        Code::new(terms.index(), 1, self.share_bits)
    }

    /// A print and a share as one number.
    pub(super) fn join(self, print: u64, share: u64) -> u64 {
        print << self.share_bits | share
    }

    /// The entry of `part` that [`join`](Self::join) made `cell` from. Higher bits are ignored.
    pub(super) fn split(self, part: u32, cell: u64) -> Entry {
        let low = |word: u64, bits: u32| word & ((1 << bits) - 1);
        Entry {
            print: low(cell >> self.share_bits, self.print_bits),
            part,
            share: low(cell, self.share_bits),
        }
    }

    pub(super) fn encode(self, terms: &Terms) -> Encoder {
        let mut head = terms.encode();
        head.size(self.places).number(self.share_bits).number(self.print_bits).number(self.trials);
        head
    }

    pub(super) fn decode(from: &mut Decoder, terms: &Terms) -> Result<Self> {
        let (places, share_bits) = (from.number()?, from.number()?);
        let layout = Self { places, share_bits, print_bits: from.number()?, trials: from.number()? };
        capacity(terms).and(layout.check(terms)).map_err(|error| Error::Damaged(error.to_string()))
    }
}
