//! The 500 most frequent of a million keys. Tamis runs in the memory of each family of peers.

use std::cmp::Reverse;
use std::collections::HashSet;

use anyhow::Result;
use datasketches::frequencies::{ErrorType, FrequentItemsSketch};
use heavykeeper::{BucketedTopK, CuckooTopK, TopK};
use tamis::prelude::*;
use tamis::sketch::{LossyCounting, MisraGries, SpaceSaving, Top};

use super::{BATCH, STREAM};
use crate::keys::{BenchKey, zipf};
use crate::measure::{Plan, Samples, print_table};

const KEYS: u32 = 1_000_000;
const ROWS: usize = 500;

pub fn run(plan: &Plan) -> Result<()> {
    for exponent in [0.8, 1.1, 1.5] {
        case::<u64>(plan, exponent)?;
        case::<String>(plan, exponent)?;
    }
    Ok(())
}

pub trait Finder<K> {
    fn feed(&mut self, keys: &[K]);
    /// The bytes of the leading keys, highest first.
    fn leaders(&self) -> Vec<Vec<u8>>;
    fn bytes(&self) -> usize;
}

pub type Named<K> = (&'static str, Box<dyn Finder<K>>);

/// Widths are powers of two, at which the peers are fastest.
fn peers<K: BenchKey>() -> Result<Vec<Named<K>>> {
    Ok(vec![
        ("datasketches FrequentItems", Box::new(FrequentItemsSketch::<K>::new(4096)?)),
        ("heavykeeper TopK", Box::new(TopK::<K>::new(ROWS, 4096, 2, 0.9))),
        ("heavykeeper BucketedTopK", Box::new(BucketedTopK::<K>::new(ROWS, 2048, 4, 0.9))),
        ("heavykeeper CuckooTopK", Box::new(CuckooTopK::<K>::new(ROWS, 2048, 3, 0.9))),
    ])
}

fn case<K: BenchKey>(plan: &Plan, exponent: f64) -> Result<()> {
    race::<K, _>(plan, "Top", exponent, |stream| {
        let filled = peers::<K>()?.into_iter().take(2).map(|(_, mut peer)| {
            peer.feed(stream);
            Top::new(ROWS).with_memory(peer.bytes())
        });
        let tops: Vec<_> = filled.collect();
        Ok(move || -> Vec<Named<K>> {
            vec![
                ("Tamis, batch", Box::new(tops[0].clone())),
                ("Tamis, single", Box::new(Single(tops[0].clone()))),
                ("Tamis, batch, in heavykeeper's memory", Box::new(tops[1].clone())),
            ]
        })
    })
}

/// Times the peers beside Tamis's contenders, whose maker `prepare` gives once it has seen the stream.
pub fn race<K: BenchKey, M: Fn() -> Vec<Named<K>>>(
    plan: &Plan,
    name: &str,
    exponent: f64,
    prepare: impl FnOnce(&[K]) -> Result<M>,
) -> Result<()> {
    let title = format!("{name} {ROWS}, Zipf {exponent}, 10M {}", K::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let (mut random, mut counts) = (fastrand::Rng::with_seed(1), vec![0u32; KEYS as usize]);
    let ids = (0..STREAM).map(|_| zipf(&mut random, KEYS, exponent));
    let stream: Vec<_> = ids.inspect(|&id| counts[id as usize] += 1).map(K::numbered).collect();
    let mut sorted = counts.clone();
    sorted.sort_unstable_by_key(|&count| Reverse(count));
    let leading = (0..KEYS).filter(|&id| counts[id as usize] >= sorted[ROWS - 1]);
    let truth: HashSet<_> = leading.map(|id| bytes_of(K::numbered(id))).collect();

    let ours = prepare(&stream)?;
    let (mut finders, mut times) = (Vec::<Named<K>>::new(), Vec::new());
    for _ in 0..plan.rounds {
        finders = ours();
        finders.extend(peers()?);
        times.resize(finders.len(), Samples::default());
        for ((_, finder), times) in finders.iter_mut().zip(&mut times) {
            times.time(stream.len(), || stream.chunks(BATCH).for_each(|keys| finder.feed(keys)));
        }
    }
    let rows = finders.iter().zip(&times).map(|((name, finder), time)| {
        let found = finder.leaders().iter().take(ROWS).filter(|&key| truth.contains(key)).count();
        let (kilobytes, recall) = (finder.bytes() as f64 / 1e3, found as f64 / ROWS as f64);
        vec![name.to_string(), time.beside(&times[0]), format!("{kilobytes:.0}"), format!("{recall:.3}")]
    });
    print_table(&title, &["", "ns per key", "kB", "recall"], rows);
    Ok(())
}

fn bytes_of(key: impl Key) -> Vec<u8> {
    key.with_bytes(<[u8]>::to_vec)
}

macro_rules! ours {
    ($($type:ident),*) => {$(
        impl<K: Key> Finder<K> for $type {
            fn feed(&mut self, keys: &[K]) {
                self.add_many(keys);
            }

            fn leaders(&self) -> Vec<Vec<u8>> {
                self.items().into_iter().map(|item| item.key).collect()
            }

            fn bytes(&self) -> usize {
                self.memory()
            }
        }
    )*};
}
ours!(Top, SpaceSaving, MisraGries, LossyCounting);

struct Single(Top);

impl<K: Key> Finder<K> for Single {
    fn feed(&mut self, keys: &[K]) {
        for key in keys {
            self.0.add(key);
        }
    }

    fn leaders(&self) -> Vec<Vec<u8>> {
        Finder::<K>::leaders(&self.0)
    }

    fn bytes(&self) -> usize {
        self.0.memory()
    }
}

impl<K: BenchKey> Finder<K> for FrequentItemsSketch<K> {
    fn feed(&mut self, keys: &[K]) {
        for key in keys {
            self.update_ref(key);
        }
    }

    fn leaders(&self) -> Vec<Vec<u8>> {
        self.frequent_items(ErrorType::NoFalseNegatives).iter().map(|row| bytes_of(row.item())).collect()
    }

    fn bytes(&self) -> usize {
        let rows = self.frequent_items(ErrorType::NoFalseNegatives);
        self.estimated_size() + rows.iter().map(|row| row.item().heap_bytes()).sum::<usize>()
    }
}

macro_rules! heavy_keeper {
    ($($type:ident),*) => {$(
        impl<K: BenchKey> Finder<K> for $type<K> {
            fn feed(&mut self, keys: &[K]) {
                for key in keys {
                    self.add(key, 1);
                }
            }

            fn leaders(&self) -> Vec<Vec<u8>> {
                self.list().iter().map(|node| bytes_of(&node.item)).collect()
            }

            fn bytes(&self) -> usize {
                self.mem_bytes(K::heap_bytes)
            }
        }
    )*};
}
heavy_keeper!(TopK, BucketedTopK, CuckooTopK);
