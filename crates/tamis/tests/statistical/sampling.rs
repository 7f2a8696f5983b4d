use std::collections::BTreeMap;
use std::ops::Range;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{ByWeight, Coreset, PrioritySample, Reservoir, Sample, WeightedReservoir};

use crate::harness::{SEEDS, Trials, assert_rate_is};

/// One summary of `ids`: from one stream, or through random splits, merges in either order and saves.
pub fn assemble<S: Summary>(
    rng: &mut Rng,
    ids: Range<usize>,
    new: &impl Fn() -> S,
    add: &impl Fn(&mut S, Range<usize>),
) -> S {
    let (cut, mut summary) = (rng.usize(ids.start..=ids.end), new());
    let mut parts = [ids.start..cut, cut..ids.end];
    rng.shuffle(&mut parts);
    let [first, second] = parts;
    match rng.u8(..7) {
        0..4 => add(&mut summary, ids),
        4 => {
            summary = S::from_bytes(&assemble(rng, first, new, add).to_bytes()).unwrap();
            add(&mut summary, second);
        }
        _ => {
            summary = assemble(rng, first, new, add);
            summary.merge(&assemble(rng, second, new, add)).unwrap();
        }
    }
    summary
}

fn id(item: &[u8]) -> usize {
    str::from_utf8(item).unwrap().parse().unwrap()
}

/// Every shard has the same seed, which is the harder case.
fn uniform(seed: u64, size: usize, len: usize) -> Reservoir {
    let new = || Reservoir::new(size).unwrap().with_seed(seed);
    assemble(&mut Rng::with_seed(seed), 0..len, &new, &|sample, ids| {
        sample.add_many(&Vec::from_iter(ids)).unwrap()
    })
}

fn weighted<D: ByWeight>(seed: u64, empty: &Sample<D>, weights: &[f64]) -> Sample<D> {
    assemble(
        &mut Rng::with_seed(seed),
        0..weights.len(),
        &|| empty.clone().with_seed(seed),
        &|sample, ids| {
            sample.add_each(&weights[ids.clone()], |index| ids.start + index).unwrap();
        },
    )
}

#[test]
fn every_subset_of_a_tiny_stream_is_equally_likely() {
    let (mut counts, trials) = (BTreeMap::new(), 28_000);
    for seed in 0..trials {
        let subset: u32 = uniform(seed, 2, 8).items().iter().map(|item| 1 << id(item.item)).sum();
        *counts.entry(subset).or_insert(0.0) += 1.0;
    }
    let chi_square: f64 = counts.values().map(|count: &f64| (count - 1000.0).powi(2) / 1000.0).sum();
    // The 99.9th percentile for 27 degrees of freedom.
    assert!(counts.len() == 28 && chi_square < 55.5, "{chi_square}");
}

#[test]
fn counts_from_a_uniform_sample_have_the_binomial_error() {
    let samples = Vec::from_iter((0..SEEDS).map(|seed| uniform(seed, 50, 20_000)));
    for first in [400, 10_000] {
        let (truth, counts) =
            (first as f64, samples.iter().map(|sample| sample.count(|item| id(item) < first)));
        Trials::new("count", truth, counts).assert_error_is(((20_000.0 / truth - 1.0) / 50.0).sqrt());
    }
}

#[test]
fn successive_draws_follow_the_weights() {
    let (weights, trials) = ([1.0, 5.0, 0.0, 2.0, 1.0, 3.0, 2.0, 4.0, 2.0], 20_000);
    let (empty, mut pairs) = (WeightedReservoir::new(2).unwrap(), [[0; 9]; 9]);
    for seed in 0..trials {
        let sample = weighted(seed, &empty, &weights);
        pairs[id(sample.draws()[0].item)][id(sample.draws()[1].item)] += 1;
    }
    for (a, b) in (0..81).map(|pair| (pair / 9, pair % 9)).filter(|(a, b)| a != b) {
        assert_rate_is("pair", pairs[a][b], trials, weights[a] / 20.0 * weights[b] / (20.0 - weights[a]));
    }
}

fn check_sums<D: ByWeight>(empty: Sample<D>) {
    let rng = &mut Rng::with_seed(0);
    for (tail, len) in [(0.0, 2000), (1.0, 2000), (2.0, 2000), (1.0, 50)] {
        let weights = Vec::from_iter((0..len).map(|_| (1.0 - rng.f64()).powf(-tail)));
        let samples = Vec::from_iter((0..SEEDS).map(|seed| weighted(seed, &empty, &weights)));
        let total: f64 = weights.iter().sum();
        for step in [1, 3, 40] {
            let truth: f64 = weights.iter().step_by(step).sum();
            let sums = samples.iter().map(|sample| sample.sum(|item| id(item).is_multiple_of(step)));
            let trials = Trials::new(format!("tail {tail}, 1 in {step} of {len}"), truth, sums);
            let sigma = (total / truth / (empty.size() - 1) as f64).sqrt();
            // A subset that is seldom drawn has too skewed an error for the test of its spread.
            if sigma < 1.0 { trials.assert_error_at_most(sigma) } else { trials.assert_bounds_hold() }
        }
    }
}

#[test]
fn subset_sums_are_unbiased_and_covered_under_heavy_tails() {
    check_sums(PrioritySample::new(32).unwrap());
    check_sums(WeightedReservoir::new(32).unwrap());
}

#[test]
fn a_coreset_keeps_a_tiny_distant_cluster_and_its_costs_are_covered() {
    let rng = &mut Rng::with_seed(0);
    let point = |id: usize| {
        let middle = if id % 1000 == 500 { 500.0 } else { (id % 2 * 10) as f64 };
        [middle + (1.0 - rng.f64()).ln(), rng.f64()]
    };
    let points = Vec::from_iter((0..3000).map(point));
    let mut all = Coreset::new(2, 3, points.len()).unwrap().with_seed(0);
    all.add_many(points.as_flattened()).unwrap();
    let coresets = Vec::from_iter((0..SEEDS).map(|seed| {
        let new = || Coreset::new(2, 3, 150).unwrap().with_seed(seed);
        assemble(rng, 0..points.len(), &new, &|coreset, ids| {
            coreset.add_many(points[ids].as_flattened()).unwrap()
        })
    }));
    let best = all.centres();
    for centres in
        [best.clone(), vec![vec![3.0, 3.0]], vec![vec![-4.0, 0.0], vec![7.0, 1.0], vec![499.0, 0.0]]]
    {
        let costs = coresets.iter().map(|coreset| coreset.cost(&centres).unwrap());
        let trials = Trials::new(format!("{centres:?}"), all.cost(&centres).unwrap().value, costs);
        assert!(trials.rmse() < 0.1, "{}", trials.rmse());
        trials.assert_error_at_most(trials.rmse());
    }
    let cost = |centres: &[Vec<f64>]| all.cost(centres).unwrap().value;
    assert!(coresets[..50].iter().all(|coreset| cost(&coreset.centres()) < 1.1 * cost(&best)));
}
