//! Chooses the stages that let the least cost through in a given size.
//!
//! If a plain ribbon of `K` bits is the widest that fits, a first stage of `K - 1` bits leaves the
//! fraction of a bit for survivors, and one of `K - 2` bits a whole bit more. A narrower one would
//! double the survivors without doubling their room. So these are built and measured.

use super::sieve::{NoKey, Sieve, Tally, matching};
use super::stages::Stages;
use crate::filter::fixed::MAX_BITS;
use crate::{Error, Result};

/// The bytes by which the ends of the ribbons may exceed the budget.
const OVERHEAD: usize = 1024;

/// A size, for a yes list of some length.
#[derive(Clone, Copy, Debug)]
pub(super) struct Budget {
    pub bits_per_key: f64,
    pub keys: usize,
}

/// Stages, and what they match of the no list.
#[derive(Debug)]
pub(super) struct Choice {
    pub stages: Stages,
    pub wrong: Tally,
}

impl Choice {
    pub fn exact(stages: Stages) -> Self {
        Self { stages, wrong: Tally::default() }
    }

    fn is_exact(&self) -> bool {
        self.wrong.records == 0
    }

    /// Orders choices best first. The bits of a rate are in its order.
    fn rank(&self) -> impl Ord + use<> {
        (self.wrong.cost, !self.is_exact(), self.stages.fpr().to_bits(), self.wrong.records)
    }
}

impl Budget {
    fn bits(self) -> usize {
        (self.bits_per_key * self.keys as f64) as usize
    }

    fn bytes(self) -> usize {
        self.bits() / 8 + OVERHEAD
    }

    /// The bits of the widest first stage that fits.
    pub fn widest(self, sieve: &Sieve) -> u32 {
        let most = (self.bits_per_key as u32).min(MAX_BITS);
        (1..=most).rfind(|&bits| sieve.wide.memory_at(bits) <= self.bytes()).unwrap_or(0)
    }

    /// The best stages that pass `yes`.
    pub fn choose(self, sieve: &Sieve, yes: &[u64]) -> Result<Choice> {
        let (widest, mut choices) = (self.widest(sieve), Vec::new());
        if widest < sieve.bits {
            return Err(Error::Invalid(format!(
                "so many keys left the yes list for the no list that the rest do not fit in {} bits each; \
                 take them out of the yes list first",
                self.bits_per_key
            )));
        }
        if widest > 0 {
            choices.push(measure(sieve, sieve.first(widest)?));
        }
        for bits in (widest.saturating_sub(2).max(sieve.bits)..=widest).rev() {
            if !choices.iter().any(Choice::is_exact) {
                choices.extend(self.with_dearest(sieve, yes, bits)?.map(|stages| measure(sieve, stages)));
            }
        }
        if !choices.iter().any(Choice::is_exact) {
            for stages in sieve.swapped(yes)? {
                choices.extend(
                    Some(stages?).filter(|stages| stages.memory() <= self.bytes()).map(Choice::exact),
                );
            }
        }
        choices.into_iter().min_by_key(Choice::rank).ok_or_else(|| {
            Error::Invalid(format!(
                "no filter of these {} keys fits in {} bits for each; give it 1.1 or more",
                self.keys, self.bits_per_key
            ))
        })
    }

    /// A first stage of `bits` bits, and a second that stops as many of the dearest survivors as fit.
    fn with_dearest(self, sieve: &Sieve, yes: &[u64], bits: u32) -> Result<Option<Stages>> {
        let Some(mut room) = self.bits().checked_sub((bits as usize + 1) * self.keys) else {
            return Ok(None);
        };
        let first = sieve.first(bits)?;
        let mut survivors = Vec::from_iter(matching(&first, &sieve.held));
        survivors.sort_unstable_by_key(NoKey::rank);
        room = room.min(survivors.len());
        loop {
            let stages = first.clone().parting(yes, survivors[..room].iter().map(|key| key.hash))?;
            match stages.memory().saturating_sub(self.bytes()) {
                0 => return Ok(Some(stages)),
                _ if room == 0 => return Ok(None),
                excess => room = room.saturating_sub(8 * excess + 128),
            }
        }
    }
}

/// The survivors that were dropped cannot be asked. A second stage passes half of them on average.
fn measure(sieve: &Sieve, stages: Stages) -> Choice {
    let mut dropped = sieve.dropped[stages.first.as_ref().map_or(0, |first| first.bits as usize)];
    if stages.second.is_some() {
        dropped = Tally { records: dropped.records.div_ceil(2), cost: dropped.cost.div_ceil(2) };
    }
    let wrong = dropped + matching(&stages, &sieve.held).map(|key| key.tally).sum();
    Choice { stages, wrong }
}
