//! Static filters at a false-positive rate of 1/256.

use anyhow::Result;
use tamis::Hashing;
use tamis::filter::{FuseFilter, RibbonFilter, XorFilter};
use tamis::prelude::*;
use xorf::{BinaryFuse8, Xor8};

use super::harness::{Contender, Named, answer_each, built_case};
use super::limit::BareLines;
use crate::measure::Plan;

const FPR: f64 = 1.0 / 256.0;

pub fn run(plan: &Plan) -> Result<()> {
    for millions in [1, 100] {
        built_case(plan, "Fuse filter", millions, fuse)?;
        built_case(plan, "Xor filter", millions, xor)?;
        built_case(plan, "Ribbon filter", millions, ribbon)?;
    }
    Ok(())
}

fn fuse(keys: usize) -> Result<Vec<Named<u64>>> {
    let build = |keys: &[u64]| BinaryFuse8::try_from(keys).expect("the keys differ");
    let mut contenders = tamis::<FuseFilter>();
    contenders.push(("xorf", Box::new(Peer::<_, false>::new(build))));
    contenders.push(("xorf, handed Tamis's hash", Box::new(Peer::<_, true>::new(build))));
    contenders.push(("limit: hash, prefetch, touch 3 lines", Box::new(BareLines::<3>::new(keys / 8 * 9))));
    Ok(contenders)
}

fn xor(_: usize) -> Result<Vec<Named<u64>>> {
    let mut contenders = tamis::<XorFilter>();
    contenders.push(("xorf", Box::new(Peer::<_, false>::new(|keys| Xor8::from(keys)))));
    Ok(contenders)
}

fn ribbon(keys: usize) -> Result<Vec<Named<u64>>> {
    let mut contenders = tamis::<RibbonFilter>();
    contenders.push(("limit: hash, prefetch, touch 2 lines", Box::new(BareLines::<2>::new(keys))));
    Ok(contenders)
}

fn tamis<F: Static>() -> Vec<Named<u64>> {
    vec![
        ("Tamis, batch", Box::new(Built::<F, true>(None))),
        ("Tamis, single", Box::new(Built::<F, false>(None))),
    ]
}

struct Built<F, const BATCH: bool>(Option<F>);

impl<F: Static, const BATCH: bool> Contender<u64> for Built<F, BATCH> {
    fn insert(&mut self, keys: &[u64]) {
        self.0 = Some(F::from_keys(keys, FPR).expect("the rate is in range"));
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        let filter = self.0.as_ref().expect("it was built");
        if BATCH {
            return filter.contains_many(keys, found);
        }
        answer_each(
            keys,
            found,
            #[inline(always)]
            |key| filter.contains(key),
        );
    }

    fn bytes(&self) -> Option<usize> {
        self.0.as_ref().map(F::memory)
    }
}

/// `xorf` takes integers as they are. Any other key must be `HASHED` to one first.
struct Peer<F, const HASHED: bool>(Option<F>, fn(&[u64]) -> F, Hashing);

impl<F, const HASHED: bool> Peer<F, HASHED> {
    fn new(build: fn(&[u64]) -> F) -> Self {
        Self(None, build, std::hint::black_box(Hashing::default()))
    }
}

impl<F: xorf::Filter<u64>, const HASHED: bool> Contender<u64> for Peer<F, HASHED> {
    fn insert(&mut self, keys: &[u64]) {
        let mut hashes = vec![0; if HASHED { keys.len() } else { 0 }];
        self.0 = Some(self.1(if HASHED { self.2.hash_many(keys, &mut hashes) } else { keys }));
    }

    fn query(&self, keys: &[u64], found: &mut [bool]) {
        let filter = self.0.as_ref().expect("it was built");
        answer_each(
            keys,
            found,
            #[inline(always)]
            |&key| filter.contains(&if HASHED { self.2.hash(key) } else { key }),
        );
    }

    fn bytes(&self) -> Option<usize> {
        self.0.as_ref().map(F::len)
    }
}
