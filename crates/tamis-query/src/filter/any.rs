//! A filter of any kind, in memory or on disk.

use std::path::Path;

use tamis::filter::{Adaptive, DynamicYesNoFilter, QuotientFilter, Report};
use tamis::{AnySummary, Fact, Facts, Hashing};
use tamis_store::CascadeFilter;

use super::{Changed, a_filter};
use crate::saved::kinds_differ;
use crate::{Error, Result};

/// A filter with its exceptions. Any call can fail, since it may read a disk.
pub enum AnyFilter {
    /// One of the [`KINDS`](tamis::filter::KINDS).
    InMemory(Box<Adaptive>),
    /// One of the kind `on-disk`.
    OnDisk(Box<CascadeFilter>),
}

impl From<Adaptive> for AnyFilter {
    fn from(filter: Adaptive) -> Self {
        Self::InMemory(Box::new(filter))
    }
}

impl From<CascadeFilter> for AnyFilter {
    fn from(filter: CascadeFilter) -> Self {
        Self::OnDisk(Box::new(filter))
    }
}

impl AnyFilter {
    /// The name of its kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::InMemory(filter) => filter.kind(),
            Self::OnDisk(_) => CascadeFilter::KIND,
        }
    }

    /// It and the quotient filter inside it, or its refusal of an `action` that only that kind can do.
    pub fn quotient(&self, action: &str) -> Result<(&Adaptive, &QuotientFilter)> {
        match self {
            Self::InMemory(filter) => filter.base_as().map(|base| (&**filter, base)),
            Self::OnDisk(_) => None,
        }
        .ok_or_else(|| {
            Error::Usage(format!(
                "{} cannot {action}; one built with --kind quotient can",
                a_filter(self.kind())
            ))
        })
    }

    pub(super) fn in_memory_mut(&mut self) -> Option<&mut Adaptive> {
        if let Self::InMemory(filter) = self { Some(filter) } else { None }
    }

    /// Its two lists, if they can change.
    pub(super) fn lists(&self) -> Option<&DynamicYesNoFilter> {
        if let Self::InMemory(filter) = self { filter.base_as() } else { None }
    }

    /// See [`List::merge`](super::List::merge).
    pub(super) fn merge(&mut self, other: &Self, path: &Path) -> tamis::Result<usize> {
        match (self, other) {
            (Self::InMemory(ours), Self::InMemory(theirs)) => ours.merge(theirs),
            (Self::OnDisk(ours), Self::OnDisk(theirs)) => {
                ours.set_path(path);
                ours.merge(theirs)
            }
            (ours, theirs) => Err(kinds_differ(ours.kind(), theirs.kind())),
        }
    }

    pub(crate) fn hashing(&self) -> &Hashing {
        match self {
            Self::InMemory(filter) => filter.any_hashing(),
            Self::OnDisk(filter) => filter.hashing(),
        }
    }

    pub(crate) fn facts(&self) -> Facts {
        let mut facts = match self {
            Self::InMemory(filter) => filter.any_facts(),
            Self::OnDisk(filter) => filter.facts(),
        };
        facts.retain(|fact| *fact != ("exceptions", Fact::Count(0)));
        facts
    }

    /// The bytes of its budget that it gives up for larger batches of queries, if those would help it.
    pub(super) fn lend_memory(&mut self) -> Option<usize> {
        if let Self::OnDisk(filter) = self { Some(filter.lend_memory()) } else { None }
    }

    /// Answers for `key(i)`, whose hash is `hashes[i]`.
    pub(super) fn contains<'k>(
        &self,
        hashes: &[u64],
        key: impl Fn(usize) -> &'k [u8],
        found: &mut [bool],
    ) -> tamis::Result<()> {
        match self {
            Self::InMemory(filter) => filter.contains_hashed(hashes, key, found),
            Self::OnDisk(filter) => filter.contains_hashed(hashes, key, found)?,
        }
        Ok(())
    }

    /// How often the key with each hash was added. A kind that does not count refuses even no hashes.
    pub(super) fn counts(&self, hashes: &[u64]) -> Result<Vec<u64>> {
        match self {
            Self::InMemory(filter) => match filter.base().as_count() {
                Some(counter) => Ok(hashes.iter().map(|&hash| counter.count_hash(hash)).collect()),
                None => Err(Error::Usage(format!(
                    "{} does not count keys; quotient, adaptive-quotient, counting-bloom and on-disk do",
                    a_filter(self.kind())
                ))),
            },
            Self::OnDisk(filter) => Ok(filter.count_hashes(hashes)?),
        }
    }

    pub(super) fn insert(&mut self, keys: &[&[u8]]) -> tamis::Result<()> {
        match self {
            Self::InMemory(filter) => filter.insert_many(keys),
            Self::OnDisk(filter) => filter.insert_many(keys),
        }
    }

    /// Returns how many of `keys` it had.
    pub(super) fn remove(&mut self, keys: &[&[u8]]) -> Result<u64> {
        Ok(match self {
            Self::InMemory(filter) => keys.iter().filter(|key| filter.remove(key)).count(),
            Self::OnDisk(filter) => filter.remove_many(keys)?,
        } as u64)
    }

    /// Makes `keys`, which are false positives, stop matching, and adds what came of it to `changed`.
    pub(super) fn learn(&mut self, keys: &[&[u8]], changed: &mut Changed) -> tamis::Result<()> {
        match self {
            Self::InMemory(filter) => {
                for key in keys {
                    let report = filter.report_false_positive(key)?;
                    changed.keys += u64::from(report == Report::Fixed);
                    changed.members += u64::from(report == Report::IsMember);
                }
            }
            Self::OnDisk(filter) => changed.keys += filter.hide_many(keys)? as u64,
        }
        Ok(())
    }
}
