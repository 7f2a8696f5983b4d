use std::ops::Range;

use super::*;
use crate::Error;
use crate::filter::fixed::tests::{assert_rate, found, hashes};
use crate::filter::{Exclude, Side, YesList};

const UNLISTED: Range<u64> = 1 << 40..(1 << 40) + 200_000;

fn list(keys: Range<u64>) -> YesList {
    YesList::from_keys(&Vec::from_iter(keys))
}

fn finish(builder: Result<YesNoBuilder>, no: &[u64], costs: Option<&[f64]>) -> Result<YesNoFilter> {
    let mut builder = builder?;
    for (start, keys) in (0..).step_by(3000).zip(no.chunks(3000)) {
        builder.exclude_many(keys, costs.map(|costs| &costs[start..][..keys.len()]))?;
        assert!(builder.held() <= 5 * builder.yes().hashes().len() + builder.yes().shared() * 5 + 100_000);
    }
    YesNoFilter::from_bytes(&builder.finish()?.to_bytes())
}

/// The filter of the keys below `yes` against the `no` keys after them, on which it must be right.
fn exact(yes: u64, no: u64, fpr: f64) -> YesNoFilter {
    let builder = YesNoBuilder::with_rate(list(0..yes), fpr);
    let filter = finish(builder, &Vec::from_iter(yes..yes + no), None).unwrap();
    assert_eq!((found(&filter, &hashes(0..yes)), found(&filter, &hashes(yes..yes + no))), (yes as usize, 0));
    assert_eq!((filter.keys, filter.no_keys, filter.listed_rates), (yes, no, [0.0; 2]));
    assert!(filter.fpr() <= fpr);
    filter
}

/// The filter of the keys below `yes` against the keys after them, with its true rates on those.
fn sized(yes: u64, costs: &[f64], bits: f64) -> (YesNoFilter, [f64; 2]) {
    let no = Vec::from_iter(yes..yes + costs.len() as u64);
    let filter = finish(YesNoBuilder::with_bits_per_key(list(0..yes), bits), &no, Some(costs)).unwrap();
    assert_eq!(found(&filter, &hashes(0..yes)), yes as usize);
    assert!(filter.memory() as f64 <= bits * yes as f64 / 8.0 + 1024.0);
    let wrong =
        Vec::from_iter(no.iter().zip(costs).filter(|(key, _)| filter.contains(key)).map(|key| *key.1));
    let weighted = wrong.iter().sum::<f64>() / costs.iter().sum::<f64>();
    (filter, [wrong.len() as f64 / no.len() as f64, weighted])
}

fn zipf(len: u32) -> Vec<f64> {
    (1..=len).map(|rank| 1.0 / f64::from(rank)).collect()
}

#[test]
fn both_lists_are_right_and_other_keys_match_at_the_rate() {
    let unlisted = hashes(UNLISTED);
    for (yes, no) in [(0, 0), (0, 5000), (1, 0), (1, 1), (20, 200_000), (5000, 0), (5000, 3), (5000, 5000)] {
        for fpr in [1.0, 0.5, 0.01, 2.4e-10] {
            let filter = exact(yes, no, fpr);
            assert_rate(found(&filter, &unlisted), unlisted.len(), filter.fpr());
        }
    }
}

#[test]
fn the_size_is_near_the_formula_and_the_bound() {
    for (yes, no) in [(200_000, 200_000), (30_000, 3_000_000), (8_000, 8_000_000), (2_000_000, 20_000)] {
        let (few, ratio) = (yes.min(no) as f64, yes.max(no) as f64 / yes.min(no) as f64);
        let (bits, k) = (8.0 * exact(yes, no, 1.0).memory() as f64 / few, ratio.log2().floor());
        let bound = (1.0 + ratio).log2() + ratio * (1.0 + 1.0 / ratio).log2();
        assert!(bits < 1.15 * bound, "{yes} to {no}: {bits} against {bound}");
        assert!(bits < 1.02 * (k + 1.0 + ratio / k.exp2()) + 8.0 * 600.0 / few, "{yes} to {no}: {bits}");
    }
}

#[test]
fn order_and_repeats_do_not_change_the_stages() {
    let rng = &mut fastrand::Rng::with_seed(0);
    for (len, bits) in [(500, None), (90_000, None), (90_000, Some(6.5)), (400_000, Some(3.5))] {
        let build = |no: &[u64]| {
            let yes = list(0..2000).prefer(Some(Side::No));
            let builder = match bits {
                Some(bits) => YesNoBuilder::with_bits_per_key(yes, bits),
                None => YesNoBuilder::with_rate(yes, 1.0),
            };
            let costs = Vec::from_iter(no.iter().map(|&key| 1.0 / (key % 1000 + 1) as f64));
            finish(builder, no, Some(&costs)).unwrap()
        };
        let mut no = Vec::from_iter(1900..1900 + len);
        let filter = build(&no);
        rng.shuffle(&mut no);
        assert!(build(&no).to_bytes() == filter.to_bytes(), "{len} in {bits:?}");
        if len < 100_000 {
            let thrice = build(&no.repeat(3));
            assert_eq!(thrice.no_keys, 3 * len);
            let same = YesNoFilter { stages: thrice.stages, ..filter.clone() };
            assert!(same.to_bytes() == filter.to_bytes(), "{len} in {bits:?}");
        }
    }
}

#[test]
fn a_key_in_both_lists_is_named_or_settled() {
    for (start, end) in [(900, 1100), (900, 100_000), (10, 100_000), (0, 100_000)] {
        let no = Vec::from_iter((start..end).rev());
        let build = |side| finish(YesNoBuilder::with_rate(list(0..1000).prefer(side), 0.01), &no, None);
        assert!(matches!(build(None), Err(Error::InBoth(key)) if *key == *b"999"));
        for (side, border) in [(Side::Yes, 1000), (Side::No, start)] {
            let filter = build(Some(side)).unwrap();
            assert!((0..end).all(|key| filter.contains(key) == (key < border)));
            assert_eq!((filter.keys, filter.no_keys), (border, end - border));
        }
    }
}

#[test]
fn the_budget_is_for_the_keys_that_stay() {
    let build = |no: Range<u64>| {
        let builder = YesNoBuilder::with_bits_per_key(list(0..40_000).prefer(Some(Side::No)), 8.5);
        finish(builder, &Vec::from_iter(no), None)
    };
    for (stay, end) in [(10_000, 50_000), (39_000, 300_000)] {
        let filter = build(stay..end).unwrap();
        assert!((0..end).all(|key| filter.contains(key) == (key < stay)));
        assert!(filter.memory() as u64 <= stay * 17 / 16 + 1024);
    }
    assert!(build(10_000..300_000).unwrap_err().to_string().contains("left the yes list"));
}

#[test]
fn a_budget_gives_the_widest_exact_filter() {
    let unlisted = hashes(UNLISTED);
    // As many no keys as yes keys; so many that a bit goes to them; so few that the sides swap.
    for (no, bits, fpr) in [(50_000, 8.44, 1.0 / 256.0), (1_000_000, 6.5, 1.0 / 32.0), (1000, 0.35, 0.875)] {
        let (filter, rates) = sized(50_000, &zipf(no), bits);
        assert_eq!((rates, filter.listed_rates, filter.fpr()), ([0.0; 2], [0.0; 2], fpr));
        assert_rate(found(&filter, &unlisted), unlisted.len(), fpr);
    }
    for (yes, bits) in [(0, 8.0), (1, 1.0), (10, 32.0), (700, 1e300)] {
        sized(yes, &zipf(100), bits);
    }
}

#[test]
fn a_tight_budget_stops_the_dearest() {
    // The builder holds all the survivors of the first list, and drops most of the second's.
    for (no, slack) in [(200_000, 1e-9), (2_000_000, 0.02)] {
        let (filter, rates) = sized(10_000, &zipf(no), 4.5);
        assert!(rates[0] > 0.0 && rates[1] < 0.6 / 16.0, "{rates:?}");
        assert!((10_000..12_000).all(|key| !filter.contains(key)));
        for (stated, rate) in filter.listed_rates.into_iter().zip(rates) {
            assert!((stated / rate - 1.0).abs() < slack, "{stated}, not {rate}");
        }
    }
}

#[test]
fn the_costs_of_a_repeated_key_add_up() {
    let no = Vec::from_iter((10_000..210_000).chain((0..3).flat_map(|_| 50_000..51_000)));
    let costs = Vec::from_iter(no.iter().map(|key| if (50_000..51_000).contains(key) { 0.5 } else { 1.0 }));
    let filter = finish(YesNoBuilder::with_bits_per_key(list(0..10_000), 4.5), &no, Some(&costs)).unwrap();
    assert!(filter.listed_rates[0] > 0.01 && (50_000..51_000).all(|key| !filter.contains(key)));
}

#[test]
fn bad_costs_rates_and_budgets_are_refused() {
    let refused =
        |builder, cost| matches!(finish(builder, &[1 << 40], Some(&[cost])), Err(Error::Invalid(_)));
    for bad in [-1.0, f64::NAN, f64::INFINITY] {
        assert!(refused(YesNoBuilder::with_rate(list(0..9), 0.1), bad));
        assert!(refused(YesNoBuilder::with_bits_per_key(list(0..9), 8.0), bad));
        assert!(refused(YesNoBuilder::with_rate(list(0..9), bad), 1.0));
        assert!(refused(YesNoBuilder::with_bits_per_key(list(0..9), bad), 1.0));
    }
    assert!(refused(YesNoBuilder::with_bits_per_key(list(0..9), 8.0), 1e20));
    let error =
        finish(YesNoBuilder::with_bits_per_key(list(0..9000), 0.9), &Vec::from_iter(9000..20_000), None);
    assert!(error.unwrap_err().to_string().contains("fits in 0.9 bits"));
}

#[test]
fn the_builder_can_be_sent() {
    let builder = YesNoBuilder::with_rate(list(0..9), 0.1).unwrap();
    assert!(std::thread::spawn(|| builder.finish().unwrap().contains(8)).join().unwrap());
}

/// The sizes and the budget of the published experiment on the hash adaptive Bloom filter.
#[test]
fn the_published_workload_is_exact_in_its_budget() {
    let mut split_mix =
        (1u64..).map(|step| crate::key::mix(step.wrapping_mul(0x9e37_79b9_7f4a_7c15).wrapping_add(1)));
    let [yes, no, unlisted] =
        [1_491_178, 1_435_527, 2_000_000].map(|len| Vec::from_iter(split_mix.by_ref().take(len)));
    let mut builder = YesNoBuilder::with_bits_per_key(YesList::from_keys(&yes), 8.44).unwrap();
    builder.exclude_many(&no, Some(&zipf(no.len() as u32))).unwrap();
    let filter = builder.finish().unwrap();
    let count = |keys: &[u64]| keys.iter().filter(|key| filter.contains(key)).count();
    let (bits, wrong) = (8.0 * filter.memory() as f64 / yes.len() as f64, count(&unlisted));
    println!("{bits} bits per key, {wrong} unlisted keys match");
    assert_eq!((count(&yes), count(&no)), (yes.len(), 0));
    assert!(bits <= 8.44 && wrong as f64 <= 0.004 * unlisted.len() as f64);
}
