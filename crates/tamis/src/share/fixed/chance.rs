//! The chances behind sizes and predictions. They use only the four operations, whose results are the
//! same on every machine, because all machines must choose the same sizes.

use super::super::list::clean_draw;
use super::Layout;

pub fn power(base: f64, exponent: u32) -> f64 {
    let bits = (0..u32::BITS - exponent.leading_zeros()).rev();
    bits.fold(1.0, |power, bit| power * power * if exponent >> bit & 1 == 1 { base } else { 1.0 })
}

/// The chances of 0, 1, 2 and more rare events, of which `mean` are expected.
pub fn poisson(mean: f64) -> impl Iterator<Item = f64> {
    let first = (1.0, none_of(mean));
    std::iter::successors(Some(first), move |(next, chance)| Some((next + 1.0, chance * mean / next)))
        .map(|(_, chance)| chance)
}

/// `exp(-mean)`.
pub fn none_of(mean: f64) -> f64 {
    let small = mean / 1024.0;
    power(1.0 / (1.0 + small * (1.0 + small / 2.0 * (1.0 + small / 3.0 * (1.0 + small / 4.0)))), 1024)
}

/// A number of such events that is seldom exceeded: once in a million times, or in 2,000 of the times
/// that there is any, since a key may be reported only because there was one.
pub fn at_most(mean: f64) -> u32 {
    let (mut left, seldom) = (1.0, (0.0005 * (1.0 - none_of(mean))).max(1e-6));
    let is_last = |chance| {
        left -= chance;
        left < seldom
    };
    poisson(mean).take(1000).position(is_last).map_or((2.0 * mean) as u32, |events| events as u32)
}

/// The chance that fewer than `needed` of `all` come off, each with the chance `each`.
pub fn fewer(needed: u32, all: u32, each: f64) -> f64 {
    let (mut ways, mut sum) = (1.0, 0.0);
    for some in 0..needed.min(all + 1) {
        sum += ways * power(each, some) * power(1.0 - each, all - some);
        // Where this would overflow, the chance that it multiplies is zero.
        ways = (ways * f64::from(all - some) / f64::from(some + 1)).min(1e290);
    }
    sum
}

/// The chance that no trial finds a key with `good` entries, in a group with about so many `strangers`.
pub fn mingled(layout: Layout, good: u32, strangers: f64) -> f64 {
    let drawn = 66u32.div_ceil(layout.share_bits);
    let solved = |strangers| match layout.trials {
        _ if good < drawn => 0.0,
        1 => f64::from(strangers == 0),
        trials => 1.0 - power(1.0 - clean_draw(good, good + strangers, drawn), trials),
    };
    if strangers > 50.0 {
        return 1.0 - solved(strangers as u32);
    }
    let cases = (0..12 + 3 * strangers as u32).zip(poisson(strangers));
    (1.0 - cases.map(|(strangers, chance)| chance * solved(strangers)).sum::<f64>()).max(0.0)
}

/// The greatest of `misses`, which is given the share of the parts that each other key is in.
pub fn at_worst(misses: impl Fn(f64) -> f64) -> f64 {
    (1..=20).map(|twentieths| misses(f64::from(twentieths) / 20.0)).fold(0.0, f64::max).min(1.0)
}
