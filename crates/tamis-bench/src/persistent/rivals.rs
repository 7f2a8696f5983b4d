//! Published one-pass methods, each charged for a packed layout that it need not have here.

use std::collections::HashSet;

use tamis::bits::locate;
use tamis::key::mix;

use crate::keys::SplitMix;

/// What a method is given.
#[derive(Clone, Copy)]
pub struct Setup {
    pub memory: usize,
    pub periods: u32,
    pub min: u32,
    pub seed: u64,
}

impl Setup {
    /// The bytes of a count with two flags.
    fn counter(&self) -> usize {
        (self.periods.ilog2() as usize + 3).div_ceil(8)
    }
}

pub trait OnePass {
    /// Takes all the records of the next period.
    fn period(&mut self, keys: &[u64]);
    /// The keys that it holds to be in at least `min` periods.
    fn report(&self, min: u32) -> Vec<u64>;
}

/// A key's place in each of several rows of `len`.
fn places(key: u64, seed: u64, rows: usize, len: usize) -> impl Iterator<Item = usize> + Clone {
    let hash = mix(key ^ seed);
    let step = mix(hash);
    (0..rows).map(move |row| row * len + locate(hash.wrapping_add(step.wrapping_mul(row as u64)), len))
}

#[derive(Clone, Copy, Default)]
struct Cell {
    key: u64,
    count: u32,
    seen: bool,
    decayed: bool,
}

fn counted<'a>(cells: impl IntoIterator<Item = &'a Cell>, min: u32) -> Vec<u64> {
    cells.into_iter().filter(|cell| cell.count >= min).map(|cell| cell.key).collect()
}

/// Pontus (Li et al., WWW 2025): a miss wears down the weakest of a key's cells, at random.
pub struct Pontus<const ROWS: usize> {
    cells: Vec<Cell>,
    seed: u64,
    draws: SplitMix,
}

impl<const ROWS: usize> Pontus<ROWS> {
    pub fn new(setup: Setup) -> Self {
        let cells = vec![Cell::default(); setup.memory / (8 + setup.counter()) / ROWS * ROWS];
        Self { cells, seed: setup.seed, draws: SplitMix(!setup.seed) }
    }

    fn add(&mut self, key: u64) {
        let (fresh, mut weakest) = (Cell { key, count: 1, seen: true, decayed: false }, (u32::MAX, 0));
        for place in places(key, self.seed, ROWS, self.cells.len() / ROWS) {
            let cell = &mut self.cells[place];
            if cell.count == 0 {
                return *cell = fresh;
            } else if cell.key == key {
                cell.count += u32::from(!cell.seen) << u32::from(cell.decayed);
                return cell.seen = true;
            }
            weakest = weakest.min((cell.count, place));
        }
        let cell = &mut self.cells[weakest.1];
        if !cell.seen && !cell.decayed && locate(self.draws.word(), cell.count as usize + 1) == 0 {
            *cell =
                if cell.count == 1 { fresh } else { Cell { count: cell.count - 1, decayed: true, ..*cell } };
        }
    }
}

impl<const ROWS: usize> OnePass for Pontus<ROWS> {
    fn period(&mut self, keys: &[u64]) {
        self.cells.iter_mut().for_each(|cell| (cell.seen, cell.decayed) = (false, false));
        keys.iter().for_each(|&key| self.add(key));
    }

    fn report(&self, min: u32) -> Vec<u64> {
        counted(&self.cells, min)
    }
}

/// The On-Off sketch (Zhang et al., VLDB 2020): eight slots and a shared counter to a bucket.
pub struct OnOff {
    buckets: Vec<([Cell; 8], Cell)>,
    seed: u64,
}

impl OnOff {
    pub fn new(setup: Setup) -> Self {
        Self {
            buckets: vec![Default::default(); setup.memory / (64 + 9 * setup.counter())],
            seed: setup.seed,
        }
    }
}

impl OnePass for OnOff {
    fn period(&mut self, keys: &[u64]) {
        for (slots, shared) in &mut self.buckets {
            slots.iter_mut().chain([shared]).for_each(|cell| cell.seen = false);
        }
        for &key in keys {
            let bucket = locate(mix(key ^ self.seed), self.buckets.len());
            let (slots, shared) = &mut self.buckets[bucket];
            if let Some(slot) = slots.iter_mut().find(|slot| slot.key == key) {
                (slot.count, slot.seen) = (slot.count + u32::from(!slot.seen), true);
            } else if !shared.seen {
                let cell = slots.iter_mut().find(|slot| slot.count == shared.count).unwrap_or(shared);
                *cell = Cell { key, count: cell.count + 1, seen: true, decayed: false };
            }
        }
    }

    fn report(&self, min: u32) -> Vec<u64> {
        counted(self.buckets.iter().flat_map(|(slots, _)| slots), min)
    }
}

/// A count-min sketch behind a Bloom filter of the period's keys. Its list is not charged.
pub struct CountMinBloom {
    bloom: Vec<bool>,
    counters: Vec<u32>,
    listed: HashSet<u64>,
    setup: Setup,
}

impl CountMinBloom {
    pub fn new(setup: Setup) -> Self {
        let counters = vec![0; setup.memory / 4 / setup.counter() * 3];
        Self { bloom: vec![false; setup.memory / 4 * 8], counters, listed: HashSet::new(), setup }
    }
}

impl OnePass for CountMinBloom {
    fn period(&mut self, keys: &[u64]) {
        self.bloom.fill(false);
        for &key in keys {
            let bits = places(key, !self.setup.seed, 4, self.bloom.len() / 4);
            if bits.filter(|&bit| !std::mem::replace(&mut self.bloom[bit], true)).count() > 0 {
                let places = places(key, self.setup.seed, 3, self.counters.len() / 3);
                places.clone().for_each(|place| self.counters[place] += 1);
                if places.into_iter().all(|place| self.counters[place] >= self.setup.min) {
                    self.listed.insert(key);
                }
            }
        }
    }

    fn report(&self, _: u32) -> Vec<u64> {
        self.listed.iter().copied().collect()
    }
}
