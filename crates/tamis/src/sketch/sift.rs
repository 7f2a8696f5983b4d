//! Picks out the few hashes of a batch that can still change a sketch.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x8};

use crate::batch::Picked;
use crate::simd;

/// Calls `take` with each of `hashes` that is at most `top`. No branch depends on a single hash.
#[inline(always)]
pub(super) fn each_up_to(top: u64, hashes: &[u64], mut take: impl FnMut(u64)) {
    let (runs, rest) = hashes.as_chunks::<{ Picked::MOST }>();
    dispatch!(simd::level(), simd => for run in runs {
        let parts = run.as_chunks().0.iter().map(|part| u64x8::load_array_ref(simd, part));
        let low = parts.rev().fold(0, |low, part| low << 8 | part.simd_le(top).to_bitmask());
        Picked(low).for_each(|at| take(run[at]));
    });
    rest.iter().filter(|&&hash| hash <= top).for_each(|&hash| take(hash));
}
