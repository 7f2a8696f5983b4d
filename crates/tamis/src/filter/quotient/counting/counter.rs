//! Counts, kept in the slots of a run.
//!
//! A run lists its items in rising order. An item `y` that came once is `y`, twice `y y`, and more
//! often `y MARK digits MARK`. The digits are those of the count less 3, lowest first, in base
//! `2^width - 2`, each plus 2. So a count never takes more slots than as many different items would.
//!
//! An adaptive filter counts in base `2^(width - 1) - 2`, which leaves it the slots whose top bit is
//! set. An item may then be followed by `MARK e` for each further piece `e` of its key's hash, and
//! after those, if it came more than once, by the `MARK digits MARK` of its count plus 1.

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

/// The bits of a hash after its fingerprint, as far as an item holds them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Extension {
    pub len: u32,
    /// Aligned left, with zeros after them.
    pub bits: u64,
}

impl Extension {
    /// The first `len` bits of `tail`, and zeros past its end.
    pub fn of(tail: u64, len: u32) -> Self {
        Self { len, bits: tail & !u64::MAX.unbounded_shr(len) }
    }

    /// Whether `tail` starts with it.
    #[inline(always)]
    pub fn covers(self, tail: u64) -> bool {
        Self::of(tail, self.len) == self
    }

    /// Its slots, where counts have this `base`.
    pub fn slots(self, base: u64) -> impl Iterator<Item = u64> {
        let piece = (base + LEAST).ilog2();
        (0..self.len / piece)
            .flat_map(move |at| [MARK, 1 << piece | self.bits << (at * piece) >> (64 - piece)])
    }
}

/// The slots of an item with its count.
pub struct Encoded {
    slots: [u64; MOST_SLOTS],
    len: usize,
}

impl Encoded {
    #[inline]
    pub fn new(item: u64, count: u64, base: u64) -> Self {
        let mut encoded = Self { slots: [item; MOST_SLOTS], len: count.min(2) as usize };
        if let Some(mut rest) = count.checked_sub(MARKED_FROM) {
            encoded.slots[1] = MARK;
            while rest > 0 {
                encoded.push(rest % base + LEAST);
                rest /= base;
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
    pub extension: Extension,
    /// 0 if the slots are not what [`Encoded`] gives for any count.
    pub count: u64,
    pub slots: usize,
}

/// Reads items from slots, each given with its quotient.
pub struct Items<I: Iterator> {
    slots: Peekable<I>,
    base: u64,
}

impl<I: Iterator<Item = (usize, u64)>> Items<I> {
    pub fn new(slots: I, base: u64) -> Self {
        Self { slots: slots.peekable(), base }
    }

    /// Reads on from the mark after an item, and returns its count. `None` if the slots are malformed.
    fn after_mark(&mut self, counted: &mut Counted) -> Option<u64> {
        let (quotient, piece) = (counted.quotient, (self.base + LEAST).ilog2());
        while let Some((_, slot)) = self.slots.next_if(|next| next.0 == quotient && next.1 >> piece != 0) {
            counted.extension.bits |= (slot << (64 - piece)).checked_shr(counted.extension.len)?;
            counted.extension.len += piece;
            counted.slots += 1;
            if self.slots.next_if_eq(&(quotient, MARK)).is_none() {
                return Some(1);
            }
            counted.slots += 1;
        }
        Some(self.long_count(counted)? - u64::from(counted.extension.len > 0))
    }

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
            weight = weight?.checked_mul(self.base);
        }
    }
}

impl<I: Iterator<Item = (usize, u64)>> Iterator for Items<I> {
    type Item = Counted;

    #[inline(always)]
    fn next(&mut self) -> Option<Counted> {
        let (quotient, item) = self.slots.next()?;
        let mut counted = Counted { quotient, item, extension: Extension::default(), count: 1, slots: 1 };
        if let Some((_, slot)) =
            self.slots.next_if(|&next| next == (quotient, item) || next == (quotient, MARK))
        {
            counted.slots = 2;
            counted.count = if slot == MARK { self.after_mark(&mut counted).unwrap_or(0) } else { 2 };
        }
        Some(counted)
    }
}
