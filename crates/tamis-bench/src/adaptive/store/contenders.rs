//! The same store behind each kind of filter.

use std::path::Path;

use anyhow::Result;
use tamis::filter::{Adapt, AdaptiveCuckooFilter, Filter, Insert, QuotientFilter, TelescopingFilter};
use tamis_store::{FilteredStore, Options, Records, Traffic};

use super::slots::DiskSlots;

pub type Pair = (u64, [u8; 32]);
type Value = Option<Vec<u8>>;

pub trait Store {
    fn put_many(&mut self, pairs: &[Pair]) -> Result<()>;
    fn get(&mut self, key: u64) -> Result<Value>;
    fn get_many(&mut self, keys: &[u64]) -> Result<Vec<Value>>;
    fn sync(&mut self) -> Result<()>;
    /// That of the store and of the filter's map together.
    fn traffic(&self) -> Traffic;

    /// How many of `keys` it holds, asked one at a time or as a batch.
    fn count(&mut self, keys: &[u64], batched: bool) -> Result<usize> {
        if batched {
            return Ok(self.get_many(keys)?.iter().flatten().count());
        }
        keys.iter().try_fold(0, |found, &key| Ok(found + usize::from(self.get(key)?.is_some())))
    }
}

pub const NAMES: [&str; 4] = ["quotient", "adaptive quotient", "adaptive cuckoo", "telescoping"];

/// An empty store for each of [`NAMES`].
pub fn create(folder: &Path, options: &Options) -> Result<[Box<dyn Store>; 4]> {
    let Options { capacity, fpr, .. } = *options;
    let slots = |name| DiskSlots::create(&folder.join(name), options);
    let cuckoo = AdaptiveCuckooFilter::with_map(capacity, fpr, slots("cuckoo.map")?)?;
    let telescoping = TelescopingFilter::with_map(capacity, fpr, slots("telescoping.map")?)?;
    Ok([
        behind(QuotientFilter::new(capacity, fpr)?, &folder.join("plain"), options)?,
        Box::new(FilteredStore::open_with(folder.join("adaptive"), options)?),
        behind(cuckoo, &folder.join("cuckoo"), options)?,
        behind(telescoping, &folder.join("telescoping"), options)?,
    ])
}

impl Store for FilteredStore {
    fn put_many(&mut self, pairs: &[Pair]) -> Result<()> {
        Ok(Self::put_many(self, pairs)?)
    }

    fn get(&mut self, key: u64) -> Result<Value> {
        Ok(Self::get(self, key)?)
    }

    fn get_many(&mut self, keys: &[u64]) -> Result<Vec<Value>> {
        Ok(Self::get_many(self, keys)?)
    }

    fn sync(&mut self) -> Result<()> {
        Ok(Self::sync(self)?)
    }

    fn traffic(&self) -> Traffic {
        self.stats().traffic
    }
}

/// A filter in front of the store. The defaults suit one that has no map and learns nothing.
trait Front {
    fn passes(&self, key: u64) -> bool;
    fn passes_many(&self, keys: &[u64], found: &mut [bool]);
    fn add(&mut self, keys: &[u64]) -> tamis::Result<()>;

    fn learn(&mut self, _key: u64) -> Result<()> {
        Ok(())
    }

    fn sync(&mut self) -> Result<()> {
        Ok(())
    }

    fn map_traffic(&self) -> Traffic {
        Traffic::default()
    }
}

macro_rules! front {
    (@mapped $($filter:ty),*) => {$(
        front!(
            $filter,
            fn learn(&mut self, key: u64) -> Result<()> {
                Ok(self.report_false_positive(key).map(drop)?)
            },
            fn sync(&mut self) -> Result<()> {
                self.map_mut().sync()
            },
            fn map_traffic(&self) -> Traffic {
                self.map().traffic()
            }
        );
    )*};
    ($filter:ty $(, $more:item)*) => {
        impl Front for $filter {
            fn passes(&self, key: u64) -> bool {
                self.contains(key)
            }

            fn passes_many(&self, keys: &[u64], found: &mut [bool]) {
                self.contains_many(keys, found);
            }

            fn add(&mut self, keys: &[u64]) -> tamis::Result<()> {
                self.insert_many(keys)
            }

            $($more)*
        }
    };
}
front!(QuotientFilter);
front!(@mapped AdaptiveCuckooFilter<DiskSlots>, TelescopingFilter<DiskSlots>);

/// It serves one thread, so unlike that of [`FilteredStore`] its filter has no lock.
struct Behind<F> {
    filter: F,
    records: Records,
}

fn behind(filter: impl Front + 'static, path: &Path, options: &Options) -> Result<Box<dyn Store>> {
    let records = Records::open(path, options)?;
    Ok(Box::new(Behind { filter, records }))
}

impl<F: Front> Store for Behind<F> {
    /// Every key must be new.
    fn put_many(&mut self, pairs: &[Pair]) -> Result<()> {
        self.filter.add(&Vec::from_iter(pairs.iter().map(|pair| pair.0)))?;
        Ok(self.records.put(pairs)?)
    }

    fn get(&mut self, key: u64) -> Result<Value> {
        if !self.filter.passes(key) {
            return Ok(None);
        }
        let value = self.records.get(key)?;
        if value.is_none() {
            self.filter.learn(key)?;
        }
        Ok(value)
    }

    fn get_many(&mut self, keys: &[u64]) -> Result<Vec<Value>> {
        let (mut found, mut values) = (vec![false; keys.len()], vec![None; keys.len()]);
        self.filter.passes_many(keys, &mut found);
        for at in (0..keys.len()).filter(|&at| found[at]) {
            values[at] = self.get(keys[at])?;
        }
        Ok(values)
    }

    fn sync(&mut self) -> Result<()> {
        self.filter.sync()?;
        Ok(self.records.sync()?)
    }

    fn traffic(&self) -> Traffic {
        let (store, map) = (self.records.traffic(), self.filter.map_traffic());
        Traffic { reads: store.reads + map.reads, writes: store.writes + map.writes }
    }
}
