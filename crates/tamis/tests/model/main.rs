//! Keys, the container, and the summaries with certain bounds, each beside a model too simple to be wrong.

mod container;
mod damage;
mod datasketches;
mod frequency;
mod gated;
mod keys;
mod panes;
mod persistent;
mod quantiles;
mod ranks;
mod reconcile;
mod sampling;
mod sets;
mod similarity;
mod top;
mod window;

use fastrand::Rng;
use tamis::prelude::*;

/// A stream of key numbers: flat, skewed, or with its heavy keys first or last.
fn stream(rng: &mut Rng) -> Vec<u32> {
    let (len, keys) = (1 << rng.u32(3..14), f64::from(1 << rng.u32(1..13)));
    let flat = rng.u8(..4) == 0;
    let mut draw = || if flat { rng.f64() * keys } else { keys.powf(rng.f64()) } as u32;
    let mut stream: Vec<_> = (0..len).map(|_| draw()).collect();
    match rng.u8(..4) {
        0 => stream.sort_unstable(),
        1 => stream.sort_unstable_by(|a, b| b.cmp(a)),
        _ => {}
    }
    stream
}

/// The bytes of a key number: digits, short text or long text.
fn name(key: u32) -> Vec<u8> {
    match key % 16 {
        0 => format!("{key:x>200}"),
        1..8 => key.to_string(),
        _ => format!("key-{key}"),
    }
    .into_bytes()
}

/// A budget from nothing to more than any stream here needs.
fn budget(rng: &mut Rng) -> usize {
    rng.usize(..100 << rng.clone().u32(..15))
}

/// Builds one summary of `records` through random splits, merges, saves and squeezes.
fn assemble<S: Budgeted, R>(rng: &mut Rng, records: &[R], build: &impl Fn(&mut Rng, &[R]) -> S) -> S {
    let mut summary = if rng.u8(..5) < 2 {
        let (left, right) = records.split_at(rng.usize(..=records.len()));
        let mut left = assemble(rng, left, build);
        left.merge(&assemble(rng, right, build)).unwrap();
        left
    } else {
        build(rng, records)
    };
    match rng.u8(..6) {
        0 => summary.set_memory(budget(rng)),
        1 => summary = S::from_bytes(&summary.to_bytes()).unwrap(),
        _ => {}
    }
    summary
}
