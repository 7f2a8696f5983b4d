//! Count-min, the count sketch and the classic top-key summaries, beside a map of counts.

use std::collections::BTreeMap;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{CountMin, CountSketch, CounterGrid, LossyCounting, MisraGries, SpaceSaving};
use tamis::{AnySummary, Hashing};

use crate::stream;

type Record = (Vec<u8>, u64);

/// Runs `$body` with `$kind` as each of the classic top-key summaries.
macro_rules! each_classic {
    ($kind:ident => $body:block) => {
        each_classic!($kind => $body, SpaceSaving, MisraGries, LossyCounting)
    };
    ($kind:ident => $body:block, $($type:ty),*) => {{$({
        type $kind = $type;
        $body
    })*}};
}

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let keys: Vec<_> = (1..300).map(|record| format!("key-{}", 299 / record + record % 3 * record)).collect();
    let (mut counts, mut signed) = (CountMin::new(7, 5).unwrap(), CountSketch::new(7, 5).unwrap());
    let mut plain = counts.clone().plain();
    counts.add_many(&keys);
    plain.add_many(&keys);
    signed.add_many(&keys);
    let mut all: Vec<Box<dyn AnySummary>> = vec![Box::new(counts), Box::new(signed)];
    each_classic!(Kind => {
        let mut summary = Kind::new(9).unwrap();
        summary.add_many(&keys);
        all.push(Box::new(summary));
    });
    let named = all.into_iter().map(|summary| (summary.kind().into(), summary));
    named.chain([("count-min-plain".into(), Box::new(plain) as _)]).collect()
}

/// Uses a summary that was read from altered bytes.
pub fn exercise(summary: &mut dyn AnySummary) {
    let keys = Vec::from_iter(0..100);
    let ordered = |e: Estimate| assert!(e.lower <= e.value && e.value <= e.upper, "{e:?}");
    if let Some(counts) = summary.downcast_mut::<CountMin>() {
        counts.add_many(&keys);
        ordered(counts.estimate(1));
    } else if let Some(signed) = summary.downcast_mut::<CountSketch>() {
        signed.add_many(&keys);
        [signed.estimate(1), signed.self_join(), signed.range(0..9)].into_iter().for_each(ordered);
    }
    each_classic!(Kind => {
        if let Some(summary) = summary.downcast_mut::<Kind>() {
            summary.ranking(3);
            summary.add_many(&keys);
            ordered(summary.estimate(1));
        }
    });
}

/// Weights are all one, or small with zeros among them, or far beyond 2^32.
fn records(rng: &mut Rng) -> (Vec<Record>, BTreeMap<Vec<u8>, u64>) {
    let weights = rng.choice([1..2, 0..4, 0..1 << 36]).unwrap();
    let name = |key| if key == 3 { vec![b'x'; 300] } else { crate::name(key) };
    let records: Vec<_> =
        stream(rng).into_iter().take(1500).map(|key| (name(key), rng.u64(weights.clone()))).collect();
    let mut model = BTreeMap::from([(b"absent".to_vec(), 0)]);
    records.iter().for_each(|(key, weight)| *model.entry(key.clone()).or_default() += weight);
    (records, model)
}

/// One summary of `records`, through random splits, merges in either order, and saves.
fn merged<S: Summary + Clone>(rng: &mut Rng, records: &[Record], blank: &S, feed: Feed<S>) -> S {
    let mut summary = blank.clone();
    if rng.u8(..5) < 2 {
        let mut halves = <[_; 2]>::from(records.split_at(rng.usize(..=records.len())));
        rng.shuffle(&mut halves);
        summary = merged(rng, halves[0], blank, feed);
        summary.merge(&merged(rng, halves[1], blank, feed)).unwrap();
    } else {
        for records in records.chunks(rng.usize(1..2000)) {
            let (keys, weights): (Vec<_>, Vec<_>) =
                records.iter().map(|(key, weight)| (&key[..], weight)).unzip();
            feed(&mut summary, &keys, &weights).unwrap();
            if rng.u8(..4) == 0 {
                summary = S::from_bytes(&summary.to_bytes()).unwrap();
            }
        }
    }
    summary
}

type Feed<S> = fn(&mut S, &[&[u8]], &[u64]) -> tamis::Result<()>;

#[test]
fn the_classics_keep_their_bounds_through_any_merges() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let ((records, model), counters) = (records(rng), rng.usize(1..60));
        let total: u64 = model.values().sum();
        let mut leaders: Vec<_> = model.iter().filter(|(_, count)| **count > 0).collect();
        leaders.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        each_classic!(Kind => {
            let blank = Kind::new(counters).unwrap().with_hashing(Hashing::with_seed(seed));
            let summary = merged(rng, &records, &blank, |to, keys, weights| to.add_many_weighted(keys, weights));
            let (error, items) = (summary.max_error(), summary.items());
            assert!(summary.total() == total && error <= total / (counters as u64 + 1), "seed {seed}");
            assert!(Kind::KIND == LossyCounting::KIND || items.len() < 2 * counters);
            for (key, &count) in &model {
                let (guess, bounds) = (summary.count(key), summary.estimate(key));
                let off = if Kind::KIND == SpaceSaving::KIND { guess - count } else { count - guess };
                assert!(off <= error && (bounds.lower..=bounds.upper).contains(&(count as f64)), "seed {seed}");
                assert!(count <= error || items.iter().any(|item| item.key == *key), "seed {seed}");
            }
            assert!(items.iter().all(|item| (item.lower..=item.upper).contains(&model[&item.key])));
            let ranking = summary.ranking(3);
            let is_listed = |(key, _): &(&Vec<u8>, _)| ranking.items.iter().any(|item| item.key == **key);
            assert!(!ranking.complete || leaders.iter().take(3).all(is_listed), "seed {seed}");
        });
    }
}

#[test]
fn count_min_is_never_low_and_conservative_never_above_plain() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let (records, model) = records(rng);
        let blank = CountMin::new(rng.usize(1..200), rng.usize(1..10)).unwrap();
        let blank = blank.with_hashing(Hashing::with_seed(seed));
        let [conservative, plain] = [blank.clone(), blank.clone().plain()].map(|blank| {
            merged(rng, &records, &blank, |to, keys, weights| to.add_many_weighted(keys, weights))
        });
        assert!(
            model.iter().all(|(key, &count)| (count..=plain.count(key)).contains(&conservative.count(key)))
        );
        let mut whole = blank.plain();
        records.iter().for_each(|(key, weight)| whole.add_weighted(key, *weight).unwrap());
        assert!(whole.to_bytes() == plain.to_bytes(), "seed {seed}");
    }
}

#[test]
fn batches_and_single_keys_give_the_same_bytes() {
    let keys: Vec<_> = (1..3000u64).map(|record| 3000 / record + record % 2 * record).collect();
    macro_rules! check {
        ($blank:expr) => {{
            let [mut single, mut batch, mut weighted] = [(); 3].map(|()| $blank);
            keys.iter().for_each(|key| single.add(key));
            batch.add_many(&keys);
            weighted.add_many_weighted(&keys, &vec![1; keys.len()]).unwrap();
            assert!(single.to_bytes() == batch.to_bytes() && single.to_bytes() == weighted.to_bytes());
        }};
    }
    for depth in 1..10 {
        check!(CountMin::new(37, depth).unwrap());
        check!(CountMin::new(37, depth).unwrap().plain());
        check!(CountSketch::new(37, depth | 1).unwrap());
    }
    each_classic!(Kind => { check!(Kind::new(20).unwrap()) });
}

#[test]
fn weights_scale_cancel_and_never_wrap() {
    let mut counts = CountMin::new(100, 5).unwrap().plain();
    let mut other = CountMin::new(100, 5).unwrap();
    other.add_weighted("a", 1 << 40).unwrap();
    counts.merge_weighted(&other, 3).unwrap();
    assert_eq!((counts.count("a"), counts.total(), counts.is_conservative()), (3 << 40, 3 << 40, true));
    let before = counts.to_bytes();
    assert!(counts.merge_weighted(&other, u64::MAX).is_err() && counts.add_weighted("a", 1 << 62).is_err());
    assert!(counts.add_many_weighted(&["a", "b"], &[1, u64::MAX]).is_err());
    assert!(counts.add_many_weighted(&["a", "b"], &[1]).is_err());
    let error = counts.merge(&CountMin::new(99, 5).unwrap()).unwrap_err();
    assert_eq!(error.to_string(), "their shapes differ (5 rows of 100 and 5 rows of 99)");
    assert!(counts.merge(&other.with_hashing(Hashing::with_seed(1))).is_err());
    assert!(counts.to_bytes() == before);

    let mut signed = CountSketch::new(1000, 5).unwrap();
    signed.add_many_weighted(&["a", "b", "c"], &[-(1 << 60), 0, 7]).unwrap();
    assert_eq!(["a", "b", "c"].map(|key| signed.count(key)), [-(1 << 60), 0, 7]);
    assert_eq!(signed.self_join().value, 2f64.powi(120));
    assert!(signed.add_weighted("a", i64::MIN).is_err());
    signed.subtract(&signed.clone()).unwrap();
    assert!(signed.counters().iter().all(|&counter| counter == 0));
    assert!(signed.join(&CountSketch::new(1000, 3).unwrap()).is_err());

    each_classic!(Kind => {
        let mut summary = Kind::new(4).unwrap();
        summary.add_weighted("a", 1 << 62).unwrap();
        summary.add_weighted("b", 0).unwrap();
        assert!(summary.add_weighted("a", 1).is_err() && summary.merge(&summary.clone()).is_err());
        assert_eq!((summary.count("a"), summary.items().len()), (1 << 62, 1));
    });
}

#[test]
fn empty_sketches_answer_zero_and_bad_sizes_are_errors() {
    let (counts, signed) = (CountMin::within(4000).unwrap(), CountSketch::within(4000).unwrap());
    let join = signed.join(&signed).unwrap();
    let answers = [counts.estimate(1), signed.estimate(1), signed.range(0..9), signed.self_join(), join];
    assert_eq!(answers, [Estimate::exact(0.0); 5]);
    assert_eq!((counts.memory(), signed.memory()), (4000, 4000));
    assert_eq!(CountMin::with_error(0.001, 0.99).unwrap().grid(), CounterGrid::new(2719, 5).unwrap());
    each_classic!(Kind => {
        let empty = Kind::new(1).unwrap();
        assert!(empty.estimate(1) == Estimate::exact(0.0) && empty.ranking(3).complete && Kind::new(0).is_err());
    });
    for bad in [f64::NAN, f64::INFINITY, f64::NEG_INFINITY, -0.1, 0.0, 1.0, 1e-300] {
        assert!(CountMin::with_error(bad, 0.99).is_err() && CountSketch::with_error(bad).is_err(), "{bad}");
        assert!(CountMin::with_error(0.1, 1.0 - bad).is_err() && LossyCounting::with_error(bad).is_err());
    }
    assert!([(0, 1), (1, 0), (1, 65), (usize::MAX, 1)].iter().all(|&(w, d)| CountMin::new(w, d).is_err()));
    assert!(CountSketch::new(8, 4).is_err());
}

#[test]
fn lossy_counting_stays_small_on_a_long_stream() {
    let mut lossy = LossyCounting::with_error(0.01).unwrap();
    lossy.add_many(&Vec::from_iter(0..200_000));
    assert!(lossy.items().len() <= 400 && lossy.memory() < 40_000, "{}", lossy.memory());
}
