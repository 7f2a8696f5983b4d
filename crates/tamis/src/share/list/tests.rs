use std::collections::HashMap;

use fastrand::Rng;

use super::super::code::Draws;
use super::super::{Recorder, recover};
use super::*;

fn shares_of(parts: &[Vec<Vec<u8>>], min: u32, slack: Option<u32>) -> Vec<ListShare> {
    let share = |(at, keys): (usize, &Vec<Vec<u8>>)| {
        let mut recorder = ListRecorder::new(Terms::new(format!("part {at}"), min)).unwrap();
        keys.iter().for_each(|key| recorder.add(key).unwrap());
        let share =
            if let Some(slack) = slack { recorder.with_slack(slack) } else { recorder }.finish().unwrap();
        ListShare::from_bytes(&share.to_bytes()).unwrap()
    };
    parts.iter().enumerate().map(share).collect()
}

/// Key `i` of 30,000 is in `12,000 / i` of 60 parts. Part `p` has `extra(p)` more keys of its own.
fn workload(seed: u64, spell: fn(u64) -> Vec<u8>, extra: fn(usize) -> usize) -> Vec<Vec<Vec<u8>>> {
    let (rng, mut parts) = (&mut Rng::with_seed(seed), vec![Vec::new(); 60]);
    for rank in 1..=30_000 {
        let key = spell(rng.u64(..));
        rng.choose_multiple(0..60, (12_000 / rank).clamp(1, 60))
            .into_iter()
            .for_each(|at| parts[at].push(key.clone()));
    }
    parts
        .iter_mut()
        .enumerate()
        .for_each(|(at, keys)| keys.extend((0..extra(at)).map(|_| spell(rng.u64(..)))));
    parts
}

/// Checks every key that is reported, and returns how many were missed, of how many, and how many tags were unsolved.
fn check(parts: &[Vec<Vec<u8>>], shares: &[ListShare], min: u32) -> (usize, usize, u64) {
    let mut truth = HashMap::<_, BTreeSet<u32>>::new();
    (0..)
        .zip(parts)
        .for_each(|(at, keys)| keys.iter().for_each(|key| _ = truth.entry(key).or_default().insert(at)));
    let found = recover(&Vec::from_iter(shares), Some(min), 2).unwrap();
    assert!(found.keys.iter().map(|found| &found.key).all_unique());
    let (mut hits, mut broken) = (0, 0);
    for key in &found.keys {
        let held = truth.get(&key.key).expect("a key was reported that is in no part");
        assert!(key.parts.len() >= min as usize && held.iter().all(|at| key.parts.contains(at)));
        assert!(!found.exact || held.len() == key.parts.len());
        (hits, broken) = (
            hits + usize::from(held.len() >= min as usize),
            broken + usize::from(held.len() < key.lower as usize),
        );
    }
    assert!(broken <= 1 + found.keys.len() / 500, "{broken} lower bounds of {} fail", found.keys.len());
    let persistent = truth.values().filter(|held| held.len() >= min as usize).count();
    (persistent - hits, persistent, found.unsolved)
}

fn integer(key: u64) -> Vec<u8> {
    key.to_string().into()
}

fn mixed(key: u64) -> Vec<u8> {
    match key % 40 {
        0..10 => std::net::Ipv4Addr::from_bits((key >> 32) as u32).to_string().into(),
        10..20 => std::net::Ipv6Addr::from_bits(u128::from(key) << 40).to_string().into(),
        20 => format!("{key:300}").into(),
        len => format!("/{key:x}{}", "/a".repeat(len as usize - 20)).into(),
    }
}

#[test]
fn keys_of_every_sort_come_back_at_every_threshold() {
    for (seed, min) in (0..).zip([1, 2, 3, 4, 5, 10, 40, 60]) {
        let parts = workload(seed, mixed, |_| 0);
        let (missed, persistent, _) = check(&parts, &shares_of(&parts, min, None), min);
        assert!(missed <= persistent / 1000 && persistent >= 200, "{missed} of {persistent} at {min}");
    }
}

#[test]
fn parts_may_differ_a_hundredfold_and_the_threshold_may_be_raised() {
    let extras: [fn(usize) -> usize; 3] =
        [|_| 0, |at| if at % 20 == 0 { 130_000 } else { 0 }, |at| 100 << (at % 9)];
    for (seed, extra) in (0..).zip(extras) {
        let parts = workload(seed, integer, extra);
        let shares = shares_of(&parts, 40, None);
        let bits = shares
            .iter()
            .flat_map(|share| share.lists.values())
            .map(|list| 8 * list.bytes().len())
            .sum::<usize>();
        assert!(bits as f64 / (shares.iter().map(ListShare::len).sum::<usize>() as f64) < 10.0);
        assert_eq!((check(&parts, &shares, 40).0, check(&parts, &shares, 50).0), (0, 0));
        assert_eq!(check(&parts[..50], &shares[..50], 40).0, 0);
        assert!(recover(&Vec::from_iter(&shares), Some(39), 1).is_err());
    }
}

#[test]
fn overloaded_lists_miss_keys_say_so_and_invent_none() {
    let parts = workload(0, integer, |_| 0);
    let (missed, persistent, unsolved) = check(&parts, &shares_of(&parts, 40, Some(0)), 40);
    assert!(missed > 0 && missed < persistent / 2 && unsolved as usize >= missed / 2, "{missed} {unsolved}");
}

#[test]
fn two_keys_with_one_prefix_are_both_found_and_one_part_short_is_not() {
    let salt = Terms::new("", 40).salt();
    for seed in 0..100 {
        let (rng, mut parts) = (&mut Rng::with_seed(seed), vec![Vec::new(); 60]);
        for (prefix, held) in
            [(1 << 60, 40), (1 << 60, [40, 50, 60, 25][seed as usize % 4]), (2 << 60, 40), (3 << 60, 39)]
        {
            let mut key = [prefix | Draws(rng.u64(..)).next() >> 20];
            Class::Integer.unscramble(salt, &mut key);
            rng.choose_multiple(0..60, held).into_iter().for_each(|at| parts[at].push(integer(key[0])));
        }
        assert_eq!(check(&parts, &shares_of(&parts, 40, None), 40).0, 0, "{seed}");
    }
}

#[test]
fn two_keys_with_one_prefix_in_the_same_parts_are_found_beside_strangers() {
    let (rng, salt) = (&mut Rng::with_seed(0), Terms::new("", 40).salt());
    for _ in 0..50 {
        let mut key = || {
            let mut key = [rng.u64(..) >> 20];
            Class::Integer.unscramble(salt, &mut key);
            integer(key[0])
        };
        let mut parts = vec![vec![key(), key()]; 57];
        parts.extend([vec![key()], vec![key()], vec![key()]]);
        assert_eq!(check(&parts, &shares_of(&parts, 40, None), 40), (0, 2, 0));
    }
}

#[test]
fn joining_a_small_share_and_a_large_one_loses_no_key_and_breaks_no_bound() {
    for min in [5, 10, 40] {
        let mut parts = workload(2, integer, |_| 0);
        let mut shares = shares_of(&parts, min, None);
        // Some of the same keys again, and in a few parts many new ones.
        let more = |(at, keys): (u64, &Vec<_>)| match at % 10 {
            0 => Vec::from_iter((0..30_000).map(|key| integer(at << 32 | key))),
            _ => keys[..if at % 2 == 0 { 8 } else { 400 }].to_vec(),
        };
        let more = (0..).zip(&parts).map(more).collect_vec();
        shares
            .iter_mut()
            .zip(shares_of(&more, min, None))
            .for_each(|(share, other)| share.merge(&other).unwrap());
        parts.iter_mut().zip(more).for_each(|(keys, more)| keys.extend(more));
        let (missed, persistent, _) = check(&parts, &shares, min);
        assert!(missed <= persistent / 200, "{missed} of {persistent} at {min}");
    }
}

#[test]
fn order_repeats_and_collectors_make_no_difference() {
    for min in [2, 40] {
        let mut parts = workload(1, mixed, |_| 0);
        let mut shares = shares_of(&parts, min, None);
        let shuffled = parts[0].iter().rev().chain(&parts[0]).cloned().collect();
        assert!(shares_of(&[shuffled], min, None)[0].to_bytes() == shares[0].to_bytes());
        let (all, last) =
            (parts.clone(), parts.iter_mut().map(|keys| keys.split_off(keys.len() / 9)).collect_vec());
        for ((share, a), b) in
            shares.iter_mut().zip(shares_of(&parts, min, None)).zip(shares_of(&last, min, None))
        {
            let mut other = b.clone();
            *share = a.clone();
            share
                .merge(&b)
                .and_then(|()| other.merge(&a))
                .and_then(|()| other.merge(&other.clone()))
                .unwrap();
            assert!(share.to_bytes() == other.to_bytes());
        }
        let (missed, persistent, _) = check(&all, &shares, min);
        assert!(missed <= persistent / 1000, "{missed}");
        assert!(
            shares[0].clone().merge(&shares[1]).is_err()
                && recover(&[&shares[0], &shares[0]], None, 1).is_err()
        );
    }
}
