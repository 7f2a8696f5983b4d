//! The counting quotient filter and the growable one, beside `qfilter` and `scalable_cuckoo_filter`.

use std::hint::black_box;

use anyhow::{Result, anyhow};
use scalable_cuckoo_filter::ScalableCuckooFilter;
use tamis::Hashing;
use tamis::filter::{AdaptiveQuotientFilter, GrowableFilter, QuotientFilter};
use tamis::prelude::*;

use super::harness::{Batch, Contender, Named, Single, answer_each, filled_case};
use super::limit::BareLines;
use crate::measure::{Plan, percent, print_table};

/// The tables of `qfilter` have a power of two of slots. This many keys are 90% of 2^20.
const LOADED: u32 = 943_718;
/// A little fewer, so that no shard of a grown filter has just doubled.
const NEARLY_LOADED: u32 = 930_000;
/// The rate of 8-bit remainders at that load.
const QUOTIENT_FPR: f64 = 0.00355;
const GROWABLE_FPR: f64 = 0.001;
const GROWTH: usize = 1000;

pub fn run(plan: &Plan) -> Result<()> {
    // One call inserts all the keys, so that its time covers every load and every growth.
    for turns in [1, 128] {
        filled_case(plan, "Quotient filter", turns, LOADED, turns, counting)?;
        filled_case(plan, "Growable filter of known size", turns, LOADED, turns, presized)?;
        filled_case(plan, "Growable filter grown 1,000-fold", turns, NEARLY_LOADED, turns, grown)?;
    }
    size_over_growth(plan)
}

/// The adaptive filter beside the counting one whose code it shares.
pub fn run_adaptive(plan: &Plan) -> Result<()> {
    [1, 128]
        .into_iter()
        .try_for_each(|turns| filled_case(plan, "Adaptive quotient filter", turns, LOADED, turns, adaptive))
}

fn adaptive(keys: usize) -> Result<Vec<Named<u64>>> {
    let plain = QuotientFilter::new(keys as u64, QUOTIENT_FPR)?;
    let fresh = AdaptiveQuotientFilter::new(keys as u64 + 1, QUOTIENT_FPR)?;
    // One fix puts a filter on the paths that look for extensions.
    let mut taught = fresh.clone();
    taught.insert_hash(0).and_then(|()| taught.report_hash(1))?;
    let mut all: Vec<Named<u64>> = vec![
        ("counting, batch", Box::new(Batch(plain.clone()))),
        ("counting, single", Box::new(Single(plain.clone()))),
    ];
    all.extend(beside_qfilter(fresh, qfilter::Filter::new(keys as u64, 1.0 / 256.0))?);
    (all[2].0, all[3].0) = ("adaptive, batch", "adaptive, single");
    all.insert(4, ("adaptive after a fix, batch", Box::new(Batch(taught))));
    Ok(all)
}

/// Copying touches every page, so no insert pays for a fault.
fn beside_qfilter<F: Dynamic>(
    tamis: F,
    peer: Result<qfilter::Filter, qfilter::Error>,
) -> Result<Vec<Named<u64>>> {
    let peer = peer.map_err(|error| anyhow!("qfilter: {error}"))?;
    Ok(vec![
        ("Tamis, batch", Box::new(Batch(tamis.clone()))),
        ("Tamis, single", Box::new(Single(tamis.clone()))),
        ("qfilter", Box::new(Qfilter(black_box(Hashing::default()), peer.clone()))),
    ])
}

fn counting(keys: usize) -> Result<Vec<Named<u64>>> {
    let tamis = QuotientFilter::new(keys as u64, QUOTIENT_FPR)?;
    let limit = BareLines::<2>::new(tamis.memory());
    let mut all = beside_qfilter(tamis, qfilter::Filter::new(keys as u64, 1.0 / 256.0))?;
    all.push(("limit: hash, prefetch, touch two lines", Box::new(limit)));
    Ok(all)
}

/// `qfilter` is given the same measured rate, which it then doubles with each growth.
fn presized(keys: usize) -> Result<Vec<Named<u64>>> {
    let keys = keys as u64;
    let peer = qfilter::Filter::new_resizeable(keys, 2 * keys, 1.0 / 1024.0);
    beside_qfilter(GrowableFilter::with_capacity(keys, GROWABLE_FPR)?, peer)
}

/// `qfilter` alone is told the final size.
fn grown(keys: usize) -> Result<Vec<Named<u64>>> {
    let first = keys / GROWTH;
    let peer = qfilter::Filter::new_resizeable(first as u64, keys as u64, 1.0 / 1024.0);
    let mut all = beside_qfilter(GrowableFilter::with_capacity(first as u64, GROWABLE_FPR)?, peer)?;
    if keys <= NEARLY_LOADED as usize {
        all.push(("scalable_cuckoo_filter", Box::new(ScalableCuckooFilter::<u64>::new(first, GROWABLE_FPR))));
    }
    Ok(all)
}

/// The bits per key at each of 1,000 equal steps of growth, averaged over the steps and over the doublings.
fn size_over_growth(plan: &Plan) -> Result<()> {
    let title = "Growable filter at 0.1%, bits per key over 1,000-fold growth";
    if !plan.includes(title) {
        return Ok(());
    }
    let mut rows = Vec::new();
    for first in [100, 1000, 16_000] {
        let mut filter = GrowableFilter::with_capacity(first, GROWABLE_FPR)?;
        let mut sizes = Vec::new();
        for step in 1..=GROWTH as u64 {
            filter.insert_many(&((step - 1) * first..step * first).collect::<Vec<_>>())?;
            sizes.push((step as f64, 8.0 * filter.memory() as f64 / (step * first) as f64));
        }
        let mean = |weight: fn(f64) -> f64| {
            let total: f64 = sizes.iter().map(|&(step, _)| weight(step)).sum();
            sizes.iter().map(|&(step, bits)| bits * weight(step)).sum::<f64>() / total
        };
        let most = sizes.iter().map(|&(_, bits)| bits).fold(0.0, f64::max);
        let mut row = vec![first.to_string()];
        row.extend([mean(|_| 1.0), mean(f64::recip), most].map(|bits| format!("{bits:.2}")));
        row.push(percent(filter.fpr()));
        rows.push(row);
    }
    print_table(title, &["first guess", "mean by key", "mean by doubling", "most", "final rate"], rows);
    Ok(())
}

struct Qfilter(Hashing, qfilter::Filter);

impl Contender<u64> for Qfilter {
    fn insert(&mut self, keys: &[u64]) {
        for key in keys {
            self.1.insert_fingerprint(true, self.0.hash(key)).expect("the keys are within the capacity");
        }
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        answer_each(
            keys,
            found,
            #[inline(always)]
            |key| self.1.contains_fingerprint(self.0.hash(key)),
        );
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.1.memory_usage())
    }
}

/// It takes no ready hash, so it uses its own.
impl Contender<u64> for ScalableCuckooFilter<u64> {
    fn insert(&mut self, keys: &[u64]) {
        for key in keys {
            self.insert(key);
        }
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        answer_each(keys, found, |key| self.contains(key));
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.bits() as usize / 8)
    }
}
