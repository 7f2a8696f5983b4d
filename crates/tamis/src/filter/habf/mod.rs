//! The hash adaptive Bloom filter (Xie et al., ICDE 2021) and its fast variant.
//!
//! It is a Bloom filter in which a few keys have swapped one hash function for another, so that a bit
//! on which a key of the no list depended could be cleared. A small table, the *expressor*, records
//! the functions of those keys. A query tries the usual functions, and then those that the table names.

mod builder;
mod expressor;
mod repair;
mod shape;
mod sort;
mod tables;
mod visitors;

pub use self::builder::{FastHabfBuilder, HabfBuilder};
use self::expressor::Expressor;
use self::shape::FUNCTIONS;
pub(super) use self::sort::sort_by_hash;
use self::tables::{Bits, Tables};
use super::fixed::cannot_merge;
use super::{Filter, Static, yes_list};
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Facts, Hashing, Result, Summary};

const HEAD: Tag = *b"head";
const BITS: Tag = *b"bits";
const CELLS: Tag = *b"cell";

/// A static Bloom filter that matches every key of its yes list, and few of its no list, least of all
/// the costly ones. In return it matches more keys of neither list than a plain one of its size.
///
/// ```
/// use tamis::filter::{HabfBuilder, HabfFilter, YesList};
/// use tamis::prelude::*;
///
/// let (yes, no) = (Vec::from_iter(0..10_000), Vec::from_iter(10_000..20_000));
/// let mut builder = HabfBuilder::with_bits_per_key(YesList::from_keys(&yes), 8.0)?;
/// builder.exclude_many(&no, None)?;
/// let filter: HabfFilter = builder.finish()?;
/// assert!(filter.contains(42) && filter.listed_fpr() < filter.fpr() / 10.0);
/// # Ok::<(), tamis::Error>(())
/// ```
pub type HabfFilter = Habf<false>;

/// A [`HabfFilter`] that is built sooner, and matches a few times as many keys of its no list.
pub type FastHabfFilter = Habf<true>;

/// What [`HabfFilter`] and [`FastHabfFilter`] are made of.
#[derive(Clone, Debug)]
pub struct Habf<const FAST: bool> {
    tables: Tables<FAST>,
    keys: u64,
    no_keys: u64,
    fpr: f64,
    listed_fpr: f64,
    weighted_fpr: f64,
    hashing: Hashing,
}

impl<const FAST: bool> Habf<FAST> {
    /// The share of the different keys of its no list that it matches.
    pub fn listed_fpr(&self) -> f64 {
        self.listed_fpr
    }

    /// The cost of those keys, as a share of the cost of the whole no list.
    pub fn weighted_fpr(&self) -> f64 {
        self.weighted_fpr
    }
}

impl<const FAST: bool> Filter for Habf<FAST> {
    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        self.tables.contains(hash)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        self.tables.contains_all(hashes, found);
    }

    fn memory(&self) -> usize {
        self.tables.bits.0.len() + self.tables.expressor.bytes().len()
    }

    /// The rate for keys of neither list.
    fn fpr(&self) -> f64 {
        self.fpr
    }
}

impl<const FAST: bool> Static for Habf<FAST> {
    /// With an empty no list, which makes it a plain Bloom filter.
    fn from_hashes(mut hashes: Vec<u64>, fpr: f64, hashing: Hashing) -> Result<Self> {
        let size = shape::Size::rate(fpr)?;
        sort_by_hash(&mut hashes, |&hash| hash);
        hashes.dedup();
        builder::build(&hashes, &repair::NoList::default(), size, hashing)
    }
}

impl<const FAST: bool> Summary for Habf<FAST> {
    const KIND: &'static str = if FAST { "fast-habf" } else { "habf" };

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        yes_list::facts(self, self.keys, self.no_keys, [self.listed_fpr, self.weighted_fpr])
    }

    /// Always fails: a union would undo the repairs.
    fn merge(&mut self, _: &Self) -> Result<()> {
        Err(cannot_merge(Self::KIND))
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        head.size(self.tables.functions).number(self.keys).number(self.no_keys);
        head.word(self.fpr.to_bits()).word(self.listed_fpr.to_bits()).word(self.weighted_fpr.to_bits());
        file.section(HEAD, head.finish());
        file.section(BITS, &*self.tables.bits.0);
        file.section(CELLS, self.tables.expressor.bytes());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (functions, keys, no_keys, rates) = file.decode(HEAD, |from| {
            let (functions, keys, no_keys) = (from.number()?, from.number()?, from.number()?);
            Ok((functions, keys, no_keys, [from.word()?, from.word()?, from.word()?].map(f64::from_bits)))
        })?;
        check(FUNCTIONS.contains(&functions), "its number of hash functions is out of range")?;
        check(rates.iter().all(|rate| (0.0..=1.0).contains(rate)), "a rate is out of range")?;
        let (bits, expressor) = (Bits(file.take(BITS)?), Expressor::over(file.take(CELLS)?)?);
        check(!bits.0.is_empty(), "it has no bits")?;
        let (tables, [fpr, listed_fpr, weighted_fpr]) = (Tables { bits, expressor, functions }, rates);
        Ok(Self { tables, keys, no_keys, fpr, listed_fpr, weighted_fpr, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }
}

#[cfg(test)]
mod tests;
