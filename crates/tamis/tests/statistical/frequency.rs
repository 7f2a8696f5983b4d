//! Count-min and the count sketch: one query for each seed, on one stream and after merges.

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{CountMin, CountSketch, CounterGrid};

use crate::harness::{Keys, SEEDS, Trials, assert_rate_at_most, assert_rate_is, hashings};

/// Feeds up to six parts of `records`, merges them in a random order, and saves and loads the result.
fn in_parts<S: Summary + Clone, R>(blank: &S, records: &[R], feed: impl Fn(&mut S, &R)) -> S {
    let rng = &mut Rng::with_seed(blank.hashing().seed());
    let mut parts = vec![blank.clone(); rng.usize(1..7)];
    for record in records {
        let part = rng.usize(..parts.len());
        feed(&mut parts[part], record);
    }
    while parts.len() > 1 {
        let (taken, into) = (parts.swap_remove(rng.usize(..parts.len())), rng.usize(..parts.len()));
        parts[into].merge(&taken).unwrap();
    }
    S::from_bytes(&parts[0].to_bytes()).unwrap()
}

#[test]
fn two_keys_meet_in_rows_and_signs_independently() {
    for (keys, width) in Keys::ALL.into_iter().zip([2, 3, 4]) {
        let grid = CounterGrid::new(width, 8).unwrap();
        // How often a pair of keys meets in just these rows, and with the same sign in the first.
        let (mut meetings, mut alike) = ([0; 256], 0);
        for hashing in hashings() {
            for pair in keys.hashes(&hashing, 0..200).chunks(2) {
                let rows = grid.cells(pair[0]).zip(grid.cells(pair[1]));
                meetings[rows.fold(0, |rows, (a, b)| 2 * rows + usize::from(a.0 == b.0))] += 1;
                alike += u64::from(grid.cell(pair[0], 0) == grid.cell(pair[1], 0));
            }
        }
        let (tries, chance) = (100 * SEEDS, 1.0 / width as f64);
        assert_rate_is("signs", alike, tries, chance / 2.0);
        for rows in (1..256usize).filter(|rows| rows.count_ones() <= 5) {
            let met = (0..256).filter(|all| all & rows == rows).map(|all| meetings[all]).sum();
            assert_rate_is(&format!("{keys:?} {rows:b}"), met, tries, chance.powi(rows.count_ones() as i32));
        }
    }
}

#[test]
fn count_min_is_within_its_error_at_its_confidence() {
    // The worst case: each key alone is just enough to put another out of bounds.
    let flat: Vec<_> = (0..36).map(|key| (key, 1 << 33)).collect();
    let skewed: Vec<_> = (0..300).map(|key| (key, 3000 / (key + 1))).collect();
    for (depth, records) in [(1, &flat), (2, &flat), (5, &flat), (1, &skewed), (5, &skewed)] {
        for plain in [false, true] {
            let build = |hashing| {
                let blank = CountMin::new(100, depth).unwrap().with_hashing(hashing);
                let blank = if plain { blank.plain() } else { blank };
                in_parts(&blank, records, |to, &(key, weight)| to.add_weighted(key, weight).unwrap())
            };
            let sketches: Vec<_> = hashings().map(build).collect();
            for (key, truth) in [records[0], records[35], (999, 0)] {
                let name = format!("depth {depth}, plain {plain}, key {key}");
                let trials = Trials::new(&name, truth as f64, sketches.iter().map(|s| s.estimate(key)));
                trials.assert_bounds_hold();
                assert_rate_at_most(&name, trials.misses(), SEEDS, (-(depth as f64)).exp());
            }
        }
    }
}

fn sketches(width: usize, depth: usize, counts: &[i64]) -> Vec<CountSketch> {
    let records: Vec<_> = counts.iter().copied().enumerate().collect();
    let build = |hashing| {
        let blank = CountSketch::new(width, depth).unwrap().with_hashing(hashing);
        in_parts(&blank, &records, |to, &(key, weight)| to.add_weighted(key, weight).unwrap())
    };
    hashings().map(build).collect()
}

fn dot(a: &[i64], b: &[i64]) -> f64 {
    a.iter().zip(b).map(|(&a, &b)| a as f64 * b as f64).sum()
}

#[test]
fn one_row_of_a_count_sketch_is_unbiased_with_the_variance_of_the_theory() {
    let [a, b] = [7, 11].map(|cycle| Vec::from_iter((0..1000).map(|key| key % cycle - 2)));
    let ([ours, theirs], width) = ([&a, &b].map(|counts| sketches(64, 1, counts)), 64.0);
    let squares = |counts: &[i64]| Vec::from_iter(counts.iter().map(|count| count * count));
    let sigma = |a: &[i64], b: &[i64]| {
        let variance = dot(a, a) * dot(b, b) + dot(a, b).powi(2) - 2.0 * dot(&squares(a), &squares(b));
        (variance / width).sqrt() / dot(a, b)
    };
    let check = |name, other: &[i64], estimates: Vec<_>| {
        Trials::new(name, dot(&a, other), estimates).assert_error_is(sigma(&a, other));
    };
    let only = |keys: std::ops::Range<i64>| Vec::from_iter((0..1000).map(|key| keys.contains(&key).into()));
    check("point", &only(6..7), ours.iter().map(|s| s.estimate(6)).collect());
    check("range", &only(100..300), ours.iter().map(|s| s.range(100..300)).collect());
    check("self-join", &a, ours.iter().map(CountSketch::self_join).collect());
    check("join", &b, ours.iter().zip(&theirs).map(|(a, b)| a.join(b).unwrap()).collect());
}

#[test]
fn count_sketch_bounds_hold_on_flat_skewed_and_spiky_counts() {
    let shapes: [fn(i64) -> i64; 3] =
        [|key| key % 5 - 1, |key| (1 << 40) / (key + 1), |key| i64::from(key < 16) * 1000];
    for (shape, (width, depth)) in shapes.into_iter().flat_map(|s| [(s, (256, 5)), (s, (128, 3))]) {
        let [a, b] = [0, 3].map(|shift| Vec::from_iter((shift..200 + shift).map(shape)));
        let [ours, theirs] = [&a, &b].map(|counts| sketches(width, depth, counts));
        let check = |name, truth, estimate: &dyn Fn(&CountSketch, &CountSketch) -> Estimate| {
            Trials::new(name, truth, ours.iter().zip(&theirs).map(|(a, b)| estimate(a, b)))
                .assert_bounds_hold();
        };
        check("point", a[2] as f64, &|a, _| a.estimate(2));
        check("absent", 0.0, &|a, _| a.estimate("absent"));
        check("range", a[10..50].iter().sum::<i64>() as f64, &|a, _| a.range(10..50));
        check("self-join", dot(&a, &a), &|a, _| a.self_join());
        check("join", dot(&a, &b), &|a, b| a.join(b).unwrap());
        check("change", (a[14] - b[14]) as f64, &|a, b| {
            let mut change = a.clone();
            change.subtract(b).unwrap();
            change.estimate(14)
        });
    }
}
