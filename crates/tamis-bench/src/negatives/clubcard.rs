//! The static yes/no list beside the `clubcard` crate, where only listed keys matter.

use std::hint::black_box;
use std::ops::Range;

use anyhow::{Result, ensure};
use clubcard::builder::{ApproximateRibbon, ClubcardBuilder, ExactRibbon};
use clubcard::{ApproximateSizeOf, AsQuery, Clubcard, Equation, Filterable, Queryable};
use tamis::Hashing;
use tamis::filter::{Exclude, Filter, YesList, YesNoBuilder, YesNoFilter};
use tamis::key::mix;

use crate::measure::{Plan, Samples, print_table};

/// The lengths of the yes list and of the no list.
const JOBS: [(u64, u64); 4] =
    [(1_000_000, 1_000_000), (10_000, 1_000_000), (1_000_000, 100_000_000), (100_000, 100_000_000)];
/// How many keys are looked up in a turn.
const PROBES: usize = 1_000_000;
const BATCH: usize = 4096;
/// The words of one of the peer's equations, as in its own example.
const WORDS: usize = 4;

/// Counts the keys that a filter matches.
type Counter<'a> = &'a dyn Fn(&[u64]) -> usize;

/// A key for the peer, which leaves hashing to its user. It gets the cheap hash that Tamis uses.
struct Item {
    hash: [u8; 8],
    yes: bool,
}

impl Item {
    #[inline(always)]
    fn new(hashing: &Hashing, key: u64, yes: bool) -> Self {
        Self { hash: hashing.hash(key).to_le_bytes(), yes }
    }
}

impl AsQuery<WORDS> for Item {
    #[inline(always)]
    fn as_query(&self, rows: usize) -> Equation<WORDS> {
        let hash = u64::from_le_bytes(self.hash);
        let mut words: [u64; WORDS] = std::array::from_fn(|word| mix(hash.wrapping_add(word as u64)));
        words[0] |= 1;
        Equation::inhomogeneous(
            ((u128::from(hash) * rows as u128) >> 64) as usize,
            words,
            u8::from(!self.yes),
        )
    }

    fn block(&self) -> &[u8] {
        b"0"
    }

    fn discriminant(&self) -> &[u8] {
        &self.hash
    }
}

impl Filterable<WORDS> for Item {
    fn included(&self) -> bool {
        self.yes
    }
}

impl Queryable<WORDS> for Item {
    type UniverseMetadata = ();
    type PartitionMetadata = ();

    fn in_universe(&self, (): &()) -> bool {
        true
    }
}

/// The keys below `yes` are the yes list, and the others below `end` the no list.
fn build_peer(hashing: &Hashing, yes: u64, end: u64) -> Clubcard<WORDS, (), ()> {
    let (mut builder, item) = (ClubcardBuilder::new(), |key| Item::new(hashing, key, key < yes));
    let mut first = builder.new_approx_builder(item(0).block());
    (0..yes).for_each(|key| first.insert(item(key)));
    first.set_universe_size(end as usize);
    builder.collect_approx_ribbons(vec![ApproximateRibbon::from(first)]);
    let mut second = builder.new_exact_builder(item(0).block());
    (0..end).for_each(|key| second.insert(item(key)));
    builder.collect_exact_ribbons(vec![ExactRibbon::from(second)]);
    builder.build::<Item>((), ())
}

fn build_ours(yes: u64, end: u64) -> tamis::Result<YesNoFilter> {
    let mut builder = YesNoBuilder::with_rate(YesList::from_keys(&Vec::from_iter(0..yes)), 1.0)?;
    for start in (yes..end).step_by(BATCH) {
        builder.exclude_many(&Vec::from_iter(start..end.min(start + BATCH as u64)), None)?;
    }
    builder.finish()
}

fn count_in_batches(filter: &YesNoFilter, keys: &[u64]) -> usize {
    let mut found = [false; BATCH];
    let count = |keys: &[u64]| {
        filter.contains_many(keys, &mut found[..keys.len()]);
        found[..keys.len()].iter().filter(|&&found| found).count()
    };
    keys.chunks(BATCH).map(count).sum()
}

fn compare(plan: &Plan, title: &str, yes: u64, end: u64) -> Result<()> {
    let (hashing, mut builds) = (black_box(Hashing::default()), <[Samples; 2]>::default());
    let peer = builds[0].time(end as usize, || build_peer(&hashing, yes, end));
    let ours = builds[1].time(end as usize, || build_ours(yes, end))?;
    let in_peer = |key: u64| peer.unchecked_contains(&Item::new(&hashing, key, false));
    let contenders: [(_, _, Counter); 3] = [
        ("clubcard 0.3.4", peer.approximate_size_of(), &|keys| {
            keys.iter().filter(|&&key| in_peer(key)).count()
        }),
        ("yes-no, batch", ours.memory(), &|keys| count_in_batches(&ours, keys)),
        ("yes-no, single", ours.memory(), &|keys| keys.iter().filter(|&&key| ours.contains(key)).count()),
    ];
    let (mut times, mut random) = (<[[Samples; 2]; 3]>::default(), fastrand::Rng::with_seed(1));
    let mut draw = |keys: Range<u64>| Vec::from_iter((0..PROBES).map(|_| random.u64(keys.clone())));
    for _ in 0..plan.rounds {
        let (hits, misses) = (draw(0..yes), draw(yes..end));
        for ((name, _, count), [hit, miss]) in contenders.iter().zip(&mut times) {
            let found = (hit.time(PROBES, || count(&hits)), miss.time(PROBES, || count(&misses)));
            ensure!(found == (PROBES, 0), "{name} is wrong on a listed key");
        }
    }
    let ratio = (end - yes) as f64 / yes as f64;
    let bound = (1.0 + ratio).log2() + ratio * (1.0 + ratio.recip()).log2();
    let rows = contenders.iter().zip(&times).enumerate().map(|(row, ((name, bytes, _), [hit, miss]))| {
        let bits = 8.0 * *bytes as f64 / yes as f64;
        vec![
            name.to_string(),
            format!("{bits:.3} (+{:.1}%)", 100.0 * (bits / bound - 1.0)),
            builds[row.min(1)].beside(&builds[0]),
            hit.beside(&times[0][0]),
            miss.beside(&times[0][1]),
        ]
    });
    let header = ["", "bits per yes key", "build, ns per listed key", "hit, ns", "miss, ns"];
    print_table(&format!("{title} (the bound is {bound:.3} bits)"), &header, rows);
    Ok(())
}

pub fn run(plan: &Plan) -> Result<()> {
    for (yes, no) in JOBS {
        let title = format!("Beside clubcard, {yes} yes keys and {no} no keys");
        if plan.includes(&title) {
            compare(plan, &title, yes, yes + no)?;
        }
    }
    Ok(())
}
