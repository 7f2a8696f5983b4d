//! `tamis merge`.

use std::any::Any;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use same_file::is_same_file;
use tamis::filter::{Adaptive, GrowableFilter, Kind, Maker};
use tamis::{AnySummary, Fact, Registry, Secret, Summary};

use crate::flags::SecretFile;
use crate::output::notes;
use crate::output::text::{counted, rounded};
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
        merged.summary.save(&self.out)?;
        merged.report();
        Ok(())
    }

    fn merge(&self, secret: Option<&Secret>) -> Result<Merged> {
        let registry = Registry::default();
        let first = &self.files[0];
        let summary = prepared(registry.load(first, secret)?)?;
        let mut merged = Merged { promised: rate(&*summary, "max_fpr").unwrap_or(1.0), revived: 0, summary };
        for path in &self.files[1..] {
            let next = prepared(registry.load(path, secret)?)?;
            merged.absorb(&*next).map_err(|error| {
                let advice = way_out(&*merged.summary, &*next, path);
                anyhow!("cannot merge {} into {}: {error}\n{advice}", path.display(), first.display())
            })?;
        }
        Ok(merged)
    }
}

/// A union, and what it cost if it is one of filters.
struct Merged {
    summary: Box<dyn AnySummary>,
    /// Hidden keys that match again.
    revived: usize,
    /// The lowest rate that any of the filters was built for.
    promised: f64,
}

impl Merged {
    fn absorb(&mut self, next: &dyn AnySummary) -> tamis::Result<()> {
        self.promised = self.promised.min(rate(next, "max_fpr").unwrap_or(1.0));
        match (
            (&mut *self.summary as &mut dyn Any).downcast_mut::<Adaptive>(),
            (next as &dyn Any).downcast_ref(),
        ) {
            (Some(ours), Some(theirs)) => ours.merge(theirs).map(|revived| self.revived += revived),
            _ => self.summary.merge_any(next),
        }
    }

    fn report(&self) {
        if self.revived > 0 {
            let keys = counted(self.revived as u64, "removed or learnt key");
            notes::note(format_args!("the union matches {keys}, because another of the filters does"));
        }
        let highest =
            ["fpr", "max_fpr"].into_iter().filter_map(|name| rate(&*self.summary, name)).fold(0.0, f64::max);
        if self.summary.kind() == GrowableFilter::KIND && highest > self.promised {
            let (highest, promised) = (rounded(highest, 2), self.promised);
            notes::note(format_args!(
                "the union's false-positive rate may reach {highest}, where a filter was built for {promised}"
            ));
        }
    }
}

/// A filter with a list of exceptions, since another may bring some. Any other summary as it is.
fn prepared(summary: Box<dyn AnySummary>) -> Result<Box<dyn AnySummary>> {
    Ok(if summary.as_filter().is_some() { Box::new(Adaptive::from_any(summary)?) } else { summary })
}

fn rate(summary: &dyn AnySummary, name: &str) -> Option<f64> {
    summary.any_facts().into_iter().find_map(|fact| match fact {
        (found, Fact::Number(rate)) if found == name => Some(rate),
        _ => None,
    })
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
