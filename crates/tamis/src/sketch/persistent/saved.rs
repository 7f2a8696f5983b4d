//! The saved form of a [`Persistent`].

use super::bounded::{Bounded, Most, Tracked};
use super::exact::Exact;
use super::gate::PeriodGate;
use super::set::{History, PeriodSet};
use super::{Goal, Persistent, State, check_goal};
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::sketch::Budgeted;
use crate::sketch::ranked::CounterGate;
use crate::sketch::ranked::saved::{check_budget, read_name, write_name};
use crate::{Fact, Facts, Hashing, Result, Summary};

const KEYS: Tag = *b"pers";
const PERIOD: &str = "period";

impl Summary for Persistent {
    const KIND: &'static str = "persistent";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let keys = match &self.state {
            State::Exact(exact) => exact.len(),
            State::Bounded(bounded) => bounded.tracked().count(),
        };
        let mut facts = vec![
            ("keys", Fact::Count(keys as u64)),
            ("exact", Fact::Flag(self.is_exact())),
            ("records", Fact::Count(self.records)),
            ("periods", Fact::Count(self.periods().len())),
        ];
        facts.extend(self.period.clone().map(|period| (PERIOD, Fact::Text(period))));
        if let State::Bounded(bounded) = &self.state {
            facts.push(("untracked_at_most", Fact::Count(bounded.ceiling.periods)));
        }
        facts
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.combine(other, false)
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.size(self.goal.rows).number(self.goal.min_periods).word(self.goal.weight.to_bits());
        to.size(self.memory).number(self.records).number(self.is_exact());
        match &self.state {
            State::Exact(exact) => {
                let mut entries: Vec<_> = exact.entries().collect();
                entries.sort_unstable_by_key(|&(hash, ..)| hash);
                to.size(entries.len());
                for (hash, history, key) in entries {
                    write_history(write_name(&mut to, hash, key), &history);
                }
            }
            State::Bounded(bounded) => {
                bounded.gate.write(&mut to);
                bounded.counters.write(&mut to);
                let mut tracked: Vec<_> = bounded.tracked().collect();
                tracked.sort_unstable_by_key(|&(hash, ..)| hash);
                write_most(&mut to, bounded.ceiling).size(tracked.len());
                for (hash, key, Tracked { history, missed }) in tracked {
                    write_history(write_most(write_name(&mut to, hash, Some(key)), *missed), history);
                }
            }
        }
        if let Some(period) = &self.period {
            file.setting(PERIOD, period);
        }
        file.section(KEYS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (hashing, period) = (file.hashing(), file.setting(PERIOD).map(String::from));
        file.decode(KEYS, |from| {
            let goal = Goal {
                rows: from.number()?,
                min_periods: from.number()?,
                weight: f64::from_bits(from.word()?),
            };
            check(check_goal(&goal).is_ok(), "its weight is out of range")?;
            let (memory, records) = (from.number()?, from.number()?);
            let state = if from.flag()? {
                State::Exact(read_exact(from, &hashing, goal)?)
            } else {
                State::Bounded(read_bounded(from, &hashing, goal, memory)?)
            };
            Ok(Self { hashing, goal, memory, period, records, state }.with_memory(memory))
        })
    }
}

fn read_exact(from: &mut Decoder, hashing: &Hashing, goal: Goal) -> Result<Exact> {
    let mut exact = Exact::new(goal, usize::MAX);
    for _ in 0..from.count()? {
        let (hash, key) = read_name(from, hashing)?;
        exact.absorb(hash, &read_history(from)?, key);
    }
    Ok(exact)
}

fn read_bounded(from: &mut Decoder, hashing: &Hashing, goal: Goal, memory: usize) -> Result<Bounded> {
    let gate = PeriodGate::read(from)?;
    check_budget(memory, gate.memory())?;
    let mut bounded = Bounded::new(goal, memory);
    bounded.gate.absorb(&gate);
    bounded.counters.absorb(&CounterGate::read(from, 1 << 62)?, true);
    bounded.ceiling = read_most(from)?;
    let keys = from.count()?;
    bounded.reserve(keys);
    for _ in 0..keys {
        let (hash, key) = read_name(from, hashing)?;
        let (missed, history) = (read_most(from)?, read_history(from)?);
        check(bounded.get(hash).is_none(), "a key is listed twice")?;
        bounded.restore(hash, key.unwrap_or_default(), Tracked { history, missed });
    }
    Ok(bounded)
}

fn write_most(to: &mut Encoder, most: Most) -> &mut Encoder {
    to.number(most.periods).number(most.count)
}

fn read_most(from: &mut Decoder) -> Result<Most> {
    let most = Most { periods: from.number()?, count: from.number()? };
    check(most.periods < 1 << 53, "a number of periods is out of range").map(|()| most)
}

fn write_history(to: &mut Encoder, history: &History) {
    history.periods.write(to.number(history.count));
}

fn read_history(from: &mut Decoder) -> Result<History> {
    let history = History { count: from.number()?, periods: PeriodSet::read(from)? };
    check(!history.periods.is_empty(), "a key has no period").map(|()| history)
}
