//! Bloom filters at one false-positive rate. The peers are handed Tamis's hash, which is several
//! times as fast as their defaults; its cost is in every row.

use std::ops::Range;

use anyhow::{Result, ensure};
use tamis::buffer::Buffer;
use tamis::filter::BloomFilter;
use tamis::prelude::*;
use tamis::{Hashing, batch, simd};

use crate::keys::BenchKey;
use crate::measure::{Plan, Samples, percent, print_table};

/// `sbbf-rs-safe` is sized in whole bits per key. The others are asked for the rate that this gives.
const SPLIT_BLOCK_BITS: usize = 13;
const FPR: f64 = 0.0037;
/// How many keys a contender handles in one turn.
const TURN: u32 = 1_000_000;

pub fn run(plan: &Plan) -> Result<()> {
    for millions in [1, 100] {
        case::<u64>(plan, millions)?;
        case::<String>(plan, millions)?;
    }
    Ok(())
}

trait Contender<K> {
    fn insert(&mut self, keys: &[K]);
    fn query(&self, keys: &[K], found: &mut [bool]);
    /// `None` if it is not a filter.
    fn bytes(&self) -> Option<usize>;
}

type Named<K> = (&'static str, Box<dyn Contender<K>>);

fn contenders<K: BenchKey>(keys: usize) -> Result<Vec<Named<K>>> {
    // Copying touches every page, as `sbbf-rs-safe` does when it is made, so no insert pays for a fault.
    let tamis = BloomFilter::new(keys as u64, FPR)?;
    let fastbloom = fastbloom::BloomFilter::with_false_pos(FPR).expected_items(keys);
    let mut lines = Buffer::zeroed(tamis.memory() / 64);
    lines.fill([1; 8]);
    let hashing = std::hint::black_box(Hashing::default());
    Ok(vec![
        ("Tamis, batch", Box::new(Batch(tamis.clone()))),
        ("Tamis, single", Box::new(Single(tamis.clone()))),
        ("sbbf-rs-safe", Box::new((hashing, sbbf_rs_safe::Filter::new(SPLIT_BLOCK_BITS, keys)))),
        ("fastbloom", Box::new((hashing, fastbloom.clone()))),
        ("limit: hash, prefetch, touch a line", Box::new(BareLines(hashing, lines))),
    ])
}

#[derive(Clone, Default)]
struct Figures {
    insert: Samples,
    hit: Samples,
    miss: Samples,
    false_positives: usize,
}

fn case<K: BenchKey>(plan: &Plan, millions: u32) -> Result<()> {
    let title = format!("Bloom filter, {millions}M {}, ns per key", K::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let keys = millions * TURN;
    let numbered = |ids: Range<u32>| ids.map(K::numbered).collect::<Vec<_>>();
    let mut filters = contenders::<K>(keys as usize)?;
    let mut figures = vec![Figures::default(); filters.len()];

    // A large filter takes many turns to fill. A small one is filled afresh in each round.
    for turn in 0..plan.rounds.next_multiple_of(millions) {
        let start = turn % millions * TURN;
        if start == 0 && turn > 0 {
            filters = contenders(keys as usize)?;
        }
        let batch = numbered(start..start + TURN);
        for ((_, filter), figures) in filters.iter_mut().zip(&mut figures) {
            figures.insert.time(batch.len(), || filter.insert(&batch));
        }
    }

    let mut found = vec![true; TURN as usize];
    for round in 0..plan.rounds {
        let (present, absent) = (round % millions * TURN, keys + round % 1000 * TURN);
        let (present, absent) = (numbered(present..present + TURN), numbered(absent..absent + TURN));
        for ((name, filter), figures) in filters.iter().zip(&mut figures) {
            figures.hit.time(found.len(), || filter.query(&present, &mut found));
            ensure!(found.iter().all(|&found| found), "{name} lost a key");
            figures.miss.time(found.len(), || filter.query(&absent, &mut found));
            figures.false_positives += found.iter().filter(|&&found| found).count();
        }
    }

    let base = &figures[0];
    let rows = filters.iter().zip(&figures).map(|((name, filter), ours)| {
        let mut row = vec![name.to_string(), ours.insert.beside(&base.insert)];
        row.extend([ours.hit.beside(&base.hit), ours.miss.beside(&base.miss)]);
        if let Some(bytes) = filter.bytes() {
            row.push(format!("{:.2}", 8.0 * bytes as f64 / f64::from(keys)));
            row.push(percent(ours.false_positives as f64 / f64::from(plan.rounds) / f64::from(TURN)));
        }
        row
    });
    print_table(&title, &["", "insert", "hit", "miss", "bits per key", "false positives"], rows);
    Ok(())
}

#[inline(always)]
fn answer_each<K>(keys: &[K], found: &mut [bool], contains: impl Fn(&K) -> bool) {
    for (found, key) in found.iter_mut().zip(keys) {
        *found = contains(key);
    }
}

struct Batch(BloomFilter);

impl<K: Key> Contender<K> for Batch {
    fn insert(&mut self, keys: &[K]) {
        self.0.insert_many(keys).expect("the keys are within the capacity");
    }

    fn query(&self, keys: &[K], found: &mut [bool]) {
        self.0.contains_many(keys, found);
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.0.memory())
    }
}

struct Single(BloomFilter);

impl<K: Key> Contender<K> for Single {
    fn insert(&mut self, keys: &[K]) {
        for key in keys {
            self.0.insert(key).expect("the keys are within the capacity");
        }
    }

    fn query(&self, keys: &[K], found: &mut [bool]) {
        answer_each(
            keys,
            found,
            #[inline(always)]
            |key| self.0.contains(key),
        );
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.0.memory())
    }
}

/// The two peers have the same calls, and no trait in common.
macro_rules! peer {
    ($type:ty, $storage:ident) => {
        impl<K: Key> Contender<K> for (Hashing, $type) {
            fn insert(&mut self, keys: &[K]) {
                for key in keys {
                    self.1.insert_hash(self.0.hash(key));
                }
            }

            fn query(&self, keys: &[K], found: &mut [bool]) {
                answer_each(
                    keys,
                    found,
                    #[inline(always)]
                    |key| self.1.contains_hash(self.0.hash(key)),
                );
            }

            fn bytes(&self) -> Option<usize> {
                Some(size_of_val(self.1.$storage()))
            }
        }
    };
}
peer!(sbbf_rs_safe::Filter, as_bytes);
peer!(fastbloom::BloomFilter, as_slice);

/// The least that a filter of this size can do: one word of one cache line for each key.
struct BareLines(Hashing, Buffer<[u64; 8]>);

#[inline(always)]
fn fetch_line(lines: &[[u64; 8]], hash: u64) -> usize {
    let at = ((u128::from(hash) * lines.len() as u128) >> 64) as usize;
    simd::prefetch(lines.as_ptr().wrapping_add(at));
    at
}

impl<K: Key> Contender<K> for BareLines {
    fn insert(&mut self, keys: &[K]) {
        let mut hashes = [0; 1024];
        for keys in keys.chunks(hashes.len()) {
            let hashes = self.0.hash_many(keys, &mut hashes);
            let fetch = |lines: &[_], index| fetch_line(lines, hashes[index]);
            batch::drive(&mut *self.1, keys.len(), fetch, |lines, _, at| lines[at][0] += 1);
        }
    }

    fn query(&self, keys: &[K], found: &mut [bool]) {
        let mut hashes = [0; 1024];
        for (keys, found) in keys.chunks(hashes.len()).zip(found.chunks_mut(hashes.len())) {
            let hashes = self.0.hash_many(keys, &mut hashes);
            let fetch = |lines: &&[_], index| fetch_line(lines, hashes[index]);
            batch::drive(&mut &*self.1, keys.len(), fetch, |lines, index, at| {
                found[index] = lines[at][0] != 0
            });
        }
    }

    fn bytes(&self) -> Option<usize> {
        None
    }
}
