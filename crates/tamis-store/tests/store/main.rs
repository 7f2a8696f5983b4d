//! The filtered store and the reverse map, on real files.

mod crash;
mod files;
mod map;
mod model;
mod threads;

use std::path::PathBuf;

use tamis_store::{FilteredStore, Options};
use tempfile::TempDir;

/// A path that is free, in a folder that lasts as long as the first value.
fn scratch() -> (TempDir, PathBuf) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("test.store");
    (folder, path)
}

/// A filter that is often wrong and soon has to grow, and a buffer that is soon full.
fn sloppy() -> Options {
    Options { capacity: 64, fpr: 0.05, buffer: 20_000, ..usual() }
}

fn usual() -> Options {
    Options { seed: Some(0), ..Options::default() }
}

fn pairs(keys: std::ops::Range<u64>) -> Vec<(u64, [u8; 8])> {
    keys.map(|key| (key, key.to_le_bytes())).collect()
}

/// Checks that `store` has each of [`pairs`].
fn assert_holds(store: &FilteredStore, keys: std::ops::Range<u64>) {
    for (key, value) in pairs(keys) {
        assert_eq!(store.get(key).unwrap(), Some(value.to_vec()), "key {key}");
    }
}
