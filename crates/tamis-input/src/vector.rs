//! The vector code that finds separators, written once for every instruction set.
//!
//! Each block of 64 bytes becomes one bit mask per character of interest. The set bits are then written
//! out as positions, several at a time and past the last one, so that the loop has no branch that depends
//! on where a field ends.

use fearless_simd::{Level, dispatch, prelude::*, u8x32, u8x64};

const BLOCK: usize = 64;
/// How many bytes are indexed between checks that the output has room.
const STRETCH: usize = 64 * BLOCK;

/// What [`index`] looks for.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Separators {
    pub eol: u8,
    /// Equal to `eol` when only records are wanted.
    pub delimiter: u8,
}

/// What [`index`] saw on its way.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Index {
    /// How many positions were written.
    pub marks: usize,
    /// How many of them are line ends.
    pub records: usize,
    pub has_cr: bool,
    pub has_quotes: bool,
    /// Whether a quote is doubled, or stands anywhere but around a field.
    pub has_inner_quotes: bool,
}

#[inline(always)]
fn equal<S: Simd>(simd: S, block: u8x64<S>, byte: u8) -> u64 {
    block.simd_eq(u8x64::splat(simd, byte)).to_bitmask()
}

/// Writes the positions in `text` of the bits that `find` sets for each block, and counts them.
#[inline(always)]
fn positions<S: Simd>(
    simd: S,
    text: &[u8],
    filler: u8,
    marks: &mut Vec<u32>,
    mut find: impl FnMut(u8x64<S>) -> u64,
) -> usize {
    let (blocks, rest) = text.as_chunks::<BLOCK>();
    let mut last = [[filler; BLOCK]];
    last[0][..rest.len()].copy_from_slice(rest);
    let (mut count, mut base) = (0, 0);
    for stretch in blocks.chunks(STRETCH / BLOCK).chain([&last[..]]) {
        if marks.len() < count + STRETCH + BLOCK {
            marks.resize(count + STRETCH + BLOCK, 0);
        }
        let marks = marks.as_mut_slice();
        for block in stretch {
            let mut bits = find(u8x64::from_slice(simd, block));
            let found = bits.count_ones() as usize;
            let out = &mut marks[count..count + BLOCK];
            for (group, out) in out.as_chunks_mut::<4>().0.iter_mut().enumerate() {
                for position in out {
                    *position = base + bits.trailing_zeros();
                    bits &= bits.wrapping_sub(1);
                }
                if found <= 4 * (group + 1) {
                    break;
                }
            }
            count += found;
            base += BLOCK as u32;
        }
    }
    // The filler of the last block may itself have been marked.
    while count > 0 && marks[count - 1] as usize >= text.len() {
        count -= 1;
    }
    count
}

/// Writes the position of every separator in `text` to the start of `marks`.
pub(crate) fn index(level: Level, text: &[u8], separators: Separators, marks: &mut Vec<u32>) -> Index {
    let Separators { eol, delimiter } = separators;
    dispatch!(level, simd => {
        let (mut records, mut returns) = (0, 0);
        let marks = positions(simd, text, b' ', marks, #[inline(always)] |block| {
            let ends = equal(simd, block, eol);
            records += ends.count_ones() as usize;
            returns |= equal(simd, block, b'\r');
            ends | equal(simd, block, delimiter)
        });
        Index { marks, records, has_cr: returns != 0, ..Index::default() }
    })
}

/// Like [`index`], but passes over separators in quoted fields. `text` starts a record.
///
/// If `spaced`, a quote may also open a field after a space.
pub(crate) fn index_quoted(
    level: Level,
    text: &[u8],
    separators: Separators,
    spaced: bool,
    marks: &mut Vec<u32>,
) -> Index {
    let Separators { eol, delimiter } = separators;
    dispatch!(level, simd => {
        let (mut records, mut returns) = (0, 0);
        let mut quoting = Quoting { after_separator: 1, ..Quoting::default() };
        let marks = positions(simd, text, delimiter, marks, #[inline(always)] |block| {
            let (ends, crs) = (equal(simd, block, eol), equal(simd, block, b'\r'));
            let all = ends | equal(simd, block, delimiter);
            let spaces = if spaced { equal(simd, block, b' ') } else { 0 };
            let outside = !quoting.inside(equal(simd, block, b'"'), all | spaces, crs);
            records += (ends & outside).count_ones() as usize;
            returns |= crs;
            all & outside
        });
        Index { marks, records, has_cr: returns != 0, has_quotes: true, has_inner_quotes: spaced || quoting.odd != 0 }
    })
}

/// What one block must know about those before it.
#[derive(Default)]
struct Quoting {
    /// All ones inside a quoted field.
    open: u64,
    /// One if the last byte was a separator, a closing quote, or a CR after a closing quote.
    after_separator: u64,
    after_closing: u64,
    after_closing_cr: u64,
    odd: u64,
}

impl Quoting {
    /// The bytes of the next block that are inside quoted fields.
    ///
    /// That is the running parity of the quotes, once those that are plain text are taken out. A quote
    /// is plain text if it would open a field anywhere but at its start, as in `5" disk`.
    #[inline(always)]
    fn inside(&mut self, mut quotes: u64, separators: u64, returns: u64) -> u64 {
        let starts = separators << 1 | self.after_separator;
        loop {
            let inside = [1, 2, 4, 8, 16, 32].iter().fold(quotes, |bits, by| bits ^ bits << by) ^ self.open;
            let closing = quotes & !inside;
            let closed = closing << 1 | self.after_closing;
            let plain = quotes & inside & !(starts | closed);
            if plain == 0 {
                let closed_cr = closed & returns & !separators;
                self.odd |= (closed & !returns | closed_cr << 1 | self.after_closing_cr) & !separators;
                self.open = (inside as i64 >> 63) as u64;
                self.after_separator = separators >> 63;
                self.after_closing = closing >> 63;
                self.after_closing_cr = closed_cr >> 63;
                return inside;
            }
            self.odd = 1;
            quotes ^= plain & plain.wrapping_neg();
        }
    }
}

/// Writes the start and the end of each run of bytes other than space, tab, CR and LF, and counts both.
/// `text` ends with one of those four.
pub(crate) fn word_edges(level: Level, text: &[u8], marks: &mut Vec<u32>) -> usize {
    dispatch!(level, simd => {
        let mut after_blank = 1;
        positions(simd, text, b' ', marks, #[inline(always)] |block| {
            let blanks = b" \t\r\n".iter().fold(0, |bits, &byte| bits | equal(simd, block, byte));
            let edges = blanks ^ (blanks << 1 | after_blank);
            after_blank = blanks >> 63;
            edges
        })
    })
}

/// The position of the first of `bytes` in `text` from `at` on, or the length of `text`.
///
/// Unlike `memchr` this is inlined, which pays when the distance is a few dozen bytes.
#[inline(always)]
pub(crate) fn find<S: Simd, const N: usize>(simd: S, text: &[u8], mut at: usize, bytes: [u8; N]) -> usize {
    loop {
        match hits(simd, text, at, bytes) {
            0 => at += 32,
            hits => return at + hits.trailing_zeros() as usize,
        }
    }
}

/// A bit for each of the 32 bytes of `text` from `at` on that is one of `bytes`, or lies past its end.
#[inline(always)]
pub(crate) fn hits<S: Simd, const N: usize>(simd: S, text: &[u8], at: usize, bytes: [u8; N]) -> u32 {
    let Some(block) = text.get(at..at + 32) else { return last_hits(text, at, &bytes) };
    let block = u8x32::from_slice(simd, block);
    let mut hits = block.simd_eq(u8x32::splat(simd, bytes[0]));
    for &byte in &bytes[1..] {
        hits |= block.simd_eq(u8x32::splat(simd, byte));
    }
    hits.to_bitmask() as u32
}

/// [`hits`] near the end of `text`.
#[cold]
fn last_hits(text: &[u8], at: usize, bytes: &[u8]) -> u32 {
    let is_hit = |offset: usize| text.get(at + offset).is_none_or(|byte| bytes.contains(byte));
    (0..32).fold(0, |bits, offset| bits | u32::from(is_hit(offset)) << offset)
}

/// Whether the `len` bytes of `text` from `first` on are those from `second` on, which is the later.
#[inline(always)]
pub(crate) fn same<S: Simd>(simd: S, text: &[u8], first: usize, second: usize, len: usize) -> bool {
    match (text.get(first..first + 32), text.get(second..second + 32)) {
        (Some(first), Some(second)) if len <= 32 => {
            let equal = u8x32::from_slice(simd, first).simd_eq(u8x32::from_slice(simd, second));
            equal.to_bitmask().trailing_ones() as usize >= len
        }
        _ => text[second..].starts_with(&text[first..first + len]),
    }
}

/// How many line ends `text` holds.
pub(crate) fn count_lines(text: &[u8], eol: u8) -> u64 {
    memchr::memchr_iter(eol, text).count() as u64
}

/// The first eight bytes of `text` as a little-endian word.
#[inline(always)]
pub(crate) fn word(text: &[u8]) -> Option<u64> {
    text.first_chunk().copied().map(u64::from_le_bytes)
}

/// A word that holds `byte` eight times.
pub(crate) const fn repeated(byte: u8) -> u64 {
    u64::from_le_bytes([byte; 8])
}

/// The top bit of each byte of `word` that is above 9.
#[inline(always)]
pub(crate) fn above_nine(word: u64) -> u64 {
    (((word & repeated(0x7f)) + repeated(0x76)) | word) & repeated(0x80)
}

/// The number whose eight decimal digits are the bytes of `word`, the lowest byte first.
#[inline(always)]
pub(crate) fn eight_digits(word: u64) -> u32 {
    let four_digits = |half: u32| {
        let pairs = (half.wrapping_mul(10 << 8 | 1) >> 8) & 0x00ff_00ff;
        pairs.wrapping_mul(100 << 16 | 1) >> 16
    };
    four_digits(word as u32) * 10_000 + four_digits((word >> 32) as u32)
}
