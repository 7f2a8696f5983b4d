//! A map from 64-bit hashes to small values, which holds the exact state of every summary.
//!
//! It probes linearly, so a look-up usually costs the one cache line that [`Table::prefetch`]
//! loads. Its size is any number of slots, so it can fill a budget to the byte.

use std::hash::{BuildHasher, RandomState};

use bytemuck::{Pod, Zeroable};
use fearless_simd::dispatch;
use std::hint::select_unpredictable;

use crate::batch::{AHEAD, Picked};
use crate::bits;
use crate::buffer::Buffer;
use crate::simd::{self, prefetch};

/// A hash and its value. A hash of zero marks an empty slot.
#[derive(Clone, Copy, Debug, Zeroable)]
#[repr(C)]
struct Slot<V> {
    hash: u64,
    value: V,
}

// SAFETY: both fields are `Pod`, and `Table::with_limit` asserts that there is no padding.
unsafe impl<V: Pod> Pod for Slot<V> {}

/// A map from hashes to `V` that grows up to a limit in bytes. The hashes 0 and 1 are one entry.
#[derive(Debug)]
pub struct Table<V: Pod> {
    slots: Buffer<Slot<V>>,
    len: usize,
    /// The length at which the table must grow.
    room: usize,
    max_slots: usize,
    /// Random, so that no choice of keys makes long runs, and odd.
    multiplier: u64,
}

/// How many slots a probe tests at a time. It starts at a multiple of this, so at a cache line.
const WINDOW: usize = 4;

#[inline(always)]
fn home(hash: u64, multiplier: u64, slots: usize) -> usize {
    bits::locate(hash.wrapping_mul(multiplier), slots) & !(WINDOW - 1)
}

#[inline(always)]
fn prefetch_window<V>(slots: &[Slot<V>], home: usize) {
    let window = slots.as_ptr().wrapping_add(home);
    prefetch(window);
    if WINDOW * size_of::<Slot<V>>() > 64 {
        prefetch(window.wrapping_byte_add(64));
    }
}

#[inline(always)]
fn ends_probe(found: u64, hash: u64) -> bool {
    (found == hash) | (found == 0)
}

pub(crate) fn random_multiplier() -> u64 {
    RandomState::new().hash_one(0) | 1
}

impl<V: Pod> Clone for Table<V> {
    /// The copy has an order of its own. In a shared order, the entries of one table would pile up
    /// at the front of the other as they were merged in, and that takes quadratic time.
    fn clone(&self) -> Self {
        let mut copy = Self { slots: self.slots.clone(), multiplier: random_multiplier(), ..*self };
        copy.resize(self.slots.len());
        copy
    }
}

impl<V: Pod> Table<V> {
    const MIN_SLOTS: usize = 4;

    /// An empty table that never takes more than `bytes`, or a few slots if that is more.
    pub fn with_limit(bytes: usize) -> Self {
        const { assert!(size_of::<Slot<V>>() == 8 + size_of::<V>()) };
        let mut table =
            Self { slots: Buffer::default(), len: 0, room: 0, max_slots: 0, multiplier: random_multiplier() };
        table.set_limit(bytes);
        table
    }

    /// Changes the limit. Returns false, and changes nothing, if the entries would not fit.
    pub fn set_limit(&mut self, bytes: usize) -> bool {
        if self.len > Self::capacity_in(bytes) {
            return false;
        }
        self.max_slots = Self::slots_in(bytes);
        if self.slots.len() > self.max_slots || self.slots.is_empty() {
            self.resize(self.slots.len().clamp(Self::MIN_SLOTS, self.max_slots));
        }
        self.room = self.room_for(self.slots.len());
        true
    }

    /// How many entries a table limited to `bytes` takes: seven for every eight slots.
    pub fn capacity_in(bytes: usize) -> usize {
        let slots = Self::slots_in(bytes);
        slots - slots.div_ceil(8)
    }

    /// The number of entries.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there is no entry.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The bytes that the table takes now.
    pub fn memory(&self) -> usize {
        size_of_val(&*self.slots)
    }

    /// Starts loading the place where `hash` would be.
    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch_window(&self.slots, self.home(hash));
    }

    /// The value of `hash`.
    #[inline(always)]
    pub fn get(&self, hash: u64) -> Option<&V> {
        Some(&self.slots[self.find(hash.max(1))]).filter(|slot| slot.hash != 0).map(|slot| &slot.value)
    }

    /// The value of `hash`, to change.
    #[inline(always)]
    pub fn get_mut(&mut self, hash: u64) -> Option<&mut V> {
        let at = self.find(hash.max(1));
        Some(&mut self.slots[at]).filter(|slot| slot.hash != 0).map(|slot| &mut slot.value)
    }

    /// The value of `hash`, which is zero if it is new. `None` if it is new and the table is full.
    #[inline(always)]
    pub fn entry(&mut self, hash: u64) -> Option<&mut V> {
        let hash = hash.max(1);
        let mut at = self.find(hash);
        if self.slots[at].hash == 0 {
            if self.len >= self.room {
                at = self.make_room_for(hash)?;
            }
            self.slots[at].hash = hash;
            self.len += 1;
        }
        Some(&mut self.slots[at].value)
    }

    /// Removes `hash`, and says whether it was there.
    pub fn remove(&mut self, hash: u64) -> bool {
        let (mut gap, slots) = (self.find(hash.max(1)), self.slots.len());
        if self.slots[gap].hash == 0 {
            return false;
        }
        // A later entry moves into the gap if a probe for it passes there.
        for at in (gap + 1..slots).chain(0..gap) {
            let Slot { hash, .. } = self.slots[at];
            if hash == 0 {
                break;
            }
            let back_to = |slot: usize| if slot <= at { at - slot } else { at + slots - slot };
            if back_to(self.home(hash)) >= back_to(gap) {
                self.slots[gap] = self.slots[at];
                gap = at;
            }
        }
        self.slots[gap] = Slot::zeroed();
        self.len -= 1;
        true
    }

    /// The short way through a batch, for the 64 hashes from `start`. Where `hashes[i]` is in the
    /// table and near its home, `revise(i, value)` gives its new value and whether to keep that.
    ///
    /// Returns the others, counted from `start`, for the caller to take the long way. No branch here
    /// depends on a key, and later hashes are prefetched.
    #[inline(always)]
    pub(crate) fn revise(
        &mut self,
        hashes: &[u64],
        start: usize,
        revise: impl Fn(usize, V) -> (V, bool),
    ) -> Picked {
        if start == 0 {
            hashes.iter().take(AHEAD).for_each(|&hash| self.prefetch(hash));
        }
        let (multiplier, slots) = (self.multiplier, &mut *self.slots);
        let group = &hashes[start..hashes.len().min(start + Picked::MOST)];
        let later = hashes.get(start + AHEAD..).unwrap_or_default();
        dispatch!(simd::level(), _ => {
            // All are found before any is changed, so that no search waits behind a store.
            let mut places = [0; Picked::MOST];
            for (at, (place, &hash)) in places.iter_mut().zip(group).enumerate() {
                if let Some(&later) = later.get(at) {
                    prefetch_window(slots, home(later, multiplier, slots.len()));
                }
                let home = home(hash, multiplier, slots.len());
                if let Some(window) = slots.get(home..home + WINDOW) {
                    let holder = |found, slot: usize| select_unpredictable(window[slot].hash == hash, slot, found);
                    *place = home + (1..WINDOW).fold(0, holder);
                }
            }
            let (mut others, mut unused) = (0, V::zeroed());
            for (at, (&place, &hash)) in places.iter().zip(group).enumerate() {
                let slot = &mut slots[place];
                let (value, keep) = revise(start + at, slot.value);
                let done = keep & (slot.hash == hash.max(1));
                *select_unpredictable(done, &mut slot.value, &mut unused) = value;
                others |= u64::from(!done) << at;
            }
            Picked(others)
        })
    }

    /// How many more entries it takes.
    pub fn spare(&self) -> usize {
        self.room_for(self.max_slots) - self.len
    }

    /// Every hash with its value, in an order that differs from run to run.
    pub fn iter(&self) -> impl Iterator<Item = (u64, &V)> {
        self.slots.iter().filter(|slot| slot.hash != 0).map(|slot| (slot.hash, &slot.value))
    }

    /// Removes every entry and keeps the memory.
    pub fn clear(&mut self) {
        self.slots.fill(Slot::zeroed());
        self.len = 0;
    }

    /// Grows to the limit at once, which keeps probes short in a table that is going to fill.
    pub fn reserve_all(&mut self) {
        self.resize(self.max_slots);
    }

    fn slots_in(bytes: usize) -> usize {
        (bytes / size_of::<Slot<V>>()).max(Self::MIN_SLOTS)
    }

    /// A table that may still grow stays half empty, since a longer probe is a mispredicted branch.
    fn room_for(&self, slots: usize) -> usize {
        if slots < self.max_slots { slots / 2 } else { slots - slots.div_ceil(8) }
    }

    #[inline(always)]
    fn home(&self, hash: u64) -> usize {
        home(hash, self.multiplier, self.slots.len())
    }

    /// The slot that holds `hash`, or else the empty one where it belongs.
    #[inline(always)]
    fn find(&self, hash: u64) -> usize {
        let mut at = self.home(hash);
        // Nor can the length of a probe, so a few slots are tested at once.
        while let Some(window) = self.slots.get(at..at + WINDOW) {
            let ends = window
                .iter()
                .rev()
                .fold(0u32, |ends, slot| 2 * ends + u32::from(ends_probe(slot.hash, hash)));
            if ends != 0 {
                return at + ends.trailing_zeros() as usize;
            }
            at += WINDOW;
        }
        self.find_around_the_end(hash, at)
    }

    #[cold]
    fn find_around_the_end(&self, hash: u64, from: usize) -> usize {
        let found = (from..self.slots.len()).chain(0..from).find(|&at| ends_probe(self.slots[at].hash, hash));
        found.expect("a table always has an empty slot")
    }

    /// The slot for `hash`, which is new, once the table has grown.
    #[cold]
    fn make_room_for(&mut self, hash: u64) -> Option<usize> {
        while self.len >= self.room {
            if self.slots.len() >= self.max_slots {
                return None;
            }
            self.resize((self.slots.len() * 2).min(self.max_slots));
        }
        Some(self.find(hash))
    }

    /// Homes rise with the slot number at any size, so this reads and writes memory in order.
    fn resize(&mut self, slots: usize) {
        let old = std::mem::replace(&mut self.slots, Buffer::resident(slots));
        // Half the slots are empty, so the full ones are first gathered without a branch.
        let mut full = [Slot::zeroed(); 64];
        for stretch in old.chunks(full.len()) {
            let mut len = 0;
            for slot in stretch {
                full[len % full.len()] = *slot;
                len += usize::from(slot.hash != 0);
            }
            for slot in &full[..len] {
                let at = self.find(slot.hash);
                self.slots[at] = *slot;
            }
        }
        self.room = self.room_for(slots);
    }
}

impl Table<()> {
    /// Every hash, gathered without a branch.
    pub(crate) fn to_vec(&self) -> Vec<u64> {
        let (mut hashes, mut len) = (vec![0; self.len + 1], 0);
        for slot in self.slots.iter() {
            hashes[len] = slot.hash;
            len += usize::from(slot.hash != 0);
        }
        hashes.truncate(len);
        hashes
    }

    /// Adds `hashes` until a new one does not fit, and returns those from there on.
    pub fn insert_all<'a>(&mut self, hashes: &'a [u64]) -> &'a [u64] {
        for start in (0..hashes.len()).step_by(Picked::MOST) {
            for at in self.revise(hashes, start, |_, ()| ((), true)) {
                if self.entry(hashes[start + at]).is_none() {
                    return &hashes[start + at..];
                }
            }
        }
        &[]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::key::mix;

    #[test]
    fn fills_to_its_capacity_and_keeps_every_entry() {
        for bytes in [0, 64, 80, 100, 1000, 4096, 100_000] {
            let mut table = Table::<u64>::with_limit(bytes);
            let mut count = 0;
            while let Some(value) = table.entry(mix(count + 1)) {
                count += 1;
                *value = count;
            }
            assert_eq!(count as usize, Table::<u64>::capacity_in(bytes));
            assert!(table.memory() <= bytes.max(64));
            assert!((1..=count).all(|n| table.get(mix(n)) == Some(&n)));
            assert_eq!(table.get(mix(count + 1)), None);
            assert_eq!(table.set_limit(bytes / 2), bytes < 80);
        }
    }
}
