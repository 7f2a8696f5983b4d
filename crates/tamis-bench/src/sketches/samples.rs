//! How fast samples take items, and how well a coreset keeps costs. `python_peers.py` times VarOpt.

use anyhow::Result;
use tamis::sketch::{Coreset, PrioritySample, Reservoir, WeightedReservoir};

use super::similarity::{hash_only, race};
use super::{BATCH, STREAM};
use crate::keys::{BenchKey, latency};
use crate::measure::{Plan, Samples, percent, print_table};

const SIZE: usize = 1000;
const DIMENSIONS: usize = 8;
const K: usize = 10;
const POINTS: usize = 500_000;

pub fn run(plan: &Plan) -> Result<()> {
    speed::<u64>(plan)?;
    speed::<String>(plan)?;
    distortion(plan)
}

fn speed<T: BenchKey>(plan: &Plan) -> Result<()> {
    let title = format!("Samples of {SIZE}, 10M {}, ns per item", T::NAME);
    if !plan.includes(&title) {
        return Ok(());
    }
    let (items, mut random) = (Vec::from_iter((0..STREAM).map(T::numbered)), fastrand::Rng::with_seed(1));
    let weights = Vec::from_iter((0..STREAM).map(|_| latency(&mut random)));
    let batches = || items.chunks(BATCH).zip(weights.chunks(BATCH));
    let (priority, successive) = (PrioritySample::new(SIZE)?, WeightedReservoir::new(SIZE)?);
    let uniform = Reservoir::new(SIZE)?;
    macro_rules! fill {
        ($empty:ident, |$sample:ident, $batch:pat_param| $add:expr) => {
            &mut |_| {
                let mut $sample = $empty.clone();
                batches().try_for_each(|$batch| $add).expect("the weights are in range");
            }
        };
    }
    race(
        plan,
        &title,
        &items,
        &[items.len()],
        &mut [
            ("limit: hash only", &mut hash_only),
            ("Reservoir", fill!(uniform, |sample, (items, _)| sample.add_many(items))),
            ("PrioritySample", fill!(priority, |sample, (items, weights)| sample.add_many(items, weights))),
            (
                "WeightedReservoir",
                fill!(successive, |sample, (items, weights)| sample.add_many(items, weights)),
            ),
        ],
    );
    Ok(())
}

/// A set of points as it is, in a coreset too large to reduce it.
fn whole<'a>(points: impl Iterator<Item = &'a [f64; DIMENSIONS]>, weight: f64) -> Result<Coreset> {
    let mut all = Coreset::new(DIMENSIONS, K, POINTS)?.with_seed(0);
    points.into_iter().try_for_each(|point| all.add_weighted(point, weight))?;
    Ok(all)
}

fn distortion(plan: &Plan) -> Result<()> {
    let title = format!("Coreset, {POINTS} points in {DIMENSIONS} dimensions, k = {K}");
    if !plan.includes(&title) {
        return Ok(());
    }
    // Nine clusters, and a distant one of ten points.
    let mut random = fastrand::Rng::with_seed(1);
    let middles: [[f64; DIMENSIONS]; K] = std::array::from_fn(|cluster| {
        std::array::from_fn(|_| random.f64() * if cluster == 0 { 2000.0 } else { 20.0 })
    });
    let points = Vec::from_iter((0..POINTS).map(|id| {
        let cluster = if id % (POINTS / 10) == 0 { 0 } else { random.usize(1..K) };
        middles[cluster].map(|middle| middle + (0..12).map(|_| random.f64()).sum::<f64>() - 6.0)
    }));
    let (all, mut times) = (whole(points.iter(), 1.0)?, [(); 3].map(|()| Samples::default()));
    let best = times[2].time(POINTS, || all.centres());
    let least = all.cost(&best)?.value;
    let mut errors = [[0f64; 2]; 3];
    let mut held = POINTS;
    for seed in 0..plan.rounds {
        let mut coreset = Coreset::new(DIMENSIONS, K, 200 * K)?.with_seed(seed.into());
        let fitted =
            times[0].time(POINTS, || coreset.add_many(points.as_flattened()).map(|()| coreset.centres()))?;
        held = coreset.points().len();
        let picked = (0..held).map(|_| &points[random.usize(..POINTS)]);
        let uniform = whole(picked, POINTS as f64 / held as f64)?;
        let guessed = times[1].time(POINTS, || uniform.centres());
        let any = Vec::from_iter((0..K).map(|_| points[random.usize(..POINTS)].to_vec()));
        for ((sample, own), [distortion, excess]) in
            [(coreset, fitted), (uniform, guessed)].iter().zip(&mut errors)
        {
            for centres in [own, &best, &any] {
                let ratio = sample.cost(centres)?.value / all.cost(centres)?.value;
                *distortion = distortion.max(ratio.max(ratio.recip()) - 1.0);
            }
            *excess = excess.max(all.cost(own)?.value / least - 1.0);
        }
    }
    let names = [("Coreset", held), ("uniform sample", held), ("all points", POINTS)];
    let rows = names.iter().zip(&times).zip(errors).map(|(((name, held), time), [distortion, excess])| {
        vec![name.to_string(), held.to_string(), time.beside(&times[0]), percent(distortion), percent(excess)]
    });
    print_table(
        &title,
        &["", "points", "ns per point, with k-means", "worst distortion", "worst excess cost"],
        rows,
    );
    Ok(())
}
