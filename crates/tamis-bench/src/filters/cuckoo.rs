//! Filters that remove keys. The peers' tables are powers of two, so the keys fill 90% of one.

use std::hash::Hasher;

use anyhow::Result;
use scalable_cuckoo_filter::{ScalableCuckooFilter, ScalableCuckooFilterBuilder};
use tamis::Hashing;
use tamis::filter::{CuckooFilter, MortonFilter, SharedVectorQuotientFilter, VectorQuotientFilter};
use tamis::prelude::*;

use super::harness::{Batch, Contender, Named, Single, TURN, answer_each, case_in_turns};
use super::limit::BareLines;
use crate::measure::{Plan, Samples, print_table};

const LOAD: f64 = 0.9;
/// Rates that give tags of 11 bits in the cuckoo filter, and of 8 bits in the others.
const CUCKOO_FPR: f64 = 0.0038;
const VECTOR_FPR: f64 = 0.0046;
const MORTON_FPR: f64 = 0.0055;

pub fn run(plan: &Plan) -> Result<()> {
    for (slots, turns) in [(1 << 20, 1), (1 << 27, 100)] {
        let turn = (LOAD * f64::from(slots / turns)) as u32;
        case_in_turns::<u64>(plan, "Removing filters", turns, turn, contenders)?;
    }
    for millions in [1, 100] {
        inserts_by_load(plan, millions)?;
    }
    Ok(())
}

/// The capacity at which `keys` make a load of [`LOAD`], in a kind whose full load is `full`.
fn roomy(keys: usize, full: f64) -> u64 {
    (keys as f64 * full / LOAD) as u64
}

fn contenders(keys: usize) -> Result<Vec<Named<u64>>> {
    // Copying touches every page, so no insert pays for a fault.
    let vector = VectorQuotientFilter::new(roomy(keys, 0.95), VECTOR_FPR)?;
    let cuckoo = CuckooFilter::new(roomy(keys, 0.94), CUCKOO_FPR)?;
    let morton = MortonFilter::new(roomy(keys, 0.95), MORTON_FPR)?;
    let full_vector = VectorQuotientFilter::new(keys as u64, VECTOR_FPR)?;
    let full_cuckoo = CuckooFilter::new(keys as u64, CUCKOO_FPR)?;
    let hashing = std::hint::black_box(Hashing::default());
    let mut contenders: Vec<Named<u64>> = vec![
        ("vector quotient, batch", Box::new(Batch(vector.clone()))),
        ("vector quotient, batch, 95% load", Box::new(Batch(full_vector.clone()))),
        ("vector quotient, single", Box::new(Single(vector.clone()))),
        ("cuckoo, batch", Box::new(Batch(cuckoo.clone()))),
        ("cuckoo, batch, 94% load", Box::new(Batch(full_cuckoo.clone()))),
        (
            "cuckoo, batch, 12-bit tags",
            Box::new(Batch(CuckooFilter::new(roomy(keys, 0.94), 0.0019)?.clone())),
        ),
        ("cuckoo, single", Box::new(Single(cuckoo.clone()))),
        ("Morton, batch", Box::new(Batch(morton.clone()))),
        ("limit: hash, prefetch, touch two lines", Box::new(BareLines::<2>::new(vector.memory()))),
        ("qfilter", Box::new(Peer(hashing, qfilter::Filter::new(keys as u64, 0.004)?))),
        ("cuckoofilter", Box::new(Peer(hashing, Plain::with_capacity(keys)))),
    ];
    // These would add minutes to the large case.
    if keys <= TURN as usize {
        let scalable = ScalableCuckooFilterBuilder::new().initial_capacity(keys).hasher(Ready::default());
        let atomic = atomic_cuckoo_filter::CuckooFilterBuilder::<Ready>::default().capacity(keys);
        contenders.extend::<[Named<u64>; 5]>([
            ("atomic-cuckoo-filter", Box::new(Peer(hashing, atomic.fingerprint_size(8).build()?))),
            (
                "scalable_cuckoo_filter",
                Box::new(Peer(hashing, scalable.false_positive_probability(0.008).finish())),
            ),
            (
                "cuckoo, batch, 8-bit tags",
                Box::new(Batch(CuckooFilter::new(roomy(keys, 0.94), 0.031)?.clone())),
            ),
            ("Morton, single", Box::new(Single(morton.clone()))),
            (
                "shared vector quotient, batch",
                Box::new((vector.memory(), SharedVectorQuotientFilter::from(vector.clone()))),
            ),
        ]);
    }
    Ok(contenders)
}

/// Times the inserts from 8% to 12% load, and those from 88% to 92%.
fn inserts_by_load(plan: &Plan, millions: u32) -> Result<()> {
    let title = format!("Inserts by load, {millions}M integers, ns per key");
    if !plan.includes(&title) {
        return Ok(());
    }
    let (capacity, rounds) = (u64::from(millions * TURN), plan.rounds.div_ceil(millions));
    let rows = [
        fill(
            "vector quotient",
            &VectorQuotientFilter::new(capacity, VECTOR_FPR)?,
            capacity * 100 / 95,
            rounds,
        )?,
        fill("cuckoo", &CuckooFilter::new(capacity, CUCKOO_FPR)?, capacity * 100 / 94, rounds)?,
        fill("Morton", &MortonFilter::new(capacity, MORTON_FPR)?, capacity * 100 / 95, rounds)?,
    ];
    print_table(&title, &["", "at 10%", "at 90%"], rows);
    Ok(())
}

fn fill(name: &str, empty: &impl Dynamic, slots: u64, rounds: u32) -> Result<Vec<String>> {
    let (mut low, mut high, step) = (Samples::default(), Samples::default(), slots / 100);
    for _ in 0..rounds {
        let mut filter = empty.clone();
        for percent in 0..92 {
            let keys: Vec<u64> = (percent * step..(percent + 1) * step).collect();
            match percent {
                8..12 => low.time(keys.len(), || filter.insert_many(&keys))?,
                88.. => high.time(keys.len(), || filter.insert_many(&keys))?,
                _ => filter.insert_many(&keys)?,
            }
        }
    }
    Ok(vec![name.into(), low.beside(&low), high.beside(&low)])
}

impl Contender<u64> for (usize, SharedVectorQuotientFilter) {
    fn insert(&mut self, keys: &[u64]) {
        self.1.insert_many(keys).expect("the keys are within the capacity");
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        self.1.contains_many(keys, found);
    }

    fn bytes(&self) -> Option<usize> {
        Some(self.0)
    }
}

/// Scrambles a word with one multiplication, for peers that insist on hashing a hash, and their tags.
#[derive(Clone, Default)]
struct Ready(u64);

impl Hasher for Ready {
    #[inline(always)]
    fn write(&mut self, bytes: &[u8]) {
        bytes.iter().for_each(|&byte| self.write_u64(byte.into()));
    }

    #[inline(always)]
    fn write_u64(&mut self, word: u64) {
        self.0 = self.0.rotate_left(8) ^ word;
    }

    #[inline(always)]
    fn write_usize(&mut self, word: usize) {
        self.write_u64(word as u64);
    }

    #[inline(always)]
    fn finish(&self) -> u64 {
        let product = u128::from(self.0) * 0x9e37_79b9_7f4a_7c15;
        (product >> 64) as u64 ^ product as u64
    }
}

struct Peer<F>(Hashing, F);

type Plain = cuckoofilter::CuckooFilter<Ready>;

macro_rules! peer {
    ($type:ty, |$filter:ident, $hash:ident| $insert:expr, $contains:expr, $bytes:expr) => {
        impl Contender<u64> for Peer<$type> {
            fn insert(&mut self, keys: &[u64]) {
                for key in keys {
                    let ($filter, $hash) = (&mut self.1, self.0.hash(key));
                    $insert;
                }
            }

            fn query(&self, keys: &[u64], found: &mut [bool]) {
                answer_each(
                    keys,
                    found,
                    #[inline(always)]
                    |key| {
                        let ($filter, $hash) = (&self.1, self.0.hash(key));
                        $contains
                    },
                );
            }

            fn bytes(&self) -> Option<usize> {
                let $filter = &self.1;
                Some($bytes)
            }
        }
    };
}

peer! {
    qfilter::Filter,
    |filter, hash| filter.insert_fingerprint(true, hash).expect("it has room"),
    filter.contains_fingerprint(hash),
    filter.memory_usage()
}
peer! {
    Plain,
    |filter, hash| filter.add(&hash).expect("it has room"),
    filter.contains(&hash),
    filter.memory_usage()
}
peer! {
    atomic_cuckoo_filter::CuckooFilter<Ready>,
    |filter, hash| filter.insert(&hash).expect("it has room"),
    filter.contains(&hash),
    filter.capacity()
}
peer! {
    ScalableCuckooFilter<u64, Ready>,
    |filter, hash| filter.insert(&hash),
    filter.contains(&hash),
    filter.bits() as usize / 8
}
