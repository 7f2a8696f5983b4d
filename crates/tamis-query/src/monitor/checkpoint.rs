//! A site's state on disk: where it stands in its logs, and what it has counted up to there.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use tamis::format::{Decoder, Encoder, Reader, Tag, Writer, replace};
use tamis::{Error, Hashing};
use tamis_input::Position;
use tamis_monitor::{Monitor, Site};

use super::Definition;
use super::gaps::Gaps;

const KIND: &str = "site-checkpoint";
const OWNER: Tag = *b"ownr";
const PROGRESS: Tag = *b"prog";
const SITE: Tag = *b"site";

/// The place of a checkpoint, which no other process uses for as long as this lives.
pub(super) struct Checkpoint {
    path: PathBuf,
    definition: Definition,
    logs: Vec<Vec<u8>>,
    /// Whether the lock file was there already, which shows that there has been a checkpoint.
    was_used: bool,
    _lock: File,
}

/// What belongs together: `site` has counted exactly the records before `position`.
pub(super) struct Saved {
    pub position: Position,
    pub site: Site,
    pub totals: Totals,
    pub gaps: Gaps,
}

/// Counts since the first start.
#[derive(Clone, Copy, Default)]
pub(super) struct Totals {
    pub events: u64,
    pub bad_lines: u64,
}

/// What was at the place of the checkpoint.
pub(super) enum Found {
    Nothing,
    Saved(Box<Saved>),
    /// One that is gone or damaged, with a sentence that says so.
    Lost(String),
    /// One of another monitor or other logs, likewise.
    Other(String),
}

impl Checkpoint {
    /// Fails at once if another process has it.
    pub fn lock(path: &Path, definition: &Definition, logs: &[PathBuf]) -> tamis::Result<Self> {
        let name = path.with_added_extension("lock");
        let (was_used, failed) = (name.exists(), |cause: io::Error| Error::from(cause).in_file(&name));
        let lock = File::options().append(true).create(true).open(&name).map_err(failed)?;
        lock.try_lock().map_err(|refusal| match refusal {
            TryLockError::Error(cause) => failed(cause),
            TryLockError::WouldBlock => {
                Error::Invalid("another site is running with this checkpoint".into()).in_file(path)
            }
        })?;
        let logs = logs.iter().map(|log| Ok(std::path::absolute(log)?.into_os_string().into_encoded_bytes()));
        let logs = logs.collect::<io::Result<_>>()?;
        Ok(Self { path: path.into(), definition: definition.clone(), logs, was_used, _lock: lock })
    }

    /// What there is. A file that was never a checkpoint is an error.
    pub fn load(&self, monitor: &Monitor) -> tamis::Result<Found> {
        let lost = |cause: &str| Found::Lost(format!("the checkpoint {} {cause}", self.path.display()));
        match self.read(monitor) {
            Ok(found) => Ok(found),
            Err(Error::Io(cause)) if cause.kind() == io::ErrorKind::NotFound => {
                Ok(if self.was_used { lost("is gone") } else { Found::Nothing })
            }
            Err(_) if self.path.metadata().is_ok_and(|file| file.len() == 0) => Ok(lost("is empty")),
            Err(Error::Damaged(cause)) => Ok(lost(&format!("is damaged ({cause})"))),
            Err(Error::Foreign) => {
                let cause = "it is not a site's checkpoint; remove it, or keep the state elsewhere";
                Err(Error::Invalid(cause.into()).in_file(&self.path))
            }
            Err(error) => Err(error.in_file(&self.path)),
        }
    }

    fn read(&self, monitor: &Monitor) -> tamis::Result<Found> {
        let mut file = Reader::load(&self.path, None)?;
        if file.kind() != KIND {
            return Err(Error::Foreign);
        }
        let (definition, logs) = file.decode(OWNER, |from| {
            let definition = serde_json::from_slice(from.bytes()?).ok();
            let logs = (0..from.count()?).map(|_| from.bytes().map(Vec::from));
            Ok((definition, logs.collect::<tamis::Result<Vec<_>>>()?))
        })?;
        let other = |what| Found::Other(format!("the checkpoint {} is of {what}", self.path.display()));
        if definition.as_ref().map(Definition::stored) != Some(self.definition.stored()) {
            return Ok(other("another definition of the monitor"));
        }
        if logs != self.logs {
            return Ok(other("other logs"));
        }
        let site = Site::restore(monitor, &file.take::<u8>(SITE)?)?;
        let saved = file.decode(PROGRESS, |from: &mut Decoder| {
            let totals = Totals { events: from.number()?, bad_lines: from.number()? };
            Ok(Saved { totals, gaps: Gaps::read(from, logs.len())?, position: Position::read(from)?, site })
        })?;
        Ok(Found::Saved(saved.into()))
    }

    /// Replaces the file: wholly or, if the process or the machine dies meanwhile, not at all.
    pub fn save(&self, position: &Position, site: &Site, totals: Totals, gaps: &Gaps) -> tamis::Result<()> {
        let (mut owner, mut progress) = (Encoder::default(), Encoder::default());
        let definition = serde_json::to_vec(&self.definition).map_err(io::Error::from)?;
        owner.bytes(&definition).size(self.logs.len());
        self.logs.iter().fold(&mut owner, |to, log| to.bytes(log));
        gaps.write(progress.number(totals.events).number(totals.bad_lines));
        position.write(&mut progress);

        let mut file = Writer::new(KIND, &Hashing::default());
        file.section(OWNER, owner.finish());
        file.section(PROGRESS, progress.finish());
        file.section(SITE, site.save());
        replace(&self.path, |out| file.finish(out))
    }
}
