//! Random changes to a filter, and to a map of fingerprints that it must equal.

use std::collections::HashMap;

use tamis::{Error, Fact, Hashing};
use tamis_store::{CascadeFilter, CascadeOptions};

use crate::{keys, matches, small};

struct Model {
    counts: HashMap<u64, u64>,
    bits: u64,
    capacity: u64,
}

impl Model {
    fn of(filter: &CascadeFilter) -> Self {
        let facts = filter.facts();
        let Some(&(_, Fact::Count(bits))) = facts.iter().find(|fact| fact.0 == "fingerprint_bits") else {
            panic!("{facts:?}")
        };
        Self { counts: HashMap::new(), bits, capacity: filter.capacity() }
    }

    fn fingerprint(&self, key: u64) -> u64 {
        Hashing::default().hash(key) >> (64 - self.bits)
    }

    fn count(&self, key: u64) -> u64 {
        self.counts.get(&self.fingerprint(key)).copied().unwrap_or(0)
    }

    fn insert(&mut self, key: u64) -> bool {
        let fits = self.count(key) > 0 || (self.counts.len() as u64) < self.capacity;
        if fits {
            *self.counts.entry(self.fingerprint(key)).or_default() += 1;
        }
        fits
    }

    fn remove(&mut self, key: u64) -> bool {
        match self.count(key) {
            0 => None,
            1 => self.counts.remove(&self.fingerprint(key)),
            more => self.counts.insert(self.fingerprint(key), more - 1),
        }
        .is_some()
    }

    fn check(&self, filter: &CascadeFilter, keys: &[u64]) {
        let hashes: Vec<_> = keys.iter().map(|key| filter.hashing().hash(key)).collect();
        let counts: Vec<_> = keys.iter().map(|&key| self.count(key)).collect();
        assert!(filter.count_hashes(&hashes).unwrap() == counts);
        let mut found = vec![false; keys.len()];
        filter.contains_many(keys, &mut found).unwrap();
        assert!(found.iter().zip(counts).all(|(&found, count)| found == (count > 0)));
        assert!(filter.fpr() >= self.counts.len() as f64 / (1u64 << self.bits) as f64);
    }
}

#[test]
fn it_holds_exactly_the_fingerprints_of_the_model() {
    let folder = tempfile::tempdir().unwrap();
    let (path, other_path) = (folder.path().join("a.tamis"), folder.path().join("b.tamis"));
    let (mut refusals, mut most_levels) = (0, 0);
    for (seed, (capacity, fpr)) in
        (0..).zip([(1, 0.5), (50, 0.01), (3000, 0.3), (60_000, 0.001), (100_000, 1e-13), (400_000, 0.02)])
    {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut filter = small(&path, capacity, fpr);
        let mut model = Model::of(&filter);
        for _ in 0..200 {
            let range = (2 * model.capacity) >> [0, 0, 0, 2, 8][random.usize(..5)];
            let len = random.u64(..=capacity.max(100) / 2) >> random.u32(..8);
            let batch: Vec<_> = (0..len).map(|_| random.u64(..=range)).collect();
            match random.u8(..38) {
                0..18 => {
                    let fits = batch.iter().all(|&key| model.insert(key));
                    let result = filter.insert_many(&batch);
                    assert!(if fits { result.is_ok() } else { matches!(result, Err(Error::Full(_))) });
                    refusals += u32::from(!fits);
                }
                18..28 => {
                    let removed = batch.iter().filter(|&&key| model.remove(key)).count();
                    assert_eq!(filter.remove_many(&batch).unwrap(), removed);
                }
                28..36 => {
                    filter.save().unwrap();
                    filter = CascadeFilter::open(&path, None).unwrap();
                }
                36 if random.bool() => assert_eq!(filter.verify().unwrap(), model.counts.len() as u64),
                36 => filter.compact().unwrap(),
                _ => {
                    // Its fingerprints are longer, where they can be.
                    let mut other = small(&other_path, capacity * if fpr > 1e-9 { 4 } else { 1 }, fpr);
                    let batch = &batch[..batch.len().min(capacity as usize)];
                    other.insert_many(batch).unwrap();
                    let before = model.counts.clone();
                    let fits = batch.iter().all(|&key| model.insert(key));
                    assert_eq!(filter.merge(&other).is_ok(), fits);
                    if !fits {
                        model.counts = before;
                    }
                }
            }
            model.check(&filter, &batch);
            most_levels = most_levels.max(filter.stats().levels);
            assert!(filter.fpr() <= fpr);
        }
        model.check(&filter, &keys(0..2 * model.capacity));
    }
    assert!(refusals > 10 && most_levels >= 3, "{refusals} refusals, {most_levels} levels");
}

#[test]
fn repeats_use_none_of_the_capacity_and_a_full_filter_keeps_its_rate() {
    let folder = tempfile::tempdir().unwrap();
    let mut filter = small(&folder.path().join("f"), 140_000, 0.01);
    let members = keys(0..160_000);
    (0..6).for_each(|_| filter.insert_many(&members).unwrap());
    assert!(matches!(filter.insert_many(&keys(160_000..200_000)), Err(Error::Full(_))));
    filter.insert_many(&members).unwrap();
    assert_eq!(filter.verify().unwrap(), filter.capacity());
    assert_eq!(matches(&filter, &members).unwrap(), members.len());
    // 10,000 are expected, with a standard deviation of 100.
    let false_positives = matches(&filter, &keys(1_000_000..2_000_000)).unwrap();
    assert!((9550..10_450).contains(&false_positives), "{false_positives}");
}

#[test]
fn hashes_that_are_far_from_even_are_all_kept() {
    let folder = tempfile::tempdir().unwrap();
    let mut filter = small(&folder.path().join("f"), 100_000, 1e-6);
    let hashes: Vec<_> =
        (0..5000u64).flat_map(|step| [step << 30, !(step << 30), 1 << 63 | step << 30]).collect();
    filter.insert_hashed(&hashes, |at| at).unwrap();
    assert_eq!(filter.count_hashes(&hashes).unwrap(), vec![1; hashes.len()]);
}

#[test]
fn settings_out_of_range_are_refused() {
    for (capacity, fpr, memory, cause) in [
        (10, 0.0, 1 << 20, "above 0"),
        (10, f64::NAN, 1 << 20, "above 0"),
        (u64::MAX, 0.01, 1 << 20, "cannot reach"),
        (10, 0.01, 1000, "at least 1MiB"),
        (1 << 30, 0.001, 1 << 20, "at least 86MiB"),
    ] {
        let options = CascadeOptions { memory, ..CascadeOptions::new(capacity, fpr) };
        let error = CascadeFilter::create("unused", &options).err().unwrap().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
