//! A set of fingerprints of which none is a prefix of another.
//!
//! A fingerprint is a prefix of a key's *code*: a 0, the number that the table keeps, further bits
//! of the hash, and a 0. The table has a slot for each code. A fingerprint that is longer than that
//! is also in a list, and two codes with the same number both have one.

use fearless_simd::{Fallback, Level};

use super::super::compiled::on_cpu;
use super::super::counting::shape::Shape;
use super::super::growable::prefix::Prefix;
use super::super::table::{Table, spans};
use super::super::unreachable_rate;
use super::prefixes::Prefixes;
use crate::bits::reduce;
use crate::filter::adapt::mapped::rehash;
use crate::{Result, simd};

/// The fewest bits that a fingerprint must be able to grow by.
const MIN_SPARE: u32 = 10;

#[derive(Clone, Debug)]
pub struct Prints {
    pub shape: Shape,
    pub table: Table,
    pub long: Prefixes,
    /// The bits of a code after its number.
    spare: u32,
    level: Level,
}

/// The length of the shortest prefix of `code` that `other` does not have. They must differ.
fn apart(code: u64, other: u64) -> u32 {
    (code ^ other).leading_zeros() + 1
}

impl Prints {
    pub fn new(capacity: u64, fpr: f64) -> Result<Self> {
        let shape = Shape::for_rate(capacity, fpr, 0)?;
        let spare = shape.range.leading_zeros() - 1;
        if spare <= MIN_SPARE {
            return Err(unreachable_rate(capacity, fpr));
        }
        let table = Table::new(shape.quotients, shape.width)?;
        Ok(Self { shape, table, long: Prefixes::new(shape.quotients), spare, level: simd::level() })
    }

    /// The code of a key under hash function number `function`.
    pub fn code(&self, name: u64, function: u64) -> u64 {
        let hash = rehash(name, function);
        reduce(hash, self.shape.range) << self.spare | rehash(hash, 0) >> (65 - self.spare) << 1
    }

    /// The shortest fingerprint of `code`.
    pub fn cell(&self, code: u64) -> Prefix {
        Prefix::of(code, 64 - self.spare)
    }

    fn place(&self, code: u64) -> (usize, u64) {
        self.shape.split(code >> self.spare)
    }

    /// A slot of a code in the same cell as `code`.
    pub fn slot(&self, code: u64) -> Option<usize> {
        let (quotient, item) = self.place(code);
        on_cpu!(self.level, simd => {
            let view = self.table.view(self.table.lanes(simd));
            for (number, part) in spans(view.run(quotient)) {
                let block = view.block(number);
                let equal = block.equal(item, block.mask) & part;
                if equal != 0 {
                    return Some(64 * number + equal.trailing_zeros() as usize);
                }
            }
            None
        })
    }

    pub fn matches(&self, code: u64) -> bool {
        self.slot(code).is_some()
            && (self.long.within(self.cell(code)).is_empty() || self.long_of(code).is_some())
    }

    /// The fingerprint that `code` matches, if that is longer than the table's.
    pub fn long_of(&self, code: u64) -> Option<Prefix> {
        self.long.of(self.cell(code), code)
    }

    /// Gives `code` its slot. [`separate`](Self::separate) or [`free`](Self::free) must follow.
    pub fn claim(&mut self, code: u64) -> Result<()> {
        let (quotient, item) = self.place(code);
        on_cpu!(self.level, simd => self.table.append(self.table.lanes(simd), quotient, item)).map(drop)
    }

    pub fn free(&mut self, code: u64) {
        let (quotient, lanes) = (self.place(code).0, self.table.lanes(Fallback::new()));
        if let Some(slot) = self.slot(code) {
            self.table.remove(lanes, quotient, self.table.view(lanes).run(quotient), slot);
        }
    }

    /// Makes the fingerprint of `code` at least `len` bits long.
    pub fn lengthen(&mut self, code: u64, len: u32) {
        let (cell, old) = (self.cell(code), self.long_of(code));
        if len > old.unwrap_or(cell).len() {
            old.into_iter().for_each(|old| self.long.remove(cell, old));
            self.long.add(cell, Prefix::of(code, len));
        }
    }

    /// Lengthens the fingerprints of `others`, the codes of a cell, until `code` matches none but its own.
    pub fn exclude(&mut self, code: u64, others: &[u64]) {
        for &other in others.iter().filter(|&&other| other != code) {
            self.lengthen(other, apart(other, code));
        }
    }

    /// Keeps the fingerprint of the new `code` apart from those of `others`, the codes of its cell.
    pub fn separate(&mut self, code: u64, others: &[u64]) {
        self.exclude(code, others);
        let lens = others.iter().filter(|&&other| other != code).map(|&other| apart(code, other));
        lens.max().into_iter().for_each(|len| self.lengthen(code, len));
    }
}
