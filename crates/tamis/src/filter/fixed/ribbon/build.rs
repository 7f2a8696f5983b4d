//! Solves a ribbon's equations, layer by layer and shard by shard.

use fearless_simd::dispatch;

use super::RibbonFilter;
use super::layer::{BUCKET, GROUP, Layer, SHARD, THRESHOLDS, coefficients, next_hash};
use super::tables::{MAX_LAYERS, PADDING, Tables};
use crate::buffer::Buffer;
use crate::filter::fixed::{is_tag, unsolved};
use crate::{Result, Summary, simd};

/// A key for which a ribbon is solved. Keys are ordered by their hashes.
pub trait Equation: Copy + Ord {
    fn hash(self) -> u64;

    /// A word whose low bits are what its rows must sum to.
    fn sum(self) -> u64;

    /// The same key in the next layer.
    fn bumped(self) -> Self;
}

/// A key that is to match.
impl Equation for u64 {
    fn hash(self) -> u64 {
        self
    }

    fn sum(self) -> u64 {
        self
    }

    fn bumped(self) -> Self {
        next_hash(self)
    }
}

/// A key, and whether it is to match.
impl Equation for (u64, bool) {
    fn hash(self) -> u64 {
        self.0
    }

    fn sum(self) -> u64 {
        self.0 ^ u64::from(!self.1)
    }

    fn bumped(self) -> Self {
        (next_hash(self.0), self.1)
    }
}

/// The tables for `hashes`, which are sorted and do not repeat.
pub fn solve<E: Equation>(mut hashes: Vec<E>, bits: u32) -> Result<Tables> {
    let (mut layers, mut parts, mut codes) = (Vec::new(), Vec::new(), Vec::new());
    let mut band = Band { rows: Vec::new(), placed: Vec::new(), bits };
    while !hashes.is_empty() {
        if layers.len() == MAX_LAYERS {
            return Err(unsolved(RibbonFilter::KIND));
        }
        // Too few rows leave none unused. The last keys get spare ones, so that the layers end.
        let keys = hashes.len();
        let rows = if keys < 256 { keys + keys / 4 } else { keys - keys / 16 };
        let layer = Layer::after(&layers, rows.div_ceil(BUCKET));
        let mut words = Buffer::<u64>::try_zeroed(layer.groups() * bits as usize)?;
        let bumped =
            dispatch!(simd::level(), _ => band.solve_layer(layer, &mut hashes, &mut words, &mut codes));
        hashes.truncate(bumped);
        hashes.shrink_to_fit();
        hashes.sort_unstable();
        layers.push(layer);
        parts.push(words);
    }
    let mut words = Buffer::try_zeroed(parts.iter().map(|part| part.len()).sum::<usize>() + PADDING)?;
    for (layer, part) in layers.iter().zip(parts) {
        words[layer.first_group * bits as usize..][..part.len()].copy_from_slice(&part);
    }
    let mut thresholds = Buffer::try_zeroed(codes.len().div_ceil(4))?;
    for (byte, codes) in thresholds.iter_mut().zip(codes.chunks(4)) {
        *byte = codes.iter().rev().fold(0, |byte, code| byte << 2 | code);
    }
    Ok(Tables { layers, thresholds, words, bits })
}

/// The equations of one shard in echelon form: at most one starts at each row.
struct Band {
    /// The coefficients, which are zero for an empty row, and a word whose low bits are the tag.
    rows: Vec<(u64, u64)>,
    /// For the keys of the present bucket: the offset of the start, and the row that was written.
    placed: Vec<(usize, usize)>,
    bits: u32,
}

impl Band {
    /// Fills `words` and adds each bucket's threshold to `codes`. Moves the next hashes of the keys
    /// that did not fit to the front of `hashes`, and returns how many they are.
    #[inline(always)]
    fn solve_layer(
        &mut self,
        layer: Layer,
        hashes: &mut [impl Equation],
        words: &mut [u64],
        codes: &mut Vec<u8>,
    ) -> usize {
        let (mut read, mut bumped) = (0, 0);
        let shard_words = (SHARD * BUCKET / GROUP + 1) * self.bits as usize;
        for (first, words) in (0..layer.buckets).step_by(SHARD).zip(words.chunks_mut(shard_words)) {
            self.rows.clear();
            self.rows.resize(words.len() / self.bits as usize * GROUP, (0, 0));
            for bucket in first..layer.buckets.min(first + SHARD) {
                let len = hashes[read..]
                    .iter()
                    .take_while(|key| layer.start(key.hash()) / BUCKET == bucket)
                    .count();
                let code = self.add_bucket(layer, &hashes[read..][..len]);
                for index in read..read + len {
                    if layer.start(hashes[index].hash()) % BUCKET >= THRESHOLDS[code] {
                        break;
                    }
                    hashes[bumped] = hashes[index].bumped();
                    bumped += 1;
                }
                codes.push(code as u8);
                read += len;
            }
            self.substitute(words);
        }
        bumped
    }

    /// Adds the keys of a bucket from its end, and returns which threshold leaves out those that fail.
    #[inline(always)]
    fn add_bucket(&mut self, layer: Layer, hashes: &[impl Equation]) -> usize {
        self.placed.clear();
        for &key in hashes.iter().rev() {
            let start = layer.start(key.hash()) % (SHARD * BUCKET);
            if !self.add(start, key) {
                let code = THRESHOLDS.partition_point(|&threshold| threshold <= start % BUCKET);
                // These are the latest rows, so no other row was derived from them.
                for &(_, row) in self.placed.iter().filter(|(offset, _)| *offset < THRESHOLDS[code]) {
                    self.rows[row] = (0, 0);
                }
                return code;
            }
        }
        0
    }

    /// Returns false if the equation contradicts the others.
    #[inline(always)]
    fn add(&mut self, start: usize, key: impl Equation) -> bool {
        let (mut row, mut ours, mut tag) = (start, coefficients(key.hash()), key.sum());
        loop {
            let (theirs, their_tag) = self.rows[row];
            if theirs == 0 {
                self.rows[row] = (ours, tag);
                self.placed.push((start % BUCKET, row));
                return true;
            }
            (ours, tag) = (ours ^ theirs, tag ^ their_tag);
            if ours == 0 {
                return is_tag(0, tag, self.bits);
            }
            row += ours.trailing_zeros() as usize;
            ours >>= ours.trailing_zeros();
        }
    }

    /// Solves from the last row to the first. Each group becomes one word for each bit of a tag.
    #[inline(always)]
    fn substitute(&self, words: &mut [u64]) {
        let mut columns = [0u64; 32];
        let columns = &mut columns[..self.bits as usize];
        for (rows, words) in self.rows.chunks(GROUP).zip(words.chunks_mut(columns.len())).rev() {
            for &(coefficients, tag) in rows.iter().rev() {
                for (bit, column) in columns.iter_mut().enumerate() {
                    let later = *column << 1;
                    *column = later | (u64::from((later & coefficients).count_ones()) ^ tag >> bit) & 1;
                }
            }
            words.copy_from_slice(columns);
        }
    }
}
