//! Persistent keys in one pass over a stream in time order, on very little memory.
//!
//! A gate of small counters keeps passing keys out of a table of whole keys. It stops working when
//! the table has fewer slots than there are persistent keys: the bounds hold, but keys are missed.

mod cells;
mod keys;
mod saved;

use std::borrow::Borrow;
use std::marker::PhantomData;

use cells::{Cells, SLOTS, Slot, with_field};
pub use keys::GatedKey;
use keys::{LONGEST, Store};

use super::Ranking;
use crate::buffer::Buffer;
use crate::{Certainty, Error, Estimate, Hashing, Result};

const MOST_PERIODS: u32 = 1 << 24;

/// Which keys of a [`GatedTable`] to list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Listing {
    /// Those whose lower bound reaches the threshold. None is listed wrongly.
    Certain,
    /// Those whose estimate reaches it.
    #[default]
    Likely,
    /// Those whose upper bound reaches it. None is missing if the ceiling is below the threshold.
    Possible,
}

/// A key of a [`GatedTable`], and bounds on its number of periods that always hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GatedItem<K> {
    /// The key.
    pub key: K,
    /// The best guess at its number of periods.
    pub periods: u32,
    /// The fewest periods that it can be in.
    pub lower: u32,
    /// The most periods that it can be in.
    pub upper: u32,
}

/// The keys seen in many periods of a stream in time order, in a fixed memory of about 32 bytes for
/// each such integer key. Its bounds hold for any input. It neither merges nor takes late records;
/// [`Persistent`](super::Persistent) does both.
///
/// ```
/// use tamis::sketch::{GatedTable, Listing};
///
/// let mut table = GatedTable::for_integers(16 << 10, 60)?;
/// for period in 1..=60 {
///     table.add_many(&[7, 1000 + u64::from(period)], period)?;
/// }
/// let found = table.list(40, Listing::Likely);
/// assert_eq!((found.items.len(), found.items[0].key, found.complete), (1, 7, true));
/// assert!(table.add(&7, 59).is_err());
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Debug)]
pub struct GatedTable<K: GatedKey + ?Sized = u64> {
    hashing: Hashing,
    periods: u32,
    cells: Cells,
    keys: PhantomData<K>,
}

impl<K: GatedKey + ?Sized> Clone for GatedTable<K> {
    fn clone(&self) -> Self {
        Self { cells: self.cells.clone(), ..*self }
    }
}

impl GatedTable {
    /// A table of at most `memory` bytes, for the periods from 1 to `periods`.
    pub fn for_integers(memory: usize, periods: u32) -> Result<Self> {
        Self::new(memory, periods, 0)
    }
}

impl GatedTable<[u8]> {
    /// A table of at most `memory` bytes with its keys, which are about `key_len` bytes long, for
    /// the periods from 1 to `periods`. If they are longer, it holds fewer of them.
    pub fn for_bytes(memory: usize, periods: u32, key_len: usize) -> Result<Self> {
        Self::new(memory, periods, Store::size_for(SLOTS, key_len.min(LONGEST)))
    }
}

/// The bytes of a counter, which has a bit to spare for the gate's flag.
fn width(periods: u32) -> usize {
    match periods {
        ..=127 => 1,
        128..=32_767 => 2,
        _ => 4,
    }
}

impl<K: GatedKey + ?Sized> GatedTable<K> {
    /// `stored` is what the keys of a bucket take in the store.
    fn new(memory: usize, periods: u32, stored: usize) -> Result<Self> {
        if !(1..=MOST_PERIODS).contains(&periods) {
            return Err(Error::Invalid(format!(
                "a gated table has 1 to {MOST_PERIODS} periods, not {periods}"
            )));
        }
        let width = width(periods);
        let bucket = SLOTS * (8 + 3 * width) + stored;
        let buckets = (memory - memory / 5) / bucket;
        if buckets == 0 {
            let least = (bucket * 5).div_ceil(4);
            return Err(Error::Invalid(format!("this gated table needs {least} bytes, and has {memory}")));
        }
        let cells = Cells {
            words: Buffer::try_zeroed(buckets)?,
            buckets: Buffer::try_zeroed(buckets * SLOTS * 3 * width)?,
            gate: Buffer::try_zeroed((memory - buckets * bucket) / (2 * width) * 2 * width)?,
            store: Store::new(buckets * stored)?,
            now: 1,
            crowded: false,
        };
        Ok(Self { hashing: Hashing::default(), periods, cells, keys: PhantomData })
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// The bytes that it holds, which never change.
    pub fn memory(&self) -> usize {
        let Cells { words, buckets, gate, store, .. } = &self.cells;
        size_of_val(&**words) + buckets.len() + gate.len() + store.size
    }

    /// Notes that `key` was seen in `period`. A period before the latest or past the last is an error.
    #[inline]
    pub fn add(&mut self, key: &K, period: u32) -> Result<()> {
        self.add_many::<&K>(&[key], period)
    }

    /// Notes that all of `keys` were seen in `period`.
    #[inline]
    pub fn add_many<B: Borrow<K>>(&mut self, keys: &[B], period: u32) -> Result<()> {
        if period != self.cells.now {
            self.begin(period)?;
        }
        let Self { cells, hashing, .. } = self;
        with_field!(width(self.periods), F => fearless_simd::dispatch!(crate::simd::level(), _ => {
            for key in keys {
                let key: &K = key.borrow();
                cells.add::<F, K>(key, hashing.hash(key), |victim| hashing.hash(victim));
            }
        }));
        Ok(())
    }

    #[cold]
    fn begin(&mut self, period: u32) -> Result<()> {
        let (now, last) = (self.cells.now, self.periods);
        if !(1..=last).contains(&period) {
            return Err(Error::Invalid(format!("the table has the periods 1 to {last}, and not {period}")));
        }
        if period < now {
            return Err(Error::Invalid(format!(
                "a record of period {period} came after one of period {now}, and a gated table takes no late records"
            )));
        }
        with_field!(width(last), F => self.cells.begin::<F>(period));
        Ok(())
    }

    /// The number of periods that any key is in. The guess for a key outside the table is zero.
    pub fn estimate(&self, key: &K) -> Estimate {
        let (cells, hash) = (&self.cells, self.hashing.hash(key));
        let [lower, value, upper] = with_field!(width(self.periods), F => match cells.find::<F, K>(key, hash) {
            (bucket, Some(at)) => figures(cells.slot::<F>(bucket, at)),
            (_, None) => {
                let [one, other] = cells.places::<F>(hash).map(|place| cells.counter::<F>(place));
                [0, 0, one.min(other) >> 1]
            }
        });
        let certainty = if lower == upper { Certainty::Exact } else { Certainty::Certain };
        Estimate::new(value.into(), lower.into(), upper.into(), certainty)
    }

    /// The most periods that a key outside the table can be in.
    pub fn ceiling(&self) -> u32 {
        let row = self.counters().len() / 2;
        self.counters().take(row).max().min(self.counters().skip(row).max()).unwrap_or(0) >> 1
    }

    /// The keys in at least `min` periods, the most first and then by key, and whether it is certain
    /// that none is missing.
    pub fn list(&self, min: u32, listing: Listing) -> Ranking<GatedItem<K::Owned>> {
        let (mut items, mut complete) = (Vec::new(), self.ceiling() < min.max(1));
        for (word, slot) in self.slots().filter(|(_, slot)| slot.count > 0) {
            let [lower, periods, upper] = figures(slot);
            let figure = match listing {
                Listing::Certain => lower,
                Listing::Likely => periods,
                Listing::Possible => upper,
            };
            if figure >= min {
                items.push(GatedItem {
                    key: K::behind(word, &self.cells.store).to_owned(),
                    periods,
                    lower,
                    upper,
                });
            } else {
                complete &= upper < min;
            }
        }
        items.sort_unstable_by(|a, b| b.periods.cmp(&a.periods).then_with(|| a.key.cmp(&b.key)));
        Ranking { items, complete }
    }

    fn slots(&self) -> impl Iterator<Item = (&u64, Slot)> {
        let slot = |at| with_field!(width(self.periods), F => self.cells.slot::<F>(at / SLOTS, at % SLOTS));
        self.cells.words.iter().flatten().enumerate().map(move |(at, word)| (word, slot(at)))
    }

    fn counters(&self) -> impl ExactSizeIterator<Item = u32> {
        let width = width(self.periods);
        (0..self.cells.gate.len() / width)
            .map(move |place| with_field!(width, F => self.cells.counter::<F>(place)))
    }
}

/// The lower bound, the guess and the upper bound. A crowded gate inflates `err`, so the guess caps it.
fn figures(Slot { count, err, .. }: Slot) -> [u32; 3] {
    [count, count + ((3 * err + 2) / 4).min(count / 4), count + err]
}
