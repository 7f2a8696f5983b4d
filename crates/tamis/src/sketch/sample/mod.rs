//! Samples of a stream, and a coreset of points.
//!
//! Each item gets a random tag, and the sample is the items with the lowest tags. So two samples
//! merge by keeping the lowest tags of both. The kinds differ only in how a tag follows from a
//! uniform number `u` and the item's weight `w`: `u`, `u / w`, or `-ln(1 - u) / w`.

mod coreset;
mod kmeans;
mod random;
mod saved;
mod uniform;
mod weighted;

use std::marker::PhantomData;
use std::sync::LazyLock;

pub use coreset::Coreset;
pub use uniform::Reservoir;
pub use weighted::{ByWeight, PrioritySample, WeightedReservoir};

use self::random::Random;
use crate::{Error, Hashing, Key, Result};

/// Samples hash no keys, so they all have the default hashing.
static HASHING: LazyLock<Hashing> = LazyLock::new(Hashing::default);
const MAX_SIZE: usize = usize::MAX / 4;

/// How a [`Sample`] draws: the one thing in which [`Reservoir`], [`PrioritySample`] and
/// [`WeightedReservoir`] differ.
pub trait Draw: Clone + Send + Sync + 'static {
    #[doc(hidden)]
    const KIND: &'static str;
    /// Weighted estimates need the first tag that is not in the sample.
    #[doc(hidden)]
    const SPARE: usize;
}

/// What [`Reservoir`], [`PrioritySample`] and [`WeightedReservoir`] have in common. Items are
/// kept as the bytes of their [`Key`].
#[derive(Clone, Debug)]
pub struct Sample<D> {
    size: usize,
    /// Every item whose tag is below `limit`, in no order. There are up to twice as many as needed,
    /// so that the lowest are selected only now and then.
    entries: Vec<Entry>,
    limit: f64,
    item_bytes: usize,
    seen: u64,
    /// How many items a uniform sample passes over before it takes one.
    gap: u64,
    /// Each heading, after the position from which it applies.
    headings: Vec<(u64, Box<[u8]>)>,
    random: Random,
    draw: PhantomData<D>,
}

#[derive(Clone, Debug)]
struct Entry {
    tag: f64,
    weight: f64,
    position: u64,
    item: Box<[u8]>,
}

impl Entry {
    fn order(&self, other: &Self) -> std::cmp::Ordering {
        self.tag.total_cmp(&other.tag).then(self.position.cmp(&other.position))
    }
}

/// An item of a [`Sample`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct SampleItem<'a> {
    /// Its bytes.
    pub item: &'a [u8],
    /// The weight that it was added with, or 1.
    pub weight: f64,
    /// How many items came before it. In a merge, the other sample's come after this one's.
    pub position: u64,
    /// The [heading](Sample::set_heading) that it was added under, or nothing.
    pub heading: &'a [u8],
}

impl<D: Draw> Sample<D> {
    /// An empty sample of up to `size` items, whose choices differ from run to run.
    pub fn new(size: usize) -> Result<Self> {
        if !(1..=MAX_SIZE).contains(&size) {
            return Err(Error::Invalid(format!("a sample has 1 to {MAX_SIZE} items, not {size}")));
        }
        Ok(Self {
            size,
            entries: Vec::new(),
            limit: f64::INFINITY,
            item_bytes: 0,
            seen: 0,
            gap: 0,
            headings: Vec::new(),
            random: Random::fresh(),
            draw: PhantomData,
        })
    }

    /// The same sample with fixed choices: a seed and a stream give one sample, however the stream
    /// is cut into batches. Shards may share a seed unless they start with the same items.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { random: Random::seeded(seed), ..self }
    }

    /// The most items that the sample has.
    pub fn size(&self) -> usize {
        self.size
    }

    /// How many items were added.
    pub fn seen(&self) -> u64 {
        self.seen
    }

    /// The bytes that it holds now.
    pub fn memory(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>() + self.item_bytes
    }

    /// Notes something about the items from here on, such as the header of their table.
    pub fn set_heading(&mut self, heading: &[u8]) {
        self.head(self.seen, heading);
    }

    /// The headings that were set, in order.
    pub fn headings(&self) -> impl Iterator<Item = &[u8]> {
        self.headings.iter().map(|(_, heading)| &**heading)
    }

    /// The sample, in the order in which its items were added.
    pub fn items(&self) -> Vec<SampleItem<'_>> {
        let mut items = Vec::from_iter(self.lowest(self.size).into_iter().map(|entry| self.item(entry)));
        items.sort_unstable_by_key(|item| item.position);
        items
    }

    fn item<'a>(&'a self, entry: &'a Entry) -> SampleItem<'a> {
        let earlier = &self.headings[..self.headings.partition_point(|(from, _)| *from <= entry.position)];
        let heading = earlier.last().map_or(&[][..], |(_, heading)| heading);
        SampleItem { item: &entry.item, weight: entry.weight, position: entry.position, heading }
    }

    fn head(&mut self, from: u64, heading: &[u8]) {
        if self.headings.last().map_or(&[][..], |(_, last)| last) != heading {
            self.headings.push((from, heading.into()));
        }
    }

    /// Up to `count` entries, by ascending tag.
    fn lowest(&self, count: usize) -> Vec<&Entry> {
        let mut entries = Vec::from_iter(&self.entries);
        entries.sort_unstable_by(|a, b| a.order(b));
        entries.truncate(count);
        entries
    }

    /// The count of items after `more`.
    fn seen_after(&self, more: u64) -> Result<u64> {
        self.seen.checked_add(more).ok_or_else(|| Error::Full("a sample counts at most 2^64 items".into()))
    }

    /// Keeps `item`, with the tag that `tag` draws once the item has stirred the generator.
    fn keep(&mut self, item: impl Key, weight: f64, position: u64, tag: impl FnOnce(&mut Random) -> f64) {
        let item: Box<[u8]> = item.with_bytes(|bytes| bytes.into());
        self.random.stir(&item);
        self.item_bytes += item.len();
        self.entries.push(Entry { tag: tag(&mut self.random), weight, position, item });
        if self.entries.len() >= 2 * (self.size + D::SPARE) {
            self.trim();
        }
    }

    /// Drops the entries that are not needed, and lowers the limit to the highest tag left.
    fn trim(&mut self) {
        let needed = self.size + D::SPARE;
        if self.entries.len() >= needed {
            self.limit = self.entries.select_nth_unstable_by(needed - 1, Entry::order).1.tag;
            self.entries.truncate(needed);
        }
        self.item_bytes = self.entries.iter().map(|entry| entry.item.len()).sum();
    }

    /// Draws how many uniform tags in a row would miss the limit. The wait has no memory, so it can
    /// be drawn anew at any time.
    fn draw_gap(&mut self) {
        let is_picky = D::SPARE == 0 && self.limit < 1.0;
        // `libm` gives the same last bit on every platform.
        self.gap =
            if is_picky { (libm::log(self.random.unit()) / libm::log1p(-self.limit)) as u64 } else { 0 };
    }
}

/// Fails unless `weight` is one that can be sampled by. The range keeps tags and sums finite.
fn check_weight(weight: f64) -> Result<()> {
    if is_weight(weight) {
        return Ok(());
    }
    Err(Error::Invalid(format!("a weight must be 0, or from 1e-100 to 1e100, not {weight:?}")))
}

#[inline(always)]
fn is_weight(weight: f64) -> bool {
    (weight == 0.0) | (1e-100..=1e100).contains(&weight)
}
