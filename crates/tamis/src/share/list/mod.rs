//! The share list: the sorted prefixes of the keys' hashes, each with a few bits of the code.
//!
//! A prefix is a part of the scrambled key, so it both lines the shares up and gives that many bits
//! of the key for nothing. A list has no empty cells, loses nothing to collisions, and chooses its
//! prefixes by its own length.

mod block;
mod decode;
mod group;
mod plan;
mod recorder;
mod rice;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

pub(super) use self::plan::clean_draw;
use self::plan::{LEAST_PREFIX, MOST_SLACK, Widths, is_whole};
pub use self::recorder::ListRecorder;
use self::rice::List;
use super::spelling::Class;
use super::{Recovered, Share, Terms};
use crate::error::check;
use crate::format::{Reader, Tag, Writer};
use crate::{Error, Facts, Hashing, Result, Summary};

const HEAD: Tag = *b"head";

/// One part's share, for keys of any length, with no size agreed beforehand. See [`recover`](super::recover).
///
/// For 64-bit keys that are in 40 parts it takes under 10 bits a key. Keys of more than 255 bytes are
/// kept whole, as are all keys where a share would be no shorter.
#[derive(Clone, Debug)]
pub struct ListShare {
    terms: Terms,
    /// A class has several only after a merge.
    lists: BTreeMap<(Class, Widths), List>,
    long: BTreeSet<Vec<u8>>,
}

/// The list of `entries`, each a prefix and then the words of a share.
fn sorted_list(widths: Widths, mut entries: Vec<u64>) -> List {
    let stride = 1 + widths.share.div_ceil(64) as usize;
    if stride == 2 {
        let pairs = entries.as_chunks_mut::<2>().0;
        if !pairs.is_sorted_by_key(|pair| pair[0]) {
            pairs.sort_unstable_by_key(|pair| pair[0]);
        }
        pairs.chunk_by_mut(|a, b| a[0] == b[0]).for_each(<[_]>::sort_unstable);
        return List::new(widths, entries.chunks_exact(2).map(|entry| (entry[0], &entry[1..])));
    }
    let sorted = entries.chunks_exact(stride).sorted_unstable().collect_vec();
    List::new(widths, sorted.iter().map(|entry| (entry[0], &entry[1..])))
}

/// The union of two lists with the same widths. An entry that both have is taken for the same key.
fn union(lists: [&List; 2]) -> List {
    let [ours, theirs] = lists.map(|list| {
        let words =
            |entry: rice::Cursor| [entry.prefix].into_iter().chain(list.share(entry.at, list.widths.share));
        list.entries().map(move |entry| Vec::from_iter(words(entry))).sorted_unstable()
    });
    sorted_list(
        lists[0].widths,
        ours.merge_join_by(theirs, Ord::cmp).flat_map(|entry| entry.into_left()).collect(),
    )
}

impl ListShare {
    fn lists_of(&self, class: Class) -> impl Iterator<Item = &List> {
        self.lists.iter().filter(move |(key, _)| key.0 == class).map(|(_, list)| list)
    }

    /// How many keys it stands for. After a merge, one that both sides had may count twice.
    pub fn len(&self) -> usize {
        self.lists.values().map(|list| list.len).sum::<usize>() + self.long.len()
    }

    /// Whether its part had no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }
}

impl Share for ListShare {
    type Recorder = ListRecorder;

    fn terms(&self) -> &Terms {
        &self.terms
    }

    fn decode(shares: &[&Self], min: u32, threads: usize) -> Result<Recovered> {
        Ok(decode::decode(shares, min, threads))
    }
}

impl Summary for ListShare {
    const KIND: &'static str = "share-list";

    fn hashing(&self) -> &Hashing {
        &self.terms.hashing
    }

    fn facts(&self) -> Facts {
        let (mut bytes, mut misses, mut false_reports) =
            (self.long.iter().map(Vec::len).sum::<usize>(), 0.0, 0.0);
        for (&(class, widths), list) in &self.lists {
            // All the lists of a class bring strangers.
            let scaled = |other: &List| {
                other.len as f64 * 2f64.powi(widths.prefix as i32 - other.widths.prefix as i32)
            };
            let keys = self.lists_of(class).map(scaled).sum::<f64>() as usize;
            let (rates, weight) =
                (widths.predict(class, keys, &self.terms), list.len as f64 / self.len() as f64);
            (misses, false_reports) = (misses + weight * rates.0, false_reports + weight * rates.1);
            bytes += list.bytes().len();
        }
        self.terms.facts(self.len() as u64, bytes, misses, false_reports)
    }

    /// Joins two shares of the same part, as from two collectors, and loses nothing. Lists whose entries
    /// differ in width stay side by side.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.terms.check_same(&other.terms)?;
        for (&(class, widths), theirs) in &other.lists {
            let list = if is_whole(class, self.terms.min) {
                let lists = self.lists_of(class).chain([theirs]);
                let keys = lists
                    .flat_map(|list| list.entries().map(move |entry| decode::whole_key(class, list, entry)));
                let all = recorder::list_of(class, &self.terms, keys);
                self.lists.retain(|other, _| other.0 != class);
                all
            } else {
                self.lists.get(&(class, widths)).map_or_else(|| theirs.clone(), |ours| union([ours, theirs]))
            };
            self.lists.insert((class, list.widths), list);
        }
        self.long.extend(other.long.iter().cloned());
        self.terms.parts = self.terms.parts.max(other.terms.parts);
        Ok(())
    }

    /// All is in one section, since each would be padded, and a share may be small.
    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = self.terms.encode();
        head.size(self.lists.len());
        for ((class, _), list) in &self.lists {
            head.number(class.number()).size(list.len).number(list.widths.prefix).number(list.widths.share);
            head.number(list.low).bytes(list.bytes());
        }
        head.size(self.long.len());
        self.long.iter().for_each(|key| _ = head.bytes(key));
        file.section(HEAD, head.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(HEAD, |from| {
            let (terms, mut lists) = (Terms::decode(from, hashing)?, BTreeMap::new());
            for _ in 0..from.count()? {
                let class = Class::numbered(from.number()?)
                    .ok_or_else(|| Error::Damaged("a list is of no known class".into()))?;
                let (len, widths): (usize, _) =
                    (from.number()?, Widths { prefix: from.number()?, share: from.number()? });
                let longest = (len.max(1).ilog2() + 1 + MOST_SLACK).min(Widths::longest_prefix(class));
                check(
                    len > 0 && (LEAST_PREFIX..=longest).contains(&widths.prefix),
                    "the prefixes of a list are out of range",
                )?;
                let shares = if is_whole(class, terms.min) {
                    class.bits() - widths.prefix..=class.bits() - widths.prefix
                } else {
                    3..=class.bits()
                };
                check(shares.contains(&widths.share), "the shares of a list are out of range")?;
                let list = List::over(widths, len, from.number()?, from.bytes()?.into())?;
                check(lists.insert((class, widths), list).is_none(), "a list comes twice")?;
            }
            let long = (0..from.count()?).map(|_| from.bytes().map(Vec::from)).collect::<Result<_>>()?;
            Ok(Self { terms, lists, long })
        })
    }
}
