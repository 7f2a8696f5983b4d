//! Merging and saving.

use super::entries::Entries;
use super::{FIRST_ROOM, Frequent, Rule};
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::sketch::frequency::{read_total, total_with};
use crate::{Error, Fact, Facts, Hashing, Result, Summary};

const KEYS: Tag = *b"freq";

impl<R: Rule> Summary for Frequent<R> {
    const KIND: &'static str = R::KIND;

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.entries.all().len() as u64)),
            ("exact", Fact::Flag(self.floor == 0)),
            ("total", Fact::Count(self.total)),
            ("untracked_at_most", Fact::Count(self.floor)),
            ("error", Fact::Number(1.0 / (self.counters + 1) as f64)),
        ]
    }

    /// Adds both sides' bounds for each key. The result has the fewer counters of the two.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        self.total = total_with(self.total, [other.total.into()])?;
        let mut all =
            Entries::with_room(FIRST_ROOM.max(self.entries.all().len() + other.entries.all().len()));
        for (side, opposite) in [(&*self, other), (other, &*self)] {
            for entry in side.entries.all() {
                if all.get(entry.hash).is_none() {
                    let (name, twin) = (side.entries.name(entry), opposite.entry(entry.hash));
                    all.push(entry.hash, name, entry.upper + twin.upper, entry.error + twin.error);
                }
            }
        }
        (self.entries, self.floor) = (all, self.floor + other.floor);
        self.counters = self.counters.min(other.counters);
        self.make_room();
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut entries: Vec<_> = self.entries.all().iter().collect();
        entries.sort_unstable_by_key(|entry| entry.hash);
        let mut to = Encoder::default();
        to.size(self.counters).number(self.total).number(self.floor).size(entries.len());
        for entry in entries {
            to.bytes(self.entries.name(entry)).number(entry.upper).number(entry.error);
        }
        file.section(KEYS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(KEYS, |from| {
            let blank = Self::new(from.number()?).map_err(|error| Error::Damaged(error.to_string()))?;
            let (total, floor, len): (_, u64, _) = (read_total(from)?, from.number()?, from.count()?);
            check(floor <= total / (blank.counters as u64 + 1), "its error does not match its total")?;
            check(R::LOSSY || len < 2 * blank.counters, "it has more keys than its counters allow")?;
            let mut entries = Entries::with_room(blank.entries.room().max(len + 1));
            // What raised the floor, and what each key has above it, are different parts of the total.
            let mut left = total - if R::LOSSY { floor } else { floor * (blank.counters as u64 + 1) };
            for _ in 0..len {
                let (key, upper, error): (_, u64, u64) = (from.bytes()?, from.number()?, from.number()?);
                let hash = hashing.hash(key);
                let fits = error <= floor && floor < upper && upper - floor <= left;
                check(fits && entries.get(hash).is_none(), "its counts do not match its total")?;
                left -= if R::LOSSY { 0 } else { upper - floor };
                entries.push(hash, key, upper, error);
            }
            Ok(Self { hashing, total, floor, entries, ..blank })
        })
    }
}
