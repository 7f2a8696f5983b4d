//! The saved form of a [`Top`].

use super::bounded::{Bounded, Tracked};
use super::exact::Exact;
use super::{State, Top, Weight};
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::sketch::Budgeted;
use crate::sketch::ranked::CounterGate;
use crate::sketch::ranked::saved::{check_budget, read_name, write_name};
use crate::{Fact, Facts, Hashing, Result, Summary};

const TOP: Tag = *b"top ";

impl<W: Weight> Summary for Top<W> {
    const KIND: &'static str = W::KIND;

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let total = Fact::Number(self.total.amount().to_f64());
        let keys = |keys: usize| ("keys", Fact::Count(keys as u64));
        match &self.state {
            State::Exact(exact) => vec![keys(exact.len()), ("exact", Fact::Flag(true)), ("total", total)],
            State::Bounded(bounded) => vec![
                keys(bounded.tracked().count()),
                ("exact", Fact::Flag(false)),
                ("total", total),
                ("untracked_at_most", Fact::Number(bounded.gate.ceiling().amount().to_f64())),
            ],
        }
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.combine(other, false)
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.size(self.rows)
            .size(self.memory)
            .signed(self.total.units())
            .number(self.signed)
            .number(self.is_exact());
        match &self.state {
            State::Exact(exact) => {
                let mut entries: Vec<_> = exact.entries().collect();
                entries.sort_unstable_by_key(|&(hash, ..)| hash);
                to.size(entries.len());
                for (hash, sum, key) in entries {
                    write_name(&mut to, hash, key).signed(sum.units());
                }
            }
            State::Bounded(bounded) => {
                bounded.gate.write(&mut to);
                let mut tracked: Vec<_> = bounded.tracked().collect();
                tracked.sort_unstable_by_key(|tracked| tracked.hash);
                to.signed(bounded.floor.min(self.total).units()).size(tracked.len());
                for Tracked { hash, key, count, error } in tracked {
                    write_name(&mut to, hash, Some(key)).signed(count.units()).signed(error.units());
                }
            }
        }
        file.section(TOP, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(TOP, |from| {
            let (rows, memory, total) = (from.number()?, from.number()?, from.signed::<i128>()?);
            // Counting by ones is not checked against the limit, so it may end a little above it.
            check((0..W::LIMIT + W::LIMIT / 2).contains(&total), "its total is out of range")?;
            let (total, signed) = (W::from_units(total), from.flag()?);
            let state = if from.flag()? {
                let exact = read_exact(from, &hashing, rows, total, signed)?;
                State::Exact(exact)
            } else {
                check(!signed, "it has negative weights and no exact state")?;
                let gate = CounterGate::read(from, total)?;
                check_budget(memory, gate.memory())?;
                State::Bounded(read_bounded(from, &hashing, Bounded::new(rows, memory), &gate, total)?)
            };
            let mut top = Self { hashing, rows, memory, total, signed, state };
            if top.is_exact() {
                top.set_memory(memory);
            }
            Ok(top)
        })
    }
}

fn read_exact<W: Weight>(
    from: &mut Decoder,
    hashing: &Hashing,
    rows: usize,
    total: W,
    signed: bool,
) -> Result<Exact<W>> {
    let mut exact = Exact::new(rows, usize::MAX);
    let mut left = total.units();
    for _ in 0..from.count()? {
        let (hash, key) = read_name(from, hashing)?;
        let sum: i128 = from.signed()?;
        left -= sum.saturating_abs();
        check(left >= 0 && (signed || sum >= 0), "its counts do not match its total")?;
        exact.add(hash, W::from_units(sum), || key);
    }
    Ok(exact)
}

fn read_bounded<W: Weight>(
    from: &mut Decoder,
    hashing: &Hashing,
    mut bounded: Bounded<W>,
    gate: &CounterGate<W>,
    total: W,
) -> Result<Bounded<W>> {
    bounded.gate.absorb(gate, true);
    bounded.floor = total.read_part(from)?;
    let keys = from.count()?;
    bounded.reserve(keys);
    for _ in 0..keys {
        let (hash, key) = read_name(from, hashing)?;
        let (count, error) = (total.read_part(from)?, total.read_part(from)?);
        check(count.plus(error) <= total && !bounded.tracks(hash), "its counts do not match its total")?;
        bounded.restore(Tracked { hash, key: key.unwrap_or_default(), count, error });
    }
    Ok(bounded)
}
