//! The rows of a solved ribbon: how they are asked, narrowed and saved.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x8, u64x4};

use super::layer::{BUCKET, GROUP, Layer, THRESHOLDS, coefficients, next_hash};
use crate::Result;
use crate::batch::{self, CHUNK, Picked};
use crate::buffer::Buffer;
use crate::error::check;
use crate::filter::fixed::is_tag;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::simd::{self, prefetch};

/// Each layer passes on about a sixteenth of its keys.
pub(super) const MAX_LAYERS: usize = 64;
/// Words after the last group, so that the words of any group can be read eight at a time.
pub(super) const PADDING: usize = 8;

/// The names of the sections for the thresholds and for the rows.
pub type Sections = [Tag; 2];

/// A solved ribbon.
#[derive(Clone, Debug)]
pub struct Tables {
    pub(super) layers: Vec<Layer>,
    /// Two bits for each bucket.
    pub(super) thresholds: Buffer<u8>,
    /// For each group of rows, a word for each bit of a tag.
    pub(super) words: Buffer<u64>,
    /// The width of a tag.
    pub bits: u32,
}

impl Tables {
    /// Whether the rows of `hash` sum to its tag.
    #[inline(always)]
    pub fn contains<S: Simd>(&self, simd: S, hash: u64) -> bool {
        // An arm for each range lets the compiler drop the loop over words.
        match self.bits {
            1 => self.search(simd, hash, 1),
            8 => self.search(simd, hash, 8),
            bits @ 2..8 => self.search(simd, hash, bits as usize),
            bits => self.search(simd, hash, bits as usize),
        }
    }

    /// Answers [`contains`](Self::contains) for each hash.
    pub fn answer(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            dispatch!(simd::level(), simd => match self.bits {
                1 => self.answer_chunk(simd, hashes, found, 1),
                8 => self.answer_chunk(simd, hashes, found, 8),
                bits @ 2..8 => self.answer_chunk(simd, hashes, found, bits as usize),
                bits => self.answer_chunk(simd, hashes, found, bits as usize),
            });
        }
    }

    /// Whether it holds no key, and so matches none.
    pub fn is_empty(&self) -> bool {
        self.layers.is_empty()
    }

    /// Its rows, each of which takes a bit for each bit of a tag.
    pub fn rows(&self) -> usize {
        Layer::after(&self.layers, 0).first_group * GROUP
    }

    pub fn memory(&self) -> usize {
        self.memory_at(self.bits)
    }

    /// The bytes that it would take with tags of `bits` bits.
    pub fn memory_at(&self, bits: u32) -> usize {
        size_of_val(&*self.layers) + self.thresholds.len() + self.rows() / 8 * bits as usize + 8 * PADDING
    }

    /// The same ribbon with only the low `bits` bits of each tag. It matches all that this one does.
    pub fn narrowed(&self, bits: u32) -> Result<Self> {
        let (wide, narrow, groups) = (self.bits as usize, bits as usize, self.rows() / GROUP);
        let mut words = Buffer::try_zeroed(groups * narrow + PADDING)?;
        for (to, from) in words.chunks_mut(narrow).zip(self.words.chunks(wide)).take(groups) {
            to.copy_from_slice(&from[..narrow]);
        }
        Ok(Self { layers: self.layers.clone(), thresholds: self.thresholds.clone(), words, bits })
    }

    /// Adds the sizes of its layers to a head.
    pub fn encode(&self, head: &mut Encoder) {
        head.size(self.layers.len());
        for layer in &self.layers {
            head.size(layer.buckets);
        }
    }

    pub fn write<'a>(&'a self, file: &mut Writer<'a>, [bumps, rows]: Sections) {
        file.section(bumps, &*self.thresholds);
        file.section(rows, bytemuck::cast_slice::<_, u8>(&self.words));
    }

    /// Reads what [`encode`](Self::encode) and [`write`](Self::write) wrote.
    pub fn read(head: &mut Decoder, file: &mut Reader, [bumps, rows]: Sections, bits: u32) -> Result<Self> {
        let (thresholds, words) = (file.take::<u8>(bumps)?, file.take::<u64>(rows)?);
        let (mut layers, count) = (Vec::new(), head.count()?);
        check(count <= MAX_LAYERS, "it has too many layers")?;
        for _ in 0..count {
            let buckets = head.number()?;
            check((1..=words.len()).contains(&buckets), "the size of a layer is out of range")?;
            layers.push(Layer::after(&layers, buckets));
        }
        let end = Layer::after(&layers, 0);
        let sizes = (end.first_bucket.div_ceil(4), end.first_group.checked_mul(bits as usize));
        check(
            sizes == (thresholds.len(), words.len().checked_sub(PADDING)) && sizes.1.is_some(),
            "its layers and its rows disagree",
        )?;
        Ok(Self { layers, thresholds, words, bits })
    }

    #[inline(always)]
    fn is_bumped(&self, layer: &Layer, start: usize) -> bool {
        let bucket = layer.bucket(start);
        start % BUCKET < THRESHOLDS[usize::from(self.thresholds[bucket / 4] >> (bucket % 4 * 2) & 3)]
    }

    #[inline(always)]
    fn matches<S: Simd>(&self, simd: S, layer: &Layer, start: usize, hash: u64, bits: usize) -> bool {
        let words = &self.words[layer.group(start) * bits..][..bits + bits.next_multiple_of(8)];
        let spread = u128::from(coefficients(hash)) << (start % GROUP);
        if bits == 1 {
            let picked = words[0] & spread as u64 ^ words[1] & (spread >> 64) as u64;
            return is_tag(picked.count_ones().into(), hash, 1);
        }
        let mut sum = 0;
        for bit in (0..bits).step_by(8) {
            let (first, second) = (&words[bit..], &words[bits + bit..]);
            sum |= parities(pick(simd, first, second, spread), pick(simd, &first[4..], &second[4..], spread))
                << bit;
        }
        is_tag(sum, hash, bits as u32)
    }

    #[inline(always)]
    fn search<S: Simd>(&self, simd: S, mut hash: u64, bits: usize) -> bool {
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
