//! The exception list around every kind.

use std::collections::BTreeSet;

use fastrand::Rng;
use tamis::Summary;
use tamis::filter::{Adapt, Adaptive, BloomFilter, KINDS, Report};

use super::*;

fn adaptive(kind: &Kind, keys: Range<u64>) -> Adaptive {
    Adaptive::from_any(build(kind, 6000, 0.05, &hashes(kind, keys))).unwrap()
}

fn matching(filter: &Adaptive, keys: Range<u64>) -> Vec<u64> {
    let (keys, mut found) = (Vec::from_iter(keys.clone()), vec![false; keys.count()]);
    filter.contains_many(&keys, &mut found);
    assert!(keys.iter().zip(&found).all(|(key, &found)| filter.contains(key) == found));
    keys.into_iter().zip(found).filter_map(|(key, found)| found.then_some(key)).collect()
}

#[test]
fn hidden_keys_stay_hidden_and_harm_no_other() {
    for kind in KINDS {
        let mut filter = adaptive(kind, 0..4000);
        let mistakes = matching(&filter, 4000..60_000);
        assert!(!mistakes.is_empty() && mistakes.iter().all(|key| filter.hide(key)), "{}", kind.name);
        assert!((0..100).all(|key| filter.hide(key)) && !filter.hide(0) && !filter.remove(mistakes[0]));
        let mut filter = Adaptive::from_any(reopen(&filter)).unwrap();
        assert_eq!(matching(&filter, 0..60_000), Vec::from_iter(100..4000), "{}", kind.name);

        filter.insert_many(&[7, mistakes[0]]).unwrap();
        let grown = filter.insert_many(&Vec::from_iter(60_000..61_000));
        assert_eq!(grown.is_ok(), matches!(kind.maker, Maker::Dynamic(_)));
        assert!(filter.contains(7) && filter.contains(mistakes[0]) && !filter.contains(8));
        assert!(mistakes[1..].iter().all(|key| !filter.contains(key)), "{}", kind.name);
    }
}

#[test]
fn removing_any_key_from_the_default_kind_loses_no_other() {
    let (rng, kind) = (&mut Rng::with_seed(0), Kind::named("growable").unwrap());
    let (mut filter, mut model) = (adaptive(kind, 0..0), BTreeSet::new());
    for _ in 0..100_000 {
        let key = rng.u64(..30_000);
        if rng.bool() {
            filter.insert(key).unwrap();
            model.insert(key);
        } else {
            assert!(filter.remove(key) >= model.remove(&key) && !filter.contains(key));
        }
    }
    assert!(model.iter().all(|key| filter.contains(key)));
}

#[test]
fn a_merge_never_hides_the_other_sides_keys() {
    for kind in KINDS.iter().filter(|kind| matches!(kind.maker, Maker::Dynamic(_))) {
        let (mut ours, mut theirs) = (adaptive(kind, 0..2000), adaptive(kind, 1000..3000));
        assert!((1000..3000).filter(|key| ours.hide(key)).count() >= 1000);
        assert!(ours.hide(5) && theirs.hide(1500));
        let five_is_theirs = theirs.contains(5);
        ours.merge(&theirs).unwrap();
        assert!(
            (0..3000).all(|key| ours.contains(key) == (key != 1500 && (key != 5 || five_is_theirs))),
            "{}",
            kind.name
        );
    }
}

#[test]
fn a_plain_filter_does_not_open_without_its_exceptions() {
    let mut filter = Adaptive::new(BloomFilter::new(10, 0.01).unwrap());
    filter.insert("a").unwrap();
    assert!(BloomFilter::from_bytes(&(&filter as &dyn AnySummary).to_bytes()).is_ok());
    filter.hide("a");
    assert!(BloomFilter::from_bytes(&(&filter as &dyn AnySummary).to_bytes()).is_err());
}

#[test]
fn a_report_that_an_insert_has_overtaken_is_ignored() {
    for kind in KINDS {
        let mut filter = adaptive(kind, 0..4000);
        let mistakes = matching(&filter, 4000..60_000);
        let ticket = filter.ticket();
        filter.insert(mistakes[0]).unwrap();
        let reports = mistakes.iter().map(|key| filter.report_since(ticket, key).unwrap());
        let ignored = reports.filter(Option::is_none).count();
        assert!(filter.contains(mistakes[0]) && ignored <= 5 + mistakes.len() / 100, "{}", kind.name);
        assert!(matching(&filter, 4000..60_000).len() <= ignored, "{}", kind.name);
    }
}

#[test]
fn endless_reports_stay_within_the_budget_and_lose_no_member() {
    let mut filter = adaptive(Kind::named("growable").unwrap(), 0..6000);
    filter.set_budget(4096);
    for key in matching(&filter, 6000..1_000_000) {
        assert_eq!(filter.report_false_positive(key).unwrap(), Report::Fixed);
        assert!(!filter.contains(key));
    }
    let stats = filter.stats();
    assert!(stats.bits <= 8 * 4096 && stats.evictions > 5000, "{stats:?}");
    assert_eq!(stats.fixes - stats.evictions, filter.exceptions() as u64);
    assert_eq!(matching(&filter, 0..6000).len(), 6000);
}
