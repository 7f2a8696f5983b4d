//! Changes files so that a crash, a full disk or a second writer leaves them whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// Puts what `write` produces at `path`: all of it, or on any failure nothing.
///
/// An existing file keeps its permissions, and a symbolic link keeps pointing at it.
pub fn replace(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    replace_target(&target(path), write).map_err(|error| Error::from(error).in_file(path))
}

fn replace_target(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<()> {
    let fill = |file: &File| {
        let mut out = BufWriter::new(file);
        write(&mut out).and_then(|()| out.flush())
    };
    let existing = fs::metadata(path).ok();
    if existing.as_ref().is_some_and(|existing| !existing.is_file()) {
        // A device or a pipe is written to, never replaced.
        return fill(&File::options().write(true).open(path)?);
    }
    let folder = folder(path);
    let temporary =
        tempfile::Builder::new().prefix(".tamis-").make_in(folder, |path| File::create_new(path))?;
    if let Some(existing) = existing {
        temporary.as_file().set_permissions(existing.permissions())?;
    }
    fill(temporary.as_file())?;
    temporary.as_file().sync_all()?;
    temporary.persist(path)?;
    if cfg!(unix) { File::open(folder)?.sync_all() } else { Ok(()) }
}

/// A file without a name, on the disk that `path` is on. It is gone once closed, even after a crash.
pub fn scratch(path: &Path) -> io::Result<File> {
    if path.exists() && !path.is_file() {
        tempfile::tempfile()
    } else {
        tempfile::tempfile_in(folder(&target(path)))
    }
}

/// Fills `buffer` from `offset` in `file`. Several threads may do so at once.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<()> {
    #[cfg(unix)]
    return std::os::unix::fs::FileExt::read_exact_at(file, buffer, offset);
    #[cfg(windows)]
    {
        let mut done = 0;
        while done < buffer.len() {
            match std::os::windows::fs::FileExt::seek_read(file, &mut buffer[done..], offset + done as u64)? {
                0 => return Err(io::ErrorKind::UnexpectedEof.into()),
                len => done += len,
            }
        }
        Ok(())
    }
}

fn folder(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
}

fn target(path: &Path) -> PathBuf {
    fs::canonicalize(path).unwrap_or_else(|_| path.into())
}

/// The right to change a file. Take it before reading the file, and drop it after saving.
#[derive(Debug)]
pub struct Lock {
    _file: Option<File>,
}

impl Lock {
    /// Waits until no other process holds the lock on `path`, which is the file `PATH.lock`.
    pub fn acquire(path: &Path) -> Result<Self> {
        if path.exists() && !path.is_file() {
            return Ok(Self { _file: None });
        }
        let name = target(path).with_added_extension("lock");
        let file = File::options().append(true).create(true).open(&name);
        let locked = file.and_then(|file| file.lock().map(|()| file));
        Ok(Self { _file: Some(locked.map_err(|error| Error::from(error).in_file(&name))?) })
    }
}
