//! The generator behind a sample's random choices.

use std::hash::{BuildHasher, RandomState};

use crate::Hashing;
use crate::key::mix;

/// SplitMix64. Its state is saved with the sample.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Random(pub u64);

impl Random {
    /// One that differs from run to run.
    pub fn fresh() -> Self {
        Self(RandomState::new().hash_one(0))
    }

    pub fn seeded(seed: u64) -> Self {
        Self(mix(seed))
    }

    /// Makes later choices depend on `bytes`, so that shards with one seed and different data go
    /// separate ways.
    pub fn stir(&mut self, bytes: &[u8]) {
        self.0 = mix(self.0 ^ Hashing::default().hash(bytes));
    }

    /// A number above 0 and below 1.
    #[inline(always)]
    pub fn unit(&mut self) -> f64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        f64::from_bits(1f64.to_bits() | mix(self.0) >> 12) - (1.0 - f64::EPSILON / 2.0)
    }

    /// The index of one of `weights`, by its share of their sum, unless that is zero.
    pub fn pick(&mut self, weights: impl Iterator<Item = f64> + Clone) -> Option<usize> {
        let mut left = self.unit() * weights.clone().sum::<f64>();
        weights.into_iter().position(|weight| {
            left -= weight;
            left < 0.0
        })
    }
}
