//! The store's records, seen as the reverse map of its filter.

use std::convert::Infallible;
use std::ops::{ControlFlow, RangeInclusive};
use std::sync::Arc;

use tamis::Result;
use tamis::filter::ReverseMap;

use super::records::Records;

/// The records, and what the filter has changed since. It writes nothing: the records show a write
/// once the filter has all of it. But a filter that grows in the middle of a batch must see exactly
/// the hashes that it holds, which are neither those before the batch nor those after.
pub struct View {
    records: Arc<Records>,
    /// The hash of every record in a range, in order, from a lookup that missed.
    pub just_read: Option<(RangeInclusive<u64>, Vec<u64>)>,
    /// Each hash that was put (1) or removed (-1).
    changes: Vec<(u64, i64)>,
}

impl View {
    pub fn new(records: Arc<Records>) -> Self {
        Self { records, just_read: None, changes: Vec::new() }
    }

    /// Call this when the records are about to show the write that the filter was told of.
    pub fn catch_up(&mut self) {
        self.just_read = None;
        self.changes.clear();
        self.changes.shrink_to(16);
    }

    fn each_record(&self, range: &RangeInclusive<u64>, mut visit: impl FnMut(u64)) -> Result<()> {
        match &self.just_read {
            Some((read, hashes)) if read == range => hashes.iter().copied().for_each(visit),
            _ => {
                self.records.scan(range, |hash, _, _| {
                    visit(hash);
                    ControlFlow::<Infallible>::Continue(())
                })?;
            }
        }
        Ok(())
    }
}

impl ReverseMap for View {
    fn put(&mut self, hashes: &[u64]) -> Result<()> {
        self.changes.extend(hashes.iter().map(|&hash| (hash, 1)));
        Ok(())
    }

    /// The store removes only a hash whose record it is deleting.
    fn remove(&mut self, hash: u64) -> Result<bool> {
        self.changes.push((hash, -1));
        Ok(true)
    }

    fn scan(&self, range: RangeInclusive<u64>, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        let mut changes: Vec<_> = self.changes.iter().filter(|(hash, _)| range.contains(hash)).collect();
        changes.sort_unstable();
        let mut changes = changes.into_iter().peekable();
        let mut emit = |(hash, copies): (u64, i64)| {
            if copies > 0 {
                visit(hash, copies as u64);
            }
        };
        let mut current = (0, 0);
        let mut add = |(hash, copies): (u64, i64)| {
            if hash != current.0 {
                emit(std::mem::replace(&mut current, (hash, 0)));
            }
            current.1 += copies;
        };
        self.each_record(&range, |hash| {
            while let Some(&change) = changes.next_if(|change| change.0 <= hash) {
                add(change);
            }
            add((hash, 1));
        })?;
        changes.copied().for_each(add);
        emit(current);
        Ok(())
    }
}
