//! Counts, kept in the slots of a run.
//!
//! A run lists its items in rising order. An item `y` that came once is `y`, twice `y y`, and more
//! often `y MARK digits MARK`. The digits are those of the count less 3, lowest first, in base
//! `2^width - 2`, each plus 2. So a count never takes more slots than as many different items would.

use std::iter::Peekable;

/// The slot on either side of a count's digits.
pub const MARK: u64 = 1;
/// The least count that has marks.
pub const MARKED_FROM: u64 = 3;
/// The least item, and the slot of the digit 0.
pub const LEAST: u64 = 2;
/// The least width of a slot.
pub const MIN_WIDTH: u32 = 3;
/// The slots of the greatest count at the least width.
const MOST_SLOTS: usize = 28;

fn base(width: u32) -> u64 {
    (1 << width) - LEAST
}

/// The slots of an item with its count.
pub struct Encoded {
    slots: [u64; MOST_SLOTS],
    len: usize,
}

impl Encoded {
    #[inline]
    pub fn new(item: u64, count: u64, width: u32) -> Self {
        let mut encoded = Self { slots: [item; MOST_SLOTS], len: count.min(2) as usize };
        if let Some(mut rest) = count.checked_sub(MARKED_FROM) {
            encoded.slots[1] = MARK;
            while rest > 0 {
                encoded.push(rest % base(width) + LEAST);
                rest /= base(width);
            }
            encoded.push(MARK);
        }
        encoded
    }

    fn push(&mut self, slot: u64) {
        self.slots[self.len] = slot;
        self.len += 1;
    }

    pub fn slots(&self) -> &[u64] {
        &self.slots[..self.len]
    }
}

/// An item of a run, as it was read.
#[derive(Clone, Copy)]
pub struct Counted {
    pub quotient: usize,
    pub item: u64,
    /// 0 if the slots are not what [`Encoded`] gives for any count.
    pub count: u64,
    pub slots: usize,
}

/// Reads items from slots, each given with its quotient.
pub struct Items<I: Iterator> {
    slots: Peekable<I>,
    width: u32,
}

impl<I: Iterator<Item = (usize, u64)>> Items<I> {
    pub fn new(slots: I, width: u32) -> Self {
        Self { slots: slots.peekable(), width }
    }

    /// Reads on from an opening mark. `None` if the digits are malformed.
    fn long_count(&mut self, counted: &mut Counted) -> Option<u64> {
        let (mut count, mut weight, mut digit) = (MARKED_FROM, Some(1u64), 1);
        loop {
            let (_, slot) = self.slots.next_if(|&(quotient, _)| quotient == counted.quotient)?;
            counted.slots += 1;
            if slot == MARK {
                return (digit > 0).then_some(count);
            }
            digit = slot - LEAST;
            count = count.checked_add(digit.checked_mul(weight?)?)?;
            weight = weight?.checked_mul(base(self.width));
        }
    }
}

impl<I: Iterator<Item = (usize, u64)>> Iterator for Items<I> {
    type Item = Counted;

    #[inline(always)]
    fn next(&mut self) -> Option<Counted> {
        let (quotient, item) = self.slots.next()?;
        let mut counted = Counted { quotient, item, count: 1, slots: 1 };
        if let Some((_, slot)) =
            self.slots.next_if(|&next| next == (quotient, item) || next == (quotient, MARK))
        {
            counted.slots = 2;
            counted.count = if slot == MARK { self.long_count(&mut counted).unwrap_or(0) } else { 2 };
        }
        Some(counted)
    }
}
