//! A sorted list of prefixes, each with its share, in about two bits more than the gaps between them need.
//!
//! An entry is its gap's high part in unary, then the gap's low bits, then the share. Bits fill each
//! byte from the low end.

use super::plan::{LEAST_PREFIX, Widths};
use crate::Result;
use crate::error::check;

/// The most bits that one read gives.
const STEP: u32 = 56;
/// Zero bytes after the last entry, so that a word can be read anywhere.
const PADDING: usize = 8;

#[derive(Clone, Debug)]
pub struct List {
    pub widths: Widths,
    pub len: usize,
    /// The low bits of a gap.
    pub low: u32,
    bytes: Vec<u8>,
    /// Where the entries start that have each value of the first [`LEAST_PREFIX`] bits.
    starts: Vec<Cursor>,
}

/// An entry: its prefix, and the bit at which its share starts. Past the last, the prefix is `u64::MAX`.
#[derive(Clone, Copy, Debug)]
pub struct Cursor {
    pub prefix: u64,
    pub at: usize,
    /// The entries after it.
    left: usize,
}

#[derive(Default)]
struct Bits {
    bytes: Vec<u8>,
    pending: u128,
    len: u32,
}

impl Bits {
    #[inline]
    fn push(&mut self, value: u64, bits: u32) {
        self.pending |= (u128::from(value) & ((1 << bits) - 1)) << self.len;
        self.len += bits;
        if self.len >= 64 {
            self.bytes.extend((self.pending as u64).to_le_bytes());
            (self.pending, self.len) = (self.pending >> 64, self.len - 64);
        }
    }
}

impl List {
    /// The list of `entries` in rising order: each a prefix and the words of a share.
    pub fn new<'a>(widths: Widths, entries: impl Iterator<Item = (u64, &'a [u64])> + Clone) -> Self {
        let gaps =
            entries.clone().scan(0, |last, (prefix, _)| Some(prefix - std::mem::replace(last, prefix)));
        let len = entries.clone().count();
        let mean = ((1u64 << widths.prefix) / len.max(1) as u64).max(2).ilog2();
        let size = |&low: &u32| gaps.clone().map(|gap| (gap >> low) + u64::from(low)).sum::<u64>();
        let (low, mut bits) = ((mean - 1..=mean + 1).min_by_key(size).unwrap_or(mean), Bits::default());
        for (gap, (_, share)) in gaps.clone().zip(entries) {
            (0..gap >> low >> 5).for_each(|_| bits.push(0, 32));
            bits.push(1 << (gap >> low & 31), (gap >> low & 31) as u32 + 1);
            bits.push(gap, low);
            (0..widths.share)
                .step_by(64)
                .zip(share)
                .for_each(|(done, &word)| bits.push(word, (widths.share - done).min(64)));
        }
        bits.bytes.extend(&bits.pending.to_le_bytes()[..bits.len.div_ceil(8) as usize]);
        Self::over(widths, len, low, bits.bytes).expect("it is as it was written")
    }

    /// Checks that `bytes` are `len` entries and nothing else.
    pub fn over(widths: Widths, len: usize, low: u32, mut bytes: Vec<u8>) -> Result<Self> {
        let size = bytes.len();
        check(low <= 49 && len <= 8 * size, "a list is out of range")?;
        bytes.extend([0; PADDING]);
        let mut list = Self { widths, len, low, bytes, starts: Vec::new() };
        let (mut cursor, mut end, shift) = (list.entry(0, 0, len), 0, widths.prefix - LEAST_PREFIX);
        for stretch in 1..=1u64 << LEAST_PREFIX {
            list.starts.push(cursor);
            while cursor.prefix < stretch << shift {
                end = cursor.at + widths.share as usize;
                cursor = list.after(cursor);
            }
        }
        let is_whole = cursor.prefix == u64::MAX && cursor.left == 0 && end.div_ceil(8) == size;
        check(is_whole && list.word(end) == 0, "a list is malformed").map(|()| list)
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - PADDING]
    }

    /// At least [`STEP`] bits from `at` on. Past the end they are zeros.
    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        let bytes = self.bytes.get(at / 8..).and_then(|rest| rest.first_chunk());
        bytes.map_or(0, |bytes| u64::from_le_bytes(*bytes) >> (at % 8))
    }

    /// The first of `left` entries from the bit `at`, after one with the prefix `last`.
    #[inline(always)]
    fn entry(&self, last: u64, mut at: usize, left: usize) -> Cursor {
        let (mut word, mut high) = (self.word(at), 0u64);
        let zeros = word.trailing_zeros();
        if left > 0 && zeros + self.low < STEP {
            let gap = u64::from(zeros) << self.low | word >> (zeros + 1) & ((1 << self.low) - 1);
            return Cursor { prefix: last + gap, at: at + (zeros + 1 + self.low) as usize, left: left - 1 };
        }
        while word & ((1 << STEP) - 1) == 0 && at < 8 * self.bytes.len() {
            (at, high) = (at + STEP as usize, high + u64::from(STEP));
            word = self.word(at);
        }
        (at, high) = (at + word.trailing_zeros() as usize + 1, high + u64::from(word.trailing_zeros()));
        if left == 0 || word == 0 || high >> (50 - self.low) != 0 {
            return Cursor { prefix: u64::MAX, at, left };
        }
        let gap = high << self.low | self.word(at) & ((1 << self.low) - 1);
        Cursor { prefix: last + gap, at: at + self.low as usize, left: left - 1 }
    }

    /// The first entry whose prefix starts with the [`LEAST_PREFIX`] bits `stretch`, or comes after those.
    pub fn start(&self, stretch: usize) -> Cursor {
        self.starts[stretch]
    }

    /// The entry after `cursor`, which must not be past the last.
    #[inline(always)]
    pub fn after(&self, cursor: Cursor) -> Cursor {
        self.entry(cursor.prefix, cursor.at + self.widths.share as usize, cursor.left)
    }

    pub fn entries(&self) -> impl Iterator<Item = Cursor> {
        let is_entry = |cursor: &Cursor| cursor.prefix != u64::MAX;
        std::iter::successors(Some(self.start(0)).filter(is_entry), move |&cursor| {
            Some(self.after(cursor)).filter(is_entry)
        })
    }

    /// The first `bits` of the share at `at`, a word at a time.
    #[inline(always)]
    pub fn share(&self, at: usize, bits: u32) -> impl Iterator<Item = u64> {
        (0..bits).step_by(64).map(move |done| {
            let (at, wanted) = (at + done as usize, (bits - done).min(64));
            let word = if wanted <= STEP {
                self.word(at)
            } else {
                self.word(at) & 0xffff_ffff | self.word(at + 32) << 32
            };
            word & u64::MAX >> (64 - wanted)
        })
    }
}
