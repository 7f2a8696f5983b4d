//! Every filter of the suite behind one interface.

use anyhow::Result;
use tamis::Hashing;
use tamis::filter::{ClassicBloomFilter, FastHabfBuilder, FuseFilter, HabfBuilder, YesList, YesNoBuilder};
use tamis::prelude::*;

use super::baselines::{Cascade, Weighted};
use super::learned::Learned;
use super::workloads::BITS_PER_KEY;
use crate::filters::answer_each;

/// What a filter is built from. The no list comes dearest first.
pub struct Job<'a, K> {
    pub yes: &'a [K],
    pub no: &'a [K],
    pub costs: Option<&'a [f64]>,
    pub hashing: Hashing,
}

impl<K: Key> Job<'_, K> {
    fn budget(&self) -> f64 {
        BITS_PER_KEY * self.yes.len() as f64
    }

    fn hashes(&self, keys: &[K]) -> Vec<u64> {
        keys.iter().map(|key| self.hashing.hash(key)).collect()
    }

    pub fn yes_list(&self) -> YesList {
        YesList::new(self.yes.iter().map(|key| self.hashing.identity(key)).collect(), self.hashing)
    }

    fn exclude<B: Exclude>(&self, start: fn(YesList, f64) -> tamis::Result<B>) -> Made<K> {
        let mut builder = start(self.yes_list(), BITS_PER_KEY)?;
        builder.exclude_many(self.no, self.costs)?;
        Ok(Box::new(Ours(builder.finish()?)))
    }

    fn cascade(&self, build: fn(&[u64], &[u64], f64) -> Result<Cascade>) -> Made<K> {
        let cascade = build(&self.hashes(self.yes), &self.hashes(self.no), self.budget())?;
        self.baseline(cascade.bits(), move |hash| cascade.contains(hash))
    }

    fn baseline(&self, bits: usize, contains: impl Fn(u64) -> bool + 'static) -> Made<K> {
        let hashing = self.hashing;
        Ok(Box::new(Baseline(bits, move |key: &K| contains(hashing.hash(key)))))
    }
}

pub trait Built<K> {
    fn single(&self, keys: &[K], found: &mut [bool]);
    fn bits(&self) -> usize;

    /// False if it has no batch call.
    fn batch(&self, _: &[K], _: &mut [bool]) -> bool {
        false
    }
}

type Made<K> = Result<Box<dyn Built<K>>>;
pub type Contender<K> = (&'static str, fn(&Job<K>) -> Made<K>);

/// The first is the base of the ratios.
pub fn all<K: Key + 'static>() -> Vec<Contender<K>> {
    vec![
        ("classic Bloom, single calls", |job| {
            // The rate at which it takes about the budget.
            let mut filter = ClassicBloomFilter::sized(job.yes.len() as u64, 0.0176, job.hashing)?;
            job.yes.iter().try_for_each(|key| filter.insert(key))?;
            Ok(Box::new(Ours(filter)))
        }),
        ("habf", |job| job.exclude(HabfBuilder::with_bits_per_key)),
        ("fast-habf", |job| job.exclude(FastHabfBuilder::with_bits_per_key)),
        ("habf, as published", |job| job.exclude(HabfBuilder::as_published)),
        ("fast-habf, as published", |job| job.exclude(FastHabfBuilder::as_published)),
        ("yes-no", |job| job.exclude(YesNoBuilder::with_bits_per_key)),
        ("fuse, 7 bits", |job| {
            Ok(Box::new(Ours(FuseFilter::from_hashes(job.hashes(job.yes), 1.0 / 128.0, job.hashing)?)))
        }),
        ("weighted Bloom", |job| {
            let weighted = Weighted::new(&job.hashes(job.yes), &job.hashes(job.no), job.budget());
            job.baseline(weighted.bits(), move |hash| weighted.contains(hash))
        }),
        ("cascade, Bloom first", |job| job.cascade(Cascade::bloom_first)),
        ("cascade, fuse first", |job| job.cascade(Cascade::fuse_first)),
    ]
}

/// For keys that have something to learn from.
pub const LEARNED: Contender<String> = ("learned Bloom", |job| {
    let learned = Learned::new(job.yes, job.no, job.budget(), job.hashing);
    Ok(Box::new(Baseline(learned.bits(), move |key: &String| learned.contains(key))))
});

struct Ours<F>(F);

impl<K: Key, F: Filter> Built<K> for Ours<F> {
    fn single(&self, keys: &[K], found: &mut [bool]) {
        answer_each(
            keys,
            found,
            #[inline(always)]
            |key| self.0.contains(key),
        );
    }

    fn bits(&self) -> usize {
        8 * self.0.memory()
    }

    fn batch(&self, keys: &[K], found: &mut [bool]) -> bool {
        self.0.contains_many(keys, found);
        true
    }
}

/// Its size in bits, and its query.
struct Baseline<Q>(usize, Q);

impl<K, Q: Fn(&K) -> bool> Built<K> for Baseline<Q> {
    fn single(&self, keys: &[K], found: &mut [bool]) {
        answer_each(keys, found, &self.1);
    }

    fn bits(&self) -> usize {
        self.0
    }
}
