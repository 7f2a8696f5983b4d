use super::*;

fn filled(mut filter: GrowableFilter, keys: std::ops::Range<u64>) -> GrowableFilter {
    filter.insert_many(&keys.collect::<Vec<_>>()).unwrap();
    filter
}

fn matches(filter: &GrowableFilter, keys: std::ops::Range<u64>) -> usize {
    let keys: Vec<u64> = keys.collect();
    let mut found = vec![false; keys.len()];
    filter.contains_many(&keys, &mut found);
    assert!(keys.iter().zip(&found).take(5000).all(|(key, &found)| filter.contains(key) == found));
    found.iter().filter(|&&found| found).count()
}

/// Checks that `fpr()` is the rate that absent keys meet, and that the filter reads back.
fn check_real_rate(filter: &GrowableFilter) {
    let (found, expected) = (matches(filter, 1 << 40..(1 << 40) + 200_000) as f64, filter.fpr() * 200_000.0);
    assert!((found - expected).abs() <= 5.0 * expected.sqrt() + 3.0, "{found} against {expected}");
    assert_eq!(GrowableFilter::from_bytes(&filter.to_bytes()).unwrap().to_bytes(), filter.to_bytes());
}

#[test]
fn growth_keeps_every_key_and_the_rate() {
    for (guess, fpr) in [(0, 0.9), (0, 0.05), (1, 0.01), (100, 0.001), (5000, 0.01), (30, 1e-9)] {
        let (mut filter, mut keys) = (GrowableFilter::with_capacity(guess, fpr).unwrap(), 0);
        while keys < 300_000 {
            let more = keys + keys / 2 + 20;
            (filter, keys) = (filled(filter, keys..more), more);
            assert!(filter.fpr() <= fpr && filter.max_fpr() == fpr, "{} at {keys} keys", filter.fpr());
        }
        assert_eq!(matches(&filter, 0..keys) as u64, keys);
        assert!(filter.shards.len() > 50);
        check_real_rate(&filter);
    }
}

#[test]
fn any_two_merge_into_their_union() {
    let shapes = [(0, 0, 0.01), (0, 3, 0.3), (700, 700, 0.01), (10, 9000, 0.1), (50_000, 50_000, 1e-6)];
    for (guess, keys, fpr) in shapes {
        for (their_guess, their_keys, their_fpr) in shapes {
            let ours = filled(GrowableFilter::with_capacity(guess, fpr).unwrap(), 0..keys);
            let theirs = GrowableFilter::with_capacity(their_guess, their_fpr).unwrap();
            let theirs = filled(theirs, keys / 2..keys / 2 + their_keys);
            let mut union = ours.clone();
            union.merge(&theirs).unwrap();
            let same = |key| union.contains(key) == (ours.contains(key) || theirs.contains(key));
            assert!((0..100_000).all(same));
            check_real_rate(&union);
            let promise = union.max_fpr();
            let grown = filled(union, 100_000..160_000);
            assert!(grown.fpr() <= promise);
            assert_eq!(matches(&grown, 100_000..160_000), 60_000);
        }
    }
}

#[test]
fn merges_go_on_until_everything_matches() {
    let mut union = GrowableFilter::new(0.25).unwrap();
    for part in 0..400 {
        union
            .merge(&filled(GrowableFilter::with_capacity(50, 0.25).unwrap(), part * 50..part * 50 + 50))
            .unwrap();
    }
    assert_eq!(union.fpr(), 1.0);
    assert_eq!(matches(&filled(union, 0..50_000), 0..50_000), 50_000);
}

#[test]
fn a_right_guess_needs_no_growth_and_repeats_take_no_room() {
    for keys in [1, 57, 58, 1000, 3600, 3700, 100_000] {
        let empty = GrowableFilter::with_capacity(keys, 0.001).unwrap();
        let full = filled(empty.clone(), 0..keys);
        assert_eq!(full.memory(), empty.memory());
        assert_eq!(filled(full.clone(), 0..keys).to_bytes(), full.to_bytes());
    }
}

#[test]
fn hashes_whose_slot_would_be_zero_are_kept_within_the_rate() {
    let mut filter = GrowableFilter::with_capacity(900, 0.01).unwrap();
    let implied = filter.shards[0].grid.implied;
    let hashes: Vec<_> = (0..1 << implied).map(|cell| cell << (64 - implied)).collect();
    filter.insert_hashes(&hashes).unwrap();
    check_real_rate(&filter);
    let grown = filled(filter, 0..50_000);
    assert!(hashes.iter().all(|&hash| grown.contains_hash(hash)) && grown.max_fpr() == 0.01);
}

#[test]
fn every_level_and_single_calls_write_the_same_bytes() {
    let expected = filled(GrowableFilter::new(0.01).unwrap(), 0..20_000).to_bytes();
    for level in simd::levels() {
        let mut filter = GrowableFilter::new(0.01).unwrap().with_level(level);
        (0..20_000).for_each(|key| filter.insert(key).unwrap());
        assert_eq!(filter.to_bytes(), expected);
    }
}

#[test]
fn at_the_end_of_the_hash_it_refuses_and_keeps_its_keys() {
    let mut filter = GrowableFilter::new(MIN_FPR).unwrap();
    let refused = (0..10_000_000).find(|&key| filter.insert(key).is_err()).unwrap();
    assert!(refused as f64 > MIN_FPR * 2f64.powi(56), "{refused}");
    let before = filter.to_bytes();
    assert!(matches!(filter.insert(refused), Err(Error::Full(_))));
    assert!(filter.to_bytes() == before && filter.fpr() <= MIN_FPR);
    assert_eq!(matches(&filter, 0..refused) as u64, refused);
}
