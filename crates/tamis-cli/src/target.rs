//! The file that a command writes a summary to.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use tamis::format::Lock;
use tamis_input::is_tamis_file;

/// Fails, before any work is done, if a summary cannot be written to `target` or would do harm there.
pub fn check(target: &Path, inputs: &[PathBuf]) -> Result<()> {
    check_for("a Tamis file", is_tamis_file, target, inputs)
}

/// The same for a file in another `format`, which may replace one that `is_alike`.
pub fn check_for(format: &str, is_alike: fn(&Path) -> bool, target: &Path, inputs: &[PathBuf]) -> Result<()> {
    let name = target.display();
    ensure!(target != Path::new("-"), "a summary is not written to `-`\nName a file.");
    ensure!(!target.is_dir(), "{name} is a folder\nName a file.");
    let folder = target.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."));
    ensure!(folder.is_dir(), "cannot write {name}: there is no folder {}", folder.display());
    let holds_data = target.metadata().is_ok_and(|file| file.is_file() && file.len() > 0);
    ensure!(
        !holds_data || is_alike(target),
        "{name} is not {format}, and writing the summary there would destroy it\nName another file."
    );
    check_unread(&folder.canonicalize()?, target, inputs)
}

/// The same for a folder of summaries, which need not be there yet.
pub fn check_folder(target: &Path, inputs: &[PathBuf]) -> Result<()> {
    ensure!(
        target.is_dir() || !target.exists() && target != Path::new("-"),
        "{} is not a folder\nName one.",
        target.display()
    );
    let folder = std::path::absolute(target)?.ancestors().find_map(|folder| folder.canonicalize().ok());
    check_unread(&folder.unwrap_or_default(), target, inputs)
}

fn check_unread(folder: &Path, target: &Path, inputs: &[PathBuf]) -> Result<()> {
    let name = target.display();
    ensure!(
        !inputs.iter().flat_map(fs::canonicalize).any(|input| folder.starts_with(input)),
        "{name} is in a folder that is read, so the next run would take it for more input\nName a file elsewhere."
    );
    Ok(())
}

/// Keeps other writers from `target`, if it is there.
pub fn lock(target: &Path) -> Result<Option<Lock>> {
    Ok(target.exists().then(|| Lock::acquire(target)).transpose()?)
}

/// Does both [`check`] and [`lock`].
pub fn claim(target: &Path, inputs: &[PathBuf]) -> Result<Option<Lock>> {
    check(target, inputs)?;
    lock(target)
}
