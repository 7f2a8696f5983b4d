//! What every kind of filter promises. A kind is tested here as soon as it is in `KINDS`.

mod adaptive;
mod learning;
mod model;
mod rates;

use std::ops::Range;

use tamis::filter::{Filter, Kind, Maker};
use tamis::format::Reader;
use tamis::{AnySummary, Hashing, Registry};

/// The hashing that a kind uses when it is given the default.
fn hashing_of(kind: &Kind) -> Hashing {
    *build(kind, 1, 0.01, &[]).any_hashing()
}

fn hashes(kind: &Kind, keys: Range<u64>) -> Vec<u64> {
    let hashing = hashing_of(kind);
    keys.map(|key| hashing.hash(key)).collect()
}

fn try_build(kind: &Kind, capacity: u64, fpr: f64, hashes: &[u64]) -> tamis::Result<Box<dyn Filter>> {
    match kind.maker {
        Maker::Static(make) => make(hashes.to_vec(), fpr, Hashing::default()),
        Maker::Dynamic(make) => {
            let mut filter = make(capacity, fpr, Hashing::default())?;
            filter.insert_hashes(hashes)?;
            Ok(filter)
        }
    }
}

fn build(kind: &Kind, capacity: u64, fpr: f64, hashes: &[u64]) -> Box<dyn Filter> {
    try_build(kind, capacity, fpr, hashes)
        .unwrap_or_else(|error| panic!("{} for {capacity} at {fpr}: {error}", kind.name))
}

/// How many of `hashes` match, which batch and single calls must agree on.
fn matches(filter: &dyn Filter, hashes: &[u64]) -> usize {
    let mut found = vec![false; hashes.len()];
    filter.contains_hashes(hashes, &mut found);
    let same =
        hashes.iter().zip(&found).take(2000).all(|(&hash, &found)| filter.contains_hash(hash) == found);
    assert!(same, "{}: batch and single calls differ", filter.kind());
    found.iter().filter(|&&found| found).count()
}

fn reopen(summary: &dyn AnySummary) -> Box<dyn AnySummary> {
    let bytes = summary.to_bytes();
    let again = Registry::default().read(Reader::from_bytes(&bytes, None).unwrap()).unwrap();
    assert!(again.to_bytes() == bytes, "{} changes when it is saved and loaded", summary.kind());
    again
}
