//! Finds the prefixes that enough lists have, a block of prefixes at a time.
//!
//! Lists differ in the length of their prefixes. A *group* is a prefix of one list, with the entries
//! of all lists that are no finer and agree with it. So each key has a group with all its entries: that
//! of the finest list which holds it. Coarse groups come first, and a key that is found leaves all lists.

use std::ops::Range;

use itertools::Itertools;

use super::super::code::Code;
use super::super::spelling::Class;
use super::group::Group;
use super::plan::LEAST_PREFIX;
use super::rice::{Cursor, List};

/// The prefixes in a block are at most this many bits, so that their counts stay in the cache, unless
/// the lists differ by more.
const BLOCK_BITS: u32 = 16;
/// A key's lower bound fails less often than this.
const DOUBT: f64 = 0.001;

/// One share's list of some class.
pub struct Part<'a> {
    /// The position of the share among those that are decoded.
    pub position: u32,
    /// That share has other lists of the class, with the same code.
    pub is_split: bool,
    pub list: &'a List,
    pub code: Code,
}

/// A part's entries in the present block.
#[derive(Clone, Default)]
struct Entries {
    prefixes: Vec<u64>,
    /// Where each one's share starts, and [`TAKEN`] once a key accounts for it.
    shares: Vec<usize>,
    /// Where the last search ended. The next is usually just after it.
    finger: usize,
}

const TAKEN: usize = 1 << (usize::BITS - 1);

impl Entries {
    #[inline(always)]
    fn with_prefix(&mut self, prefix: u64) -> Range<usize> {
        let mut at = self.finger;
        if at > 0 && self.prefixes[at - 1] >= prefix
            || self.prefixes.get(at + 16).is_some_and(|&far| far < prefix)
        {
            at = self.prefixes.partition_point(|&other| other < prefix);
        }
        at += self.prefixes[at..].iter().take_while(|&&other| other < prefix).count();
        self.finger = at;
        at..at + self.prefixes[at..].iter().take_while(|&&other| other == prefix).count()
    }
}

/// The parts with one length of prefix.
struct Level {
    prefix: u32,
    parts: Range<usize>,
    /// For each prefix in the block, how many of them have it.
    counts: Vec<u32>,
}

/// One thread's work on a class.
pub struct Blocks<'a> {
    /// By the length of their prefixes.
    parts: &'a [Part<'a>],
    min: u32,
    /// The leading bits that the prefixes of a block share.
    shared: u32,
    levels: Vec<Level>,
    entries: Vec<Entries>,
    group: Group<'a>,
    /// The groups that still had `min` entries when no more keys came of them.
    pub unsolved: u64,
}

impl<'a> Blocks<'a> {
    pub fn new(class: Class, parts: &'a [Part<'a>], min: u32) -> Self {
        let prefix_of = |part: &Part| part.list.widths.prefix;
        let shared = prefix_of(&parts[parts.len() - 1])
            .saturating_sub(BLOCK_BITS)
            .clamp(LEAST_PREFIX, prefix_of(&parts[0]));
        let mut levels = Vec::<Level>::new();
        for alike in parts.chunk_by(|a, b| prefix_of(a) == prefix_of(b)) {
            let (prefix, start) = (prefix_of(&alike[0]), levels.last().map_or(0, |level| level.parts.end));
            levels.push(Level {
                prefix,
                parts: start..start + alike.len(),
                counts: vec![0; 1 << (prefix - shared)],
            });
        }
        let entries = vec![Entries::default(); parts.len()];
        Self { parts, min, shared, levels, entries, group: Group::new(class, min), unsolved: 0 }
    }

    /// Calls `report` with each key of a stretch that is in enough parts, those parts, and a lower bound.
    pub fn decode(&mut self, stretch: usize, report: &mut dyn FnMut(Vec<u64>, Vec<u32>, u32)) {
        let mut cursors = self.parts.iter().map(|part| part.list.start(stretch)).collect_vec();
        let blocks = 1u64 << (self.shared - LEAST_PREFIX);
        for block in stretch as u64 * blocks..(stretch as u64 + 1) * blocks {
            self.read(block, &mut cursors);
            let (mut keys, mut stuck) = (Vec::new(), Vec::new());
            for level in 0..self.levels.len() {
                for prefix in self.crowded(level, block) {
                    if self.gather(level, prefix) < self.min {
                        continue;
                    }
                    for key in self.group.solve() {
                        if !keys.contains(&key) {
                            self.count(&key, report);
                            keys.push(key);
                        }
                    }
                    keys.drain(..keys.len().saturating_sub(64));
                    stuck.extend((self.group.is_stuck()).then_some((level, prefix)));
                }
            }
            // A key that a finer group gave may have accounted for a coarser one.
            self.unsolved +=
                stuck.into_iter().filter(|&(level, prefix)| self.gather(level, prefix) >= self.min).count()
                    as u64;
        }
    }

    /// Reads and counts the entries of `block`.
    fn read(&mut self, block: u64, cursors: &mut [Cursor]) {
        for Level { prefix, parts, counts } in &mut self.levels {
            let (end, mask) = ((block + 1) << (*prefix - self.shared), counts.len() - 1);
            let entries = &mut self.entries[parts.clone()];
            if entries.iter().map(|entries| entries.prefixes.len()).sum::<usize>() > counts.len() / 16 {
                counts.fill(0);
            } else {
                entries
                    .iter()
                    .flat_map(|entries| &entries.prefixes)
                    .for_each(|&old| counts[old as usize & mask] = 0);
            }
            for ((part, entries), cursor) in
                self.parts[parts.clone()].iter().zip(entries).zip(&mut cursors[parts.clone()])
            {
                entries.prefixes.clear();
                entries.shares.clear();
                entries.finger = 0;
                let (mut entry, mut last) = (*cursor, u64::MAX);
                while entry.prefix < end {
                    counts[entry.prefix as usize & mask] += u32::from(entry.prefix != last);
                    entries.prefixes.push(entry.prefix);
                    entries.shares.push(entry.at);
                    (last, entry) = (entry.prefix, part.list.after(entry));
                }
                *cursor = entry;
            }
        }
    }

    /// The prefixes of a level that at least `min` parts agree with, in rising order.
    fn crowded(&self, level: usize, block: u64) -> Vec<u64> {
        let (coarser, Level { prefix, parts, counts }) = (&self.levels[..level], &self.levels[level]);
        if parts.end < self.min as usize {
            return Vec::new();
        }
        let first = block << (prefix - self.shared);
        let total = |cell: usize| {
            counts[cell]
                + coarser.iter().map(|level| level.counts[cell >> (prefix - level.prefix)]).sum::<u32>()
        };
        let (entries, least) =
            (&self.entries[parts.clone()], self.min.saturating_sub(parts.start as u32).max(1));
        let is_crowded = |&cell: &usize| counts[cell] >= least && total(cell) >= self.min;
        let cells = if entries.iter().map(|entries| entries.prefixes.len()).sum::<usize>() > counts.len() / 4
        {
            (0..counts.len()).filter(is_crowded).collect_vec()
        } else {
            let cells =
                entries.iter().flat_map(|entries| &entries.prefixes).map(|prefix| (prefix - first) as usize);
            cells.filter(is_crowded).sorted_unstable().dedup().collect()
        };
        cells.into_iter().map(|cell| first + cell as u64).collect()
    }

    /// Makes the group of a prefix from the entries that no key accounts for, and says how many parts have one.
    fn gather(&mut self, level: usize, prefix: u64) -> u32 {
        let Level { prefix: bits, ref parts, .. } = self.levels[level];
        self.group.start(prefix, bits);
        let mut is_anchored = false;
        for (at, (part, entries)) in self.parts[..parts.end].iter().zip(&mut self.entries).enumerate() {
            let range = entries.with_prefix(prefix >> (bits - part.list.widths.prefix));
            for &share in entries.shares[range].iter().filter(|&&share| share & TAKEN == 0) {
                self.group.push(part, part.list.share(share, part.list.widths.share));
                is_anchored |= at >= parts.start;
            }
        }
        if is_anchored { self.group.parts() } else { 0 }
    }

    /// Takes an entry of `key` from each part that has one, and reports it if those are enough.
    fn count(&mut self, key: &[u64], report: &mut dyn FnMut(Vec<u64>, Vec<u32>, u32)) {
        let (mut holders, mut strangers, mut narrowest) = (Vec::with_capacity(self.parts.len()), 0, u32::MAX);
        for (part, entries) in self.parts.iter().zip(&mut self.entries) {
            let widths = part.list.widths;
            let range = entries.with_prefix(key[0] >> (64 - widths.prefix));
            let is_its =
                |share: usize| part.list.share(share & !TAKEN, widths.share).eq(part.code.share(key));
            // One that is not taken yet sorts first.
            match entries.shares[range.clone()].iter_mut().filter(|share| is_its(**share)).min() {
                Some(share) => {
                    *share |= TAKEN;
                    holders.push(part.position);
                    strangers += range.len() - 1;
                }
                None => strangers += range.len(),
            }
            narrowest = narrowest.min(widths.share);
        }
        holders.sort_unstable();
        holders.dedup();
        if holders.len() >= self.min as usize {
            let lower = (holders.len() as u32).saturating_sub(echoes(strangers, narrowest)).max(1);
            report(key.into(), holders, lower);
        }
    }
}

/// The most entries of other keys that may pass for a key's own, beside `strangers` others with its prefix.
/// Each passes once in `2^bits`, so their number is negative binomial.
fn echoes(strangers: usize, bits: u32) -> u32 {
    let (echo, failed) = (0.5f64.powi(bits as i32), strangers as f64 + 1.0);
    let (mut log_chance, mut covered) = (failed * (-echo).ln_1p(), 0.0);
    let mut is_enough = |echoes: &u32| {
        covered += log_chance.exp();
        log_chance += (echo * (failed + f64::from(*echoes)) / f64::from(echoes + 1)).ln();
        covered >= 1.0 - DOUBT
    };
    (0..1 << 20).find(|echoes| is_enough(echoes)).unwrap_or(u32::MAX)
}
