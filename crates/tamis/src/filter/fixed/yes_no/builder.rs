//! Takes a no list in parts, and makes the filter.

use super::budget::{Budget, Choice};
use super::sieve::{NoKey, Sieve, Tally, matching};
use super::stages::Stages;
use super::{YesNoFilter, bits_for};
use crate::batch::CHUNK;
use crate::filter::fixed::{MAX_BITS, unsolved};
use crate::filter::yes_list::check_costs;
use crate::filter::{Exclude, Side, YesList};
use crate::{Error, Key, Result, Summary};

/// The units in a cost of 1.
const UNIT: u128 = 1 << 64;
/// The survivors that a builder with a budget holds however short the yes list is.
const LEAST_ROOM: usize = 1 << 16;

/// Builds a [`YesNoFilter`], which has an example. The no list may be of any length: the memory that
/// it takes is in proportion to the yes list.
///
/// With a rate, no key of the no list matches, and a rate of 1 says that other keys do not matter.
/// With a size, the filter takes at most 1 KiB more, and lets the least cost of the no list through.
#[derive(Debug)]
pub struct YesNoBuilder {
    yes: YesList,
    goal: Goal,
    sieve: Sieve,
    /// The whole no list.
    total: Tally,
}

#[derive(Clone, Copy, Debug)]
enum Goal {
    /// Other keys match with a chance of at most 2 to the minus this.
    Rate(u32),
    Size(Budget),
}

impl Goal {
    fn sieve(self, yes: Vec<u64>) -> Result<Sieve> {
        let mut sieve = Sieve::new(yes)?;
        match self {
            Self::Rate(bits) => sieve.widths = bits.saturating_sub(1)..=MAX_BITS,
            Self::Size(budget) => {
                let bits = budget.widest(&sieve).saturating_sub(2);
                (sieve.widths, sieve.room) = (bits..=bits, sieve.room.max(LEAST_ROOM));
            }
        }
        Ok(sieve)
    }
}

impl YesNoBuilder {
    fn new(yes: YesList, hashes: Vec<u64>, goal: Goal) -> Result<Self> {
        Ok(Self { yes, goal, sieve: goal.sieve(hashes)?, total: Tally::default() })
    }

    #[cfg(test)]
    pub(super) fn held(&self) -> usize {
        self.sieve.held.len()
    }

    /// A cost in units. Only a budget gives costs any use.
    fn units(&self, cost: Option<f64>) -> u128 {
        match (self.goal, cost) {
            (Goal::Rate(_), _) => 0,
            (_, None) => UNIT,
            (_, Some(cost)) => (cost * UNIT as f64).ceil() as u128,
        }
    }

    /// The total with `len` more records, unless their costs are too much.
    fn total_with(&self, len: usize, costs: Option<&[f64]>) -> Result<Tally> {
        let too_much = || Error::Invalid("the costs add up to more than 1.8e19; scale them down".into());
        let add =
            |sum: u128, units| sum.checked_add(units).filter(|&sum| sum < u128::MAX).ok_or_else(too_much);
        let cost = match costs {
            None => add(self.total.cost, len as u128 * self.units(None))?,
            Some(costs) => {
                costs.iter().try_fold(self.total.cost, |sum, &cost| add(sum, self.units(Some(cost))))?
            }
        };
        Ok(Tally { records: self.total.records + len as u64, cost })
    }

    fn tidy(&mut self, stuck: usize) -> Result<()> {
        match self.goal {
            Goal::Rate(_) => self.sieve.tidy(stuck),
            Goal::Size(budget) => {
                self.sieve.tidy(0).and_then(|()| self.sieve.shed(budget.widest(&self.sieve)))
            }
        }
    }

    fn choose(&mut self, yes: &[u64]) -> Result<Choice> {
        self.tidy(self.yes.given_up())?;
        if let Goal::Size(budget) = &mut self.goal {
            budget.keys = yes.len();
        }
        // The keys that left the yes list can leave the first stage too, if no key was stopped by it.
        if self.yes.given_up() > 0 && self.sieve.is_whole() {
            let held = std::mem::take(&mut self.sieve.held);
            self.sieve = self.goal.sieve(yes.to_vec())?;
            self.sieve.held = held;
            self.tidy(0)?;
        }
        match self.goal {
            Goal::Size(budget) => budget.choose(&self.sieve, yes),
            Goal::Rate(promised) => {
                let stages =
                    self.sieve.exact(yes, self.sieve.bits.max(promised.saturating_sub(1)), promised)?;
                let swapped = if promised == 0 { self.sieve.swapped(yes)?.next().transpose()? } else { None };
                Ok(Choice::exact(swapped.filter(|other| other.memory() < stages.memory()).unwrap_or(stages)))
            }
        }
    }
}

impl Exclude for YesNoBuilder {
    type Filter = YesNoFilter;

    fn with_rate(yes: YesList, fpr: f64) -> Result<Self> {
        let (goal, hashes) = (Goal::Rate(bits_for(fpr)?), yes.hashes());
        Self::new(yes, hashes, goal)
    }

    fn with_bits_per_key(yes: YesList, bits: f64) -> Result<Self> {
        if !(bits.is_finite() && bits > 0.0) {
            return Err(Error::Invalid(format!("the bits per key must be finite and above 0, not {bits}")));
        }
        let hashes = yes.hashes();
        let budget = Budget { bits_per_key: bits, keys: hashes.len() };
        Self::new(yes, hashes, Goal::Size(budget))
    }

    fn yes(&self) -> &YesList {
        &self.yes
    }

    fn exclude_many<K: Key>(&mut self, keys: &[K], costs: Option<&[f64]>) -> Result<()> {
        check_costs(costs, keys.len())?;
        self.total = self.total_with(keys.len(), costs)?;
        let (mut hashes, mut found) = ([0; CHUNK], [false; CHUNK]);
        for (start, keys) in (0..).step_by(CHUNK).zip(keys.chunks(CHUNK)) {
            let (hashes, found) = (self.yes.hashing().hash_many(keys, &mut hashes), &mut found[..keys.len()]);
            self.sieve.screen.answer(hashes, found);
            let places = Vec::from_iter((0..keys.len()).filter(|&place| found[place]));
            let survivors = Vec::from_iter(places.iter().map(|&place| hashes[place]));
            // The widest tags spare nearly all of them a search of the yes list.
            self.sieve.wide.answer(&survivors, &mut found[..survivors.len()]);
            for ((place, hash), &suspect) in places.into_iter().zip(survivors).zip(&*found) {
                let cost = self.units(costs.map(|costs| costs[start + place]));
                if suspect && self.yes.settle(hash, &keys[place])? == Side::Yes {
                    self.total = Tally { records: self.total.records - 1, cost: self.total.cost - cost };
                } else {
                    self.sieve.held.push(NoKey { hash, tally: Tally { records: 1, cost } });
                }
            }
            if self.sieve.is_crowded() {
                self.tidy(self.yes.given_up())?;
            }
        }
        Ok(())
    }

    fn finish(mut self) -> Result<YesNoFilter> {
        let yes = self.yes.hashes();
        let Choice { stages, wrong } = match yes.len() {
            0 => Choice::exact(Sieve::new(Vec::new())?.first(1)?),
            _ => self.choose(&yes)?,
        };
        verify(&stages, &yes, if wrong.records == 0 { &self.sieve.held } else { &[] })?;
        let share = |part: u128, whole: u128| part as f64 / whole.max(1) as f64;
        let no_keys = self.total.records;
        let listed_rates = [share(wrong.records.into(), no_keys.into()), share(wrong.cost, self.total.cost)];
        Ok(YesNoFilter {
            stages,
            keys: yes.len() as u64,
            no_keys,
            listed_rates,
            hashing: *self.yes.hashing(),
        })
    }
}

fn verify(stages: &Stages, yes: &[u64], no: &[NoKey]) -> Result<()> {
    let sound = !stages.answers(yes).contains(&false) && matching(stages, no).next().is_none();
    if sound { Ok(()) } else { Err(unsolved(YesNoFilter::KIND)) }
}
