//! Reads logs as they grow, through rotation and across restarts.
//!
//! Every file of a log, the rotated ones included, has a mark that says how far it has been read and by which
//! bytes it is known. When the folder changes, the marks are matched with the files anew. A file without a mark
//! is new, and an unfinished mark without a file is a loss. A restart is no different.

mod cutter;
mod folder;
mod log;
mod mark;
mod reading;
mod survey;

use std::collections::BTreeSet;
use std::fmt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use self::log::Log;
pub use self::mark::Position;
use crate::extract::Extractor;
use crate::options::Settings;
use crate::tally::{EXAMPLES, Ledger};
use crate::{Batch, Error, Options, Request, Result};

/// The most warnings that are remembered, so as to give each once.
const WARNINGS: usize = 1000;

/// Something that the user of a [`Follower`] should be told.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Notice {
    /// Lines may have been written that can no longer be read.
    Loss(String),
    /// A record was skipped, or a file is being waited for.
    Warning(String),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Loss(text) | Self::Warning(text)) = self;
        f.write_str(text)
    }
}

/// Reads log files as they grow. It hands out each whole record once, or gives a [`Notice::Loss`].
///
/// A last line without a line end is held back. After a rotation, by renaming or by copying and truncating,
/// the old file is finished first. Rotated files are sought beside the log, under names such as `app.log.1`,
/// `app.log-20240301.gz` and `app-2024-03-01.log`.
///
/// If the last column asked for is the format's own time, the batches of a file that has none lack it.
///
/// ```
/// use tamis_input::{Column, Follower, Options, Request};
///
/// # let folder = tempfile::tempdir()?;
/// # let log = folder.path().join("app.log");
/// let request = Request { columns: vec![Column::Record], ..Request::default() };
/// let mut follower = Follower::open(&[log.clone()], &Options::default(), &request, None)?;
/// std::fs::write(&log, "one\ntwo\nthr")?;
/// assert_eq!(follower.next(0)?.map(|batch| batch.len()), Some(2));
/// assert!(follower.next(0)?.is_none());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Follower {
    logs: Vec<Log>,
    /// The log that is asked first, so that a busy one does not starve the others.
    turn: usize,
    batches: u64,
    desk: Desk,
}

/// What the files of all logs are read with, and into.
struct Desk {
    settings: Settings,
    request: Request,
    extractor: Extractor,
    batch: Batch,
    ledger: Ledger,
    report: Report,
    /// The fields that a record need not have, once some record had them or their absence has been told.
    sought: BTreeSet<String>,
}

/// What there is to tell.
#[derive(Default)]
struct Report {
    is_strict: bool,
    notices: Vec<Notice>,
    warned: BTreeSet<String>,
    /// How many skipped records have been described.
    examples: usize,
}

impl Report {
    fn warn(&mut self, text: String) {
        if self.warned.len() == WARNINGS {
            self.warned.clear();
        }
        if self.warned.insert(text.clone()) {
            self.notices.push(Notice::Warning(text));
        }
    }

    /// Tells of a skipped record if it is among the first, or fails if none may be skipped.
    fn skip(&mut self, describe: impl FnOnce() -> Error) -> Result<()> {
        if self.is_strict {
            return Err(describe());
        }
        if self.examples < EXAMPLES {
            self.examples += 1;
            self.warn(format!("skipped {}", describe()));
        }
        Ok(())
    }
}

impl Follower {
    /// Starts at the beginning of each file, which need not exist yet. Those that have already been rotated
    /// are read too if they were last written at `since` or later.
    pub fn open(
        paths: &[PathBuf],
        options: &Options,
        request: &Request,
        since: Option<SystemTime>,
    ) -> Result<Self> {
        let mut follower = Self::new(paths, options, request)?;
        follower.logs.iter_mut().try_for_each(|log| log.start(since, &mut follower.desk))?;
        Ok(follower)
    }

    /// Goes on from the [`position`](Self::position) of a follower of the same `paths`.
    pub fn resume(
        paths: &[PathBuf],
        options: &Options,
        request: &Request,
        position: Position,
    ) -> Result<Self> {
        let mut follower = Self::new(paths, options, request)?;
        if position.logs.len() != paths.len() {
            return Err(Error::Usage("the saved position is of other logs".into()));
        }
        for (log, marks) in follower.logs.iter_mut().zip(position.logs) {
            log.resume(marks, &mut follower.desk)?;
        }
        Ok(follower)
    }

    fn new(paths: &[PathBuf], options: &Options, request: &Request) -> Result<Self> {
        let settings = Settings::new(options)?;
        if paths.is_empty() || paths.iter().any(|path| path == Path::new("-")) {
            return Err(Error::Usage("name the files to follow; standard input cannot be followed".into()));
        }
        if settings.encoding.is_some_and(|encoding| encoding != encoding_rs::UTF_8) {
            return Err(Error::Usage("a log that needs --encoding cannot be followed".into()));
        }
        let logs = (0..paths.len()).map(|index| Log::new(paths, index)).collect::<Result<_>>()?;
        let desk = Desk {
            settings,
            request: request.clone(),
            extractor: Extractor::default(),
            batch: Batch::default(),
            ledger: Ledger::default(),
            report: Report { is_strict: options.strict, ..Report::default() },
            sought: BTreeSet::new(),
        };
        Ok(Self { logs, turn: 0, batches: 0, desk })
    }

    /// Whether some log has not existed yet.
    pub fn is_waiting(&self) -> bool {
        self.logs.iter().any(Log::is_waiting)
    }

    /// The next batch, which may be empty, or `None` if there is nothing to read just now. It never waits.
    ///
    /// `now` is a clock in seconds. [`Batch::source`] is the position of the log among the paths.
    pub fn next(&mut self, now: i64) -> Result<Option<&Batch>> {
        for _ in 0..self.logs.len() {
            let index = self.turn;
            self.turn = (index + 1) % self.logs.len();
            if self.logs[index].read(now, &mut self.desk)? {
                (self.desk.batch.source, self.desk.batch.sequence) = (index, self.batches);
                self.batches += 1;
                return Ok(Some(&self.desk.batch));
            }
        }
        Ok(None)
    }

    /// Where it stands: just after the last batch.
    pub fn position(&self) -> Position {
        Position { logs: self.logs.iter().map(Log::marks).collect() }
    }

    /// Whether it had come to the end of every file when it last looked at it.
    pub fn is_caught_up(&self) -> bool {
        self.logs.iter().all(Log::is_caught_up)
    }

    /// Whether [`Self::open`] passed over a rotated file of the log `source` as too old.
    pub fn has_passed_over(&self, source: usize) -> bool {
        self.logs[source].has_passed_over
    }

    /// How many records were too long or could not be parsed, since it was opened or resumed.
    pub fn skipped(&self) -> u64 {
        self.desk.ledger.malformed + self.desk.ledger.bad_values
    }

    /// Takes what there is to tell.
    pub fn notices(&mut self) -> Vec<Notice> {
        std::mem::take(&mut self.desk.report.notices)
    }
}
