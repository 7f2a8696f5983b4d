//! The keys that only one of two sets has, from tables whose size depends on the difference alone.
//!
//! Each key is added to a few cells. Subtracting two tables cancels the keys that both hold. A cell that
//! is left with one key gives it up, and taking that key from its other cells uncovers more. The fixed
//! table is Goodrich and Mitzenmacher's; the rateless one is from Yang, Gilad and Alizadeh
//! (arXiv:2402.02668).

mod cells;
mod placement;

use std::marker::PhantomData;
use std::ops::Range;

use cells::{Cells, Term};
use placement::Placement;
pub use placement::{Quarters, Rateless};

use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Key, Result, Summary};

const SHAPE: Tag = *b"shap";
const MOST_CELLS: u64 = 1 << 32;

/// An invertible Bloom filter any prefix of which is one too, so that a sender can go on sending cells
/// until the receiver has enough: about 1.35 for each difference, when there are many.
///
/// ```
/// use tamis::sketch::RatelessIblt;
///
/// let cells = |keys: std::ops::Range<u32>, cells| {
///     RatelessIblt::with_cells(cells).map(|mut table| {
///         keys.for_each(|key| table.add(key));
///         table
///     })
/// };
/// let (mut theirs, mut sent) = (cells(0..1000, 0..8)?, 8);
/// let difference = loop {
///     let difference = theirs.difference(&cells(20..1000, 0..sent)?)?;
///     if difference.complete {
///         break difference;
///     }
///     theirs.append(&cells(0..1000, sent..2 * sent)?)?;
///     sent *= 2;
/// };
/// assert_eq!(difference.ours.len(), 20);
/// # Ok::<(), tamis::Error>(())
/// ```
pub type RatelessIblt = Iblt<Rateless>;

/// An invertible Bloom filter of a set: it must be given each key once.
///
/// It never lists a wrong key, and never calls a difference complete that is not, short of a collision of
/// 64-bit hashes. A cell takes 32 bytes, and more where a key is longer than 16.
///
/// ```
/// use tamis::sketch::Iblt;
///
/// let mut ours = <Iblt>::new(10)?;
/// let mut theirs = ours.blank();
/// ours.add_many(&["a", "b", "c"]);
/// theirs.add_many(&["b", "c", "d"]);
/// let difference = ours.difference(&theirs)?;
/// assert!(difference.complete && difference.ours == [b"a"] && difference.theirs == [b"d"]);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Iblt<P = Quarters> {
    hashing: Hashing,
    /// The number of its first cell.
    start: u64,
    cells: Cells,
    /// The keys added less those removed.
    keys: i64,
    merged: bool,
    placement: PhantomData<P>,
}

/// The keys that only one of two sets has, each side in the order of their bytes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// Those of the table that was asked.
    pub ours: Vec<Vec<u8>>,
    /// Those of the other.
    pub theirs: Vec<Vec<u8>>,
    /// No key is missing from the two. Otherwise the tables were too small.
    pub complete: bool,
    /// How many keys differ: exactly if `complete`, and otherwise roughly.
    pub estimate: u64,
}

impl RatelessIblt {
    /// An empty table that holds the cells of these numbers.
    pub fn with_cells(cells: Range<u64>) -> Result<Self> {
        Self::empty(cells)
    }

    /// Takes on the cells that follow its own, which must have been given the same keys.
    pub fn append(&mut self, next: &Self) -> Result<()> {
        self.hashing.check_same(&next.hashing)?;
        if (next.start, next.keys) != (self.range().end, self.keys) {
            return Err(Error::Mismatch("it does not hold the next cells of the same set".into()));
        }
        let mut cells = self.cells.resized(self.cells.len() + next.cells.len())?;
        cells.add_all(self.cells.len(), &next.cells, 1);
        self.cells = cells;
        Ok(())
    }
}

impl<P: Placement> Iblt<P> {
    /// An empty table that recovers up to `differences` keys at least 99 times in 100.
    pub fn new(differences: u64) -> Result<Self> {
        Self::empty(0..cells_for(differences))
    }

    fn empty(cells: Range<u64>) -> Result<Self> {
        if cells.is_empty() || cells.end > MOST_CELLS {
            let most = room_in(MOST_CELLS);
            return Err(Error::Invalid(format!(
                "a table has 1 to 2^32 cells, enough for {most} differences"
            )));
        }
        let (start, cells) = (cells.start, Cells::new((cells.end - cells.start) as usize)?);
        Ok(Self { hashing: Hashing::default(), start, cells, keys: 0, merged: false, placement: PhantomData })
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// An empty table of the same shape and hashing, for the other set.
    pub fn blank(&self) -> Self {
        Self::empty(self.range()).expect("a table of this size exists").with_hashing(self.hashing)
    }

    fn range(&self) -> Range<u64> {
        self.start..self.start + self.cells.len() as u64
    }

    /// How many differences it is large enough for.
    pub fn room(&self) -> u64 {
        room_in(self.range().end)
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        self.cells.memory()
    }

    /// Whether it comes from a [`merge`](Summary::merge). A key that both parts held is in it twice, and
    /// would be listed as its own.
    pub fn is_merged(&self) -> bool {
        self.merged
    }

    /// Adds a key that it does not hold.
    #[inline]
    pub fn add(&mut self, key: impl Key) {
        self.change(key, 1);
    }

    /// Adds keys that it does not hold, all different.
    pub fn add_many<K: Key>(&mut self, keys: &[K]) {
        fearless_simd::dispatch!(crate::simd::level(), _ => {
            for key in keys {
                self.change(key, 1);
            }
        });
    }

    /// Removes a key that it holds.
    pub fn remove(&mut self, key: impl Key) {
        self.change(key, -1);
    }

    #[inline(always)]
    fn change(&mut self, key: impl Key, sign: i64) {
        let (hash, range) = (self.hashing.hash(&key), self.range());
        self.keys = self.keys.saturating_add(sign);
        key.with_bytes(|bytes| {
            let term = Term::new(bytes, hash, sign);
            P::each(hash, &range, |cell| self.cells.add(cell, &term));
        });
    }

    /// [`merge`](Summary::merge), for a table that is known to hold none of this one's keys.
    pub fn merge_disjoint(&mut self, other: &Self) -> Result<()> {
        self.cells = self.combined(other, 1)?;
        self.keys = self.keys.saturating_add(other.keys);
        self.merged |= other.merged;
        Ok(())
    }

    /// Its cells plus `sign` times those of `other`, as far as both go.
    fn combined(&self, other: &Self, sign: i64) -> Result<Cells> {
        self.hashing.check_same(&other.hashing)?;
        let (ours, theirs) = (self.range(), other.range());
        if ours.start != theirs.start || !P::IS_RATELESS && ours != theirs {
            return Err(Error::Mismatch(format!("their cells differ ({ours:?} and {theirs:?})")));
        }
        let mut cells = self.cells.resized(self.cells.len().min(other.cells.len()))?;
        cells.add_all(0, &other.cells, sign);
        Ok(cells)
    }

    /// The keys that only this table or only `other` holds.
    pub fn difference(&self, other: &Self) -> Result<Difference> {
        if self.start != 0 {
            return Err(Error::Invalid("a table that lacks its first cells cannot be decoded".into()));
        }
        let mut cells = self.combined(other, -1)?;
        let (len, mut found) = (cells.len(), Difference::default());
        let (mut waiting, mut own): (Vec<_>, _) = ((0..len).collect(), Vec::new());
        // Each key that is found empties a cell for good, which bounds the work whatever the cells hold.
        while let Some(cell) = waiting.pop().filter(|_| found.estimate < len as u64) {
            let is_sound = |(key, hash, _): &(Vec<u8>, _, _)| self.hashing.hash(key) == *hash;
            let Some((key, hash, sign)) = cells.lone_key(cell).filter(is_sound) else { continue };
            own.clear();
            P::each(hash, &(0..len as u64), |cell| own.push(cell));
            if own.contains(&cell) {
                let term = Term::new(&key, hash, -sign);
                own.iter().for_each(|&cell| cells.add(cell, &term));
                waiting.extend(own.iter().filter(|&&cell| matches!(cells.balance(cell), 1 | -1)));
                if sign > 0 { &mut found.ours } else { &mut found.theirs }.push(key);
                found.estimate += 1;
            }
        }
        found.complete = (0..len).all(|cell| cells.is_empty(cell));
        if !found.complete {
            found.estimate = found.estimate.saturating_add(keys_left::<P>(&cells));
        }
        found.ours.sort_unstable();
        found.theirs.sort_unstable();
        Ok(found)
    }
}

/// The cells for `differences`: 1.35 each in the limit, and a margin that a small number needs most.
fn cells_for(differences: u64) -> u64 {
    let differences = differences.min(MOST_CELLS);
    (differences * 7 / 5 + 10 * differences.isqrt() + 40).next_multiple_of(4)
}

/// The inverse of [`cells_for`].
fn room_in(cells: u64) -> u64 {
    let with_bit = |room: u64, bit: u32| Some(room | 1 << bit).filter(|&more| cells_for(more) <= cells);
    (0..32).rev().fold(0, |room, bit| with_bit(room, bit).unwrap_or(room))
}

/// About how many keys `cells` hold. Each adds `p (1 - p)` to the variance of a balance that it joins
/// with probability `p`.
fn keys_left<P: Placement>(cells: &Cells) -> u64 {
    let len = cells.len() as f64;
    let chance = |cell: usize| if P::IS_RATELESS { 2.0 / (2.0 + cell as f64) } else { 4.0 / len };
    let balance = |cell| f64::from(cells.balance(cell));
    let net = if P::IS_RATELESS { balance(0) } else { (0..cells.len()).map(balance).sum::<f64>() / 4.0 };
    // The first cells of a rateless table are joined with only about that probability.
    let squares = (cells.len().div_ceil(2)..cells.len())
        .map(|cell| (balance(cell) - chance(cell) * net).powi(2) / (chance(cell) * (1.0 - chance(cell))));
    (2.0 * squares.sum::<f64>() / len).max(net.abs()).max(2.0) as u64
}

impl<P: Placement> Summary for Iblt<P> {
    const KIND: &'static str = P::KIND;

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.keys.max(0) as u64)),
            ("differences", Fact::Count(self.room())),
            ("cells", Fact::Count(self.cells.len() as u64)),
        ]
    }

    /// Adds the table of a set that has no key in common with this one. Of two rateless tables, the shorter
    /// decides the length.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.merge_disjoint(other).map(|()| self.merged = true)
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.number(self.start).signed(self.keys).number(self.merged);
        file.section(SHAPE, to.finish());
        self.cells.write(file);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (start, keys, merged): (u32, _, _) =
            file.decode(SHAPE, |from| Ok((from.number()?, from.signed()?, from.flag()?)))?;
        let (start, cells) = (u64::from(start), Cells::read(file)?);
        let fits = P::IS_RATELESS || start == 0 && cells.len() % 4 == 0;
        check(
            fits && cells.len() > 0 && start + cells.len() as u64 <= MOST_CELLS,
            "its cells make no table",
        )?;
        Ok(Self { hashing: file.hashing(), start, cells, keys, merged, placement: PhantomData })
    }
}
