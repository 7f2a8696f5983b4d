use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tamis::sketch::{Goal, PersistentWindow};

use crate::{budget, name, stream};

#[test]
fn bounds_hold_for_records_out_of_order() {
    let mut exact = 0;
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let (len, keys) = (rng.choice([1, 7, 64, 65, 200]).unwrap(), stream(rng));
        let mut window = PersistentWindow::new(len as u32, budget(rng)).unwrap();
        let (mut truth, span, lateness) =
            (BTreeMap::<_, BTreeSet<i64>>::new(), rng.usize(1..600), rng.i64(0..2 * len));
        for (at, &key) in keys.iter().enumerate() {
            let period = (at * span / keys.len()) as i64 - 100 - rng.i64(0..=lateness);
            window.add(name(key), period);
            truth.entry(name(key)).or_default().insert(period);
        }
        let first = truth.values().flatten().max().unwrap() - len + 1;
        truth.values_mut().for_each(|periods| periods.retain(|&period| period >= first));
        let min = rng.u64(1..5);
        let found = window.ranking(Goal::at_least(min)).unwrap();
        for item in &found.items {
            assert!((item.lower..=item.upper).contains(&(truth[&item.key].len() as u64)), "seed {seed}");
            assert!(item.seen.iter().all(|period| truth[&item.key].contains(&period)), "seed {seed}");
        }
        let is_due = |periods: &BTreeSet<i64>| periods.len() as u64 >= min;
        let right = found.items.iter().filter(|item| is_due(&truth[&item.key])).count();
        assert!(
            !found.complete || right == truth.values().filter(|periods| is_due(periods)).count(),
            "seed {seed}"
        );
        exact += u32::from(found.complete);
    }
    assert!((50..290).contains(&exact), "{exact}");
}

#[test]
fn memory_does_not_grow_and_exactness_returns_after_a_burst() {
    let mut window = PersistentWindow::new(10, 64 << 10).unwrap();
    for period in 0..2000 {
        let passing = if (500..520).contains(&period) { 3000 } else { 20 };
        (0..passing).for_each(|key| window.add(period * 10_000 + key, period));
        window.add("beacon", period);
        assert!(window.memory() <= 64 << 10);
        if period == 519 || period == 540 {
            let found = window.ranking(Goal::at_least(2)).unwrap();
            assert_eq!((&found.items[0].key[..], found.items[0].lower), (&b"beacon"[..], 10));
            assert_eq!(found.complete && found.items.len() == 1, period == 540);
        }
    }
}
