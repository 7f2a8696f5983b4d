//! The counts of the tracked keys, found without a branch that depends on the key.
//!
//! On a skewed stream, whether a key is tracked is a coin toss, and so is the length of a probe in
//! a half-full table. Here the counts are packed in a list behind a sparse index of small cells. A
//! hash's own cell nearly always settles the matter, and the heaviest key keeps a contested cell.

use std::hint::select_unpredictable;

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::Weight;
use crate::batch::Picked;
use crate::bits;
use crate::buffer::Buffer;
use crate::simd::prefetch;
use crate::table::random_multiplier;

const CELLS_PER_KEY: usize = 4;
/// The low bits of a cell. The rest is a position in the list, which is zero in a free cell: that
/// is harmless, since the hash there is compared like any other.
const TAKEN: u32 = 1;
/// Some key passed this cell on the way to its own.
const PASSED: u32 = 2;
const FLAG_BITS: u32 = 2;

/// In place of a position.
const ABSENT: u32 = 1 << 31;
const UNSURE: u32 = ABSENT | PASSED;

/// Hashes with their counts, in the order of their arrival. The hashes 0 and 1 are one entry.
#[derive(Clone, Debug)]
pub(super) struct Counts<W: Weight> {
    list: Vec<(u64, W::Raw)>,
    cells: Buffer<u32>,
    /// Random, so that no choice of keys makes long runs.
    multiplier: u64,
}

impl<W: Weight> Counts<W> {
    pub const BYTES_PER_KEY: usize = size_of::<(u64, W::Raw)>() + CELLS_PER_KEY * size_of::<u32>();
    pub const MAX_KEYS: usize = 1 << (u32::BITS - FLAG_BITS);

    pub fn with_capacity(keys: usize) -> Self {
        let cells = Buffer::zeroed(keys * CELLS_PER_KEY);
        Self { list: Vec::with_capacity(keys), cells, multiplier: random_multiplier() }
    }

    pub fn memory(&self) -> usize {
        self.cells.len() / CELLS_PER_KEY * Self::BYTES_PER_KEY
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.cells.as_ptr().wrapping_add(self.home(hash.max(1))));
    }

    pub fn iter(&self) -> impl Iterator<Item = W> {
        self.list.iter().map(|&(_, raw)| W::from_raw(raw))
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.find(hash.max(1)).is_some()
    }

    /// The position of `hash` in the list, and its count.
    pub fn get(&self, hash: u64) -> Option<(usize, W)> {
        let at = position(self.cells[self.find(hash.max(1))?]);
        Some((at, W::from_raw(self.list[at].1)))
    }

    /// Adds `weight` to the count of `hash`, and returns whether it has one.
    #[inline(always)]
    pub fn add(&mut self, hash: u64, weight: W) -> bool {
        let position = match self.glance(hash) {
            ABSENT => None,
            UNSURE => self.look_further(hash.max(1)),
            position => Some(position as usize),
        };
        position.map(|position| increase(&mut self.list[position].1, weight)).is_some()
    }

    /// Adds `weight(i)` to the count of each `hashes[i]` that is tracked, and returns the others.
    /// There are at most 64.
    #[inline(always)]
    pub fn add_tracked<S: Simd>(&mut self, simd: S, hashes: &[u64], weight: impl Fn(usize) -> W) -> Picked {
        let mut positions = [ABSENT; Picked::MOST];
        for (position, &hash) in positions.iter_mut().zip(hashes) {
            *position = self.glance(hash);
        }
        let (mut absent, mut unsure) = (0, 0);
        for (part, positions) in positions.as_chunks().0.iter().enumerate() {
            let positions = u32x16::load_array_ref(simd, positions);
            absent |= positions.simd_eq(ABSENT).to_bitmask() << (16 * part);
            unsure |= positions.simd_eq(UNSURE).to_bitmask() << (16 * part);
        }
        for at in Picked(unsure) {
            match self.look_further(hashes[at].max(1)) {
                Some(position) => positions[at] = position as u32,
                None => absent |= 1 << at,
            }
        }
        let list = &mut self.list[..];
        for at in Picked(!absent) {
            increase(&mut list[positions[at] as usize].1, weight(at));
        }
        Picked(absent & !u64::MAX.unbounded_shl(hashes.len() as u32))
    }

    /// What the own cell of `hash` tells: its position, [`ABSENT`] or [`UNSURE`].
    #[inline(always)]
    fn glance(&self, hash: u64) -> u32 {
        let hash = hash.max(1);
        let cell = self.cells[self.home(hash)];
        let Some(&(first, _)) = self.list.get(position(cell)) else {
            std::hint::cold_path();
            return ABSENT;
        };
        select_unpredictable(first == hash, cell >> FLAG_BITS, ABSENT | cell & PASSED)
    }

    /// Adds a hash that is not there. There must be fewer than the capacity.
    pub fn push(&mut self, hash: u64, count: W) {
        self.list.push((hash.max(1), count.raw()));
        self.index(self.list.len() - 1);
    }

    /// Keeps, in order, the entries whose flag is set.
    pub fn retain(&mut self, kept: &[bool]) {
        let mut flags = kept.iter();
        self.list.retain(|_| flags.next() == Some(&true));
        self.cells.fill(0);
        (0..self.list.len()).for_each(|at| self.index(at));
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        bits::locate(hash.wrapping_mul(self.multiplier), self.cells.len())
    }

    fn next(&self, place: usize) -> usize {
        if place + 1 < self.cells.len() { place + 1 } else { 0 }
    }

    fn index(&mut self, at: usize) {
        let mut place = self.home(self.list[at].0);
        while self.cells[place] & TAKEN != 0 {
            self.cells[place] |= PASSED;
            place = self.next(place);
        }
        self.cells[place] = (at as u32) << FLAG_BITS | TAKEN;
    }

    /// The place of the cell that leads to `hash`.
    fn find(&self, hash: u64) -> Option<usize> {
        let mut place = self.home(hash);
        while self.list.get(position(self.cells[place]))?.0 != hash {
            if self.cells[place] & PASSED == 0 {
                return None;
            }
            place = self.next(place);
        }
        Some(place)
    }

    /// Finds a hash that is not in its own cell, and moves it there if it outweighs the one that is.
    #[cold]
    fn look_further(&mut self, hash: u64) -> Option<usize> {
        let (home, place) = (self.home(hash), self.find(hash)?);
        let (rival, at) = (position(self.cells[home]), position(self.cells[place]));
        if W::from_raw(self.list[at].1) > W::from_raw(self.list[rival].1) {
            let change = ((at ^ rival) as u32) << FLAG_BITS;
            self.cells[home] ^= change;
            self.cells[place] ^= change;
        }
        Some(at)
    }
}

#[inline(always)]
fn position(cell: u32) -> usize {
    (cell >> FLAG_BITS) as usize
}

#[inline(always)]
fn increase<W: Weight>(count: &mut W::Raw, weight: W) {
    *count = W::from_raw(*count).plus(weight).raw();
}
