use std::ops::Range;

use fastrand::Rng;
use tamis::filter::BloomFilter;
use tamis::prelude::*;
use tamis::{Error, Hashing, Registry, Secret, simd};

use crate::harness::{Keys, SEEDS, assert_rate_at_most, assert_rate_is, hashings};

/// Keys from here up are never inserted.
const ABSENT: u64 = 1 << 30;
/// One for each number of lanes.
const RATES: [f64; 3] = [0.1, 0.004, 1e-5];

fn pieces(ids: Range<u64>) -> impl Iterator<Item = Range<u64>> {
    ids.clone().step_by(1 << 16).map(move |start| start..ids.end.min(start + (1 << 16)))
}

fn insert(filter: &mut BloomFilter, keys: Keys, ids: Range<u64>) -> tamis::Result<()> {
    pieces(ids).try_for_each(|ids| filter.insert_hashes(&keys.hashes(filter.hashing(), ids)))
}

fn matches(filter: &BloomFilter, keys: Keys, ids: Range<u64>) -> u64 {
    let count = |ids| {
        let hashes = keys.hashes(filter.hashing(), ids);
        let mut found = vec![false; hashes.len()];
        filter.contains_hashes(&hashes, &mut found);
        found.iter().filter(|&&found| found).count() as u64
    };
    pieces(ids).map(count).sum()
}

fn holding(empty: &BloomFilter, ids: Range<u64>) -> BloomFilter {
    let mut filter = empty.clone();
    insert(&mut filter, Keys::Counters, ids).unwrap();
    filter
}

/// Fills `filters` copies of `empty` until they refuse, which is as bad as they can get, and probes
/// until `events` false positives are due. Checks the promised rate, and the one that they report.
fn check_rate(empty: &BloomFilter, keys: Keys, filters: u64, events: f64) {
    let (capacity, fpr) = (empty.capacity(), empty.max_fpr());
    let probes = (events / fpr / filters as f64).ceil() as u64;
    let (mut found, mut reported) = (0, 0.0);
    for hashing in hashings().take(filters as usize) {
        let mut filter = empty.clone().with_hashing(hashing);
        insert(&mut filter, keys, 0..capacity).unwrap();
        assert!(matches!(insert(&mut filter, keys, capacity..2 * capacity + 100), Err(Error::Full(_))));
        assert_eq!(matches(&filter, keys, 0..capacity), capacity);
        found += matches(&filter, keys, ABSENT..ABSENT + probes);
        reported += filter.fpr() / filters as f64;
    }
    let name = format!("{capacity} {keys:?} at {fpr}");
    assert!(reported <= fpr, "{name}: it reports {reported}");
    assert_rate_at_most(&name, found, probes * filters, fpr);
    if reported * (probes * filters) as f64 >= 30.0 {
        assert_rate_is(&name, found, probes * filters, reported);
    }
}

#[test]
fn the_rate_holds_from_one_key_up() {
    for (fpr, keys) in
        [0.5, 0.1, 0.01, 1e-3, 1e-4].into_iter().flat_map(|fpr| Keys::ALL.map(|keys| (fpr, keys)))
    {
        for (capacity, filters) in [(1, 100), (7, 100), (100, 100), (5_000, 10), (300_000, 1)] {
            check_rate(&BloomFilter::new(capacity, fpr).unwrap(), keys, filters, (2e6 * fpr).max(300.0));
        }
    }
}

#[test]
fn the_rate_holds_down_to_one_in_a_million() {
    check_rate(&BloomFilter::new(1_000, 1e-5).unwrap(), Keys::SharedPrefix, 100, 500.0);
    check_rate(&BloomFilter::new(100_000, 1e-6).unwrap(), Keys::Strides, 4, 200.0);
}

#[test]
fn the_rate_holds_at_one_in_ten_million() {
    check_rate(&BloomFilter::new(100_000, 1e-7).unwrap(), Keys::Counters, 10, 100.0);
}

#[test]
fn a_filter_sized_in_bits_keeps_the_rate_that_it_states() {
    for bits in [2.0, 5.0, 10.0, 23.5] {
        let filter = BloomFilter::with_bits_per_key(100_000, bits).unwrap();
        assert!((0.0..64.0).contains(&(filter.memory() as f64 - bits * 100_000.0 / 8.0)));
        check_rate(&filter, Keys::Counters, 2, 2_000.0);
    }
}

#[test]
fn no_bits_are_wasted() {
    for fpr in [0.1, 0.01, 1e-3, 1e-5] {
        let filter = holding(&BloomFilter::new(1_000_000, fpr).unwrap(), 0..1_000_000);
        assert!((0.9 * fpr..=fpr).contains(&filter.fpr()), "{} for {fpr}", filter.fpr());
    }
}

#[test]
#[ignore = "takes 600 MB and a minute"]
fn the_rate_holds_beyond_32_bit_indexes() {
    let empty = BloomFilter::new(300_000_000, 1e-3).unwrap();
    assert!(8 * empty.memory() as u64 > 1 << 32);
    check_rate(&empty, Keys::Counters, 1, 100_000.0);
}

#[test]
fn repeats_take_no_room_and_a_refusal_changes_nothing() {
    for (capacity, fpr) in [1, 2, 50, 3_000].into_iter().flat_map(|capacity| RATES.map(|fpr| (capacity, fpr)))
    {
        let mut filter = BloomFilter::new(capacity, fpr).unwrap();
        for key in 0..capacity {
            filter.insert_many(&[key, key / 2, key]).unwrap();
        }
        let accepted: Vec<_> = (0..4 * capacity + 100).filter(|&key| filter.insert(key).is_ok()).collect();
        assert_eq!(filter.len(), capacity);
        assert!(accepted.iter().all(|key| filter.contains(key)));

        let before = filter.to_bytes();
        filter.insert_many(&accepted).unwrap();
        assert!(matches!(insert(&mut filter, Keys::Counters, ABSENT..ABSENT + 100), Err(Error::Full(_))));
        assert_eq!(filter.to_bytes(), before);
    }
}

#[test]
fn every_level_and_way_of_calling_writes_the_same_bytes() {
    for (fpr, len) in RATES.into_iter().flat_map(|fpr| [0, 1, 31, 33, 1_025, 2_500].map(|len| (fpr, len))) {
        let empty = BloomFilter::new(2_000, fpr).unwrap();
        let keys: Vec<_> = (0..len).map(|key| key * 7 - 500).collect();
        let mut expected = empty.clone();
        let fits = keys.iter().try_for_each(|key| expected.insert(key.to_string())).is_ok();
        let answers: Vec<_> = (-999..9_000).map(|key| expected.contains(key)).collect();
        for level in simd::levels() {
            let (mut single, mut batch) = (empty.clone().with_level(level), empty.clone().with_level(level));
            assert_eq!(keys.iter().try_for_each(|key| single.insert(key)).is_ok(), fits);
            assert_eq!(batch.insert_many(&keys).is_ok(), fits);
            assert!(single.to_bytes() == expected.to_bytes() && batch.to_bytes() == expected.to_bytes());
            let mut found = vec![false; answers.len()];
            batch.contains_many(&(-999..9_000).collect::<Vec<i16>>(), &mut found);
            assert!(found == answers && (-999..9_000i64).map(|key| single.contains(key)).eq(found));
        }
    }
}

#[test]
fn a_key_is_found_whatever_type_it_comes_in() {
    let secret = Hashing::with_seed(3).with_secret(Secret::new(b"a secret").unwrap());
    for hashing in [Hashing::default(), secret] {
        let mut filter = BloomFilter::new(100, 1e-7).unwrap().with_hashing(hashing);
        filter.insert_many(&[i8::MIN, -1, 0]).unwrap();
        filter.insert_many(&[u64::MAX]).unwrap();
        filter.insert_many(&["-9223372036854775808", "255"]).unwrap();
        let mut found = [false; 4];
        filter.contains_many(&[i64::MIN, -128, -1, 255], &mut found);
        assert_eq!(found, [true; 4]);
        assert!(filter.contains(u64::MAX.to_string()) && filter.contains(255u8) && filter.contains(b"-128"));
        assert!(filter.contains(0.0) && !filter.contains("00") && !filter.contains(128u8));
    }
}

#[test]
fn parts_of_a_full_set_always_merge_and_leave_room_for_the_rest() {
    for (seed, hashing) in (0..SEEDS).zip(hashings()) {
        let mut rng = Rng::with_seed(seed);
        let (capacity, fpr) = (1 << rng.u32(..13), [0.5, 0.1, 0.004, 1e-5][rng.usize(..4)]);
        let empty = BloomFilter::new(capacity, fpr).unwrap().with_hashing(hashing);
        let mut whole = empty.clone();
        for _ in 0..rng.u8(1..6) {
            let start = rng.u64(..=capacity);
            let ids = start..rng.u64(start..=capacity);
            whole.merge(&holding(&empty, ids.clone())).unwrap();
            assert_eq!(matches(&whole, Keys::Counters, ids.clone()), ids.end - ids.start);
        }
        let mut whole = holding(&BloomFilter::from_bytes(&whole.to_bytes()).unwrap(), 0..capacity);
        let before = whole.to_bytes();
        whole.merge(&holding(&empty, 0..capacity)).unwrap();
        assert!(whole.to_bytes() == before, "the same keys change nothing");
    }
}

#[test]
fn a_merged_filter_keeps_its_rate_and_counts_shared_keys_once() {
    for fpr in RATES {
        let (empty, mut reported) = (BloomFilter::new(20_000, fpr).unwrap(), 0.0);
        for hashing in hashings().take(50) {
            let empty = empty.clone().with_hashing(hashing);
            let mut filter = holding(&empty, 0..9_000);
            filter.merge(&holding(&empty, 6_000..15_000)).unwrap();
            assert!(filter.len().abs_diff(holding(&empty, 0..15_000).len()) < 150);
            assert!(insert(&mut filter, Keys::Counters, 15_000..40_000).is_err());
            reported += filter.fpr() / 50.0;
        }
        assert!(reported <= fpr, "{reported} for {fpr}");
    }
}

#[test]
fn a_refused_merge_changes_nothing() {
    let empty = BloomFilter::new(10_000, 0.01).unwrap();
    let mut filter = holding(&empty, 0..6_000);
    let before = filter.to_bytes();
    assert!(matches!(filter.merge(&holding(&empty, 6_000..11_000)), Err(Error::Full(_))));
    let others = [BloomFilter::new(20_000, 0.01).unwrap(), empty.with_hashing(Hashing::with_seed(1))];
    assert!(others.iter().all(|other| matches!(filter.merge(other), Err(Error::Mismatch(_)))));
    assert!(filter.to_bytes() == before);
}

#[test]
fn odd_parameters_give_an_error_or_a_working_filter() {
    let numbers =
        [f64::NAN, f64::INFINITY, -1.0, 0.0, 1e-300, 1e-9, 0.99, 1.0 - 1e-16, 1.0, 2.0, 512.0, 1e300];
    for (capacity, number) in
        [0, 1, 1_000, 1 << 50, u64::MAX].into_iter().flat_map(|c| numbers.map(|n| (c, n)))
    {
        let sized = (1..=1_000).contains(&capacity);
        let both = [
            (BloomFilter::new(capacity, number), (1e-9..1.0).contains(&number)),
            (BloomFilter::with_bits_per_key(capacity, number), (2.0..=512.0).contains(&number)),
        ];
        for (made, sound) in both {
            assert_eq!(made.is_ok(), sized && sound, "{capacity} and {number}");
            if let Ok(empty) = made {
                let filter = BloomFilter::from_bytes(&holding(&empty, 0..capacity).to_bytes()).unwrap();
                assert_eq!(matches(&filter, Keys::Counters, 0..capacity), capacity);
            }
        }
    }
}

#[test]
fn a_file_opens_in_place_and_through_the_registry() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("seen.tamis");
    let filter = holding(&BloomFilter::new(100_000, 1e-6).unwrap(), 0..50_000);
    filter.save(&path).unwrap();

    let mut mapped = BloomFilter::open(&path).unwrap();
    mapped.insert("new").unwrap();
    assert!(mapped.contains("new") && matches(&mapped, Keys::Counters, 0..50_000) == 50_000);
    assert!(std::fs::read(&path).unwrap() == filter.to_bytes(), "a mapped file is never written");

    let mut any = Registry::default().load(&path, None).unwrap();
    let hash = any.any_hashing().hash("new");
    assert!(!any.as_filter().unwrap().contains_hash(hash));
    any.as_insert().unwrap().insert_hash(hash).unwrap();
    assert!(any.to_bytes() == mapped.to_bytes());
    assert!(tamis::AnySummary::as_filter(&tamis::sketch::Distinct::new()).is_none());
}
