//! Writes that wait in memory, in the order of the file.

use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use tamis::{Hashing, Key};

/// A put or a delete. Changes to one key are equal.
#[derive(Clone, Default)]
pub struct Change {
    pub(super) hash: u64,
    /// The key, and then the value.
    bytes: Box<[u8]>,
    key_len: usize,
    deletes: bool,
}

impl Change {
    /// Gives `key` a value, or takes it away.
    pub(super) fn new(hashing: &Hashing, key: impl Key, value: Option<&[u8]>) -> Self {
        let hash = hashing.hash(&key);
        key.with_bytes(|key| {
            let bytes = [key, value.unwrap_or_default()].concat().into();
            Self { hash, bytes, key_len: key.len(), deletes: value.is_none() }
        })
    }

    /// The key of its record in the file.
    pub(super) fn place(&self) -> (u64, &[u8]) {
        (self.hash, &self.bytes[..self.key_len])
    }

    pub(super) fn value(&self) -> Option<&[u8]> {
        (!self.deletes).then(|| &self.bytes[self.key_len..])
    }

    /// Its bytes in a buffer, with those of the allocator and of a tree that is two thirds full.
    fn memory(&self) -> usize {
        self.bytes.len() + 16 + size_of::<Self>() * 3 / 2
    }
}

impl Ord for Change {
    fn cmp(&self, other: &Self) -> Ordering {
        self.hash.cmp(&other.hash).then_with(|| self.place().cmp(&other.place()))
    }
}

impl PartialOrd for Change {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Change {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Change {}

/// The latest change to each key that the file has yet to get.
#[derive(Clone, Default)]
pub struct Buffer {
    changes: BTreeSet<Change>,
    memory: usize,
}

impl Buffer {
    /// The most bytes that it would take with `more` added.
    pub fn memory_with(&self, more: &[Change]) -> usize {
        self.memory + more.iter().map(Change::memory).sum::<usize>()
    }

    pub fn add(&mut self, changes: Vec<Change>) {
        for change in changes {
            self.memory += change.memory();
            self.memory -= self.changes.replace(change).map_or(0, |old| old.memory());
        }
    }

    /// The changes whose hashes are in `range`, in order.
    pub fn range(&self, range: RangeInclusive<u64>) -> impl Iterator<Item = &Change> {
        let first = Change { hash: *range.start(), ..Change::default() };
        self.changes.range(first..).take_while(move |change| change.hash <= *range.end())
    }
}
