//! The store without its filter: records in the order of their keys' hashes.

use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;
use std::sync::Arc;

use redb::{ReadOnlyTable, ReadableTable, ReadableTableMetadata, TableDefinition};
use tamis::{Hashing, Key, Result};

use crate::database::Database;
use crate::{Options, Traffic};

/// A key's hash and then its bytes, so that keys with one hash are different records.
type Place = (u64, &'static [u8]);
type Value = &'static [u8];

const RECORDS: TableDefinition<Place, Value> = TableDefinition::new("filtered store");

/// The file of a filtered store. The benchmarks put other filters in front of it.
pub struct Records(Arc<Database<Place, Value>>);

/// The records at one moment.
pub struct Snapshot {
    table: ReadOnlyTable<Place, Value>,
    database: Arc<Database<Place, Value>>,
}

impl Records {
    /// Opens or creates the file.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        Ok(Self(Arc::new(Database::open(path, RECORDS, options)?)))
    }

    /// Writes the pairs in one transaction, and returns the hashes of the keys that were new.
    pub fn put(&self, pairs: &[(impl Key, impl AsRef<[u8]>)]) -> Result<Vec<u64>> {
        // In this order each page is visited once, and the last value of a repeated key wins.
        let mut order: Vec<_> = pairs.iter().map(|(key, _)| self.hashing().hash(key)).zip(0..).collect();
        order.sort_unstable();
        let mut added = Vec::with_capacity(pairs.len());
        self.0.write(|table| {
            for (hash, at) in order {
                let (key, value): &(_, _) = &pairs[at];
                if key.with_bytes(|key| table.insert((hash, key), value.as_ref()).map(|old| old.is_none()))? {
                    added.push(hash);
                }
            }
            Ok(pairs.len())
        })?;
        Ok(added)
    }

    /// The records as they are now.
    pub fn snapshot(&self) -> Result<Snapshot> {
        Ok(Snapshot { table: self.0.snapshot()?, database: self.0.clone() })
    }

    /// Makes every write so far durable.
    pub fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    /// Its reads and writes since it was opened.
    pub fn traffic(&self) -> Traffic {
        self.0.traffic()
    }

    pub(super) fn hashing(&self) -> &Hashing {
        &self.0.hashing
    }

    pub(super) fn delete(&self, hash: u64, key: &[u8]) -> Result<bool> {
        Ok(self.0.write(|table| Ok(table.remove((hash, key))?.is_some().into()))? > 0)
    }

    /// The error of a store whose filter has missed a write.
    pub(super) fn out_of_step<T>(&self) -> Result<T> {
        self.0.attempt(|| Err(std::io::Error::other("an earlier write failed halfway; open it again").into()))
    }
}

impl Snapshot {
    /// The value of `key`, by a search for that record alone.
    pub fn get(&self, key: impl Key) -> Result<Option<Vec<u8>>> {
        let hash = self.database.hashing.hash(&key);
        let value = |key: &[u8]| Ok(self.table.get((hash, key))?.map(|value| value.value().to_vec()));
        self.database.read(|| key.with_bytes(value))
    }

    pub(super) fn len(&self) -> Result<u64> {
        self.database.attempt(|| Ok(self.table.len()?))
    }

    /// Shows `visit` the hash, key and value of each record in `range`, until it breaks off.
    pub(super) fn scan<R>(
        &self,
        range: &RangeInclusive<u64>,
        mut visit: impl FnMut(u64, &[u8], &[u8]) -> ControlFlow<R>,
    ) -> Result<Option<R>> {
        self.database.read(|| {
            for record in self.table.range((*range.start(), &[][..])..)? {
                let (place, value) = record?;
                let (hash, key) = place.value();
                if hash > *range.end() {
                    break;
                }
                if let ControlFlow::Break(found) = visit(hash, key, value.value()) {
                    return Ok(Some(found));
                }
            }
            Ok(None)
        })
    }
}
