//! HyperLogLog, theta sketches, and the counts of Apache DataSketches.

use std::ops::Range;

use fastrand::Rng;
use tamis::Hashing;
use tamis::prelude::*;
use tamis::sketch::{HyperLogLog, Theta, datasketches};

use crate::harness::{Keys, SEEDS, Trials, hashings};

/// The summary of `items`: in one piece, or from parts that are saved and merged in a random tree.
pub fn merged<S: Summary, T>(rng: &mut Rng, items: &[T], build: &mut impl FnMut(&[T]) -> S) -> S {
    if rng.u8(..5) >= 2 {
        return build(items);
    }
    let (left, right) = items.split_at(rng.usize(..=items.len()));
    let mut parts = [merged(rng, left, build), merged(rng, right, build)];
    rng.shuffle(&mut parts);
    let [mut all, part] = parts;
    all.merge(&S::from_bytes(&part.to_bytes()).unwrap()).unwrap();
    all
}

fn hashes(hashing: &Hashing, ids: Range<u64>) -> Vec<u64> {
    Keys::ALL[hashing.seed() as usize % 3].hashes(hashing, ids)
}

fn hyperloglog(precision: u32, hashes: &[u64]) -> HyperLogLog {
    let mut count = HyperLogLog::with_precision(precision).unwrap();
    count.add_hashes(hashes);
    count
}

fn theta(hashing: Hashing, ids: Range<u64>) -> Theta {
    merged(&mut Rng::with_seed(hashing.seed() ^ ids.end), &hashes(&hashing, ids), &mut |hashes| {
        let mut set = Theta::with_size(128).unwrap();
        set.add_hashes(hashes);
        set
    })
}

#[test]
fn hyperloglog_has_its_error_at_every_count() {
    let rng = &mut Rng::with_seed(0);
    for precision in [4, 6, 10] {
        let sigma = hyperloglog(precision, &[]).standard_error();
        // The original estimator is biased from 2.5 to 5 keys for each register.
        for len in
            [1, 2, 7].into_iter().chain([1, 4, 10, 14, 20, 80].map(|quarters| quarters << (precision - 2)))
        {
            let estimates = hashings().map(|hashing| {
                merged(rng, &hashes(&hashing, 0..len), &mut |hashes| hyperloglog(precision, hashes))
                    .estimate()
            });
            let trials = Trials::new(format!("{len} keys at {precision}"), len as f64, estimates);
            if len == 20 << 10 { trials.assert_error_is(sigma) } else { trials.assert_error_at_most(sigma) }
        }
    }
}

/// Only the smallest hashes of a huge set reach either sketch, so only those are drawn.
#[test]
fn counts_far_beyond_two_to_the_32_hold() {
    let rng = &mut Rng::with_seed(0);
    for len in [2f64.powi(33), 2f64.powi(50)] {
        let mut gap = |keys: f64| (-(1.0 - rng.f64()).ln() / keys * 2f64.powi(64)) as u64;
        let counts = (0..SEEDS).map(|_| {
            let least = (0..256).map(|register| gap(len / 256.0) & !255 | register);
            hyperloglog(8, &Vec::from_iter(least)).estimate()
        });
        Trials::new("hyperloglog", len, counts).assert_error_is(1.04 / 16.0);
        let sets = (0..SEEDS).map(|_| {
            let (mut set, mut hash) = (Theta::with_size(256).unwrap(), 0);
            for _ in 0..300 {
                hash += gap(len);
                set.add_hash(hash);
            }
            set.estimate()
        });
        Trials::new("theta", len, sets).assert_error_is(1.0 / 16.0);
    }
}

#[test]
fn theta_has_its_error_on_both_sides_of_exactness() {
    for len in [128, 129, 140, 224, 225, 5000] {
        let trials =
            Trials::new(format!("{len} keys"), len as f64, hashings().map(|h| theta(h, 0..len).estimate()));
        let sigma = ((len - 128) as f64 / len as f64 / 127.0).sqrt();
        trials.assert_error_at_most(sigma);
    }
}

#[test]
fn set_operations_keep_their_bounds_at_any_overlap() {
    let equal = [0, 20, 200, 1000, 1980, 2000].map(|both| (2000, 2000, both));
    for (a, b, both) in equal.into_iter().chain([(200, 20_000, 100), (2, 20_000, 1), (20_000, 2, 2)]) {
        let found = Vec::from_iter(hashings().map(|hashing| {
            let (ours, theirs) = (theta(hashing, 0..a), theta(hashing, a - both..a - both + b));
            let (either, shared) = (ours.union(&theirs).unwrap(), ours.intersection(&theirs).unwrap());
            let sets =
                [ours.difference(&theirs).unwrap(), either.difference(&shared).unwrap(), either, shared];
            [sets.map(|set| set.estimate()).to_vec(), vec![ours.jaccard(&theirs).unwrap()]].concat()
        }));
        let (a, b, both) = (a as f64, b as f64, both as f64);
        let truths = [a - both, a + b - 2.0 * both, a + b - both, both, both / (a + b - both)];
        for (at, truth) in truths.into_iter().enumerate() {
            let name = format!("figure {at} of {a} and {b} sharing {both}");
            let trials = Trials::new(&name, truth, found.iter().map(|found| found[at]));
            trials.assert_bounds_hold();
        }
    }
}

/// Their hash has no seed to vary, so each trial has keys of its own.
#[test]
fn the_kinds_of_datasketches_keep_their_bounds() {
    let rng = &mut Rng::with_seed(0);
    for len in [5, 100, 3000] {
        let keys = |trial: u64| Vec::from_iter((0..len).map(|id| (trial << 32) as i64 + id));
        let counts = (0..SEEDS).map(|trial| {
            let count = merged(rng, &keys(trial), &mut |keys| {
                let mut count = datasketches::Hll::with_precision(8).unwrap();
                count.add_many(keys.iter().copied());
                count
            });
            count.estimate()
        });
        Trials::new("their HLL", len as f64, counts).assert_bounds_hold();
        let sets = (0..SEEDS).map(|trial| {
            let set = merged(rng, &keys(trial), &mut |keys| {
                let mut set = datasketches::Theta::with_precision(6).unwrap();
                set.add_many(keys.iter().copied());
                set
            });
            set.estimate()
        });
        Trials::new("their theta", len as f64, sets).assert_bounds_hold();
    }
}
