//! `tamis merge`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use same_file::is_same_file;
use tamis::filter::{Adaptive, Kind, Maker};
use tamis::{AnySummary, Registry, Secret};

use crate::flags::SecretFile;
use crate::target;

/// Join saved summaries of one kind into one
#[derive(clap::Args)]
pub struct Args {
    /// Summaries from --save or `filter build`
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// Where to write the result; it may be one of the summaries
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    #[command(flatten)]
    secret: SecretFile,
}

impl Args {
    pub fn run(self) -> Result<()> {
        target::check(&self.out, &[])?;
        let secret = self.secret.read()?;
        // A merge that fails does so here, before it has left a lock file.
        let mut merged = self.merge(secret.as_ref())?;
        let _lock = target::lock(&self.out)?;
        if self.files.iter().any(|file| is_same_file(file, &self.out).unwrap_or(false)) {
            // Another writer may have changed it before the lock was ours.
            drop(merged);
            merged = self.merge(secret.as_ref())?;
        }
        Ok(merged.save(&self.out)?)
    }

    fn merge(&self, secret: Option<&Secret>) -> Result<Box<dyn AnySummary>> {
        let registry = Registry::default();
        let first = &self.files[0];
        let mut merged = registry.load(first, secret)?;
        if merged.as_filter().is_some() {
            // A later one may bring exceptions.
            merged = Box::new(Adaptive::from_any(merged)?);
        }
        for path in &self.files[1..] {
            let next = registry.load(path, secret)?;
            merged.merge_any(&*next).map_err(|error| {
                let advice = way_out(&*merged, &*next, path);
                anyhow!("cannot merge {} into {}: {error}\n{advice}", path.display(), first.display())
            })?;
        }
        Ok(merged)
    }
}

/// What to do when `next`, from `path`, does not merge into `merged`.
fn way_out(merged: &dyn AnySummary, next: &dyn AnySummary, path: &Path) -> String {
    let (ours, theirs, path) = (merged.any_hashing(), next.any_hashing(), path.display());
    if merged.kind() != next.kind() {
        format!("Rebuild {path} with the same command and flags as the others.")
    } else if ours.secret() != theirs.secret() {
        "Rebuild them with the same --secret-file.".into()
    } else if ours.seed() != theirs.seed() {
        format!("Rebuild {path} with --seed {}.", ours.seed())
    } else if let Some(kind) = Kind::named(merged.kind()) {
        match kind.maker {
            Maker::Dynamic(_) => {
                "Rebuild the filters with the same --fpr, and a --capacity that holds all their keys.".into()
            }
            Maker::Static(_) => "Give `tamis filter build` all the lists at once.".into(),
        }
    } else {
        format!("Rebuild {path} with the same flags as the others; `tamis inspect` shows their settings.")
    }
}
