//! Filters beside an exact count of each key.

use std::collections::BTreeMap;
use std::process::Command;

use fastrand::Rng;
use tamis::Error;
use tamis::filter::{KINDS, QuotientFilter};

use super::*;

fn dynamic_kinds() -> impl Iterator<Item = &'static Kind> {
    KINDS.iter().filter(|kind| matches!(kind.maker, Maker::Dynamic(_)))
}

/// Inserts, removes, merges, resizes and reloads at random, and returns the last saved form.
fn live(kind: &Kind, seed: u64) -> Vec<u8> {
    let rng = &mut Rng::with_seed(seed);
    let (capacity, fpr) = (rng.u64(1..2 << rng.clone().u32(..11)), [0.05, 0.004, 0.0001][rng.usize(..3)]);
    let keys = hashes(kind, seed << 32..(seed << 32) + capacity * rng.u64(1..4));
    let some = |rng: &mut Rng, most: u64| {
        (0..rng.u64(..=most)).map(|_| keys[rng.usize(..keys.len())]).collect::<Vec<_>>()
    };
    let mut filter: Box<dyn AnySummary> = build(kind, capacity, fpr, &[]);
    let mut model = BTreeMap::<u64, u64>::new();
    for step in 0..60 {
        let mut accept =
            |hashes: &[u64]| hashes.iter().for_each(|&hash| *model.entry(hash).or_default() += 1);
        let (before, at) = (filter.to_bytes(), format!("{}, seed {seed}, step {step}", kind.name));
        match rng.u8(..8) {
            0..3 => {
                // A batch must do what the same single calls do, up to the same refusal.
                let (batch, mut singles) = (some(rng, capacity / 2 + 2), reopen(&*filter));
                let taken = batch
                    .iter()
                    .take_while(|&&hash| singles.as_insert().unwrap().insert_hash(hash).is_ok())
                    .count();
                match filter.as_insert().unwrap().insert_hashes(&batch) {
                    Ok(()) => accept(&batch),
                    Err(Error::Full(_)) => accept(&batch[..taken]),
                    Err(error) => panic!("{at}: {error}"),
                }
            }
            3 => match filter.as_insert().unwrap().insert_hash(keys[0]) {
                Ok(()) => accept(&keys[..1]),
                Err(_) => assert!(filter.to_bytes() == before, "{at}: a refused insert changed it"),
            },
            4 => {
                let theirs = some(rng, capacity / 3);
                match filter.merge_any(&*build(kind, capacity, fpr, &theirs)) {
                    Ok(()) => accept(&theirs),
                    Err(Error::Full(_)) => {
                        assert!(filter.to_bytes() == before, "{at}: a refused merge changed it")
                    }
                    Err(error) => panic!("{at}: {error}"),
                }
            }
            5 | 6 => {
                let Some(filter) = filter.as_remove() else { continue };
                let mut held = some(rng, capacity);
                held.retain(|hash| {
                    model.get_mut(hash).filter(|count| **count > 0).map(|count| *count -= 1).is_some()
                });
                let (singles, batch) = held.split_at(held.len() / 3);
                assert!(singles.iter().all(|&hash| filter.remove_hash(hash)), "{at}");
                assert_eq!(filter.remove_hashes(batch), batch.len(), "{at}");
            }
            _ => match filter.downcast_mut::<QuotientFilter>().filter(|_| step % 4 == 0) {
                Some(quotient) => drop(quotient.resize(capacity * rng.u64(1..4))),
                None => filter = reopen(&*filter),
            },
        }
        model.retain(|_, count| *count > 0);
        let held: Vec<_> = model.keys().copied().collect();
        assert_eq!(matches(filter.as_filter().unwrap(), &held), held.len(), "{at}: a key went missing");
        if let Some(counter) = filter.as_count() {
            assert!(
                model.iter().all(|(&hash, &count)| counter.count_hash(hash) >= count),
                "{at}: a count is too low"
            );
        }
    }
    filter.to_bytes()
}

#[test]
fn no_history_loses_a_key() {
    dynamic_kinds().for_each(|kind| (0..150).for_each(|seed| drop(live(kind, seed))));
}

#[test]
fn the_capacity_fits_and_a_full_filter_keeps_its_keys() {
    for kind in dynamic_kinds() {
        for capacity in (1..150).chain([1000, 4097, 100_000]) {
            let keys = hashes(kind, capacity << 32..(capacity << 32) + 3 * capacity + 300);
            let mut filter: Box<dyn AnySummary> = build(kind, capacity, 0.003, &keys[..capacity as usize]);
            let mut accepted = keys[..capacity as usize].to_vec();
            let more = keys[capacity as usize..].iter().take(capacity as usize / 4 + 300);
            accepted.extend(more.filter(|&&hash| filter.as_insert().unwrap().insert_hash(hash).is_ok()));
            assert_eq!(
                matches(filter.as_filter().unwrap(), &accepted),
                accepted.len(),
                "{} of {capacity}",
                kind.name
            );
        }
    }
}

#[test]
fn thousands_of_duplicates_block_nothing() {
    for kind in KINDS {
        let keys = hashes(kind, 0..900);
        let stream: Vec<_> = (0..5000).flat_map(|_| &keys[..5]).chain(&keys).copied().collect();
        let mut filter: Box<dyn AnySummary> = build(kind, 1000, 0.004, &stream);
        assert_eq!(matches(filter.as_filter().unwrap(), &keys), keys.len(), "{}", kind.name);
        if let Some(filter) = filter.as_remove() {
            assert_eq!(filter.remove_hashes(&stream[..25_000]), 25_000, "{}", kind.name);
            assert_eq!(matches(filter, &keys), keys.len(), "{}", kind.name);
        }
    }
}

#[test]
fn any_set_is_found_in_a_mapped_file() {
    let folder = tempfile::tempdir().unwrap();
    for kind in KINDS {
        for len in [0, 1, 2, 3, 10, 255, 256, 257, 5000, 100_000] {
            let (keys, path) = (hashes(kind, 0..len), folder.path().join("filter.tamis"));
            (build(kind, len.max(1), 0.002, &keys) as Box<dyn AnySummary>).save(&path).unwrap();
            let mapped = Registry::default().read(Reader::map(&path, None).unwrap()).unwrap();
            assert_eq!(matches(mapped.as_filter().unwrap(), &keys), keys.len(), "{} of {len}", kind.name);
            assert!(
                len > 0 || matches(mapped.as_filter().unwrap(), &hashes(kind, 0..5000)) <= 30,
                "{}",
                kind.name
            );
        }
    }
}

#[test]
fn absurd_settings_are_refused() {
    for kind in KINDS {
        for fpr in [0.0, -0.1, 1.5, f64::NAN, 1e-300] {
            assert!(try_build(kind, 100, fpr, &[]).is_err(), "{} at {fpr}", kind.name);
        }
        for (capacity, fpr) in [(0, 0.01), (1, 0.999), (u64::MAX, 0.01), (1 << 55, 0.5)] {
            let keys = hashes(kind, 0..capacity.min(1));
            try_build(kind, capacity, fpr, &keys)
                .inspect(|filter| assert_eq!(matches(&**filter, &keys), keys.len()))
                .ok();
        }
    }
}

/// The level is chosen once for a process, so this test runs itself again with the portable one.
#[test]
fn the_portable_path_writes_the_same_bytes() {
    let digest = |kind: &Kind| {
        let mut bytes =
            (build(kind, 20_000, 0.001, &hashes(kind, 0..20_000)) as Box<dyn AnySummary>).to_bytes();
        if matches!(kind.maker, Maker::Dynamic(_)) {
            bytes.extend((0..12).flat_map(|seed| live(kind, seed)));
        }
        format!("{} {:x}", kind.name, Hashing::default().hash(bytes))
    };
    let ours = KINDS.iter().map(digest).collect::<Vec<_>>().join(", ");
    if let Ok(theirs) = std::env::var("TAMIS_TEST_DIGESTS") {
        return assert_eq!(ours, theirs);
    }
    let mut again = Command::new(std::env::current_exe().unwrap());
    again.args(["--exact", "model::the_portable_path_writes_the_same_bytes"]);
    let output = again.env("TAMIS_SIMD", "portable").env("TAMIS_TEST_DIGESTS", ours).output().unwrap();
    let report = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
}
