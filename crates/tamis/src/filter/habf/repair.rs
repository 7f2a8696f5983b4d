//! Moves keys of the yes list to other bits, so that keys of the no list no longer match.
//!
//! A bit is cleared only when its sole owner leaves it, and that owner's walk is stored, so no key is
//! lost.

use fearless_simd::dispatch;
use itertools::Itertools;

use super::expressor::Walk;
use super::shape::MOST_FUNCTIONS;
use super::tables::{Bits, Tables};
use super::visitors::{Owners, Watchers};
use crate::batch::CHUNK;
use crate::{Result, simd};

/// The different hashes of the no list in rising order, and the cost of each.
#[derive(Debug, Default)]
pub(super) struct NoList {
    pub hashes: Vec<u64>,
    /// Empty if each costs 1.
    pub costs: Vec<f64>,
}

impl NoList {
    pub fn cost(&self, key: usize) -> f64 {
        self.costs.get(key).copied().unwrap_or(1.0)
    }
}

/// Repairs what it can, the dearest key first. Returns the keys that passed round one at any time.
pub(super) fn repair<const FAST: bool>(
    tables: &mut Tables<FAST>,
    yes: &[u64],
    no: &NoList,
) -> Result<Vec<usize>> {
    let mut queue = Vec::new();
    dispatch!(simd::level(), _ => for (start, hashes) in (0..).step_by(CHUNK).zip(no.hashes.chunks(CHUNK)) {
        tables.each_in_round_one(hashes, |index| queue.push(start + index));
    });
    let mut repair = Repair { pinned: tables.bits.clear_like()?, tables, yes, no };
    let mut queued = Vec::new();
    // A round leaves the keys that it made match. It ends, because a key moves only once.
    while !queue.is_empty() {
        queue.sort_by(|&a, &b| no.cost(b).total_cmp(&no.cost(a)));
        queued.extend(&queue);
        queue = repair.round(&queue)?;
    }
    Ok(queued)
}

struct Repair<'a, const FAST: bool> {
    tables: &'a mut Tables<FAST>,
    /// The bits of the keys that were moved.
    pinned: Bits,
    yes: &'a [u64],
    no: &'a NoList,
}

/// A key of the yes list gives up the bit `from` for the bit `to`.
struct Swap {
    hash: u64,
    from: usize,
    to: usize,
    walk: Walk,
    /// The cost of the keys that would match as a result, or `None` if `to` is set already.
    damage: Option<f64>,
}

impl<const FAST: bool> Repair<'_, FAST> {
    fn round(&mut self, queue: &[usize]) -> Result<Vec<usize>> {
        let queue = Vec::from_iter(queue.iter().map(|&key| (self.no.hashes[key], self.no.cost(key))));
        let matched = || queue.iter().flat_map(|&(hash, _)| self.tables.usual_places(hash));
        let owners = Owners::find(self.tables, self.yes, matched())?;
        let watchers = if FAST {
            Watchers::default()
        } else {
            let spares = |hash| self.tables.spare_functions().map(move |function| (hash, function));
            let targets = matched().filter_map(|bit| self.movable(&owners, bit)).flat_map(spares);
            let targets = targets.map(|(hash, function)| self.tables.bits.place(hash, function));
            Watchers::find(self.tables, &self.no.hashes, targets)?
        };
        let mut damaged = Vec::new();
        for &(hash, cost) in &queue {
            if !self.tables.passes_round_one(hash) {
                continue;
            }
            let Some(swap) = self.best_swap(hash, cost, &owners, &watchers) else { continue };
            if swap.damage.is_some() {
                damaged.extend(self.harmed(&watchers, swap.from, swap.to));
            }
            self.tables.expressor.store(swap.hash, swap.walk);
            self.tables.bits.clear(swap.from);
            self.tables.bits.set(swap.to);
            let kept = self.tables.usual_places(swap.hash).filter(|&bit| bit != swap.from);
            kept.chain([swap.to]).for_each(|bit| self.pinned.set(bit));
        }
        Ok(damaged)
    }

    /// Free swaps come first, then those of the least damage, then those that fill the fewest cells.
    /// The fast variant takes the first free one.
    fn best_swap(&self, matched: u64, cost: f64, owners: &Owners, watchers: &Watchers) -> Option<Swap> {
        let (tables, mut best) = (&*self.tables, None::<Swap>);
        for from in tables.usual_places(matched) {
            let Some(hash) = self.movable(owners, from) else { continue };
            let mut functions: [_; MOST_FUNCTIONS] = std::array::from_fn(|index| index + 1);
            let given_up = tables.usual_places(hash).position(|bit| bit == from).expect("it owns the bit");
            for spare in tables.spare_functions() {
                let to = tables.bits.place(hash, spare);
                let free = tables.bits.get(to);
                if to == from || (!free && (FAST || best.as_ref().is_some_and(|best| best.damage.is_none())))
                {
                    continue;
                }
                let damage =
                    (!free).then(|| self.harmed(watchers, from, to).map(|key| self.no.cost(key)).sum());
                if damage >= Some(cost) {
                    continue;
                }
                functions[given_up] = spare;
                let Some(walk) = tables.expressor.fit(hash, &functions[..tables.functions]) else { continue };
                if best.as_ref().is_none_or(|best| (damage, walk.fills) < (best.damage, best.walk.fills)) {
                    best = Some(Swap { hash, from, to, walk, damage });
                }
                if FAST {
                    return best;
                }
            }
        }
        best
    }

    /// The hash of the key that alone needs `bit`, by one function, unless it was moved before.
    fn movable(&self, owners: &Owners, bit: usize) -> Option<u64> {
        owners.of(bit).filter(|_| !self.pinned.get(bit))
    }

    /// The keys of the no list that need `to`, and would pass round one if it were set and `from` clear.
    fn harmed(&self, watchers: &Watchers, from: usize, to: usize) -> impl Iterator<Item = usize> {
        let set = move |bit| bit == to || (bit != from && self.tables.bits.get(bit));
        watchers.of(to).dedup().filter(move |&key| self.tables.usual_places(self.no.hashes[key]).all(set))
    }
}
