//! A batch of entries, and the set of their lengths.

use std::collections::BTreeSet;
use std::ops::{BitOr, Range};

use super::Match;

/// A set of lengths: the labels in a name, or the bits in a prefix.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lengths(pub(super) [u64; 4]);

impl Lengths {
    pub(super) const ALL: Self = Self([u64::MAX; 4]);

    #[inline(always)]
    pub(super) fn has(self, length: u8) -> bool {
        self.0[usize::from(length / 64)] >> (length % 64) & 1 == 1
    }

    pub(super) fn with(mut self, length: u8) -> Self {
        self.0[usize::from(length / 64)] |= 1 << (length % 64);
        self
    }

    pub(super) fn without(mut self, length: u8) -> Self {
        self.0[usize::from(length / 64)] &= !(1 << (length % 64));
        self
    }

    pub(super) fn count(self, within: Range<u8>) -> u32 {
        self.falling(within).count() as u32
    }

    /// Those of its lengths that are `within` a range, from the greatest down.
    #[inline(always)]
    pub(super) fn falling(self, mut within: Range<u8>) -> impl Iterator<Item = u8> {
        std::iter::from_fn(move || {
            while !within.is_empty() {
                let top = within.end - 1;
                let below = self.0[usize::from(top / 64)] << (63 - top % 64);
                within.end = top - (below.leading_zeros() as u8).min(top % 64);
                if below != 0 {
                    return Some(within.end).filter(|&length| length >= within.start);
                }
            }
            None
        })
    }
}

impl BitOr for Lengths {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(std::array::from_fn(|word| self.0[word] | other.0[word]))
    }
}

/// What a look-up must know of a list's entries beside their filter.
#[derive(Clone, Debug, Default)]
pub struct Reach {
    /// The lengths that they have.
    pub lengths: Lengths,
    /// Those that are held exactly as well, because a false positive in their place would do great harm.
    pub(super) sure: BTreeSet<Box<[u8]>>,
}

impl Reach {
    /// Takes in `entries`.
    pub fn add(&mut self, mode: Match, entries: &Entries) {
        for (entry, &(_, length)) in entries.iter().zip(&entries.spans) {
            self.lengths = self.lengths.with(length);
            if mode.is_broad(length) {
                self.sure.insert(entry.into());
            }
        }
    }

    /// Takes in the entries of `other`.
    pub fn join(&mut self, other: &Self) {
        self.lengths = self.lengths | other.lengths;
        self.sure.extend(other.sure.iter().cloned());
    }
}

/// The keys that stand for some names or ranges in a filter.
#[derive(Clone, Debug, Default)]
pub struct Entries {
    pub(super) bytes: Vec<u8>,
    /// Where each is in `bytes`, and its length. A name's parents share its bytes.
    pub(super) spans: Vec<(Range<usize>, u8)>,
}

impl Entries {
    /// How many there are.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// Removes them all, and keeps the memory.
    pub fn clear(&mut self) {
        self.bytes.clear();
        self.spans.clear();
    }

    /// The entry at this position.
    #[inline(always)]
    pub fn get(&self, at: usize) -> &[u8] {
        &self.bytes[self.spans[at].0.clone()]
    }

    /// Each entry in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|at| self.get(at))
    }

    /// Appends a copy of entry `at` of `other`.
    pub fn copy(&mut self, other: &Self, at: usize) {
        self.push(other.get(at), other.length(at));
    }

    pub(super) fn length(&self, at: usize) -> u8 {
        self.spans[at].1
    }

    #[inline(always)]
    pub(super) fn push(&mut self, entry: &[u8], length: u8) {
        self.spans.push((self.bytes.len()..self.bytes.len() + entry.len(), length));
        self.bytes.extend_from_slice(entry);
    }
}
