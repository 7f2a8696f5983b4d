use std::collections::BTreeMap;

use fastrand::Rng;
use tamis::AnySummary;
use tamis::prelude::*;
use tamis::sketch::{Distinct, ExponentialHistogram, Quantiles, Top, Window};

pub fn samples() -> Vec<(String, Box<dyn AnySummary>)> {
    let (mut window, mut count) =
        (Window::new(Top::new(2), 10, 3).unwrap(), ExponentialHistogram::new(100, 0.2).unwrap());
    [(5, "a"), (25, "b"), (39, "b")].iter().for_each(|(time, key)| window.at(*time).unwrap().add(key));
    (0..66).for_each(|time| count.add(time, 2).unwrap());
    let all: [Box<dyn AnySummary>; 2] = [Box::new(window), Box::new(count)];
    all.map(|summary| (summary.kind().into(), summary)).into()
}

/// Feeds two windows a clock that creeps, steps back and jumps, and hands `check` the summary of both with
/// the values in its span.
fn beside_a_queue<S: Summary + Clone>(blank: S, add: impl Fn(&mut S, u32), check: impl Fn(S, Vec<u32>)) {
    let rng = &mut Rng::with_seed(1);
    for panes in [1, 2, 7, 8, 9, 30, 64, 100] {
        let width = rng.i64(1..4);
        let mut windows = [(); 2].map(|()| Window::new(blank.clone(), width, panes).unwrap());
        let (mut events, mut now) = (Vec::new(), -300);
        for step in 0..1500 {
            now += if rng.u16(..500) == 0 { 400 } else { rng.i64(..).rem_euclid(2) };
            let (time, value) = (now - if rng.u8(..5) == 0 { rng.i64(0..300) } else { 0 }, rng.u32(..60));
            windows[usize::from(step > 1000 && rng.bool())]
                .at(time)
                .into_iter()
                .for_each(|pane| add(pane, value));
            events.push((time, value));
            if step % 13 == 0 {
                let [ours, theirs] = &mut windows;
                let mut both = Window::from_bytes(&theirs.to_bytes()).unwrap();
                let window = if step > 1000 { both.merge(ours).map(|()| &mut both).unwrap() } else { ours };
                let (summary, span) = (window.summary(now).unwrap(), window.span().unwrap());
                assert!(span.contains(&now) && span.end - span.start == width * i64::from(panes));
                check(
                    summary,
                    events.iter().filter(|event| span.contains(&event.0)).map(|event| event.1).collect(),
                );
            }
        }
    }
}

fn counts(values: &[u32]) -> BTreeMap<Vec<u8>, u64> {
    let mut counts = BTreeMap::new();
    values.iter().for_each(|value| *counts.entry(value.to_string().into()).or_default() += 1);
    counts
}

#[test]
fn a_window_answers_for_its_span_alone() {
    beside_a_queue(
        Distinct::new(),
        |pane, key| pane.add(key),
        |all, keys| {
            assert_eq!(all.estimate(), Estimate::exact(counts(&keys).len() as f64));
        },
    );
    beside_a_queue(
        Top::new(60),
        |pane, key| pane.add(key),
        |all, keys| {
            assert_eq!(
                BTreeMap::from_iter(all.items().into_iter().map(|item| (item.key, item.count))),
                counts(&keys)
            );
        },
    );
    beside_a_queue(
        Quantiles::new(),
        |pane, value| pane.add(value.into()).unwrap(),
        |all, mut values| {
            values.sort_unstable();
            let median =
                values.get(values.len().div_ceil(2).wrapping_sub(1)).map(|&median| f64::from(median));
            assert_eq!(all.quantile(0.5).ok().map(|median| median.value), median);
        },
    );
}

#[test]
fn a_window_takes_the_ends_of_time_and_refuses_other_shapes() {
    let window = |width, panes| Window::new(Distinct::new(), width, panes);
    let mut all = window(1, u32::MAX).unwrap();
    for time in [i64::MIN, 0, i64::MAX] {
        all.at(time).unwrap().add(time);
        assert_eq!(all.summary(time).unwrap().estimate().value, 1.0);
    }
    assert!(all.at(0).is_none() && window(0, 1).is_err() && window(1, 0).is_err());
    assert!(
        all.merge(&window(2, 5).unwrap()).is_err() && Window::<Top>::from_bytes(&all.to_bytes()).is_err()
    );
}

#[test]
fn a_histogram_keeps_its_bounds_and_in_order_its_error() {
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let (length, error, in_order) = (rng.i64(1..400), 0.02 + 0.3 * rng.f64(), seed % 2 == 0);
        let mut parts = [(); 2].map(|()| ExponentialHistogram::new(length as u64, error).unwrap());
        let (mut events, mut now) = (Vec::new(), 0);
        for _ in 0..500 {
            now += rng.i64(0..3);
            let (time, count) =
                (now - if in_order { 0 } else { rng.i64(0..20) }, rng.u64(..4) << (33 * (seed % 3 / 2)));
            parts[usize::from(!in_order && rng.bool())].add(time, count).unwrap();
            events.push((time, count));
        }
        let [mut all, other] = parts;
        all.merge(&ExponentialHistogram::from_bytes(&other.to_bytes()).unwrap()).unwrap();
        for now in [now, now + length / 2, now + length] {
            let truth =
                events.iter().filter(|event| event.0 > now - length).map(|event| event.1).sum::<u64>() as f64;
            let count = all.estimate(now);
            assert!(count.lower <= truth && truth <= count.upper, "seed {seed}");
            assert!(!in_order || (count.value - truth).abs() <= error * truth, "seed {seed}");
        }
    }
    let mut full = ExponentialHistogram::new(5, 0.1).unwrap();
    assert!(full.add(0, u64::MAX).is_ok() && full.add(1, 1).is_err() && full.add(5, 1).is_ok());
}
