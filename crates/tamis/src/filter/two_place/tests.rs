use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use fastrand::Rng;

use super::engine::Engine;
use super::place::Place;
use super::shape::{Family, Shape};
use super::{SharedVectorQuotientFilter, VectorQuotientFilter};
use crate::filter::Shared;
use crate::format::{Reader, Writer};
use crate::{Error, simd};

/// Every layout: even, odd and wide cuckoo tags, and both widths of the others.
const LAYOUTS: [(Family, f64, u32); 9] = [
    (Family::Cuckoo, 0.3, 7),
    (Family::Cuckoo, 0.0019, 12),
    (Family::Cuckoo, 0.00024, 15),
    (Family::Cuckoo, 3.7e-6, 21),
    (Family::Cuckoo, 1e-9, 32),
    (Family::Vector, 0.005, 8),
    (Family::Vector, 1e-4, 16),
    (Family::Morton, 0.006, 8),
    (Family::Morton, 1e-4, 16),
];

fn filters(capacity: usize) -> impl Iterator<Item = Engine> {
    LAYOUTS.into_iter().map(move |(family, fpr, _)| Engine::new(family, capacity as u64, fpr).unwrap())
}

fn hashes(seed: u64, len: usize) -> Vec<u64> {
    let mut random = Rng::with_seed(seed);
    (0..len).map(|_| random.u64(..)).collect()
}

fn matches(filter: &Engine, hashes: &[u64]) -> usize {
    let mut found = vec![false; hashes.len()];
    filter.contains_all(hashes, &mut found);
    assert!(hashes.iter().zip(&found).take(2000).all(|(&hash, &found)| filter.contains(hash) == found));
    found.into_iter().filter(|&found| found).count()
}

fn bytes(filter: &Engine) -> Vec<u8> {
    let (mut file, mut bytes) = (Writer::new("test", &filter.hashing), Vec::new());
    filter.write(&mut file);
    file.finish(&mut bytes).unwrap();
    bytes
}

fn reloaded(filter: &Engine) -> crate::Result<Engine> {
    Engine::read(filter.shape.family, &mut Reader::from_bytes(&bytes(filter), None)?)
}

/// Different keys that all have bucket 0 as both their places, or as many as there are.
fn crowd(filter: &Engine, len: usize) -> Vec<u64> {
    let (grid, mut ids) = (filter.shape.grid, std::collections::HashSet::new());
    let mut crowded = |place: Place| (place.first, place.second) == (0, 0) && ids.insert(place.id());
    hashes(9, 200_000).into_iter().filter(|&hash| crowded(grid.locate(hash))).take(len).collect()
}

#[test]
fn the_rate_picks_the_width_of_a_tag() {
    for (family, fpr, tag_bits) in LAYOUTS {
        assert_eq!(
            Shape::for_rate(family, 1_000_000, fpr).unwrap().tag_bits,
            tag_bits,
            "{family:?} at {fpr}"
        );
    }
}

#[test]
fn each_bucket_leads_to_the_other_and_both_cover_a_table_of_any_size() {
    for buckets in [1, 2, 7, 1000, (1 << 31) + 12_345, u32::MAX] {
        let grid = Shape::new(Family::Vector, 16, buckets.into()).unwrap().grid;
        let mut eighths = [0u32; 8];
        for hash in hashes(1, 40_000) {
            let place = grid.locate(hash);
            assert_eq!(u64::from(place.first), crate::bits::reduce(hash, buckets.into()));
            assert!(place.second < buckets && place.tag < grid.tags);
            assert_eq!(grid.place(place.second, place.tag).second, place.first);
            assert_eq!(grid.identify(place.id()).unwrap().id(), place.id());
            eighths[(u64::from(place.second) * 8 / u64::from(buckets)) as usize] += 1;
        }
        assert!(buckets < 1000 || eighths.iter().all(|count| count.abs_diff(5000) < 350), "{eighths:?}");
    }
}

#[test]
fn the_capacity_fits_at_every_small_size_and_a_refusal_changes_nothing() {
    for capacity in 1..300 {
        for mut filter in filters(capacity) {
            let keys = hashes(capacity as u64, 2 * capacity + 20);
            let taken = keys.iter().take_while(|&&key| filter.insert(key).is_ok()).count();
            assert!((capacity..keys.len()).contains(&taken));
            let before = bytes(&filter);
            assert!(matches!(filter.insert(keys[taken]), Err(Error::Full(_))));
            assert_eq!(bytes(&filter), before);
            assert_eq!(matches(&reloaded(&filter).unwrap(), &keys[..taken]), taken);
            assert_eq!(filter.remove_all(&keys[..taken]), taken);
            assert_eq!((filter.ledger.keys(), matches(&filter, &keys)), (0, 0));
        }
    }
}

#[test]
fn a_large_table_fills_without_its_stash_and_keeps_the_rate_that_it_states() {
    let (keys, absent) = (hashes(2, 400_000), hashes(3, 2_000_000));
    for mut filter in filters(300_000) {
        assert!(filter.insert_all(&keys).is_err());
        assert!(filter.ledger.stash.is_empty() && filter.fpr() <= filter.max_fpr);
        let (expected, measured) = (filter.fpr() * absent.len() as f64, matches(&filter, &absent) as f64);
        let slack = 4.0 * expected.sqrt() + 0.01 * expected + 1.0;
        assert!((measured - expected).abs() < slack, "{}: {measured} for {expected}", filter.shape);
    }
}

#[test]
fn batches_single_calls_and_every_level_write_the_same_bytes() {
    let keys = hashes(4, 5000);
    for mut single in filters(keys.len()) {
        let batched = simd::levels().into_iter().map(|level| single.clone().with_level(level));
        let batched: Vec<_> = batched.collect();
        keys.iter().for_each(|&key| single.insert(key).unwrap());
        assert!(keys[..1000].iter().all(|&key| single.remove(key)));
        for mut filter in batched {
            filter.insert_all(&keys).unwrap();
            assert_eq!(filter.remove_all(&keys[..1000]), 1000);
            assert_eq!(bytes(&filter), bytes(&single));
            assert_eq!(matches(&filter, &keys[1000..]), 4000);
        }
    }
}

#[test]
fn a_cuckoo_table_beyond_the_cache_takes_batches_as_it_takes_single_calls() {
    let keys = hashes(10, 2_400_000);
    let mut single = Engine::new(Family::Cuckoo, keys.len() as u64, 1e-8).unwrap();
    assert!(single.table.len() > super::places::CACHED);
    let mut batched = single.clone();
    keys.iter().for_each(|&key| single.insert(key).unwrap());
    batched.insert_all(&keys).unwrap();
    assert!(*batched.table == *single.table);
    assert_eq!(matches(&batched, &keys), keys.len());
}

#[test]
fn repeats_keep_no_key_out_and_leave_one_at_a_time() {
    let keys = hashes(5, 2000);
    for heavy in [1, 3000] {
        let copies = |at: usize| if at < 5 { heavy } else { 1 + at % 4 };
        let stream = keys.iter().enumerate().flat_map(|(at, &key)| std::iter::repeat_n(key, copies(at)));
        let mut stream: Vec<_> = stream.collect();
        for mut filter in filters(keys.len()) {
            filter.insert_all(&stream).unwrap();
            let mut filter = reloaded(&filter).unwrap();
            assert_eq!(filter.ledger.keys(), stream.len() as u64);
            Rng::with_seed(6).shuffle(&mut stream);
            assert!(stream.iter().all(|&key| filter.contains(key) && filter.remove(key)));
            assert_eq!((filter.ledger.keys(), filter.memory()), (0, filter.table.len()));
        }
    }
}

#[test]
fn churn_merges_and_reloads_lose_no_key_among_many_twins() {
    for seed in 0..20 {
        for empty in filters(150) {
            // Flipping a hash's high bits keeps its tag, and now and then swaps its buckets.
            let mut random = Rng::with_seed(seed);
            let tags = hashes(seed, 40);
            let mut key = || tags[random.usize(..tags.len())] ^ random.u64(..) << 32;
            let (mut filter, mut live, mut random) = (empty.clone(), Vec::new(), Rng::with_seed(!seed));
            for _ in 0..60 {
                let (mut other, more) = (empty.clone(), (0..60).map(|_| key()).collect::<Vec<_>>());
                other.insert_all(&more).unwrap();
                let before = bytes(&filter);
                match filter.merge(&other) {
                    Ok(()) => live.extend(more),
                    Err(_) => assert_eq!(bytes(&filter), before),
                }
                live.extend((0..40).map(|_| key()).filter(|&key| filter.insert(key).is_ok()));
                random.shuffle(&mut live);
                let gone = live.split_off(random.usize(..=live.len()));
                assert_eq!(filter.remove_all(&gone), gone.len());
                if random.bool() {
                    filter = reloaded(&filter).unwrap();
                }
                assert_eq!((matches(&filter, &live), filter.ledger.keys()), (live.len(), live.len() as u64));
            }
        }
    }
}

#[test]
fn keys_that_crowd_one_bucket_go_to_the_stash() {
    for (family, fpr) in [(Family::Cuckoo, 1e-4), (Family::Vector, 0.005), (Family::Morton, 0.006)] {
        let mut filter = Engine::new(family, 100, fpr).unwrap();
        let (mut union, keys) = (filter.clone(), crowd(&filter, 80));
        filter.insert_all(&keys).unwrap();
        union.merge(&reloaded(&filter).unwrap()).unwrap();
        assert!(!union.ledger.stash.is_empty());
        assert_eq!((matches(&union, &keys), union.remove_all(&keys), union.ledger.keys()), (80, 80, 0));
    }
}

#[test]
fn a_count_of_repeats_stops_at_its_limit() {
    let mut filter = Engine::new(Family::Cuckoo, 1, 0.01).unwrap();
    filter.insert(7).unwrap();
    (0..70).for_each(|_| filter.merge(&filter.clone()).unwrap());
    assert!(filter.remove(7));
    assert_eq!(reloaded(&filter).unwrap().ledger.keys(), u64::MAX);
}

#[test]
fn an_altered_table_is_refused_or_works() {
    let (keys, mut random, mut refused) = (hashes(7, 400), Rng::with_seed(7), 0);
    for mut whole in filters(200) {
        whole.insert_all(&keys[..150]).unwrap();
        for _ in 0..300 {
            let mut altered = whole.clone();
            let at = random.usize(..altered.table.len());
            altered.table[at] = random.u8(..);
            let Ok(mut filter) = reloaded(&altered).inspect_err(|_| refused += 1) else { continue };
            let _ = whole.clone().merge(&filter);
            filter.remove_all(&keys[..100]);
            filter.insert_all(&keys[150..160]).unwrap();
            assert!(filter.insert_all(&keys).is_err());
            assert_eq!(matches(&reloaded(&filter).unwrap(), &keys[150..160]), 10);
        }
    }
    assert!(refused > 0);
}

#[test]
fn racing_writers_fill_a_shared_filter_to_its_capacity() {
    let keys = hashes(8, 40_000);
    for (fpr, copies) in [(0.005, 1), (1e-4, 1), (0.005, 3)] {
        let shared = SharedVectorQuotientFilter::new(keys.len() as u64, fpr).unwrap();
        std::thread::scope(|scope| {
            for part in (0..copies).flat_map(|_| keys.chunks(10_000)) {
                scope.spawn(|| {
                    shared.insert_hashes(&part[..7000]).unwrap();
                    for &key in &part[7000..] {
                        shared.insert_hash(key).unwrap();
                        assert!(shared.contains_hash(key));
                    }
                });
            }
        });
        assert_eq!(shared.len(), (copies * keys.len()) as u64);
        let mut filter = reloaded(&VectorQuotientFilter::from(shared).0).unwrap();
        assert!((0..copies).all(|_| filter.remove_all(&keys) == keys.len()));
        assert_eq!(filter.ledger.keys(), 0);
    }
}

#[test]
fn a_reader_never_misses_a_tag_that_is_being_moved() {
    for seed in 0..150 {
        // With room for a tag in every slot, the last inserts each move several.
        let mut filter = Engine::new(Family::Vector, 400, 1e-4).unwrap();
        filter.ledger.capacity = filter.shape.slots;
        let keys = hashes(seed, filter.shape.slots as usize);
        let (early, late) = keys.split_at(380);
        filter.insert_all(early).unwrap();
        let shared = SharedVectorQuotientFilter::from(VectorQuotientFilter(filter));
        let (reading, done) = (AtomicBool::new(false), AtomicBool::new(false));
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let mut found = vec![false; early.len()];
                while !done.load(Relaxed) {
                    reading.store(true, Relaxed);
                    shared.contains_hashes(early, &mut found);
                    assert!(!found.contains(&false));
                }
            });
            while !reading.load(Relaxed) {
                std::thread::yield_now();
            }
            let filled = shared.insert_hashes(late);
            done.store(true, Relaxed);
            filled.unwrap();
        });
        assert!(keys.iter().all(|&key| shared.contains_hash(key)));
    }
}
