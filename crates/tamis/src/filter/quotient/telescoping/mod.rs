//! Lee, McCauley, Singh and Stein, "Telescoping Filter: A Practical Adaptive Filter".
//!
//! A slot's selector says which piece of its key's hash it holds, and a fix steps to the next. The
//! later pieces come from hashing the hash again, so 64 bits never run out. A run is in the order of
//! its inserts. Selectors and the map's records move with their slots.

mod code;
mod probe;

use std::ops::Range;

use fearless_simd::{Fallback, Level};

use self::code::{Code, Selectors};
use self::probe::{Probe, piece};
use super::compiled::on_cpu;
use super::counting::shape::Shape;
use super::lookup::Lookup;
use super::table::{BLOCK, Table, spans};
use crate::batch::Picked;
use crate::buffer::Buffer;
use crate::filter::adapt::mapped::{full, mapped};
use crate::filter::adapt::slots::hash_at;
use crate::filter::traits::answer_in_chunks;
use crate::filter::{Adapt, AdaptStats, MemorySlots, Report, SlotMap};
use crate::{Hashing, Key, Result, simd};

/// A quotient filter that answers a false positive by storing another piece of the hash that it met.
///
/// It never grows and never loses a key. It is strongly adaptive until some 64 slots in a row have
/// had about 16 fixes; then those slots forget theirs. An insert rewrites the map's record of every
/// slot that it shifts, and each copy of a key takes a slot. It has no saved form.
///
/// ```
/// use tamis::filter::{Adapt, Report, TelescopingFilter};
///
/// let mut users = TelescopingFilter::new(1000, 0.01)?;
/// users.insert_many(&Vec::from_iter(0..1000))?;
/// assert_eq!(users.report_false_positive(7)?, Report::IsMember);
/// let stranger = (1000..).find(|&id| users.contains(id)).unwrap();
/// users.report_false_positive(stranger)?;
/// assert!(users.contains(7) && !users.contains(stranger));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TelescopingFilter<S = MemorySlots> {
    shape: Shape,
    table: Table,
    codes: Buffer<[u8; 7]>,
    map: S,
    hashing: Hashing,
    level: Level,
    stats: AdaptStats,
}

/// Changes to selectors and pieces. They are worked out first, since the map may fail.
#[derive(Default)]
struct Changes {
    codes: Vec<(usize, Code)>,
    pieces: Vec<(usize, u64)>,
    evictions: u64,
}

mapped!(TelescopingFilter<SlotMap = MemorySlots>);

impl<S: SlotMap> TelescopingFilter<S> {
    /// As [`new`](TelescopingFilter::new), with a map of one's own.
    pub fn with_map(capacity: u64, fpr: f64, map: S) -> Result<Self> {
        let shape = Shape::for_rate(capacity, fpr, 0)?;
        let table = Table::new(shape.quotients, shape.width)?;
        let codes = Buffer::try_zeroed(table.planes().count())?;
        let stats = AdaptStats { bits: 8 * size_of_val(&*codes) as u64, ..AdaptStats::default() };
        Ok(Self { shape, table, codes, map, hashing: Hashing::default(), level: simd::level(), stats })
    }

    /// How many keys it holds, counting each copy.
    pub fn len(&self) -> u64 {
        self.table.used() as u64
    }

    /// The bytes that it holds, without its map.
    pub fn memory(&self) -> usize {
        self.table.memory() + size_of_val(&*self.codes)
    }

    fn matches(&self, hash: u64) -> bool {
        on_cpu!(self.level, simd => {
            let probe = Probe { shape: &self.shape, view: self.table.view(self.table.lanes(simd)), codes: &self.codes };
            let place = probe.locate(hash);
            let glance = probe.glance(place);
            if glance.unsure { probe.search(place) } else { glance.found }
        })
    }

    fn hashes(&self, slots: Range<usize>) -> Result<Vec<u64>> {
        let mut hashes = vec![0; slots.len()];
        if !slots.is_empty() {
            self.map.read(slots.start as u64, &mut hashes)?;
        }
        Ok(hashes)
    }

    /// The quotient of `hash`, its run, and the hashes there.
    fn run_of(&self, hash: u64) -> Result<(usize, Range<usize>, Vec<u64>)> {
        let quotient = self.shape.locate(hash).0;
        let run = self.table.view(self.table.lanes(Fallback::new())).run(quotient);
        Ok((quotient, run.clone(), self.hashes(run)?))
    }

    /// Takes a block back to first pieces. `hash_of` gives the hash of a slot.
    fn reset(
        &self,
        changes: &mut Changes,
        (block, selectors): (usize, &Selectors),
        hash_of: impl Fn(usize) -> Result<u64>,
    ) -> Result<()> {
        for (slot, &selector) in (block * BLOCK..).zip(selectors).filter(|pair| *pair.1 > 0) {
            changes.pieces.push((slot, piece(&self.shape, hash_of(slot)?, 0)));
            changes.evictions += u64::from(selector);
        }
        changes.codes.push((block, Code::default()));
        Ok(())
    }

    /// Writes the map for `slots` that are about to shift and then hold `hashes`, and returns what
    /// becomes of their selectors. `shift` moves those, and blanks the one that it frees.
    fn shift(&mut self, slots: Range<usize>, hashes: &[u64], shift: impl Fn(&mut [u8])) -> Result<Changes> {
        let (blocks, mut changes) = (slots.start / BLOCK..slots.end.div_ceil(BLOCK), Changes::default());
        let codes = self.codes[blocks.clone()].iter().map(|&code| Code(code));
        if !codes.clone().all(Code::is_blank) {
            let mut selectors = Vec::from_iter(codes.map(|code| code.selectors(BLOCK)));
            shift(&mut selectors.as_flattened_mut()[slots.start % BLOCK..][..slots.len()]);
            let hash_of = |slot: usize| match hashes.get(slot.wrapping_sub(slots.start)) {
                Some(&hash) => Ok(hash),
                None => hash_at(&self.map, slot),
            };
            for (block, selectors) in blocks.zip(&selectors) {
                match Code::of(selectors) {
                    Some(code) => changes.codes.push((block, code)),
                    None => self.reset(&mut changes, (block, selectors), hash_of)?,
                }
            }
        }
        if !hashes.is_empty() {
            self.map.write(&Vec::from_iter((slots.start as u64..).zip(hashes.iter().copied())))?;
        }
        Ok(changes)
    }

    fn apply(&mut self, changes: Changes) {
        for (block, code) in changes.codes {
            self.codes[block] = code.0;
        }
        for (slot, piece) in changes.pieces {
            self.table.set(self.table.lanes(Fallback::new()), slot, piece);
        }
        self.stats.evictions += changes.evictions;
    }

    /// Steps the slots `part` of a block until none matches `hash`, and says whether the selectors fit.
    fn step(&mut self, (block, part): (usize, u64), hash: u64, hash_of: impl Fn(usize) -> u64) -> bool {
        let (mut selectors, mut changes) = (Code(self.codes[block]).selectors(BLOCK), Changes::default());
        for at in Picked(part) {
            let (slot, shape) = (block * BLOCK + at, &self.shape);
            let differs = |&next: &u8| piece(shape, hash_of(slot), next) != piece(shape, hash, next);
            selectors[at] = (selectors[at]..u8::MAX).find(differs).unwrap_or(u8::MAX);
            changes.pieces.push((slot, piece(shape, hash_of(slot), selectors[at])));
        }
        let Some(code) = Code::of(&selectors) else { return false };
        changes.codes.push((block, code));
        self.apply(changes);
        true
    }
}

impl<S: SlotMap> Adapt for TelescopingFilter<S> {
    fn contains(&self, key: impl Key) -> bool {
        self.matches(self.hashing.hash(key))
    }

    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        let Self { shape, table, codes, .. } = self;
        answer_in_chunks(
            &self.hashing,
            keys,
            found,
            |hashes, found| on_cpu!(self.level, simd => Probe { shape, view: table.view(table.lanes(simd)), codes }.find_all(hashes, found)),
        );
    }

    fn insert(&mut self, key: impl Key) -> Result<()> {
        let hash = self.hashing.hash(key);
        let (quotient, first) = self.shape.locate(hash);
        if self.len() >= self.shape.slots {
            return Err(full(self.len()));
        }
        // The table goes first because it may refuse, and unlike the map it can take the slot back.
        let moved = on_cpu!(self.level, simd => self.table.append(self.table.lanes(simd), quotient, first))?;
        let changes = self.hashes(moved.clone()).and_then(|mut hashes| {
            hashes.insert(0, hash);
            self.shift(moved.start..moved.end + 1, &hashes, |selectors| selectors.rotate_right(1))
        });
        if changes.is_err() {
            let lanes = self.table.lanes(Fallback::new());
            self.table.remove(lanes, quotient, self.table.view(lanes).run(quotient), moved.start);
        }
        changes.map(|changes| self.apply(changes))
    }

    fn remove(&mut self, key: impl Key) -> Result<bool> {
        let hash = self.hashing.hash(key);
        if !self.matches(hash) {
            return Ok(false);
        }
        let (quotient, run, owners) = self.run_of(hash)?;
        let Some(rank) = owners.iter().rposition(|&owner| owner == hash) else { return Ok(false) };
        let (slot, lanes) = (run.start + rank, self.table.lanes(Fallback::new()));
        let end = self.table.view(lanes).after_pushed(run.end);
        let hashes = [&owners[rank + 1..], &self.hashes(run.end..end)?].concat();
        let changes = self.shift(slot..end, &hashes, |selectors| {
            selectors[0] = 0;
            selectors.rotate_left(1);
        })?;
        self.table.remove(lanes, quotient, run, slot);
        self.apply(changes);
        Ok(true)
    }

    fn report_false_positive(&mut self, key: impl Key) -> Result<Report> {
        let hash = self.hashing.hash(key);
        if !self.matches(hash) {
            return Ok(Report::AlreadyNegative);
        }
        let (_, run, owners) = self.run_of(hash)?;
        if owners.contains(&hash) {
            return Ok(Report::IsMember);
        }
        let owner = |slot: usize| owners[slot - run.start];
        for (block, part) in spans(run.clone()) {
            if self.step((block, part), hash, owner) {
                continue;
            }
            let (selectors, mut changes) = (Code(self.codes[block]).selectors(BLOCK), Changes::default());
            self.reset(&mut changes, (block, &selectors), |slot| hash_at(&self.map, slot))?;
            self.apply(changes);
            if !self.step((block, part), hash, owner) {
                return Ok(Report::BudgetSpent);
            }
        }
        self.stats.fixes += 1;
        Ok(Report::Fixed)
    }

    /// The bits are those of all codes, and an eviction is a step of a selector that a reset undid.
    fn stats(&self) -> AdaptStats {
        self.stats
    }
}
