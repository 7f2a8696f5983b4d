//! Where a key's equation lies in one layer of a ribbon.

use crate::bits::locate;
use crate::key::mix;

/// The rows of a bucket, whose keys share one threshold.
pub(super) const BUCKET: usize = 128;
/// The rows of a group, which are stored together, and the width of an equation.
pub(super) const GROUP: usize = 64;
/// The buckets of a shard, which is solved on its own and has one more group for its last equations.
pub(super) const SHARD: usize = 1024;
/// A key that starts at a lower row of its bucket than the threshold is in a later layer.
pub(super) const THRESHOLDS: [usize; 4] = [0, 18, 39, BUCKET];

#[derive(Clone, Copy, Debug)]
pub(super) struct Layer {
    pub buckets: usize,
    /// The buckets in the layers before it.
    pub first_bucket: usize,
    /// The groups in the layers before it.
    pub first_group: usize,
}

impl Layer {
    /// The layer of `buckets` buckets that comes after `layers`.
    pub fn after(layers: &[Self], buckets: usize) -> Self {
        let (first_bucket, first_group) = layers
            .last()
            .map_or((0, 0), |last| (last.first_bucket + last.buckets, last.first_group + last.groups()));
        Self { buckets, first_bucket, first_group }
    }

    pub fn groups(&self) -> usize {
        self.buckets * (BUCKET / GROUP) + self.buckets.div_ceil(SHARD)
    }

    /// The first row of the equation of `hash`, not counting the added groups of shards.
    #[inline(always)]
    pub fn start(&self, hash: u64) -> usize {
        locate(hash, self.buckets * BUCKET)
    }

    /// The group that holds the row `start`.
    #[inline(always)]
    pub fn group(&self, start: usize) -> usize {
        self.first_group + start / GROUP + start / (SHARD * BUCKET)
    }

    /// The bucket that holds the row `start`.
    #[inline(always)]
    pub fn bucket(&self, start: usize) -> usize {
        self.first_bucket + start / BUCKET
    }
}

/// The hash that stands for the same key in the next layer.
#[inline(always)]
pub(super) fn next_hash(hash: u64) -> u64 {
    mix(hash ^ 0x9e37_79b9_7f4a_7c15)
}

/// A bit for each row from its start that is in the equation of `hash`.
#[inline(always)]
pub(super) fn coefficients(hash: u64) -> u64 {
    next_hash(hash) | 1
}
