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
    // The size of a batch, the cache, and the keys that are timed.
    for (batch, cache, keys) in [
        (BATCH, CACHE, 470_000..500_000),
        (BATCH, CACHE, 970_000..KEYS),
        (25_000, CACHE, 900_000..KEYS),
        (BATCH, 256 << 20, 970_000..KEYS),
    ] {
        let title = format!("{INSERTS}: keys {keys:?} in batches of {batch}, cache of {} MiB", cache >> 20);
        if plan.includes(&title) {
            let folder = scratch()?;
            inserts(
                &title,
                &mut contenders::create(folder.path(), &Options { cache, ..options })?,
                keys,
                batch,
            )?;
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

fn fill(store: &mut dyn Store, keys: Range<u64>) -> Result<()> {
    store.put_many(&pairs(keys))?;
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

/// Prints the costs for each of `keys`, once the stores hold those before them.
fn inserts(title: &str, stores: &mut [Box<dyn Store>], keys: Range<u64>, batch: usize) -> Result<()> {
    stores.iter_mut().try_for_each(|store| fill(&mut **store, 0..keys.start))?;
    let mut costs = vec![Cost::default(); stores.len()];
    for batch in pairs(keys.clone()).chunks(batch) {
        for (store, cost) in stores.iter_mut().zip(&mut costs) {
            cost.add(&mut **store, batch.len(), |store| store.put_many(batch))?;
        }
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
        fill(&mut **store, 0..KEYS)?;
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
    const COUNT: usize = 500;
    fill(&mut FilteredStore::open_with(path, options)?, 0..KEYS)?;
    let title = format!("{CALLS}: a file of {} MB", path.metadata()?.len() / 1_000_000);
    let [mut open, mut get, mut put, mut synced] = Default::default();
    let mut fresh = (KEYS..).map(|key| (key, [0; 32]));
    for _ in 0..plan.rounds {
        for (durability, puts) in
            [(Options::default().durability, &mut put), (Durability::EachWrite, &mut synced)]
        {
            let options = Options { durability, capacity: 2 * KEYS, ..*options };
            let mut store =
                Samples::time(&mut open, KEYS as usize, || FilteredStore::open_with(path, &options))?;
            let members = Vec::from_iter(0..20 * COUNT as u64);
            Samples::time(&mut get, members.len(), || store.count(&members, false))?;
            Samples::time(puts, COUNT, || {
                fresh.by_ref().take(COUNT).try_for_each(|(key, value)| store.put(key, value))
            })?;
        }
    }
    let names = ["open, for each key", "get of a member", "put", "put with EachWrite"];
    let rows = names
        .iter()
        .zip([open, get, put, synced])
        .map(|(name, time)| vec![name.to_string(), format!("{:.0}", time.median())]);
    print_table(&title, &["call", "ns"], rows);
    Ok(())
}
