use super::*;
use crate::Error;

fn fills_to_its_rate_and_no_further<const WIDTH: usize>() {
    for (capacity, fpr) in [(1, 0.9), (1, 0.01), (30, 0.5), (100, 0.01), (20_000, 0.3), (20_000, 0.001)] {
        let mut filter = Scattered::<WIDTH>::new(capacity, fpr).unwrap();
        let accepted = (0u64..).take_while(|key| filter.insert(key).is_ok()).count() as u64;
        assert!(accepted >= capacity && filter.fpr() <= fpr, "{capacity} at {fpr}: {accepted}");
        let before = filter.to_bytes();
        assert!(matches!(filter.insert(accepted), Err(Error::Full(_))));
        assert!(filter.to_bytes() == before);

        let keys: Vec<u64> = (0..accepted + 500_000).collect();
        let mut found = vec![false; keys.len()];
        filter.contains_many(&keys, &mut found);
        assert!(keys.iter().zip(&found).all(|(key, &found)| filter.contains(key) == found));
        let (held, others) = found.split_at(accepted as usize);
        assert!(!held.contains(&false));
        let (wrong, expected) = (others.iter().filter(|&&found| found).count() as f64, 5e5 * filter.fpr());
        assert!((wrong - expected).abs() < 5.0 * expected.sqrt(), "{capacity} at {fpr}: {wrong}");
        filter.insert_many(&[0; 5_000]).unwrap();
    }
}

#[test]
fn both_fill_to_their_rate_and_no_further() {
    fills_to_its_rate_and_no_further::<1>();
    fills_to_its_rate_and_no_further::<4>();
}

#[test]
fn small_filters_always_take_their_capacity() {
    for fpr in [0.99, 0.7, 0.1, 1e-3, 1e-9] {
        for capacity in (1..400).step_by(7) {
            let empty = CountingBloomFilter::new(capacity, fpr).unwrap();
            for round in 0..20 {
                let keys: Vec<u64> = (round * capacity..(round + 1) * capacity).collect();
                empty.clone().insert_many(&keys).unwrap();
            }
        }
    }
}

#[test]
fn the_classic_filter_has_the_classic_size() {
    let bits = ClassicBloomFilter::new(1_000_000, 0.01).unwrap().memory() as f64 * 8e-6;
    assert!((9.58..9.65).contains(&bits), "{bits}");
}

#[test]
fn counters_stick_after_steps_and_after_merges() {
    let mut filter = CountingBloomFilter::new(1_000, 0.001).unwrap();
    filter.insert_many(&["many"; 5_000]).unwrap();
    filter.insert_many(&["nine"; 9]).unwrap();
    filter.insert("one").unwrap();
    assert_eq!(["many", "nine", "one", "none"].map(|key| filter.count(key)), [u64::MAX, 9, 1, 0]);
    filter.merge(&filter.clone()).unwrap();
    assert_eq!(["many", "nine", "one"].map(|key| filter.count(key)), [u64::MAX, u64::MAX, 2]);
    assert_eq!(filter.remove_many(&["nine"; 17]) + filter.remove_many(&["one"; 3]), 19);
    assert!(filter.contains("nine") && !filter.contains("one"));
}

#[test]
fn removal_gives_room_back() {
    let mut filter = CountingBloomFilter::new(2_000, 0.01).unwrap();
    for key in 0..200_000u64 {
        assert!(key < 2_000 || filter.remove(key - 2_000));
        filter.insert(key).unwrap();
    }
    assert_eq!(filter.remove_many(&(198_000..200_000u64).collect::<Vec<_>>()), 2_000);
    assert_eq!((filter.len(), filter.fpr()), (0, 0.0));
}

#[test]
fn a_merge_counts_shared_keys_once_and_refuses_too_many() {
    let of = |keys: std::ops::Range<u64>| {
        let mut filter = ClassicBloomFilter::new(10_000, 0.001).unwrap();
        filter.insert_many(&keys.collect::<Vec<_>>()).unwrap();
        filter
    };
    let mut union = of(0..7_000);
    union.merge(&of(3_000..10_000)).unwrap();
    assert!(*union.cells.0 == *of(0..10_000).cells.0 && union.len().abs_diff(10_000) < 100);
    let before = union.to_bytes();
    assert!(matches!(union.merge(&of(20_000..21_000)), Err(Error::Full(_))));
    assert!(union.to_bytes() == before);
}

#[test]
#[cfg(target_pointer_width = "64")]
fn probes_cover_the_largest_table_evenly() {
    let shape = Shape { cells: 1 << 41, probes: 8 };
    // Cells of (which eighth of the table, which of eight neighbours).
    let mut cells = [0.0f64; 64];
    for cell in (0..8_000).flat_map(|key| probes(crate::key::mix(key), shape)) {
        cells[(cell >> 38) * 8 + cell % 8] += 1.0;
    }
    let chi_square: f64 = cells.iter().map(|count| (count - 1e3).powi(2) / 1e3).sum();
    assert!(chi_square < 63.0 + 5.0 * 126f64.sqrt(), "{chi_square}");
}

#[test]
fn each_bit_is_set_in_its_place_and_counted_once() {
    let mut cells = Cells::<1>(Buffer::try_zeroed(64).unwrap());
    for cell in 0..512 {
        assert_eq!(cells.raise([cell, cell / 2, cell].into_iter()), 1);
        assert!((0..512).all(|other| cells.get(other) == u8::from(other <= cell)));
    }
}
