//! A reverse map in a file of its own.

use std::ops::RangeInclusive;
use std::path::Path;

use redb::{ReadableTable, TableDefinition};
use tamis::filter::ReverseMap;
use tamis::{Hashing, Result};

use crate::database::Database;
use crate::{Options, Traffic};

/// Each hash, and its number of copies.
const COPIES: TableDefinition<u64, u64> = TableDefinition::new("reverse map");

/// A [`ReverseMap`] on disk, for an adaptive quotient filter in front of a store of your own.
///
/// The filter is rebuilt from the map, so after a crash the map must hold every key that your store
/// does: [`sync`](Self::sync) it before your store makes an insert durable, and make a delete
/// durable in your store before you remove the key here. Each call is one transaction, so
/// `insert_many` is much faster than a loop.
///
/// ```
/// use tamis::filter::AdaptiveQuotientFilter;
/// use tamis_store::DiskMap;
///
/// # let folder = tempfile::tempdir()?;
/// # let path = folder.path().join("users.map");
/// let map = DiskMap::open(&path)?;
/// let hashing = map.hashing();
/// let mut filter = AdaptiveQuotientFilter::with_map(map, 1000, 0.01, hashing)?;
/// filter.insert_many(&(0..1000).collect::<Vec<_>>())?;
/// filter.map().sync()?;
///
/// let mistake = (1000..).find(|&key| filter.contains(key)).unwrap();
/// filter.report_false_positive(mistake)?;
/// assert!(!filter.contains(mistake));
/// # Ok::<(), tamis::Error>(())
/// ```
pub struct DiskMap(Database<u64, u64>);

impl DiskMap {
    /// Opens or creates the map at `path`, with the default [`Options`].
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Options::default())
    }

    /// Opens or creates the map at `path`. It checks the whole file, and keeps other openers out.
    pub fn open_with(path: impl AsRef<Path>, options: &Options) -> Result<Self> {
        Database::open(path.as_ref(), COPIES, options).map(Self)
    }

    /// The hashing to give the filter: the file's seed, and its secret if it has one.
    pub fn hashing(&self) -> Hashing {
        self.0.hashing
    }

    /// Makes every write so far durable.
    pub fn sync(&self) -> Result<()> {
        self.0.sync()
    }

    /// Its reads and writes since it was opened.
    pub fn traffic(&self) -> Traffic {
        self.0.traffic()
    }
}

impl ReverseMap for DiskMap {
    fn put(&mut self, hashes: &[u64]) -> Result<()> {
        let mut hashes = hashes.to_vec();
        hashes.sort_unstable();
        let written = self.0.write(|table| {
            for &hash in &hashes {
                let before = table.insert(hash, 1)?.map(|copies| copies.value());
                if let Some(before) = before {
                    table.insert(hash, before.saturating_add(1))?;
                }
            }
            Ok(hashes.len())
        });
        written.map(drop)
    }

    fn remove(&mut self, hash: u64) -> Result<bool> {
        let written = self.0.write(|table| {
            let before = table.remove(hash)?.map_or(0, |copies| copies.value());
            if before > 1 {
                table.insert(hash, before - 1)?;
            }
            Ok(usize::from(before > 0))
        });
        Ok(written? > 0)
    }

    fn scan(&self, range: RangeInclusive<u64>, visit: &mut dyn FnMut(u64, u64)) -> Result<()> {
        let table = self.0.snapshot()?;
        self.0.read(|| {
            for record in table.range(range)? {
                let (hash, copies) = record?;
                visit(hash.value(), copies.value());
            }
            Ok(())
        })
    }
}
