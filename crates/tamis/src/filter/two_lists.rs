//! A yes list and a no list that both change, on the adaptive quotient filter.
//!
//! Only yes keys take slots. A no key is reported to the filter when it arrives, and again whenever a
//! yes key with its fingerprint does, so it costs the table something only where it collides.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use super::yes_list::{in_both, twin_across_lists};
use super::{AdaptiveQuotientFilter, Exclude, Filter, MemoryMap, ReverseMap, Side, YesList};
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Identity, Key, Result, Summary};

const HEAD: Tag = *b"head";
const LISTS: [(Side, Tag); 2] = [(Side::Yes, *b"ayes"), (Side::No, *b"noes")];

/// A filter that matches every key of its yes list and none of its no list, however they change.
/// Any other key matches at no more than its rate.
///
/// Look-ups read only the filter. To make changes it also keeps 128 bits of every listed key.
///
/// ```
/// use tamis::filter::{DynamicYesNoFilter, Side};
/// use tamis::prelude::*;
///
/// let mut blocked = DynamicYesNoFilter::new(0.001)?;
/// blocked.insert("bank.example", Side::No)?;
/// blocked.insert("ads.example", Side::Yes)?;
/// assert!(blocked.insert("bank.example", Side::Yes).is_err());
/// assert!(blocked.contains("ads.example") && !blocked.contains("bank.example"));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct DynamicYesNoFilter {
    yes: AdaptiveQuotientFilter,
    lists: BTreeMap<Identity, Side>,
    target: f64,
}

impl DynamicYesNoFilter {
    /// Two empty lists, which grow as needed. A rate of 1 says that other keys do not matter.
    pub fn new(fpr: f64) -> Result<Self> {
        Self::with_hashing(fpr, Hashing::default())
    }

    /// The same under another seed or secret.
    pub fn with_hashing(fpr: f64, hashing: Hashing) -> Result<Self> {
        Self::of(BTreeMap::new(), fpr, hashing)
    }

    fn of(lists: BTreeMap<Identity, Side>, target: f64, hashing: Hashing) -> Result<Self> {
        let hashes = |side| Vec::from_iter(keys_of(&lists, side).map(|key| key[0]));
        let (yes, no, mut map) = (hashes(Side::Yes), hashes(Side::No), MemoryMap::default());
        map.put(&yes)?;
        let fpr = if target == 1.0 { 0.5 } else { target };
        let mut yes = AdaptiveQuotientFilter::with_map(map, yes.len().max(1) as u64, fpr, hashing)?;
        for hash in no {
            if yes.report_hash(hash)? == super::Report::IsMember {
                return Err(Error::Mismatch(
                    "a key of the no list has the hash of a key of the yes list".into(),
                ));
            }
        }
        Ok(Self { yes, lists, target })
    }

    /// The list that `key` is in. This is exact, and slower than [`contains`](Filter::contains).
    pub fn side(&self, key: impl Key) -> Option<Side> {
        self.lists.get(&self.hashing().identity(key)).copied()
    }

    /// Puts `key` in a list. If it is in the other, that is an [`Error::InBoth`].
    pub fn insert(&mut self, key: impl Key, side: Side) -> Result<()> {
        if self.side(&key).is_some_and(|now| now != side) { Err(in_both(key)) } else { self.set(key, side) }
    }

    /// Puts `key` in a list, and takes it out of the other. If that fails, nothing changes.
    pub fn set(&mut self, key: impl Key, side: Side) -> Result<()> {
        let identity @ [hash, _] = self.hashing().identity(&key);
        if self.within(hash..=hash).any(|(other, its)| other != identity && its != side) {
            return Err(twin_across_lists(key));
        }
        let before = self.lists.get(&identity).copied();
        self.shift(identity, Some(side)).inspect_err(|_| {
            self.shift(identity, before).expect("the filter has room for what it held");
        })
    }

    /// Takes `key` out of a list, and says whether it was there. It may then match as any other key may.
    pub fn remove(&mut self, key: impl Key, side: Side) -> Result<bool> {
        let listed = self.side(&key) == Some(side);
        if listed {
            self.shift(self.hashing().identity(key), None)?;
        }
        Ok(listed)
    }

    fn shift(&mut self, identity @ [hash, _]: Identity, side: Option<Side>) -> Result<()> {
        match (self.lists.get(&identity) == Some(&Side::Yes), side == Some(Side::Yes)) {
            (false, true) => self.yes.insert_hash(hash)?,
            (true, false) => drop(self.yes.remove_hash(hash)?),
            _ => {}
        }
        match side {
            Some(side) => self.lists.insert(identity, side),
            None => self.lists.remove(&identity),
        };
        let near = self.within(self.yes.neighbours(hash)).filter(|(_, side)| *side == Side::No);
        Vec::from_iter(near).into_iter().try_for_each(|([hash, _], _)| self.yes.report_hash(hash).map(drop))
    }

    fn within(&self, hashes: RangeInclusive<u64>) -> impl Iterator<Item = (Identity, Side)> {
        self.lists.range([*hashes.start(), 0]..=[*hashes.end(), u64::MAX]).map(|(&key, &side)| (key, side))
    }
}

fn keys_of(lists: &BTreeMap<Identity, Side>, side: Side) -> impl Iterator<Item = Identity> {
    lists.iter().filter(move |(_, its)| **its == side).map(|(&key, _)| key)
}

/// Builds a [`DynamicYesNoFilter`] from whole lists, faster than a key at a time.
#[derive(Debug)]
pub struct DynamicYesNoBuilder {
    yes: YesList,
    no: Vec<Identity>,
    fpr: f64,
}

impl Exclude for DynamicYesNoBuilder {
    type Filter = DynamicYesNoFilter;

    fn with_rate(yes: YesList, fpr: f64) -> Result<Self> {
        DynamicYesNoFilter::new(fpr).map(|_| Self { yes, no: Vec::new(), fpr })
    }

    fn with_bits_per_key(_: YesList, _: f64) -> Result<Self> {
        Err(Error::Invalid(
            "a filter whose lists can change is sized by its rate, not by bits per key".into(),
        ))
    }

    fn yes(&self) -> &YesList {
        &self.yes
    }

    fn exclude_many<K: Key>(&mut self, keys: &[K], _: Option<&[f64]>) -> Result<()> {
        for key in keys {
            let identity = self.yes.hashing().identity(key);
            if self.yes.settle(identity[0], key)? == Side::No {
                // Repeats are dropped before the list grows, and it grows unless that has halved it.
                if self.no.len() == self.no.capacity() {
                    self.no.sort_unstable();
                    self.no.dedup();
                    self.no.reserve(self.no.len());
                }
                self.no.push(identity);
            }
        }
        Ok(())
    }

    fn finish(self) -> Result<DynamicYesNoFilter> {
        let (yes, no) =
            (self.yes.identities().map(|key| (key, Side::Yes)), self.no.iter().map(|&key| (key, Side::No)));
        DynamicYesNoFilter::of(yes.chain(no).collect(), self.fpr, *self.yes.hashing())
    }
}

impl Filter for DynamicYesNoFilter {
    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        self.yes.contains_hash(hash)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        self.yes.contains_hashes(hashes, found);
    }

    /// That of the filter, without the lists.
    fn memory(&self) -> usize {
        self.yes.memory()
    }

    fn fpr(&self) -> f64 {
        self.yes.fpr()
    }
}

impl Summary for DynamicYesNoFilter {
    const KIND: &'static str = "dynamic-yes-no";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        self.yes.hashing()
    }

    fn facts(&self) -> Facts {
        let keys = keys_of(&self.lists, Side::Yes).count();
        vec![
            ("keys", Fact::Count(keys as u64)),
            ("no_keys", Fact::Count((self.lists.len() - keys) as u64)),
            ("fpr", Fact::Number(self.fpr())),
            ("listed_fpr", Fact::Number(0.0)),
            ("max_fpr", Fact::Number(self.target)),
            ("filter_bytes", Fact::Count(self.memory() as u64)),
            ("map_bytes", Fact::Count((self.lists.len() * size_of::<Identity>()) as u64)),
        ]
    }

    /// Joins both lists, at the lower of the two rates. Fails if a key would then be in both.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing().check_same(other.hashing())?;
        let opposed =
            other.lists.iter().filter(|(key, side)| self.lists.get(*key).is_some_and(|ours| ours != *side));
        if let count @ 1.. = opposed.count() {
            return Err(Error::Mismatch(format!(
                "the yes list of one and the no list of the other share {count} of their keys"
            )));
        }
        let lists = self.lists.iter().chain(&other.lists).map(|(&key, &side)| (key, side)).collect();
        *self = Self::of(lists, self.target.min(other.target), *self.hashing())?;
        Ok(())
    }

    /// Only the lists are saved. The filter is built from them again.
    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        head.word(self.target.to_bits());
        file.section(HEAD, head.finish());
        for (side, tag) in LISTS {
            file.section(
                tag,
                Vec::from_iter(keys_of(&self.lists, side).flatten().flat_map(u64::to_le_bytes)),
            );
        }
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (target, mut lists) = (f64::from_bits(file.decode(HEAD, |from| from.word())?), Vec::new());
        for (side, tag) in LISTS {
            lists.extend(file.take::<Identity>(tag)?.iter().map(|&key| (key, side)));
        }
        let (len, lists) = (lists.len(), BTreeMap::from_iter(lists));
        check(lists.len() == len, "a key is listed twice")?;
        Self::of(lists, target, file.hashing()).map_err(|error| match error {
            Error::OutOfMemory(_) => error,
            other => Error::Damaged(other.to_string()),
        })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    #[test]
    fn both_lists_hold_through_every_change() {
        for seed in 0..20 {
            let (rng, mut model) = (&mut Rng::with_seed(seed), BTreeMap::new());
            let mut filter = DynamicYesNoFilter::new([1.0, 0.02][seed as usize % 2]).unwrap();
            for step in 1..=6000 {
                let (key, side) = (rng.u32(..3000), if rng.u8(..3) == 0 { Side::Yes } else { Side::No });
                match rng.u8(..4) {
                    0 => {
                        let listed = model.get(&key) == Some(&side) && model.remove(&key).is_some();
                        assert_eq!(filter.remove(key, side).unwrap(), listed);
                    }
                    1 => filter.set(key, side).map(|()| model.extend([(key, side)])).unwrap(),
                    _ => assert_eq!(
                        filter.insert(key, side).is_ok(),
                        *model.entry(key).or_insert(side) == side
                    ),
                }
                if step % 1500 == 0 {
                    let mut other = DynamicYesNoFilter::from_bytes(&filter.to_bytes()).unwrap();
                    other.insert(10_000 + step, side).and_then(|()| filter.merge(&other)).unwrap();
                    model.insert(10_000 + step, side);
                    assert!(other.remove(10_000 + step, side).unwrap());
                    other
                        .insert(10_000 + step, if side == Side::Yes { Side::No } else { Side::Yes })
                        .unwrap();
                    assert!(filter.merge(&other).is_err());
                }
                if step % 20 == 0 {
                    assert!(
                        model.iter().all(|(key, side)| filter.contains(key) == (*side == Side::Yes)),
                        "{seed}"
                    );
                }
            }
            assert!(
                (20_000..70_000).filter(|key| filter.contains(key)).count() as f64
                    <= 50_000.0 * filter.target
            );
        }
    }
}
