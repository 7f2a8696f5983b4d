use std::borrow::Borrow;
use std::collections::BTreeMap;
use std::fmt::Debug;

use fastrand::Rng;
use tamis::prelude::*;
use tamis::sketch::{GatedKey, GatedTable, Listing};

use crate::{name, stream};

/// Feeds a stream to `table`, and to a twin that is saved and loaded on the way.
fn follow<K>(rng: &mut Rng, mut table: GatedTable<K>, periods: u32, spell: fn(u32) -> K::Owned)
where
    K: GatedKey + ToOwned<Owned: Clone + Debug + Ord> + ?Sized,
{
    let (keys, memory) = (stream(rng), table.memory());
    let (mut twin, mut truth) = (table.clone(), BTreeMap::<_, (u32, u32)>::new());
    for (at, &key) in keys.iter().enumerate() {
        let (key, period) = (spell(key), 1 + (at * periods as usize / keys.len()) as u32);
        [&mut table, &mut twin].into_iter().for_each(|table| table.add(key.borrow(), period).unwrap());
        let (count, last) = truth.entry(key).or_default();
        (*count, *last) = (*count + u32::from(*last != period), period);
        if rng.usize(..keys.len()) >= 20 && at + 1 < keys.len() {
            continue;
        }
        twin = GatedTable::from_bytes(&twin.to_bytes()).unwrap();
        let (min, ceiling) = (rng.u32(1..=period.min(20)), table.ceiling());
        for (key, &(count, _)) in &truth {
            let estimate = table.estimate(key.borrow());
            assert!((estimate.lower..=estimate.upper).contains(&count.into()), "{count}: {estimate:?}");
            assert!(estimate.lower > 0.0 || count <= ceiling);
            assert!(ceiling > 0 || estimate.is_exact());
        }
        for listing in [Listing::Certain, Listing::Likely, Listing::Possible] {
            let list = table.list(min, listing);
            let right =
                list.items.iter().filter(|item| truth.get::<K::Owned>(&item.key).unwrap().0 >= min).count();
            assert!(listing != Listing::Certain || right == list.items.len());
            assert!(listing != Listing::Possible || list.complete == (ceiling < min));
            assert!(!list.complete || right == truth.values().filter(|(count, _)| *count >= min).count());
        }
    }
    assert!(twin.to_bytes() == table.to_bytes() && table.memory() == memory);
}

#[test]
fn no_bound_is_broken_and_saving_changes_nothing() {
    for seed in 0..200 {
        let rng = &mut Rng::with_seed(seed);
        let (periods, memory) = (rng.choice([5, 60, 127, 128, 40_000]).unwrap(), 400 << rng.u32(..5));
        follow(rng, GatedTable::for_integers(memory, periods).unwrap(), periods, u64::from);
        let table = GatedTable::for_bytes(2 * memory, periods, rng.usize(..16)).unwrap();
        assert!(table.memory() <= 2 * memory);
        follow(rng, table, periods, name);
    }
}

#[test]
fn beacons_are_found_among_far_more_keys_than_slots() {
    let mut table = GatedTable::for_integers(4096, 60).unwrap();
    for period in 1..=60 {
        let passing = (0..400).map(|key| u64::from(period) * 1000 + key);
        table.add_many(&Vec::from_iter(passing.chain(0..100)), period).unwrap();
    }
    let found = table.list(40, Listing::Certain).items;
    assert!(found.len() == 100 && found.iter().all(|item| item.key < 100));
}

#[test]
fn a_late_record_is_an_error_and_changes_nothing() {
    let mut table = GatedTable::for_integers(1024, 60).unwrap();
    table.add(&0, 9).unwrap();
    let before = table.to_bytes();
    assert!(table.add(&1, 8).unwrap_err().to_string().contains("period 8 came after one of period 9"));
    assert!(table.add(&1, 0).is_err() && table.add(&1, 61).is_err() && table.merge(&table.clone()).is_err());
    assert!(table.to_bytes() == before);
    assert!(GatedTable::for_integers(100, 60).is_err() && GatedTable::for_integers(1024, 0).is_err());
}
