use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use fastrand::Rng;

use super::super::multiset::Multiset;
use super::*;
use crate::Summary;

type Filter = AdaptiveQuotientFilter;

fn matching<M: ReverseMap>(filter: &AdaptiveQuotientFilter<M>, hashes: &[u64]) -> BTreeSet<u64> {
    let mut found = vec![false; hashes.len()];
    filter.contains_hashes(hashes, &mut found);
    assert!(hashes.iter().zip(&found).all(|(&hash, &found)| filter.contains_hash(hash) == found));
    hashes.iter().zip(found).filter_map(|(&hash, found)| found.then_some(hash)).collect()
}

/// Hashes that share long starts, so that miniruns and extensions of every length are common.
fn universe(rng: &mut Rng) -> Vec<u64> {
    let mut hashes = vec![0, u64::MAX];
    for _ in 0..100 {
        let hash = rng.u64(..);
        hashes.extend((0..5).map(|_| hash ^ rng.u64(..) >> rng.u32(..64)));
    }
    hashes
}

#[test]
fn only_a_new_key_makes_another_match_and_none_is_lost() {
    for seed in 0..60 {
        let rng = &mut Rng::with_seed(seed);
        let (all, fpr) = (universe(rng), [0.5, 0.01, 1e-6][rng.usize(..3)]);
        let (mut filter, mut model) =
            (Filter::new(rng.u64(1..200), fpr).unwrap(), BTreeMap::<u64, u64>::new());
        let mut before = BTreeSet::new();
        for step in 0..600 {
            let (hash, mut may_match) = (all[rng.usize(..all.len())], BTreeSet::new());
            let held = model.contains_key(&hash);
            match rng.u8(..40) {
                0..14 => {
                    let copies = if rng.u8(..8) == 0 { rng.usize(1..300) } else { 1 };
                    filter.insert_hashes(&vec![hash; copies - 1]).and(filter.insert_hash(hash)).unwrap();
                    *model.entry(hash).or_default() += copies as u64;
                    may_match.extend(all.iter().filter(|other| !held && other.abs_diff(hash) < 1 << 60));
                }
                14..20 => {
                    assert_eq!(filter.remove_hash(hash).unwrap(), held);
                    model
                        .retain(|&other, copies| other != hash || std::mem::replace(copies, *copies - 1) > 1);
                }
                20 => filter.resize(rng.u64(1..400)).unwrap(),
                21 => filter = Filter::from_bytes(&filter.to_bytes()).unwrap(),
                22 => {
                    let mut other = Filter::new(rng.u64(1..400), 0.02).unwrap();
                    for &hash in all.iter().filter(|_| rng.u8(..50) == 0) {
                        other.insert_hash(hash).unwrap();
                        *model.entry(hash).or_default() += 1;
                    }
                    all[..200].iter().for_each(|&hash| drop(other.report_hash(hash)));
                    may_match = matching(&other, &all);
                    filter.merge(&other).unwrap();
                }
                _ => {
                    let fixed = if before.contains(&hash) { Report::Fixed } else { Report::AlreadyNegative };
                    assert_eq!(
                        filter.report_hash(hash).unwrap(),
                        if held { Report::IsMember } else { fixed }
                    );
                    assert_eq!(filter.contains_hash(hash), held);
                }
            }
            let (after, set) = (matching(&filter, &all), &filter.plain.set);
            assert!(after.difference(&before).all(|hash| may_match.contains(hash)), "{seed}, step {step}");
            assert!(
                model
                    .iter()
                    .all(|(hash, &copies)| after.contains(hash) && filter.count_hash(*hash) >= copies)
            );
            let again = Multiset::over(set.shape, set.table.clone()).unwrap();
            assert_eq!((again.items, again.marked, again.extended), (set.items, set.marked, set.extended));
            before = after;
        }
        let mut held = BTreeMap::new();
        filter.map.scan(0..=u64::MAX, &mut |hash, copies| held.extend([(hash, copies)])).unwrap();
        assert_eq!(held, model);
    }
}

#[test]
fn endless_learning_grows_it_to_a_limit_and_blocks_no_insert() {
    let rng = &mut Rng::with_seed(0);
    let (members, mut filter) =
        (Vec::from_iter((0..3000).map(|_| rng.u64(..))), Filter::new(3000, 0.01).unwrap());
    filter.insert_hashes(&members).unwrap();
    let (empty, mut fixed) = (filter.memory(), Vec::new());
    for bit in (0..50).rev() {
        fixed.extend(members.iter().map(|member| member ^ 1 << bit));
        fixed[fixed.len() - members.len()..]
            .iter()
            .for_each(|&hash| assert!(filter.report_hash(hash).is_ok()));
    }
    assert!(matching(&filter, &fixed).is_empty() && matching(&filter, &members).len() == members.len());
    assert!((10 * empty..25 * empty).contains(&filter.memory()), "{} from {empty}", filter.memory());
    filter.insert_many(&Vec::from_iter(0..20_000)).unwrap();
    assert_eq!(matching(&filter, &members).len(), members.len());
}

#[test]
fn a_key_that_collides_afresh_can_be_fixed_again() {
    let (member, mistake, mut filter) = (7 << 60, 7 << 60 | 1 << 40, Filter::new(100, 0.01).unwrap());
    for collider in [member, mistake + 1] {
        filter.insert_hash(collider).unwrap();
        assert_eq!(filter.report_hash(mistake).unwrap(), Report::Fixed);
    }
    assert_eq!(matching(&filter, &[member, mistake, mistake + 1]), [member, mistake + 1].into());
}

#[derive(Default)]
struct Watched {
    map: MemoryMap,
    writes: usize,
    reads: Cell<usize>,
    broken: bool,
}

impl Watched {
    fn check(&self) -> Result<()> {
        if self.broken { Err(std::io::Error::other("broken").into()) } else { Ok(()) }
    }
}

impl ReverseMap for Watched {
    fn put(&mut self, hashes: &[u64]) -> Result<()> {
        self.writes += hashes.len();
        self.check().and_then(|()| self.map.put(hashes))
    }

    fn remove(&mut self, hash: u64) -> Result<bool> {
        self.check().and_then(|()| self.map.remove(hash))
    }

    fn scan(&self, range: RangeInclusive<u64>, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        self.reads.update(|reads| reads + 1);
        self.map.scan(range, visit).and(self.check())
    }
}

#[test]
fn inserts_only_write_the_map_and_a_fix_reads_it_once() {
    let mut filter =
        AdaptiveQuotientFilter::with_map(Watched::default(), 10_000, 0.01, Hashing::default()).unwrap();
    filter.map.reads.set(0);
    filter.insert_many(&Vec::from_iter(0..10_000)).unwrap();
    let mistakes: Vec<_> = (10_000..30_000).filter(|key| filter.contains(key)).collect();
    assert_eq!((filter.map.writes, filter.map.reads.get()), (10_000, 0));
    mistakes
        .iter()
        .for_each(|key| assert!(filter.report_false_positive(key).is_ok() && !filter.contains(key)));
    assert_eq!((filter.map.writes, filter.map.reads.get() as u64), (10_000, filter.stats().fixes));
    assert!(filter.stats().fixes > 50 && filter.stats().bits < 25 * filter.stats().fixes);

    // A map that fails leaves the filter as it was.
    let hashes: Vec<_> = (0..90_000).map(|key| filter.hashing().hash(key)).collect();
    let before = matching(&filter, &hashes);
    let mistake = (30_000..).find(|key| filter.contains(key)).unwrap();
    filter.map.broken = true;
    assert!(filter.insert_hashes(&hashes[9000..]).is_err() && filter.insert(mistakes[0]).is_err());
    assert!(filter.remove(5).is_err() && filter.report_false_positive(mistake).is_err());
    assert!(filter.resize(50_000).is_err() && matching(&filter, &hashes) == before);
}

#[test]
fn hashes_that_crowd_one_place_are_refused() {
    let mut filter = Filter::new(100_000, 1e-6).unwrap();
    let hashes = Vec::from_iter((0..5000).map(|at| u64::MAX - (at << 30)));
    assert!(matches!(filter.insert_hashes(&hashes), Err(Error::Full(_))));
    assert_eq!(matching(&filter, &hashes), hashes[..filter.len() as usize].iter().copied().collect());
}
