use std::f64::consts::PI;

use fastrand::Rng;
use tamis::Hashing;
use tamis::sketch::{LshIndex, MinHash, NearDuplicates, SimHash};

use crate::harness::{Keys, SEEDS, Trials, assert_rate_at_most, assert_rate_is, hashings};
use crate::sampling::assemble;

/// Two sets with `both` tokens in common and `either` in all, each built through random merges.
fn pair(empty: &MinHash, hashing: Hashing, both: usize, either: usize) -> [MinHash; 2] {
    let hashes = Keys::ALL[hashing.seed() as usize % 3].hashes(&hashing, 0..either as u64);
    let (rng, only) = (&mut Rng::with_seed(hashing.seed()), (either - both) / 2);
    let new = || empty.clone().with_hashing(hashing);
    [0..only + both, only..either]
        .map(|ids| assemble(rng, ids, &new, &|set, ids| set.add_hashes(&hashes[ids])))
}

#[test]
fn jaccard_is_unbiased_and_covered_at_every_size() {
    for (empty, is_classic) in
        [(MinHash::with_slots(64).unwrap(), false), (MinHash::classic(64).unwrap(), true)]
    {
        for (both, either) in [(1, 2), (4, 8), (16, 20), (10, 100), (180, 200), (3200, 6400)] {
            let (name, truth) = (format!("{both} of {either}"), both as f64 / either as f64);
            let pairs = Vec::from_iter(hashings().map(|hashing| pair(&empty, hashing, both, either)));
            let trials = Trials::new(&name, truth, pairs.iter().map(|[a, b]| a.jaccard(b).unwrap()));
            let sigma = ((1.0 - truth) / truth / 64.0).sqrt();
            if is_classic || either > 1000 {
                trials.assert_error_is(sigma);
            } else if either > 2 {
                trials.assert_error_at_most(sigma);
            } else {
                // All the error of two tokens comes from the one time in 64 that they share a bin.
                trials.assert_bounds_hold();
            }
            let agree = |(slot, [a, b]): &(usize, &[MinHash; 2])| {
                a.signature()[slot % 64] == b.signature()[slot % 64]
            };
            assert_rate_is(&name, pairs.iter().enumerate().filter(agree).count() as u64, SEEDS, truth);
        }
    }
}

#[test]
fn a_classic_minhash_refuses_a_set_too_large_for_it() {
    let [mut classic, mut bins] = [MinHash::classic(32).unwrap(), MinHash::new()];
    // The lowest hashes of a huge set.
    classic.add_hashes(&[0]);
    bins.add_hashes(&Vec::from_iter((0..128).map(|bin| bin << 57 | 1 << 20)));
    assert!(classic.jaccard(&classic).is_err());
    assert_eq!(bins.jaccard(&bins).unwrap().value, 1.0);
    assert_eq!(tamis::Summary::facts(&bins)[0].1, tamis::Fact::Count(1 << 44));
}

#[test]
fn an_index_has_its_recall_and_the_candidate_rate_of_the_formula() {
    let found = |empty: &MinHash, recall: f64, both: usize, either: usize| {
        let finds = |&hashing: &Hashing| {
            let [a, b] = pair(empty, hashing, both, either);
            let new = || LshIndex::like(&a, 0.8, recall).unwrap();
            let index = assemble(&mut Rng::with_seed(hashing.seed()), 0..1, &new, &|index, ids| {
                ids.for_each(|id| index.add(id as u64, &a).unwrap());
            });
            !index.query(&b).unwrap().is_empty()
        };
        hashings().filter(finds).count() as u64
    };
    let classic = MinHash::classic(128).unwrap();
    for (recall, either) in [(0.99, 5), (0.99, 20), (0.99, 100), (0.9, 20), (0.9, 1000)] {
        for empty in [&MinHash::new(), &classic] {
            assert_rate_at_most(
                "missed",
                SEEDS - found(empty, recall, either / 5 * 4, either),
                SEEDS,
                1.0 - recall,
            );
        }
    }
    let (bands, rows) = LshIndex::like(&classic, 0.8, 0.3).unwrap().bands_and_rows();
    for both in [40, 45] {
        let rate = 1.0 - (1.0 - (both as f64 / 50.0).powi(rows as i32)).powi(bands as i32);
        assert_rate_is("candidates", found(&classic, 0.3, both, 50), SEEDS, rate);
    }
    assert_eq!(found(&MinHash::new(), 0.99, 500, 1000), 0);
}

#[test]
fn a_short_line_at_the_threshold_is_found_99_times_in_100() {
    let misses = |&hashing: &Hashing| {
        let mut seen = NearDuplicates::new(0.8, hashing).unwrap();
        seen.add_many(&["a b c d", "a b c d e"]).unwrap()[1]
    };
    assert_rate_at_most("missed", hashings().filter(misses).count() as u64, SEEDS, 0.01);
}

#[test]
fn angles_are_unbiased_and_covered_for_few_features_and_many() {
    let many = |from: usize| Vec::from_iter((0..200).map(|id| f64::from((from..from + 150).contains(&id))));
    let vectors = [
        (vec![3.0, 1.0], vec![3.0, -1.0]),
        (vec![1.0, 0.0], vec![1.0, 1.0]),
        (vec![1.0, 2.0], vec![-2.0, -1.0]),
    ];
    for (a, b) in vectors.into_iter().chain([(many(0), many(50))]) {
        let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(x, y)| x * y).sum::<f64>();
        let truth = (dot(&a, &b) / (dot(&a, &a) * dot(&b, &b)).sqrt()).acos();
        for bits in [64, 512] {
            let angles = hashings().map(|hashing| {
                let (rng, new) = (&mut Rng::with_seed(hashing.seed()), || {
                    SimHash::with_bits(bits).unwrap().with_hashing(hashing)
                });
                let [a, b] = [&a, &b].map(|weights| {
                    assemble(rng, 0..weights.len(), &new, &|vector, ids| {
                        ids.for_each(|id| vector.add_weighted(id, weights[id]).unwrap());
                    })
                });
                a.angle(&b).unwrap()
            });
            let sigma = ((PI / truth - 1.0) / bits as f64).sqrt();
            Trials::new(format!("{truth} in {bits} bits"), truth, angles).assert_error_is(sigma);
        }
    }
}
