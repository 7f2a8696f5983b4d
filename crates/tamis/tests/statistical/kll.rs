//! The rank error of KLL, with and without its sampler.

use fastrand::Rng;
use tamis::sketch::Kll;

use crate::harness::{SEEDS, Trials};
use crate::sets::merged;

/// Each trial asks for one quantile and one rank. 4k^2 values are where a batch starts to sample.
#[test]
fn ranks_hold_for_any_order_and_any_merges() {
    let rng = &mut Rng::with_seed(0);
    for (size, len, batch) in
        [(8, 3000, 700), (32, 2000, 1), (32, 40_000, 40_000), (200, 201, 50), (200, 6000, 999)]
    {
        let sorted = Vec::from_iter((1..=len).map(f64::from));
        let (mut shuffled, tied) = (sorted.clone(), sorted.iter().map(|value| value % 40.0).collect());
        rng.shuffle(&mut shuffled);
        let reversed = sorted.iter().rev().copied().collect();
        for (order, values) in
            [("sorted", sorted), ("reversed", reversed), ("shuffled", shuffled), ("tied", tied)]
        {
            let (mut truths, q) = (values.clone(), 0.02 + 0.96 * rng.f64());
            truths.sort_by(f64::total_cmp);
            let truth = truths[(q * f64::from(len)).ceil() as usize - 1];
            let share = truths.partition_point(|&value| value <= truth) as f64 / f64::from(len);
            let coins = &mut rng.fork();
            let mut build = |values: &[f64]| {
                let mut sketch = Kll::with_size(size).unwrap().with_random_seed(coins.u64(..));
                for values in values.chunks(batch) {
                    if batch == 1 { sketch.add(values[0]) } else { sketch.add_many(values) }.unwrap();
                }
                sketch
            };
            let sketches = Vec::from_iter((0..SEEDS).map(|_| merged(rng, &values, &mut build)));
            let name = format!("{len} {order} values in {size}");
            let quantiles =
                Trials::new(&name, truth, sketches.iter().map(|sketch| sketch.quantile(q).unwrap()));
            let ranks = Trials::new(&name, share, sketches.iter().map(|sketch| sketch.rank(&truth).unwrap()));
            assert!(quantiles.misses().max(ranks.misses()) <= SEEDS / 100, "{name}");
            // A coin that favoured a side would show here.
            ranks.assert_error_at_most(sketches[0].rank_error() / 2.5758 / share);
        }
    }
}
