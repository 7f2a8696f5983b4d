//! PIE (Dai, Shahzad, Liu and Zhong, VLDB 2017): a Space-Time Bloom Filter for each part.
//!
//! A key writes its print and its share into a few cells, the same in all parts. A cell that two keys
//! write is lost, so most cells must stay empty.

mod decode;
mod plan;

use std::ops::Range;

use super::fixed::{Keys, Layout, Packed, Word, capacity, over_capacity};
use super::{Recorder, Recovered, Share, Terms};
use crate::bits::locate;
use crate::error::check;
use crate::format::{Reader, Tag, Writer};
use crate::{Error, Facts, Hashing, Key, Result, Summary};

const HEAD: Tag = *b"head";
const EMPTY: u64 = 0;

/// A cell is a flag, a print and a share. Without the flag it is empty if all zeros, and else collided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Shape {
    hashes: u32,
    layout: Layout,
}

impl Shape {
    fn is_sound(self) -> bool {
        (1..=self.layout.places.min(8)).contains(&(self.hashes as usize))
    }

    fn width(self) -> u32 {
        1 + self.layout.print_bits + self.layout.share_bits
    }

    fn flag(self) -> u64 {
        1 << (self.width() - 1)
    }

    fn collided(self) -> u64 {
        self.flag() - 1
    }

    /// Each hash has a range of cells to itself, so that a key's cells differ.
    fn ranges(self) -> impl Iterator<Item = Range<usize>> {
        let start = move |hash| self.layout.places * hash as usize / self.hashes as usize;
        (0..self.hashes).map(move |hash| start(hash)..start(hash + 1))
    }

    fn print(self, word: Word) -> u64 {
        word.hashes().next() >> (64 - self.layout.print_bits)
    }

    fn places(self, word: Word) -> impl Iterator<Item = usize> {
        let mut hashes = word.hashes();
        hashes.next();
        self.ranges().map(move |range| range.start + locate(hashes.next(), range.len()))
    }

    fn singleton(self, word: Word, share: u64) -> u64 {
        self.flag() | self.layout.join(self.print(word), share)
    }

    /// Adds what `cell` says to that at the place `at`.
    fn put(self, cells: &mut Packed, at: usize, cell: u64) {
        let old = cells.get(at);
        if cell != EMPTY && cell != old {
            cells.set(at, if old == EMPTY { cell } else { self.collided() });
        }
    }

    fn check_same(self, other: Self) -> Result<()> {
        if self.hashes != other.hashes {
            return Err(Error::Mismatch(format!("they have {} and {} hashes", self.hashes, other.hashes)));
        }
        self.layout.check_same(other.layout)
    }
}

/// One part's share by the method PIE, for 64-bit integers and IPv4 addresses. Its size follows from
/// [`Terms::min`] and [`Terms::capacity`]. See [`recover`](super::recover).
///
/// ```
/// use tamis::share::{PieRecorder, Recorder, Terms, recover};
///
/// let share = |hour: u32| {
///     let terms = Terms { capacity: Some(100), ..Terms::new(hour.to_string(), 10) };
///     let mut recorder = PieRecorder::new(terms)?;
///     recorder.add("203.0.113.9").and(recorder.add(hour)).and(recorder.finish())
/// };
/// let shares = (0..12).map(share).collect::<Result<Vec<_>, _>>()?;
/// assert_eq!(recover(&Vec::from_iter(&shares), None, 1)?.keys[0].key, b"203.0.113.9");
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct PieShare {
    terms: Terms,
    shape: Shape,
    /// After a merge it is an estimate.
    keys: usize,
    cells: Packed,
}

/// Makes a [`PieShare`]. It holds each different key until then, to refuse one beyond its capacity.
#[derive(Debug)]
pub struct PieRecorder {
    keys: Keys,
    shape: Shape,
}

impl PieRecorder {
    /// A recorder that writes each key to `hashes` cells of `layout`, from 1 to 8.
    pub fn with_layout(terms: Terms, hashes: u32, layout: Layout) -> Result<Self> {
        let shape = Shape { hashes, layout: layout.check(&terms)? };
        if !shape.is_sound() {
            return Err(Error::Invalid(format!("a key cannot have {hashes} of {} cells", layout.places)));
        }
        Ok(Self { keys: Keys::new(terms)?, shape })
    }

    /// The hashes and the layout that it uses.
    pub fn layout(&self) -> (u32, Layout) {
        (self.shape.hashes, self.shape.layout)
    }
}

impl Recorder for PieRecorder {
    type Share = PieShare;

    fn new(terms: Terms) -> Result<Self> {
        let Shape { hashes, layout } = plan::search(terms.min, capacity(&terms)?)?;
        Self::with_layout(terms, hashes, layout)
    }

    fn add(&mut self, key: impl Key) -> Result<()> {
        self.keys.add(key)
    }

    fn absorb(&mut self, other: Self) -> Result<()> {
        self.shape.check_same(other.shape).and_then(|()| self.keys.absorb(other.keys))
    }

    fn expect_parts(&mut self, parts: u32) {
        self.keys.expect_parts(parts);
    }

    fn finish(self) -> Result<PieShare> {
        let (Keys { terms, words, .. }, shape) = (self.keys, self.shape);
        terms.check()?;
        let (code, mut cells) = (shape.layout.code(&terms), Packed::new(shape.layout.places, shape.width())?);
        for &word in &words {
            let cell = shape.singleton(word, word.share(&code));
            shape.places(word).for_each(|at| shape.put(&mut cells, at, cell));
        }
        Ok(PieShare { terms, shape, keys: words.len(), cells })
    }
}

impl Share for PieShare {
    type Recorder = PieRecorder;

    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn check_fits(&self, other: &Self) -> Result<()> {
        self.terms.check_fits(&other.terms).and(self.shape.check_same(other.shape))
    }

    fn decode(shares: &[&Self], min: u32, _threads: usize) -> Result<Recovered> {
        Ok(decode::decode(shares, min))
    }
}

impl Summary for PieShare {
    const KIND: &'static str = "share-pie";

    fn hashing(&self) -> &Hashing {
        &self.terms.hashing
    }

    fn facts(&self) -> Facts {
        let (misses, false_reports) = self.shape.predict(self.keys, &self.terms);
        self.terms.facts(self.keys as u64, self.cells.bytes().len(), misses, false_reports)
    }

    /// Joins two shares of the same part, cell by cell. The number of keys is then estimated from the
    /// empty cells, and refused if it is clearly over the capacity.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.terms.check_same(&other.terms).and(self.check_fits(other))?;
        let (mut cells, places, capacity) =
            (self.cells.clone(), self.shape.layout.places, capacity(&self.terms)?);
        (0..places).for_each(|at| self.shape.put(&mut cells, at, other.cells.get(at)));
        let mut keys = self.keys.max(other.keys);
        if cells != self.cells && cells != other.cells {
            let empty = (0..places).filter(|&at| cells.get(at) == EMPTY).count();
            let load = (places as f64 / empty as f64).ln();
            let estimate = (load * places as f64 / f64::from(self.shape.hashes)).round() as usize;
            keys = estimate.clamp(keys, self.keys + other.keys);
        }
        // The estimate's standard error is about a third of the root.
        if keys > capacity + 2 * capacity.isqrt() {
            return Err(over_capacity(&self.terms));
        }
        (self.cells, self.keys) = (cells, keys.min(capacity));
        self.terms.parts = self.terms.parts.max(other.terms.parts);
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = self.shape.layout.encode(&self.terms);
        head.number(self.shape.hashes).size(self.keys).bytes(self.cells.bytes());
        file.section(HEAD, head.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(HEAD, |from| {
            let terms = Terms::decode(from, hashing)?;
            let shape = Shape { layout: Layout::decode(from, &terms)?, hashes: from.number()? };
            let keys = from.number()?;
            check(shape.is_sound() && keys <= capacity(&terms)?, "the hashes or the keys are out of range")?;
            let cells = Packed::over(shape.layout.places, shape.width(), from.bytes()?)?;
            let is_cell = |cell| cell == EMPTY || cell >= shape.collided();
            check((0..shape.layout.places).all(|at| is_cell(cells.get(at))), "a cell is malformed")?;
            Ok(Self { terms, shape, keys, cells })
        })
    }
}
