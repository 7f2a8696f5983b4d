//! Bender, Farach-Colton, Goswami, Johnson, McCauley and Singh, "Bloom Filters, Adaptivity, and the
//! Dictionary Problem".
//!
//! The map has two records for a key. Its *name* is its hash with the top bit set, once for each
//! copy; the frontier passes the keys in that order. Its *code* is what its fingerprint is a prefix
//! of, under the hash function of its side of the frontier.
//!
//! Unlike the paper, it keeps a lengthened fingerprint as a whole word, and its table has no bound
//! on the time of one operation.

mod prefixes;
mod prints;

use std::ops::RangeInclusive;

use self::prefixes::Prefixes;
use self::prints::Prints;
use crate::filter::adapt::mapped::{full, mapped};
use crate::filter::{Adapt, AdaptStats, MemoryMap, Report, ReverseMap};
use crate::{Hashing, Key, Result};

const FIRST_NAME: u64 = 1 << 63;
/// How many keys the frontier passes on average, each time that a fingerprint is lengthened. About
/// one key in twice as many then has a long fingerprint, however long the filter learns.
const SWEEP: u64 = 16;

/// A quotient filter that can learn without end in bounded memory, even if an adversary removes keys.
///
/// It answers a false positive by lengthening the fingerprint that it met, and remembers the length
/// when that key is removed. Each fix also moves about 16 keys to a new hash function, which takes
/// their added bits back. So it is strongly adaptive: a key outside the set, however it was chosen,
/// matches at about the rate asked for. A fixed key can match again, at that rate, each time that
/// the function changes. It never loses a key, and has no saved form.
///
/// ```
/// use tamis::filter::{Adapt, BroomFilter};
///
/// let mut pages = BroomFilter::new(2000, 0.05)?;
/// pages.insert_many(&Vec::from_iter(0..2000))?;
/// for missing in 2000..200_000 {
///     pages.report_false_positive(missing)?;
///     assert!(!pages.contains(missing));
/// }
/// assert!(pages.stats().fixes > 4000 && pages.memory() < 5000);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct BroomFilter<M = MemoryMap> {
    prints: Prints,
    /// The long fingerprints of removed keys, for the even and for the odd hash function.
    ghosts: [Prefixes; 2],
    /// The hash function of the names from `frontier` on. Those before it have the next.
    function: u64,
    frontier: u64,
    /// A code that no key has any more, and that has yet to leave the map and the table.
    leaving: Option<u64>,
    map: M,
    hashing: Hashing,
    stats: AdaptStats,
}

mapped!(BroomFilter<ReverseMap = MemoryMap>);

impl<M: ReverseMap> BroomFilter<M> {
    /// As [`new`](BroomFilter::new), with an empty map of one's own. It gets two records for each key.
    pub fn with_map(capacity: u64, fpr: f64, map: M) -> Result<Self> {
        let prints = Prints::new(capacity, fpr)?;
        let (ghosts, hashing, stats) =
            ([prints.long.clone(), prints.long.clone()], Hashing::default(), AdaptStats::default());
        Ok(Self { prints, ghosts, function: 0, frontier: FIRST_NAME, leaving: None, map, hashing, stats })
    }

    /// How many different keys it holds.
    pub fn len(&self) -> u64 {
        self.prints.table.used() as u64 - u64::from(self.leaving.is_some())
    }

    /// The bytes that it holds, without its map.
    pub fn memory(&self) -> usize {
        self.prints.table.memory() + self.lists().map(Prefixes::memory).sum::<usize>()
    }

    fn lists(&self) -> impl Iterator<Item = &Prefixes> {
        self.ghosts.iter().chain([&self.prints.long])
    }

    fn name(&self, key: impl Key) -> u64 {
        FIRST_NAME | self.hashing.hash(key) >> 1
    }

    fn function_of(&self, name: u64) -> u64 {
        self.function + u64::from(name < self.frontier)
    }

    fn code(&self, name: u64) -> u64 {
        self.prints.code(name, self.function_of(name))
    }

    fn records(&self, range: RangeInclusive<u64>) -> Result<Vec<u64>> {
        let mut records = Vec::new();
        self.map.scan(range, &mut |record, _| records.push(record)).map(|()| records)
    }

    fn copies(&self, record: u64) -> Result<u64> {
        let mut total = 0;
        self.map.scan(record..=record, &mut |_, copies| total = copies).map(|()| total)
    }

    /// The codes in the cell of `code`. The map is read only if there are any.
    fn neighbours(&self, code: u64) -> Result<Vec<u64>> {
        let cell = self.prints.cell(code);
        self.prints.slot(code).map_or(Ok(Vec::new()), |_| self.records(cell.first()..=cell.last()))
    }

    /// Adds the fingerprint of `code`, and `records` to the map, or fails and changes nothing.
    fn add(&mut self, code: u64, records: &[u64]) -> Result<()> {
        let others = self.neighbours(code)?;
        self.prints.claim(code)?;
        self.map.put(records).inspect_err(|_| self.prints.free(code))?;
        self.prints.separate(code, &others);
        Ok(())
    }

    /// Takes out the code that is leaving. Every change starts here, so a failure only puts that off.
    fn settle(&mut self) -> Result<()> {
        let Some(code) = self.leaving else { return Ok(()) };
        let long = self.prints.long_of(code);
        // Two keys may have one code, and then they share its fingerprint.
        let shared = long.is_some() && self.copies(code)? > 1;
        self.map.remove(code)?;
        if let Some(long) = long.filter(|_| !shared) {
            self.prints.long.remove(self.prints.cell(code), long);
        }
        self.prints.free(code);
        self.leaving = None;
        Ok(())
    }

    /// Moves the frontier on, and the keys that it passes to the next hash function.
    fn sweep(&mut self) -> Result<()> {
        let last = self.frontier.saturating_add((FIRST_NAME / self.len().max(1)).saturating_mul(SWEEP));
        let names = self.records(self.frontier..=last)?;
        for &name in &names {
            let [old, new] = [0, 1].map(|step| self.prints.code(name, self.function + step));
            self.add(new, &[new])?;
            self.stats.evictions += u64::from(self.prints.long_of(old).is_some());
            self.pass(name);
            self.leaving = Some(old);
            self.settle()?;
        }
        if names.last() != Some(&last) {
            self.pass(last);
        }
        Ok(())
    }

    /// Puts the frontier after `name`. After the last of all, no key has the old function any more.
    fn pass(&mut self, name: u64) {
        self.frontier = name.wrapping_add(1) | FIRST_NAME;
        if name == u64::MAX {
            self.ghosts[self.function as usize % 2].clear();
            self.function += 1;
        }
    }
}

impl<M: ReverseMap> Adapt for BroomFilter<M> {
    fn contains(&self, key: impl Key) -> bool {
        self.prints.matches(self.code(self.name(key)))
    }

    fn insert(&mut self, key: impl Key) -> Result<()> {
        self.settle()?;
        let name = self.name(key);
        let matched = self.prints.matches(self.code(name));
        if matched && self.copies(name)? > 0 {
            return self.map.put(&[name]);
        }
        if self.len() >= self.prints.shape.slots {
            return Err(full(self.len()));
        }
        if self.prints.slot(self.code(name)).is_some() {
            self.sweep()?;
        }
        let code = self.code(name);
        self.add(code, &[code, name])?;
        if let Some(ghost) = self.ghosts[self.function_of(name) as usize % 2].of(self.prints.cell(code), code)
        {
            self.prints.lengthen(code, ghost.len());
        }
        Ok(())
    }

    fn remove(&mut self, key: impl Key) -> Result<bool> {
        self.settle()?;
        let name = self.name(key);
        let code = self.code(name);
        let copies = if self.prints.matches(code) { self.copies(name)? } else { 0 };
        if copies == 0 {
            return Ok(false);
        }
        self.map.remove(name)?;
        if copies == 1 {
            if let Some(long) = self.prints.long_of(code) {
                self.ghosts[self.function_of(name) as usize % 2].add(self.prints.cell(code), long);
            }
            self.leaving = Some(code);
            // The key is gone. If the map goes on failing, the next change says so.
            _ = self.settle();
        }
        Ok(true)
    }

    fn report_false_positive(&mut self, key: impl Key) -> Result<Report> {
        let name = self.name(key);
        if !self.prints.matches(self.code(name)) {
            return Ok(Report::AlreadyNegative);
        }
        if self.copies(name)? > 0 {
            return Ok(Report::IsMember);
        }
        self.settle()?;
        // The sweep comes first, since it may give this key or the one that it met another code.
        self.sweep()?;
        let code = self.code(name);
        let others = self.neighbours(code)?;
        if others.contains(&code) {
            return Ok(Report::BudgetSpent);
        }
        self.prints.exclude(code, &others);
        self.stats.fixes += 1;
        Ok(Report::Fixed)
    }

    /// The bits are those of long fingerprints and ghosts, and an eviction is a long fingerprint
    /// that the frontier took back.
    fn stats(&self) -> AdaptStats {
        AdaptStats { bits: self.lists().map(Prefixes::bits).sum(), ..self.stats }
    }
}
