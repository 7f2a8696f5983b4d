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

/// A file that holds a [`State`] as JSON, and that no other coordinator is using.
pub(super) struct StateFile {
    path: PathBuf,
    pub saved: State,
    _lock: File,
}

impl StateFile {
    /// Opens the file, or makes it, and starts the next epoch.
    pub fn open(path: &Path) -> Result<Self> {
        let (_lock, saved) = Self::read(path).map_err(|error| error.in_file(path))?;
        let mut file = Self { path: path.into(), saved, _lock };
        file.save(State { epoch: file.saved.epoch.wrapping_add(1), ..file.saved.clone() })?;
        Ok(file)
    }

    fn read(path: &Path) -> Result<(File, State)> {
        let lock = File::options().append(true).create(true).open(path.with_added_extension("lock"))?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::Invalid("another coordinator uses it; give each its own --state".into()),
            TryLockError::Error(error) => error.into(),
        })?;
        let state = match fs::read(path) {
            Err(error) if error.kind() == ErrorKind::NotFound => State::default(),
            bytes => serde_json::from_slice(&bytes?).map_err(|error| Error::Damaged(error.to_string()))?,
        };
        Ok((lock, state))
    }

    pub fn save(&mut self, state: State) -> Result<()> {
        if state != self.saved {
            tamis::format::replace(&self.path, |out| Ok(serde_json::to_writer_pretty(out, &state)?))?;
            self.saved = state;
        }
        Ok(())
    }
}
