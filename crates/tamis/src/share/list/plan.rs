//! How many bits an entry gets, and what misses and false reports that leads to.

use super::super::Terms;
use super::super::spelling::Class;

/// The least bits in a prefix, and the most beyond those that number a list's entries.
pub const LEAST_PREFIX: u32 = 8;
pub const MOST_SLACK: u32 = 14;
/// The bits that `min` shares have beyond the unknown ones. They pay for checking a key, and for collisions.
const SPARE: u32 = 60;
/// With fewer, other keys would add too much to a count.
const LEAST_SHARE: u32 = 3;
/// The most orders in which a group's shares are tried.
pub const TRIALS: u32 = 256;

/// The two parts of an entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Widths {
    pub prefix: u32,
    pub share: u32,
}

/// Whether shares for keys in `min` parts would be no shorter than the keys, which are then kept whole.
pub fn is_whole(class: Class, min: u32) -> bool {
    let unknown = class.bits() - 16;
    min <= 2 || (unknown + SPARE).div_ceil(min) >= unknown
}

/// The prefix bits beyond those that number a list's entries. Another key has a given prefix in about
/// one share in `2^slack`, and such strangers alone must seldom make a group of `min`.
///
/// A long key needs nearly all its shares at once, and so gets more.
pub fn slack(class: Class, &Terms { min, parts, .. }: &Terms) -> u32 {
    let suffices = |slack: &u32| {
        let strangers = f64::from(parts) / f64::from(1 << slack);
        let crowd = || (1..min).fold(1.0, |chance, nth| (chance * strangers / f64::from(nth)).min(1e300));
        4.0 * strangers <= f64::from(min) && crowd() <= 0.01
    };
    ((5..MOST_SLACK).find(suffices).unwrap_or(MOST_SLACK) + class.words().ilog2()).min(MOST_SLACK)
}

impl Widths {
    pub fn new(class: Class, keys: usize, min: u32, slack: u32) -> Self {
        // The logarithm, rounded to the nearest.
        let order = (keys.max(1) as u128).pow(2).ilog2().div_ceil(2);
        let whole = is_whole(class, min);
        let prefix = (order + if whole { 0 } else { slack }).clamp(LEAST_PREFIX, Self::longest_prefix(class));
        let unknown = class.bits() - prefix;
        Self { prefix, share: if whole { unknown } else { (unknown + SPARE).div_ceil(min).max(LEAST_SHARE) } }
    }

    pub fn longest_prefix(class: Class) -> u32 {
        (class.bits() - 1).min(48)
    }

    /// For a list of `keys`, if all parts are like it: the chance to miss a key that is in just `min`
    /// parts, and that to report one which is in a part fewer.
    pub fn predict(self, class: Class, keys: usize, &Terms { min, parts, .. }: &Terms) -> (f64, f64) {
        if is_whole(class, min) {
            return (0.0, 0.0);
        }
        let (load, others) = (keys as f64 * 0.5f64.powi(self.prefix as i32), f64::from(parts - min));
        let needed = (class.bits() - self.prefix + 2).div_ceil(self.share);
        // Every trial may draw a stranger's share. Their number is Poisson.
        let (mean, mut unlucky) = (others * load, 0.0);
        let mut log_chance = -mean;
        for strangers in 1..=(parts - min).min(100_000) {
            log_chance += (mean / f64::from(strangers)).ln();
            unlucky +=
                log_chance.exp() * (1.0 - clean_draw(min, min + strangers, needed)).powi(TRIALS as i32);
        }
        // Two keys with one prefix are told apart, and three may not be. At worst all other keys are persistent.
        let rivals = load * f64::from(parts) / f64::from(min);
        let crowded = 1.0 - (-rivals).exp() * (1.0 + rivals);
        let echo = load * 0.5f64.powi(self.share as i32);
        ((unlucky + crowded).min(1.0), -(-(others + 1.0) * echo).exp_m1())
    }
}

/// The chance that `drawn` of `all` shares are among the `good` ones.
pub fn clean_draw(good: u32, all: u32, drawn: u32) -> f64 {
    (0..drawn.min(good)).map(|nth| f64::from(good - nth) / f64::from(all - nth)).product()
}
