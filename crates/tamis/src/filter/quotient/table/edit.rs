//! Adds and removes slots in place.

use std::ops::Range;

use fearless_simd::Simd;

use super::block::{self, Home, Lanes, OCCUPIED, PLANES, RUN_ENDS};
use super::{BLOCK, Table, bits, crowded, spans};
use crate::Result;

impl Table {
    /// Puts `value` in the run of `quotient`, after the slots `before`, if that changes the home
    /// block alone. `used` are that block's slots in use. Returns whether it did.
    #[inline(always)]
    pub fn insert_at_home(
        &mut self,
        lanes: Lanes<impl Simd>,
        quotient: usize,
        (home, used): (Home, u64),
        before: u64,
        value: u64,
    ) -> bool {
        let onward = home.onward & !before;
        let free = onward & !used;
        if free == 0 {
            return false;
        }
        let (span, first) = (onward & bits::through_lowest(free), onward & onward.wrapping_neg());
        let start = self.start_of(quotient / BLOCK);
        let words = &mut self.words[start..][..lanes.words()];
        // The run's end moves up by one wherever the value goes, and a new run ends where it starts.
        let ends = words[RUN_ENDS] & !home.run;
        let end = (home.run << 1 | first) & !home.run;
        let ends = ends & !span | ends << 1 & (span ^ first) | end;
        let occupied = words[OCCUPIED] | 1 << (quotient % BLOCK);
        block::shift_in(lanes, words, self.mask, span, value);
        (words[OCCUPIED], words[RUN_ENDS]) = (occupied, ends);
        self.used += 1;
        true
    }

    /// Puts `value` at `slot`, which is in `run`, the run of `quotient`, or just after it.
    #[inline(always)]
    pub fn insert(
        &mut self,
        lanes: Lanes<impl Simd>,
        quotient: usize,
        run: Range<usize>,
        slot: usize,
        mut value: u64,
    ) -> Result<()> {
        let free = self.next_free(lanes, slot).ok_or_else(crowded)?;
        let spills = &mut self.spills[quotient / BLOCK + 1..free / BLOCK + 1];
        if spills.contains(&u16::MAX) {
            return Err(crowded());
        }
        spills.iter_mut().for_each(|spill| *spill += 1);
        if !run.is_empty() {
            self.flip(RUN_ENDS, run.end - 1);
        }
        let mut end = 0;
        for (block, span) in spans(slot..free + 1) {
            let pushed_out =
                if block < free / BLOCK { self.view(lanes).block(block).get(BLOCK - 1) } else { 0 };
            let (start, first) = (self.start_of(block), span & span.wrapping_neg());
            let words = &mut self.words[start..];
            let ends = words[RUN_ENDS];
            block::shift_in(lanes, words, self.mask, span, value);
            words[RUN_ENDS] = ends & !span | ends << 1 & (span ^ first) | end;
            (value, end) = (pushed_out, ends >> (BLOCK - 1));
        }
        self.flip(RUN_ENDS, run.end);
        if run.is_empty() {
            self.flip(OCCUPIED, quotient);
        }
        self.used += 1;
        Ok(())
    }

    /// Takes `slot` out of `run`, the run of `quotient`.
    #[inline(always)]
    pub fn remove(&mut self, lanes: Lanes<impl Simd>, quotient: usize, run: Range<usize>, slot: usize) {
        // Every run that was pushed from its home moves back.
        let end = self.view(lanes).after_pushed(run.end);
        self.flip(RUN_ENDS, run.end - 1);
        for (block, span) in spans(slot..end) {
            let (start, stride) = (self.start_of(block), PLANES + self.width);
            let continues = (block + 1) * BLOCK < end;
            for at in start + RUN_ENDS..start + stride {
                let next = if continues { self.words[at + stride] << (BLOCK - 1) } else { 0 };
                let word = self.words[at];
                self.words[at] = word & !span | (word & span) >> 1 & span | next;
            }
        }
        match run.len() {
            1 => self.flip(OCCUPIED, quotient),
            _ => self.flip(RUN_ENDS, run.end - 2),
        }
        self.spills[quotient / BLOCK + 1..end.div_ceil(BLOCK)].iter_mut().for_each(|spill| *spill -= 1);
        self.used -= 1;
    }

    /// Puts `values` in place of `slots`, a part of the run of `quotient`, or fails and changes nothing.
    #[inline(always)]
    pub fn replace(
        &mut self,
        lanes: Lanes<impl Simd>,
        quotient: usize,
        slots: Range<usize>,
        values: &[u64],
    ) -> Result<()> {
        let (mut len, mut outcome) = (slots.len(), Ok(()));
        while len < values.len() && outcome.is_ok() {
            outcome =
                self.insert(lanes, quotient, self.view(lanes).run(quotient), slots.start + len, values[len]);
            len += usize::from(outcome.is_ok());
        }
        let kept = if outcome.is_ok() { values.len() } else { slots.len() };
        for extra in (kept..len).rev() {
            self.remove(lanes, quotient, self.view(lanes).run(quotient), slots.start + extra);
        }
        outcome?;
        for (slot, &value) in slots.zip(values) {
            self.set(lanes, slot, value);
        }
        Ok(())
    }

    /// Changes the value of a slot that is in use.
    #[inline(always)]
    pub fn set(&mut self, lanes: Lanes<impl Simd>, slot: usize, value: u64) {
        let start = self.start_of(slot / BLOCK);
        block::shift_in(lanes, &mut self.words[start..], self.mask, 1 << (slot % BLOCK), value);
    }

    /// Puts `value` at the end of the run of `quotient`. Returns the slots that moved up for it,
    /// numbered as they were, so that the first is now its own.
    #[inline(always)]
    pub fn append(&mut self, lanes: Lanes<impl Simd>, quotient: usize, value: u64) -> Result<Range<usize>> {
        let run = self.view(lanes).run(quotient);
        let moved = run.end..self.next_free(lanes, run.end).ok_or_else(crowded)?;
        self.insert(lanes, quotient, run, moved.start, value).map(|()| moved)
    }

    #[inline(always)]
    fn next_free(&self, lanes: Lanes<impl Simd>, slot: usize) -> Option<usize> {
        let mut onward = bits::from(slot % BLOCK);
        for block in slot / BLOCK..self.spills.len() {
            let free = onward & !self.view(lanes).block(block).used();
            if free != 0 {
                return Some(block * BLOCK + free.trailing_zeros() as usize);
            }
            onward = u64::MAX;
        }
        None
    }

    /// Flips the bit of `slot` in one of its block's first words.
    #[inline(always)]
    pub(super) fn flip(&mut self, word: usize, slot: usize) {
        let at = self.start_of(slot / BLOCK) + word;
        self.words[at] ^= 1 << (slot % BLOCK);
    }
}
