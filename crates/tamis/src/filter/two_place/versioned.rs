//! The vector quotient filter's table for many threads: atomic words under sequence locks.
//!
//! A version is odd while a writer changes one of its buckets. A reader copies both buckets of a
//! key, and keeps the copies only if neither version moved meanwhile. They then show one moment,
//! and at every moment a tag is in one of its buckets.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, fence};

use super::layout::{Layout, Store};
use super::vector::BYTES;
use crate::buffer::Buffer;
use crate::simd::prefetch;

const WORDS: usize = BYTES / 8;
/// Buckets share this many versions.
const STRIPES: usize = 1024;

#[derive(Debug)]
pub(super) struct Versioned {
    words: Buffer<AtomicU64>,
    versions: Box<[AtomicU64; STRIPES]>,
}

/// Spins briefly, then gives way to a writer that has lost its CPU.
#[cold]
fn wait(tries: &mut u32) {
    *tries = tries.saturating_add(1);
    if *tries < 64 { std::hint::spin_loop() } else { std::thread::yield_now() }
}

impl Versioned {
    pub fn new(table: Buffer<u8>) -> Self {
        let words = table.cast::<u64>().expect("buckets are whole words").into_atomic();
        Self { words, versions: Box::new([const { AtomicU64::new(0) }; STRIPES]) }
    }

    pub fn into_table(self) -> Buffer<u8> {
        self.words.into_plain().cast().expect("words are whole bytes")
    }

    #[inline(always)]
    fn words(&self, bucket: u32) -> &[AtomicU64; WORDS] {
        &self.words.as_chunks().0[bucket as usize]
    }

    #[inline(always)]
    fn version(&self, bucket: u32) -> &AtomicU64 {
        &self.versions[bucket as usize % STRIPES]
    }

    /// A copy of `bucket`, which is torn if a writer is at work on it.
    #[inline(always)]
    pub fn glimpse(&self, bucket: u32) -> [u64; WORDS] {
        let [a, b, c, d] = self.words(bucket);
        [a.load(Relaxed), b.load(Relaxed), c.load(Relaxed), d.load(Relaxed)]
    }

    /// Two buckets as they were at one moment.
    #[inline(always)]
    pub fn snapshot(&self, first: u32, second: u32) -> [[u64; WORDS]; 2] {
        let (a, b, mut tries) = (self.version(first), self.version(second), 0);
        loop {
            let before = (a.load(Acquire), b.load(Acquire));
            let copies = [self.glimpse(first), self.glimpse(second)];
            fence(Acquire);
            if (before.0 | before.1) % 2 == 0 && before == (a.load(Relaxed), b.load(Relaxed)) {
                return copies;
            }
            wait(&mut tries);
        }
    }

    /// Changes `bucket` under its lock.
    #[inline(always)]
    pub fn update<R>(&self, bucket: u32, change: impl FnOnce(&mut [u8]) -> R) -> R {
        let (words, version, mut tries) = (self.words(bucket), self.version(bucket), 0);
        let even = loop {
            let even = version.load(Relaxed) & !1;
            if version.compare_exchange_weak(even, even + 1, Acquire, Relaxed).is_ok() {
                break even;
            }
            wait(&mut tries);
        };
        // A reader that sees any of the stores below then sees the odd version too.
        fence(Release);
        let mut copy = self.glimpse(bucket);
        let result = change(bytemuck::bytes_of_mut(&mut copy));
        for (word, value) in words.iter().zip(copy) {
            word.store(value, Relaxed);
        }
        version.store(even + 2, Release);
        result
    }
}

/// For a thread that keeps other writers out, so that its reads are whole.
impl Store for &Versioned {
    #[inline(always)]
    fn prefetch(&self, _: impl Layout, bucket: u32) {
        prefetch(self.words.as_ptr().wrapping_add(bucket as usize * WORDS));
    }

    #[inline(always)]
    fn read<R>(&self, bucket: u32, read: impl FnOnce(&[u8], u32) -> R) -> R {
        read(bytemuck::bytes_of(&self.glimpse(bucket)), 0)
    }

    #[inline(always)]
    fn write<R>(&mut self, bucket: u32, write: impl FnOnce(&mut [u8], u32) -> R) -> R {
        self.update(
            bucket,
            #[inline(always)]
            |table| write(table, 0),
        )
    }
}
