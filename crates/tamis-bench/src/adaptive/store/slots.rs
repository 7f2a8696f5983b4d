//! The map of a cuckoo or telescoping filter on disk: a record for each slot.

use std::cell::Cell;
use std::collections::BTreeMap;
use std::io;
use std::path::Path;

use redb::{Database, Durability, ReadOnlyTable, ReadableDatabase, ReadableTable, TableDefinition};
use tamis::filter::SlotMap;
use tamis_store::{Options, Traffic};

const SLOTS: TableDefinition<u64, u64> = TableDefinition::new("slots");
/// The bytes of a slot and its hash, in a tree that is two thirds full.
const BUFFERED_SIZE: usize = 24;

/// It has a cache and a write buffer as large as the store's, and counts a run of slots as one read.
pub struct DiskSlots {
    table: ReadOnlyTable<u64, u64>,
    file: Database,
    buffer: BTreeMap<u64, u64>,
    room: usize,
    reads: Cell<u64>,
    writes: u64,
}

impl DiskSlots {
    pub fn create(path: &Path, options: &Options) -> anyhow::Result<Self> {
        let file = Database::builder().set_cache_size(options.cache).create(path)?;
        let table = commit(&file, BTreeMap::new(), Durability::None)?;
        let room = options.buffer / BUFFERED_SIZE;
        Ok(Self { table, file, buffer: BTreeMap::new(), room, reads: Cell::new(0), writes: 0 })
    }

    pub fn sync(&mut self) -> anyhow::Result<()> {
        self.flush(Durability::Immediate)
    }

    pub fn traffic(&self) -> Traffic {
        Traffic { reads: self.reads.get(), writes: self.writes }
    }

    fn flush(&mut self, durability: Durability) -> anyhow::Result<()> {
        self.table = commit(&self.file, std::mem::take(&mut self.buffer), durability)?;
        Ok(())
    }
}

fn commit(
    file: &Database,
    records: BTreeMap<u64, u64>,
    durability: Durability,
) -> anyhow::Result<ReadOnlyTable<u64, u64>> {
    let mut transaction = file.begin_write()?;
    transaction.set_durability(durability)?;
    let mut table = transaction.open_table(SLOTS)?;
    records.iter().try_for_each(|(slot, hash)| table.insert(slot, hash).map(drop))?;
    drop(table);
    transaction.commit()?;
    Ok(file.begin_read()?.open_table(SLOTS)?)
}

impl SlotMap for DiskSlots {
    fn read(&self, first: u64, hashes: &mut [u64]) -> tamis::Result<()> {
        self.reads.set(self.reads.get() + 1);
        let slots = first..first + hashes.len() as u64;
        let buffered = self.buffer.range(slots.clone());
        if buffered.clone().count() < hashes.len() {
            for record in self.table.range(slots).map_err(io::Error::other)? {
                let (slot, hash) = record.map_err(io::Error::other)?;
                hashes[(slot.value() - first) as usize] = hash.value();
            }
        }
        buffered.for_each(|(slot, &hash)| hashes[(slot - first) as usize] = hash);
        Ok(())
    }

    fn write(&mut self, records: &[(u64, u64)]) -> tamis::Result<()> {
        self.writes += records.len() as u64;
        self.buffer.extend(records.iter().copied());
        if self.buffer.len() > self.room {
            self.flush(Durability::None).map_err(io::Error::other)?;
        }
        Ok(())
    }
}
