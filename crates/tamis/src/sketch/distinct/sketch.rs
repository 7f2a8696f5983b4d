//! The registers of a count that is no longer exact.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u64x8};

use super::estimator::{self, Running};
use super::register::{HISTORY, Register, TOP_LEVEL, TOTAL_WEIGHT, VALUE_BITS, level_of, value_of, weight};
use crate::batch::Picked;
use crate::{Estimate, simd};

#[derive(Clone, Debug)]
pub(super) struct Sketch {
    /// A power of two of them.
    registers: Box<[Register]>,
    /// A hash with any of these bits set is of a level at which no register can change. Late in a
    /// stream that is nearly every hash, and it is dropped without a look at the registers.
    settled: u64,
    /// How many more changes until `settled` is worked out again.
    countdown: usize,
    /// The weight of all the values that would change a register.
    open: u64,
    pub running: Option<Running>,
}

impl Sketch {
    pub fn new(precision: u32) -> Self {
        let registers = bytemuck::zeroed_slice_box(1 << precision);
        Self {
            registers,
            settled: 0,
            countdown: 1 << precision,
            open: TOTAL_WEIGHT << precision,
            running: None,
        }
    }

    pub fn from_registers(registers: Box<[Register]>, running: Option<Running>) -> Self {
        let open = registers.iter().map(|register| register.open_weight()).sum();
        let mut sketch = Self { registers, settled: 0, countdown: 0, open, running };
        sketch.settle();
        sketch
    }

    pub fn registers(&self) -> &[Register] {
        &self.registers
    }

    pub fn precision(&self) -> u32 {
        self.registers.len().ilog2()
    }

    #[inline(always)]
    pub fn add(&mut self, hash: u64) {
        if hash & self.settled == 0 {
            self.offer(hash);
        }
    }

    /// Sifts without a branch, since midway through a stream the outcome is a coin toss.
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        let (runs, rest) = hashes.as_chunks::<{ Picked::MOST }>();
        dispatch!(simd::level(), simd => for run in runs {
            let mut unsettled = 0;
            for (part, hashes) in run.as_chunks().0.iter().enumerate() {
                let low_bits = u64x8::load_array_ref(simd, hashes) & self.settled;
                unsettled |= low_bits.simd_eq(0).to_bitmask() << (8 * part);
            }
            for at in Picked(unsettled) {
                self.offer(run[at]);
            }
        });
        rest.iter().for_each(|&hash| self.add(hash));
    }

    #[inline(always)]
    fn offer(&mut self, hash: u64) {
        let at = (hash >> VALUE_BITS) as usize & (self.registers.len() - 1);
        let value = value_of(hash);
        if self.registers[at].is_open(value) {
            self.change(at, value);
        }
    }

    #[inline(never)]
    fn change(&mut self, at: usize, value: u32) {
        let rarity = self.rarity();
        if let Some(running) = &mut self.running {
            running.record(rarity);
        }
        let old = self.registers[at];
        self.registers[at] = old.with(value);
        self.open -= weight(level_of(value)) + old.open_weight_below(value.saturating_sub(HISTORY));
        self.countdown -= 1;
        if self.countdown == 0 {
            self.settle();
        }
    }

    /// One new key in this many changes a register.
    fn rarity(&self) -> f64 {
        (TOTAL_WEIGHT << self.precision()) as f64 / self.open.max(1) as f64
    }

    fn settle(&mut self) {
        let first_open = self.registers.iter().map(|register| register.first_open()).min().unwrap_or(1);
        self.settled = (1 << level_of(first_open).min(TOP_LEVEL as usize)) - 1;
        self.countdown = self.registers.len();
    }

    /// The sketch of `precision` that has seen the keys of all `parts`, none of which has less.
    pub fn union(precision: u32, parts: &[&Self]) -> Self {
        let mut registers: Box<[Register]> = bytemuck::zeroed_slice_box(1 << precision);
        for stretch in parts.iter().flat_map(|part| part.registers.chunks(1 << precision)) {
            registers.iter_mut().zip(stretch).for_each(|(ours, &theirs)| *ours = ours.union(theirs));
        }
        Self::from_registers(registers, None)
    }

    /// Lowers the precision, if it is above `precision`. The running estimate carries on.
    pub fn reduce(&mut self, precision: u32) {
        if precision < self.precision() {
            *self = Self { running: self.running, ..Self::union(precision, &[self]) };
        }
    }

    pub fn estimate(&self) -> Estimate {
        match &self.running {
            Some(running) => running.estimate(self.rarity()),
            None => estimator::from_registers(&self.registers),
        }
    }
}
