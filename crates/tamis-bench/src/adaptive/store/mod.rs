//! Inserts and a replaying adversary, in front of a store on disk that is larger than its cache.

mod contenders;
mod slots;

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, ensure};
use tamis_store::{Durability, FilteredStore, Options};

use self::contenders::{NAMES, Pair, Store};
use crate::measure::{Plan, Samples, print_table};

const KEYS: u64 = 1_000_000;
const CACHE: usize = 4 << 20;
const BATCH: usize = 1000;
/// How many absent keys the adversary tries first. About 9,000 of them are false positives.
const PROBES: u64 = 5_000_000;
const QUERIES: usize = 250_000;

const INSERTS: &str = "store, inserts";
const ADVERSARY: &str = "store, adversary";
const CALLS: &str = "store, single calls";

pub fn run(plan: &Plan) -> Result<()> {
    // The system's temporary folder may be in memory.
    let scratch = || tempfile::tempdir_in(".");
    let options = Options {
        capacity: KEYS,
        cache: CACHE,
        seed: Some(0),
        durability: Durability::OnRequest,
        ..Options::default()
    };
    for keys in [400_000..500_000, 900_000..KEYS, 970_000..KEYS] {
        let title = format!("{INSERTS}: keys {keys:?}");
        if plan.includes(&title) {
            let folder = scratch()?;
            inserts(&title, &mut contenders::create(folder.path(), &options)?, keys)?;
        }
    }
    if plan.includes(ADVERSARY) {
        let folder = scratch()?;
        adversary(plan, &mut contenders::create(folder.path(), &options)?)?;
    }
    if plan.includes(CALLS) {
        single_calls(plan, &scratch()?.path().join("store"), &options)?;
    }
    Ok(())
}

fn pairs(keys: Range<u64>) -> Vec<Pair> {
    keys.map(|key| (key, [key as u8; 32])).collect()
}

fn fill(store: &mut dyn Store, pairs: &[Pair], batch: usize) -> Result<()> {
    pairs.chunks(batch).try_for_each(|pairs| store.put_many(pairs))?;
    store.sync()
}

/// Time and traffic. Pages are those asked of the system, whose own cache hides the disk.
#[derive(Clone, Default)]
struct Cost {
    time: Samples,
    /// Reads, writes, pages read and pages written.
    counts: [u64; 4],
    items: usize,
}

impl Cost {
    fn add<R>(&mut self, store: &mut dyn Store, items: usize, work: impl FnOnce(&mut dyn Store) -> R) -> R {
        let before = counts(store);
        let result = self.time.time(items, || work(store));
        for ((sum, before), after) in self.counts.iter_mut().zip(before).zip(counts(store)) {
            *sum += after - before;
        }
        self.items += items;
        result
    }

    /// The counts for each `items` items.
    fn per(&self, items: f64) -> [String; 4] {
        self.counts.map(|count| format!("{:.2}", items * count as f64 / self.items as f64))
    }
}

/// Only Linux tells the pages; elsewhere they are zero.
fn counts(store: &dyn Store) -> [u64; 4] {
    let io = std::fs::read_to_string("/proc/self/io").unwrap_or_default();
    let bytes = |name| io.lines().find_map(|line| line.strip_prefix(name)?.parse::<u64>().ok()).unwrap_or(0);
    let traffic = store.traffic();
    [traffic.reads, traffic.writes, bytes("rchar: ") / 4096, bytes("wchar: ") / 4096]
}

/// Prints the costs for each of `keys`, once the stores hold those before them. The sync at the end
/// counts, since it empties the buffers.
fn inserts(title: &str, stores: &mut [Box<dyn Store>], keys: Range<u64>) -> Result<()> {
    let mut costs = vec![Cost::default(); stores.len()];
    let pairs = pairs(0..keys.end);
    let (before, timed) = pairs.split_at(keys.start as usize);
    for (store, cost) in stores.iter_mut().zip(&mut costs) {
        fill(&mut **store, before, BATCH)?;
        cost.add(&mut **store, timed.len(), |store| fill(store, timed, BATCH))?;
    }
    for store in stores {
        let members = Vec::from_iter((0..keys.end).step_by(101));
        ensure!(store.count(&members, true)? == members.len(), "a store lost a key");
    }
    let rows = NAMES.iter().zip(&costs).map(|(name, cost)| {
        [name.to_string(), cost.time.beside(&costs[1].time)].into_iter().chain(cost.per(1.0)).collect()
    });
    print_table(title, &["filter", "ns", "reads", "writes", "pages read", "pages written"], rows);
    Ok(())
}

/// The adversary notes the absent keys that cause a read, and mixes those among new absent keys.
fn adversary(plan: &Plan, stores: &mut [Box<dyn Store>]) -> Result<()> {
    let mut known = vec![Vec::new(); stores.len()];
    for (store, known) in stores.iter_mut().zip(&mut known) {
        fill(&mut **store, &pairs(0..KEYS), KEYS as usize)?;
        for key in KEYS..KEYS + PROBES {
            let reads = store.traffic().reads;
            store.get(key)?;
            known.extend((store.traffic().reads > reads).then_some(key));
        }
    }
    let (mut random, mut fresh) = (fastrand::Rng::with_seed(1), KEYS + PROBES..);
    for (batched, calls) in [(false, "get"), (true, "get_many")] {
        let mut rows = Vec::new();
        for share in [0, 1, 5, 10, 20] {
            let mut costs = vec![Cost::default(); stores.len()];
            for _ in 0..plan.rounds {
                for ((store, cost), known) in stores.iter_mut().zip(&mut costs).zip(&known) {
                    let choose =
                        |new| if random.u8(..100) < share { known[random.usize(..known.len())] } else { new };
                    let keys: Vec<_> = fresh.by_ref().take(QUERIES).map(choose).collect();
                    cost.add(&mut **store, QUERIES, |store| {
                        keys.chunks(BATCH).try_for_each(|keys| {
                            ensure!(store.count(keys, batched)? == 0, "a store found an absent key");
                            Ok(())
                        })
                    })?;
                }
            }
            rows.extend(NAMES.iter().zip(&costs).map(|(name, cost)| {
                let [reads, _, pages, _] = cost.per(1000.0);
                vec![name.to_string(), format!("{share}%"), cost.time.beside(&costs[1].time), reads, pages]
            }));
        }
        let title = format!("{ADVERSARY}: `{calls}`, replaying {} false positives", known[0].len());
        print_table(&title, &["filter", "replayed", "ns", "reads in 1,000", "pages in 1,000"], rows);
    }
    Ok(())
}

/// What a user of the filtered store pays for opening it, and for one key at a time.
fn single_calls(plan: &Plan, path: &Path, options: &Options) -> Result<()> {
    const GETS: u64 = 10_000;
    fill(&mut FilteredStore::open_with(path, options)?, &pairs(0..KEYS), BATCH)?;
    let title = format!("{CALLS}: a file of {} MB", path.metadata()?.len() / 1_000_000);
    let original = path.with_extension("original");
    std::fs::rename(path, &original)?;
    let usual = Options { durability: Options::default().durability, capacity: 2 * KEYS, ..*options };
    let unbuffered = Options { buffer: 0, ..usual };
    let [mut open, mut get, mut get_beside] = Default::default();
    let (members, mut rows) = (Vec::from_iter(0..GETS), Vec::new());
    for (name, options, count, batch) in [
        ("put", usual, 500_000, 1),
        ("put_many, for each key", usual, 500_000, BATCH),
        ("put with no buffer", unbuffered, 30_000, 1),
        ("put_many with no buffer", unbuffered, 100_000, BATCH),
        ("put with EachWrite", Options { durability: Durability::EachWrite, ..usual }, 1000, 1),
    ] {
        std::fs::copy(&original, path)?;
        std::fs::File::options().write(true).open(path)?.sync_all()?;
        let mut store = Samples::time(&mut open, KEYS as usize, || FilteredStore::open_with(path, &options))?;
        Samples::time(&mut get, members.len(), || store.count(&members, false))?;
        let (fresh, mut puts) = (pairs(KEYS..KEYS + count), Samples::default());
        puts.time(fresh.len(), || fill(&mut store, &fresh, batch))?;
        rows.push((name, puts));
    }
    let mut store = FilteredStore::open_with(&original, options)?;
    store.put_many(&pairs(KEYS..KEYS + 200_000))?;
    for _ in 0..plan.rounds {
        Samples::time(&mut get_beside, members.len(), || store.count(&members, false))?;
    }
    rows.extend([
        ("open, for each key", open),
        ("get of a member", get),
        ("the same, with 200,000 writes in the buffer", get_beside),
    ]);
    let rows = rows.iter().map(|(name, time)| vec![name.to_string(), format!("{:.0}", time.median())]);
    print_table(&title, &["call", "ns"], rows);
    Ok(())
}
