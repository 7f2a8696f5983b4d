//! The measured false-positive rate against the one asked for.

use tamis::filter::KINDS;

use super::*;

/// Fails if `found` of `probes` is more than four standard deviations above the rate.
fn assert_within(found: usize, probes: usize, fpr: f64, case: &str) {
    let expected = probes as f64 * fpr;
    assert!(
        found as f64 <= expected + 4.0 * expected.sqrt(),
        "{case}: {found} where {expected:.0} are allowed"
    );
}

/// Enough probes for 1,000 false positives, which shows a rate that is 13% too high. Small filters
/// vary, so many share the probes.
fn check_rate(kind: &Kind, keys: usize, fpr: f64, hash: impl Fn(u64) -> u64) {
    let (probes, filters) = ((1000.0 / fpr) as usize, (100_000 / keys).clamp(1, 2000));
    let (mut next, mut found) = (0.., 0);
    for _ in 0..filters {
        let mut take = |len| next.by_ref().take(len).map(&hash).collect::<Vec<_>>();
        found += matches(&*build(kind, keys as u64, fpr, &take(keys)), &take(probes / filters));
    }
    assert_within(found, probes / filters * filters, fpr, &format!("{}, {keys} keys at {fpr}", kind.name));
}

#[test]
fn sequential_integers_stay_within_the_rate() {
    for kind in KINDS {
        let hashing = hashing_of(kind);
        for keys in [1, 7, 100, 3000, 300_000] {
            [0.1, 0.01, 0.0039, 0.0005]
                .into_iter()
                .for_each(|fpr| check_rate(kind, keys, fpr, |key| hashing.hash(key)));
        }
    }
}

#[test]
fn near_identical_strings_stay_within_the_rate() {
    for kind in KINDS {
        let hashing = hashing_of(kind);
        let hash = |key| hashing.hash(format!("https://example.org/a/long/shared/prefix/{key:09}.html"));
        [1, 50, 100_000].into_iter().for_each(|keys| check_rate(kind, keys, 0.004, hash));
    }
}

#[test]
fn low_rates_hold_or_are_refused() {
    for kind in KINDS {
        let (keys, others) = (hashes(kind, 0..50_000), hashes(kind, 50_000..4_050_000));
        for fpr in [1e-5, 1e-7] {
            match try_build(kind, 50_000, fpr, &keys) {
                Ok(filter) => {
                    assert_within(matches(&*filter, &others), others.len(), fpr.max(1e-6), kind.name)
                }
                Err(error) => assert!(matches!(error, tamis::Error::Invalid(_)), "{}: {error}", kind.name),
            }
        }
    }
}

/// A kind that grows never refuses, and is then tested at 30 times its first size.
#[test]
fn the_rate_holds_when_filled_until_it_refuses() {
    for kind in KINDS.iter().filter(|kind| matches!(kind.maker, Maker::Dynamic(_))) {
        for fpr in [0.02, 0.004, 0.001] {
            let mut filter: Box<dyn AnySummary> = build(kind, 20_000, fpr, &[]);
            let _ = filter.as_insert().unwrap().insert_hashes(&hashes(kind, 0..600_000));
            let (filter, others) = (filter.as_filter().unwrap(), hashes(kind, 600_000..1_600_000));
            let found = matches(filter, &others);
            assert_within(found, others.len(), fpr, &format!("{} at {fpr}", kind.name));
            assert_within(found, others.len(), 1.05 * filter.fpr(), &format!("{}'s own figure", kind.name));
        }
    }
}

/// `TAMIS_TEST_KINDS=cuckoo,fuse` picks some kinds.
#[test]
#[ignore = "takes minutes and several GiB"]
fn the_rate_holds_beyond_four_billion_bits() {
    const FPR: f64 = 0.0001;
    let wanted = std::env::var("TAMIS_TEST_KINDS").ok();
    for kind in KINDS
        .iter()
        .filter(|kind| wanted.as_ref().is_none_or(|names| names.split(',').any(|name| name == kind.name)))
    {
        let bits_per_key =
            build(kind, 4_000_000, FPR, &hashes(kind, 0..4_000_000)).memory() as f64 / 500_000.0;
        let mut len = (1.1 * 2f64.powi(32) / bits_per_key) as u64;
        // Parquet's filter comes in powers of two, so its first size says too little.
        len *= if kind.name == "split-block-bloom" { 2 } else { 1 };
        let filter = build(kind, len, FPR, &hashes(kind, 0..len));
        assert!(filter.memory() > 1 << 29, "{} has only {} bytes", kind.name, filter.memory());
        for start in [0, len / 2, len - 1_000_000] {
            assert_eq!(
                matches(&*filter, &hashes(kind, start..start + 1_000_000)),
                1_000_000,
                "{}",
                kind.name
            );
        }
        let found = matches(&*filter, &hashes(kind, len..len + 10_000_000));
        println!(
            "{}: {len} keys, {} MB, {found} false positives in 10 million",
            kind.name,
            filter.memory() / 1_000_000
        );
        assert_within(found, 10_000_000, FPR, kind.name);
    }
}
