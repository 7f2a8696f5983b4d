//! 4 KiB of sorted fingerprints and their counts, searched without being decoded.
//!
//! A fingerprint is stored as its offset from the page's first: the low bits packed, and the rest in
//! unary (Elias-Fano). Counts are Elias gamma codes, with lengths and digits apart so that one can
//! be found by rank. A page whose counts are all 1 stores none.

use bytemuck::{Pod, Zeroable};
use fearless_simd::Simd;
use tamis::bits::select;

pub(super) const PAGE: usize = 4096;
const WORDS: usize = (PAGE - 24) / 8;
/// The bits that are certain to fit, though each of the four streams starts a new word.
const ROOM: u64 = 64 * (WORDS as u64 - 3);
const MOST_ENTRIES: usize = 8192;
/// The entries whose spacing sets the number of low bits.
pub(super) const SAMPLE: usize = 512;

/// A fingerprint, and how many copies of it were added or, if negative, removed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Entry {
    pub fingerprint: u64,
    pub count: i64,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Page {
    checksum: u32,
    entries: u16,
    low_bits: u16,
    first: u64,
    /// The words at which the low bits, the high bits, the counts' lengths and their digits end.
    ends: [u16; 4],
    words: [u64; WORDS],
}

/// The low bits that make the front of `entries` smallest.
fn low_bits(entries: &[Entry]) -> u64 {
    let sample = &entries[..entries.len().min(SAMPLE)];
    let span = sample[sample.len() - 1].fingerprint - sample[0].fingerprint;
    (span / sample.len() as u64).max(1).ilog2().into()
}

/// 1, -1, 2, -2 ... as 1, 2, 3, 4 ...
fn code_of(count: i64) -> u64 {
    (2 * count.unsigned_abs().min(i64::MAX as u64)) - u64::from(count > 0)
}

fn count_of(code: u64) -> i64 {
    if code & 1 == 1 { (code >> 1).wrapping_add(1) as i64 } else { -((code >> 1) as i64) }
}

impl Page {
    /// A number of entries that is enough to fill a page which starts with `entries`.
    pub fn enough(entries: &[Entry]) -> usize {
        ((ROOM / (low_bits(entries) + 2)) as usize).clamp(SAMPLE, MOST_ENTRIES)
    }

    /// Fills the page from the front of `entries`, which ascend and have no count of zero, and
    /// returns how many it took.
    #[inline(always)]
    pub fn fill(&mut self, entries: &[Entry]) -> usize {
        let (first, low) = (entries[0].fingerprint, low_bits(entries));
        let high = |at: usize| (entries[at].fingerprint - first) >> low;
        let fits = |len: usize, digits: u64| {
            let counts = if digits > 0 { len as u64 + 2 * digits } else { 0 };
            len as u64 * (low + 1) + high(len - 1) + counts <= ROOM
        };
        let digits_of = |entry: &Entry| u64::from((code_of(entry.count) | 1).ilog2());
        let (mut len, mut digits) = (0, 0);
        for step in [256, 16, 1] {
            while let Some(more) = entries.get(len..len + step).filter(|_| len + step <= MOST_ENTRIES) {
                let plain = more.iter().fold(true, |plain, entry| plain & (entry.count == 1));
                let sum = if plain { digits } else { digits + more.iter().map(digits_of).sum::<u64>() };
                if !fits(len + step, sum) {
                    break;
                }
                (len, digits) = (len + step, sum);
            }
        }
        let (entries, count) = (&entries[..len], len as u64);
        let lengths = if digits > 0 { count + digits } else { 0 };
        let mut end = 0;
        let ends = [count * low, count + high(len - 1), lengths, digits].map(|bits| {
            end += bits.div_ceil(64) as u16;
            end
        });
        *self = Self { entries: len as u16, low_bits: low as u16, first, ends, ..Self::zeroed() };
        let offsets = entries.iter().map(|entry| entry.fingerprint - first);
        self.pack(0, offsets.clone().map(|offset| (offset, low)));
        self.mark(ends[0], offsets.zip(0..).map(|(offset, at)| (offset >> low) + at));
        if digits > 0 {
            let mut next = 0;
            let ones = entries.iter().map(|entry| {
                next += digits_of(entry) + 1;
                next - 1
            });
            self.mark(ends[1], ones);
            self.pack(ends[2], entries.iter().map(|entry| (code_of(entry.count), digits_of(entry))));
        }
        self.checksum = self.sum();
        len
    }

    /// Writes the given low bits of each value, from the word `start` on.
    #[inline(always)]
    fn pack(&mut self, start: u16, values: impl Iterator<Item = (u64, u64)>) {
        let (mut at, mut word, mut used) = (usize::from(start), 0, 0);
        for (value, bits) in values {
            let value = value & ((1 << bits) - 1);
            word |= value << used;
            used += bits;
            if used >= 64 {
                self.words[at] = word;
                (at, used) = (at + 1, used - 64);
                word = value >> (bits - used);
            }
        }
        if used > 0 {
            self.words[at] = word;
        }
    }

    /// Sets the bits at ascending `positions`, counted from the word `start`.
    #[inline(always)]
    fn mark(&mut self, start: u16, positions: impl Iterator<Item = u64>) {
        let (mut last, mut word) = (0, 0);
        for position in positions {
            let at = (position / 64) as usize;
            word = std::hint::select_unpredictable(at == last, word, 0) | 1 << (position % 64);
            self.words[usize::from(start) + at] = word;
            last = at;
        }
    }

    fn sum(&self) -> u32 {
        crc32fast::hash(&bytemuck::bytes_of(self)[4..])
    }

    /// Whether it is the undamaged page that starts at `first`.
    pub fn is_sound(&self, first: u64) -> bool {
        self.checksum == self.sum()
            && self.first == first
            && self.entries > 0
            && self.low_bits < 64
            && self.ends.is_sorted()
            && usize::from(self.ends[3]) <= WORDS
    }

    #[inline(always)]
    fn word(&self, at: usize) -> u64 {
        self.words[at.min(WORDS - 1)]
    }

    /// The 64 bits from `position` on, counted from the word `start`.
    #[inline(always)]
    fn bits(&self, start: u16, position: u64) -> u64 {
        let at = usize::from(start) + (position / 64) as usize;
        ((u128::from(self.word(at + 1)) << 64 | u128::from(self.word(at))) >> (position % 64)) as u64
    }

    #[inline(always)]
    fn low(&self, at: u64) -> u64 {
        self.bits(0, at * u64::from(self.low_bits)) & ((1 << self.low_bits) - 1)
    }

    #[inline(always)]
    fn has_counts(&self) -> bool {
        self.ends[2] > self.ends[1]
    }

    /// The count of entry `at`, whose length is written from `position` on, and where the next is.
    #[inline(always)]
    fn count(&self, at: u64, position: u64) -> (i64, u64) {
        let digits = self.bits(self.ends[1], position).trailing_zeros() % 64;
        let code = 1 << digits | self.bits(self.ends[2], position - at) & ((1 << digits) - 1);
        (count_of(code), position + u64::from(digits) + 1)
    }

    /// Starts a search for fingerprints in ascending order.
    #[inline(always)]
    pub fn search(&self) -> Search<'_> {
        let stream = |at: usize| &self.words[self.ends[at].into()..self.ends[at + 1].into()];
        Search { page: self, highs: Ranks::new(stream(0), u64::MAX), lengths: Ranks::new(stream(1), 0) }
    }
}

/// Finds the ones of a stream, or its zeros, by ranks that do not descend.
struct Ranks<'a> {
    words: &'a [u64],
    flip: u64,
    at: usize,
    before: u64,
}

impl<'a> Ranks<'a> {
    fn new(words: &'a [u64], flip: u64) -> Self {
        Self { words, flip, at: 0, before: 0 }
    }

    /// The position that follows the first `count` of them.
    #[inline(always)]
    fn after(&mut self, simd: impl Simd, count: u64) -> Option<u64> {
        let Some(rank) = count.checked_sub(1) else { return Some(0) };
        loop {
            let word = self.words.get(self.at)? ^ self.flip;
            let through = self.before + u64::from(word.count_ones());
            if rank < through {
                return Some(
                    64 * self.at as u64 + u64::from(select(simd, word, (rank - self.before) as u32)) + 1,
                );
            }
            (self.at, self.before) = (self.at + 1, through);
        }
    }
}

pub(super) struct Search<'a> {
    page: &'a Page,
    highs: Ranks<'a>,
    lengths: Ranks<'a>,
}

impl Search<'_> {
    /// The count of `fingerprint`, which is not below the page's first or the one asked for before.
    #[inline(always)]
    pub fn count(&mut self, simd: impl Simd, fingerprint: u64) -> i64 {
        let page = self.page;
        let offset = fingerprint - page.first;
        let (high, low) = (offset >> page.low_bits, offset & ((1 << page.low_bits) - 1));
        let Some(position) = self.highs.after(simd, high) else { return 0 };
        let shares_high = |at: &u64| page.bits(page.ends[0], at + high) & 1 == 1;
        let found =
            (position - high..page.entries.into()).take_while(shares_high).find(|&at| page.low(at) == low);
        match found {
            Some(at) if page.has_counts() => {
                self.lengths.after(simd, at).map_or(1, |from| page.count(at, from).0)
            }
            found => found.is_some().into(),
        }
    }
}

/// How far a page has been decoded.
#[derive(Default)]
pub(super) struct Place {
    entry: u64,
    /// The positions in the high bits, and in the counts' lengths.
    high: u64,
    length: u64,
}

impl Place {
    /// Decodes the next entries of `page` into the front of `out`, and returns how many; `None` if
    /// the page contradicts itself.
    #[inline(always)]
    pub fn decode(&mut self, page: &Page, out: &mut [Entry]) -> Option<usize> {
        let len = out.len().min((u64::from(page.entries) - self.entry) as usize);
        let highs = &page.words[page.ends[0].into()..page.ends[1].into()];
        let mut index = (self.high / 64) as usize;
        let mut word = highs.get(index).map_or(0, |word| word & u64::MAX << (self.high % 64));
        let mut position = 0;
        for (entry, at) in out[..len].iter_mut().zip(self.entry..) {
            while word == 0 {
                index += 1;
                word = *highs.get(index)?;
            }
            position = 64 * index as u64 + u64::from(word.trailing_zeros());
            word &= word - 1;
            let offset = (position - at) << page.low_bits | page.low(at);
            *entry = Entry { fingerprint: page.first.wrapping_add(offset), count: 1 };
        }
        if page.has_counts() {
            for (entry, at) in out[..len].iter_mut().zip(self.entry..) {
                (entry.count, self.length) = page.count(at, self.length);
            }
        }
        (self.entry, self.high) = (self.entry + len as u64, position + 1);
        Some(len)
    }

    pub fn is_at_end(&self, page: &Page) -> bool {
        self.entry == u64::from(page.entries)
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn a_page_gives_back_entries_of_any_spacing_and_count() {
        let mut random = fastrand::Rng::with_seed(1);
        for round in 0..400 {
            let (mut fingerprint, gap) = (random.u64(..1000), 1 << (round % 46));
            let entries: Vec<_> = (0..random.usize(1..10_000))
                .map(|_| {
                    fingerprint += if random.u16(..3000) == 0 { 1 << 50 } else { random.u64(1..=gap) };
                    let count = (random.i64(..) >> random.u32(..64)) | 1;
                    Entry { fingerprint, count: if random.u32(..200) < round % 5 * 9 { count } else { 1 } }
                })
                .collect();
            let mut page = Page::zeroed();
            let entries = &entries[..page.fill(&entries)];
            assert!(page.is_sound(entries[0].fingerprint));
            let (mut place, mut decoded, mut block) = (Place::default(), Vec::new(), [Entry::default(); 77]);
            while !place.is_at_end(&page) {
                let len = place.decode(&page, &mut block).unwrap();
                decoded.extend_from_slice(&block[..len]);
            }
            assert_eq!(decoded, entries);
            for level in tamis::simd::levels() {
                let mut search = page.search();
                for (at, entry) in entries.iter().enumerate() {
                    let mut count = |fingerprint| dispatch!(level, simd => search.count(simd, fingerprint));
                    assert_eq!(count(entry.fingerprint), entry.count);
                    if entries.get(at + 1).is_none_or(|next| next.fingerprint > entry.fingerprint + 1) {
                        assert_eq!(count(entry.fingerprint + 1), 0);
                    }
                }
            }
        }
    }
}
