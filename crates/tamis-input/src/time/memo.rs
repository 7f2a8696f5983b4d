//! Remembers the midnight of recent stamps, so that most need only their `hh:mm:ss` read.
//!
//! Stamps of one length have their clock in one place. With the digits of the clock and its fraction
//! masked out, what is left (the date, the offset, the punctuation) is the key to a small table. This
//! serves every spelling alike, and records in any order.

use std::ops::Range;

use crate::vector::{above_nine, repeated};

const WORDS: usize = 5;
/// The longest stamp that is remembered.
const LONGEST: usize = 8 * WORDS;
const ENTRIES: usize = 512;

type Words = [u64; WORDS];

/// Where the digits of the clock are in stamps of one length.
#[derive(Clone, Copy, Default, PartialEq)]
struct Shape {
    clock: usize,
    /// Those digits.
    digits: Words,
    /// All other bytes of the stamp.
    rest: Words,
}

#[derive(Clone, Copy, Default)]
struct Entry {
    key: Words,
    /// The length of the stamp and the place of its clock; zero in an unused entry.
    form: usize,
    midnight: i64,
}

/// The table. It allocates at the first stamp, since most columns hold none.
#[derive(Default)]
pub(super) struct Memo(Option<Box<Tables>>);

struct Tables {
    shapes: [Shape; LONGEST + 1],
    entries: [Entry; ENTRIES],
}

impl Shape {
    /// The key of a stamp that fills at most `N` words, and its place in the table.
    #[inline(always)]
    fn key<const N: usize>(&self, padded: &[u8; LONGEST]) -> Option<(Words, usize)> {
        let (mut key, mut hash, mut others) = ([0; WORDS], 0u64, 0);
        for (at, bytes) in padded.as_chunks().0[..N].iter().enumerate() {
            let word = u64::from_le_bytes(*bytes);
            others |= above_nine(word ^ repeated(b'0')) & self.digits[at];
            key[at] = word & self.rest[at];
            hash = hash.rotate_left(13) ^ key[at];
        }
        let hash = (hash ^ hash >> 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (others == 0).then_some((key, (hash >> (64 - ENTRIES.ilog2())) as usize))
    }

    fn form(&self, len: usize) -> usize {
        self.clock << 8 | len | 1 << 16
    }
}

impl Tables {
    #[inline(always)]
    fn recall<const N: usize>(&self, padded: &[u8; LONGEST], len: usize) -> Option<i64> {
        let shape = &self.shapes[len];
        let (key, place) = shape.key::<N>(padded)?;
        let entry = &self.entries[place];
        let difference =
            (0..N).fold((entry.form ^ shape.form(len)) as u64, |all, at| all | entry.key[at] ^ key[at]);
        let digits = u64::from_le_bytes(*padded.get(shape.clock..)?.first_chunk()?) & 0x0f0f_000f_0f00_0f0f;
        let pairs = digits * 10 + (digits >> 8);
        let [hour, minute, second] = [0, 24, 48].map(|shift| i64::from((pairs >> shift) as u8));
        let is_known = (difference == 0) & (hour < 24) & (minute < 60) & (second < 60);
        is_known.then(|| entry.midnight + 3600 * hour + 60 * minute + second)
    }
}

impl Memo {
    /// The time in the first `len` bytes of `padded`, if a stamp of the same day is remembered.
    #[inline(always)]
    pub fn recall(&self, padded: &[u8], len: usize) -> Option<i64> {
        let (tables, padded) = (self.0.as_deref()?, padded.first_chunk()?);
        match len {
            0..=24 => tables.recall::<3>(padded, len),
            25..=LONGEST => tables.recall::<WORDS>(padded, len),
            _ => None,
        }
    }

    /// Remembers that the stamp `text`, with its `hh:mm:ss` and fraction at `clock`, counts from `midnight`.
    pub fn remember(&mut self, text: &[u8], clock: Range<usize>, midnight: i64) {
        let mut padded = [0; LONGEST];
        let Some(start) = padded.get_mut(..text.len()) else { return };
        start.copy_from_slice(text);
        let mut shape = Shape { clock: clock.start, ..Shape::default() };
        for (at, byte) in text.iter().enumerate() {
            let is_digit = clock.contains(&at) && byte.is_ascii_digit();
            (if is_digit { &mut shape.digits } else { &mut shape.rest })[at / 8] |= 0xff << (at % 8 * 8);
        }
        let tables = self.0.get_or_insert_with(|| {
            Box::new(Tables { shapes: [Shape::default(); LONGEST + 1], entries: [Entry::default(); ENTRIES] })
        });
        tables.shapes[text.len()] = shape;
        let key = if text.len() <= 24 { shape.key::<3>(&padded) } else { shape.key::<WORDS>(&padded) };
        if let Some((key, place)) = key {
            tables.entries[place] = Entry { key, form: shape.form(text.len()), midnight };
        }
    }
}
