use std::collections::HashMap;

use super::super::{DisperseShare, PieShare, Recorder, Share, Terms, recover};
use crate::format::Reader;
use crate::{Fact, Result};

fn terms(part: u32, min: u32, capacity: u64) -> Terms {
    Terms { capacity: Some(capacity), ..Terms::new(part.to_string(), min) }
}

fn share<S: Share>(terms: Terms, keys: impl IntoIterator<Item = impl ToString>) -> Result<S> {
    let mut recorder = S::Recorder::new(terms)?;
    keys.into_iter().try_for_each(|key| recorder.add(key.to_string()))?;
    recorder.finish()
}

fn bytes<S: Share>(share: &S) -> Vec<u8> {
    (share as &dyn crate::AnySummary).to_bytes()
}

fn the_threshold_is_sharp_and_keys_keep_their_class<S: Share>() {
    for min in [3, 4, 7, 10, 40, 150] {
        let keys = ["0", "0.0.0.0", "1.2.3.4", "16909060", "18446744073709551615", "7"];
        let make = |part| share::<S>(terms(part, min, 500), &keys[..keys.len() - usize::from(part == 0)]);
        let reopen = |share: S| S::read(&mut Reader::from_bytes(&bytes(&share), None).unwrap()).unwrap();
        let shares = Vec::from_iter((0..min).map(|part| reopen(make(part).unwrap())));
        let found = recover(&Vec::from_iter(&shares), None, 1).unwrap();
        assert_eq!(Vec::from_iter(found.keys.iter().map(|key| str::from_utf8(&key.key).unwrap())), keys[..5]);
        assert_eq!(found.unsolved, 0);
    }
}

fn full_shares_keep_their_promises<S: Share>() {
    let mut random = fastrand::Rng::with_seed(1);
    for min in [3, 10, 40] {
        let (mut parts, mut truth) = (vec![Vec::new(); 60], HashMap::new());
        for rank in 1..=20_000 {
            let (key, count) = (random.u64(..).to_string(), (8000 / rank).clamp(1, 60));
            random
                .choose_multiple(0..60, count)
                .into_iter()
                .for_each(|at: usize| parts[at].push(key.clone()));
            truth.insert(key.into_bytes(), count);
        }
        let capacity = parts.iter().map(Vec::len).max().unwrap() as u64;
        let make = |(part, keys)| share::<S>(terms(part, min, capacity), keys).unwrap();
        let shares = Vec::from_iter((0..).zip(&parts).map(make));
        let found = recover(&Vec::from_iter(&shares), None, 1).unwrap();
        assert!(found.keys.iter().all(|key| key.parts.len() >= truth[&key.key]));
        let too_high = found.keys.iter().filter(|key| key.lower as usize > truth[&key.key]).count();
        assert!(too_high <= found.keys.len().div_ceil(1000), "{too_high} at {min}");
        let persistent = truth.values().filter(|&&count| count >= min as usize).count();
        let missed = persistent - found.keys.iter().filter(|key| truth[&key.key] >= min as usize).count();
        let predicted = shares[0].facts().into_iter().find(|fact| fact.0 == "miss_rate");
        let Some((_, Fact::Number(rate))) = predicted else { panic!("no prediction") };
        assert!(missed as f64 <= 3.0 + rate.min(0.02) * persistent as f64, "{missed} at {min}");
        assert!(missed == 0 || found.unsolved > 0);
    }
}

fn what_cannot_be_served_is_refused<S: Share>() {
    let fault = |terms, keys: &[&str]| share::<S>(terms, keys).err().unwrap().to_string();
    assert!(fault(terms(0, 9, 5), &["::1"]).contains("`::1`"));
    assert!(fault(terms(0, 9, 5), &["007"]).contains("`007`"));
    assert!(fault(terms(0, 9, 2), &["1", "2", "3"]).contains("capacity of 2"));
    assert!(fault(terms(0, 2, 5), &[]).contains("at least 3"));
    assert!(fault(Terms::new("a", 9), &[]).contains("need a capacity"));
    assert!(share::<S>(terms(0, 9, 2), [1, 2, 1, 2]).is_ok());
    for (min, capacity) in (3..70).chain([100, 101, 400, 1_000_000]).zip([1, 2, 1000].into_iter().cycle()) {
        let facts = share::<S>(terms(0, min, capacity), 0..capacity).unwrap().facts();
        assert!(facts.iter().all(|fact| !matches!(fact.1, Fact::Number(figure) if figure.is_nan())));
    }
}

fn order_makes_no_difference_and_a_part_merges<S: Share>() {
    let make = |part, keys: Vec<u32>| share::<S>(terms(part, 10, 100), keys).unwrap();
    assert_eq!(bytes(&make(0, (0..90).collect())), bytes(&make(0, (0..90).rev().chain(0..9).collect())));
    let merged = |part, ours: std::ops::Range<u32>, theirs: std::ops::Range<u32>| {
        let mut share = make(part, ours.collect());
        share.merge(&make(part, theirs.collect())).map(|()| share)
    };
    assert_eq!(bytes(&merged(0, 0..6, 4..9).unwrap()), bytes(&merged(0, 4..9, 0..6).unwrap()));
    assert_eq!(bytes(&merged(0, 0..90, 0..90).unwrap()), bytes(&make(0, (0..90).collect())));
    let shares = Vec::from_iter((0..10).map(|part| merged(part, 0..6, 4..9).unwrap()));
    assert_eq!(recover(&Vec::from_iter(&shares), None, 1).unwrap().keys.len(), 9);
    assert!(merged(0, 0..90, 90..180).err().unwrap().to_string().contains("capacity"));
    assert!(make(0, vec![]).merge(&shares[1]).unwrap_err().to_string().contains("different parts"));
}

macro_rules! for_both {
    ($($test:ident),*) => {$(
        mod $test {
            #[test]
            fn pie() {
                super::$test::<super::PieShare>();
            }

            #[test]
            fn disperse() {
                super::$test::<super::DisperseShare>();
            }
        }
    )*};
}

for_both!(
    the_threshold_is_sharp_and_keys_keep_their_class,
    full_shares_keep_their_promises,
    what_cannot_be_served_is_refused,
    order_makes_no_difference_and_a_part_merges
);
