//! DISPERSE (Dai, Li and Liu, INFOCOM 2018): a Coding Cuckoo Filter for each part.
//!
//! A key's print and share go to a slot in one of two buckets. The whole set is known before it is
//! written, so no key is lost to a collision, and nearly every slot is used.

mod decode;
mod placement;
mod plan;

use itertools::Itertools;

use super::fixed::{Keys, Layout, Packed, Word, capacity, over_capacity};
use super::{Recorder, Recovered, Share, Terms};
use crate::bits::{locate, reduce};
use crate::error::check;
use crate::format::{Reader, Tag, Writer};
use crate::key::mix;
use crate::{Facts, Hashing, Key, Result, Summary};

const HEAD: Tag = *b"head";

/// The smaller of a key's two buckets, and its print, which is never 0. All parts agree on it.
fn label(layout: Layout, word: Word) -> (usize, u64) {
    let mut hashes = word.hashes();
    let print = 1 + reduce(hashes.next(), (1 << layout.print_bits) - 1);
    let bucket = locate(hashes.next(), layout.places);
    (bucket.min(other_bucket(layout, bucket, print)), print)
}

/// It is its own inverse, for any number of buckets.
fn other_bucket(layout: Layout, bucket: usize, print: u64) -> usize {
    (locate(mix(print), layout.places) + layout.places - bucket) % layout.places
}

/// One part's share by the method DISPERSE, for 64-bit integers and IPv4 addresses. Its buckets follow
/// from [`Terms::capacity`], and each is as deep as the fullest needs. See [`recover`](super::recover).
///
/// ```
/// use tamis::share::{DisperseRecorder, Recorder, Terms, recover};
///
/// let mut shares = Vec::new();
/// for site in ["ams", "fra", "lon", "par"] {
///     let mut recorder = DisperseRecorder::new(Terms { capacity: Some(50), ..Terms::new(site, 4) })?;
///     recorder.add(42)?;
///     shares.push(recorder.finish()?);
/// }
/// assert_eq!(recover(&Vec::from_iter(&shares), None, 1)?.keys[0].key, b"42");
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DisperseShare {
    terms: Terms,
    layout: Layout,
    keys: usize,
    /// The slots in a bucket.
    depth: usize,
    slots: Packed,
}

impl DisperseShare {
    /// Places `entries`, each the smaller of its buckets and the contents of its slot.
    fn new(terms: Terms, layout: Layout, mut entries: Vec<(usize, u64)>) -> Result<Self> {
        entries.sort_unstable();
        let both = |&(bucket, slot): &_| [bucket, other_bucket(layout, bucket, layout.split(0, slot).print)];
        let placed = placement::place(layout.places, &entries.iter().map(both).collect_vec())?;
        let mut slots = Packed::new(placed.slots.len(), layout.print_bits + layout.share_bits)?;
        for (at, key) in placed.slots.iter().enumerate() {
            if let Some(key) = key.checked_sub(1) {
                slots.set(at, entries[key as usize].1);
            }
        }
        Ok(Self { terms, layout, keys: entries.len(), depth: placed.depth, slots })
    }

    /// The slots of `bucket` that are in use.
    fn bucket(&self, bucket: usize) -> impl Iterator<Item = u64> {
        let slots = (bucket * self.depth..(bucket + 1) * self.depth).map(|at| self.slots.get(at));
        slots.filter(|slot| slot >> self.layout.share_bits != 0)
    }

    /// The buckets that may be in use.
    fn buckets(&self) -> usize {
        if self.depth == 0 { 0 } else { self.layout.places }
    }

    /// What it was made from.
    fn entries(&self) -> impl Iterator<Item = (usize, u64)> {
        (0..self.buckets()).flat_map(move |bucket| {
            let other = move |slot| other_bucket(self.layout, bucket, self.layout.split(0, slot).print);
            self.bucket(bucket).map(move |slot| (bucket.min(other(slot)), slot))
        })
    }
}

/// Makes a [`DisperseShare`]. It holds each different key until then.
#[derive(Debug)]
pub struct DisperseRecorder {
    keys: Keys,
    layout: Layout,
}

impl DisperseRecorder {
    /// A recorder with these sizes in place of the usual ones.
    pub fn with_layout(terms: Terms, layout: Layout) -> Result<Self> {
        Ok(Self { layout: layout.check(&terms)?, keys: Keys::new(terms)? })
    }
}

impl Recorder for DisperseRecorder {
    type Share = DisperseShare;

    fn new(terms: Terms) -> Result<Self> {
        let layout = plan::layout(terms.min, capacity(&terms)?);
        Self::with_layout(terms, layout)
    }

    fn add(&mut self, key: impl Key) -> Result<()> {
        self.keys.add(key)
    }

    fn absorb(&mut self, other: Self) -> Result<()> {
        self.layout.check_same(other.layout).and_then(|()| self.keys.absorb(other.keys))
    }

    fn expect_parts(&mut self, parts: u32) {
        self.keys.expect_parts(parts);
    }

    fn finish(self) -> Result<DisperseShare> {
        let (Keys { terms, words, .. }, layout) = (self.keys, self.layout);
        terms.check()?;
        let code = layout.code(&terms);
        let entry = |word: Word| {
            let (bucket, print) = label(layout, word);
            (bucket, layout.join(print, word.share(&code)))
        };
        DisperseShare::new(terms, layout, words.into_iter().map(entry).collect())
    }
}

impl Share for DisperseShare {
    type Recorder = DisperseRecorder;

    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn check_fits(&self, other: &Self) -> Result<()> {
        self.terms.check_fits(&other.terms).and(self.layout.check_same(other.layout))
    }

    fn decode(shares: &[&Self], min: u32, _threads: usize) -> Result<Recovered> {
        Ok(decode::decode(shares, min))
    }
}

impl Summary for DisperseShare {
    const KIND: &'static str = "share-disperse";

    fn hashing(&self) -> &Hashing {
        &self.terms.hashing
    }

    fn facts(&self) -> Facts {
        let (misses, false_reports) = plan::predict(self.layout, self.keys, &self.terms);
        self.terms.facts(self.keys as u64, self.slots.bytes().len(), misses, false_reports)
    }

    /// Joins two shares of the same part, and places their entries anew. An entry that both have is
    /// taken for the same key.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.terms.check_same(&other.terms).and(self.check_fits(other))?;
        let both =
            self.entries().sorted_unstable().merge_join_by(other.entries().sorted_unstable(), Ord::cmp);
        let entries = both.map(|entry| entry.into_left()).collect_vec();
        if entries.len() > capacity(&self.terms)? {
            return Err(over_capacity(&self.terms));
        }
        let terms = Terms { parts: self.terms.parts.max(other.terms.parts), ..self.terms.clone() };
        *self = Self::new(terms, self.layout, entries)?;
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = self.layout.encode(&self.terms);
        head.size(self.depth).bytes(self.slots.bytes());
        file.section(HEAD, head.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(HEAD, |from| {
            let terms = Terms::decode(from, hashing)?;
            let (layout, depth): (_, usize) = (Layout::decode(from, &terms)?, from.number()?);
            let (len, width) = (layout.places.saturating_mul(depth), layout.print_bits + layout.share_bits);
            let share =
                Self { terms, layout, keys: 0, depth, slots: Packed::over(len, width, from.bytes()?)? };
            let keys = share.entries().count();
            check(keys <= capacity(&share.terms)?, "there are more keys than the capacity")?;
            Ok(Self { keys, ..share })
        })
    }
}
