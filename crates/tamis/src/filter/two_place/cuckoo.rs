//! The cuckoo filter's buckets: four tags of any width, with no bits between them.
//!
//! Zero is an empty slot. Tags fill a bucket from its low end, so of two buckets the one that is
//! the smaller number is the emptier.

use std::hint::select_unpredictable;
use std::ops::{BitAnd, BitOr, BitXor, Not, Shl, Shr};

use bytemuck::Pod;
use fearless_simd::Simd;

use super::layout::Layout;
use super::place::Place;
use super::places::{CACHED, LEN, Places};
use super::shape::{Bucket, Shape};
use crate::batch::{AHEAD, CHUNK};
use crate::simd::prefetch;

const SLOTS: u32 = 4;

pub(super) fn bucket(tag_bits: u32) -> Bucket {
    let tags = u32::MAX >> (32 - tag_bits);
    Bucket { bits: SLOTS * tag_bits, slots: SLOTS, least_tag: 1, tags, padding: 16 }
}

/// A number that holds a whole bucket, wherever in a byte it starts.
pub(super) trait Word:
    Pod
    + Ord
    + From<u32>
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Shl<u32, Output = Self>
    + Shr<u32, Output = Self>
{
    fn minus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
    fn low(self) -> u32;
}

macro_rules! word {
    ($($type:ty),*) => {$(
        impl Word for $type {
            #[inline(always)]
            fn minus(self, other: Self) -> Self {
                self.wrapping_sub(other)
            }

            #[inline(always)]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }

            #[inline(always)]
            fn low(self) -> u32 {
                self as u32
            }
        }
    )*};
}
word!(u64, u128);

#[derive(Clone, Copy)]
pub(super) struct Cuckoo<S, W> {
    simd: S,
    bits: u32,
    /// The lowest bit of each slot.
    lows: W,
    /// The highest bit of each slot.
    highs: W,
    /// All the bits of a bucket.
    whole: W,
    /// The largest bucket whose last slot is empty.
    roomy: W,
}

impl<S: Simd, W: Word> Cuckoo<S, W> {
    /// The byte where `bucket` starts, and the bit within it.
    #[inline(always)]
    fn start(self, bucket: u32) -> (usize, u32) {
        let nibbles = u64::from(bucket) * u64::from(self.bits);
        ((nibbles / 2) as usize, (bucket & self.bits & 1) * 4)
    }

    #[inline(always)]
    fn load(table: &[u8], at: usize) -> W {
        bytemuck::pod_read_unaligned(&table[at..at + size_of::<W>()])
    }

    #[inline(always)]
    fn fetch(table: &[u8], at: usize) {
        prefetch(table.as_ptr().wrapping_add(at));
        prefetch(table.as_ptr().wrapping_add(at + size_of::<W>() - 1));
    }

    /// The bucket, with whatever follows it in the higher bits.
    #[inline(always)]
    fn window(self, table: &[u8], bucket: u32) -> W {
        let (at, shift) = self.start(bucket);
        Self::load(table, at) >> shift
    }

    /// The high bit of the lowest slot that holds `tag`, and perhaps of later slots.
    #[inline(always)]
    fn matches(self, tags: W, tag: u32) -> W {
        let differences = tags ^ self.lows.times(tag.into());
        differences.minus(self.lows) & !differences & self.highs
    }

    #[inline(always)]
    fn get(self, table: &[u8], bucket: u32) -> W {
        self.window(table, bucket) & self.whole
    }

    #[inline(always)]
    fn set(self, table: &mut [u8], bucket: u32, tags: W) {
        let (at, shift) = self.start(bucket);
        let bytes = &mut table[at..at + size_of::<W>()];
        let word = bytemuck::pod_read_unaligned::<W>(bytes) & !(self.whole << shift) | tags << shift;
        bytes.copy_from_slice(bytemuck::bytes_of(&word));
    }

    #[inline(always)]
    fn slot(self, tags: W, slot: u32) -> u32 {
        (tags >> (slot * self.bits)).low() & u32::MAX >> (32 - self.bits)
    }
}

impl<S: Simd, W: Word> Layout for Cuckoo<S, W> {
    type Simd = S;

    const OFTEN_FULL: bool = true;

    #[inline(always)]
    fn new(simd: S, shape: &Shape) -> Self {
        let bits = shape.tag_bits;
        let pair = W::from(1) << bits | W::from(1);
        let lows = pair << (2 * bits) | pair;
        let whole = !W::from(0) >> (8 * size_of::<W>() as u32 - SLOTS * bits);
        Self { simd, bits, lows, highs: lows << (bits - 1), whole, roomy: whole >> bits }
    }

    #[inline(always)]
    fn simd(self) -> S {
        self.simd
    }

    #[inline(always)]
    fn prefetch(self, table: &[u8], bucket: u32) {
        Self::fetch(table, self.start(bucket).0);
    }

    #[inline(always)]
    fn holds(self, table: &[u8], bucket: u32, tag: u32) -> bool {
        self.matches(self.window(table, bucket), tag) != W::from(0)
    }

    /// For a cached table, one loop only loads words. Those before and after it take several keys at a time.
    #[inline(always)]
    fn contains_all(self, table: &[u8], places: &Places, found: &mut [bool]) {
        if table.len() > CACHED || size_of::<W>() > size_of::<u64>() {
            return places.probe(self, table, found);
        }
        let len = found.len().min(CHUNK);
        places.warm(self, table, len);
        // Each entry is where a bucket starts, and later the word that lies there.
        let (mut firsts, mut seconds) = ([W::from(0); LEN], [W::from(0); LEN]);
        for index in 0..len {
            firsts[index] = (self.start(places.first[index]).0 as u32).into();
            seconds[index] = (self.start(places.second[index]).0 as u32).into();
        }
        for index in 0..len {
            for column in [&mut firsts, &mut seconds] {
                Self::fetch(table, column[index + AHEAD].low() as usize);
                column[index] = Self::load(table, column[index].low() as usize);
            }
        }
        for (index, found) in found[..len].iter_mut().enumerate() {
            let Place { first, second, tag } = places.get(index);
            let (a, b) = (firsts[index] >> self.start(first).1, seconds[index] >> self.start(second).1);
            *found = self.matches(a, tag) | self.matches(b, tag) != W::from(0);
        }
    }

    #[inline(always)]
    fn has_room(self, table: &[u8], bucket: u32, _: u32) -> bool {
        self.get(table, bucket) <= self.roomy
    }

    #[inline(always)]
    fn choose(self, table: &[u8], Place { first, second, .. }: Place) -> (u32, bool) {
        let (a, b) = (self.get(table, first), self.get(table, second));
        (select_unpredictable(b < a, second, first), a.min(b) <= self.roomy)
    }

    #[inline(always)]
    fn push(self, table: &mut [u8], bucket: u32, tag: u32) {
        self.set(table, bucket, self.get(table, bucket) << self.bits | tag.into());
    }

    #[inline(always)]
    fn take(self, table: &mut [u8], bucket: u32, tag: u32) -> bool {
        let tags = self.get(table, bucket);
        let matches = self.matches(tags, tag);
        if matches == W::from(0) {
            return false;
        }
        let below = (matches ^ matches.minus(1.into())) >> self.bits;
        self.set(table, bucket, tags & below | tags >> self.bits & !below);
        true
    }

    #[inline(always)]
    fn residents(self, table: &[u8], bucket: u32, visit: impl FnMut(u32)) {
        let tags = self.get(table, bucket);
        (0..SLOTS).map(|slot| self.slot(tags, slot)).filter(|&tag| tag != 0).for_each(visit);
    }

    #[inline(always)]
    fn census(self, table: &[u8], bucket: u32) -> Option<u32> {
        let tags = self.get(table, bucket);
        let used = (0..SLOTS).fold(0, |used, slot| used | u32::from(self.slot(tags, slot) != 0) << slot);
        (used & (used + 1) == 0).then_some(used.count_ones())
    }
}
