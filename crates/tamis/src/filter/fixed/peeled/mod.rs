//! The fuse filter and the xor filter: a key's tag is the XOR of three cells.

mod build;
mod layout;
mod shards;
mod solver;

use std::marker::PhantomData;

use fearless_simd::dispatch;

use self::layout::{Fuse, Layout, Shard, Xor};
use super::{Outline, cannot_merge, is_tag, tag_bits};
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::{Filter, Static};
use crate::format::{Reader, Tag, Writer};
use crate::simd::{self, prefetch};
use crate::{Facts, Hashing, Result, Summary, batch};

const HEAD: Tag = *b"head";
const CELLS: Tag = *b"cell";
/// Bytes after the last cell, so that any cell can be read as a word.
const PADDING: usize = 8;
const MAX_SHARD_CELLS: usize = u32::MAX as usize;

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
    /// There is none if there is no key.
    shards: Vec<Shard>,
    /// The shard again, if it is the only one, has the plain seed, and its cells are bytes. A look-up
    /// then saves two multiplications.
    plain: Option<Shard>,
    cells: Buffer<u8>,
    outline: Outline,
    hashing: Hashing,
    layout: PhantomData<L>,
}

impl<L: Layout> Peeled<L> {
    fn new(shards: Vec<Shard>, cells: Buffer<u8>, outline: Outline, hashing: Hashing) -> Self {
        let plain = shards
            .first()
            .copied()
            .filter(|shard| shards.len() == 1 && shard.seed == Shard::PLAIN && outline.bits == 8);
        Self { shards, plain, cells, outline, hashing, layout: PhantomData }
    }

    /// How many different keys it holds.
    pub fn len(&self) -> u64 {
        self.outline.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.outline.keys == 0
    }

    #[inline(always)]
    fn answer_all(
        &self,
        hashes: &[u64],
        found: &mut [bool],
        bits: u32,
        cells_of: impl Fn(u64) -> [usize; 3],
    ) {
        let found = &mut found[..hashes.len()];
        batch::drive(
            &mut &self.cells[..],
            hashes.len(),
            #[inline(always)]
            |table, index| {
                let cells = cells_of(hashes[index]);
                for cell in cells {
                    prefetch(table.as_ptr().wrapping_add(cell * bits as usize / 8));
                }
                cells
            },
            #[inline(always)]
            |table, index, cells| found[index] = matches(table, cells, hashes[index], bits),
        );
    }
}

#[inline(always)]
fn cells_of<L: Layout>(shard: &Shard, hash: u64) -> [usize; 3] {
    let [a, b, c] = L::cells(shard, shard.remix(hash));
    [shard.start + a, shard.start + b, shard.start + c]
}

#[inline(always)]
fn matches(table: &[u8], [a, b, c]: [usize; 3], hash: u64, bits: u32) -> bool {
    if bits == 8 {
        return table[a] ^ table[b] ^ table[c] == hash as u8;
    }
    let read = |cell: usize| {
        let bit = cell * bits as usize;
        bytemuck::pod_read_unaligned::<u64>(&table[bit / 8..bit / 8 + 8]) >> (bit % 8)
    };
    is_tag(read(a) ^ read(b) ^ read(c), hash, bits)
}

impl<L: Layout> Filter for Peeled<L> {
    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        if let Some(shard) = &self.plain {
            return matches(&self.cells, L::cells(shard, hash), hash, 8);
        }
        let Some(shard) = self.shards.get(locate(hash, self.shards.len())) else { return false };
        matches(&self.cells, cells_of::<L>(shard, hash), hash, self.outline.bits)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        if self.shards.is_empty() {
            return found.fill(false);
        }
        let shards = &self.shards[..];
        let sharded = |hash| cells_of::<L>(&shards[locate(hash, shards.len())], hash);
        dispatch!(simd::level(), _ => match (self.plain, self.outline.bits) {
            (Some(shard), _) => self.answer_all(hashes, found, 8, |hash| L::cells(&shard, hash)),
            (None, 8) => self.answer_all(hashes, found, 8, sharded),
            (None, bits) => self.answer_all(hashes, found, bits, sharded),
        });
    }

    fn memory(&self) -> usize {
        self.cells.len() + size_of_val(&*self.shards)
    }

    fn fpr(&self) -> f64 {
        self.outline.fpr()
    }
}

impl<L: Layout> Static for Peeled<L> {
    fn from_hashes(mut hashes: Vec<u64>, fpr: f64, hashing: Hashing) -> Result<Self> {
        let bits = tag_bits(fpr)?;
        let (shards, cells) = build::build::<L>(&mut hashes, bits)?;
        let outline = Outline { keys: hashes.len() as u64, bits };
        Ok(Self::new(shards, cells, outline, hashing))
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
        head.size(self.shards.len());
        for shard in &self.shards {
            head.word(shard.seed).size(shard.segment).size(shard.cells() / shard.segment);
        }
        file.section(HEAD, head.finish());
        file.section(CELLS, &*self.cells);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let cells: Buffer<u8> = file.take(CELLS)?;
        let mut start = 0;
        let (outline, shards) = file.decode(HEAD, |from| {
            let outline = Outline::decode(from)?;
            let most = cells.len().saturating_mul(8) / outline.bits as usize;
            let shards = (0..from.count()?).map(|_| {
                let (seed, segment, segments): (_, usize, usize) =
                    (from.word()?, from.number()?, from.number()?);
                let fits = segment.checked_mul(segments).is_some_and(|len| len <= most - start);
                check(fits && L::allows(segment, segments), "the size of a shard is out of range")?;
                let shard = Shard { seed, start, segment, span: segment * (segments - 2) };
                start += shard.cells();
                Ok(shard)
            });
            Ok((outline, shards.collect::<Result<Vec<_>>>()?))
        })?;
        check(cells.len() == build::table_bytes(start, outline.bits), "its shards and its cells disagree")?;
        check(
            outline.keys <= start as u64 && (outline.keys == 0) == shards.is_empty(),
            "its counts disagree",
        )?;
        Ok(Self::new(shards, cells, outline, file.hashing()))
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }
}
