//! The leading bits of a hash, which stand for every hash that starts with them.

/// The bits, then a 1, then zeros. Two prefixes are either apart, or one holds the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Prefix(pub u64);

impl Prefix {
    /// The prefix of every hash.
    pub const ALL: Self = Self(1 << 63);
    /// The most bits in a prefix.
    pub const MAX_LEN: u32 = 63;

    /// The first `len` bits of `hash`.
    #[inline(always)]
    pub fn of(hash: u64, len: u32) -> Self {
        Self((hash >> (63 - len) | 1) << (63 - len))
    }

    #[inline(always)]
    pub fn len(self) -> u32 {
        63 - self.0.trailing_zeros()
    }

    /// The least hash that starts with it.
    #[inline(always)]
    pub fn first(self) -> u64 {
        self.0 & (self.0 - 1)
    }

    /// The greatest hash that starts with it.
    #[inline(always)]
    pub fn last(self) -> u64 {
        self.0 | (self.0 - 1)
    }

    pub fn halves(self) -> [Self; 2] {
        [self.first(), self.last()].map(|hash| Self::of(hash, self.len() + 1))
    }

    /// The hashes that it shares with `other`, if there are any.
    #[inline(always)]
    pub fn within(self, other: Self) -> Option<Self> {
        let overlap = self.first() <= other.last() && other.first() <= self.last();
        overlap.then_some(if self.len() > other.len() { self } else { other })
    }
}

/// The share of all hashes that start with a given `len` bits.
pub fn share(len: u32) -> f64 {
    0.5f64.powi(len as i32)
}

/// Drops the prefixes that lie within another. They must be in the order of their first hashes.
pub fn drop_nested(prefixes: &mut Vec<Prefix>) {
    prefixes.dedup_by(|later, kept| {
        let nested = later.first() <= kept.last();
        if nested && later.len() < kept.len() {
            *kept = *later;
        }
        nested
    });
}
