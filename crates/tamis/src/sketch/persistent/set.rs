//! A set of periods: one bitmap word for each 64 in use.

use std::collections::BTreeMap;

use crate::Result;
use crate::error::check;
use crate::format::{Decoder, Encoder};

/// Up to this many words are a sorted list. Beyond, an insertion in the middle would move too many.
const LISTED: usize = 128;

/// The periods in which a key was seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PeriodSet {
    words: Words,
    len: u64,
}

/// Bitmaps by range, which is a period's number divided by 64.
#[derive(Clone, Debug, PartialEq, Eq)]
enum Words {
    List(Vec<(i64, u64)>),
    #[expect(clippy::box_collection, reason = "it keeps the common case in three words")]
    Tree(Box<BTreeMap<i64, u64>>),
}

impl Default for Words {
    fn default() -> Self {
        Self::List(Vec::new())
    }
}

impl Words {
    fn len(&self) -> usize {
        match self {
            Self::List(list) => list.len(),
            Self::Tree(tree) => tree.len(),
        }
    }

    #[inline]
    fn entry(&mut self, range: i64) -> &mut u64 {
        let found = match self {
            Self::List(list) if list.last().is_some_and(|&(last, _)| last == range) => Ok(list.len() - 1),
            Self::List(list) => list.binary_search_by_key(&range, |&(range, _)| range),
            Self::Tree(_) => Ok(0),
        };
        if let (Self::List(list), Err(at)) = (&mut *self, found) {
            list.reserve_exact((list.len() + 1).next_power_of_two() - list.len());
            list.insert(at, (range, 0));
            if list.len() > LISTED {
                *self = Self::Tree(Box::new(list.drain(..).collect()));
            }
        }
        match (self, found) {
            (Self::List(list), Ok(at) | Err(at)) => &mut list[at].1,
            (Self::Tree(tree), _) => tree.entry(range).or_default(),
        }
    }
}

impl PeriodSet {
    /// The number of periods.
    pub fn len(&self) -> u64 {
        self.len
    }

    /// Whether there is no period.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The periods in rising order.
    pub fn iter(&self) -> impl Iterator<Item = i64> {
        self.words().flat_map(|(range, bits)| ones(bits).map(move |bit| range * 64 + i64::from(bit)))
    }

    /// The earliest period.
    pub fn first(&self) -> Option<i64> {
        self.iter().next()
    }

    /// The latest period.
    pub fn last(&self) -> Option<i64> {
        self.words().next_back().map(|(range, bits)| range * 64 + i64::from(bits.ilog2()))
    }

    /// Adds a period, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, period: i64) -> bool {
        self.insert_word(period >> 6, 1 << (period & 63))
    }

    /// Adds the periods of `other`.
    pub fn union(&mut self, other: &Self) {
        self.extend(other.words());
    }

    /// Adds bitmaps by range, none of them empty.
    pub(super) fn extend(&mut self, words: impl Iterator<Item = (i64, u64)>) {
        for (range, bits) in words {
            self.insert_word(range, bits);
        }
    }

    pub(super) fn words(&self) -> impl DoubleEndedIterator<Item = (i64, u64)> {
        let (list, tree) = match &self.words {
            Words::List(list) => (&list[..], None),
            Words::Tree(tree) => (&[][..], Some(tree.iter())),
        };
        list.iter().copied().chain(tree.into_iter().flatten().map(|(&range, &bits)| (range, bits)))
    }

    /// The bytes of its allocations, if a tree's nodes are half full.
    pub(super) fn heap_size(&self) -> usize {
        match &self.words {
            Words::List(list) => 16 + 16 * list.len().next_power_of_two(),
            Words::Tree(tree) => 40 * tree.len(),
        }
    }

    pub(super) fn write(&self, to: &mut Encoder) {
        to.size(self.words.len());
        let mut previous = 0;
        for (range, bits) in self.words() {
            to.signed(range - previous).number(bits.trailing_zeros()).number(bits >> bits.trailing_zeros());
            previous = range;
        }
    }

    pub(super) fn read(from: &mut Decoder) -> Result<Self> {
        let (mut set, mut range) = (Self::default(), 0i64);
        for _ in 0..from.count()? {
            let step: i64 = from.signed()?;
            range = range.saturating_add(step);
            let (zeros, bits): (u32, u64) = (from.number()?, from.number()?);
            let in_order = (set.is_empty() || step > 0) && (i64::MIN >> 6..=i64::MAX >> 6).contains(&range);
            check(in_order && bits != 0 && zeros <= bits.leading_zeros(), "a set of periods is malformed")?;
            set.insert_word(range, bits << zeros);
        }
        Ok(set)
    }

    #[inline]
    fn insert_word(&mut self, range: i64, bits: u64) -> bool {
        let word = self.words.entry(range);
        let new = bits & !*word;
        if new != 0 {
            *word |= new;
            self.len += u64::from(new.count_ones());
        }
        new != 0
    }
}

impl FromIterator<i64> for PeriodSet {
    fn from_iter<I: IntoIterator<Item = i64>>(periods: I) -> Self {
        let mut set = Self::default();
        for period in periods {
            set.insert(period);
        }
        set
    }
}

/// The bitmaps by range of the periods `first + i` for each bit `i` of `bits`.
pub(super) fn window_words(first: i64, bits: u64) -> impl DoubleEndedIterator<Item = (i64, u64)> + Clone {
    let wide = u128::from(bits) << (first & 63);
    [(first >> 6, wide as u64), ((first >> 6) + 1, (wide >> 64) as u64)]
        .into_iter()
        .filter(|&(_, bits)| bits != 0)
}

/// The positions of the set bits, lowest first.
pub(crate) fn ones(bits: u64) -> impl Iterator<Item = u32> {
    let nonzero = |bits: u64| (bits != 0).then_some(bits);
    std::iter::successors(nonzero(bits), move |bits| nonzero(bits & (bits - 1))).map(u64::trailing_zeros)
}

/// Where and how often a key was seen.
#[derive(Clone, Debug, Default)]
pub(super) struct History {
    pub periods: PeriodSet,
    pub count: u64,
}

impl History {
    pub fn once(period: i64) -> Self {
        Self { periods: [period].into_iter().collect(), count: 1 }
    }

    #[inline]
    pub fn add(&mut self, period: i64) -> bool {
        self.count = self.count.saturating_add(1);
        self.periods.insert(period)
    }

    pub fn union(&mut self, other: &Self) {
        self.periods.union(&other.periods);
        self.count = self.count.saturating_add(other.count);
    }
}
