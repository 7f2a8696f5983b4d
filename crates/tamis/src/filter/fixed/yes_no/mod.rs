//! The static yes/no list: two ribbons that answer every listed key rightly.
//!
//! The first is a filter of the yes keys with tags of `k` bits. The second holds one bit for each yes
//! key and for each *survivor*, a no key that matches the first, and gives any other key a fair coin.
//! With `R` no keys to a yes key that takes `k + 1 + R / 2^k` bits for each yes key, and other keys
//! match with the chance `2^-(k + 1)`. From Schanck, "Clubcards for the WebPKI".

mod budget;
mod builder;
mod sieve;
mod stages;

pub use self::builder::YesNoBuilder;
use self::stages::Stages;
use super::ribbon::solve;
use super::{cannot_merge, sort_distinct, tag_bits};
use crate::error::check;
use crate::filter::{Filter, Static, yes_list};
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::{Facts, Hashing, Result, Summary};

const HEAD: Tag = *b"head";

/// A static filter that matches every key of its yes list and none of its no list. Any other key
/// matches at no more than its rate. A [`YesNoBuilder`] makes one.
///
/// Only one that was built to a size too small for both lists matches keys of its no list. Its facts
/// `listed_fpr` and `weighted_fpr` say how many.
///
/// ```
/// use tamis::filter::{Exclude, YesList, YesNoBuilder};
/// use tamis::prelude::*;
///
/// let mut builder = YesNoBuilder::with_rate(YesList::from_keys(&["ads.example"]), 0.001)?;
/// builder.exclude_many(&["bank.example", "news.example"], None)?;
/// let blocked = builder.finish()?;
/// assert!(blocked.contains("ads.example") && !blocked.contains("bank.example"));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct YesNoFilter {
    stages: Stages,
    /// The different hashes of the yes list.
    keys: u64,
    /// The length of the no list, repeats included.
    no_keys: u64,
    /// The shares of that length, and of the list's cost, that match.
    listed_rates: [f64; 2],
    hashing: Hashing,
}

/// The bits of tag that give a rate of at most `fpr`.
fn bits_for(fpr: f64) -> Result<u32> {
    if fpr == 1.0 { Ok(0) } else { tag_bits(fpr) }
}

impl Filter for YesNoFilter {
    #[inline]
    fn contains_hash(&self, hash: u64) -> bool {
        self.stages.contains(hash)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        self.stages.answer(hashes, found);
    }

    fn memory(&self) -> usize {
        self.stages.memory()
    }

    /// The rate on keys of neither list.
    fn fpr(&self) -> f64 {
        self.stages.fpr()
    }
}

impl Static for YesNoFilter {
    /// With an empty no list.
    fn from_hashes(mut hashes: Vec<u64>, fpr: f64, hashing: Hashing) -> Result<Self> {
        let (bits, keys) = (bits_for(fpr)?, sort_distinct(&mut hashes));
        hashes.truncate(keys);
        let first = (bits > 0 || keys == 0).then(|| solve(hashes, bits.max(1))).transpose()?;
        Ok(Self {
            stages: Stages::plain(first),
            keys: keys as u64,
            no_keys: 0,
            listed_rates: [0.0; 2],
            hashing,
        })
    }
}

impl Summary for YesNoFilter {
    const KIND: &'static str = "yes-no";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        yes_list::facts(self, self.keys, self.no_keys, self.listed_rates)
    }

    /// Always fails: a static filter is built from all its keys at once.
    fn merge(&mut self, _: &Self) -> Result<()> {
        Err(cannot_merge(Self::KIND))
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let (mut head, [listed, weighted]) = (Encoder::default(), self.listed_rates.map(f64::to_bits));
        head.number(self.keys).number(self.no_keys).word(listed).word(weighted);
        self.stages.encode(&mut head);
        file.section(HEAD, head.finish());
        self.stages.write(file);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let head = file.take::<u8>(HEAD)?;
        let mut head = Decoder::new(&head);
        let (keys, no_keys) = (head.number()?, head.number()?);
        let listed_rates = [head.word()?, head.word()?].map(f64::from_bits);
        check(listed_rates.iter().all(|rate| (0.0..=1.0).contains(rate)), "a rate is out of range")?;
        let stages = Stages::read(&mut head, file)?;
        head.finish()?;
        check((keys == 0) == (stages.fpr() == 0.0), "its counts disagree")?;
        Ok(Self { stages, keys, no_keys, listed_rates, hashing: file.hashing() })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }
}

#[cfg(test)]
mod tests;
