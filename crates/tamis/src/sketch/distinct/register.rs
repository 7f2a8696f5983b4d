//! One ExaLogLog register, with t = 2 and d = 24.
//!
//! A hash gives a *value* from 1 to 164: four values for each *level*, and each level half as
//! likely as the one below. A register keeps the highest value that it has seen, and whether it has
//! seen each of the 24 below that.

use bytemuck::{Pod, Zeroable};

/// How many values below the highest a register remembers.
pub(super) const HISTORY: u32 = 24;
/// The level is the number of trailing zeros among this many low bits of the hash. That does not
/// depend on the precision, so a sketch is reduced by merging its registers.
pub(super) const TOP_LEVEL: u32 = 40;
pub(super) const LEVELS: usize = TOP_LEVEL as usize + 1;
pub(super) const MAX_VALUE: u32 = 4 * LEVELS as u32;
/// The hash bits from here up choose the register.
pub(super) const VALUE_BITS: u32 = TOP_LEVEL + 2;
/// The weights of all values add up to this.
pub(super) const TOTAL_WEIGHT: u64 = 1 << VALUE_BITS;

const HISTORY_MASK: u32 = (1 << HISTORY) - 1;

#[inline(always)]
pub(super) fn value_of(hash: u64) -> u32 {
    4 * (hash | 1 << TOP_LEVEL).trailing_zeros() + (hash >> TOP_LEVEL & 3) as u32 + 1
}

#[inline(always)]
pub(super) fn level_of(value: u32) -> usize {
    (value as usize - 1) / 4
}

/// How many of the [`TOTAL_WEIGHT`] possible hashes give one value of `level`.
#[inline(always)]
pub(super) fn weight(level: usize) -> u64 {
    (1u64 << (TOP_LEVEL - 1) >> level).max(1)
}

/// The highest value in the top byte. Bit `24 - n` tells of the value `n` below it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Register(u32);

impl Register {
    /// The highest value seen, or zero.
    #[inline(always)]
    pub fn highest(self) -> u32 {
        self.0 >> HISTORY
    }

    /// The lowest value that it has not forgotten.
    #[inline(always)]
    pub fn lowest(self) -> u32 {
        self.highest().saturating_sub(HISTORY).max(1)
    }

    /// Whether seeing `value` would change it.
    #[inline(always)]
    pub fn is_open(self, value: u32) -> bool {
        // Bit 0 stands for all that is forgotten, bit 25 for the highest value, 26 for all above.
        let open = (!self.0 & HISTORY_MASK) << 1 | 1 << (HISTORY + 2);
        open >> (value + HISTORY + 1).saturating_sub(self.highest()).min(HISTORY + 2) & 1 != 0
    }

    /// The lowest value that would change it.
    pub fn first_open(self) -> u32 {
        let absent = (HISTORY + 1).saturating_sub(self.highest()).min(HISTORY);
        let open = (!self.0 & HISTORY_MASK) >> absent << absent | 1 << (HISTORY + 1);
        self.highest() + open.trailing_zeros() - HISTORY
    }

    /// The register after seeing `value`.
    #[inline(always)]
    pub fn with(self, value: u32) -> Self {
        self.union(Self(value << HISTORY))
    }

    /// The register that has seen the values of both.
    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        let (high, low) = (Self(self.0.max(other.0)), Self(self.0.min(other.0)));
        let seen = low.0 & HISTORY_MASK | u32::from(low.0 != 0) << HISTORY;
        Self(high.0 | seen.unbounded_shr(high.highest() - low.highest()) & HISTORY_MASK)
    }

    /// The weight of the values that would change it.
    pub fn open_weight(self) -> u64 {
        // Above the highest value's level, each level and all the later ones weigh alike.
        let next_level = self.highest().div_ceil(4);
        let above = if next_level > TOP_LEVEL { 0 } else { TOTAL_WEIGHT >> next_level };
        above + self.open_weight_below(4 * next_level + 1)
    }

    /// The weight of the values below `end` that would change it.
    #[inline(always)]
    pub fn open_weight_below(self, end: u32) -> u64 {
        (self.lowest()..end).map(|value| u64::from(self.is_open(value)) * weight(level_of(value))).sum()
    }

    /// The values that it is known to have seen.
    pub fn seen(self) -> impl Iterator<Item = u32> {
        (self.lowest()..=self.highest()).filter(move |&value| !self.is_open(value))
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn agrees_with_a_set_of_values() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..2_000 {
            let (mut register, mut set) = (Register::default(), BTreeSet::new());
            let top = random.u32(1..=MAX_VALUE);
            for _ in 0..random.usize(0..12) {
                let value = random.u32(top.saturating_sub(40).max(1)..=top);
                register = register.with(value);
                set.insert(value);
            }
            let lowest = set.last().map_or(0, |highest| highest.saturating_sub(HISTORY));
            assert!(register.seen().eq(set.range(lowest..).copied()));
            let open: Vec<_> = (lowest.max(1)..=MAX_VALUE).filter(|value| !set.contains(value)).collect();
            assert!((1..=MAX_VALUE).filter(|&value| register.is_open(value)).eq(open.iter().copied()));
            assert_eq!(register.first_open(), open.first().copied().unwrap_or(MAX_VALUE + 1));
            assert_eq!(
                register.open_weight(),
                open.iter().map(|&value| weight(level_of(value))).sum::<u64>()
            );
        }
    }
}
