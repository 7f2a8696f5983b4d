//! The store without its filter: records in the order of their keys' hashes, behind a write buffer.
//!
//! A transaction copies every page that it touches, so writes gather in memory and go to the file
//! together, in its order. That needs no log: a commit that is not synced would not outlast a crash
//! either. Emptying the buffer changes nothing that a reader can see.

use std::ops::{ControlFlow, RangeInclusive};
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use redb::{ReadOnlyTable, ReadableTable, ReadableTableMetadata, TableDefinition};
use tamis::{Hashing, Key, Result};

use super::buffer::{Buffer, Change};
use crate::database::{Database, Timer};
use crate::{Durability, Options, Traffic};

/// A key's hash and then its bytes, so that keys with one hash are different records.
type Place = (u64, &'static [u8]);
type Value = &'static [u8];

const RECORDS: TableDefinition<Place, Value> = TableDefinition::new("filtered store");

/// Below redb's limit for a record, so that one too large is refused by its own call.
const LARGEST_BUFFER: usize = 2 << 30;

/// The records of a filtered store. The benchmarks put other filters in front of them.
pub struct Records {
    _timer: Timer,
    shared: Arc<Shared>,
}

/// The part that the timer's thread uses too.
struct Shared {
    state: RwLock<State>,
    database: Database<Place, Value>,
    /// The bytes that the buffer may take.
    room: usize,
    /// Held by whoever changes `state`, from before the commit.
    turn: Mutex<()>,
    /// Asks the next write to sync first. Busy writers can keep the timer from its turn, and after a
    /// failure the buffer must not take writes that will never reach the file.
    due: AtomicBool,
    writes: AtomicU64,
}

/// The file at its last commit, and the changes since. Neither is read at length under the lock.
struct State {
    table: Arc<ReadOnlyTable<Place, Value>>,
    buffer: Arc<Buffer>,
}

impl Records {
    /// Opens or creates the file.
    pub fn open(path: &Path, options: &Options) -> Result<Self> {
        options.durability.check().map_err(|error| error.in_file(path))?;
        let (durability, room) = match options.durability {
            Durability::EachWrite => (Durability::EachWrite, 0),
            _ => (Durability::OnRequest, options.buffer.min(LARGEST_BUFFER)),
        };
        let database = Database::open(path, RECORDS, &Options { durability, ..*options })?;
        let state = RwLock::new(State::of(&database)?);
        let (turn, due, writes) = Default::default();
        let shared = Arc::new(Shared { state, database, room, turn, due, writes });
        let theirs = shared.clone();
        let timer = Timer::start(options.durability, move || {
            theirs.due.store(true, Relaxed);
            let _ = theirs.turn().and_then(|turn| theirs.sync(&turn));
        })?;
        Ok(Self { _timer: timer, shared })
    }

    /// Writes the pairs, all or none.
    pub fn put(&self, pairs: &[(impl Key, impl AsRef<[u8]>)]) -> Result<()> {
        self.write(self.changes(pairs), || Ok(()))
    }

    /// The value of `key`, by a search for that record alone.
    pub fn get(&self, key: impl Key) -> Result<Option<Vec<u8>>> {
        let hash = self.hashing().hash(&key);
        key.with_bytes(|key| self.find((hash, key), <[u8]>::to_vec))
    }

    /// Makes every write so far durable.
    pub fn sync(&self) -> Result<()> {
        self.shared.sync(&self.shared.turn()?)
    }

    /// Its reads and writes since it was opened.
    pub fn traffic(&self) -> Traffic {
        Traffic { writes: self.shared.writes.load(Relaxed), ..self.shared.database.traffic() }
    }

    pub(super) fn hashing(&self) -> &Hashing {
        &self.shared.database.hashing
    }

    /// How many records the file has, whatever is in the buffer.
    pub(super) fn len_of_file(&self) -> Result<u64> {
        self.shared.database.attempt(|| Ok(self.shared.state().table.len()?))
    }

    /// The last value of each key, in the order of the file.
    pub(super) fn changes(&self, pairs: &[(impl Key, impl AsRef<[u8]>)]) -> Vec<Change> {
        let latest_first = pairs.iter().rev();
        let mut changes: Vec<_> =
            latest_first.map(|(key, value)| Change::new(self.hashing(), key, Some(value.as_ref()))).collect();
        changes.sort();
        changes.dedup();
        changes
    }

    /// Makes all of `changes` or none. Once they cannot fail, and before any reader sees them, it
    /// calls `announce`, and keeps the lock that this returns until they are seen.
    pub(super) fn write<L>(&self, changes: Vec<Change>, announce: impl FnOnce() -> Result<L>) -> Result<()> {
        let (shared, turn) = (&self.shared, self.shared.turn()?);
        if shared.due.load(Relaxed) {
            shared.sync(&turn)?;
        }
        let fits = shared.state().buffer.memory_with(&changes) <= shared.room;
        let committed = (!fits).then(|| shared.commit(&turn, &changes)).transpose();
        let committed = committed.inspect_err(|_| shared.due.store(true, Relaxed))?;
        shared.writes.fetch_add(changes.len() as u64, Relaxed);
        let lock = announce();
        // The old buffer takes a while to free, so it outlives the lock.
        let _old = match committed {
            Some(state) => Some(shared.replace(state)),
            None => {
                Arc::make_mut(&mut shared.state_mut().buffer).add(changes);
                None
            }
        };
        lock.map(drop)
    }

    /// Shows `take` the value at `place`, if there is one.
    pub(super) fn find<R>(&self, place: (u64, &[u8]), take: impl FnOnce(&[u8]) -> R) -> Result<Option<R>> {
        self.shared.database.read(|| {
            let state = self.shared.state();
            if let Some(change) = state.buffer.range(place.0..=place.0).find(|change| change.place() == place)
            {
                return Ok(change.value().map(take));
            }
            let table = state.table.clone();
            drop(state);
            Ok(table.get(place)?.map(|value| take(value.value())))
        })
    }

    /// Shows `visit` the hash, key and value of each record in `range`, until it breaks off.
    pub(super) fn scan<R>(
        &self,
        range: &RangeInclusive<u64>,
        mut visit: impl FnMut(u64, &[u8], &[u8]) -> ControlFlow<R>,
    ) -> Result<Option<R>> {
        let state = self.shared.state();
        let (table, changes) =
            (state.table.clone(), Vec::from_iter(state.buffer.range(range.clone()).cloned()));
        drop(state);
        let mut changes = changes.iter().peekable();
        let mut show =
            |(hash, key): (u64, &[u8]), value: Option<&[u8]>| visit(hash, key, value?).break_value();
        self.shared.database.read(|| {
            'file: for record in table.range((*range.start(), &[][..])..)? {
                let (place, value) = record?;
                let place = place.value();
                if place.0 > *range.end() {
                    break;
                }
                while let Some(change) = changes.next_if(|change| change.place() <= place) {
                    match show(change.place(), change.value()) {
                        None if change.place() == place => continue 'file,
                        None => {}
                        found => return Ok(found),
                    }
                }
                if let Some(found) = show(place, Some(value.value())) {
                    return Ok(Some(found));
                }
            }
            Ok(changes.find_map(|change| show(change.place(), change.value())))
        })
    }

    /// The error of a store whose filter has missed a write.
    pub(super) fn out_of_step<T>(&self) -> Result<T> {
        self.shared.out_of_step()
    }
}

type Turn<'a> = MutexGuard<'a, ()>;

impl Shared {
    /// After a panic the buffer may be older than the file, and must not be written over it.
    fn turn(&self) -> Result<Turn<'_>> {
        self.turn.lock().or_else(|_| self.out_of_step())
    }

    /// Writes the buffer and then `more` in one transaction. Readers go on with the old state.
    fn commit(&self, _: &Turn, more: &[Change]) -> Result<State> {
        let buffer = self.state().buffer.clone();
        self.database.write(|table| {
            buffer.range(0..=u64::MAX).chain(more).try_fold(0, |written, change| {
                match change.value() {
                    Some(value) => table.insert(change.place(), value)?,
                    None => table.remove(change.place())?,
                };
                Ok(written + 1)
            })
        })?;
        State::of(&self.database)
    }

    fn sync(&self, turn: &Turn) -> Result<()> {
        self.due.store(true, Relaxed);
        if self.state().buffer.memory_with(&[]) > 0 {
            self.replace(self.commit(turn, &[])?);
        }
        self.database.sync()?;
        self.due.store(false, Relaxed);
        Ok(())
    }

    fn replace(&self, state: State) -> State {
        std::mem::replace(&mut self.state_mut(), state)
    }

    fn state(&self) -> RwLockReadGuard<'_, State> {
        self.state.read().unwrap_or_else(PoisonError::into_inner)
    }

    fn state_mut(&self) -> RwLockWriteGuard<'_, State> {
        self.state.write().unwrap_or_else(PoisonError::into_inner)
    }

    fn out_of_step<T>(&self) -> Result<T> {
        let error = std::io::Error::other("an earlier write failed halfway; open it again");
        self.database.attempt(|| Err(error.into()))
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        let _ = self.turn().and_then(|turn| self.sync(&turn));
    }
}

impl State {
    fn of(database: &Database<Place, Value>) -> Result<Self> {
        Ok(Self { table: Arc::new(database.snapshot()?), buffer: Arc::default() })
    }
}
