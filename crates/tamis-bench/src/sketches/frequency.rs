//! Count-min, the count sketch and the classic top-key summaries, on a Zipf stream of a million keys.

use std::hint::black_box;

use anyhow::Result;
use asap_sketchlib::{CountMinSketch, DataInput, FastPath, Vector2D};
use tamis::Hashing;
use tamis::sketch::{CountMin, CountSketch, LossyCounting, MisraGries, SpaceSaving};

use super::{BATCH, STREAM, top};
use crate::keys::{BenchKey, zipf};
use crate::measure::{Plan, Samples, print_table};

const KEYS: u32 = 1_000_000;
const DEPTH: usize = 5;

pub fn run(plan: &Plan) -> Result<()> {
    for width in [4096, 1 << 18] {
        counters::<u64>(plan, width, |&key| DataInput::U64(key))?;
        counters::<String>(plan, width, |key| DataInput::Str(key))?;
    }
    classics::<u64>(plan)?;
    classics::<String>(plan)
}

/// A sketch, how it takes a batch, how it answers for a key, and its bytes.
struct Contender<S, A, C>(S, A, C, usize);

trait Counter<K> {
    fn feed(&mut self, keys: &[K]);
    fn count(&self, key: &K) -> f64;
    fn bytes(&self) -> usize;
}

impl<K, S, A: Fn(&mut S, &[K]), C: Fn(&S, &K) -> f64> Counter<K> for Contender<S, A, C> {
    fn feed(&mut self, keys: &[K]) {
        self.1(&mut self.0, keys);
    }

    fn count(&self, key: &K) -> f64 {
        self.2(&self.0, key)
    }

    fn bytes(&self) -> usize {
        self.3
    }
}

fn boxed<'a, K, S: 'a>(
    sketch: S,
    bytes: usize,
    feed: impl Fn(&mut S, &[K]) + 'a,
    count: impl Fn(&S, &K) -> f64 + 'a,
) -> Box<dyn Counter<K> + 'a> {
    Box::new(Contender(sketch, feed, count, bytes))
}

fn counters<K: BenchKey>(plan: &Plan, width: usize, input: impl Fn(&K) -> DataInput + Copy) -> Result<()> {
    let title = format!("Frequency, {DEPTH} rows of {width}, 10M {}", K::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let (mut random, mut truth) = (fastrand::Rng::with_seed(1), vec![0u32; KEYS as usize]);
    let ids = (0..STREAM).map(|_| zipf(&mut random, KEYS, 1.1));
    let stream: Vec<_> = ids.inspect(|&id| truth[id as usize] += 1).map(K::numbered).collect();
    let cells = width * DEPTH;
    macro_rules! ours {
        ($sketch:expr) => {
            boxed($sketch, 8 * cells, |to, keys: &[K]| to.add_many(keys), |of, key| of.count(key) as f64)
        };
    }
    macro_rules! peer {
        ($($name:ident)::+, $counter:ty) => {
            boxed(
                $($name)::+::<Vector2D<$counter>, FastPath>::with_dimensions(DEPTH, width),
                size_of::<$counter>() * cells,
                move |to, keys: &[K]| keys.iter().for_each(|key| to.update(&input(key))),
                move |of, key| of.estimate(&input(key)) as f64,
            )
        };
    }
    let hash_only =
        |hashes: &mut [u64; BATCH], keys: &[K]| _ = black_box(Hashing::default().hash_many(keys, hashes));
    let (mut all, mut times) = (Vec::new(), Vec::new());
    for _ in 0..plan.rounds {
        all = vec![
            ("CountMin, plain", ours!(CountMin::new(width, DEPTH)?.plain())),
            ("CountMin, conservative", ours!(CountMin::new(width, DEPTH)?)),
            ("CountMin, conservative, 3 rows", {
                let feed = |to: &mut CountMin, keys: &[K]| to.add_many(keys);
                boxed(CountMin::new(cells / 3, 3)?, 8 * cells, feed, |of, key| of.count(key) as f64)
            }),
            ("asap_sketchlib count-min, i64", peer!(CountMinSketch, i64)),
            ("asap_sketchlib count-min, i32", peer!(CountMinSketch, i32)),
            ("CountSketch", ours!(CountSketch::new(width, DEPTH)?)),
            ("asap_sketchlib count sketch, i64", peer!(asap_sketchlib::CountSketch, i64)),
            ("asap_sketchlib count sketch, i32", peer!(asap_sketchlib::CountSketch, i32)),
            ("limit: hash only", boxed([0; BATCH], 0, hash_only, |_, _| f64::NAN)),
        ];
        times.resize(all.len(), Samples::default());
        for ((_, counter), times) in all.iter_mut().zip(&mut times) {
            times.time(stream.len(), || stream.chunks(BATCH).for_each(|keys| counter.feed(keys)));
        }
    }
    let rows = all.iter().zip(&times).map(|((name, counter), time)| {
        let off = |id: u32| (counter.count(&K::numbered(id)) - f64::from(truth[id as usize])).abs();
        let error = (0..KEYS).step_by(50).map(off).sum::<f64>() / f64::from(KEYS / 50);
        let error = if error.is_nan() { String::new() } else { format!("{error:.2}") };
        vec![name.to_string(), time.beside(&times[0]), (counter.bytes() / 1000).to_string(), error]
    });
    print_table(&title, &["", "ns per key", "kB", "mean error"], rows);
    Ok(())
}

/// FrequentItems with a map of 4,096 promises N/1,170, and so do these.
fn classics<K: BenchKey>(plan: &Plan) -> Result<()> {
    top::race::<K, _>(plan, "Frequency classics, top", 1.1, |_| {
        let ours = (SpaceSaving::new(1170)?, MisraGries::new(1170)?, LossyCounting::new(1170)?);
        Ok(move || -> Vec<top::Named<K>> {
            vec![
                ("SpaceSaving", Box::new(ours.0.clone())),
                ("MisraGries", Box::new(ours.1.clone())),
                ("LossyCounting", Box::new(ours.2.clone())),
            ]
        })
    })
}
