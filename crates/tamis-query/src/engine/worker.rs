//! What one thread does with a batch: hash the keys, sort them by shard, and feed the summaries.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tamis::GroupKey;
use tamis::sketch::{Budgeted, Distinct};
use tamis::table::Table;
use tamis_input::Batch;

use super::lanes::{Lanes, Picked, STRIDE};
use super::layout::Layout;
use super::pool::{Parts, Pool, SHARDS, Shard, shard_of};
use super::{Question, Rows};
use crate::Result;
use crate::period::Extent;

/// What the threads of a pass share.
pub(super) struct Shared<'a, Q: Question> {
    pub question: &'a Q,
    pub layout: &'a Layout,
    pub pool: Pool<Q::Summary>,
    /// In a second pass, the only keys to count, as [`listed`] gives them.
    pub only: Option<&'a Table<()>>,
    /// Exactness is lost and merging loses nothing more, so each thread keeps its own sketch.
    pub apart: AtomicBool,
}

/// A key of a group, as one hash.
#[inline(always)]
pub(crate) fn listed(group: u64, key: u64) -> u64 {
    key ^ group.rotate_left(17)
}

pub(super) struct Worker<S> {
    picked: Picked,
    lanes: Lanes,
    /// For grouped questions, by shard: the hash of the group, the row, and the hash of the key.
    grouped: [Vec<(u64, u32, u64)>; SHARDS],
    lacking: Vec<bool>,
    periods: Vec<i64>,
    pub own: Parts<S>,
    pub extent: Extent,
    /// The keys of one shard in sixteen, which tells what budget would have been enough.
    pub sample: Distinct,
    /// Some record lacked a column other than its subject.
    pub partial: bool,
}

impl<S: Budgeted> Worker<S> {
    pub fn new() -> Self {
        let (picked, grouped, lacking, periods, own, extent, sample, partial) = Default::default();
        Self { picked, lanes: Lanes::new(), grouped, lacking, periods, own, extent, sample, partial }
    }

    pub fn take<Q: Question<Summary = S>>(&mut self, shared: &Shared<Q>, batch: &Batch) -> Result<()> {
        let layout = shared.layout;
        layout.periods(batch, &mut self.periods);
        layout.find_lacking(batch, &mut self.lacking);
        if let Some(since) = layout.since {
            self.lacking.resize(batch.len(), false);
            self.lacking.iter_mut().zip(&self.periods).for_each(|(lacks, &period)| *lacks |= period < since);
        }
        if self.lacking.is_empty() {
            self.extent.join(Extent::of(&self.periods));
        } else {
            let whole = self.periods.iter().zip(&self.lacking).filter(|(_, lacks)| !**lacks);
            self.extent.cover(whole.map(|(&period, _)| period));
        }
        self.partial |= !self.lacking.is_empty();
        for start in (0..batch.len()).step_by(STRIDE) {
            let rows = start..batch.len().min(start + STRIDE);
            self.picked.pick(layout, batch, rows, &self.lacking);
            if layout.is_grouped() {
                self.route_by_group(shared, batch)?;
            } else if shared.apart.load(Relaxed) {
                self.keep(shared, batch)?;
            } else {
                self.route_by_key(shared, batch)?;
            }
        }
        Ok(())
    }

    fn keep<Q: Question<Summary = S>>(&mut self, shared: &Shared<Q>, batch: &Batch) -> Result<()> {
        let Picked { hashes, rows } = &self.picked;
        if self.own.summaries.is_empty() {
            self.own.summaries.push(shared.question.apart(shared.pool.blank()));
        }
        self.own.records += rows.len() as u64;
        shared.question.feed(&mut self.own.summaries[0], Rows { batch, hashes, rows, periods: &self.periods })
    }

    fn route_by_key<Q: Question<Summary = S>>(&mut self, shared: &Shared<Q>, batch: &Batch) -> Result<()> {
        if let Some(only) = shared.only {
            self.picked.keep_only(only);
        }
        self.lanes.deal(&self.picked);
        if !Q::MERGES_WITHOUT_LOSS {
            self.sample.add_hashes(self.lanes.lane(0).0);
        }
        deliver(&shared.pool, std::array::from_fn(|at| !self.lanes.lane(at).0.is_empty()), |at, shard| {
            let (hashes, rows) = self.lanes.lane(at);
            shared.pool.feed(shard, (0, GroupKey::default), rows.len() as u64, |summary| {
                shared.question.feed(summary, Rows { batch, hashes, rows, periods: &self.periods })?;
                if Q::MERGES_WITHOUT_LOSS && !summary.is_exact() {
                    shared.apart.store(true, Relaxed);
                }
                Ok(())
            })
        })
    }

    fn route_by_group<Q: Question<Summary = S>>(&mut self, shared: &Shared<Q>, batch: &Batch) -> Result<()> {
        let Self { grouped, picked: Picked { hashes, rows }, periods, sample, .. } = self;
        let layout = shared.layout;
        grouped.iter_mut().for_each(Vec::clear);
        for (&hash, &row) in hashes.iter().zip(&*rows) {
            let group = layout.group_hash(layout.group(batch, periods, row as usize));
            if shared.only.is_none_or(|only| only.get(listed(group, hash)).is_some()) {
                grouped[shard_of(group)].push((group, row, hash));
            }
            if shard_of(listed(group, hash)) == 0 {
                sample.add_hash(tamis::key::mix(listed(group, hash)));
            }
        }
        grouped.iter_mut().for_each(|records| records.sort_unstable_by_key(|&(group, ..)| group));
        deliver(&shared.pool, grouped.each_ref().map(|records| !records.is_empty()), |at, shard| {
            grouped[at].chunk_by(|a, b| a.0 == b.0).try_for_each(|run| {
                hashes.clear();
                hashes.extend(run.iter().map(|&(.., hash)| hash));
                rows.clear();
                rows.extend(run.iter().map(|&(_, row, _)| row));
                let group = || {
                    let (period, name) = layout.group(batch, periods, rows[0] as usize);
                    GroupKey { period, name: name.map(Vec::from) }
                };
                let feed =
                    |summary: &mut S| shared.question.feed(summary, Rows { batch, hashes, rows, periods });
                shared.pool.feed(shard, (run[0].0, group), run.len() as u64, feed)
            })
        })
    }
}

/// Calls `feed` on each shard that has records waiting. It waits for a lock only when all are taken.
fn deliver<S: Budgeted>(
    pool: &Pool<S>,
    mut waiting: [bool; SHARDS],
    mut feed: impl FnMut(usize, &mut Shard<S>) -> Result<()>,
) -> Result<()> {
    while let Some(first) = waiting.iter().position(|&waits| waits) {
        let free = (first..SHARDS).filter(|&at| waiting[at]).find_map(|at| Some((at, pool.try_lock(at)?)));
        let (at, mut shard) = free.unwrap_or_else(|| (first, pool.lock(first)));
        waiting[at] = false;
        feed(at, &mut shard)?;
        drop(shard);
        pool.balance()?;
    }
    Ok(())
}
