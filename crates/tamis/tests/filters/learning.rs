//! What the adaptive cuckoo, telescoping and broom filters promise, written once over `Adapt`.

use std::cell::Cell;
use std::io;
use std::ops::RangeInclusive;
use std::rc::Rc;

use tamis::filter::{
    Adapt, AdaptiveCuckooFilter, BroomFilter, MemoryMap, MemorySlots, Report, ReverseMap, SlotMap,
    TelescopingFilter,
};
use tamis::{Error, Hashing, Result};

/// Counts the calls of a map, and fails those that it is told to.
#[derive(Default)]
struct Wire {
    calls: Cell<u64>,
    /// One call in this many fails, or none if it is 0.
    one_in: Cell<u64>,
}

struct Wired<M>(M, Rc<Wire>);

impl Wire {
    fn pass(&self) -> Result<()> {
        self.calls.set(self.calls.get() + 1);
        match tamis::key::mix(self.calls.get()).checked_rem(self.one_in.get()) {
            Some(0) => Err(io::Error::other("the map failed").into()),
            _ => Ok(()),
        }
    }
}

impl SlotMap for Wired<MemorySlots> {
    fn read(&self, first: u64, hashes: &mut [u64]) -> Result<()> {
        self.1.pass().and_then(|()| self.0.read(first, hashes))
    }

    fn write(&mut self, records: &[(u64, u64)]) -> Result<()> {
        self.1.pass().and_then(|()| self.0.write(records))
    }
}

impl ReverseMap for Wired<MemoryMap> {
    fn put(&mut self, hashes: &[u64]) -> Result<()> {
        self.1.pass().and_then(|()| self.0.put(hashes))
    }

    fn remove(&mut self, hash: u64) -> Result<bool> {
        self.1.pass().and_then(|()| self.0.remove(hash))
    }

    /// Fails after the visits, when the filter has seen the records.
    fn scan(&self, range: RangeInclusive<u64>, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        self.0.scan(range, visit).and_then(|()| self.1.pass())
    }
}

/// Makes a filter from a capacity, a rate, a seed and the wire to its map.
type Make<F> = fn(u64, f64, u64, &Rc<Wire>) -> Result<F>;

fn filled<F: Adapt>(make: Make<F>, keys: u64, fpr: f64, wire: &Rc<Wire>) -> F {
    let mut filter = make(keys, fpr, keys, wire).unwrap();
    filter.insert_many(&Vec::from_iter(0..keys)).unwrap();
    filter
}

fn matching(filter: &impl Adapt, keys: impl IntoIterator<Item = u64>) -> Vec<u64> {
    let keys = Vec::from_iter(keys);
    let mut found = vec![false; keys.len()];
    filter.contains_many(&keys, &mut found);
    assert!(keys.iter().zip(&found).take(2000).all(|(key, &found)| filter.contains(key) == found));
    keys.into_iter().zip(found).filter_map(|(key, found)| found.then_some(key)).collect()
}

/// Random calls beside a list of the members. Rates are high and tables small, so that they fill,
/// collide and overflow. A call that fails must leave the members as they were.
fn follows_the_model<F: Adapt>(make: Make<F>, one_in: u64) {
    let (mut refused, mut failed, mut fixes) = (0, 0, 0);
    for seed in 0..24 {
        let (mut random, wire) = (fastrand::Rng::with_seed(seed), Rc::<Wire>::default());
        let capacity = [1, 20, 100, 300][seed as usize % 4];
        let mut filter = make(capacity, [0.4, 0.1, 0.02][seed as usize % 3], seed, &wire).unwrap();
        let mut members = Vec::new();
        for step in 0..4000 {
            // Every other step fails seldom, so that changes with many calls of the map get through too.
            wire.one_in.set(one_in * (1 + step % 2 * 20));
            let known = random.choice(&members).copied().filter(|_| random.u8(..8) == 0);
            let key = known.unwrap_or_else(|| random.u64(..20 * capacity + 200));
            let outcome = match random.u8(..8) {
                0..3 if step < 3000 => filter.insert(key).map(|()| members.push(key)),
                0..4 => {
                    let key = random.choice(&members).copied().filter(|_| random.bool()).unwrap_or(key);
                    let place = members.iter().position(|&member| member == key);
                    filter.remove(key).map(|removed| {
                        assert_eq!(removed, place.map(|at| members.swap_remove(at)).is_some());
                    })
                }
                _ => {
                    let matched = filter.contains(key);
                    filter.report_false_positive(key).map(|report| {
                        assert_eq!(report == Report::IsMember, members.contains(&key));
                        assert_eq!(report == Report::AlreadyNegative, !matched);
                        assert_eq!(
                            filter.contains(key),
                            matches!(report, Report::IsMember | Report::BudgetSpent)
                        );
                    })
                }
            };
            match outcome {
                Ok(()) => {}
                Err(Error::Full(_)) => refused += 1,
                Err(Error::Io(_)) => failed += 1,
                Err(error) => panic!("{error}"),
            }
            assert!(members.iter().all(|key| filter.contains(key)), "seed {seed}, step {step}");
        }
        wire.one_in.set(0);
        assert_eq!(matching(&filter, members.iter().copied()), members);
        assert!(members.iter().all(|key| filter.remove(key).unwrap()));
        assert!(!filter.remove(0).unwrap() && matching(&filter, 0..10_000).is_empty(), "seed {seed}");
        fixes += filter.stats().fixes;
    }
    assert!(refused > 100 && fixes > 1000, "{refused} refused, {fixes} fixes");
    assert_eq!(failed > 100, one_in > 0);
}

/// Also after many fixes, and without a call of the map.
fn keeps_its_rate<F: Adapt>(make: Make<F>) {
    const PROBES: u64 = 400_000;
    for (keys, fpr) in [(1, 0.01), (70, 0.2), (3000, 0.03), (50_000, 0.01), (20_000, 0.002)] {
        let wire = Rc::<Wire>::default();
        let mut filter = filled(make, keys, fpr, &wire);
        for start in [keys, keys + PROBES] {
            let calls = wire.calls.get();
            let wrong = matching(&filter, start..start + PROBES);
            assert_eq!(wire.calls.get(), calls);
            let expected = fpr * PROBES as f64;
            assert!(
                wrong.len() as f64 <= expected + 4.0 * expected.sqrt(),
                "{} at {keys}, {fpr}",
                wrong.len()
            );
            wrong.iter().for_each(|key| _ = filter.report_false_positive(key).unwrap());
        }
        assert_eq!(matching(&filter, 0..keys).len() as u64, keys);
    }
}

/// A fixed key matches again only by a fresh collision, where a plain filter would repeat them all.
fn withstands_a_replay<F: Adapt>(make: Make<F>) {
    let mut filter = filled(make, 50_000, 0.01, &Rc::default());
    let wrong = matching(&filter, 50_000..150_000);
    let mut replay =
        || wrong.iter().filter(|key| filter.report_false_positive(key).unwrap() == Report::Fixed).count();
    let (first, later) = (replay(), (0..20).map(|_| replay()).sum::<usize>());
    assert!(first > 500 && later < 20, "{first} at first, then {later}");
}

fn refuses_bad_sizes<F: Adapt>(make: Make<F>) {
    for (capacity, fpr) in [(0, 0.01), (u64::MAX, 0.01), (9, 0.0), (9, 1.0), (9, f64::NAN), (1 << 30, 1e-15)]
    {
        assert!(
            matches!(make(capacity, fpr, 0, &Rc::default()), Err(Error::Invalid(_))),
            "{capacity}, {fpr}"
        );
    }
}

macro_rules! suite {
    ($($name:ident: $filter:ident<$map:ty>),*) => {$(
        mod $name {
            use super::*;

            pub const MAKE: Make<$filter<Wired<$map>>> = |capacity, fpr, seed, wire| {
                let filter = $filter::with_map(capacity, fpr, Wired(<$map>::default(), wire.clone()))?;
                Ok(filter.with_hashing(Hashing::with_seed(seed)))
            };

            #[test]
            fn loses_no_member() {
                follows_the_model(MAKE, 0);
            }

            #[test]
            fn loses_no_member_when_its_map_fails() {
                follows_the_model(MAKE, 12);
            }

            #[test]
            fn keeps_the_rate_asked_for() {
                keeps_its_rate(MAKE);
                refuses_bad_sizes(MAKE);
            }

            #[test]
            fn does_not_repeat_its_false_positives() {
                withstands_a_replay(MAKE);
            }
        }
    )*};
}

suite!(cuckoo: AdaptiveCuckooFilter<MemorySlots>, telescoping: TelescopingFilter<MemorySlots>, broom: BroomFilter<MemoryMap>);

#[test]
fn a_broom_filter_learns_without_end_in_bounded_memory() {
    const KEYS: u64 = 2500;
    let mut filter = filled(broom::MAKE, KEYS, 0.02, &Rc::default());
    let (at_first, mut most) = (filter.memory(), 0);
    for key in KEYS..1_000_000 {
        assert_ne!(filter.report_false_positive(key).unwrap(), Report::BudgetSpent);
        // Members are replaced too, which leaves ghosts.
        if key % 10 == 0 {
            let old = (key - KEYS) / 10;
            let named = |number: u64| if number < KEYS { number } else { !number };
            assert!(filter.remove(named(old)).unwrap());
            filter.insert(named(old + KEYS)).unwrap();
            most = most.max(filter.memory());
        }
    }
    assert!(filter.stats().fixes > 4 * KEYS);
    assert!(most < at_first + KEYS as usize, "from {at_first} to {most} bytes");
}

#[test]
fn a_broom_filter_keeps_its_fixes_when_keys_are_removed_and_inserted_again() {
    let mut filter = filled(broom::MAKE, 50_000, 0.002, &Rc::default());
    let wrong = matching(&filter, 50_000..150_000);
    wrong.iter().for_each(|key| _ = filter.report_false_positive(key).unwrap());
    for key in 0..50_000 {
        assert!(filter.remove(key).unwrap());
        filter.insert(key).unwrap();
    }
    let revived = matching(&filter, wrong.iter().copied()).len();
    assert!(wrong.len() > 150 && revived < 3, "{revived} of {}", wrong.len());
}
