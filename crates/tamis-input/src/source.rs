//! The files and streams that make up the input, and whether a file is still the same.

use std::fs::{File, Metadata};
use std::hash::{DefaultHasher, Hasher};
use std::io::{self, Read, Seek};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use walkdir::WalkDir;

pub(crate) use self::platform::identity;
use crate::{Error, Result};

/// One file or stream.
pub struct Source {
    name: String,
    /// `None` for standard input.
    path: Option<PathBuf>,
    /// `None` for a stream.
    snapshot: Option<Snapshot>,
}

/// A regular file as it was when the input was opened. Every pass reads this much of it.
struct Snapshot {
    range: Range<u64>,
    identity: (u64, u64),
    modified: Option<SystemTime>,
    /// A hash of the first and last bytes, which tells a log that grew from one that started over.
    ends: OnceLock<u64>,
}

/// An open source.
pub(crate) enum Handle {
    File(FilePart),
    Stream(Box<dyn Read + Send>),
}

/// A range of an open file, which threads read without sharing a position.
#[derive(Clone)]
pub(crate) struct FilePart {
    pub file: Arc<File>,
    pub range: Range<u64>,
}

/// The cause of an error that becomes [`Error::Changed`].
#[derive(Debug, thiserror::Error)]
#[error("the file shrank")]
struct Shrank;

impl FilePart {
    /// Fills `buffer` from `offset` in the file.
    pub fn read_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        tamis::format::read_at(&self.file, buffer, offset).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => io::Error::other(Shrank),
            _ => cause,
        })
    }
}

impl Read for FilePart {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        self.read_at(&mut buffer[..len], self.range.start)?;
        self.range.start += len as u64;
        Ok(len)
    }
}

impl Source {
    /// The path as it was given, or "standard input".
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The sources that `paths` name: folders are walked in order of name, without hidden entries
    /// and lock files. No path, or `-`, is standard input.
    pub fn list(paths: &[PathBuf]) -> Result<Vec<Self>> {
        if paths.is_empty() {
            return Ok(vec![Self::standard_input()]);
        }
        let mut sources = Vec::new();
        for path in paths {
            if path == Path::new("-") {
                sources.push(Self::standard_input());
            } else if path.is_dir() {
                Self::walk(path, &mut sources)?;
            } else {
                sources.push(Self::at(path)?);
            }
        }
        Ok(sources)
    }

    fn walk(folder: &Path, sources: &mut Vec<Self>) -> Result<()> {
        let (name, before) = (folder.display().to_string(), sources.len());
        let entries = WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name().into_iter();
        for entry in entries.filter_entry(|entry| !entry.file_name().as_encoded_bytes().starts_with(b".")) {
            let entry = entry.map_err(|cause| Error::io(&name, cause.into()))?;
            if entry.file_type().is_file() && !is_lock(entry.path()) {
                sources.push(Self::at(entry.path())?);
            }
        }
        if sources.len() == before { Err(Error::file(&name, "the folder holds no files")) } else { Ok(()) }
    }

    fn at(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let metadata = path.metadata().map_err(|cause| Error::io(&name, cause))?;
        // The files of /proc have content but no length.
        let has_content =
            || File::open(path).and_then(|mut file| file.read(&mut [0])).is_ok_and(|len| len > 0);
        let regular = metadata.is_file() && (metadata.len() > 0 || !has_content());
        Ok(Self { name, path: Some(path.into()), snapshot: regular.then(|| Snapshot::new(&metadata, 0)) })
    }

    /// The file `name`, which has or had the `path` of a log, and so is of the format that this path says.
    pub(crate) fn of_log(name: &str, path: &Path, metadata: &Metadata) -> Self {
        Self { name: name.into(), path: Some(path.into()), snapshot: Some(Snapshot::new(metadata, 0)) }
    }

    /// Standard input, which is read like any file if the shell redirected one to it.
    fn standard_input() -> Self {
        let snapshot = platform::standard_input().ok().and_then(|mut file| {
            let metadata = file.metadata().ok().filter(|data| data.is_file() && data.len() > 0)?;
            Some(Snapshot::new(&metadata, file.stream_position().ok()?))
        });
        Self { name: "standard input".into(), path: None, snapshot }
    }

    /// The file, if it is a saved summary. One named `.tamis` is, so that a damaged one is not read as a log.
    pub fn summary(&self) -> Option<&Path> {
        self.path().filter(|path| is_tamis_file(path))
    }

    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The bytes on disk; `None` for a stream.
    pub(crate) fn size(&self) -> Option<u64> {
        self.snapshot.as_ref().map(|snapshot| snapshot.range.end - snapshot.range.start)
    }

    pub(crate) fn modified(&self) -> Option<SystemTime> {
        self.snapshot.as_ref()?.modified
    }

    pub(crate) fn open(&self) -> Result<Handle> {
        let file = self.path.as_ref().map_or_else(platform::standard_input, File::open);
        let Some(snapshot) = &self.snapshot else {
            return Ok(Handle::Stream(Box::new(file.map_err(|cause| self.error(cause))?)));
        };
        let changed = || Error::Changed { name: self.name.clone() };
        let file = file.map_err(|cause| match cause.kind() {
            io::ErrorKind::NotFound => changed(),
            _ => self.error(cause),
        })?;
        let part = FilePart { file: Arc::new(file), range: snapshot.range.clone() };
        let same = snapshot.describes(&part).map_err(|cause| self.error(cause))?;
        if same { Ok(Handle::File(part)) } else { Err(changed()) }
    }

    /// The error for a failed read of this source.
    pub(crate) fn error(&self, cause: io::Error) -> Error {
        if cause.get_ref().is_some_and(|inner| inner.is::<Shrank>()) {
            return Error::Changed { name: self.name.clone() };
        }
        Error::io(&self.name, cause)
    }
}

/// Whether `path` is named like a saved summary, or is a regular file that begins like one.
pub fn is_tamis_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "tamis") || tamis::format::is_summary(path)
}

/// Whether `path` is the lock that a writer left beside a saved summary.
fn is_lock(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "lock") && is_tamis_file(&path.with_extension(""))
}

impl Snapshot {
    fn new(metadata: &Metadata, start: u64) -> Self {
        Self {
            range: start.min(metadata.len())..metadata.len(),
            identity: platform::identity(metadata),
            modified: metadata.modified().ok(),
            ends: OnceLock::new(),
        }
    }

    /// Whether `part` still holds the same bytes, as far as that shows without reading them all.
    fn describes(&self, part: &FilePart) -> io::Result<bool> {
        let now = part.file.metadata()?;
        let untouched = now.len() == self.range.end && now.modified().ok() == self.modified;
        if platform::identity(&now) != self.identity || !(untouched || now.len() > self.range.end) {
            return Ok(false);
        }
        let mut bytes = [0; 1024];
        let len = (self.range.end - self.range.start).min(bytes.len() as u64);
        let mut hasher = DefaultHasher::new();
        for offset in [self.range.start, self.range.end - len] {
            part.read_at(&mut bytes[..len as usize], offset)?;
            hasher.write(&bytes);
        }
        Ok(*self.ends.get_or_init(|| hasher.finish()) == hasher.finish())
    }
}

#[cfg(unix)]
mod platform {
    use std::os::fd::AsFd;
    use std::os::unix::fs::MetadataExt;

    use super::{File, Metadata, io};

    pub fn standard_input() -> io::Result<File> {
        io::stdin().as_fd().try_clone_to_owned().map(File::from)
    }

    pub fn identity(metadata: &Metadata) -> (u64, u64) {
        (metadata.dev(), metadata.ino())
    }
}

#[cfg(windows)]
mod platform {
    use std::os::windows::fs::MetadataExt;
    use std::os::windows::io::AsHandle;

    use super::{File, Metadata, io};

    pub fn standard_input() -> io::Result<File> {
        io::stdin().as_handle().try_clone_to_owned().map(File::from)
    }

    pub fn identity(metadata: &Metadata) -> (u64, u64) {
        (0, metadata.creation_time())
    }
}
