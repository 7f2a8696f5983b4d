//! A whole table in order: reading its slots, building it from them, saving it and checking it.

use fearless_simd::{Fallback, dispatch};

use super::block::{OCCUPIED, PLANES, RUN_ENDS};
use super::{BLOCK, MAX_QUOTIENTS, MAX_WIDTH, PADDING, Table, bits, crowded};
use crate::batch::Picked;
use crate::error::check;
use crate::format::{Reader, Tag, Writer};
use crate::{Result, simd};

const WORDS: Tag = *b"slot";
const SPILLS: Tag = *b"spil";

fn transpose(words: &mut [u64; BLOCK]) {
    dispatch!(simd::level(), _ => bits::transpose(words));
}

/// The slots in use, in order, each with its quotient.
pub struct Slots<'a> {
    table: &'a Table,
    /// The block of the present quotient, and its quotients from that one on.
    homes: (usize, u64),
    /// The block of the next slot, and its slots in use from that one on.
    slots: (usize, u64),
    ends: u64,
    values: [u64; BLOCK],
}

impl Slots<'_> {
    fn load(&mut self, block: usize, onward: u64) -> Option<()> {
        let words = self.table.spills.get(block).map(|_| self.table.words_of(block))?;
        self.values = [0; BLOCK];
        self.values[..self.table.width].copy_from_slice(&words[PLANES..]);
        self.slots = (block, bits::union(&words[PLANES..]) & onward);
        self.ends = words[RUN_ENDS];
        transpose(&mut self.values);
        Some(())
    }
}

impl Iterator for Slots<'_> {
    type Item = (usize, u64);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        while self.slots.1 == 0 {
            self.load(self.slots.0 + 1, u64::MAX)?;
        }
        while self.homes.1 == 0 {
            self.homes = (self.homes.0 + 1, self.table.words_of(self.homes.0 + 1)[OCCUPIED]);
        }
        let slot = self.slots.1.trailing_zeros() as usize;
        let quotient = self.homes.0 * BLOCK + self.homes.1.trailing_zeros() as usize;
        self.slots.1 &= self.slots.1 - 1;
        self.homes.1 &= self.homes.1 - (self.ends >> slot & 1);
        Some((quotient, self.values[slot]))
    }
}

/// Fills an empty table from its slots in order. Nothing has to move.
pub struct Builder {
    table: Table,
    /// The slot after the last one written.
    next: usize,
    /// The quotient of the last slot written, or one that no slot has.
    quotient: usize,
    /// The block that `values` and `ends` are gathered for.
    block: usize,
    values: [u64; BLOCK],
    ends: u64,
    /// The first block whose spill is not yet written.
    spilled: usize,
}

impl Builder {
    pub fn new(quotients: u64, width: u32) -> Result<Self> {
        let table = Table::new(quotients, width)?;
        Ok(Self { table, next: 0, quotient: usize::MAX, block: 0, values: [0; BLOCK], ends: 0, spilled: 0 })
    }

    /// Appends a slot. Quotients must not fall.
    #[inline(always)]
    pub fn push(&mut self, quotient: usize, value: u64) -> Result<()> {
        if quotient / BLOCK >= self.spilled {
            self.spill_before(quotient / BLOCK + 1)?;
        }
        // The slot before ends its run unless this one continues it.
        self.ends ^= u64::from(quotient == self.quotient) << (self.next.wrapping_sub(1) % BLOCK);
        let slot = self.next.max(quotient);
        if slot / BLOCK != self.block {
            self.flush();
            self.block = slot / BLOCK;
            if self.block >= self.table.spills.len() {
                return Err(crowded());
            }
        }
        self.values[slot % BLOCK] = value;
        self.ends |= 1 << (slot % BLOCK);
        let at = self.table.start_of(quotient / BLOCK) + OCCUPIED;
        self.table.words[at] |= 1 << (quotient % BLOCK);
        (self.next, self.quotient) = (slot + 1, quotient);
        self.table.used += 1;
        Ok(())
    }

    pub fn finish(mut self) -> Result<Table> {
        self.spill_before(self.table.spills.len())?;
        self.flush();
        Ok(self.table)
    }

    fn spill_before(&mut self, block: usize) -> Result<()> {
        for block in self.spilled..block {
            self.table.spills[block] =
                self.next.saturating_sub(block * BLOCK).try_into().map_err(|_| crowded())?;
        }
        self.spilled = block;
        Ok(())
    }

    fn flush(&mut self) {
        transpose(&mut self.values);
        let (start, width) = (self.table.start_of(self.block), self.table.width);
        self.table.words[start + RUN_ENDS] = self.ends;
        self.table.words[start + PLANES..][..width].copy_from_slice(&self.values[..width]);
        (self.values, self.ends) = ([0; BLOCK], 0);
    }
}

impl Table {
    /// The slots of `quotient` and of all later ones.
    pub fn slots_from(&self, quotient: usize) -> Slots<'_> {
        let (block, start) = (quotient / BLOCK, self.view(self.lanes(Fallback::new())).run(quotient).start);
        let homes = (block, self.words_of(block)[OCCUPIED] & bits::from(quotient % BLOCK));
        let mut slots = Slots { table: self, homes, slots: (start / BLOCK, 0), ends: 0, values: [0; BLOCK] };
        slots.load(start / BLOCK, bits::from(start % BLOCK));
        slots
    }

    pub fn write<'a>(&'a self, file: &mut Writer<'a>) {
        file.section(WORDS, bytemuck::cast_slice::<_, u8>(&self.words));
        file.section(SPILLS, bytemuck::cast_slice::<_, u8>(&self.spills));
    }

    /// Takes the next table of `file`, and checks that every run is where it belongs.
    pub fn read(file: &mut Reader, quotients: u64, width: u32) -> Result<Self> {
        let shape = (1..=MAX_QUOTIENTS).contains(&quotients) && (1..=MAX_WIDTH).contains(&width);
        check(shape, "the shape of its table is out of range")?;
        let (words, spills) = (file.take(WORDS)?, file.take(SPILLS)?);
        check(
            (spills.len(), words.len()) == Self::lengths(quotients, width),
            "its table has the wrong size",
        )?;
        let mut table = Self::over(words, spills, quotients, width);
        let used = table.count_if_sound();
        check(used.is_some(), "the runs of its table are out of place")?;
        table.used = used.unwrap_or_default();
        Ok(table)
    }

    /// The number of slots in use, if the table is as a [`Builder`] would have made it.
    fn count_if_sound(&self) -> Option<usize> {
        let ends_of = |block| Picked(self.words_of(block)[RUN_ENDS]).map(move |slot| block * BLOCK + slot);
        let mut ends = (0..self.spills.len()).flat_map(ends_of);
        let (mut next, mut used) = (0usize, 0);
        for (number, planes) in self.planes().enumerate() {
            let (first, spill) = (number * BLOCK, usize::from(self.spills[number]));
            let occupied = self.words_of(number)[OCCUPIED];
            let beyond = bits::from(self.quotients.saturating_sub(first).min(BLOCK));
            if spill != next.saturating_sub(first) || occupied & beyond != 0 {
                return None;
            }
            let mut covered = !bits::from(spill);
            for slot in Picked(occupied) {
                let start = next.max(first + slot);
                next = ends.next().filter(|&end| end >= start)? + 1;
                covered |= bits::from(slot) & !bits::from((next - first).min(BLOCK));
            }
            if covered != bits::union(planes) {
                return None;
            }
            used += covered.count_ones() as usize;
        }
        let padded = self.words[self.words.len() - PADDING..] == [0; PADDING];
        (padded && ends.next().is_none()).then_some(used)
    }
}
