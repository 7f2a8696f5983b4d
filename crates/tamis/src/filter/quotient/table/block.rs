//! One block of 64 slots, stored a bit of every slot to a word, so that one operation compares or
//! moves all its slots whatever their width.

use fearless_simd::Simd;

use super::bits;
use crate::bits::select;

/// The words of a block: a bit for each quotient that has a run, a bit for each slot that ends a
/// run, then the planes. Plane `k` holds bit `k` of every slot.
pub const OCCUPIED: usize = 0;
pub const RUN_ENDS: usize = 1;
pub const PLANES: usize = 2;

/// The words from a block's first to the end of the table.
#[derive(Clone, Copy)]
pub struct Block<'a> {
    pub words: &'a [u64],
    pub width: usize,
}

/// The slots of a block by how they compare with a value.
pub struct Order {
    pub equal: u64,
    pub less: u64,
}

impl Block<'_> {
    #[inline(always)]
    pub fn planes(&self) -> &[u64] {
        &self.words[PLANES..PLANES + self.width]
    }

    /// The value in a slot.
    #[inline(always)]
    pub fn get(&self, slot: usize) -> u64 {
        self.planes().iter().rev().fold(0, |value, plane| value << 1 | plane >> slot & 1)
    }

    /// The slots that have a bit set in plane `lowest` or above.
    #[inline(always)]
    pub fn any_from(&self, _: impl Simd, lowest: usize) -> u64 {
        self.planes()[lowest..].iter().fold(0, |any, plane| any | plane)
    }

    /// The slots that equal `value` in plane `lowest` and above.
    #[inline(always)]
    pub fn equal_from(&self, _: impl Simd, lowest: usize, value: u64) -> u64 {
        !self
            .planes()
            .iter()
            .enumerate()
            .skip(lowest)
            .fold(0, |differ, (k, plane)| differ | plane ^ spread(value, k))
    }

    #[inline(always)]
    pub fn compare(&self, _: impl Simd, value: u64) -> Order {
        let mut order = Order { equal: u64::MAX, less: 0 };
        for (k, plane) in self.planes().iter().enumerate().rev() {
            order.less |= order.equal & !plane & spread(value, k);
            order.equal &= !(plane ^ spread(value, k));
        }
        order
    }

    /// The slots that equal `value` above their own lowest set bit.
    #[inline(always)]
    pub fn prefixes_of(&self, _: impl Simd, value: u64) -> u64 {
        let (mut differ, mut begun) = (0, 0);
        for (k, plane) in self.planes().iter().enumerate() {
            differ |= (plane ^ spread(value, k)) & begun;
            begun |= plane;
        }
        !differ
    }
}

#[inline(always)]
fn spread(value: u64, bit: usize) -> u64 {
    (value >> bit & 1).wrapping_neg()
}

/// Puts `value` in the lowest slot of `span` and moves the others of `span` up by one.
#[inline(always)]
pub fn shift_in(_: impl Simd, words: &mut [u64], width: usize, span: u64, value: u64) {
    let first = span & span.wrapping_neg();
    for (k, plane) in words[PLANES..PLANES + width].iter_mut().enumerate() {
        *plane = *plane & !span | *plane << 1 & (span ^ first) | spread(value, k) & first;
    }
}

/// The part of a quotient's run that lies in its home block.
#[derive(Clone, Copy)]
pub struct Home {
    /// The slots from where the run starts, or would start, to the end of the block.
    pub onward: u64,
    /// The slots of the run.
    pub run: u64,
    /// Whether the quotient has a run that ends in a later block.
    pub leaves: bool,
}

impl Home {
    #[inline(always)]
    pub fn of(simd: impl Simd, words: &[u64], spill: usize, slot: usize) -> Self {
        let (occupied, own) = (words[OCCUPIED], bits::from(spill));
        let ends = words[RUN_ENDS] & own;
        let earlier = (occupied & !bits::from(slot)).count_ones();
        // A run starts after the spill or after the run before it, and never before its own slot.
        let starts = ends << 1 | own & own.wrapping_neg();
        let onward = bits::from(select(simd, starts, earlier) as usize) & bits::from(slot);
        let has_run = spread(occupied, slot);
        let end = ends & onward;
        Self { onward, run: onward & bits::through_lowest(end) & has_run, leaves: has_run != 0 && end == 0 }
    }
}
