//! What one thread sees, and what it costs in reads and writes.

use std::collections::HashMap;

use tamis::Hashing;
use tamis::key::mix;
use tamis_store::{FilteredStore, Options, Traffic};

use crate::{assert_holds, pairs, scratch, sloppy};

#[test]
fn it_agrees_with_a_hash_map_through_growth_and_reopening() {
    let (_folder, path) = scratch();
    let (mut random, mut model) = (fastrand::Rng::with_seed(1), HashMap::new());
    let keys: Vec<_> = (0..4000).map(|id| if id == 0 { String::new() } else { format!("k{id}") }).collect();
    for buffer in [20_000, 0, usize::MAX, 1000] {
        let store = FilteredStore::open_with(&path, &Options { buffer, ..sloppy() }).unwrap();
        for _ in 0..1500 {
            let key = &keys[random.usize(..keys.len())];
            match random.u8(..10) {
                0 => {
                    let most = if random.u8(..30) == 0 { 600 } else { 8 };
                    let batch: Vec<_> = (0..random.usize(..most))
                        .map(|_| (&keys[random.usize(..keys.len())], vec![random.u8(..); random.usize(..40)]))
                        .collect();
                    store.put_many(&batch).unwrap();
                    model.extend(batch);
                }
                1..4 => assert_eq!(store.delete(key).unwrap(), model.remove(key).is_some()),
                _ => assert_eq!(store.get(key).unwrap().as_ref(), model.get(key)),
            }
            assert_eq!(store.len(), model.len() as u64);
        }
        let expected: Vec<_> = keys.iter().map(|key| model.get(key).cloned()).collect();
        assert_eq!(store.get_many(&keys).unwrap(), expected);
        assert!(store.stats().fixes > 0);
    }
}

#[test]
fn a_put_writes_once_and_a_false_positive_is_read_once() {
    let (_folder, path) = scratch();
    let store = FilteredStore::open_with(&path, &Options { capacity: 5000, fpr: 0.01, ..sloppy() }).unwrap();
    let opened = store.stats().traffic.reads;
    store.put_many(&pairs(0..5000)).unwrap();
    assert_eq!(store.stats().traffic, Traffic { reads: opened, writes: 5000 });

    let absent: Vec<u64> = (5000..15_000).flat_map(|key| [key, key]).collect();
    assert!(store.get_many(&absent).unwrap().iter().all(Option::is_none));
    let learned = store.stats();
    assert!((30..150).contains(&learned.false_positives), "{learned:?}");
    assert_eq!((learned.fixes, learned.traffic.reads - opened), (learned.false_positives, learned.fixes));

    // Overwriting reads each key once, and neither adds a copy nor undoes a fix.
    store.put_many(&pairs(0..5000)).unwrap();
    assert!(absent.iter().all(|key| store.get(key).unwrap().is_none() && !store.delete(key).unwrap()));
    let after = store.stats();
    assert_eq!((store.len(), after.filter_memory), (5000, learned.filter_memory));
    assert_eq!(after.traffic, Traffic { reads: learned.traffic.reads + 5000, writes: 10_000 });
    assert_holds(&store, 0..5000);

    assert!((0..5000).all(|key| store.delete(key).unwrap()));
    let emptied = store.stats();
    assert!(store.is_empty() && (0..5000).all(|key| store.get(key).unwrap().is_none()));
    assert_eq!(store.stats(), emptied, "an empty filter lets nothing through");
}

#[test]
fn fixes_outlast_growth() {
    let (_folder, path) = scratch();
    let store = FilteredStore::open_with(&path, &Options { capacity: 2000, fpr: 0.01, ..sloppy() }).unwrap();
    store.put_many(&pairs(0..2000)).unwrap();
    let absent: Vec<u64> = (10_000..15_000).collect();
    store.get_many(&absent).unwrap();
    let before = store.stats();
    store.put_many(&pairs(2000..4100)).unwrap();
    assert!((2000..4100).all(|key| store.delete(key).unwrap()));
    store.get_many(&absent).unwrap();
    assert!(before.fixes > 10 && store.stats().filter_memory > before.filter_memory);
    assert_eq!(store.stats().false_positives, before.false_positives);
}

#[test]
fn one_batch_may_be_far_larger_than_the_filter() {
    let (_folder, path) = scratch();
    let store = FilteredStore::open_with(&path, &sloppy()).unwrap();
    store.put_many(&pairs(0..50_000)).unwrap();
    assert_eq!(store.stats().traffic.reads, 2, "one scan to open, and one to grow");
    assert_holds(&store, 0..50_000);
}

/// The fixes leave no room for the keys, so the filter is rebuilt in the middle of a batch.
#[test]
fn endless_false_positives_lose_no_key() {
    let (_folder, path) = scratch();
    let store = FilteredStore::open_with(&path, &Options { capacity: 800, ..sloppy() }).unwrap();
    store.put_many(&pairs(0..300)).unwrap();
    let absent = Vec::from_iter(1000..200_000);
    assert!(store.get_many(&absent).unwrap().iter().all(Option::is_none));
    let learned = store.stats();
    assert_eq!(learned.fixes, learned.false_positives);
    store.put_many(&pairs(300..800)).unwrap();
    assert!(store.stats().traffic.reads > learned.traffic.reads, "it was not rebuilt");
    assert_holds(&store, 0..800);
    assert!((0..800).all(|key| store.delete(key).unwrap()));
    let emptied = store.stats();
    store.get_many(&Vec::from_iter(0..5000)).unwrap();
    assert_eq!(store.stats(), emptied, "the filter kept a copy");
}

/// A number from zero up and a negative one with the same hash. They differ by their two salts.
fn twins() -> (u64, i64) {
    let [ours, theirs] = [1u64, 2].map(|domain| mix(domain.wrapping_mul(0x9e37_79b9_7f4a_7c15)));
    let twins = (-1i64 as u64 ^ ours ^ theirs, -1);
    assert_eq!(Hashing::default().hash(twins.0), Hashing::default().hash(twins.1));
    twins
}

#[test]
fn keys_with_one_hash_are_kept_apart() {
    let ((_folder, path), (one, other)) = (scratch(), twins());
    let store = FilteredStore::open_with(&path, &sloppy()).unwrap();
    store.put(one, "one").unwrap();
    assert_eq!((store.get(other).unwrap(), store.delete(other).unwrap()), (None, false));
    store.put_many(&[(other, "overwritten"), (other, "other")]).unwrap();
    let check = |store: FilteredStore| {
        assert_eq!((store.len(), store.get(one).unwrap().unwrap()), (2, b"one".to_vec()));
        assert!(store.delete(one).unwrap());
        assert_eq!((store.get(one).unwrap(), store.get(other).unwrap().unwrap()), (None, b"other".to_vec()));
        store.put(one, "one").unwrap();
    };
    check(store);
    let store = FilteredStore::open(&path).unwrap();
    assert!(store.delete(one).unwrap() && store.sync().is_ok());
    store.put(one, "one").unwrap();
    check(store);
    check(FilteredStore::open(&path).unwrap());
}
