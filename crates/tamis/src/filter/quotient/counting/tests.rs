use std::collections::BTreeMap;

use super::*;

/// The count of each fingerprint and value.
type Model = BTreeMap<(u64, u64), u64>;

fn entries(model: &Model) -> impl Iterator<Item = QuotientEntry> {
    model.iter().map(|(&(fingerprint, value), &count)| QuotientEntry { fingerprint, value, count })
}

fn check_equals_bulk_build(filter: &QuotientFilter, model: &Model) {
    assert!(filter.entries().eq(entries(model)));
    let set = Multiset::build(filter.set.shape, entries(model)).unwrap();
    let bytes = QuotientFilter { set, ..filter.clone() }.to_bytes();
    assert!(filter.to_bytes() == bytes);
    assert_eq!(QuotientFilter::from_bytes(&bytes).unwrap().len(), model.len() as u64);
}

#[test]
fn any_history_equals_its_bulk_build() {
    let shapes =
        [(1, 0.5, 0), (40, 0.9, 0), (300, 0.1, 2), (1000, 0.004, 0), (700, 1e-6, 32), (2000, 1e-4, 1)];
    for (seed, (capacity, fpr, value_bits)) in (0..).zip(shapes) {
        for level in simd::levels() {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut filter =
                QuotientFilter::with_values(capacity, fpr, value_bits).unwrap().with_level(level);
            let (mut model, mut refused) = (Model::new(), 0);
            for step in 0..20_000 {
                let key = random.u64(..3 * capacity);
                let value = [0, filter.set.shape.max_value()][random.usize(..2)];
                let count = if random.u8(..8) > 0 { 1 } else { random.u64(..) >> random.u32(16..64) };
                let item = (filter.fingerprint(key), value);
                let old = model.get(&item).copied().unwrap_or(0);
                // It fills and drains in turns.
                let new = if random.u8(..10) < [9, 2][step / 5000 % 2] {
                    let accepted = filter.insert_entry(key, value, count).is_ok();
                    refused += u32::from(!accepted);
                    old + count * u64::from(accepted)
                } else {
                    let count = [count, u64::MAX][random.usize(..2)];
                    assert_eq!(filter.remove_entry(key, value, count), old.min(count));
                    old.saturating_sub(count)
                };
                _ = if new > 0 { model.insert(item, new) } else { model.remove(&item) };
                let total: u64 = model.range((item.0, 0)..(item.0 + 1, 0)).map(|(_, count)| count).sum();
                assert_eq!((filter.count(key), filter.contains(key)), (total, total > 0));
                if step % 500 == 0 {
                    check_equals_bulk_build(&filter, &model);
                    let (keys, mut found): (Vec<u64>, _) = ((0..5000).collect(), [false; 5000]);
                    filter.contains_many(&keys, &mut found);
                    assert!(keys.iter().zip(found).all(|(key, found)| found == (filter.count(key) > 0)));
                }
            }
            assert!(refused > 0);
        }
    }
}

#[test]
fn duplicates_block_nothing_and_a_full_count_stays() {
    for (capacity, fpr) in [(1, 0.9), (2, 0.01), (1000, 0.01)] {
        let mut filter = QuotientFilter::new(capacity, fpr).unwrap();
        filter.insert_many(&[0; 10_000]).unwrap();
        assert_eq!(filter.count(0), 10_000);
        filter.insert_many(&(1..capacity).collect::<Vec<_>>()).unwrap();
        filter.insert_count(0, u64::MAX - 1).unwrap();
        let mut filter = QuotientFilter::from_bytes(&filter.to_bytes()).unwrap();
        assert!(filter.remove(0));
        assert_eq!(filter.count(0), u64::MAX);
    }
}

#[test]
fn resizing_and_merging_keep_every_entry() {
    let fill = |mut filter: QuotientFilter, keys: std::ops::Range<u64>| {
        keys.for_each(|key| filter.insert_entry(key, key % 8, 1 + u64::from(key % 50 == 0) * key).unwrap());
        filter
    };
    let empty = QuotientFilter::with_values(1000, 1e-4, 3).unwrap();
    let (mut small, mut large) = (fill(empty.clone(), 0..900), empty.clone());
    large.resize(7000).unwrap();
    assert!((large.max_fpr() / empty.max_fpr() - 7.0).abs() < 1e-9);
    let whole = fill(fill(large.clone(), 0..900), 500..6000);
    let mut large = fill(large, 500..6000);

    let before = small.to_bytes();
    assert!(matches!(small.merge(&large), Err(Error::Full(_))));
    assert!(matches!(small.resize(800), Err(Error::Full(_))));
    assert!(matches!(small.resize(1 << 40), Err(Error::Invalid(_))));
    assert!(matches!(
        small.merge(&QuotientFilter::with_values(999, 1e-4, 3).unwrap()),
        Err(Error::Mismatch(_))
    ));
    assert!(small.to_bytes() == before);

    large.merge(&small).unwrap();
    assert!(large.to_bytes() == whole.to_bytes());
    large.resize(6500).unwrap();
    assert!(large.entries().eq(whole.entries()) && large.memory() < whole.memory());
    assert!(large.values(550).any(|entry| (entry.value, entry.count) == (6, 1102)));
}

#[test]
fn finer_fingerprints_merge_into_coarser_ones() {
    let shaped = |range| QuotientFilter {
        set: Multiset::new(Shape::new(1000, range, 14, 2).unwrap()).unwrap(),
        ..QuotientFilter::new(1, 0.5).unwrap()
    };
    let (mut coarse, mut fine, mut merged) = (shaped(20_000), shaped(60_000), shaped(20_000));
    for key in 0..900 {
        coarse.insert_value(key, key % 4).unwrap();
        fine.insert_value(key, key % 4).unwrap();
    }
    merged.merge(&fine).unwrap();
    assert!(merged.to_bytes() == coarse.to_bytes());
    assert!(matches!(fine.merge(&coarse), Err(Error::Mismatch(_))));
}

#[test]
fn fingerprints_split_exactly_at_every_size() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..2000 {
        let (capacity, fpr) =
            (random.u64(1 << 45..1 << 46) >> random.u32(..46), 0.9f64.powi(random.i32(1..400)));
        let Ok(shape) = Shape::for_rate(capacity, fpr, 0) else {
            assert!(capacity as f64 / fpr > 2f64.powi(59));
            continue;
        };
        assert!(capacity as f64 / shape.range as f64 <= fpr);
        assert_eq!(shape.locate(u64::MAX).0 as u64, shape.quotients - 1);
        for shape in [Ok(shape), shape.resized(capacity.div_ceil(3))].into_iter().flatten() {
            for fingerprint in [0, shape.remainders() - 1, shape.range - 1, random.u64(..shape.range)] {
                let (quotient, item) = shape.split(fingerprint);
                assert_eq!((shape.join(quotient, item), item >> shape.width), (Some((fingerprint, 0)), 0));
            }
        }
    }
}

#[test]
fn crowding_one_place_is_refused_and_changes_nothing() {
    // At the table's start a spill overflows; at its end the slots run out.
    for (hash, least) in [(0, 65_535), (u64::MAX, 256)] {
        let shape = Shape::for_rate(100_000, 0.01, 20).unwrap();
        let fingerprint = reduce(hash, shape.range);
        let filled = |len| {
            Multiset::build(shape, (0..len).map(|value| QuotientEntry { fingerprint, value, count: 1 }))
        };
        let most = (least..).find(|&len| filled(len + 1).is_err()).unwrap();
        let (mut set, (quotient, item)) = (filled(most - 1).unwrap(), shape.locate(hash));
        let simd = fearless_simd::Fallback::new();
        assert!(matches!(set.add(simd, quotient, item, 1000), Err(Error::Full(_))));
        set.add_one(set.table.lanes(simd), (quotient, item | (most - 1))).unwrap();
        assert!(matches!(set.add_one(set.table.lanes(simd), (quotient, item | most)), Err(Error::Full(_))));
        let bytes = |set| QuotientFilter { set, ..QuotientFilter::new(1, 0.5).unwrap() }.to_bytes();
        assert!(bytes(set) == bytes(filled(most).unwrap()));
    }
}
