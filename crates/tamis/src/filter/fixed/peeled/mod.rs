//! The fuse filter and the xor filter: a key's tag is the XOR of three cells.

mod build;
mod layout;
mod shards;
mod solver;
mod table;

use fearless_simd::dispatch;

use self::layout::{Fuse, Layout, Shard, Xor};
use self::table::Table;
use super::{Outline, cannot_merge, tag_bits};
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::{Filter, Static};
use crate::format::{Reader, Tag, Writer};
use crate::{Facts, Hashing, Key, Result, Summary, simd};

const HEAD: Tag = *b"head";
const CELLS: Tag = *b"cell";

/// The static filter with the fastest look-ups. A large one takes 12.5% more bits than its tags.
///
/// ```
/// use tamis::filter::FuseFilter;
/// use tamis::prelude::*;
///
/// let blocked = FuseFilter::from_keys(&["a.example", "b.example", "a.example"], 0.001)?;
/// assert!(blocked.contains("b.example"));
/// assert_eq!(blocked.len(), 2);
/// # Ok::<(), tamis::Error>(())
/// ```
pub type FuseFilter = Peeled<Fuse>;

/// The forerunner of [`FuseFilter`]. It takes 23% more bits than its tags, which is less than a fuse
/// filter takes below about 20,000 keys.
pub type XorFilter = Peeled<Xor>;

/// What [`FuseFilter`] and [`XorFilter`] are made of.
#[derive(Clone, Debug)]
pub struct Peeled<L> {
    table: Table<L>,
    outline: Outline,
    hashing: Hashing,
}

impl<L: Layout> Peeled<L> {
    fn build(hashes: &mut [u64], bits: u32, hashing: Hashing) -> Result<Self> {
        let (table, keys) = build::build(hashes, bits)?;
        Ok(Self { table, outline: Outline { keys: keys as u64, bits }, hashing })
    }

    /// How many different keys it holds.
    pub fn len(&self) -> u64 {
        self.outline.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.outline.keys == 0
    }
}

impl<L: Layout> Filter for Peeled<L> {
    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        self.table.contains(hash)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        dispatch!(simd::level(), _ => self.table.contains_all(hashes, found));
    }

    fn memory(&self) -> usize {
        self.table.bytes().len() + size_of_val(self.table.shards())
    }

    fn fpr(&self) -> f64 {
        self.outline.fpr()
    }
}

impl<L: Layout> Static for Peeled<L> {
    fn from_hashes(mut hashes: Vec<u64>, fpr: f64, hashing: Hashing) -> Result<Self> {
        Self::build(&mut hashes, tag_bits(fpr)?, hashing)
    }

    fn from_keys<K: Key>(keys: &[K], fpr: f64) -> Result<Self> {
        // A buffer is on huge pages, where a vector's page faults would take a tenth of the build.
        let (bits, hashing, mut hashes) =
            (tag_bits(fpr)?, Hashing::default(), Buffer::try_zeroed(keys.len())?);
        hashing.hash_many(keys, &mut hashes);
        Self::build(&mut hashes, bits, hashing)
    }
}

impl<L: Layout> Summary for Peeled<L> {
    const KIND: &'static str = L::KIND;

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        self.outline.facts(self.memory())
    }

    /// Always fails: a static filter is built from all its keys at once.
    fn merge(&mut self, _: &Self) -> Result<()> {
        Err(cannot_merge(L::KIND))
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = self.outline.encode();
        head.size(self.table.shards().len());
        for shard in self.table.shards() {
            head.word(shard.seed).size(shard.segment).size(shard.span);
        }
        file.section(HEAD, head.finish());
        file.section(CELLS, self.table.bytes());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let mut start = 0usize;
        let (outline, shards) = file.decode(HEAD, |from| {
            let outline = Outline::decode(from)?;
            let shards = (0..from.count()?).map(|_| {
                let shard =
                    Shard { seed: from.word()?, start, segment: from.number()?, span: from.number()? };
                start = start.saturating_add(shard.cells());
                Ok(shard)
            });
            Ok((outline, shards.collect::<Result<Vec<_>>>()?))
        })?;
        check(
            outline.keys <= start as u64 && (outline.keys == 0) == shards.is_empty(),
            "its counts disagree",
        )?;
        let table = Table::new(shards, file.take(CELLS)?, outline.bits)?;
        Ok(Self { table, outline, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }
}
