//! The gated table beside its rivals, on a stream in time order.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use tamis::Hashing;
use tamis::sketch::{GatedTable, Listing};
use tamis_input::{Column, Input, MISSING_TIME, Request};

use super::rivals::{CountMinBloom, OnOff, OnePass, Pontus, Setup};
use super::workloads::{BASE, Drawn, LONG, LONG_RUNS, RUNS, Workload};
use crate::measure::{Plan, Samples, print_table};

/// A real log to run the one-pass methods on.
#[derive(clap::Args)]
pub struct Log {
    /// Also score the one-pass methods on this log
    #[arg(long, value_name = "FILE", requires_all = ["log_key", "log_min"])]
    log: Option<PathBuf>,
    /// The log's key
    #[arg(long, value_name = "FIELD")]
    log_key: Option<String>,
    /// The log's time, if not the format's own
    #[arg(long, value_name = "FIELD")]
    log_time: Option<String>,
    /// The seconds in a period of the log
    #[arg(long, value_name = "N", default_value_t = 3600, value_parser = clap::value_parser!(i64).range(1..))]
    log_every: i64,
    /// The periods that make a key of the log persistent
    #[arg(long, value_name = "N")]
    log_min: Option<u32>,
}

/// The records of each period.
type Stream = Vec<Vec<u64>>;

struct Gated {
    table: GatedTable,
    now: u32,
    listing: Listing,
}

impl Gated {
    fn new(setup: Setup, listing: Listing) -> Self {
        let table =
            GatedTable::for_integers(setup.memory, setup.periods).expect("the sizes here fit a bucket");
        Self { table: table.with_hashing(Hashing::with_seed(setup.seed)), now: 0, listing }
    }
}

impl OnePass for Gated {
    fn period(&mut self, keys: &[u64]) {
        self.now += 1;
        self.table.add_many(keys, self.now).expect("periods come in order");
    }

    fn report(&self, min: u32) -> Vec<u64> {
        self.table.list(min, self.listing).items.into_iter().map(|item| item.key).collect()
    }
}

type Make = fn(Setup) -> Box<dyn OnePass>;

const METHODS: [(&str, Make); 6] = [
    ("gated, likely", |setup| Box::new(Gated::new(setup, Listing::Likely))),
    ("gated, certain", |setup| Box::new(Gated::new(setup, Listing::Certain))),
    ("Pontus, 2 rows", |setup| Box::new(Pontus::<2>::new(setup))),
    ("Pontus, 4 rows", |setup| Box::new(Pontus::<4>::new(setup))),
    ("On-Off", |setup| Box::new(OnOff::new(setup))),
    ("count-min + Bloom", |setup| Box::new(CountMinBloom::new(setup))),
];

/// Each key comes one to three times in each of its periods, shuffled.
fn stream(workload: &Workload, seed: u64) -> Stream {
    let Drawn { parts, mut draws } = workload.draw(seed);
    let records = |part: Vec<u64>| {
        let repeat = |key| std::iter::repeat_n(key, 1 + draws.below(3) as usize);
        let mut records: Vec<_> = part.into_iter().flat_map(repeat).collect();
        (1..records.len()).rev().for_each(|at| records.swap(at, draws.below(at as u64 + 1) as usize));
        records
    };
    parts.into_iter().map(records).collect()
}

fn truth(stream: &Stream) -> HashMap<u64, u32> {
    let mut truth = HashMap::new();
    stream.iter().flat_map(HashSet::<&u64>::from_iter).for_each(|&key| *truth.entry(key).or_default() += 1);
    truth
}

/// A row for each size: every method's mean F1 score over the streams. A broken bound is an error.
fn scores(name: &str, streams: &[Stream], min: u32, sizes: &[usize]) -> Result<Vec<Vec<String>>> {
    let mut sums = vec![[0.0; METHODS.len()]; sizes.len()];
    for (seed, stream) in (1..).zip(streams) {
        let truth = truth(stream);
        let persistent = truth.values().filter(|&&periods| periods >= min).count();
        for (&memory, sums) in sizes.iter().zip(&mut sums) {
            let setup = Setup { memory, periods: stream.len() as u32, min, seed };
            for ((_, make), sum) in METHODS.iter().zip(sums) {
                let mut method = make(setup);
                stream.iter().for_each(|keys| method.period(keys));
                let reported = method.report(min);
                let right = reported.iter().filter(|key| truth[key] >= min).count();
                *sum += 2.0 * right as f64 / (reported.len() + persistent) as f64;
            }
            let mut gated = Gated::new(setup, Listing::Likely);
            stream.iter().for_each(|keys| gated.period(keys));
            for (key, &periods) in &truth {
                let estimate = gated.table.estimate(key);
                ensure!((estimate.lower..=estimate.upper).contains(&periods.into()), "a bound is broken");
            }
        }
    }
    let row = |(memory, sums): (&usize, [f64; METHODS.len()])| {
        let means = sums.map(|sum| format!("{:.3}", sum / streams.len() as f64));
        [name.into(), (*memory as f64 / 1024.0).to_string()].into_iter().chain(means).collect()
    };
    Ok(sizes.iter().zip(sums).map(row).collect())
}

fn print(title: &str, rows: Vec<Vec<String>>) {
    print_table(title, &[&["workload", "KiB"], &METHODS.map(|(name, _)| name)[..]].concat(), rows);
}

pub fn run(plan: &Plan, log: &Log) -> Result<()> {
    let title = "One pass, F1 score";
    if plan.includes(title) {
        let mut rows = Vec::new();
        for (workload, seeds, sizes) in [
            (BASE, 5, &[16 << 10, 32 << 10, 64 << 10][..]),
            (RUNS, 5, &[16 << 10, 32 << 10]),
            (LONG, 3, &[8 << 10, 16 << 10]),
            (LONG_RUNS, 3, &[16 << 10, 32 << 10]),
        ] {
            let streams = Vec::from_iter((1..=seeds).map(|seed| stream(&workload, seed)));
            rows.extend(scores(workload.name, &streams, workload.min, sizes)?);
        }
        print(title, rows);
    }
    let title = "One pass, million inserts a second";
    if plan.includes(title) {
        print(title, [(BASE, 16), (BASE, 32), (BASE, 64), (LONG, 16)].map(|case| speeds(plan, case)).into());
    }
    if let (Some(path), Some(min)) = (&log.log, log.log_min) {
        let streams = vec![log.read(path)?; 20];
        print("One pass on a log, F1 score", scores("log", &streams, min, &[512, 1024, 2048, 4096])?);
    }
    Ok(())
}

fn speeds(plan: &Plan, (workload, kibibytes): (Workload, usize)) -> Vec<String> {
    let (stream, mut samples) = (stream(&workload, 1), vec![Samples::default(); METHODS.len()]);
    let setup = Setup { memory: kibibytes << 10, periods: workload.parts, min: workload.min, seed: 1 };
    for _ in 0..plan.rounds {
        for ((_, make), samples) in METHODS.iter().zip(&mut samples) {
            let (mut method, records) = (make(setup), stream.iter().map(Vec::len).sum());
            samples.time(records, || stream.iter().for_each(|keys| method.period(keys)));
        }
    }
    let speeds = samples.iter().map(|samples| format!("{:.0}", 1e3 / samples.median()));
    [workload.name.into(), kibibytes.to_string()].into_iter().chain(speeds).collect()
}

impl Log {
    /// The periods that have records, in order. A key is its 64-bit hash, as the rivals need.
    fn read(&self, path: &PathBuf) -> Result<Stream> {
        let input = Input::open(std::slice::from_ref(path), &Default::default())?;
        let key = self.log_key.clone().map_or(Column::Record, Column::Text);
        let request =
            Request { columns: vec![key, Column::Time(self.log_time.clone())], ..Request::default() };
        let (pass, mut periods) = (input.pass(&request)?, BTreeMap::<_, Vec<_>>::new());
        let mut reader = pass.reader();
        while let Some(batch) = reader.next()? {
            for (key, &time) in batch.texts(0).iter().zip(batch.times(1)) {
                if !key.is_empty() && time != MISSING_TIME {
                    periods
                        .entry(time.div_euclid(self.log_every))
                        .or_default()
                        .push(Hashing::default().hash(key));
                }
            }
        }
        ensure!(!periods.is_empty(), "{} has no record with a key and a time", path.display());
        Ok(periods.into_values().collect())
    }
}
