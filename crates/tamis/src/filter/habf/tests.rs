use std::ops::Range;

use fastrand::Rng;

use super::builder::Builder;
use super::repair::{NoList, repair};
use super::shape::Shape;
use super::*;
use crate::Error;
use crate::filter::{Exclude, Side, YesList};

/// Runs a test on each variant.
macro_rules! for_both {
    ($($name:ident),*) => {
        mod full { $(#[test] fn $name() { super::$name::<false>() })* }
        mod fast { $(#[test] fn $name() { super::$name::<true>() })* }
    };
}

for_both!(
    no_key_is_lost_and_the_budget_holds,
    the_bits_are_those_of_the_final_functions,
    the_stated_rates_are_the_real_ones,
    the_rate_asked_for_holds_after_repairs,
    costs_decide_when_room_is_short,
    order_and_repeats_change_nothing,
    bad_input_is_refused,
    a_key_in_both_lists_is_settled,
    a_damaged_file_is_refused
);

#[test]
fn sorting_by_hash_is_sorting() {
    let rng = &mut Rng::with_seed(4);
    for (len, kinds) in [(0, 1), (1, 1), (300, u64::MAX), (20_000, u64::MAX), (20_000, 5000), (20_000, 9)] {
        let mut records = Vec::from_iter((0..len).map(|_| [crate::key::mix(rng.u64(..kinds)), rng.u64(..)]));
        let mut expected = records.clone();
        expected.sort_unstable();
        sort_by_hash(&mut records, |record| record[0]);
        assert!(records == expected, "{len} of {kinds}");
    }
}

fn yes(len: u64) -> YesList {
    YesList::from_keys(&Vec::from_iter(0..len))
}

fn no(len: u64) -> Range<u64> {
    1 << 32..(1 << 32) + len
}

fn skewed(len: u64) -> Vec<f64> {
    (1..=len).map(|rank| 1.0 / rank as f64).collect()
}

fn built<const FAST: bool>(
    builder: Result<Builder<FAST>>,
    no_keys: u64,
    costs: Option<&[f64]>,
) -> Habf<FAST> {
    let mut builder = builder.unwrap();
    builder.exclude_many(&Vec::from_iter(no(no_keys)), costs).unwrap();
    builder.finish().unwrap()
}

/// The places in `keys` of those that match, on which batch and single calls must agree.
fn matches(filter: &impl Filter, keys: Range<u64>) -> Vec<usize> {
    let keys = Vec::from_iter(keys);
    let mut found = vec![true; keys.len()];
    filter.contains_many(&keys, &mut found);
    assert!(keys.iter().zip(&found).all(|(key, &found)| filter.contains(key) == found));
    (0..keys.len()).filter(|&index| found[index]).collect()
}

fn cost_matched(filter: &impl Filter, costs: &[f64]) -> f64 {
    let matched: f64 = matches(filter, no(costs.len() as u64)).iter().map(|&key| costs[key]).sum();
    matched / costs.iter().sum::<f64>()
}

fn no_key_is_lost_and_the_budget_holds<const FAST: bool>() {
    let rng = &mut Rng::with_seed(1);
    for case in 0..400 {
        let keys = if case < 40 { case / 4 } else { rng.u64(..3000) };
        let (no_keys, bits) = (rng.u64(..2 << rng.clone().u32(..14)), 1.0 + 12.0 * rng.f64());
        let costs = rng.bool().then(|| skewed(no_keys));
        let filter = built::<FAST>(Builder::with_bits_per_key(yes(keys), bits), no_keys, costs.as_deref());
        assert!(filter.memory() as f64 <= bits * keys as f64 / 8.0 + 3.0, "case {case}");
        let bytes = filter.to_bytes();
        assert!(bytes.len() <= filter.memory() + 384, "case {case}");
        assert_eq!(
            matches(&Habf::<FAST>::from_bytes(&bytes).unwrap(), 0..keys).len() as u64,
            keys,
            "case {case}"
        );
    }
}

fn the_bits_are_those_of_the_final_functions<const FAST: bool>() {
    let (mut rng, keys) = (Rng::with_seed(2), 20_000);
    let mut hashes = || Vec::from_iter((0..keys).map(|_| rng.u64(..)));
    let (yes, no) = (hashes(), NoList { hashes: hashes(), costs: skewed(keys) });
    // The expressor is so large that no key has a whole walk by chance.
    let shape = Shape { functions: 4, bloom_bytes: 16_000, expressor_bytes: 400_000 };
    let mut tables = Tables::<FAST>::new(&yes, shape).unwrap();
    let plain = tables.bits.clone();
    repair(&mut tables, &yes, &NoList::default()).unwrap();
    assert!(*tables.bits.0 == *plain.0 && tables.expressor.bytes().iter().all(|&byte| byte == 0));

    repair(&mut tables, &yes, &no).unwrap();
    let (mut rebuilt, mut moved) = (plain.clear_like().unwrap(), 0);
    for &hash in &yes {
        let next = |&last: &usize| Some(tables.expressor.after(hash, last).0).filter(|&next| next != 0);
        let walk = Vec::from_iter(std::iter::successors(next(&0), next).take(4));
        moved += usize::from(walk.len() == 4);
        for function in if walk.len() == 4 { walk } else { vec![1, 2, 3, 4] } {
            rebuilt.set(rebuilt.place(hash, function));
        }
    }
    assert!(moved > 800 && *rebuilt.0 == *tables.bits.0, "{moved} moved");
}

fn the_stated_rates_are_the_real_ones<const FAST: bool>() {
    const PROBES: u64 = 1_000_000;
    // The second fills its expressor, where round two adds most.
    for (no_keys, most_listed) in [(50_000, 0.002), (500_000, 0.04)] {
        let costs = skewed(no_keys);
        let builder = if no_keys == 50_000 { Builder::with_bits_per_key } else { Builder::as_published };
        let filter = built::<FAST>(builder(yes(50_000), 8.44), no_keys, Some(&costs));
        assert_eq!(filter.listed_fpr(), matches(&filter, no(no_keys)).len() as f64 / no_keys as f64);
        assert!(filter.listed_fpr() < most_listed, "{}", filter.listed_fpr());
        assert!((filter.weighted_fpr() - cost_matched(&filter, &costs)).abs() < 1e-9);
        let (found, expected) = (matches(&filter, PROBES..2 * PROBES).len(), filter.fpr() * PROBES as f64);
        assert!((found as f64 - expected).abs() < 4.0 * expected.sqrt(), "{found} for {expected}");
    }
}

fn the_rate_asked_for_holds_after_repairs<const FAST: bool>() {
    for (keys, no_keys, fpr) in [(3, 5000, 0.01), (2000, 200_000, 0.05), (20_000, 20_000, 0.002)] {
        let filter = built::<FAST>(Builder::with_rate(yes(keys), fpr), no_keys, None);
        let (found, allowed) = (matches(&filter, 100_000..600_000).len() as f64, 500_000.0 * fpr);
        assert!(filter.fpr() <= fpr && found <= allowed + 4.0 * allowed.sqrt(), "{found} for {allowed}");
        // A long no list leads to many free swaps, each of which leaves one bit fewer set.
        let (stated, listed) = (filter.fpr(), filter.listed_fpr());
        assert!(no_keys > keys || (stated > 0.9 * fpr && listed < stated / 10.0), "{stated}, {listed}");
    }
}

fn costs_decide_when_room_is_short<const FAST: bool>() {
    let costs = skewed(200_000);
    let [with, without] = [Some(&costs[..]), None].map(|given| {
        cost_matched(&built::<FAST>(Builder::with_bits_per_key(yes(10_000), 6.0), 200_000, given), &costs)
    });
    assert!(with < without / 2.0, "{with} with costs, {without} without");
}

fn order_and_repeats_change_nothing<const FAST: bool>() {
    let mut rng = Rng::with_seed(3);
    let mut records = Vec::from_iter((0..30_000).map(|_| (rng.u64(no(8000)), rng.f64())));
    let bytes = |records: &[(u64, f64)], part: usize| {
        let mut builder = Builder::<FAST>::with_bits_per_key(yes(2000), 6.0).unwrap();
        for part in records.chunks(part) {
            let (keys, costs): (Vec<_>, Vec<_>) = part.iter().copied().unzip();
            let plain = costs.iter().all(|&cost| cost == 1.0);
            builder.exclude_many(&keys, (!plain).then_some(&costs)).unwrap();
        }
        builder.finish().unwrap().to_bytes()
    };
    let first = bytes(&records, 30_000);
    rng.shuffle(&mut records);
    assert!(bytes(&records, 77) == first);

    let repeats = |key: u64| key % 4 + 1;
    let repeated = Vec::from_iter(no(8000).flat_map(|key| (0..repeats(key)).map(move |_| (key, 1.0))));
    assert!(
        bytes(&repeated, 500) == bytes(&Vec::from_iter(no(8000).map(|key| (key, repeats(key) as f64))), 1)
    );
}

fn bad_input_is_refused<const FAST: bool>() {
    for bad in [0.0, -1.0, 1e9, f64::NAN] {
        assert!(Builder::<FAST>::with_bits_per_key(yes(5), bad).is_err());
        assert!(Builder::<FAST>::with_rate(yes(5), bad).is_err());
    }
    let start = || Builder::<FAST>::with_rate(yes(5), 0.5).unwrap();
    let mut builder = start();
    for bad in [-1.0, f64::INFINITY, f64::NAN] {
        assert!(matches!(builder.exclude_many(&[8, 9], Some(&[1.0, bad])), Err(Error::Invalid(_))));
    }
    builder.exclude_many(&Vec::from_iter(no(100)), Some(&[0.0; 100])).unwrap();
    let filter = builder.finish().unwrap();
    assert_eq!((filter.no_keys, filter.weighted_fpr()), (100, 0.0));
    let mut builder = start();
    builder.exclude_many(&[8, 9], Some(&[f64::MAX; 2])).unwrap();
    assert!(builder.finish().is_err());
}

fn a_key_in_both_lists_is_settled<const FAST: bool>() {
    let build = |side| {
        let mut builder = Builder::<FAST>::with_bits_per_key(yes(100).prefer(side), 30.0)?;
        builder.exclude_many(&[7, 200, 7], None)?;
        builder.finish().map(|filter| (filter.contains(7), filter.keys, filter.no_keys))
    };
    assert_eq!(build(None).unwrap_err().to_string(), "the key `7` is in both lists");
    assert_eq!(build(Some(Side::Yes)).unwrap(), (true, 100, 1));
    assert_eq!(build(Some(Side::No)).unwrap(), (false, 99, 2));
}

fn a_damaged_file_is_refused<const FAST: bool>() {
    let sound = built::<FAST>(Builder::with_bits_per_key(yes(100), 8.0), 100, None);
    let read = |functions: u8, rate: f64, bits: usize, cells: usize| {
        let (mut file, mut bytes) = (Writer::new(Habf::<FAST>::KIND, &sound.hashing), Vec::new());
        let mut head = Encoder::default();
        head.number(functions).number(1u8).number(1u8).word(rate.to_bits()).word(0).word(0);
        file.section(HEAD, head.finish());
        file.section(BITS, vec![0x55; bits]);
        file.section(CELLS, vec![0xa7; cells]);
        file.finish(&mut bytes).unwrap();
        Habf::<FAST>::from_bytes(&bytes).inspect(|filter| drop(matches(filter, 0..1000)))
    };
    assert!(read(3, 0.5, 1, 2).is_ok());
    for damaged in [(2, 0.5, 1, 2), (6, 0.5, 1, 2), (3, f64::NAN, 1, 2), (3, 0.5, 0, 2), (3, 0.5, 1, 1)] {
        let (functions, rate, bits, cells) = damaged;
        assert!(matches!(read(functions, rate, bits, cells), Err(Error::Damaged(_))), "{damaged:?}");
    }
}
