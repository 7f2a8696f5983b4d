//! Bloom filters at one false-positive rate.

use anyhow::Result;
use tamis::Hashing;
use tamis::filter::{BloomFilter, ClassicBloomFilter, CountingBloomFilter, SplitBlockBloomFilter};
use tamis::prelude::*;

use super::harness::{Batch, Contender, Named, Single, answer_each, case};
use super::limit::BareLines;
use crate::keys::BenchKey;
use crate::measure::Plan;

/// `sbbf-rs-safe` is sized in whole bits per key. The others are asked for the rate that this gives.
const SPLIT_BLOCK_BITS: usize = 13;
const FPR: f64 = 0.0037;

pub fn run(plan: &Plan) -> Result<()> {
    for millions in [1, 100] {
        case::<u64>(plan, "Bloom filter", millions, contenders)?;
        case::<String>(plan, "Bloom filter", millions, contenders)?;
        case::<u64>(plan, "Other Bloom kinds", millions, other_kinds)?;
    }
    Ok(())
}

fn contenders<K: BenchKey>(keys: usize) -> Result<Vec<Named<K>>> {
    // Copying touches every page, as `sbbf-rs-safe` does when it is made, so no insert pays for a fault.
    let tamis = BloomFilter::new(keys as u64, FPR)?;
    let fastbloom = fastbloom::BloomFilter::with_false_pos(FPR).expected_items(keys);
    let hashing = std::hint::black_box(Hashing::default());
    Ok(vec![
        ("Tamis, batch", Box::new(Batch(tamis.clone()))),
        ("Tamis, single", Box::new(Single(tamis.clone()))),
        ("sbbf-rs-safe", Box::new((hashing, sbbf_rs_safe::Filter::new(SPLIT_BLOCK_BITS, keys)))),
        ("fastbloom", Box::new((hashing, fastbloom.clone()))),
        ("limit: hash, prefetch, touch a line", Box::new(BareLines::<1>::new(tamis.memory()))),
    ])
}

fn other_kinds(keys: usize) -> Result<Vec<Named<u64>>> {
    let classic = ClassicBloomFilter::new(keys as u64, FPR)?;
    let counting = CountingBloomFilter::new(keys as u64, FPR)?;
    let split = SplitBlockBloomFilter::new(keys as u64, FPR)?;
    let fastbloom = fastbloom::BloomFilter::with_false_pos(FPR).expected_items(keys);
    Ok(vec![
        ("classic, batch", Box::new(Batch(classic.clone()))),
        ("classic, single", Box::new(Single(classic.clone()))),
        ("fastbloom", Box::new((std::hint::black_box(Hashing::default()), fastbloom.clone()))),
        ("counting, batch", Box::new(Batch(counting.clone()))),
        ("counting, single", Box::new(Single(counting.clone()))),
        ("split-block, batch", Box::new(Batch(split.clone()))),
        ("split-block, single", Box::new(Single(split.clone()))),
    ])
}

/// The two peers have the same calls, and no trait in common.
macro_rules! peer {
    ($type:ty, $storage:ident) => {
        impl<K: Key> Contender<K> for (Hashing, $type) {
            fn insert(&mut self, keys: &[K]) {
                for key in keys {
                    self.1.insert_hash(self.0.hash(key));
                }
            }

            fn query(&self, keys: &[K], found: &mut [bool]) {
                answer_each(
                    keys,
                    found,
                    #[inline(always)]
                    |key| self.1.contains_hash(self.0.hash(key)),
                );
            }

            fn bytes(&self) -> Option<usize> {
                Some(size_of_val(self.1.$storage()))
            }
        }
    };
}
peer!(sbbf_rs_safe::Filter, as_bytes);
peer!(fastbloom::BloomFilter, as_slice);
