//! The vector quotient filter for many threads at once.
//!
//! An insert that finds room locks one bucket, and holds the ledger for reading. One that must move
//! tags or count a repeat holds the ledger for writing, which keeps out other inserts but not queries.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{RwLock, RwLockReadGuard};

use super::VectorQuotientFilter;
use super::engine::Engine;
use super::layout::{Layout, Store, with_layout, with_simd};
use super::ledger::Ledger;
use super::place::Place;
use super::slots::Slots;
use super::vector::Vector;
use super::versioned::Versioned;
use crate::batch::{self, AHEAD, CHUNK};
use crate::filter::Shared;
use crate::{Hashing, Result};

const POISONED: &str = "no insert panics";

/// A [`VectorQuotientFilter`] that many threads insert into and query at once.
///
/// ```
/// use tamis::filter::{SharedVectorQuotientFilter, VectorQuotientFilter};
/// use tamis::prelude::*;
///
/// let live = SharedVectorQuotientFilter::new(1_000, 0.005)?;
/// std::thread::scope(|scope| {
///     scope.spawn(|| live.insert("left"));
///     scope.spawn(|| live.insert("right"));
/// });
/// let mut live = VectorQuotientFilter::from(live);
/// assert!(live.remove("left") && live.contains("right"));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Debug)]
pub struct SharedVectorQuotientFilter {
    table: Versioned,
    /// The filter without its table and its ledger.
    rest: Engine,
    has_stash: AtomicBool,
    books: Books,
}

/// In cache lines of their own, so that inserts do not take from queries the fields that they read.
#[derive(Debug)]
#[repr(align(128))]
struct Books {
    ledger: RwLock<Ledger>,
    /// The tags that the ledger does not know of yet, and those that threads are adding now.
    claimed: AtomicU64,
}

macro_rules! with_vector {
    ($engine:expr, |$layout:ident| $body:expr) => {
        with_simd!($engine.level, simd => match $engine.shape.tag_bits {
            8 => with_layout!(@ Vector<_, 1>, simd, &$engine.shape, |$layout| $body),
            _ => with_layout!(@ Vector<_, 2>, simd, &$engine.shape, |$layout| $body),
        })
    };
}

impl SharedVectorQuotientFilter {
    /// See [`VectorQuotientFilter::new`].
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        VectorQuotientFilter::new(capacity, fpr).map(Self::from)
    }

    /// See [`VectorQuotientFilter::len`]. It may include keys whose inserts have not yet returned.
    pub fn len(&self) -> u64 {
        let ledger = self.ledger();
        ledger.keys().saturating_add(self.books.claimed.load(Relaxed))
    }

    /// Whether it holds no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn ledger(&self) -> RwLockReadGuard<'_, Ledger> {
        self.books.ledger.read().expect(POISONED)
    }

    #[inline(always)]
    fn fetch(&self, layout: impl Layout, hash: u64) -> Place {
        let place = self.rest.shape.grid.locate(hash);
        (&self.table).prefetch(layout, place.first);
        (&self.table).prefetch(layout, place.second);
        place
    }

    #[inline(always)]
    fn finds(&self, layout: impl Layout, place: Place) -> bool {
        let copies = self.table.snapshot(place.first, place.second);
        layout.contains(bytemuck::bytes_of(&copies), Place { first: 0, second: 1, ..place })
            | (self.has_stash.load(Acquire) && self.ledger().is_stashed(place))
    }

    /// Adds a tag to the emptier of its buckets, unless that is full.
    #[inline(always)]
    fn try_add(&self, layout: impl Layout, Place { first, second, tag }: Place) -> bool {
        // The choice reads one word of each bucket, and is only a hint.
        let copies = [self.table.glimpse(first), self.table.glimpse(second)];
        let (chosen, _) = layout.choose(bytemuck::bytes_of(&copies), Place { first: 0, second: 1, tag });
        self.table.update(
            std::hint::select_unpredictable(chosen == 0, first, second),
            #[inline(always)]
            |table| {
                let has_room = layout.has_room(table, 0, tag);
                if has_room {
                    layout.push(table, 0, tag);
                }
                has_room
            },
        )
    }

    /// Adds hashes for as long as that needs nothing but a free slot, and says how many.
    #[inline(always)]
    fn add_freely(&self, layout: impl Layout, hashes: &[u64]) -> usize {
        let ledger = self.ledger();
        let share = |claimed: u64| (ledger.allowance() - claimed).min(hashes.len() as u64);
        let claim =
            self.books.claimed.fetch_update(Relaxed, Relaxed, |claimed| Some(claimed + share(claimed)));
        let hashes = &hashes[..claim.map_or(0, share) as usize];
        for (added, &hash) in hashes.iter().enumerate() {
            if let Some(&later) = hashes.get(added + AHEAD) {
                self.fetch(layout, later);
            }
            if !self.try_add(layout, self.rest.shape.grid.locate(hash)) {
                self.books.claimed.fetch_sub((hashes.len() - added) as u64, Relaxed);
                return added;
            }
        }
        hashes.len()
    }

    /// Adds the first hash in whatever way it takes, and the next ones too while
    /// [`add_freely`](Self::add_freely) could not. Says how many.
    #[inline(always)]
    fn add_alone(&self, layout: impl Layout, hashes: &[u64]) -> Result<usize> {
        let (mut ledger, grid) = (self.books.ledger.write().expect(POISONED), self.rest.shape.grid);
        ledger.tags += self.books.claimed.swap(0, Relaxed);
        for (added, &hash) in hashes.iter().enumerate() {
            if added > 0 && ledger.allowance() > 0 {
                return Ok(added);
            }
            if let Some(&later) = hashes.get(added + AHEAD) {
                self.fetch(layout, later);
            }
            if !ledger.insert(Slots { layout, grid, store: &mut &self.table }, grid.locate(hash)) {
                return Err(ledger.full());
            }
            if !ledger.stash.is_empty() {
                self.has_stash.store(true, Release);
            }
        }
        Ok(hashes.len())
    }
}

impl Shared for SharedVectorQuotientFilter {
    type Exclusive = VectorQuotientFilter;

    #[inline(always)]
    fn shared_hashing(&self) -> &Hashing {
        &self.rest.hashing
    }

    fn insert_hashes(&self, hashes: &[u64]) -> Result<()> {
        with_vector!(self.rest, |layout| {
            for mut hashes in hashes.chunks(CHUNK) {
                for &hash in hashes.iter().take(AHEAD) {
                    self.fetch(layout, hash);
                }
                while !hashes.is_empty() {
                    hashes = &hashes[self.add_freely(layout, hashes)..];
                    if !hashes.is_empty() {
                        hashes = &hashes[self.add_alone(layout, hashes)?..];
                    }
                }
            }
            Ok(())
        })
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        with_vector!(self.rest, |layout| batch::drive(
            found,
            hashes.len(),
            #[inline(always)]
            |_, index| self.fetch(layout, hashes[index]),
            #[inline(always)]
            |found, index, place| found[index] = self.finds(layout, place),
        ));
    }

    fn insert_hash(&self, hash: u64) -> Result<()> {
        self.insert_hashes(&[hash])
    }

    fn contains_hash(&self, hash: u64) -> bool {
        with_vector!(self.rest, |layout| self.finds(layout, self.rest.shape.grid.locate(hash)))
    }
}

impl From<VectorQuotientFilter> for SharedVectorQuotientFilter {
    fn from(VectorQuotientFilter(mut rest): VectorQuotientFilter) -> Self {
        let (table, ledger) = (std::mem::take(&mut rest.table), std::mem::take(&mut rest.ledger));
        let has_stash = AtomicBool::new(!ledger.stash.is_empty());
        let books = Books { ledger: RwLock::new(ledger), claimed: AtomicU64::new(0) };
        Self { table: Versioned::new(table), rest, has_stash, books }
    }
}

impl From<SharedVectorQuotientFilter> for VectorQuotientFilter {
    fn from(SharedVectorQuotientFilter { table, rest, books, .. }: SharedVectorQuotientFilter) -> Self {
        let mut ledger = books.ledger.into_inner().expect(POISONED);
        ledger.tags += books.claimed.into_inner();
        Self(Engine { table: table.into_table(), ledger, ..rest })
    }
}
