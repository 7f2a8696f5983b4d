//! The saved form of a [`GatedTable`].

use std::borrow::Borrow;
use std::marker::PhantomData;

use super::cells::{Cells, SLOTS, Slot, old};
use super::keys::Store;
use super::{GatedKey, GatedTable, MOST_PERIODS, width};
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Result, Summary};

const KEYS: Tag = *b"keys";
const BUCKETS: Tag = *b"slot";
const GATE: Tag = *b"gate";

impl<K: GatedKey + ?Sized> Summary for GatedTable<K> {
    const KIND: &'static str = K::KIND;

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.slots().filter(|(_, slot)| slot.count > 0).count() as u64)),
            ("slots", Fact::Count((self.cells.words.len() * SLOTS) as u64)),
            ("periods", Fact::Count(self.periods.into())),
            ("latest_period", Fact::Count(self.cells.now.into())),
            ("untracked_at_most", Fact::Count(self.ceiling().into())),
        ]
    }

    fn merge(&mut self, _: &Self) -> Result<()> {
        Err(Error::Mismatch("gated tables do not merge, since they do not know a key's periods".into()))
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let (mut to, cells) = (Encoder::default(), &self.cells);
        to.number(self.periods).number(cells.now).size(cells.store.size).number(cells.crowded);
        for (word, _) in self.slots().filter(|(_, slot)| slot.count > 0) {
            K::behind(word, &cells.store).write(&mut to);
        }
        file.section(KEYS, to.finish());
        file.section(BUCKETS, &cells.buckets[..]);
        file.section(GATE, &cells.gate[..]);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        let (buckets, gate) = (file.take::<u8>(BUCKETS)?, file.take::<u8>(GATE)?);
        file.decode(KEYS, |from| {
            let (periods, now, stored): (u32, u32, u32) = (from.number()?, from.number()?, from.number()?);
            check(periods <= MOST_PERIODS && (1..=periods).contains(&now), "its periods are out of range")?;
            let (bucket, pair) = (SLOTS * 3 * width(periods), 2 * width(periods));
            let whole = |bytes: &[u8], unit| !bytes.is_empty() && bytes.len().is_multiple_of(unit);
            check(whole(&buckets, bucket) && whole(&gate, pair), "its table or its gate is cut short")?;
            check(stored as usize / 8 <= gate.len(), "its store of keys does not match its gate")?;
            let (words, store) = (Buffer::try_zeroed(buckets.len() / bucket)?, Store::new(stored as usize)?);
            let cells = Cells { words, buckets, gate, store, now, crowded: from.flag()? };
            let mut table = Self { hashing, periods, cells, keys: PhantomData };
            check(table.counters().all(|counter| old(counter) < now), "a counter is out of range")?;
            let slots: Vec<_> = table.slots().map(|(_, slot)| slot).collect();
            for (at, &Slot { last, count, err }) in slots.iter().enumerate() {
                let in_order =
                    if count == 0 { last == 0 } else { at % SLOTS == 0 || slots[at - 1].count > 0 };
                check(in_order && count.saturating_add(err) <= last && last <= now, "a slot is malformed")?;
                if count > 0 {
                    let (key, cells) = (K::read(from)?, &mut table.cells);
                    let key: &K = key.borrow();
                    check(cells.store.has_room(key.cost(), 0), "its keys do not fit their store")?;
                    cells.words[at / SLOTS][at % SLOTS] = key.put(hashing.hash(key), &mut cells.store);
                }
            }
            Ok(table)
        })
    }
}
