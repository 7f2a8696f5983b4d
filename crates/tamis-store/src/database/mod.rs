//! One redb file: its transactions, when they are synced, and its errors in our words.

mod identity;
mod timer;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use redb::{ReadOnlyTable, ReadableDatabase, Table, TableDefinition};
use tamis::{Error, Hashing, Result};

pub(crate) use self::timer::Timer;
use crate::{Durability, Options};

/// The result of work inside redb.
pub(crate) type Attempt<T> = std::result::Result<T, redb::Error>;

/// How often a file was used since it was opened, whether or not a cache had the answer.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Traffic {
    /// Searches for a record or a range of records.
    pub reads: u64,
    /// Records added, changed or removed.
    pub writes: u64,
}

/// An open file with one table of data, closed to every other opener.
pub(crate) struct Database<K: redb::Key + 'static, V: redb::Value + 'static> {
    pub hashing: Hashing,
    path: PathBuf,
    table: TableDefinition<'static, K, V>,
    file: Arc<Shared>,
    sync_each_write: bool,
    _timer: Timer,
    reads: AtomicU64,
    writes: AtomicU64,
}

/// The part that the timer's thread uses too.
struct Shared {
    redb: redb::Database,
    /// Whether a commit awaits a sync. It changes only inside a write transaction.
    unsynced: AtomicBool,
    /// Asks the next commit to sync, since busy writers can keep the timer from its turn.
    due: AtomicBool,
}

impl<K: redb::Key + 'static, V: redb::Value + 'static> Database<K, V> {
    /// Opens the file at `path` after checking all of it, or creates it.
    pub fn open(path: &Path, table: TableDefinition<'static, K, V>, options: &Options) -> Result<Self> {
        let open = || -> Result<Self> {
            options.durability.check()?;
            let (redb, hashing) = identity::open(path, table, options)?;
            let file = Arc::new(Shared { redb, unsynced: false.into(), due: false.into() });
            let theirs = file.clone();
            let _timer = Timer::start(options.durability, move || theirs.sync_in_background())?;
            let sync_each_write = options.durability == Durability::EachWrite;
            let (reads, writes) = Default::default();
            Ok(Self { hashing, path: path.into(), table, file, sync_each_write, _timer, reads, writes })
        };
        open().map_err(|error| error.in_file(path))
    }

    /// The table as it is now. Later writes do not show in it.
    pub fn snapshot(&self) -> Result<ReadOnlyTable<K, V>> {
        self.attempt(|| Ok(self.file.redb.begin_read()?.open_table(self.table)?))
    }

    /// Runs `search`, and counts it as one read.
    pub fn read<R>(&self, search: impl FnOnce() -> Attempt<R>) -> Result<R> {
        self.reads.fetch_add(1, Relaxed);
        self.attempt(search)
    }

    /// Commits all of `change` or none of it. It returns how many records it wrote, as this does.
    pub fn write(&self, change: impl FnOnce(&mut Table<K, V>) -> Attempt<usize>) -> Result<usize> {
        self.attempt(|| {
            let transaction = self.file.redb.begin_write()?;
            let written = change(&mut transaction.open_table(self.table)?)?;
            if written > 0 {
                self.file.commit(transaction, self.sync_each_write)?;
                self.writes.fetch_add(written as u64, Relaxed);
            }
            Ok(written)
        })
    }

    pub fn sync(&self) -> Result<()> {
        self.attempt(|| self.file.sync())
    }

    pub fn traffic(&self) -> Traffic {
        Traffic { reads: self.reads.load(Relaxed), writes: self.writes.load(Relaxed) }
    }

    /// Runs `work`, and names the file in its error.
    pub fn attempt<R>(&self, work: impl FnOnce() -> Attempt<R>) -> Result<R> {
        work().map_err(|error| explain(error).in_file(&self.path))
    }
}

impl Shared {
    fn commit(&self, mut transaction: redb::WriteTransaction, sync: bool) -> Attempt<()> {
        let sync = self.due.swap(false, Relaxed) || sync;
        transaction.set_durability(if sync {
            redb::Durability::Immediate
        } else {
            redb::Durability::None
        })?;
        self.unsynced.store(!sync, Relaxed);
        Ok(transaction.commit()?)
    }

    fn sync(&self) -> Attempt<()> {
        let transaction = self.redb.begin_write()?;
        if self.unsynced.load(Relaxed) { self.commit(transaction, true) } else { Ok(()) }
    }

    fn sync_in_background(&self) {
        if self.unsynced.load(Relaxed) {
            self.due.store(true, Relaxed);
            // After a failed commit redb refuses every write and sync, so the caller hears of it.
            let _ = self.sync();
        }
    }
}

fn explain(error: impl Into<redb::Error>) -> Error {
    match error.into() {
        // This is how redb says that its magic number is missing.
        redb::Error::Io(error) if error.kind() == io::ErrorKind::InvalidData => Error::Foreign,
        redb::Error::Io(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            Error::Damaged("it is cut short".into())
        }
        redb::Error::Io(error) => Error::Io(error),
        redb::Error::Corrupted(fault) => Error::Damaged(fault),
        redb::Error::DatabaseAlreadyOpen => {
            io::Error::new(io::ErrorKind::ResourceBusy, "it is already open, in this process or another")
                .into()
        }
        other => io::Error::other(other.to_string()).into(),
    }
}
