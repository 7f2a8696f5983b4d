//! KLL and the t-digest: what holds for every stream and every toss of the coins.

use fastrand::Rng;
use tamis::AnySummary;
use tamis::prelude::*;
use tamis::sketch::{Kll, TDigest};

use crate::{assemble, stream};

const INFINITY: f64 = f64::INFINITY;

fn kll(size: u16, values: &[f64]) -> Kll {
    let mut sketch = Kll::with_size(size).unwrap().with_random_seed(values.len() as u64);
    sketch.add_many(values).unwrap();
    sketch
}

fn digest(compression: u32, values: &[f64]) -> TDigest {
    let mut digest = TDigest::with_compression(compression).unwrap();
    digest.add_many(values).unwrap();
    digest
}

fn ramp(len: u32) -> Vec<f64> {
    (1..=len).map(f64::from).collect()
}

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let values = Vec::from_iter((0..2000).map(|at| f64::from(at * 37 % 2000) * 0.25 - 1.0));
    let mut names = Kll::with_size(8).unwrap().with_random_seed(0);
    (0..100).for_each(|name| names.add(format!("key-{name}")).unwrap());
    vec![
        ("kll-exact".into(), Box::new(kll(16, &values[..12]))),
        ("kll-sketch".into(), Box::new(kll(16, &values))),
        ("kll-strings".into(), Box::new(names)),
        ("t-digest".into(), Box::new(digest(20, &values))),
    ]
}

/// Uses a summary that was read from altered bytes.
pub fn exercise(summary: &mut dyn AnySummary) {
    let mut found = Vec::new();
    if let Some(sketch) = summary.downcast_mut::<Kll>() {
        let _ = sketch.add_many(&ramp(300));
        found.extend([sketch.quantile(0.3), sketch.rank(&7.0)]);
    } else if let Some(digest) = summary.downcast_mut::<TDigest>() {
        let _ = digest.add_many(&ramp(300));
        found.extend([digest.quantile(0.3), digest.cdf(7.5), digest.trimmed_mean(0.1, 0.9)]);
    }
    assert!(
        found.into_iter().map(Result::unwrap).all(|found| (found.lower..=found.upper).contains(&found.value))
    );
}

#[test]
fn answers_rise_and_keep_their_certain_bounds() {
    let rng = &mut Rng::with_seed(0);
    for _ in 0..300 {
        let scale = rng.choice([1.0, -0.1, 5e-324, 8e304]).unwrap();
        let mut values = Vec::from_iter(stream(rng).into_iter().map(|key| (f64::from(key) - 2048.0) * scale));
        let sketch = assemble(rng, &values, &|rng, values| kll(rng.u16(8..300), values));
        let digest = assemble(rng, &values, &|rng, values| digest(rng.u32(10..300), values));
        assert_eq!([sketch.count(), digest.count()], [values.len() as u64; 2]);
        values.sort_by(f64::total_cmp);
        let mut previous = [-INFINITY; 3];
        for step in 0..=8 {
            let (q, truth) = (step as f64 / 8.0, values[(step * values.len() / 8).max(1) - 1]);
            let rank = (values.partition_point(|&v| v < truth) + values.partition_point(|&v| v <= truth))
                as f64
                / 2.0;
            let found = [sketch.quantile(q), digest.quantile(q), digest.rank(truth)].map(Result::unwrap);
            assert!(found[0].value == truth || !found[0].is_exact());
            assert!((found[1].lower..=found[1].upper).contains(&truth), "{:?} {truth}", found[1]);
            assert!((found[2].lower..=found[2].upper).contains(&rank), "{:?} {rank}", found[2]);
            assert!(step % 8 != 0 || found[0].is_exact() && found[1].is_exact());
            assert!(found.iter().zip(previous).all(|(found, previous)| found.value >= previous));
            previous = found.map(|found| found.value);
        }
    }
}

#[test]
fn odd_values_get_an_answer_or_an_error() {
    let (mut sketch, mut digest) = (kll(200, &[]), digest(100, &[]));
    assert!(sketch.quantile(0.5).is_err() && sketch.rank(&0.0).is_err() && sketch.add(f64::NAN).is_err());
    assert!(
        digest.quantile(0.5).is_err() && digest.cdf(0.0).is_err() && digest.trimmed_mean(0.0, 1.0).is_err()
    );
    assert!(sketch.add_many(&[1.0, -f64::NAN]).is_err());
    for odd in [f64::NAN, INFINITY, -INFINITY] {
        assert!(digest.add(odd).or(digest.add_many(&[1.0, odd])).or(digest.add_weighted(odd, 2)).is_err());
    }
    digest.add_weighted(9.0, 0).unwrap();
    assert_eq!((sketch.count(), digest.count(), digest.max()), (0, 0, None));

    sketch.add_many(&[INFINITY, -0.0, -INFINITY, 0.0]).unwrap();
    assert_eq!(
        [0.0, 0.5, 1.0].map(|q| sketch.quantile(q).unwrap()),
        [-INFINITY, 0.0, INFINITY].map(Estimate::exact)
    );
    assert_eq!(sketch.rank(&-0.0).unwrap(), Estimate::exact(0.75));
    assert!(
        [f64::NAN, -0.1, 1.1].iter().all(|&q| sketch.quantile(q).is_err()) && sketch.rank(&f64::NAN).is_err()
    );
    assert!(
        <Kll>::with_size(7).is_err()
            && <Kll>::with_error(0.0).is_err()
            && TDigest::with_compression(0).is_err()
    );
}

#[test]
fn counts_pass_two_to_the_32_and_never_wrap() {
    let (mut sketch, mut digest) = (kll(200, &ramp(1024)), digest(100, &ramp(1024)));
    while sketch.merge(&sketch.clone()).is_ok() {}
    while digest.merge(&digest.clone()).is_ok() {}
    assert_eq!((sketch.count(), digest.count()), (1 << 60, 1 << 63));
    assert!(sketch.add(1.0).is_err() && digest.add(1.0).is_err());
    let median = <Kll>::from_bytes(&sketch.to_bytes()).unwrap().quantile(0.5).unwrap();
    assert!((median.lower..=median.upper).contains(&512.0), "{median:?}");
    assert!(
        (TDigest::from_bytes(&digest.to_bytes()).unwrap().quantile(0.5).unwrap().value - 512.0).abs() < 10.0
    );
}

#[test]
fn a_small_digest_is_exact() {
    let mut digest = digest(100, &[40.0, 10.0, 20.0, 20.0]);
    digest.add_weighted(30.0, 6).unwrap();
    let found =
        [digest.by_rank(2), digest.quantile(0.31), digest.rank(20.0), digest.cdf(35.0), digest.cdf(INFINITY)];
    assert_eq!(found.map(Result::unwrap), [20.0, 30.0, 2.0, 0.9, 1.0].map(Estimate::exact));
    assert_eq!(digest.trimmed_mean(0.1, 0.9).unwrap(), Estimate::exact(27.5));
    assert!(
        digest.by_rank(10).is_err()
            && digest.trimmed_mean(0.5, 0.5).is_err()
            && digest.cdf(f64::NAN).is_err()
    );
    digest.reset();
    assert_eq!((digest.count(), digest.min(), digest.compression()), (0, None, 100));
}

#[test]
fn a_digest_is_small_and_close_on_smooth_data() {
    let mut values = ramp(200_000);
    Rng::with_seed(0).shuffle(&mut values);
    let digest = digest(100, &values);
    assert!(digest.to_bytes().len() < 2000, "{:?}", digest.facts());
    for q in [0.0001, 0.01, 0.3, 0.5, 0.9, 0.999] {
        let (found, share) = (digest.quantile(q).unwrap().value / 2e5, digest.cdf(q * 2e5).unwrap().value);
        assert!((found - q).abs().max((share - q).abs()) < 0.03 * q.min(1.0 - q), "{q}: {found} {share}");
    }
    assert!((digest.trimmed_mean(0.2, 0.6).unwrap().value / 80_000.0 - 1.0).abs() < 0.01);
}
