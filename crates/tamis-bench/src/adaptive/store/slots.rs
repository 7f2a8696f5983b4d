//! The map of a cuckoo or telescoping filter on disk: a record for each slot.

use std::cell::Cell;
use std::io;
use std::path::Path;

use redb::{Database, ReadableTable, Table, TableDefinition, WriteTransaction};
use tamis::filter::SlotMap;
use tamis_store::Traffic;

/// It commits once a batch, as the store does, and counts a run of slots as one read.
pub struct DiskSlots {
    open: Option<WriteTransaction>,
    file: Database,
    reads: Cell<u64>,
    writes: u64,
}

impl DiskSlots {
    pub fn create(path: &Path, cache: usize) -> anyhow::Result<Self> {
        let file = Database::builder().set_cache_size(cache).create(path)?;
        Ok(Self { open: Some(file.begin_write()?), file, reads: Cell::new(0), writes: 0 })
    }

    pub fn commit(&mut self, durability: redb::Durability) -> anyhow::Result<()> {
        if let Some(mut transaction) = self.open.take() {
            transaction.set_durability(durability)?;
            transaction.commit()?;
        }
        self.open = Some(self.file.begin_write()?);
        Ok(())
    }

    pub fn traffic(&self) -> Traffic {
        Traffic { reads: self.reads.get(), writes: self.writes }
    }

    fn with_table(&self, work: impl FnOnce(Table<u64, u64>) -> redb::Result) -> tamis::Result<()> {
        let open = self.open.as_ref().ok_or_else(|| io::Error::other("a commit failed"))?;
        let table = open.open_table(TableDefinition::new("slots")).map_err(io::Error::other)?;
        Ok(work(table).map_err(io::Error::other)?)
    }
}

impl SlotMap for DiskSlots {
    fn read(&self, first: u64, hashes: &mut [u64]) -> tamis::Result<()> {
        self.reads.set(self.reads.get() + 1);
        self.with_table(|table| {
            for (hash, record) in hashes.iter_mut().zip(table.range(first..)?) {
                *hash = record?.1.value();
            }
            Ok(())
        })
    }

    fn write(&mut self, records: &[(u64, u64)]) -> tamis::Result<()> {
        self.writes += records.len() as u64;
        self.with_table(|mut table| {
            records.iter().try_for_each(|(slot, hash)| table.insert(slot, hash).map(drop))
        })
    }
}
