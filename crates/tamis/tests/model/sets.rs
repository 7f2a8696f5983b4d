use std::collections::BTreeSet;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{HyperLogLog, Theta, datasketches};
use tamis::{AnySummary, Hashing};

use crate::{assemble, stream};

fn theta(size: usize, keys: &[u32]) -> Theta {
    let mut set = Theta::with_size(size).unwrap();
    set.add_many(keys);
    set
}

fn hyperloglog(precision: u32, keys: &[u32]) -> HyperLogLog {
    let mut count = HyperLogLog::with_precision(precision).unwrap();
    count.add_many(keys);
    count
}

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let keys = Vec::from_iter(0..2000);
    vec![
        ("hyperloglog".into(), Box::new(hyperloglog(6, &keys))),
        ("theta-exact".into(), Box::new(theta(32, &keys[..12]))),
        ("theta-sketch".into(), Box::new(theta(32, &keys))),
    ]
}

/// Uses a summary that was read from altered bytes.
pub fn exercise(summary: &mut dyn AnySummary, hashes: &[u64]) {
    if let Some(set) = summary.downcast_mut::<Theta>() {
        set.add_hashes(&[hashes, &[0, 1, u64::MAX]].concat());
        let rest = set.difference(&Theta::new()).unwrap();
        for found in [rest.estimate(), set.jaccard(&rest).unwrap()] {
            assert!(found.lower <= found.value && found.value <= found.upper, "{found:?}");
        }
    } else if let Some(count) = summary.downcast_mut::<HyperLogLog>() {
        count.add_hashes(&[hashes, &[0, 1, u64::MAX]].concat());
        assert!(count.estimate().value >= 1.0);
    } else if let Some(count) = summary.downcast_mut::<datasketches::Hll>() {
        count.add_many(0..300i64);
    } else if let Some(set) = summary.downcast_mut::<datasketches::Theta>() {
        set.add_many(0..300i64);
    }
}

#[test]
fn a_theta_sketch_depends_on_the_set_alone() {
    let rng = &mut Rng::with_seed(0);
    for _ in 0..300 {
        let (keys, size) = (stream(rng), rng.usize(16..200));
        let mut parts: Vec<_> =
            keys.chunks(rng.usize(1..=keys.len())).map(|keys| theta(size, keys)).collect();
        rng.shuffle(&mut parts);
        let merged = parts.into_iter().reduce(|all, part| part.union(&all).unwrap()).unwrap();
        let mut single = Theta::with_size(size).unwrap();
        keys.iter().rev().for_each(|key| single.add(key));
        assert!(merged.to_bytes() == single.to_bytes());
        assert_eq!(single.estimate().is_exact(), BTreeSet::from_iter(&keys).len() <= size);

        let squeezed = assemble(rng, &keys, &|_, keys| theta(size, keys));
        assert!(squeezed.with_memory(0).to_bytes() == theta(16, &keys).to_bytes());
    }
}

#[test]
fn small_sets_give_exact_answers() {
    let rng = &mut Rng::with_seed(1);
    for _ in 0..100 {
        let (a, b) = (stream(rng), stream(rng));
        let (ours, theirs) = (theta(8192, &a), theta(8192, &b));
        let (a, b) = (BTreeSet::from_iter(a), BTreeSet::from_iter(b));
        let counts = [a.union(&b).count(), a.intersection(&b).count(), a.difference(&b).count()];
        let found = [ours.union(&theirs), ours.intersection(&theirs), ours.difference(&theirs)];
        assert_eq!(
            found.map(|set| set.unwrap().estimate()),
            counts.map(|count| Estimate::exact(count as f64))
        );
        assert_eq!(ours.jaccard(&theirs).unwrap(), Estimate::exact(counts[1] as f64 / counts[0] as f64));
    }
}

#[test]
fn an_empty_sample_is_not_an_empty_set() {
    let (large, empty) = (theta(16, &Vec::from_iter(0..10_000)), Theta::new());
    let none = large.difference(&large).unwrap().estimate();
    assert!(none.value == 0.0 && none.upper > 0.0 && !none.is_exact());
    for nothing in [large.intersection(&empty), empty.intersection(&large), empty.difference(&large)] {
        assert_eq!(nothing.unwrap().estimate(), Estimate::exact(0.0));
    }
    assert_eq!(empty.jaccard(&empty).unwrap(), Estimate::exact(1.0));
    let other = Theta::new().with_hashing(Hashing::with_seed(1));
    assert!(
        large.union(&other).is_err() && large.difference(&other).is_err() && large.jaccard(&other).is_err()
    );
    assert!(Theta::with_size(0).is_err() && Theta::with_error(f64::NAN).is_err());
}

#[test]
fn a_hyperloglog_depends_on_the_set_alone() {
    let rng = &mut Rng::with_seed(2);
    for _ in 0..200 {
        let keys = stream(rng);
        let merged = assemble(rng, &keys, &|rng, keys| hyperloglog(rng.u32(4..10), keys));
        let mut single = HyperLogLog::with_precision(merged.precision()).unwrap();
        keys.iter().for_each(|key| single.add(key));
        assert!(merged.to_bytes() == single.to_bytes());
    }
    assert_eq!(HyperLogLog::new().estimate(), Estimate::exact(0.0));
    assert!(HyperLogLog::new().merge(&HyperLogLog::new().with_hashing(Hashing::with_seed(1))).is_err());
    assert!(HyperLogLog::with_precision(19).is_err() && HyperLogLog::with_error(f64::NAN).is_err());
}
