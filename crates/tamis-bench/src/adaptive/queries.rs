//! The streams of keys outside the set. Members are numbered from 0, and these from 2^40.

use crate::keys::zipf;

pub const QUERIES: usize = 3_000_000;
const OUTSIDE: u64 = 1 << 40;
const RANKS: u32 = 10_000_000;
const EXPONENT: f64 = 1.5;

/// No key comes twice.
pub fn uniform() -> Vec<u64> {
    (OUTSIDE..).take(QUERIES).collect()
}

/// Zipf's law exactly, since the first ranks decide the outcome. [`zipf`] gives rank `k` the area
/// under the curve up to `k + 1`, so a draw is kept in proportion to the height over that area.
pub fn zipfian() -> Vec<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    let weight =
        |rank: f64| rank.powf(-EXPONENT) / (rank.powf(1.0 - EXPONENT) - (rank + 1.0).powf(1.0 - EXPONENT));
    let draws = std::iter::repeat_with(|| (zipf(&mut random, RANKS, EXPONENT), random.f64()));
    let kept = draws.filter(|&(rank, coin)| coin * weight(1.0) <= weight(f64::from(rank + 1)));
    kept.map(|(rank, _)| OUTSIDE + u64::from(rank)).take(QUERIES).collect()
}
