//! What the adaptive cuckoo, telescoping and broom filters share.

use crate::Error;
use crate::key::mix;

/// Hash function number `function` of the key with this hash.
#[inline(always)]
pub(in crate::filter) fn rehash(hash: u64, function: u64) -> u64 {
    mix(hash.wrapping_add(mix(function + 1)))
}

#[cold]
pub(in crate::filter) fn full(len: u64) -> Error {
    Error::Full(format!("the filter is full: it has no room for this key beside its {len} others"))
}

/// The calls of a filter that has the fields `hashing` and `map`, and the methods `with_map` and `len`.
macro_rules! mapped {
    ($filter:ident<$bound:ident = $usual:ty>) => {
        impl $filter {
            /// A filter for `capacity` keys, whose false-positive rate is then at most `fpr`. Its map is in memory.
            pub fn new(capacity: u64, fpr: f64) -> $crate::Result<Self> {
                Self::with_map(capacity, fpr, <$usual>::default())
            }
        }

        impl<M: $bound> $filter<M> {
            /// The same empty filter under another seed or secret.
            ///
            /// # Panics
            /// If it already holds keys, since it would no longer find them.
            pub fn with_hashing(self, hashing: $crate::Hashing) -> Self {
                assert!(self.is_empty(), "the hashing of a filter is chosen before its first key");
                Self { hashing, ..self }
            }

            /// Whether it holds no key.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// Its map.
            pub fn map(&self) -> &M {
                &self.map
            }

            /// Its map, to flush for instance. The filter loses keys if the records are changed.
            pub fn map_mut(&mut self) -> &mut M {
                &mut self.map
            }
        }
    };
}

pub(in crate::filter) use mapped;
