//! The engine beside plain maps, with budgets from ample to far too small.

mod budget;
mod groups;
mod tail;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::PathBuf;

use fastrand::Rng;
use tamis_input::Options;
use tamis_query::{Data, Settings};
use tempfile::TempDir;

const DAY: i64 = 86_400;

#[derive(Clone)]
struct Record {
    time: i64,
    key: String,
    value: u32,
    site: u8,
}

/// Thirty days in which 20 keys are heavy, 20 others come once a day, and most are seen once.
fn traffic(rare: usize) -> Vec<Record> {
    let rng = &mut Rng::with_seed(7);
    let heavy =
        (0..20).flat_map(|key| (0..3000 + 10 * key).map(move |record| (format!("heavy-{key}"), record % 3)));
    let beacons = (0..20).flat_map(|key| (0..30).map(move |day| (format!("beacon-{key}"), day)));
    let rare = (0..rare).map(|key| (format!("rare-{key}"), key as i64 % 30));
    let record = |(key, day)| Record {
        time: (20_000 + day) * DAY + rng.i64(0..DAY),
        key,
        value: rng.u32(..1 << 30),
        site: rng.u8(..3),
    };
    let mut records: Vec<_> = heavy.chain(beacons).chain(rare).map(record).collect();
    records.sort_by_key(|record| record.time);
    records
}

/// Writes the records as so many tables.
fn tables(records: &[Record], files: usize) -> (TempDir, Vec<PathBuf>) {
    let folder = tempfile::tempdir().unwrap();
    let write = |(number, records): (usize, &[Record])| {
        let mut text = String::from("time,key,value,site\n");
        records.iter().for_each(|r| writeln!(text, "{},{},{},s{}", r.time, r.key, r.value, r.site).unwrap());
        let path = folder.path().join(format!("{number}.csv"));
        std::fs::write(&path, text).unwrap();
        path
    };
    let paths = records.chunks(records.len().div_ceil(files)).enumerate().map(write).collect();
    (folder, paths)
}

fn open(paths: &[PathBuf]) -> Data {
    Data::open(paths, &Options::default(), None).unwrap()
}

fn settings(memory: usize, threads: usize, one_pass: bool) -> Settings {
    Settings { memory, threads, one_pass, ..Settings::default() }
}

fn field(name: &str) -> Option<String> {
    Some(name.into())
}

/// Each key's number of records and its days.
fn truth<'a>(records: impl IntoIterator<Item = &'a Record>) -> BTreeMap<&'a [u8], (u64, BTreeSet<i64>)> {
    let mut truth = BTreeMap::<_, (u64, BTreeSet<i64>)>::new();
    for record in records {
        let (count, days) = truth.entry(record.key.as_bytes()).or_default();
        *count += 1;
        days.insert(record.time / DAY);
    }
    truth
}

fn leaders(truth: &BTreeMap<&[u8], (u64, BTreeSet<i64>)>, rows: usize) -> Vec<(Vec<u8>, f64)> {
    let mut keys: Vec<_> = truth.iter().collect();
    keys.sort_by_key(|(_, (count, _))| Reverse(count));
    keys.iter().take(rows).map(|(key, (count, _))| (key.to_vec(), *count as f64)).collect()
}

fn listed(rows: &[tamis_query::TopRow]) -> Vec<(Vec<u8>, f64)> {
    rows.iter().map(|row| (row.key.clone(), row.count.to_f64())).collect()
}
