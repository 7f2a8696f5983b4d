//! What one thread does with a batch: hash the keys, sort them by shard, and feed the summaries.

use std::ops::Range;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use tamis::GroupKey;
use tamis::key::mix;
use tamis::sketch::{Budgeted, Distinct};
use tamis::table::Table;
use tamis_input::{Batch, Column};

use super::layout::Layout;
use super::pool::{Parts, Pool, SHARDS, Shard, shard_of};
use super::{Question, Rows};
use crate::Result;
use crate::period::Extent;

/// Rows routed at a time: enough to keep prefetching busy in every shard, few enough to stay in cache.
const STRIDE: usize = 16 << 10;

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
pub(super) fn listed(group: u64, key: u64) -> u64 {
    key ^ group.rotate_left(17)
}

/// Records on their way to one shard.
#[derive(Default)]
struct Lane {
    hashes: Vec<u64>,
    rows: Vec<u32>,
}

impl Lane {
    #[inline(always)]
    fn push(&mut self, row: usize, hash: u64) {
        self.hashes.push(hash);
        self.rows.push(row as u32);
    }

    fn clear(&mut self) {
        self.hashes.clear();
        self.rows.clear();
    }
}

pub(super) struct Worker<S> {
    lanes: [Lane; SHARDS],
    /// For grouped questions: the hash of the group, the row, and the hash of the key.
    grouped: [Vec<(u64, u32, u64)>; SHARDS],
    lacking: Vec<bool>,
    periods: Vec<i64>,
    pub own: Parts<S>,
    pub extent: Extent,
    /// The keys of one shard in sixteen, which tells what budget would have been enough.
    pub sample: Distinct,
    pub rounded: bool,
}

impl<S: Budgeted> Worker<S> {
    pub fn new() -> Self {
        let (lanes, grouped, own, extent) = Default::default();
        Self {
            lanes,
            grouped,
            lacking: Vec::new(),
            periods: Vec::new(),
            own,
            extent,
            sample: Distinct::new(),
            rounded: false,
        }
    }

    pub fn take<Q: Question<Summary = S>>(&mut self, shared: &Shared<Q>, batch: &Batch) -> Result<()> {
        let layout = shared.layout;
        layout.periods(batch, &mut self.periods);
        layout.find_lacking(batch, &mut self.lacking);
        self.extent.cover(
            self.periods.iter().zip(&self.lacking).filter(|(_, lacks)| !**lacks).map(|(&period, _)| period),
        );
        self.rounded |= batch.rounded(0);
        for start in (0..batch.len()).step_by(STRIDE) {
            let rows = start..batch.len().min(start + STRIDE);
            if layout.is_grouped() {
                self.route_by_group(shared, batch, rows)?;
            } else if shared.apart.load(Relaxed) {
                self.keep(shared, batch, rows)?;
            } else {
                self.route_by_key(shared, batch, rows)?;
            }
        }
        Ok(())
    }

    fn keep<Q: Question<Summary = S>>(
        &mut self,
        shared: &Shared<Q>,
        batch: &Batch,
        rows: Range<usize>,
    ) -> Result<()> {
        let lane = &mut self.lanes[0];
        lane.clear();
        each_present(shared.layout, batch, &self.lacking, rows, |row, hash| lane.push(row, hash));
        if self.own.summaries.is_empty() {
            self.own.summaries.push(shared.question.apart(shared.pool.blank()));
        }
        self.own.records += lane.rows.len() as u64;
        shared.question.feed(
            &mut self.own.summaries[0],
            Rows { batch, hashes: &lane.hashes, rows: &lane.rows, periods: &[] },
        )
    }

    fn route_by_key<Q: Question<Summary = S>>(
        &mut self,
        shared: &Shared<Q>,
        batch: &Batch,
        rows: Range<usize>,
    ) -> Result<()> {
        let lanes = &mut self.lanes;
        lanes.iter_mut().for_each(Lane::clear);
        let mut route = |row, hash| lanes[shard_of(hash)].push(row, hash);
        match shared.only {
            None => each_present(shared.layout, batch, &self.lacking, rows, route),
            Some(only) => each_present(shared.layout, batch, &self.lacking, rows, |row, hash| {
                if only.get(hash).is_some() {
                    route(row, hash);
                }
            }),
        }
        self.sample.add_hashes(&self.lanes[0].hashes);
        deliver(&shared.pool, self.lanes.each_ref().map(|lane| !lane.rows.is_empty()), |at, shard| {
            let Lane { hashes, rows } = &self.lanes[at];
            shared.pool.feed(shard, (0, GroupKey::default), rows.len() as u64, |summary| {
                shared.question.feed(summary, Rows { batch, hashes, rows, periods: &self.periods })?;
                if Q::MERGES_WITHOUT_LOSS && !summary.is_exact() {
                    shared.apart.store(true, Relaxed);
                }
                Ok(())
            })
        })
    }

    fn route_by_group<Q: Question<Summary = S>>(
        &mut self,
        shared: &Shared<Q>,
        batch: &Batch,
        rows: Range<usize>,
    ) -> Result<()> {
        let Self { grouped, lanes: [lane, ..], periods, sample, .. } = self;
        let layout = shared.layout;
        grouped.iter_mut().for_each(Vec::clear);
        each_present(layout, batch, &self.lacking, rows, |row, hash| {
            let group = layout.group_hash(layout.group(batch, periods, row));
            if shared.only.is_none_or(|only| only.get(listed(group, hash)).is_some()) {
                grouped[shard_of(group)].push((group, row as u32, hash));
            }
            if shard_of(listed(group, hash)) == 0 {
                sample.add_hash(listed(group, hash));
            }
        });
        grouped.iter_mut().for_each(|records| records.sort_unstable_by_key(|&(group, ..)| group));
        deliver(&shared.pool, grouped.each_ref().map(|records| !records.is_empty()), |at, shard| {
            grouped[at].chunk_by(|a, b| a.0 == b.0).try_for_each(|run| {
                lane.clear();
                run.iter().for_each(|&(_, row, hash)| lane.push(row as usize, hash));
                let group = || {
                    let (period, name) = layout.group(batch, periods, run[0].1 as usize);
                    GroupKey { period, name: name.map(Vec::from) }
                };
                let rows = Rows { batch, hashes: &lane.hashes, rows: &lane.rows, periods };
                shared.pool.feed(shard, (run[0].0, group), run.len() as u64, |summary| {
                    shared.question.feed(summary, rows)
                })
            })
        })
    }
}

/// Calls `visit` with each row that has every column, and the hash of its subject.
#[inline(always)]
fn each_present(
    layout: &Layout,
    batch: &Batch,
    lacking: &[bool],
    rows: Range<usize>,
    mut visit: impl FnMut(usize, u64),
) {
    if let Column::Float(_) = layout.request.columns[0] {
        let values = batch.floats(0);
        for row in rows {
            if !values[row].is_nan() && !lacking[row] {
                visit(row, mix(values[row].to_bits()));
            }
        }
    } else {
        let (keys, hashing) = (batch.texts(0), layout.hashing);
        for row in rows {
            let key = keys.get(row);
            if !key.is_empty() && !lacking[row] {
                visit(row, hashing.hash(key));
            }
        }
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
