//! Filters that keep a short tag of each key in one of two buckets, and so can remove it again.
//!
//! The three kinds differ only in how tags lie in a bucket. They follow Fan, Andersen, Kaminsky and
//! Mitzenmacher, "Cuckoo Filter: Practically Better Than Bloom"; Pandey and others, "Vector Quotient
//! Filters"; and Breslow and Jayasena, "Morton Filters".

mod batches;
mod cuckoo;
mod engine;
mod layout;
mod ledger;
mod morton;
mod place;
mod places;
mod shape;
mod shared;
mod single;
mod slots;
#[cfg(test)]
mod tests;
mod vector;
mod versioned;

use self::engine::Engine;
use self::shape::Family;
pub use self::shared::SharedVectorQuotientFilter;
use super::{Dynamic, Filter, Insert, Remove};
use crate::format::{Reader, Writer};
use crate::simd::Level;
use crate::{Facts, Hashing, Result, Summary};

macro_rules! kind {
    ($(#[$doc:meta])* $name:ident, $kind:literal, $family:expr) => {
        $(#[$doc])*
        ///
        /// ```
        #[doc = concat!("use tamis::filter::", stringify!($name), ";")]
        /// use tamis::prelude::*;
        ///
        #[doc = concat!("let mut live = ", stringify!($name), "::new(1_000_000, 0.005)?;")]
        /// live.insert_many(&["a", "b"])?;
        /// live.remove("a");
        /// assert!(live.contains("b") && !live.contains("a"));
        /// # Ok::<(), tamis::Error>(())
        /// ```
        #[derive(Clone, Debug)]
        pub struct $name(Engine);

        impl $name {
            /// A filter for `capacity` different keys, whose false-positive rate is never over `fpr`.
            pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
                Engine::new($family, capacity, fpr).map(Self)
            }

            /// The same empty filter under another seed or secret.
            ///
            /// # Panics
            /// If it already holds keys, since it would no longer find them.
            pub fn with_hashing(self, hashing: Hashing) -> Self {
                assert!(self.is_empty(), "the hashing of a filter is chosen before its first key");
                Self(Engine { hashing, ..self.0 })
            }

            /// The same filter on other vector instructions, which changes its speed and nothing else.
            pub fn with_level(self, level: Level) -> Self {
                Self(self.0.with_level(level))
            }

            /// How many keys it holds, each as often as it was inserted.
            pub fn len(&self) -> u64 {
                self.0.ledger.keys()
            }

            /// Whether it holds no key.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// How many different keys it is sure to take, however often each is inserted.
            pub fn capacity(&self) -> u64 {
                self.0.ledger.capacity
            }

            /// The false-positive rate that it keeps to when full.
            pub fn max_fpr(&self) -> f64 {
                self.0.max_fpr
            }
        }

        impl Filter for $name {
            #[inline(always)]
            fn contains_hash(&self, hash: u64) -> bool {
                self.0.contains(hash)
            }

            fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
                self.0.contains_all(hashes, found);
            }

            fn memory(&self) -> usize {
                self.0.memory()
            }

            fn fpr(&self) -> f64 {
                self.0.fpr()
            }
        }

        impl Insert for $name {
            #[inline(always)]
            fn insert_hash(&mut self, hash: u64) -> Result<()> {
                self.0.insert(hash)
            }

            fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
                self.0.insert_all(hashes)
            }
        }

        impl Remove for $name {
            #[inline(always)]
            fn remove_hash(&mut self, hash: u64) -> bool {
                self.0.remove(hash)
            }

            fn remove_hashes(&mut self, hashes: &[u64]) -> usize {
                self.0.remove_all(hashes)
            }
        }

        impl Dynamic for $name {
            fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
                Ok(Self::new(capacity, fpr)?.with_hashing(hashing))
            }
        }

        impl Summary for $name {
            const KIND: &'static str = $kind;

            #[inline(always)]
            fn hashing(&self) -> &Hashing {
                &self.0.hashing
            }

            fn facts(&self) -> Facts {
                self.0.facts()
            }

            /// Adds every copy of every key of `other`, unless the different keys exceed the capacity.
            fn merge(&mut self, other: &Self) -> Result<()> {
                self.0.merge(&other.0)
            }

            fn write<'a>(&'a self, file: &mut Writer<'a>) {
                self.0.write(file);
            }

            fn read(file: &mut Reader) -> Result<Self> {
                Engine::read($family, file).map(Self)
            }

            fn filter_view(&self) -> Option<&dyn Filter> {
                Some(self)
            }

            fn insert_view(&mut self) -> Option<&mut dyn Insert> {
                Some(self)
            }

            fn remove_view(&mut self) -> Option<&mut dyn Remove> {
                Some(self)
            }
        }
    };
}

kind! {
    /// A filter that removes keys, with tags of just the width that the rate calls for.
    CuckooFilter, "cuckoo", Family::Cuckoo
}

kind! {
    /// A filter that removes keys, and whose inserts stay fast as it fills. It is smallest at rates
    /// of 0.46% and 0.0023%.
    VectorQuotientFilter, "vector-quotient", Family::Vector
}

kind! {
    /// A filter that removes keys, and in which most look-ups read one cache line. It is smallest at
    /// rates of 0.55% and 0.0025%.
    MortonFilter, "morton", Family::Morton
}
