//! Distinct counts with an error near 1%: how fast they take keys, and how accurate for their size.

use anyhow::Result;
use datasketches::cpc::CpcSketch;
use datasketches::hll::{HllSketch, HllType};
use hyperloglockless::HyperLogLog;
use tamis::Hashing;
use tamis::prelude::*;
use tamis::sketch::Distinct;

use super::{BATCH, STREAM};
use crate::keys::{BenchKey, zipf};
use crate::measure::{Plan, Samples, percent, print_table};

const TRIALS: u32 = 2_000;
const TRIAL_KEYS: u32 = 200_000;

pub fn run(plan: &Plan) -> Result<()> {
    speed::<u64>(plan)?;
    speed::<String>(plan)?;
    accuracy(plan)
}

pub(super) trait Counter<K> {
    fn add(&mut self, keys: &[K]);
    fn count(&self) -> f64;
    /// The bytes in memory, and in a file.
    fn bytes(&self) -> [usize; 2];
}

pub(super) type Named<K> = (&'static str, Box<dyn Counter<K>>);

fn peers<K: BenchKey>() -> Result<Vec<Named<K>>> {
    Ok(vec![
        ("datasketches CPC", Box::new(CpcSketch::new(12)?)),
        ("datasketches HLL4", Box::new(HllSketch::new(13, HllType::Hll4)?)),
        ("hyperloglockless", Box::new((Hashing::default(), HyperLogLog::new(13)))),
    ])
}

fn speed<K: BenchKey>(plan: &Plan) -> Result<()> {
    compare_speed(plan, "Distinct count", || {
        let mut all: Vec<Named<K>> = vec![
            ("Tamis, batch", Box::new(Distinct::new())),
            ("Tamis, single", Box::new(Single(Distinct::new()))),
            ("Tamis, exact in 64 MiB", Box::new(Distinct::new().with_memory(64 << 20))),
        ];
        all.extend(peers()?);
        Ok(all)
    })
}

/// Times `counters` and the bare hashing loop. The ratios are to the first.
pub(super) fn compare_speed<K: BenchKey>(
    plan: &Plan,
    name: &str,
    counters: impl Fn() -> Result<Vec<Named<K>>>,
) -> Result<()> {
    let title = format!("{name} speed, 10M {}, ns per key", K::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let contenders = || -> Result<Vec<Named<K>>> {
        let mut all = counters()?;
        all.push(("limit: hash only", Box::new(HashOnly(Hashing::default(), 0))));
        Ok(all)
    };
    let mut random = fastrand::Rng::with_seed(1);
    let streams: [Vec<K>; 2] = [
        (0..STREAM).map(|id| K::numbered(id % 5_000_000)).collect(),
        (0..STREAM).map(|_| K::numbered(zipf(&mut random, 1_000_000, 1.0))).collect(),
    ];
    let mut times = vec![[Samples::default(), Samples::default()]; contenders()?.len()];
    for _ in 0..plan.rounds {
        for (which, stream) in streams.iter().enumerate() {
            for ((_, mut counter), times) in contenders()?.into_iter().zip(&mut times) {
                times[which].time(stream.len(), || {
                    stream.chunks(BATCH).for_each(|keys| counter.add(keys));
                    counter.count()
                });
            }
        }
    }
    let rows = contenders()?.into_iter().zip(&times).map(|((name, _), [even, skewed])| {
        vec![name.into(), even.beside(&times[0][0]), skewed.beside(&times[0][1])]
    });
    print_table(&title, &["", "5M keys, twice each", "Zipf 1.0 over 1M keys"], rows);
    Ok(())
}

fn accuracy(plan: &Plan) -> Result<()> {
    let title = format!("Distinct count accuracy, {TRIALS} sets of {TRIAL_KEYS} keys");
    if !plan.includes(&title) {
        return Ok(());
    }
    let contenders = || -> Result<Vec<Named<u64>>> {
        let mut all: Vec<Named<u64>> = vec![
            ("Tamis", Box::new(Distinct::new())),
            ("Tamis, as after a merge", Box::new(Merged(Distinct::new()))),
            ("Tamis, with_error(0.02)", Box::new(Distinct::with_error(0.02)?)),
        ];
        all.extend(peers()?);
        Ok(all)
    };
    // The means of the squared error, the bytes in memory and the bytes saved.
    let mut means = vec![[0.0; 3]; contenders()?.len()];
    for trial in 0..TRIALS {
        let keys: Vec<_> = (trial * TRIAL_KEYS..).take(TRIAL_KEYS as usize).map(u64::numbered).collect();
        for ((_, mut counter), means) in contenders()?.into_iter().zip(&mut means) {
            counter.add(&keys);
            let [memory, saved] = counter.bytes().map(|bytes| bytes as f64);
            let figures = [(counter.count() / f64::from(TRIAL_KEYS) - 1.0).powi(2), memory, saved];
            means.iter_mut().zip(figures).for_each(|(mean, figure)| *mean += figure / f64::from(TRIALS));
        }
    }
    let rows = contenders()?.into_iter().zip(means).map(|((name, _), [variance, memory, saved])| {
        let mut row = vec![name.into(), percent(variance.sqrt())];
        for bytes in [memory, saved] {
            row.extend([format!("{bytes:.0}"), format!("{:.2}", 8.0 * bytes * variance)]);
        }
        row
    });
    print_table(&title, &["", "error", "bytes in memory", "MVP in memory", "bytes saved", "MVP saved"], rows);
    Ok(())
}

/// Tamis's counts, through their batch call.
macro_rules! batched {
    ($($type:ty),*) => {$(
        impl<K: Key> Counter<K> for $type {
            fn add(&mut self, keys: &[K]) {
                self.add_many(keys);
            }

            fn count(&self) -> f64 {
                self.estimate().value
            }

            fn bytes(&self) -> [usize; 2] {
                [self.memory(), self.to_bytes().len()]
            }
        }
    )*};
}
pub(super) use batched;
batched!(Distinct);

struct Single(Distinct);

impl<K: Key> Counter<K> for Single {
    fn add(&mut self, keys: &[K]) {
        for key in keys {
            self.0.add(key);
        }
    }

    fn count(&self) -> f64 {
        self.0.estimate().value
    }

    fn bytes(&self) -> [usize; 2] {
        Counter::<K>::bytes(&self.0)
    }
}

struct Merged(Distinct);

impl<K: Key> Counter<K> for Merged {
    fn add(&mut self, keys: &[K]) {
        self.0.add_many(keys);
        self.0.forget_order();
    }

    fn count(&self) -> f64 {
        self.0.estimate().value
    }

    fn bytes(&self) -> [usize; 2] {
        Counter::<K>::bytes(&self.0)
    }
}

/// These take no ready hash, since their files fix the hash function.
macro_rules! datasketch {
    ($($type:ty),*) => {$(
        impl<K: BenchKey> Counter<K> for $type {
            fn add(&mut self, keys: &[K]) {
                for key in keys {
                    self.update(key);
                }
            }

            fn count(&self) -> f64 {
                self.estimate()
            }

            fn bytes(&self) -> [usize; 2] {
                [self.estimated_size(), self.serialize().len()]
            }
        }
    )*};
}
datasketch!(CpcSketch, HllSketch);

/// It is handed Tamis's hash, which is several times as fast as its default.
impl<K: Key> Counter<K> for (Hashing, HyperLogLog) {
    fn add(&mut self, keys: &[K]) {
        for key in keys {
            self.1.insert_hash(self.0.hash(key));
        }
    }

    fn count(&self) -> f64 {
        self.1.raw_count()
    }

    fn bytes(&self) -> [usize; 2] {
        [self.1.len(); 2]
    }
}

struct HashOnly(Hashing, u64);

impl<K: Key> Counter<K> for HashOnly {
    fn add(&mut self, keys: &[K]) {
        let mut hashes = [0; 1024];
        for keys in keys.chunks(hashes.len()) {
            self.1 ^= std::hint::black_box(self.0.hash_many(keys, &mut hashes))[0];
        }
    }

    fn count(&self) -> f64 {
        self.1 as f64
    }

    fn bytes(&self) -> [usize; 2] {
        [size_of::<u64>(); 2]
    }
}
