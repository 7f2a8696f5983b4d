//! The 16 bytes that the exact table holds beside a hash.
//!
//! Most keys span fewer than 64 periods, and one cell holds their whole history. A longer history is
//! a chain of further entries in the same table, so it costs no allocation and is found in any order.

use bytemuck::{Pod, Zeroable};

const NAMED: u64 = 1;
const CHAINED: u64 = 2;
const LINK: u64 = 4;
const FLAG_BITS: u32 = 3;
const FIRST_SHIFT: u32 = 24;
const MAX_COUNT: u64 = (1 << (FIRST_SHIFT - FLAG_BITS)) - 1;

/// | Cell | `bits` | `rest`, above the flags |
/// |---|---|---|
/// | a short history | bit `i` is the period `first + i` | `first` in 40 bits, the count in 21 |
/// | a chained key | its count | its number of periods |
/// | a link of a chain | the bitmap of a range of 64 periods | the range of the next link |
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Cell {
    pub bits: u64,
    rest: u64,
}

impl Cell {
    pub fn chained(periods: u64, count: u64, named: bool) -> Self {
        Self { bits: count, rest: periods << FLAG_BITS | CHAINED | u64::from(named) }
    }

    pub fn link(bits: u64, next: i64) -> Self {
        Self { bits, rest: (next << FLAG_BITS) as u64 | LINK }
    }

    /// Whether it has only just been made.
    #[inline(always)]
    pub fn is_new(self) -> bool {
        self.bits | self.rest == 0
    }

    #[inline(always)]
    pub fn is_chained(self) -> bool {
        self.rest & CHAINED != 0
    }

    pub fn is_link(self) -> bool {
        self.rest & LINK != 0
    }

    #[inline(always)]
    pub fn is_named(self) -> bool {
        self.rest & NAMED != 0
    }

    pub fn set_named(&mut self, named: bool) {
        self.rest = self.rest & !NAMED | u64::from(named);
    }

    #[inline(always)]
    pub fn first(self) -> i64 {
        self.rest as i64 >> FIRST_SHIFT
    }

    pub fn next(self) -> i64 {
        self.rest as i64 >> FLAG_BITS
    }

    /// A key's number of periods and of records.
    #[inline(always)]
    pub fn figures(self) -> (u64, u64) {
        let above = self.rest >> FLAG_BITS;
        if self.is_chained() {
            (above, self.bits)
        } else {
            (self.bits.count_ones().into(), above & MAX_COUNT)
        }
    }

    /// This history with one more record, and whether that is right: it is for a short history that
    /// stays short and does not begin earlier.
    #[inline(always)]
    pub fn with_later(self, period: i64) -> (Self, bool) {
        let (at, rest) = (period.wrapping_sub(self.first()) as u64, self.rest.wrapping_add(1 << FLAG_BITS));
        let fits = (at < 64) & (self.rest & (CHAINED | LINK) == 0) & (rest & MAX_COUNT << FLAG_BITS != 0);
        (Self { bits: self.bits | 1 << (at % 64), rest }, fits)
    }

    /// This history with `count` more records in the periods `first + i` for each bit `i` of `bits`,
    /// if it is still short. Periods come in any order, so no branch depends on which is earlier.
    #[inline(always)]
    pub fn with(self, first: i64, bits: u64, count: u64) -> Option<Self> {
        let ours = std::hint::select_unpredictable(self.bits == 0, first, self.first());
        let start = ours.min(first);
        let (up, at) = (ours.wrapping_sub(start) as u64, first.wrapping_sub(start) as u64);
        let count = (self.rest >> FLAG_BITS & MAX_COUNT).saturating_add(count);
        let fits = (self.rest & (CHAINED | LINK) == 0)
            & (up <= self.bits.leading_zeros().into())
            & (at <= bits.leading_zeros().into())
            & (count <= MAX_COUNT)
            & (first << FIRST_SHIFT >> FIRST_SHIFT == first);
        fits.then(|| Self {
            bits: self.bits << up | bits << at,
            rest: (start << FIRST_SHIFT) as u64 | count << FLAG_BITS | self.rest & NAMED,
        })
    }
}
