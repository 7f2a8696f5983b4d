use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{Quantiles, Ranks};

use crate::{assemble, budget};

fn values(rng: &mut Rng) -> Vec<f64> {
    const EDGES: [f64; 9] =
        [0.0, -0.0, 5e-324, -5e-324, f64::MAX, f64::MIN, f64::INFINITY, f64::NEG_INFINITY, 1.0];
    let (len, shape) = (rng.usize(1..=1 << rng.clone().u32(..13)), rng.u8(..5));
    let mut draw = || match shape {
        0 => f64::from(rng.i32(-5..200)),
        1 => (rng.f64() * 20.0).exp(),
        2 => 1.0 + f64::from(rng.u8(..)) / 64.0 - f64::EPSILON * f64::from(rng.u8(..2)),
        3 if rng.bool() => EDGES[rng.usize(..EDGES.len())],
        _ => Some(f64::from_bits(rng.u64(..))).filter(|value| !value.is_nan()).unwrap_or(0.0),
    };
    (0..len).map(|_| draw()).collect()
}

fn build(memory: usize, values: &[f64]) -> Quantiles {
    let mut quantiles = Quantiles::new().with_memory(memory);
    let (singles, batch) = values.split_at(values.len() / 4);
    singles.iter().for_each(|&value| quantiles.add(value).unwrap());
    quantiles.add_many(batch).unwrap();
    quantiles
}

fn check(ranks: &Ranks, mut values: Vec<f64>, seed: u64) {
    values.sort_by(f64::total_cmp);
    let mut previous = f64::NEG_INFINITY;
    for rank in (1..=values.len()).step_by(values.len() / 100 + 1) {
        let (truth, found) = (values[rank - 1], ranks.quantile(rank as f64 / values.len() as f64).unwrap());
        assert!(found.lower <= truth && truth <= found.upper, "seed {seed}: {truth} in {found:?}");
        assert!(found.lower <= found.value && found.value <= found.upper, "seed {seed}: {found:?}");
        assert!(previous <= found.value && found.value <= values[values.len() - 1], "seed {seed}");
        assert!(!found.is_exact() || found.value == truth, "seed {seed}");
        previous = found.value;
    }
}

#[test]
fn bounds_hold_through_merges_saves_and_squeezes() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let values = values(rng);
        let quantiles = assemble(rng, &values, &|rng, part| build(budget(rng), part));
        assert_eq!(quantiles.count(), values.len() as u64);
        check(&quantiles.ranks(), values.clone(), seed);
        check(&values.chunks(700).map(|part| build(budget(rng), part).ranks()).collect(), values, seed);
    }
}

#[test]
fn the_sketch_keeps_its_stated_error_at_every_rank() {
    let rng = &mut Rng::with_seed(1);
    let mut values: Vec<_> =
        (0..50_000).map(|_| (rng.f64() * 40.0 - 20.0).exp() * if rng.bool() { 1.0 } else { -1.0 }).collect();
    let quantiles = build(Quantiles::DEFAULT_MEMORY, &values);
    assert_eq!(quantiles.relative_error(), 1.0 / 129.0);
    values.sort_by(f64::total_cmp);
    let ranks = quantiles.ranks();
    for (before, truth) in values.iter().enumerate() {
        let found = ranks.quantile((before + 1) as f64 / 50_000.0).unwrap();
        assert!((found.value / truth - 1.0).abs() <= 1.0 / 129.0 + 1e-15);
        assert!((found.upper / found.lower - 1.0).abs() < 0.02);
    }
}

#[test]
fn ranks_are_nearest_ranks_of_the_decimal_that_was_typed() {
    let hundred = build(1 << 20, &(1..=100).map(f64::from).collect::<Vec<_>>());
    for percent in 0..=100 {
        let q = format!("{}.{:02}", percent / 100, percent % 100).parse().unwrap();
        assert_eq!(hundred.quantile(q).unwrap(), Estimate::exact(f64::from(percent.max(1))));
    }
    assert_eq!(hundred.quantile(0.501).unwrap().value, 51.0);
}

#[test]
fn nan_and_impossible_questions_are_refused() {
    let mut quantiles = Quantiles::new();
    assert!(quantiles.add_many(&[1.0, f64::NAN]).is_err() && quantiles.quantile(0.5).is_err());
    quantiles.add(2.0).unwrap();
    assert_eq!((quantiles.count(), quantiles.quantile(0.0).unwrap().value), (1, 2.0));
    assert!([-0.1, 1.1, f64::NAN].iter().all(|&q| quantiles.quantile(q).is_err()));
}

#[test]
fn rounded_integers_are_not_exact_after_a_save_and_a_merge() {
    let mut rounded = build(1024, &[1.0, 2f64.powi(53)]);
    rounded.mark_rounded();
    let mut all = Quantiles::new();
    all.merge(&Quantiles::from_bytes(&rounded.to_bytes()).unwrap()).unwrap();
    assert!(all.quantile(0.0).unwrap().is_exact() && all.quantile(1.0).unwrap().upper > 2f64.powi(53));
}
