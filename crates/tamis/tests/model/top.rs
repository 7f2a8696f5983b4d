use std::cmp::Reverse;
use std::collections::BTreeMap;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{Ranking, Top, TopItem, WeightedTop};
use tamis::{Amount, Error, Hashing};

use crate::{assemble, budget, name, stream};

fn sums(records: &[(Vec<u8>, u64)]) -> BTreeMap<&[u8], u64> {
    let mut sums = BTreeMap::new();
    records.iter().for_each(|(key, weight)| *sums.entry(&key[..]).or_default() += weight);
    sums
}

/// Checks the bounds, and that a ranking which claims to be complete has the right keys.
fn check(ranking: &Ranking<TopItem>, truth: &BTreeMap<&[u8], u64>, rows: usize, seed: u64) {
    for item in &ranking.items {
        assert!((item.lower..=item.upper).contains(&truth[&item.key[..]]), "seed {seed}: {item:?}");
    }
    assert!(ranking.items.is_sorted_by_key(|item| (Reverse(item.count), &item.key)));
    if ranking.complete {
        let mut leaders: Vec<_> = truth.keys().copied().collect();
        leaders.sort_by_key(|key| Reverse(truth[key]));
        leaders.truncate(rows);
        leaders.sort();
        let mut listed: Vec<_> = ranking.items.iter().map(|item| &item.key[..]).collect();
        listed.sort();
        assert_eq!(listed, leaders, "seed {seed}");
    }
}

fn records(rng: &mut Rng) -> Vec<(Vec<u8>, u64)> {
    let weights = if rng.bool() { 1..2 } else { 0..1000 };
    stream(rng).into_iter().map(|key| (name(key), rng.u64(weights.clone()))).collect()
}

fn build(hashing: Hashing, rows: usize, memory: usize, records: &[(Vec<u8>, u64)]) -> Top {
    let mut top = Top::new(rows).with_hashing(hashing).with_memory(memory);
    let (singles, batch) = records.split_at(records.len() / 4);
    singles.iter().for_each(|(key, weight)| top.add_weighted(key, *weight).unwrap());
    let hashes: Vec<_> = batch.iter().map(|(key, _)| hashing.hash(key)).collect();
    top.add_hashed(&hashes, |at| &batch[at].0, |at| batch[at].1).unwrap();
    top
}

#[test]
fn bounds_hold_through_merges_saves_and_squeezes() {
    let (mut exact, mut bounded_and_complete) = (0, 0);
    for seed in 0..1000 {
        let rng = &mut Rng::with_seed(seed);
        let (records, rows) = (records(rng), rng.usize(1..20));
        let top =
            assemble(rng, &records, &|rng, part| build(Hashing::with_seed(seed), rows, budget(rng), part));
        let ranking = top.ranking(rows);
        check(&ranking, &sums(&records), rows, seed);
        assert_eq!(top.total(), records.iter().map(|(_, weight)| weight).sum());
        exact += u32::from(top.is_exact());
        bounded_and_complete += u32::from(!top.is_exact() && ranking.complete);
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
        let (records, rows) = (records(rng), rng.usize(1..300));
        let truth = sums(&records);
        let top = build(Hashing::default(), rows, 40 * truth.len() + 200, &records);
        assert_eq!(top.exact_len(), Some(truth.len()));
        assert!(top.ranking(rows).complete, "seed {seed}");
        check(&top.ranking(rows), &truth, rows, seed);
    }
}

#[test]
fn shards_rank_together_join_and_are_recounted() {
    for seed in 0..500 {
        let rng = &mut Rng::with_seed(seed);
        let (records, rows, hashing) = (records(rng), rng.usize(1..20), Hashing::with_seed(seed));
        let of = |wanted: &dyn Fn(u64) -> bool| -> Vec<_> {
            records.iter().filter(|(key, _)| wanted(hashing.hash(key))).cloned().collect()
        };
        let shards = [0, 1, 2].map(|shard| build(hashing, rows, budget(rng), &of(&|hash| hash % 3 == shard)));
        let truth = sums(&records);
        check(&Top::rank(&shards.each_ref(), rows, None), &truth, rows, seed);

        let mut joined = build(hashing, rows, budget(rng), &[]);
        shards.iter().for_each(|shard| joined.merge_disjoint(shard).unwrap());
        check(&joined.ranking(rows), &truth, rows, seed);

        let shortlist = Top::shortlist(&shards.each_ref(), rows);
        let again = build(hashing, rows, 1 << 24, &of(&|hash| shortlist.hashes.contains(&hash)));
        check(&Top::rank(&[&again], rows, Some(&shortlist)), &truth, rows, seed);
    }
}

#[test]
fn a_late_heavy_key_is_found_and_memory_is_kept() {
    let mut top = Top::new(1).with_memory(16 << 10);
    top.add_many(&(0..500_000).collect::<Vec<_>>());
    (0..2000).for_each(|_| top.add("late"));
    let ranking = top.ranking(1);
    assert!(ranking.complete && ranking.items[0].key == b"late");
    assert!(top.memory() <= 16 << 10);
}

#[test]
fn negative_weights_work_only_while_exact() {
    let mut top = WeightedTop::weighted(1).with_memory(4096);
    for (key, weight) in [("a", 5), ("b", 3), ("a", -4)] {
        top.add_weighted(key, Amount::from(weight)).unwrap();
    }
    let refusal = (0..1000).find_map(|key| top.add_weighted(key, Amount::from(1)).err());
    assert!(matches!(refusal, Some(Error::Full(_))));
    assert_eq!((&top.items()[0].key[..], top.items()[0].count), (&b"b"[..], Amount::from(3)));

    let mut folded = WeightedTop::weighted(1).with_memory(4096);
    (0..1000).for_each(|key| folded.add_weighted(key, Amount::from(1)).unwrap());
    let before = folded.to_bytes();
    assert!(folded.add_weighted("a", Amount::from(-1)).is_err() && folded.merge(&top).is_err());
    assert_eq!(folded.to_bytes(), before);
}

#[test]
fn sums_are_refused_before_they_wrap() {
    let mut top = Top::new(1);
    top.add_weighted("a", 1 << 62).unwrap();
    assert!(top.add_weighted("a", 1).is_err() && top.add_weighted("a", u64::MAX).is_err());
    assert!(top.merge(&top.clone()).is_err());
    top.add("a");
    assert_eq!(Top::<u64>::from_bytes(&top.to_bytes()).unwrap().items()[0].count, (1 << 62) + 1);
}
