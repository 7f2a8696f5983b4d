//! The keys that a filter is to match, held while it is told of keys that it must not.

use std::collections::BTreeSet;

use super::Filter;
use super::fixed::bits_per_key;
use super::habf::sort_by_hash;
use crate::{Error, Fact, Facts, Hashing, Identity, Key, Result, Summary};

/// One of the two lists of a filter that knows its negatives.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Side {
    /// The keys that must match.
    Yes,
    /// The keys that must not.
    No,
}

/// Builds a filter from its yes list and a no list, which comes in any number of parts.
pub trait Exclude: Sized {
    /// What it builds.
    type Filter: Filter + Summary;

    /// For a filter that matches keys of neither list at a rate of at most `fpr`.
    fn with_rate(yes: YesList, fpr: f64) -> Result<Self>;

    /// For the best filter that takes at most `bits` for each key of the yes list.
    fn with_bits_per_key(yes: YesList, bits: f64) -> Result<Self>;

    /// The yes list as it stands.
    fn yes(&self) -> &YesList;

    /// Adds `keys`, which may repeat, to the no list. `costs` says for each what it would cost to
    /// match it, and is otherwise 1. The costs of a key that repeats add up.
    ///
    /// # Panics
    /// If `costs` is not as long as `keys`.
    fn exclude_many<K: Key>(&mut self, keys: &[K], costs: Option<&[f64]>) -> Result<()>;

    /// The filter.
    fn finish(self) -> Result<Self::Filter>;
}

/// The yes list from which a filter with a no list is built, at 16 bytes for each key, and twice that
/// while it is made.
///
/// It settles a key that turns out to be in both lists.
#[derive(Clone, Debug)]
pub struct YesList {
    hashing: Hashing,
    /// In rising order, each once.
    keys: Vec<Identity>,
    prefer: Option<Side>,
    /// The keys that have been met in the no list too.
    shared: BTreeSet<Identity>,
}

impl YesList {
    /// The list of `keys`, which may repeat.
    pub fn from_keys<K: Key>(keys: &[K]) -> Self {
        Self::new(keys.iter().map(|key| Hashing::default().identity(key)).collect(), Hashing::default())
    }

    /// The list of the keys with these identities under `hashing`, which may repeat.
    pub fn new(mut keys: Vec<Identity>, hashing: Hashing) -> Self {
        sort_by_hash(&mut keys, |key| key[0]);
        keys.dedup();
        Self { hashing, keys, prefer: None, shared: BTreeSet::new() }
    }

    /// Gives a key that is in both lists to `side`. With `None`, the default, it is an [`Error::InBoth`].
    pub fn prefer(self, side: Option<Side>) -> Self {
        Self { prefer: side, ..self }
    }

    /// How its keys are hashed.
    pub fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    /// How many keys have been met in both lists.
    pub fn shared(&self) -> usize {
        self.shared.len()
    }

    /// Whether `key` is in it, and has not been given to the no list.
    pub fn contains(&self, key: impl Key) -> bool {
        let mut same = self.with_hash(self.hashing.hash(&key)).peekable();
        same.peek().is_some() && same.any(|held| held[1] == self.hashing.second().hash(&key))
    }

    /// How many of its keys have been given to the no list.
    pub(crate) fn given_up(&self) -> usize {
        if self.prefer == Some(Side::No) { self.shared.len() } else { 0 }
    }

    /// Its keys in rising order, without those given to the no list.
    pub(crate) fn identities(&self) -> impl Iterator<Item = Identity> {
        self.keys.iter().copied().filter(|key| self.keeps(key))
    }

    /// The different hashes of those.
    pub(crate) fn hashes(&self) -> Vec<u64> {
        let mut hashes: Vec<_> = match self.given_up() {
            0 => self.keys.iter().map(|key| key[0]).collect(),
            _ => self.identities().map(|key| key[0]).collect(),
        };
        hashes.dedup();
        hashes
    }

    /// Takes note of a key of the no list, whose hash is `hash`, and says which list it belongs to.
    /// It searches the list, so pass it only keys that a filter of the list matches.
    pub(crate) fn settle(&mut self, hash: u64, key: impl Key) -> Result<Side> {
        if self.with_hash(hash).next().is_none() {
            return Ok(Side::No);
        }
        let identity = [hash, self.hashing.second().hash(&key)];
        if self.with_hash(hash).any(|held| *held != identity) {
            return Err(twin_across_lists(key));
        }
        let side = self.prefer.ok_or_else(|| in_both(key))?;
        self.shared.insert(identity);
        Ok(side)
    }

    fn keeps(&self, key: &Identity) -> bool {
        self.prefer != Some(Side::No) || !self.shared.contains(key)
    }

    fn with_hash(&self, hash: u64) -> impl Iterator<Item = &Identity> {
        let onward = &self.keys[self.keys.partition_point(|key| key[0] < hash)..];
        onward.iter().take_while(move |key| key[0] == hash).filter(|key| self.keeps(key))
    }
}

/// Refuses the costs of `len` keys if one is negative or not finite. Panics unless each key has one.
pub(super) fn check_costs(costs: Option<&[f64]>, len: usize) -> Result<()> {
    let Some(costs) = costs else { return Ok(()) };
    assert_eq!(costs.len(), len, "there must be one cost for each key");
    match costs.iter().find(|cost| !(0.0..f64::INFINITY).contains(*cost)) {
        Some(cost) => Err(Error::Invalid(format!("a cost must be finite and not negative, not {cost:?}"))),
        None => Ok(()),
    }
}

/// The facts of a static filter with a no list. The rates are on that list, by count and by cost.
pub(super) fn facts(filter: &impl Filter, keys: u64, no_keys: u64, [listed, weighted]: [f64; 2]) -> Facts {
    vec![
        ("keys", Fact::Count(keys)),
        ("no_keys", Fact::Count(no_keys)),
        ("fpr", Fact::Number(filter.fpr())),
        ("listed_fpr", Fact::Number(listed)),
        ("weighted_fpr", Fact::Number(weighted)),
        ("bits_per_key", bits_per_key(filter.memory(), keys)),
    ]
}

pub(super) fn in_both(key: impl Key) -> Error {
    Error::InBoth(key.with_bytes(|bytes| bytes.into()))
}

/// A filter tells keys apart by their hash, so it cannot part these two.
pub(super) fn twin_across_lists(key: impl Key) -> Error {
    let key = key.with_bytes(|bytes| bytes.escape_ascii().to_string());
    Error::Invalid(format!(
        "the key `{key}` has the same hash as another key of the other list; use another seed"
    ))
}
