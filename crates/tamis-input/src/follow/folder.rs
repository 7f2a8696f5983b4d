//! Finds the files that are, or once were, a log.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::source::identity;

const ARCHIVES: [&str; 2] = [".gz", ".zst"];
/// The digits of a date. With fewer, `app-2.log` is a log of its own.
const DATE: usize = 8;

/// A file as its folder shows it.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Entry {
    pub path: PathBuf,
    pub identity: (u64, u64),
    pub len: u64,
    pub modified: Option<SystemTime>,
    /// Whether its name says that it is of the log. Its identity alone may be that of a deleted file.
    pub is_named: bool,
}

impl Entry {
    fn new(path: PathBuf, metadata: &Metadata) -> Self {
        let modified = metadata.modified().ok();
        Self { path, identity: identity(metadata), len: metadata.len(), modified, is_named: true }
    }

    /// The file at the log's own `path`, if there is one.
    pub fn live(path: &Path) -> io::Result<Option<Self>> {
        match fs::metadata(path) {
            Ok(metadata) if metadata.is_file() => Ok(Some(Self::new(path.into(), &metadata))),
            Ok(_) => Err(io::Error::other("only a regular file can be followed")),
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
            Err(cause) => Err(cause),
        }
    }
}

/// `name` without the ending of an archive, if it has one.
fn unpacked(name: &str) -> Option<&str> {
    ARCHIVES.iter().find_map(|ending| name.strip_suffix(ending))
}

/// Whether `name` is one that rotation gives to the file `log`.
fn is_rotated(name: &str, log: &str) -> bool {
    let digits = |label: &str| {
        let is_label = label.starts_with(['.', '-', '_'])
            && label.bytes().all(|byte| byte.is_ascii_digit() || b".-_:TZ".contains(&byte));
        if is_label { label.bytes().filter(u8::is_ascii_digit).count() } else { 0 }
    };
    let name = unpacked(name).unwrap_or(name);
    let (stem, extension) = log.split_at(log.rfind('.').unwrap_or(log.len()));
    let inner = name.strip_prefix(stem).and_then(|rest| rest.strip_suffix(extension));
    name.strip_prefix(log).is_some_and(|label| label == ".old" || digits(label) > 0)
        || inner.is_some_and(|label| digits(label) >= if label.starts_with('.') { 1 } else { DATE })
}

/// The rotated files of the log at `path`, oldest first. So is any file beside it whose identity is `sought`.
pub(super) fn rotated(path: &Path, sought: &[(u64, u64)]) -> io::Result<Vec<Entry>> {
    let mut entries = Vec::new();
    // A link's target may be rotated where it is, or the link may be pointed at a new file.
    for log in BTreeSet::from_iter(fs::canonicalize(path).into_iter().chain([path.into()])) {
        let (Some(folder), Some(log)) = (log.parent(), log.file_name()) else { continue };
        let listing = match fs::read_dir(folder) {
            Err(cause) if cause.kind() == io::ErrorKind::NotFound => continue,
            listing => listing?,
        };
        let names: BTreeSet<_> = listing.map(|entry| Ok(entry?.file_name())).collect::<io::Result<_>>()?;
        for name in &names {
            let text = name.to_string_lossy();
            // An archive is still being written for as long as its original is there.
            let is_early = unpacked(&text).is_some_and(|original| names.contains(OsStr::new(original)));
            let is_named = !is_early && is_rotated(&text, &log.to_string_lossy());
            if (is_named || !sought.is_empty())
                && let Ok(Some(entry)) = Entry::live(&folder.join(name))
                && (is_named || sought.contains(&entry.identity))
            {
                entries.push(Entry { is_named, ..entry });
            }
        }
    }
    // Of `app.log.1` and `app.log.2`, written in the same instant, the second is the older.
    entries.sort_by(|a, b| a.modified.cmp(&b.modified).then_with(|| b.path.cmp(&a.path)));
    let mut seen = BTreeSet::from_iter(Entry::live(path)?.map(|live| live.identity));
    entries.retain(|entry| seen.insert(entry.identity));
    Ok(entries)
}

#[cfg(test)]
mod tests {
    #[test]
    fn rotated_names_are_told_from_other_logs() {
        let rotated =
            "a.log.1 a.log.12.gz a.log-20240301.zst a.log.old a.1.log a-2024-03-01T10-00-00.000.log.gz";
        assert!(rotated.split(' ').all(|name| super::is_rotated(name, "a.log")));
        let others = "a.log a1.log a-2.log a-ssl.log a.log.state a.log.1.lock a.log2 b.log.1 a.log.";
        assert!(!others.split(' ').any(|name| super::is_rotated(name, "a.log")));
    }
}
