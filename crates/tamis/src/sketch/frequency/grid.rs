//! Which counter of each row a key has, and with which sign.
//!
//! A row multiplies the halves of the hash by two constants of its own and adds them, modulo 2^32.
//! Taken together, the rows' words are the points of a lattice with 2^63 or more evenly spread
//! points, so their leading bits are as good as independent. Rows made as `h1 + i * h2` are not:
//! keys that meet in two of those tend to meet in all.

use bytemuck::Pod;

use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag};
use crate::key::mix;
use crate::{Error, Fact, Facts, Hashing, Key, Result};

pub(super) const SHAPE: Tag = *b"grid";
pub(super) const COUNTERS: Tag = *b"cntr";

/// How many keys a batch call places at a time.
pub(super) const BLOCK: usize = 256;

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
        let (column, sign) = split(self.place(hash, row));
        (column, sign | 1)
    }

    /// For each row, the index of `hash` among all the counters, which lie row after row, and its sign.
    #[inline(always)]
    pub fn cells(self, hash: u64) -> impl ExactSizeIterator<Item = (usize, i64)> + Clone {
        (0..self.depth()).map(move |row| {
            let (column, sign) = self.cell(hash, row);
            (row * self.width() + column, sign)
        })
    }

    /// Twice the column, plus one for a negative sign.
    #[inline(always)]
    fn place(self, hash: u64, row: usize) -> u32 {
        let [low, high] = MULTIPLIERS[row];
        let word = (hash as u32).wrapping_mul(low).wrapping_add(((hash >> 32) as u32).wrapping_mul(high));
        ((u64::from(word) * u64::from(2 * self.width)) >> 32) as u32
    }

    /// Writes `form` of the place of each hash in `row`. The compiler vectorises this.
    #[inline(always)]
    pub(super) fn place_many(
        self,
        hashes: &[u64],
        row: usize,
        places: &mut [u32],
        form: impl Fn(u32) -> u32,
    ) {
        for (place, &hash) in places.iter_mut().zip(hashes) {
            *place = form(self.place(hash, row));
        }
    }

    /// Calls `change(counter, i, sign)` for each `hashes[i]` in each row, where the sign is 0 or -1.
    /// It goes row by row, so that one row at a time is in the cache.
    #[inline(always)]
    pub(super) fn update<T>(self, counters: &mut [T], hashes: &[u64], change: impl Fn(&mut T, usize, i64)) {
        let mut places = [0; BLOCK];
        fearless_simd::dispatch!(crate::simd::level(), _ => {
            for (row, counters) in counters.chunks_exact_mut(self.width()).enumerate() {
                for (block, hashes) in hashes.chunks(BLOCK).enumerate() {
                    self.place_many(hashes, row, &mut places, |place| place);
                    for (at, &place) in places[..hashes.len()].iter().enumerate() {
                        let (column, sign) = split(place);
                        change(&mut counters[column], block * BLOCK + at, sign);
                    }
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

/// The column of a place, and 0 or -1.
#[inline(always)]
fn split(place: u32) -> (usize, i64) {
    ((place >> 1) as usize, -i64::from(place & 1))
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
