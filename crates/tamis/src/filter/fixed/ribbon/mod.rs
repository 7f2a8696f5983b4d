//! The bumped ribbon filter: a key's tag is the XOR of some of 64 neighbouring rows.
//!
//! A layer has fewer rows than keys, so almost none is wasted. The keys that do not fit are *bumped*
//! to the next layer, and two bits for each bucket say which they are. From Dillinger,
//! Hübschle-Schneider, Sanders and Walzer, "Fast Succinct Retrieval and Approximate Membership using
//! Ribbon".

mod build;
mod layer;

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x8, u64x4};

use self::layer::{BUCKET, GROUP, Layer, THRESHOLDS, coefficients, next_hash};
use super::{Outline, cannot_merge, is_tag, sort_distinct, tag_bits};
use crate::batch::{self, CHUNK, Picked};
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::{Filter, Static};
use crate::format::{Reader, Tag, Writer};
use crate::simd::{self, prefetch};
use crate::{Facts, Hashing, Result, Summary};

const HEAD: Tag = *b"head";
const BUMPS: Tag = *b"bump";
const ROWS: Tag = *b"rows";
/// Each layer passes on about a sixteenth of its keys.
const MAX_LAYERS: usize = 64;
/// Words after the last group, so that the words of any group can be read eight at a time.
const PADDING: usize = 8;

/// The smallest filter: a large one takes under 1% more bits than its tags, from 4 bits up.
///
/// ```
/// use tamis::filter::RibbonFilter;
/// use tamis::prelude::*;
///
/// let keys: Vec<u64> = (0..100_000).collect();
/// let filter = RibbonFilter::from_keys(&keys, 1.0 / 256.0)?;
/// assert!(filter.contains(99_999));
/// assert!(filter.memory() < 101_000);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct RibbonFilter {
    tables: Tables,
    outline: Outline,
    hashing: Hashing,
}

#[derive(Clone, Debug)]
struct Tables {
    layers: Vec<Layer>,
    /// Two bits for each bucket.
    thresholds: Buffer<u8>,
    /// For each group of rows, a word for each bit of a tag.
    words: Buffer<u64>,
}

impl Tables {
    #[inline(always)]
    fn is_bumped(&self, layer: &Layer, start: usize) -> bool {
        let bucket = layer.bucket(start);
        start % BUCKET < THRESHOLDS[usize::from(self.thresholds[bucket / 4] >> (bucket % 4 * 2) & 3)]
    }

    #[inline(always)]
    fn matches<S: Simd>(&self, simd: S, layer: &Layer, start: usize, hash: u64, bits: usize) -> bool {
        let words = &self.words[layer.group(start) * bits..][..bits + bits.next_multiple_of(8)];
        let spread = u128::from(coefficients(hash)) << (start % GROUP);
        let mut sum = 0;
        for bit in (0..bits).step_by(8) {
            let (first, second) = (&words[bit..], &words[bits + bit..]);
            sum |= parities(pick(simd, first, second, spread), pick(simd, &first[4..], &second[4..], spread))
                << bit;
        }
        is_tag(sum, hash, bits as u32)
    }

    #[inline(always)]
    fn contains<S: Simd>(&self, simd: S, mut hash: u64, bits: usize) -> bool {
        for layer in &self.layers {
            let start = layer.start(hash);
            if !self.is_bumped(layer, start) {
                return self.matches(simd, layer, start, hash, bits);
            }
            hash = next_hash(hash);
        }
        false
    }

    /// Answers up to [`CHUNK`] hashes a layer at a time, so that the bumped ones are fetched ahead too.
    #[inline(always)]
    fn answer_chunk<S: Simd>(&self, simd: S, hashes: &[u64], found: &mut [bool], bits: usize) {
        // The keys that have come this far: their hashes in this layer, and their places in `found`.
        let (mut open, mut places) = ([0; CHUNK], std::array::from_fn::<_, CHUNK, _>(|place| place as u16));
        let mut len = hashes.len();
        open[..len].copy_from_slice(hashes);
        for layer in &self.layers {
            let mut bumped = [0; CHUNK / Picked::MOST];
            batch::drive(
                &mut (),
                len,
                #[inline(always)]
                |_, index| {
                    let start = layer.start(open[index]);
                    let words = self.words.as_ptr().wrapping_add(layer.group(start) * bits);
                    for word in (0..2 * bits).step_by(8) {
                        prefetch(words.wrapping_add(word));
                    }
                    if !bits.is_multiple_of(8) {
                        prefetch(words.wrapping_add(2 * bits - 1));
                    }
                    prefetch(self.thresholds.as_ptr().wrapping_add(layer.bucket(start) / 4));
                    start
                },
                #[inline(always)]
                |_, index, start| {
                    bumped[index / Picked::MOST] |=
                        u64::from(self.is_bumped(layer, start)) << (index % Picked::MOST);
                    found[usize::from(places[index])] = self.matches(simd, layer, start, open[index], bits);
                },
            );
            len = 0;
            for (first, bumped) in (0..).step_by(Picked::MOST).zip(bumped) {
                for index in Picked(bumped).map(|index| first + index) {
                    (open[len], places[len]) = (next_hash(open[index]), places[index]);
                    len += 1;
                }
            }
            if len == 0 {
                break;
            }
        }
        places[..len].iter().for_each(|&place| found[usize::from(place)] = false);
    }
}

/// For four bits of a tag, a word whose parity is the sum of the rows in `spread` over two groups.
#[inline(always)]
fn pick<S: Simd>(simd: S, first: &[u64], second: &[u64], spread: u128) -> u64x4<S> {
    u64x4::from_slice(simd, &first[..4]) & spread as u64
        ^ u64x4::from_slice(simd, &second[..4]) & (spread >> 64) as u64
}

/// The parity of each of eight words, as a bit.
#[inline(always)]
fn parities<S: Simd>(low: u64x4<S>, high: u64x4<S>) -> u64 {
    let (low, high): (u32x8<S>, u32x8<S>) = (low.bitcast(), high.bitcast());
    let mut folded = low.unzip_low(high) ^ low.unzip_high(high);
    for shift in [16, 8, 4, 2, 1] {
        folded ^= folded << shift;
    }
    folded.cast_signed().simd_lt(0).to_bitmask()
}

impl RibbonFilter {
    /// How many different keys it holds.
    pub fn len(&self) -> u64 {
        self.outline.keys
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.outline.keys == 0
    }
}

impl Filter for RibbonFilter {
    fn contains_hash(&self, hash: u64) -> bool {
        dispatch!(simd::level(), simd => match self.outline.bits {
            8 => self.tables.contains(simd, hash, 8),
            bits => self.tables.contains(simd, hash, bits as usize),
        })
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            dispatch!(simd::level(), simd => match self.outline.bits {
                8 => self.tables.answer_chunk(simd, hashes, found, 8),
                bits => self.tables.answer_chunk(simd, hashes, found, bits as usize),
            });
        }
    }

    fn memory(&self) -> usize {
        let Tables { layers, thresholds, words } = &self.tables;
        size_of_val(&**layers) + thresholds.len() + size_of_val(&**words)
    }

    fn fpr(&self) -> f64 {
        self.outline.fpr()
    }
}

impl Static for RibbonFilter {
    fn from_hashes(mut hashes: Vec<u64>, fpr: f64, hashing: Hashing) -> Result<Self> {
        let bits = tag_bits(fpr)?;
        let keys = sort_distinct(&mut hashes);
        hashes.truncate(keys);
        let outline = Outline { keys: keys as u64, bits };
        Ok(Self { tables: build::build(hashes, bits)?, outline, hashing })
    }
}

impl Summary for RibbonFilter {
    const KIND: &'static str = "ribbon";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        self.outline.facts(self.memory())
    }

    /// Always fails: a static filter is built from all its keys at once.
    fn merge(&mut self, _: &Self) -> Result<()> {
        Err(cannot_merge(Self::KIND))
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = self.outline.encode();
        head.size(self.tables.layers.len());
        for layer in &self.tables.layers {
            head.size(layer.buckets);
        }
        file.section(HEAD, head.finish());
        file.section(BUMPS, &*self.tables.thresholds);
        file.section(ROWS, bytemuck::cast_slice::<_, u8>(&self.tables.words));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (thresholds, words) = (file.take::<u8>(BUMPS)?, file.take::<u64>(ROWS)?);
        let mut layers = Vec::new();
        let outline = file.decode(HEAD, |from| {
            let (outline, count) = (Outline::decode(from)?, from.count()?);
            check(count <= MAX_LAYERS, "it has too many layers")?;
            for _ in 0..count {
                let buckets = from.number()?;
                check((1..=words.len()).contains(&buckets), "the size of a layer is out of range")?;
                layers.push(Layer::after(&layers, buckets));
            }
            Ok(outline)
        })?;
        let end = Layer::after(&layers, 0);
        let sizes = (end.first_bucket.div_ceil(4), end.first_group.checked_mul(outline.bits as usize));
        check(
            sizes == (thresholds.len(), words.len().checked_sub(PADDING)) && sizes.1.is_some(),
            "its layers and its rows disagree",
        )?;
        check((outline.keys == 0) == layers.is_empty(), "its counts disagree")?;
        Ok(Self { tables: Tables { layers, thresholds, words }, outline, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }
}
