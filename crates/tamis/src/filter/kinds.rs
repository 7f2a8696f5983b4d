//! Every kind of filter, for programs that choose one by name.

use super::{Dynamic, Filter, Insert, Static};
use crate::{Hashing, Registry, Result};

/// The kinds. A line here gives a kind to the registry, the command line and the property tests.
pub static KINDS: &[Kind] = &[
    // Bloom filters
    Kind::dynamic::<super::BloomFilter>(),
    Kind::dynamic::<super::ClassicBloomFilter>(),
    Kind::dynamic::<super::CountingBloomFilter>(),
    Kind::dynamic::<super::SplitBlockBloomFilter>(),
    // Quotient filters
    Kind::dynamic::<super::GrowableFilter>(),
    Kind::dynamic::<super::QuotientFilter>(),
    Kind::dynamic::<super::AdaptiveQuotientFilter>(),
    // Filters with two places for a key
    Kind::dynamic::<super::CuckooFilter>(),
    Kind::dynamic::<super::VectorQuotientFilter>(),
    Kind::dynamic::<super::MortonFilter>(),
    // Static filters
    Kind::fixed::<super::FuseFilter>(),
    Kind::fixed::<super::XorFilter>(),
    Kind::fixed::<super::RibbonFilter>(),
    Kind::fixed::<super::YesNoFilter>(),
    Kind::fixed::<super::HabfFilter>(),
    Kind::fixed::<super::FastHabfFilter>(),
];

/// A kind of filter.
#[derive(Clone, Copy, Debug)]
pub struct Kind {
    /// Its name, in files and on the command line.
    pub name: &'static str,
    /// How to make one.
    pub maker: Maker,
    pub(crate) register: fn(&mut Registry),
}

/// How to make a filter.
#[derive(Clone, Copy, Debug)]
#[expect(clippy::type_complexity, reason = "the signatures of the two traits")]
pub enum Maker {
    /// See [`Dynamic::sized`].
    Dynamic(fn(u64, f64, Hashing) -> Result<Box<dyn Insert>>),
    /// See [`Static::from_hashes`].
    Static(fn(Vec<u64>, f64, Hashing) -> Result<Box<dyn Filter>>),
}

impl Kind {
    /// The kind with this name.
    pub fn named(name: &str) -> Option<&'static Self> {
        KINDS.iter().find(|kind| kind.name == name)
    }

    /// The static kind to use at the rate `fpr`: `fuse`, which is faster, if a large one is within a
    /// quarter of the least size that any filter has, and otherwise `ribbon`.
    pub fn best_static(fpr: f64) -> &'static Self {
        if super::fixed::fuse_wastes_little(fpr) {
            &const { Self::fixed::<super::FuseFilter>() }
        } else {
            &const { Self::fixed::<super::RibbonFilter>() }
        }
    }

    /// A kind that starts empty.
    pub const fn dynamic<F: Dynamic>() -> Self {
        let maker = Maker::Dynamic(|capacity, fpr, hashing| Ok(Box::new(F::sized(capacity, fpr, hashing)?)));
        Self { name: F::KIND, maker, register: Registry::add::<F> }
    }

    /// A kind that is built from all its keys.
    pub const fn fixed<F: Static>() -> Self {
        let maker = Maker::Static(|hashes, fpr, hashing| Ok(Box::new(F::from_hashes(hashes, fpr, hashing)?)));
        Self { name: F::KIND, maker, register: Registry::add::<F> }
    }
}
