//! The settings of a store or a map on disk.

use std::time::Duration;

use tamis::{Error, Result, Secret};

/// When writes reach the disk, so that they outlast a crash or a loss of power.
///
/// Under every choice, a write is seen by all threads once it has returned, and `sync` or dropping
/// the handle makes all earlier writes durable. A crash takes away only the latest writes, each whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Durability {
    /// Before each call returns, at the price of one `fsync` a call.
    EachWrite,
    /// A thread starts a sync this long after its last one ended, if anything was written.
    Every(Duration),
    /// Only on `sync` and on drop. The file cannot reuse space that it held at the last sync.
    OnRequest,
}

/// How to open a [`FilteredStore`](crate::FilteredStore) or a [`DiskMap`](crate::DiskMap). Only the
/// secret must be the same each time.
#[derive(Clone, Copy, Debug)]
pub struct Options {
    /// When writes reach the disk. The default is every second.
    pub durability: Durability,
    /// The bytes of the file to keep in memory. The default is 64 MiB.
    pub cache: usize,
    /// The bytes of a store's latest writes that may wait in memory, to reach the file together.
    /// They are as durable as without it. The default is 32 MiB.
    pub buffer: usize,
    /// A secret for the hash, so that nobody can work out false positives without asking.
    pub secret: Option<Secret>,
    /// The hash seed of a new file, which keeps it. The default is a random one.
    pub seed: Option<u64>,
    /// How many keys a store's filter holds before it first grows. The default is 65,536.
    pub capacity: u64,
    /// The chance that a store reads the file for an absent key that is new to it. The default is 0.2%.
    pub fpr: f64,
}

impl Durability {
    pub(crate) fn check(self) -> Result<()> {
        if self == Self::Every(Duration::ZERO) {
            return Err(Error::Invalid("the time between syncs is zero; use `EachWrite`".into()));
        }
        Ok(())
    }
}

impl Default for Options {
    fn default() -> Self {
        Self {
            durability: Durability::Every(Duration::from_secs(1)),
            cache: 64 << 20,
            buffer: 32 << 20,
            secret: None,
            seed: None,
            capacity: 1 << 16,
            fpr: 0.002,
        }
    }
}
