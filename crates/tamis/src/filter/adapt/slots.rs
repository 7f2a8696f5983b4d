//! The way back from a slot of a filter to the hash that it was made from.

use crate::{Error, Result};

/// The hash of the key in each slot of a filter. Whenever the filter moves a key, its record moves too.
///
/// A filter reads only slots that it has written, and leaves the record of a freed slot as it is.
/// A call that fails must change nothing.
pub trait SlotMap {
    /// Fills `hashes` with the records of the slots from `first` on.
    fn read(&self, first: u64, hashes: &mut [u64]) -> Result<()>;

    /// Stores each pair of a slot and its hash.
    fn write(&mut self, records: &[(u64, u64)]) -> Result<()>;
}

/// A [`SlotMap`] in memory, at 64 bits a slot. That is several times the filter, so it is for trials.
#[derive(Clone, Debug, Default)]
pub struct MemorySlots(Vec<u64>);

impl MemorySlots {
    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        size_of::<u64>() * self.0.capacity()
    }
}

impl SlotMap for MemorySlots {
    fn read(&self, first: u64, hashes: &mut [u64]) -> Result<()> {
        let records = self.0.get(first as usize..).and_then(|rest| rest.get(..hashes.len()));
        let missing = || Error::Invalid(format!("the map lacks a record at or after slot {first}"));
        hashes.copy_from_slice(records.ok_or_else(missing)?);
        Ok(())
    }

    fn write(&mut self, records: &[(u64, u64)]) -> Result<()> {
        let len = records.iter().map(|record| record.0.saturating_add(1) as usize).max().unwrap_or(0);
        if let Some(more) = len.checked_sub(self.0.len()) {
            self.0.try_reserve_exact(more).map_err(|_| Error::OutOfMemory(8 * len as u128))?;
            self.0.resize(len, 0);
        }
        records.iter().for_each(|&(slot, hash)| self.0[slot as usize] = hash);
        Ok(())
    }
}

/// The record of one slot.
pub(in crate::filter) fn hash_at(map: &impl SlotMap, slot: usize) -> Result<u64> {
    let mut hash = [0];
    map.read(slot as u64, &mut hash).map(|()| hash[0])
}
