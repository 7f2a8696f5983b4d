//! Reports that race writes.

use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::thread;

use tamis_store::{FilteredStore, Options};

use crate::{assert_holds, pairs, scratch, sloppy};

/// Readers ask for the keys that are about to be put, so their reports race those very puts, and
/// the growth of the filter. Another writer puts and deletes keys that share their fingerprints.
#[test]
fn no_key_is_lost_when_reports_race_writes() {
    const KEYS: u64 = 3000;
    let (_folder, path) = scratch();
    let store = FilteredStore::open_with(&path, &Options { fpr: 0.25, ..sloppy() }).unwrap();
    let done = AtomicU64::new(0);
    thread::scope(|scope| {
        let (store, done) = (&store, &done);
        let writer = scope.spawn(move || {
            for (key, value) in pairs(0..KEYS) {
                store.put(key, value).unwrap();
                done.store(key + 1, SeqCst);
                assert_holds(store, key..key + 1);
            }
        });
        scope.spawn(move || {
            for key in 10_000..11_000 {
                store.put(key, "brief").unwrap();
                assert!(store.delete(key).unwrap() && store.get(key).unwrap().is_none());
            }
        });
        let writer = std::sync::Arc::new(writer);
        for _ in 0..2 {
            let writer = writer.clone();
            scope.spawn(move || {
                while !writer.is_finished() {
                    let next = done.load(SeqCst);
                    store.get_many(&[next, next + 1]).unwrap();
                    assert_holds(store, next.saturating_sub(2)..next);
                    thread::yield_now();
                }
            });
        }
    });
    assert_eq!(store.len(), KEYS);
    assert_holds(&store, 0..KEYS);
    assert!(store.stats().fixes > 0);
}
