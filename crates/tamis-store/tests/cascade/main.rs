//! The cascade filter: against an exact model, beyond its budget, and from damaged files.

mod files;
mod model;
mod size;

use std::ops::Range;
use std::path::Path;

use tamis_store::{CascadeFilter, CascadeOptions};

const MIB: usize = 1 << 20;

/// An empty filter with the least budget there is.
fn small(path: &Path, capacity: u64, fpr: f64) -> CascadeFilter {
    CascadeFilter::create(path, &CascadeOptions { memory: MIB, ..CascadeOptions::new(capacity, fpr) })
        .unwrap()
}

fn keys(range: Range<u64>) -> Vec<u64> {
    range.collect()
}

/// How many of `keys` match.
fn matches(filter: &CascadeFilter, keys: &[u64]) -> tamis::Result<usize> {
    let mut found = vec![false; keys.len()];
    filter.contains_many(keys, &mut found)?;
    Ok(found.iter().filter(|&&found| found).count())
}
