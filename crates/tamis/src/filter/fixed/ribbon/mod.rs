//! The bumped ribbon filter: a key's tag is the XOR of some of 64 neighbouring rows.
//!
//! A layer has fewer rows than keys, so almost none is wasted. The keys that do not fit are *bumped*
//! to the next layer, and two bits for each bucket say which they are. From Dillinger,
//! Hübschle-Schneider, Sanders and Walzer, "Fast Succinct Retrieval and Approximate Membership using
//! Ribbon".

mod build;
mod layer;
mod tables;

use fearless_simd::dispatch;

pub(super) use self::build::solve;
pub(super) use self::tables::{Sections, Tables};
use super::{Outline, cannot_merge, sort_distinct, tag_bits};
use crate::error::check;
use crate::filter::{Filter, Static};
use crate::format::{Decoder, Reader, Tag, Writer};
use crate::{Facts, Hashing, Result, Summary, simd};

const HEAD: Tag = *b"head";
const SECTIONS: Sections = [*b"bump", *b"rows"];

/// The smallest filter: a large one takes under 1% more bits than its tags, from 4 bits up.
///
/// ```
/// use tamis::filter::RibbonFilter;
/// use tamis::prelude::*;
///
/// let keys: Vec<u64> = (0..100_000).collect();
/// let filter = RibbonFilter::from_keys(&keys, 1.0 / 256.0)?;
/// assert!(filter.contains(99_999));
/// assert!(filter.memory() < 101_000);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RibbonFilter {
    tables: Tables,
    outline: Outline,
    hashing: Hashing,
}

impl RibbonFilter {
    /// How many different keys it holds.
    pub fn len(&self) -> u64 {
        self.outline.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.outline.keys == 0
    }
}

impl Filter for RibbonFilter {
    fn contains_hash(&self, hash: u64) -> bool {
        dispatch!(simd::level(), simd => self.tables.contains(simd, hash))
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        self.tables.answer(hashes, found);
    }

    fn memory(&self) -> usize {
        self.tables.memory()
    }

    fn fpr(&self) -> f64 {
        self.outline.fpr()
    }
}

impl Static for RibbonFilter {
    fn from_hashes(mut hashes: Vec<u64>, fpr: f64, hashing: Hashing) -> Result<Self> {
        let bits = tag_bits(fpr)?;
        let keys = sort_distinct(&mut hashes);
        hashes.truncate(keys);
        let outline = Outline { keys: keys as u64, bits };
        Ok(Self { tables: solve(hashes, bits)?, outline, hashing })
    }
}

impl Summary for RibbonFilter {
    const KIND: &'static str = "ribbon";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        self.outline.facts(self.memory())
    }

    /// Always fails: a static filter is built from all its keys at once.
    fn merge(&mut self, _: &Self) -> Result<()> {
        Err(cannot_merge(Self::KIND))
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = self.outline.encode();
        self.tables.encode(&mut head);
        file.section(HEAD, head.finish());
        self.tables.write(file, SECTIONS);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let head = file.take::<u8>(HEAD)?;
        let mut head = Decoder::new(&head);
        let outline = Outline::decode(&mut head)?;
        let tables = Tables::read(&mut head, file, SECTIONS, outline.bits)?;
        head.finish()?;
        check((outline.keys == 0) == tables.is_empty(), "its counts disagree")?;
        Ok(Self { tables, outline, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }
}
