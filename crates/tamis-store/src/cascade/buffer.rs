//! The changes that are not in a level yet: a hash table that keeps its fingerprints in order.
//!
//! A slot is a fingerprint with a count in the bits below it, or zero. A fingerprint's home rises
//! with its value and a cluster is kept sorted, so the table is written out without a sort, and is
//! still whole if that write fails.

use std::collections::BTreeMap;

use tamis::Result;
use tamis::bits::locate;
use tamis::buffer;
use tamis::simd::prefetch;

use super::page::Entry;
use super::stream::Stream;

/// The slots after the last home, and the longest cluster. Random hashes exceed it once in 10^16.
const TAIL: usize = 1024;
/// The table grows by this factor, so that a few keys do not cost a pass over the whole budget.
const GROWTH: usize = 16;

pub(super) struct Buffer {
    slots: buffer::Buffer<u64>,
    homes: usize,
    used: usize,
    count_bits: u32,
    /// What did not fit in the counts of the slots.
    excess: BTreeMap<u64, i64>,
}

impl Buffer {
    /// One with no room, for fingerprints of `bits` bits.
    pub fn new(bits: u32) -> Self {
        Self {
            slots: buffer::Buffer::zeroed(0),
            homes: 0,
            used: 0,
            count_bits: 64 - bits,
            excess: BTreeMap::new(),
        }
    }

    pub fn len(&self) -> u64 {
        self.used as u64
    }

    pub fn memory(&self) -> usize {
        8 * self.slots.len() + 32 * self.excess.len()
    }

    pub fn clear(&mut self) {
        self.slots.fill(0);
        self.excess.clear();
        self.used = 0;
    }

    /// Makes more room if `bytes` allow it, and says whether it did.
    pub fn grow(&mut self, bytes: usize) -> Result<bool> {
        // Of 9 bytes a slot, half a byte is for the table before, and a quarter for the excess.
        let sizes =
            std::iter::successors(Some(bytes / 9), |homes| Some(homes / GROWTH).filter(|&less| less >= TAIL));
        let Some(homes) = sizes.take_while(|&homes| homes > self.homes).last() else { return Ok(false) };
        let mut slots = buffer::Buffer::try_zeroed(homes + TAIL)?;
        let mut next = 0;
        for &slot in self.slots.iter().filter(|&&slot| slot != 0) {
            let at = locate(slot >> self.count_bits << self.count_bits, homes).max(next);
            let Some(place) = slots.get_mut(at) else { return Ok(false) };
            (*place, next) = (slot, at + 1);
        }
        (self.slots, self.homes) = (slots, homes);
        Ok(true)
    }

    #[inline(always)]
    fn home(&self, fingerprint: u64) -> usize {
        locate(fingerprint << self.count_bits, self.homes)
    }

    #[inline(always)]
    pub fn prefetch(&self, fingerprint: u64) {
        let home = self.slots.as_ptr().wrapping_add(self.home(fingerprint));
        prefetch(home);
        prefetch(home.wrapping_add(4));
    }

    /// The slot that `fingerprint` has, or should have.
    #[inline(always)]
    fn find(&self, fingerprint: u64) -> Option<usize> {
        let (home, least) = (self.home(fingerprint), fingerprint << self.count_bits);
        // Less one, an empty slot is the largest of all.
        Some(home + self.slots[home..].iter().position(|slot| slot.wrapping_sub(1) >= least)?)
    }

    /// What the bits of a count hold when it is zero.
    #[inline(always)]
    fn zero(&self) -> u64 {
        1 << (self.count_bits - 1)
    }

    #[inline(always)]
    fn entry(&self, slot: u64) -> Entry {
        let fingerprint = slot >> self.count_bits;
        let count = (slot & (2 * self.zero() - 1)) as i64 - self.zero() as i64;
        let excess = if self.excess.is_empty() { None } else { self.excess.get(&fingerprint) };
        Entry { fingerprint, count: count + excess.unwrap_or(&0) }
    }

    pub fn count(&self, fingerprint: u64) -> i64 {
        let slot = self.find(fingerprint).map(|at| self.slots[at]);
        slot.filter(|&slot| slot != 0 && slot >> self.count_bits == fingerprint)
            .map_or(0, |slot| self.entry(slot).count)
    }

    /// Adds `step`, which is 1 or -1, and returns the count before; `None` if there is no room.
    #[inline(always)]
    pub fn add(&mut self, fingerprint: u64, step: i64) -> Option<i64> {
        let at = self.find(fingerprint)?;
        let (slot, blank) = (self.slots[at], fingerprint << self.count_bits | self.zero());
        if slot >> self.count_bits == fingerprint && slot != 0 {
            let (before, held) = (self.entry(slot).count, slot.wrapping_sub(blank) as i64 + step);
            if held.unsigned_abs() < self.zero() {
                self.slots[at] = slot.wrapping_add_signed(step);
            } else if self.excess.len() <= self.homes / 128 {
                *self.excess.entry(fingerprint).or_default() += held;
                self.slots[at] = blank;
            } else {
                return None;
            }
            return Some(before);
        }
        if 4 * self.used >= 3 * self.homes {
            return None;
        }
        let mut carried = blank.wrapping_add_signed(step);
        let end = self.slots.len().min(at + TAIL);
        let cluster = &mut self.slots[at..end];
        for slot in cluster.iter_mut() {
            carried = std::mem::replace(slot, carried);
            if carried == 0 {
                self.used += 1;
                return Some(0);
            }
        }
        cluster[0] = carried;
        cluster.rotate_left(1);
        None
    }

    pub fn stream(&self) -> Box<dyn Stream + '_> {
        Box::new(Entries { buffer: self, slots: if self.used == 0 { &[] } else { &self.slots } })
    }
}

struct Entries<'a> {
    buffer: &'a Buffer,
    slots: &'a [u64],
}

impl Stream for Entries<'_> {
    fn read(&mut self, out: &mut [Entry]) -> Result<usize> {
        let mut len = 0;
        while len == 0 && !self.slots.is_empty() {
            let (slots, rest) = self.slots.split_at(out.len().min(self.slots.len()));
            for &slot in slots {
                out[len] = self.buffer.entry(slot);
                len += usize::from((slot != 0) & (out[len].count != 0));
            }
            self.slots = rest;
        }
        Ok(len)
    }
}
