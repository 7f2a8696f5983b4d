//! A set of periods: one bitmap word for each 64 in use.

use std::collections::VecDeque;

use crate::Result;
use crate::error::check;
use crate::format::{Decoder, Encoder};

/// The periods in which a key was seen.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PeriodSet {
    /// A period's number divided by 64, and the bitmap of that range. Sorted, and open at both
    /// ends because a shell lists rotated logs newest first.
    words: VecDeque<(i64, u64)>,
    len: u64,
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
        self.words.iter().flat_map(|&(range, bits)| ones(bits).map(move |bit| range * 64 + i64::from(bit)))
    }

    /// The earliest period.
    pub fn first(&self) -> Option<i64> {
        self.iter().next()
    }

    /// The latest period.
    pub fn last(&self) -> Option<i64> {
        self.words.back().map(|&(range, bits)| range * 64 + i64::from(bits.ilog2()))
    }

    /// Adds a period, and says whether it is new.
    #[inline]
    pub fn insert(&mut self, period: i64) -> bool {
        self.insert_word(period >> 6, 1 << (period & 63))
    }

    /// Adds the periods of `other`.
    pub fn union(&mut self, other: &Self) {
        for &(range, bits) in &other.words {
            self.insert_word(range, bits);
        }
    }

    /// The periods `first + i` for each bit `i` of `bits`.
    pub(super) fn from_window(first: i64, bits: u64) -> Self {
        let mut set = Self::default();
        set.insert_window(first, bits);
        set
    }

    pub(super) fn insert_window(&mut self, first: i64, bits: u64) {
        let wide = u128::from(bits) << (first & 63);
        for (range, bits) in [(first >> 6, wide as u64), ((first >> 6) + 1, (wide >> 64) as u64)] {
            if bits != 0 {
                self.insert_word(range, bits);
            }
        }
    }

    pub(super) fn words(&self) -> impl Iterator<Item = (i64, u64)> {
        self.words.iter().copied()
    }

    /// The bytes of its allocation, which depend on the periods and not on their order.
    pub(super) fn heap_size(&self) -> usize {
        16 + 16 * self.words.len().next_power_of_two()
    }

    pub(super) fn write(&self, to: &mut Encoder) {
        to.size(self.words.len());
        let mut previous = 0;
        for &(range, bits) in &self.words {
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
        let found = match self.words.back() {
            Some(&(last, _)) if last == range => Ok(self.words.len() - 1),
            _ => self.words.binary_search_by_key(&range, |&(range, _)| range),
        };
        let at = found.unwrap_or_else(|at| {
            self.words.reserve_exact((self.words.len() + 1).next_power_of_two() - self.words.len());
            self.words.insert(at, (range, 0));
            at
        });
        let new = bits & !self.words[at].1;
        if new != 0 {
            self.words[at].1 |= new;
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

/// The positions of the set bits, lowest first.
fn ones(bits: u64) -> impl Iterator<Item = u32> {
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
        Self { periods: PeriodSet::from_window(period, 1), count: 1 }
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
