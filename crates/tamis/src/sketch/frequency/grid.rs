//! Which counter of each row a key has, and with which sign.
//!
//! A row multiplies the halves of the hash by two constants of its own and adds them, modulo 2^32.
//! Taken together, the rows' words are the points of a lattice with 2^63 or more evenly spread
//! points, so their leading bits are as good as independent. Rows made as `h1 + i * h2` are not:
//! keys that meet in two of those tend to meet in all.

use bytemuck::Pod;
use fearless_simd::dispatch;

use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag};
use crate::key::mix;
use crate::simd::level;
use crate::{Error, Fact, Facts, Hashing, Key, Result};

pub(super) const SHAPE: Tag = *b"grid";
pub(super) const COUNTERS: Tag = *b"cntr";

/// How many keys a batch call places at a time.
const BLOCK: usize = 1024;

const MULTIPLIERS: [[u32; 2]; CounterGrid::MAX_DEPTH] = {
    let (mut all, mut row) = ([[0; 2]; CounterGrid::MAX_DEPTH], 0);
    while row < all.len() {
        let word = mix(row as u64 + 1);
        all[row] = [word as u32 | 1, (word >> 32) as u32 | 1];
        row += 1;
    }
    all
};

/// The shape of a [`CountMin`](super::CountMin) or a [`CountSketch`](super::CountSketch), without
/// its counters. It says where a hash falls in each row, the same in every release.
///
/// ```
/// use tamis::sketch::{CountSketch, CounterGrid};
///
/// let grid = CounterGrid::new(64, 5)?;
/// let mut sketch = CountSketch::with_grid(grid)?;
/// sketch.add("a");
/// for (index, sign) in grid.cells(tamis::Hashing::default().hash("a")) {
///     assert_eq!(sketch.counters()[index], sign);
/// }
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CounterGrid {
    width: u32,
    depth: u32,
}

impl CounterGrid {
    /// The most counters in a row.
    pub const MAX_WIDTH: usize = 1 << 28;
    /// The most rows.
    pub const MAX_DEPTH: usize = 64;

    /// `depth` rows of `width` counters.
    pub fn new(width: usize, depth: usize) -> Result<Self> {
        for (name, size, most) in [("width", width, Self::MAX_WIDTH), ("depth", depth, Self::MAX_DEPTH)] {
            if !(1..=most).contains(&size) {
                return Err(Error::Invalid(format!("the {name} must be from 1 to {most}, not {size}")));
            }
        }
        Ok(Self { width: width as u32, depth: depth as u32 })
    }

    /// The counters in a row.
    #[inline(always)]
    pub fn width(self) -> usize {
        self.width as usize
    }

    /// The rows.
    #[inline(always)]
    pub fn depth(self) -> usize {
        self.depth as usize
    }

    /// The column of `hash` in `row`, and its sign there: 1 or -1.
    ///
    /// # Panics
    /// If `row` is [`MAX_DEPTH`](Self::MAX_DEPTH) or more.
    #[inline(always)]
    pub fn cell(self, hash: u64, row: usize) -> (usize, i64) {
        let (column, sign) = split(self.place(halves(hash), row));
        (column as usize, sign.into())
    }

    /// For each row, the index of `hash` among all the counters, which lie row after row, and its sign.
    #[inline(always)]
    pub fn cells(self, hash: u64) -> impl ExactSizeIterator<Item = (usize, i64)> + Clone {
        (0..self.depth()).map(move |row| {
            let (column, sign) = self.cell(hash, row);
            (row * self.width() + column, sign)
        })
    }

    /// Twice the column, plus one for a negative sign. It is below twice the width.
    #[inline(always)]
    fn place(self, [low, high]: [u32; 2], row: usize) -> u32 {
        let word = low.wrapping_mul(MULTIPLIERS[row][0]).wrapping_add(high.wrapping_mul(MULTIPLIERS[row][1]));
        ((u64::from(word) * u64::from(2 * self.width)) >> 32) as u32
    }

    /// Calls `change(counter, i, sign)` for each `hashes[i]` in each row. It goes row by row, so
    /// that places are worked out in vectors.
    #[inline(always)]
    pub(super) fn update<T>(self, counters: &mut [T], hashes: &[u64], change: impl Fn(&mut T, usize, i64)) {
        let (mut block, mut columns, mut signs) = (Block::new(), [0; BLOCK], [0; BLOCK]);
        dispatch!(level(), _ => for (start, hashes) in (0..).step_by(BLOCK).zip(hashes.chunks(BLOCK)) {
            block.fill(hashes);
            for (row, counters) in counters.chunks_exact_mut(self.width()).enumerate() {
                for at in 0..hashes.len() {
                    (columns[at], signs[at]) = split(self.place(block.get(at), row));
                }
                for at in 0..hashes.len() {
                    // SAFETY: a column is below the width, which is the length of this row.
                    change(unsafe { counters.get_unchecked_mut(columns[at] as usize) }, start + at, signs[at].into());
                }
            }
        });
    }

    /// Calls `change(counters, i)` with all the counters of each `hashes[i]` in turn.
    #[inline(always)]
    pub(super) fn update_together<const DEPTH: usize>(
        self,
        counters: &mut [u64],
        hashes: &[u64],
        change: impl Fn(&mut [u64; DEPTH], usize),
    ) {
        let counters = &mut counters[..DEPTH * self.width()];
        let (mut block, mut indexes) = (Block::new(), [[0; BLOCK]; DEPTH]);
        dispatch!(level(), _ => for (start, hashes) in (0..).step_by(BLOCK).zip(hashes.chunks(BLOCK)) {
            block.fill(hashes);
            for (row, indexes) in indexes.iter_mut().enumerate() {
                for (at, index) in indexes[..hashes.len()].iter_mut().enumerate() {
                    *index = row as u32 * self.width + split(self.place(block.get(at), row)).0;
                }
            }
            #[expect(clippy::needless_range_loop, reason = "it indexes the inner arrays")]
            for at in 0..hashes.len() {
                let mut own = [0; DEPTH];
                for row in 0..DEPTH {
                    // SAFETY: a row is below the depth and a column below the width, which `counters` covers.
                    own[row] = unsafe { *counters.get_unchecked(indexes[row][at] as usize) };
                }
                change(&mut own, start + at);
                for row in 0..DEPTH {
                    // SAFETY: as above.
                    unsafe { *counters.get_unchecked_mut(indexes[row][at] as usize) = own[row] };
                }
            }
        });
    }

    pub(super) fn zeroed<T: Pod>(self) -> Result<Buffer<T>> {
        Buffer::try_zeroed(self.width().saturating_mul(self.depth()))
    }

    pub(super) fn check_same(self, other: Self) -> Result<()> {
        if self == other {
            return Ok(());
        }
        let [ours, theirs] = [self, other].map(|grid| format!("{} rows of {}", grid.depth, grid.width));
        Err(Error::Mismatch(format!("their shapes differ ({ours} and {theirs})")))
    }

    /// `keys` is the sum of the sizes of the weights.
    pub(super) fn facts(self, keys: u64) -> Facts {
        let counts = [("keys", keys), ("width", self.width.into()), ("depth", self.depth.into())];
        counts.map(|(name, count)| (name, Fact::Count(count))).into()
    }

    pub(super) fn write(self) -> Encoder {
        let mut to = Encoder::default();
        to.number(self.width).number(self.depth);
        to
    }

    pub(super) fn read(from: &mut Decoder) -> Result<Self> {
        Self::new(from.number()?, from.number()?).map_err(|error| Error::Damaged(error.to_string()))
    }

    /// Takes the counters, of which no row may weigh more than `total`.
    pub(super) fn read_counters<T: Pod>(
        self,
        file: &mut Reader,
        total: u64,
        size: impl Fn(T) -> u64,
    ) -> Result<Buffer<T>> {
        let counters = file.take::<T>(COUNTERS)?;
        let len = u64::from(self.width) * u64::from(self.depth);
        check(counters.len() as u64 == len, "its counters do not match its shape")?;
        let weigh = |row: &[T]| row.iter().map(|&counter| u128::from(size(counter))).sum::<u128>();
        let fit = counters.chunks(self.width()).all(|row| weigh(row) <= total.into());
        check(fit, "its counters do not match its total").map(|()| counters)
    }
}

/// The low and high halves of some hashes, apart, as vectors want them.
struct Block([[u32; BLOCK]; 2]);

impl Block {
    fn new() -> Self {
        Self([[0; BLOCK]; 2])
    }

    #[inline(always)]
    fn fill(&mut self, hashes: &[u64]) {
        let [lows, highs] = &mut self.0;
        for ((low, high), &hash) in lows.iter_mut().zip(highs).zip(hashes) {
            [*low, *high] = halves(hash);
        }
    }

    #[inline(always)]
    fn get(&self, at: usize) -> [u32; 2] {
        [self.0[0][at], self.0[1][at]]
    }
}

#[inline(always)]
fn halves(hash: u64) -> [u32; 2] {
    [hash as u32, (hash >> 32) as u32]
}

/// The column and the sign of a place.
#[inline(always)]
fn split(place: u32) -> (u32, i32) {
    (place >> 1, 1 - 2 * (place & 1) as i32)
}

/// Calls `take(start, hashes)` with the hashes of each stretch of `keys`.
#[inline(always)]
pub(in crate::sketch) fn each_hashed(
    hashing: Hashing,
    keys: &[impl Key],
    mut take: impl FnMut(usize, &[u64]),
) {
    let mut start = 0;
    hashing.in_chunks(keys, |hashes| {
        take(start, hashes);
        start += hashes.len();
    });
}
