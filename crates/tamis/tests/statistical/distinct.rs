use std::collections::BTreeSet;
use std::ops::Range;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::Distinct;
use tamis::{Error, Hashing, Secret};

use crate::harness::{Keys, SEEDS, Trials, assert_rate_at_most, hashings};

/// The error of the running estimate over that of the registers: the root of 3.0 / 3.78.
const RUNNING: f64 = 0.891;

fn with_registers(registers: u32) -> Distinct {
    let count = Distinct::with_error(0.344 / f64::from(registers).sqrt()).unwrap();
    assert_eq!(folded(&count).memory(), 4 * registers as usize);
    count
}

fn folded(count: &Distinct) -> Distinct {
    let mut count = count.clone();
    count.fold();
    count
}

/// The saved form of its registers alone.
fn registers(count: &Distinct) -> Vec<u8> {
    let mut count = folded(count);
    count.forget_order();
    count.to_bytes()
}

fn of(empty: &Distinct, ids: Range<u64>) -> Distinct {
    let mut count = empty.clone();
    count.add_many(&ids.collect::<Vec<_>>());
    count
}

/// For each rung, the trials of the running estimate and those of the register estimate.
fn climb(empty: &Distinct, keys: Keys, ladder: &[u64]) -> Vec<[Trials; 2]> {
    let mut estimates = vec![[Vec::new(), Vec::new()]; ladder.len()];
    for hashing in hashings() {
        let (mut count, mut added) = (empty.clone().with_hashing(hashing), 0);
        for (&rung, [running, registers]) in ladder.iter().zip(&mut estimates) {
            count.add_hashes(&keys.hashes(&hashing, added..rung));
            added = rung;
            running.push(count.estimate());
            registers.push(count.register_estimate());
        }
    }
    let name = |rung| format!("{rung} {keys:?} at an error of {}", empty.standard_error());
    ladder
        .iter()
        .zip(estimates)
        .map(|(&rung, both)| both.map(|e| Trials::new(name(rung), rung as f64, e)))
        .collect()
}

#[test]
fn the_error_is_as_stated_at_every_range() {
    for (registers, keys) in [16, 256, 1024].into_iter().flat_map(|len| Keys::ALL.map(|keys| (len, keys))) {
        let empty = with_registers(registers);
        let (sigma, exact) = (empty.standard_error(), u64::from(registers) * 7 / 16);
        let ladder =
            [1, exact, exact + 1, exact + 2, exact + 5, 2 * exact, 8 * exact, 40 * exact, 300 * exact];
        for (rung, [running, registers]) in ladder.into_iter().zip(climb(&empty, keys, &ladder)) {
            if rung <= exact {
                assert_eq!((running.rmse(), registers.rmse()), (0.0, 0.0));
            } else if rung < 300 * exact {
                running.assert_error_at_most(RUNNING * sigma);
                registers.assert_error_at_most(sigma);
            } else {
                running.assert_error_is(RUNNING * sigma);
                registers.assert_error_is(sigma);
            }
        }
    }
}

/// One ladder can hide a coverage of 98%. Many independent ones cannot.
#[test]
fn bounds_hold_99_times_in_100() {
    for (registers, len) in [(16, 9), (16, 30), (16, 1_000), (64, 40), (64, 3_000)] {
        let (empty, trials) = (with_registers(registers), 20 * SEEDS);
        let count = |seed| of(&empty.clone().with_hashing(Hashing::with_seed(seed)), 0..len);
        let counts: Vec<_> = (0..trials).map(count).collect();
        for estimate in [Distinct::estimate, Distinct::register_estimate] {
            let misses = Trials::new("", len as f64, counts.iter().map(estimate)).misses();
            assert_rate_at_most(&format!("{len} keys in {registers} registers"), misses, trials, 0.01);
        }
    }
}

#[test]
fn bounds_hold_when_folded_from_the_start() {
    let ladder = [1, 2, 3, 10, 30, 100, 300, 1_000];
    for empty in [16, 1024].map(|registers| folded(&with_registers(registers))) {
        assert_eq!((empty.estimate().upper, empty.register_estimate().upper), (0.0, 0.0));
        climb(&empty, Keys::Counters, &ladder).iter().flatten().for_each(Trials::assert_bounds_hold);
    }
}

#[test]
fn bounds_hold_when_folded_late() {
    let empty = with_registers(64).with_memory(64 << 10);
    let ladder = [7_168, 7_169, 7_175, 7_200, 7_300, 8_000, 30_000];
    let rungs = climb(&empty, Keys::Counters, &ladder);
    assert_eq!(rungs[0][1].rmse(), 0.0);
    rungs.iter().flatten().for_each(|trials| trials.assert_error_at_most(empty.standard_error()));
    assert!(of(&empty, 0..7_175).estimate().lower >= 7_168.0);
}

#[test]
fn bounds_hold_when_the_budget_shrinks_midway() {
    let counts = hashings().map(|hashing| {
        let mut count = of(&Distinct::new().with_hashing(hashing), 0..3_000).with_memory(300);
        assert_eq!(count.memory(), 256);
        count.add_hashes(&Keys::Counters.hashes(&hashing, 0..9_000));
        count
    });
    let counts: Vec<_> = counts.collect();
    let sigma = with_registers(64).standard_error();
    assert_eq!(counts[0].standard_error(), sigma);
    Trials::new("running", 9e3, counts.iter().map(Distinct::estimate)).assert_error_at_most(sigma);
    Trials::new("registers", 9e3, counts.iter().map(Distinct::register_estimate)).assert_error_is(sigma);
}

/// A trillion keys would take too long, so this draws the time at which each value of each register
/// is first seen, and adds a hash with just that effect.
#[test]
fn the_error_holds_far_beyond_32_bits() {
    let (empty, len) = (folded(&with_registers(64)), 1e12);
    let counts = (0..SEEDS).map(|seed| {
        let (mut rng, mut arrivals) = (Rng::with_seed(seed), Vec::new());
        for (slot, level) in (0..64 * 4u64).flat_map(|slot| (0..=40).map(move |level| (slot, level))) {
            let wait = 256.0 * 2f64.powi(40.min(level + 1));
            let time = -wait * (1.0 - rng.f64()).ln();
            if time <= len {
                arrivals.push((time, (slot << 40) | ((1 << level) % (1 << 40))));
            }
        }
        // Waits of under one key mean little, but neither do the first few keys among so many.
        arrivals.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut count = empty.clone();
        arrivals.iter().for_each(|&(_, hash)| count.add_hash(hash));
        count
    });
    let (counts, sigma) = (counts.collect::<Vec<_>>(), empty.standard_error());
    Trials::new("running", len, counts.iter().map(Distinct::estimate)).assert_error_is(RUNNING * sigma);
    Trials::new("registers", len, counts.iter().map(Distinct::register_estimate)).assert_error_is(sigma);
}

#[test]
fn a_saved_sketch_is_small_for_its_error() {
    let (empty, len) = (Distinct::with_error(0.02).unwrap(), 100_000);
    let (mut most, mut estimates) = (0, Vec::new());
    for hashing in hashings() {
        let mut count = empty.clone().with_hashing(hashing);
        count.add_hashes(&Keys::Counters.hashes(&hashing, 0..len));
        most = most.max(count.to_bytes().len());
        estimates.push(count.register_estimate());
    }
    let error = Trials::new("", len as f64, estimates).rmse();
    assert!(error <= 0.02 && most < 1_500, "{error} in {most} bytes");
    assert!(8.0 * most as f64 * error * error <= 2.6, "{error} in {most} bytes");
}

#[test]
fn every_pairing_merges_into_the_count_of_the_whole() {
    let shapes = [64, 1024].map(with_registers);
    let kinds = || shapes.iter().flat_map(|empty| [0, 10, 200, 20_000].map(|len| (empty, len)));
    for ((left, a), (right, b)) in kinds().flat_map(|a| kinds().map(move |b| (a, b))) {
        for shared in [0, a.min(b) / 2, a.min(b)] {
            let (ours, theirs) = (of(left, 0..a), of(right, a - shared..a - shared + b));
            let mut merged = ours.clone();
            merged.merge(&theirs).unwrap();

            let len = a + b - shared;
            let coarser = if left.standard_error() > right.standard_error() { left } else { right };
            assert_eq!(registers(&merged), registers(&of(coarser, 0..len)), "{a} and {b} sharing {shared}");
            let exact = theirs.is_exact() && of(left, 0..len).is_exact();
            assert_eq!(merged.exact_len(), exact.then_some(len as usize));
            if ours.to_bytes() == theirs.to_bytes() {
                assert_eq!(merged.to_bytes(), ours.to_bytes(), "a copy changes nothing");
            } else {
                assert_eq!(merged.estimate(), merged.register_estimate());
            }
        }
    }
}

/// Builds one count of `keys` through random splits, merges, folds and saves.
fn assemble(rng: &mut Rng, keys: &[u32]) -> Distinct {
    let mut count = with_registers(64).with_memory(256 << rng.u32(..8));
    match rng.u8(..5) {
        0 | 1 => {
            let (left, right) = keys.split_at(rng.usize(..=keys.len()));
            count = assemble(rng, left);
            count.merge(&assemble(rng, right)).unwrap();
        }
        2 => keys.iter().for_each(|key| count.add(key.to_string())),
        _ => count.add_many(keys),
    }
    match rng.u8(..8) {
        0 => folded(&count),
        1 | 2 => Distinct::from_bytes(&count.to_bytes()).unwrap(),
        _ => count,
    }
}

#[test]
fn any_history_gives_the_same_registers() {
    for mut rng in (0..SEEDS).map(Rng::with_seed) {
        let (len, range) = (1 << rng.u32(..13), 1 << rng.u32(..16));
        let keys: Vec<_> = (0..len).map(|_| rng.u32(..range)).collect();
        let (count, set) = (assemble(&mut rng, &keys), BTreeSet::from_iter(&keys));
        let mut plain = folded(&with_registers(64));
        set.iter().for_each(|key| plain.add(key));
        assert_eq!(registers(&count), registers(&plain));
        assert!(count.exact_len().is_none_or(|len| len == set.len()));
    }
}

#[test]
fn batches_single_calls_and_a_save_midway_agree() {
    for len in [0, 100, 448, 449, 5_000, 200_000] {
        let mut count = Distinct::new();
        (0..len / 2).for_each(|key| count.add(key));
        let mut loaded = Distinct::from_bytes(&count.to_bytes()).unwrap();
        assert_eq!((loaded.estimate(), loaded.exact_len()), (count.estimate(), count.exact_len()));
        (0..len).for_each(|key| loaded.add(key));
        assert_eq!(loaded.to_bytes(), of(&Distinct::new(), 0..len).to_bytes());
    }
}

#[test]
fn it_keeps_to_its_budget() {
    for budget in [0, 64, 100, 1_000, 4_096, 50_000] {
        let mut count = Distinct::new().with_memory(budget);
        assert!(count.memory() <= 64);
        for key in 0..10_000 {
            count.add(key);
            assert!(count.memory() <= budget.max(64));
        }
        assert!(!count.is_exact() && count.standard_error() < 0.087);
    }
    let large = of(&Distinct::new().with_memory(1 << 20), 0..100_000);
    assert_eq!(Distinct::from_bytes(&large.to_bytes()).unwrap().exact_len(), Some(100_000));
    assert_eq!(large.with_memory(4_096).estimate().lower, 100_000.0);
    let restored = Distinct::new().with_memory(0).with_memory(4_096);
    assert_eq!(restored.standard_error(), Distinct::new().standard_error());
}

#[test]
fn it_is_never_called_exact_above_six_million() {
    let mut count = of(&Distinct::new().with_memory(usize::MAX), 0..6_000_000);
    assert_eq!(count.exact_len(), Some(6_000_000));
    count.add("one more");
    let estimate = count.estimate();
    assert!(!estimate.is_exact() && estimate.lower >= 6e6 && estimate.upper > 6e6);
}

#[test]
fn odd_errors_are_refused_and_others_are_met() {
    for error in [0.0, -0.1, 1e-9, 1.0, 7.0, f64::NAN, f64::INFINITY] {
        assert!(matches!(Distinct::with_error(error), Err(Error::Invalid(_))), "{error}");
    }
    for error in [0.00034, 0.0025, 0.01, 0.5, 0.999] {
        assert!(Distinct::with_error(error).unwrap().standard_error() <= error);
    }
}

#[test]
fn counts_that_hash_differently_do_not_merge() {
    let secret = Hashing::default().with_secret(Secret::new(b"a secret").unwrap());
    for hashing in [Hashing::with_seed(1), secret] {
        let (mut ours, theirs) =
            (of(&Distinct::new(), 0..10), of(&Distinct::new().with_hashing(hashing), 0..20));
        assert!(matches!(ours.merge(&theirs), Err(Error::Mismatch(_))));
        assert_eq!((ours.exact_len(), theirs.exact_len()), (Some(10), Some(20)));
    }
}
