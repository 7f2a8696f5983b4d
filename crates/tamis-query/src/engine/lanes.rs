//! The records of a batch that are ready to be counted, and their split by shard.

use std::ops::Range;

use tamis::Hashing;
use tamis::table::Table;
use tamis_input::{Batch, Column, Texts};

use super::Layout;
use super::pool::{SHARDS, shard_of};

/// Rows routed at a time: enough to keep prefetching busy in every shard, few enough to stay in cache.
pub(crate) const STRIDE: usize = 8 << 10;
/// Lanes start a little out of step, or they would all compete for the same sets of the cache.
const LANE: usize = STRIDE + 80;

/// Rows with the hashes of their keys, or with the bits of their values.
#[derive(Default)]
pub(crate) struct Picked {
    pub hashes: Vec<u64>,
    pub rows: Vec<u32>,
}

impl Picked {
    /// Takes those of `rows` that have the subject of `layout` and lack nothing else.
    pub fn pick(&mut self, layout: &Layout, batch: &Batch, rows: Range<usize>, lacking: &[bool]) {
        match layout.request.columns[0] {
            Column::Float(_) => self.pick_values(batch.floats(0), rows, lacking),
            _ => self.pick_keys(batch.texts(0), rows, layout.hashing, lacking),
        }
    }

    /// Takes those of `rows` that have a key and lack nothing else.
    pub fn pick_keys(&mut self, keys: Texts, rows: Range<usize>, hashing: Hashing, lacking: &[bool]) {
        let mut any_empty = false;
        self.hashes.resize(rows.len(), 0);
        for (hash, row) in self.hashes.iter_mut().zip(rows.clone()) {
            let key = keys.get(row);
            any_empty |= key.is_empty();
            *hash = hashing.hash(key);
        }
        self.number(rows, any_empty, lacking, |row| keys.get(row).is_empty());
    }

    /// Takes those of `rows` that have a value and lack nothing else.
    pub fn pick_values(&mut self, values: &[f64], rows: Range<usize>, lacking: &[bool]) {
        self.hashes.clear();
        self.hashes.extend_from_slice(bytemuck::cast_slice(&values[rows.clone()]));
        let any_missing = values[rows.clone()].iter().fold(false, |any, value| any | value.is_nan());
        self.number(rows, any_missing, lacking, |row| values[row].is_nan());
    }

    /// Keeps the rows whose hash is in `only`.
    pub fn keep_only(&mut self, only: &Table<()>) {
        self.retain(|_, hash| only.get(hash).is_some());
    }

    /// `lacking` is empty if no row lacks anything.
    fn number(
        &mut self,
        rows: Range<usize>,
        any_missing: bool,
        lacking: &[bool],
        missing: impl Fn(usize) -> bool,
    ) {
        self.rows.clear();
        self.rows.extend(rows.start as u32..rows.end as u32);
        if any_missing || !lacking.is_empty() {
            self.retain(|row, _| !missing(row) & (lacking.get(row) != Some(&true)));
        }
    }

    fn retain(&mut self, keep: impl Fn(usize, u64) -> bool) {
        let mut len = 0;
        for at in 0..self.rows.len() {
            let (row, hash) = (self.rows[at], self.hashes[at]);
            (self.rows[len], self.hashes[len]) = (row, hash);
            len += usize::from(keep(row as usize, hash));
        }
        self.rows.truncate(len);
        self.hashes.truncate(len);
    }
}

/// A lane for each shard. Each has room for a whole stride, of which little is ever touched.
pub(crate) struct Lanes {
    hashes: Vec<u64>,
    rows: Vec<u32>,
    ends: [usize; SHARDS],
}

impl Lanes {
    pub fn new() -> Self {
        Self { hashes: vec![0; SHARDS * LANE], rows: vec![0; SHARDS * LANE], ends: [0; SHARDS] }
    }

    /// Deals out at most a stride of rows. Doing this apart from the hashing is faster: there, each
    /// store would wait for a hash to learn its address.
    #[inline(never)]
    pub fn deal(&mut self, picked: &Picked) {
        let mut ends: [usize; SHARDS] = std::array::from_fn(|shard| shard * LANE);
        let (hashes, rows) = (&mut self.hashes[..SHARDS * LANE], &mut self.rows[..SHARDS * LANE]);
        let (some_hashes, last_hashes) = picked.hashes.as_chunks::<4>();
        let (some_rows, last_rows) = picked.rows.as_chunks::<4>();
        let mut place = |shard: usize| {
            ends[shard] += 1;
            ends[shard] - 1
        };
        // Four at a time, with every load ahead of the stores that it would otherwise wait for.
        for (&four_hashes, &four_rows) in some_hashes.iter().zip(some_rows) {
            for (which, at) in four_hashes.map(shard_of).map(&mut place).into_iter().enumerate() {
                (hashes[at], rows[at]) = (four_hashes[which], four_rows[which]);
            }
        }
        for (&hash, &row) in last_hashes.iter().zip(last_rows) {
            let at = place(shard_of(hash));
            (hashes[at], rows[at]) = (hash, row);
        }
        self.ends = ends;
    }

    pub fn lane(&self, shard: usize) -> (&[u64], &[u32]) {
        let lane = shard * LANE..self.ends[shard];
        (&self.hashes[lane.clone()], &self.rows[lane])
    }
}
