use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;
use tamis::Hashing;
use tamis::prelude::*;
use tamis::sketch::{Goal, Persistent, PersistentItem, Ranking};

use crate::{assemble, budget, name, stream};

type Record = (Vec<u8>, i64);
type Truth<'a> = BTreeMap<&'a [u8], (BTreeSet<i64>, u64)>;

fn truth(records: &[Record]) -> Truth<'_> {
    let mut truth = Truth::new();
    for (key, period) in records {
        let (periods, count) = truth.entry(key).or_default();
        periods.insert(*period);
        *count += 1;
    }
    truth
}

/// Periods in a narrow or a wide span, near zero or far from it, in order or not, with stray ones.
fn records(rng: &mut Rng) -> Vec<Record> {
    let (start, span) =
        ([-20, 480_000, i64::MIN, 1 << 50][rng.usize(..4)], [3, 30, 64, 65, 700, 5000][rng.usize(..6)]);
    let stray = rng.bool();
    let mut period = || if stray && rng.u16(..500) == 0 { rng.i64(..) } else { start + rng.i64(0..span) };
    let mut records: Vec<_> =
        stream(&mut Rng::with_seed(period() as u64)).into_iter().map(|key| (name(key), period())).collect();
    match rng.u8(..3) {
        0 => records.sort_by_key(|&(_, period)| period),
        1 => records.sort_by_key(|&(_, period)| !period),
        _ => {}
    }
    records
}

fn goal(rng: &mut Rng) -> Goal {
    let rows = if rng.u8(..3) == 0 { usize::MAX } else { rng.usize(1..20) };
    Goal { rows, min_periods: [0, 2, 20][rng.usize(..3)], weight: [0.0, 0.0, 0.25][rng.usize(..3)] }
}

fn build(hashing: Hashing, goal: Goal, memory: usize, records: &[Record]) -> Persistent {
    let mut summary = Persistent::new(goal).unwrap().with_hashing(hashing).with_memory(memory);
    let (singles, batch) = records.split_at(records.len() / 4);
    singles.iter().for_each(|(key, period)| summary.add(key, *period));
    let (keys, periods): (Vec<_>, Vec<_>) = batch.iter().cloned().unzip();
    summary.add_many(&keys, &periods).unwrap();
    summary
}

fn check(ranking: &Ranking<PersistentItem>, truth: &Truth, goal: Goal, seed: u64) {
    for item in &ranking.items {
        let (periods, count) = &truth[&item.key[..]];
        let bounds = item.lower..=item.upper;
        assert!(
            bounds.contains(&(periods.len() as u64)) && bounds.contains(&item.periods),
            "seed {seed}: {item:?}"
        );
        assert!(item.seen.iter().all(|period| periods.contains(&period)), "seed {seed}");
        if item.count.is_some() {
            assert_eq!(
                (item.count, item.first, item.last),
                (Some(*count), periods.first().copied(), periods.last().copied())
            );
            assert!(item.seen.iter().eq(periods.iter().copied()));
        }
    }
    if ranking.complete {
        let score = |key: &[u8]| truth[key].0.len() as f64 + goal.weight * truth[key].1 as f64;
        let mut leaders: Vec<_> =
            truth.keys().copied().filter(|key| truth[key].0.len() as u64 >= goal.min_periods).collect();
        leaders.sort_by(|a, b| score(b).total_cmp(&score(a)));
        let listed: BTreeSet<_> = ranking.items.iter().map(|item| &item.key[..]).collect();
        assert!(leaders.iter().take(goal.rows).all(|key| listed.contains(key)), "seed {seed}");
    }
}

#[test]
fn bounds_hold_in_any_order_through_merges_saves_and_squeezes() {
    let (mut exact, mut bounded_and_complete) = (0, 0);
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let (records, goal) = (records(rng), goal(rng));
        let summary =
            assemble(rng, &records, &|rng, part| build(Hashing::with_seed(seed), goal, budget(rng), part));
        let ranking = summary.ranking(goal).unwrap();
        check(&ranking, &truth(&records), goal, seed);
        let other = self::goal(rng);
        check(&summary.ranking(other).unwrap(), &truth(&records), other, seed);
        assert!(
            summary.periods().iter().eq(records.iter().map(|&(_, period)| period).collect::<BTreeSet<_>>())
        );
        exact += u32::from(summary.is_exact());
        bounded_and_complete += u32::from(!summary.is_exact() && ranking.complete);
    }
    assert!(
        exact > 100 && bounded_and_complete > 30,
        "{exact} exact, {bounded_and_complete} bounded and complete"
    );
}

#[test]
fn an_exact_stream_names_its_leaders_even_when_most_names_are_dropped() {
    for seed in 0..300 {
        let rng = &mut Rng::with_seed(seed);
        let records: Vec<_> = stream(rng).into_iter().map(|key| (name(key), rng.i64(100..164))).collect();
        let (goal, truth) = (goal(rng), truth(&records));
        let summary = build(Hashing::default(), goal, 56 * truth.len() + 400, &records);
        assert_eq!(summary.exact_len(), Some(truth.len()));
        let ranking = summary.ranking(goal).unwrap();
        assert!(ranking.complete, "seed {seed}");
        check(&ranking, &truth, goal, seed);
    }
}

#[test]
fn shards_rank_together_join_and_are_recounted() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (records, goal, hashing) = (records(rng), goal(rng), Hashing::with_seed(seed));
        let of = |wanted: &dyn Fn(u64) -> bool| -> Vec<_> {
            records.iter().filter(|(key, _)| wanted(hashing.hash(key))).cloned().collect()
        };
        let shards = [0, 1, 2].map(|shard| build(hashing, goal, budget(rng), &of(&|hash| hash % 3 == shard)));
        let truth = truth(&records);
        check(&Persistent::rank(&shards.each_ref(), goal, None), &truth, goal, seed);

        let mut joined = build(hashing, goal, budget(rng), &[]);
        shards.iter().for_each(|shard| joined.merge_disjoint(shard).unwrap());
        check(&joined.ranking(goal).unwrap(), &truth, goal, seed);

        let shortlist = Persistent::shortlist(&shards.each_ref(), goal);
        let again = build(hashing, goal, 1 << 24, &of(&|hash| shortlist.hashes.contains(&hash)));
        check(&Persistent::rank(&[&again], goal, Some(&shortlist)), &truth, goal, seed);
    }
}

#[test]
fn beacons_are_found_among_more_keys_than_fit() {
    let mut summary = Persistent::new(Goal::at_least(25)).unwrap().with_memory(1 << 20);
    for period in 0..30 {
        (0..10_000).for_each(|visitor| summary.add(1_000_000 + period * 10_000 + visitor, period));
        (0..50).for_each(|beacon| summary.add(beacon, period));
    }
    let ranking = summary.ranking(Goal::at_least(25)).unwrap();
    assert!(!summary.is_exact() && summary.memory() <= 1 << 20);
    assert!(ranking.complete && ranking.items.len() == 50);
}

#[test]
fn a_busy_key_outgrows_its_cell() {
    let mut summary = Persistent::new(Goal::default()).unwrap();
    (0..5_000_000).for_each(|record| summary.add("busy", record % 2));
    assert_eq!((summary.items()[0].periods, summary.items()[0].count), (2, Some(5_000_000)));
}

#[test]
fn different_periods_and_bad_weights_are_refused() {
    let of = |period| Persistent::new(Goal::default()).unwrap().with_period(period);
    assert_eq!(of("1h").merge(&of("1d")).unwrap_err().to_string(), "their periods differ (1h and 1d)");
    assert!(
        [-1.0, f64::NAN, f64::INFINITY].iter().all(|&weight| Persistent::new(Goal {
            weight,
            ..Goal::default()
        })
        .is_err())
    );
    assert!(of("1h").add_many(&["a"], &[]).is_err());
}

#[test]
fn a_long_sparse_history_is_kept_in_any_order() {
    let mut periods: Vec<_> = (0..100_000).map(|step| 100 * step - 5000).collect();
    Rng::with_seed(0).shuffle(&mut periods);
    let mut summary = Persistent::new(Goal::default()).unwrap().with_memory(4 << 20);
    summary.add_many(&vec!["a"; periods.len()], &periods).unwrap();
    periods.sort_unstable();
    assert!(summary.is_exact() && summary.items()[0].seen.iter().eq(periods));
}
