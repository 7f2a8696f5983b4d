//! The cells of all shards, and the look-up of a hash in them.

use std::marker::PhantomData;

use super::layout::{Layout, Shard};
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::fixed::is_tag;
use crate::simd::prefetch;
use crate::{Result, batch};

/// Bytes after the last cell, so that any cell can be read as a word.
const PADDING: usize = 8;

/// The bytes that hold `cells` cells of `bits` bits.
pub(super) fn table_bytes(cells: usize, bits: u32) -> usize {
    cells.saturating_mul(bits as usize).div_ceil(8) + PADDING
}

/// Every cell of every shard lies within `bytes`. [`Table::new`] checks that, and nothing changes after it.
#[derive(Clone, Debug)]
pub(super) struct Table<L> {
    /// There is none if there is no key.
    shards: Vec<Shard>,
    /// The shard again, if it is the only one, has the plain seed, and its cells are bytes. A look-up
    /// then saves two multiplications.
    plain: Option<Shard>,
    bytes: Buffer<u8>,
    bits: u32,
    layout: PhantomData<L>,
}

impl<L: Layout> Table<L> {
    /// Fails unless the shards have the form that `L` needs and fill `bytes` one after another.
    pub fn new(shards: Vec<Shard>, bytes: Buffer<u8>, bits: u32) -> Result<Self> {
        let (mut end, most) = (0, bytes.len().saturating_mul(8).min(usize::MAX / 64));
        for shard in &shards {
            let sizes =
                (1..=most).contains(&shard.segment) && shard.span <= most && shard.span % shard.segment == 0;
            let sound = sizes && L::allows(shard.segment, shard.span / shard.segment + 2);
            check(
                sound && shard.start == end && end + shard.cells() <= most,
                "the size of a shard is out of range",
            )?;
            end += shard.cells();
        }
        check(bytes.len() == table_bytes(end, bits), "its shards and its cells disagree")?;
        let plain = shards
            .first()
            .copied()
            .filter(|shard| shards.len() == 1 && bits == 8 && shard.seed == Shard::PLAIN);
        Ok(Self { shards, plain, bytes, bits, layout: PhantomData })
    }

    pub fn shards(&self) -> &[Shard] {
        &self.shards
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    #[inline(always)]
    pub fn contains(&self, hash: u64) -> bool {
        // SAFETY: these are the cells of one of its shards, which is there, and the width is its own.
        unsafe {
            match &self.plain {
                Some(shard) => self.matches((0, L::cells(shard, hash)), hash, 8),
                None => !self.shards.is_empty() && self.matches(self.place(hash), hash, self.bits),
            }
        }
    }

    /// Answers [`contains`](Self::contains) for each hash, with the cells fetched ahead.
    #[inline(always)]
    pub fn contains_all(&self, hashes: &[u64], found: &mut [bool]) {
        if self.shards.is_empty() {
            return found.fill(false);
        }
        // SAFETY: there is a shard, each closure gives the cells of one, and the width is its own.
        unsafe {
            match (self.plain, self.bits) {
                (Some(shard), _) => self.answer(hashes, found, 8, |hash| (0, L::cells(&shard, hash))),
                (_, 8) => self.answer(hashes, found, 8, |hash| self.place(hash)),
                (_, bits) => self.answer(hashes, found, bits, |hash| self.place(hash)),
            }
        }
    }

    /// # Safety
    /// As for [`matches`](Self::matches), of all that `place` returns.
    #[inline(always)]
    unsafe fn answer(&self, hashes: &[u64], found: &mut [bool], bits: u32, place: impl Fn(u64) -> Place) {
        let found = &mut found[..hashes.len()];
        batch::drive(
            &mut (),
            hashes.len(),
            #[inline(always)]
            |_, index| {
                let (start, [a, b, c]) = place(hashes[index]);
                let cells = [start + a, start + b, start + c];
                for cell in cells {
                    prefetch(self.bytes.as_ptr().wrapping_add(cell * bits as usize / 8));
                }
                cells
            },
            #[inline(always)]
            // SAFETY: the caller's promise.
            |_, index, cells| found[index] = unsafe { self.matches((0, cells), hashes[index], bits) },
        );
    }

    /// # Safety
    /// There must be a shard.
    #[inline(always)]
    unsafe fn place(&self, hash: u64) -> Place {
        // SAFETY: `locate` stays below a length that is not zero.
        let shard = unsafe { self.shards.get_unchecked(locate(hash, self.shards.len())) };
        (shard.start, L::cells(shard, shard.remix(hash)))
    }

    /// # Safety
    /// The cells must be within its shards, and `bits` must be its width.
    #[inline(always)]
    unsafe fn matches(&self, (start, [a, b, c]): Place, hash: u64, bits: u32) -> bool {
        debug_assert!(table_bytes(start + a.max(b).max(c) + 1, self.bits) <= self.bytes.len());
        let table = self.bytes.as_ptr();
        if bits == 8 {
            // SAFETY: the table has a byte for each cell.
            return unsafe { *table.add(start).add(a) ^ *table.add(start).add(b) ^ *table.add(start).add(c) }
                == hash as u8;
        }
        let read = |cell: usize| {
            let bit = (start + cell) * bits as usize;
            // SAFETY: the cell is in the table, and a word of padding follows the last.
            let word = unsafe { table.add(bit / 8).cast::<u64>().read_unaligned() };
            word >> (bit % 8)
        };
        is_tag(read(a) ^ read(b) ^ read(c), hash, bits)
    }
}

/// The start of a shard, and three cells counted from it.
type Place = (usize, [usize; 3]);
