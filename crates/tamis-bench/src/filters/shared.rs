//! The filters that threads share, beside their forms for one thread.

use anyhow::Result;
use tamis::filter::{SharedBloomFilter, SharedVectorQuotientFilter};
use tamis::prelude::*;

use super::harness::{Batch, Contender, Named, case};
use crate::measure::Plan;

pub fn run(plan: &Plan) -> Result<()> {
    for millions in [1, 100] {
        case(plan, "Threads on bloom", millions, |keys| contenders::<SharedBloomFilter>(keys, 0.0037))?;
        case(plan, "Threads on vector-quotient", millions, |keys| {
            contenders::<SharedVectorQuotientFilter>(keys, 0.0046)
        })?;
    }
    Ok(())
}

fn contenders<F: Shared<Exclusive: Clone> + 'static>(keys: usize, fpr: f64) -> Result<Vec<Named<u64>>> {
    // Copying touches every page, so no insert pays for a fault.
    let empty = F::Exclusive::sized(keys as u64, fpr, tamis::Hashing::default())?;
    let shared = |threads| Threads { filter: F::from(empty.clone()), threads, bytes: empty.memory() };
    Ok(vec![
        ("exclusive", Box::new(Batch(empty.clone()))),
        ("shared, 1 thread", Box::new(shared(1))),
        ("shared, 2 threads", Box::new(shared(2))),
    ])
}

/// Gives each thread an equal part of the keys, for one batch call. Starting them is in the time.
struct Threads<F> {
    filter: F,
    threads: usize,
    bytes: usize,
}

impl<F: Shared> Contender<u64> for Threads<F> {
    fn insert(&mut self, keys: &[u64]) {
        std::thread::scope(|scope| {
            for keys in keys.chunks(keys.len().div_ceil(self.threads)) {
                scope.spawn(|| self.filter.insert_many(keys).expect("the keys are within the capacity"));
            }
        });
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        let part = keys.len().div_ceil(self.threads);
        std::thread::scope(|scope| {
            for (keys, found) in keys.chunks(part).zip(found.chunks_mut(part)) {
                scope.spawn(|| self.filter.contains_many(keys, found));
            }
        });
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.bytes)
    }
}
