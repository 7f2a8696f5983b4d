//! A distinct count: sites send the registers of their HyperLogLog that have changed, which soon is rare.
//!
//! A site counts its events by register and rank, so that a register can fall again when they leave.

use std::collections::{BTreeMap, BTreeSet};

use tamis::Result;
use tamis::format::{Decoder, Encoder, check};
use tamis::sketch::HyperLogLog;
use tamis::table::Table;

use crate::coordinator::{Central, Downlink};
use crate::event::Change;
use crate::message::{self, Up, Uplink};
use crate::site::Local;
use crate::window::{self, Pane};
use crate::{Goal, Reading};

/// The highest rank of a [`HyperLogLog`], which takes the register from the low bits of a hash and the rank
/// from the high ones.
const MOST_RANK: u32 = 47;

/// The rank of `hash`, above the number of its register.
#[inline]
pub(crate) fn mark(hash: u64, precision: u32) -> u64 {
    u64::from((hash.leading_zeros() + 1).min(MOST_RANK)) << precision | hash & ((1 << precision) - 1)
}

fn sketch(precision: u32) -> HyperLogLog {
    HyperLogLog::with_precision(precision).expect("the monitor has checked the precision")
}

/// The relative error, 99 times in 100.
pub(crate) fn error(precision: u32) -> f64 {
    (2.576 * sketch(precision).standard_error()).exp_m1()
}

fn estimate(registers: &[u8]) -> f64 {
    let mut sketch = sketch(registers.len().ilog2());
    for (register, &rank) in (0..).zip(registers).filter(|&(_, &rank)| rank > 0) {
        sketch.add_hash(1 << (64 - rank) | register);
    }
    sketch.estimate().value
}

pub(crate) struct Marks {
    counts: Table<i64>,
    registers: Vec<u8>,
    changed: BTreeSet<usize>,
}

impl Marks {
    pub fn new(precision: u32) -> Self {
        Self {
            counts: Table::with_limit(usize::MAX),
            registers: vec![0; 1 << precision],
            changed: BTreeSet::new(),
        }
    }

    #[inline]
    pub fn count(&mut self, mark: u64, amount: i64) {
        let precision = self.registers.len().ilog2();
        let (register, rank) = (mark as usize & (self.registers.len() - 1), (mark >> precision) as u8);
        let (count, held) = (window::count(&mut self.counts, mark, amount), self.registers[register]);
        if count == 0 {
            self.counts.remove(mark);
        }
        if count > 0 && rank > held || count <= 0 && rank == held {
            let is_there =
                |&rank: &u8| self.counts.get(u64::from(rank) << precision | register as u64) > Some(&0);
            self.registers[register] = (1..=rank.min(MOST_RANK as u8)).rfind(is_there).unwrap_or(0);
            self.changed.insert(register);
        }
    }

    /// The count, if a register has changed since the last call.
    pub fn new_estimate(&mut self) -> Option<f64> {
        (!std::mem::take(&mut self.changed).is_empty()).then(|| estimate(&self.registers))
    }

    /// For each register that has changed, the step from the last and its rank.
    fn report(&mut self) -> Vec<u8> {
        message::body(|to| {
            to.size(self.changed.len());
            std::mem::take(&mut self.changed).into_iter().fold(0, |last, register| {
                to.size((register - last) << 6 | usize::from(self.registers[register]));
                register
            });
        })
    }
}

impl Local for Marks {
    fn update(&mut self, change: &Change, _: &mut Uplink) {
        self.count(change.update.key, change.sign);
    }

    fn expire(&mut self, pane: &Pane, _: &mut Uplink) {
        pane.keys.iter().for_each(|(mark, count)| self.count(mark, count.wrapping_neg()));
    }

    fn is_holding(&self) -> bool {
        !self.changed.is_empty()
    }

    fn release(&mut self, link: &mut Uplink) {
        link.send_drift(&self.report());
    }

    fn snapshot(&mut self) -> Vec<u8> {
        self.changed = (0..self.registers.len()).filter(|&register| self.registers[register] > 0).collect();
        self.report()
    }

    fn write(&self, to: &mut Encoder) {
        window::write_counts(&self.counts, to);
    }

    fn read(&mut self, from: &mut Decoder) -> Result<()> {
        window::read_counts(from)
            .map(|counts| counts.into_iter().for_each(|(mark, count)| self.count(mark, count)))
    }
}

/// Every site's registers, and their maximum.
pub(crate) struct Union {
    goal: Goal,
    sites: BTreeMap<usize, Vec<u8>>,
    registers: Vec<u8>,
    has_changed: bool,
    reading: Reading,
}

impl Union {
    pub fn new(precision: u32, goal: Goal) -> Self {
        let registers = vec![0; 1 << precision];
        Self { goal, sites: BTreeMap::new(), registers, has_changed: false, reading: Reading::NONE }
    }

    fn set(&mut self, site: usize, register: usize, rank: u8) {
        let own = self.sites.entry(site).or_insert_with(|| vec![0; self.registers.len()]);
        let was_highest = std::mem::replace(&mut own[register], rank) == self.registers[register];
        if rank > self.registers[register] {
            self.registers[register] = rank;
        } else if was_highest {
            self.registers[register] = self.sites.values().map(|own| own[register]).max().unwrap_or(0);
        }
    }
}

impl Central for Union {
    fn receive(&mut self, site: usize, _: u16, message: Up, _: &mut Downlink) -> Result<()> {
        let ((body, is_whole), mut register) = (super::report(message)?, 0);
        let changes = message::whole(body, |from| {
            let changes = (0..from.count()?).map(|_| {
                let entry: u32 = from.number()?;
                register += entry as usize >> 6;
                check(
                    register < self.registers.len() && entry & 63 <= MOST_RANK,
                    "a register is out of range",
                )?;
                Ok((register, entry as u8 & 63))
            });
            changes.collect::<Result<Vec<_>>>()
        })?;
        if is_whole {
            self.remove(site);
        }
        changes.into_iter().for_each(|(register, rank)| self.set(site, register, rank));
        self.has_changed = true;
        Ok(())
    }

    fn remove(&mut self, site: usize) {
        let own = self.sites.get(&site).cloned().unwrap_or_default();
        (0..own.len()).filter(|&register| own[register] > 0).for_each(|register| self.set(site, register, 0));
        self.has_changed |= self.sites.remove(&site).is_some();
    }

    fn settle(&mut self, _: &mut Downlink) {
        if std::mem::take(&mut self.has_changed) {
            self.reading = self.reading.followed_by(Some(estimate(&self.registers)), self.goal);
        }
    }

    fn reading(&self) -> Reading {
        self.reading
    }
}
