//! Which three cells belong to a key, in the fuse filter and in the xor filter.

use std::fmt::Debug;

use crate::bits::locate;

/// A part of a filter that is solved on its own: a row of equal segments.
#[derive(Clone, Copy, Debug)]
pub struct Shard {
    /// The multiplier under which its equations could be solved.
    pub seed: u64,
    /// The place of its first cell in the whole table.
    pub start: usize,
    /// The cells in a segment.
    pub segment: usize,
    /// The cells in all segments but the last two. A key's first cell is among them.
    pub span: usize,
}

impl Shard {
    /// The seed that leaves a hash as it is.
    pub const PLAIN: u64 = 1;

    pub fn cells(&self) -> usize {
        self.segment.saturating_mul(2).saturating_add(self.span)
    }

    /// The word that chooses the cells of `hash`.
    #[inline(always)]
    pub fn remix(&self, hash: u64) -> u64 {
        let product = u128::from(hash) * u128::from(self.seed);
        product as u64 ^ (product >> 64) as u64
    }
}

/// A way to give each key a cell in each of three segments in a row.
///
/// # Safety
/// In a shard that [`allows`](Self::allows) accepts, [`cells`](Self::cells) must stay below
/// [`Shard::cells`] for any word.
pub unsafe trait Layout: Clone + Debug + Send + Sync + 'static {
    const KIND: &'static str;
    /// The most keys in the mean shard.
    const SHARD_KEYS: usize;

    /// The length of a segment, and how many there are, for `keys` keys.
    fn segments(keys: usize) -> (usize, usize);

    /// Whether a shard may have so many segments of this length.
    fn allows(segment: usize, segments: usize) -> bool;

    /// The cells of a remixed hash, counted from the start of the shard.
    fn cells(shard: &Shard, word: u64) -> [usize; 3];
}

/// Many short segments. Graf and Lemire, "Binary Fuse Filters: Fast and Smaller Than Xor Filters".
#[derive(Clone, Debug)]
pub struct Fuse;

// SAFETY: the first cell is in the span. The others stay in the two segments after its own, since the
// XOR changes only bits below the length of a segment.
unsafe impl Layout for Fuse {
    const KIND: &'static str = "fuse";
    const SHARD_KEYS: usize = 1 << 20;

    fn segments(keys: usize) -> (usize, usize) {
        // A logarithm with straight lines between the powers of two is the same on every platform.
        let keys = keys.max(2);
        let log = f64::from(keys.ilog2() - 1) + keys as f64 / (1u64 << keys.ilog2()) as f64;
        let segment = 1 << ((log / 1.7355 + 2.25) as u32).min(14);
        let cells = keys as f64 * (0.875 + 4.98 / log).max(1.125);
        (segment, (cells as usize).div_ceil(segment).max(3))
    }

    fn allows(segment: usize, segments: usize) -> bool {
        segment.is_power_of_two() && segments >= 3
    }

    #[inline(always)]
    fn cells(shard: &Shard, word: u64) -> [usize; 3] {
        let (first, mask) = (locate(word, shard.span), shard.segment - 1);
        let second = first + shard.segment;
        [
            first,
            second ^ ((word >> 30) as usize & mask),
            (second + shard.segment) ^ ((word >> 16) as usize & mask),
        ]
    }
}

/// Three long segments. Graf and Lemire, "Xor Filters: Faster and Smaller Than Bloom and Cuckoo Filters".
#[derive(Clone, Debug)]
pub struct Xor;

// SAFETY: each cell is in one of the three segments.
unsafe impl Layout for Xor {
    const KIND: &'static str = "xor";
    const SHARD_KEYS: usize = 1 << 18;

    fn segments(keys: usize) -> (usize, usize) {
        ((keys as f64 * 0.41) as usize + 11, 3)
    }

    fn allows(segment: usize, segments: usize) -> bool {
        segment >= 1 && segments == 3
    }

    #[inline(always)]
    fn cells(shard: &Shard, word: u64) -> [usize; 3] {
        let cell =
            |third: usize| third * shard.segment + locate(word.rotate_left(21 * third as u32), shard.segment);
        [cell(0), cell(1), cell(2)]
    }
}
