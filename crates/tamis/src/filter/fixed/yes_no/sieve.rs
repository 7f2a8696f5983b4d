//! Holds what matters of a no list of any length, in memory that only the yes list decides.
//!
//! The first stage is solved once, with the widest tags. Its low bits alone are a first stage too, and
//! each further bit stops half of the keys that are left. So the sieve holds the whole no list while
//! it is short, and then the survivors of as many bits as make them few enough.

use std::cmp::Reverse;
use std::iter::Sum;
use std::ops::{Add, RangeInclusive};

use super::stages::Stages;
use crate::Result;
use crate::filter::fixed::MAX_BITS;
use crate::filter::fixed::ribbon::{Tables, solve};

/// Some records of the no list. Costs are whole units, so that their sum is the same in any order.
#[derive(Clone, Copy, Debug, Default)]
#[repr(Rust, packed(8))]
pub(super) struct Tally {
    pub records: u64,
    pub cost: u128,
}

impl Add for Tally {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { records: self.records + other.records, cost: self.cost + other.cost }
    }
}

impl Sum for Tally {
    fn sum<I: Iterator<Item = Self>>(tallies: I) -> Self {
        tallies.fold(Self::default(), Add::add)
    }
}

/// A key of the no list.
#[derive(Clone, Copy, Debug)]
pub(super) struct NoKey {
    pub hash: u64,
    pub tally: Tally,
}

impl NoKey {
    /// Orders keys dearest first.
    pub fn rank(&self) -> impl Ord + use<> {
        (Reverse(self.tally.cost), self.hash)
    }
}

/// Those of `keys` that `stages` match.
pub(super) fn matching<'a>(stages: &'a Stages, keys: &'a [NoKey]) -> impl Iterator<Item = NoKey> {
    keys.chunks(crate::batch::CHUNK).flat_map(|keys| {
        let found = stages.answers(&Vec::from_iter(keys.iter().map(|key| key.hash)));
        keys.iter().zip(found).filter_map(|(&key, found)| found.then_some(key))
    })
}

#[derive(Debug)]
pub(super) struct Sieve {
    pub wide: Tables,
    /// The bits of tag that a key must match to be held.
    pub bits: u32,
    /// The first stage of that many bits.
    pub screen: Stages,
    pub held: Vec<NoKey>,
    /// For each width, the survivors that there was no room to hold.
    pub dropped: [Tally; MAX_BITS as usize + 1],
    /// What `bits` may be once the whole list is too long to hold.
    pub widths: RangeInclusive<u32>,
    /// How many different keys it holds after [`tidy`](Self::tidy).
    pub room: usize,
    /// The length of `held` at which to tidy.
    limit: usize,
}

impl Sieve {
    /// A sieve for the yes list with these sorted hashes.
    pub fn new(yes: Vec<u64>) -> Result<Self> {
        let wide = solve(yes, MAX_BITS)?;
        // One more bit costs a bit for each row, and saves a bit for every other survivor.
        let room = 2 * wide.rows();
        let (screen, dropped) = (Stages::default(), [Tally::default(); _]);
        Ok(Self { wide, bits: 0, screen, held: Vec::new(), dropped, widths: 0..=MAX_BITS, room, limit: room })
    }

    /// The first stage of `bits` bits.
    pub fn first(&self, bits: u32) -> Result<Stages> {
        Ok(Stages::plain((bits > 0).then(|| self.wide.narrowed(bits)).transpose()?))
    }

    pub fn is_crowded(&self) -> bool {
        self.held.len() > self.limit
    }

    /// Joins repeats, and sifts more finely until the keys fit. `stuck` of them were yes keys when the
    /// first stage was solved, so that no width stops them.
    pub fn tidy(&mut self, stuck: usize) -> Result<()> {
        self.held.sort_unstable_by_key(|key| key.hash);
        self.held.dedup_by(|repeat, key| {
            let same = repeat.hash == key.hash;
            if same {
                key.tally = key.tally + repeat.tally;
            }
            same
        });
        while self.held.len() > self.room + stuck && self.bits < *self.widths.end() {
            self.bits = (self.bits + 1).max(*self.widths.start());
            self.screen = self.first(self.bits)?;
            self.held = matching(&self.screen, &self.held).collect();
        }
        self.limit = self.held.len().max(self.room) + self.room / 2;
        Ok(())
    }

    /// After [`tidy`](Self::tidy) at the last width, drops the cheapest keys until the rest fit.
    pub fn shed(&mut self, widest: u32) -> Result<()> {
        if self.held.len() > self.room && self.bits == *self.widths.end() {
            self.held.select_nth_unstable_by_key(self.room, NoKey::rank);
            let mut cheap = self.held.split_off(self.room);
            for bits in self.bits..=widest {
                cheap = matching(&self.first(bits)?, &cheap).collect();
                let dropped = &mut self.dropped[bits as usize];
                *dropped = *dropped + cheap.iter().map(|key| key.tally).sum();
            }
            self.limit = self.room + self.room / 2;
        }
        Ok(())
    }

    /// Whether it holds every key that it was offered.
    pub fn is_whole(&self) -> bool {
        self.bits == 0 && self.dropped[0].records == 0
    }

    /// The stages that stop every key held, with a first stage of `bits` bits. They pass `yes`, and
    /// other keys with a chance of at most `2^-promised`, where `promised` is at most `bits + 1`.
    pub fn exact(&self, yes: &[u64], bits: u32, promised: u32) -> Result<Stages> {
        let plain = self.first(bits.max(promised))?;
        if matching(&plain, &self.held).next().is_none() {
            return Ok(plain);
        }
        let first = self.first(bits)?;
        first.clone().parting(yes, matching(&first, &self.held).map(|key| key.hash))
    }

    /// The exact stages with the sides swapped, from the smallest to the one that matches the fewest
    /// other keys. There are none unless it holds the whole no list, and that is much the shorter.
    pub fn swapped(&self, yes: &[u64]) -> Result<impl Iterator<Item = Result<Stages>>> {
        let (mut no, mut other) = (Vec::new(), None);
        if self.is_whole() && (1..=yes.len() / 2).contains(&self.held.len()) {
            no.extend(self.held.iter().map(|key| key.hash));
            no.sort_unstable();
            other = Some(solve(no.clone(), MAX_BITS)?);
        }
        Ok(other.into_iter().flat_map(move |wide| {
            let (no, best) = (no.clone(), (yes.len() / wide.rows()).max(2).ilog2().min(MAX_BITS));
            (1..=best).rev().map(move |bits| {
                let first = Stages::plain(Some(wide.narrowed(bits)?));
                let survivors =
                    yes.iter().zip(first.answers(yes)).filter_map(|(&hash, found)| found.then_some(hash));
                Ok(Stages { swapped: true, ..first.parting(&no, survivors)? })
            })
        }))
    }
}
