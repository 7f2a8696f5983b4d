//! What a coordinator remembers over a restart. The sites hold everything else.

use std::collections::BTreeSet;
use std::fs::{self, File, TryLockError};
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tamis::{Error, Result};

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct State {
    /// How often it has started.
    pub epoch: u64,
    pub roster: BTreeSet<String>,
    /// The names of the monitors whose alert fires.
    pub firing: BTreeSet<String>,
}

/// Locks `PATH.lock` for as long as the file is kept, or fails at once with `refusal` if another process has.
pub fn claim(path: &Path, refusal: &str) -> Result<File> {
    let lock = File::options().append(true).create(true).open(path.with_added_extension("lock"));
    let locked = lock.map_err(TryLockError::Error).and_then(|lock| lock.try_lock().map(|()| lock));
    locked.map_err(|error| match error {
        TryLockError::WouldBlock => Error::Invalid(refusal.into()).in_file(path),
        TryLockError::Error(error) => Error::from(error).in_file(path),
    })
}

/// A file that holds a [`State`] as JSON, and that no other coordinator is using.
pub(super) struct StateFile {
    path: PathBuf,
    pub saved: State,
    _lock: File,
}

impl StateFile {
    /// Opens the file, or makes it, and starts the next epoch.
    pub fn open(path: &Path) -> Result<Self> {
        let _lock = claim(path, "another coordinator uses it; give each its own --state")?;
        let saved = Self::read(path).map_err(|error| error.in_file(path))?;
        let mut file = Self { path: path.into(), saved, _lock };
        file.save(State { epoch: file.saved.epoch.wrapping_add(1), ..file.saved.clone() })?;
        Ok(file)
    }

    fn read(path: &Path) -> Result<State> {
        match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(State::default()),
            bytes => serde_json::from_slice(&bytes?).map_err(|error| Error::Damaged(error.to_string())),
        }
    }

    pub fn save(&mut self, state: State) -> Result<()> {
        if state != self.saved {
            tamis::format::replace(&self.path, |out| Ok(serde_json::to_writer_pretty(out, &state)?))?;
            self.saved = state;
        }
        Ok(())
    }
}
