//! The filter's four operations, compiled for each vector level and each number of lanes.
//!
//! A filter picks its kernel once. On Zen 3 with a million keys, a single look-up takes 5.8 ns this
//! way, 7.0 through the trait object alone, and 8.2 when every call picks the level and the lanes.

use std::fmt::Debug;

use fearless_simd::{Level, Simd, dispatch};

use super::block::{Block, Pattern};
use crate::batch;
use crate::bits::locate;
use crate::simd::{Usual, prefetch, usual};

/// The numbers of lanes that a block can have. A key sets one bit in each.
pub(super) const LANES: [u32; 3] = [4, 8, 16];

pub(super) trait Operations: Debug + Send + Sync {
    fn contains(&self, block: &Block, hash: u64) -> bool;

    /// Returns whether a bit changed.
    fn insert(&self, block: &mut Block, hash: u64) -> bool;

    fn contains_all(&self, blocks: &[Block], hashes: &[u64], found: &mut [bool]);

    /// Returns how many of the hashes changed a bit.
    fn insert_all(&self, blocks: &mut [Block], hashes: &[u64]) -> u64;
}

/// The operations for one level and one of [`LANES`].
#[derive(Clone, Copy, Debug)]
pub(super) struct Kernel {
    pub any: &'static dyn Operations,
    /// Set for eight lanes on a usual CPU, where a single call skips the trip through `any`.
    direct: Option<Usual>,
}

impl Kernel {
    pub fn new(level: Level, lanes: u32) -> Self {
        // These boxes have no size, so nothing is allocated or leaked.
        let any = Box::leak(dispatch!(level, simd => match lanes {
            4 => Box::new(Compiled::<_, 4>(simd)) as Box<dyn Operations>,
            8 => Box::new(Compiled::<_, 8>(simd)),
            _ => Box::new(Compiled::<_, 16>(simd)),
        }));
        Self { any, direct: usual(level).filter(|_| lanes == 8) }
    }

    #[inline(always)]
    pub fn contains(&self, block: &Block, hash: u64) -> bool {
        match self.direct {
            Some(simd) => Compiled::<_, 8>(simd).contains(block, hash),
            None => {
                std::hint::cold_path();
                self.any.contains(block, hash)
            }
        }
    }

    #[inline(always)]
    pub fn insert(&self, block: &mut Block, hash: u64) -> bool {
        match self.direct {
            Some(simd) => Compiled::<_, 8>(simd).insert(block, hash),
            None => {
                std::hint::cold_path();
                self.any.insert(block, hash)
            }
        }
    }
}

#[derive(Debug)]
struct Compiled<S, const K: usize>(S);

impl<S: Simd, const K: usize> Operations for Compiled<S, K> {
    #[inline(always)]
    fn contains(&self, block: &Block, hash: u64) -> bool {
        let simd = self.0;
        simd.vectorize(
            #[inline(always)]
            move || Pattern::<S, K>::of(simd, hash).is_in(block),
        )
    }

    #[inline(always)]
    fn insert(&self, block: &mut Block, hash: u64) -> bool {
        let simd = self.0;
        simd.vectorize(
            #[inline(always)]
            move || Pattern::<S, K>::of(simd, hash).add_to(block),
        )
    }

    fn contains_all(&self, mut blocks: &[Block], hashes: &[u64], found: &mut [bool]) {
        let simd = self.0;
        simd.vectorize(
            #[inline(always)]
            move || {
                let found = &mut found[..hashes.len()];
                batch::drive(
                    &mut blocks,
                    hashes.len(),
                    #[inline(always)]
                    |blocks, index| fetch(blocks, hashes[index]),
                    #[inline(always)]
                    |blocks, index, at| {
                        found[index] = Pattern::<S, K>::of(simd, hashes[index]).is_in(&blocks[at])
                    },
                );
            },
        );
    }

    fn insert_all(&self, blocks: &mut [Block], hashes: &[u64]) -> u64 {
        let simd = self.0;
        simd.vectorize(
            #[inline(always)]
            move || {
                let mut changed = 0;
                batch::drive(
                    blocks,
                    hashes.len(),
                    #[inline(always)]
                    |blocks, index| fetch(blocks, hashes[index]),
                    #[inline(always)]
                    |blocks, index, at| {
                        changed += u64::from(Pattern::<S, K>::of(simd, hashes[index]).add_to(&mut blocks[at]))
                    },
                );
                changed
            },
        )
    }
}

/// Finds the block of `hash`, and starts loading it.
#[inline(always)]
fn fetch(blocks: &[Block], hash: u64) -> usize {
    let at = locate(hash, blocks.len());
    prefetch(blocks.as_ptr().wrapping_add(at));
    at
}
