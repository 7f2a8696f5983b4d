//! How many functions a key has, and how the bits are divided between the two tables.
//!
//! Only arithmetic that IEEE 754 defines to the bit is used, so that every platform finds the same shape.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::expressor::Expressor;
use crate::filter::bloom::{fill_after, highest, power};
use crate::{Error, Result};

pub(super) const MOST_FUNCTIONS: usize = 5;
pub(super) const FUNCTIONS: RangeInclusive<usize> = 3..=MOST_FUNCTIONS;
/// The expressor's share of the bits, in percent.
const SHARES: RangeInclusive<u32> = 5..=25;
const BITS: RangeInclusive<f64> = 1.0..=128.0;
/// Five functions take 77 bits per key for this.
const MIN_FPR: f64 = 1e-6;
/// What a match of an unlisted key counts for beside one of a listed key, when a setting is chosen.
const UNLISTED_WEIGHT: f64 = 0.02;

/// What is asked of a filter.
#[derive(Clone, Copy, Debug)]
pub(super) enum Size {
    Rate(f64),
    Bits(f64),
    /// Bits per key, divided as in the paper.
    Published(f64),
}

impl Size {
    pub fn rate(fpr: f64) -> Result<Self> {
        (MIN_FPR..1.0).contains(&fpr).then_some(Self::Rate(fpr)).ok_or_else(|| {
            Error::Invalid(format!(
                "a hash adaptive Bloom filter's false-positive rate must be at least {MIN_FPR:e} and below 1, \
                 not {fpr:?}"
            ))
        })
    }

    pub fn checked_bits(bits: f64) -> Result<f64> {
        BITS.contains(&bits).then_some(bits).ok_or_else(|| {
            let (least, most) = BITS.into_inner();
            Error::Invalid(format!(
                "a hash adaptive Bloom filter takes from {least} to {most} bits per key, not {bits:?}"
            ))
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub functions: usize,
    pub bloom_bytes: usize,
    pub expressor_bytes: usize,
}

impl Shape {
    pub fn new<const FAST: bool>(size: Size, keys: usize, no_keys: usize) -> Self {
        let ratio = no_keys as f64 / keys.max(1) as f64;
        let Setting { functions, share, bits } = match size {
            Size::Published(bits) => Setting { functions: 3, share: 0.2, bits },
            Size::Bits(bits) => Setting::for_bits::<FAST>(bits, ratio),
            Size::Rate(fpr) => Setting::for_rate::<FAST>(fpr, ratio),
        };
        let bytes = bits * keys as f64 / 8.0;
        let expressor_bytes = (share * bytes) as usize;
        Self { functions, bloom_bytes: (bytes as usize - expressor_bytes).max(1), expressor_bytes }
    }

    /// A little larger, for a filter that came out above its rate.
    pub fn grown(self) -> Self {
        Self { bloom_bytes: self.bloom_bytes + self.bloom_bytes / 64 + 1, ..self }
    }
}

/// A shape for each key of the yes list. `ratio` is always the keys of the no list for each of those.
#[derive(Clone, Copy)]
struct Setting {
    functions: usize,
    share: f64,
    bits: f64,
}

impl Setting {
    fn for_bits<const FAST: bool>(bits: f64, ratio: f64) -> Self {
        if (8.0..=9.0).contains(&bits) && (0.75..=1.25).contains(&ratio) {
            return Self { functions: 4, share: if FAST { 0.10 } else { 0.12 }, bits };
        }
        let all = FUNCTIONS.cartesian_product(shares(ratio));
        least(all.map(|(functions, share)| Self { functions, share, bits }), |setting| {
            setting.round_one_rate() * (setting.unrepaired::<FAST>(ratio) + UNLISTED_WEIGHT)
        })
    }

    /// The smallest Bloom part for the rate, and an expressor that stays half empty if a share allows it.
    fn for_rate<const FAST: bool>(fpr: f64, ratio: f64) -> Self {
        // The bits that are set vary a little, and a filter above its rate must be built again.
        let aim = 0.99 * fpr;
        let plain = |functions, bits| Self { functions, share: 0.0, bits };
        let enough =
            |functions| highest(1024.0, |bits| bits < 1.0 || plain(functions, bits).round_one_rate() > aim);
        let bloom =
            least(FUNCTIONS.map(|functions| plain(functions, enough(functions))), |setting| setting.bits);
        let wanted = 2.0 * aim * ratio * (bloom.functions * Expressor::<FAST>::CELL_BITS) as f64;
        let all = shares(ratio).map(|share| Self { share, bits: bloom.bits / (1.0 - share), ..bloom });
        all.find_or_last(|setting| setting.share * setting.bits >= wanted).expect("there are shares")
    }

    /// How many of the keys' functions fall on a bit, on average.
    fn load(self) -> f64 {
        self.functions as f64 / (self.bits * (1.0 - self.share))
    }

    fn round_one_rate(self) -> f64 {
        power(fill_after(self.load()), self.functions as u32)
    }

    /// Roughly, the share of the queue that still matches in the end. It follows the expressor as it fills.
    fn unrepaired<const FAST: bool>(self, ratio: f64) -> f64 {
        const STEPS: u32 = 32;
        if ratio == 0.0 {
            return 1.0;
        }
        let (k, fill) = (self.functions as u32, fill_after(self.load()));
        let any_of = |tries: u32, chance: f64| 1.0 - power(1.0 - chance, tries);
        let (sole, step) =
            (self.load() * (1.0 - fill) / fill, self.round_one_rate() * ratio / f64::from(STEPS));
        let harmless = if FAST { 0.0 } else { 1.0 - fill_after(self.load() * ratio * power(fill, k - 1)) };
        let (usable, spares) = (fill + (1.0 - fill) * harmless, Expressor::<FAST>::FAMILY as u32 - k);
        let cells = self.bits * self.share / Expressor::<FAST>::CELL_BITS as f64;
        let (mut used, mut moved, mut left) = (0.0, 0.0, 0.0);
        for _ in 0..STEPS {
            // A cell in use names one of `n` given functions with the chance `n x named`.
            let named = used * f64::from(k - 1) / f64::from(k * k);
            let goes_on = |n: u32, rest: f64| (1.0 - used) * any_of(n, rest) + f64::from(n) * named * rest;
            let fits = goes_on(k, (1..k).fold(1.0, |rest, n| goes_on(n, rest)));
            // The swaps of one owner share their entry cell.
            let enters = 1.0 - used + f64::from(k) * named;
            let repaired = any_of(k, sole * (1.0 - moved) * enters * any_of(spares, usable * fits / enters));
            left += (1.0 - repaired) / f64::from(STEPS);
            moved = (moved + step * repaired).min(1.0);
            used = (used + step * repaired * f64::from(k) * (1.0 - used) / enters / cells).min(1.0);
        }
        // Round two lets through those whose walk happens to be whole.
        left + power(used, k) / f64::from(k * k)
    }
}

/// With no key to repair, the expressor gets nothing.
fn shares(ratio: f64) -> impl Iterator<Item = f64> + Clone {
    (if ratio > 0.0 { SHARES } else { 0..=0 }).map(|percent| f64::from(percent) / 100.0)
}

fn least(settings: impl Iterator<Item = Setting>, score: impl Fn(Setting) -> f64) -> Setting {
    let scored = settings.map(|setting| (score(setting), setting));
    scored.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are settings").1
}
