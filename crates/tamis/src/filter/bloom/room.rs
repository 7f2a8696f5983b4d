//! How many keys a filter of blocks holds and may hold.

use super::sizing::{self, Geometry};
use crate::batch::CHUNK;
use crate::error::check;
use crate::filter::Filter;
use crate::format::{Decoder, Encoder};
use crate::{Error, Fact, Facts, Result};

#[derive(Clone, Copy, Debug)]
pub(super) struct Room {
    /// The keys that set a bit, which a repeated key never does.
    pub keys: u64,
    /// The most that `keys` may be: the capacity, plus its margin once a merge has made `keys` an estimate.
    pub limit: u64,
    pub capacity: u64,
    pub max_fpr: f64,
}

impl Room {
    pub fn new(capacity: u64, max_fpr: f64) -> Self {
        Self { keys: 0, limit: capacity, capacity, max_fpr }
    }

    /// Hands `insert` runs of hashes that would fit if all of them were new; it says how many were.
    /// Returns the hashes that are left once the filter is full.
    #[inline(always)]
    pub fn admit<'a>(&mut self, mut hashes: &'a [u64], mut insert: impl FnMut(&[u64]) -> u64) -> &'a [u64] {
        while !hashes.is_empty() && self.keys < self.limit {
            let (run, rest) = hashes.split_at((self.limit - self.keys).min(hashes.len() as u64) as usize);
            self.keys += insert(run);
            hashes = rest;
        }
        hashes
    }

    /// Makes `ours` the union with `theirs`, which hold `their_keys`, unless that is over the capacity.
    pub fn merge(
        &mut self,
        ours: &mut [u64],
        theirs: &[u64],
        their_keys: u64,
        geometry: Geometry,
    ) -> Result<()> {
        let ones = |word: u64| u64::from(word.count_ones());
        let (before, after) = ours.iter().zip(theirs).fold((0, 0), |(before, after), (ours, theirs)| {
            (before + ones(*ours), after + ones(ours | theirs))
        });
        if after == before {
            return Ok(());
        }
        let (a, b) = (self.keys, their_keys);
        let keys = geometry.keys_behind(after, ours.len() / (geometry.bits as usize / 64));
        let keys = keys.clamp(a.max(b).max(1), a.saturating_add(b).max(1));
        let limit = self.capacity.saturating_add(sizing::margin(self.capacity));
        if keys > limit {
            return Err(too_many_together(keys, self.capacity));
        }
        ours.iter_mut().zip(theirs).for_each(|(ours, theirs)| *ours |= theirs);
        (self.keys, self.limit) = (keys, limit);
        Ok(())
    }

    pub fn facts(&self, filter: &impl Filter, probes: u32) -> Facts {
        facts(filter, self.keys, self.capacity, self.max_fpr, probes)
    }

    pub fn encode(&self, head: &mut Encoder) {
        head.number(self.capacity).word(self.max_fpr.to_bits()).number(self.keys).number(self.limit);
    }

    pub fn decode(from: &mut Decoder) -> Result<Self> {
        let (capacity, max_fpr) = (from.number()?, f64::from_bits(from.word()?));
        let (keys, limit) = (from.number()?, from.number()?);
        check(max_fpr > 0.0 && max_fpr < 1.0, "its rate is out of range")?;
        check((1..=limit).contains(&capacity) && keys <= limit, "its counts disagree")?;
        Ok(Self { keys, limit, capacity, max_fpr })
    }
}

/// A full filter still accepts the keys that it holds, which `contains` tells.
#[cold]
pub(super) fn refuse_new(
    hashes: &[u64],
    capacity: u64,
    contains: impl Fn(&[u64], &mut [bool]),
) -> Result<()> {
    let mut found = [false; CHUNK];
    for hashes in hashes.chunks(CHUNK) {
        let found = &mut found[..hashes.len()];
        contains(hashes, found);
        if found.contains(&false) {
            return Err(full(capacity));
        }
    }
    Ok(())
}

#[cold]
pub(super) fn full(capacity: u64) -> Error {
    Error::Full(format!(
        "the filter is full: its capacity is {capacity} keys, and more would raise its false-positive rate"
    ))
}

pub(super) fn too_many_together(keys: u64, capacity: u64) -> Error {
    Error::Full(format!("together they hold about {keys} keys, and the capacity is {capacity}"))
}

/// Fails unless two filters have the same bytes and the same number of probes.
pub(super) fn check_same_shape(ours: (usize, u32), theirs: (usize, u32)) -> Result<()> {
    if ours == theirs {
        return Ok(());
    }
    let [ours, theirs] =
        [ours, theirs].map(|(bytes, probes)| format!("{bytes} bytes with {probes} bits set per key"));
    Err(Error::Mismatch(format!(
        "their sizes differ ({ours}, and {theirs}); Bloom filters merge when built with the same capacity and rate"
    )))
}

/// What every Bloom filter says of itself.
pub(super) fn facts(filter: &impl Filter, keys: u64, capacity: u64, max_fpr: f64, probes: u32) -> Facts {
    vec![
        ("keys", Fact::Count(keys)),
        ("fpr", Fact::Number(filter.fpr())),
        ("capacity", Fact::Count(capacity)),
        ("max_fpr", Fact::Number(max_fpr)),
        ("bits_per_key", Fact::Number(8.0 * filter.memory() as f64 / capacity as f64)),
        ("probes", Fact::Count(probes.into())),
    ]
}
