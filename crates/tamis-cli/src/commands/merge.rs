//! `tamis merge`.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use same_file::is_same_file;
use tamis::filter::{DynamicYesNoFilter, GrowableFilter, Kind, Maker};
use tamis::format::is_on_disk;
use tamis::sketch::Reservoir;
use tamis::{Error, Fact, Secret, Summary};
use tamis_query::Saved;
use tamis_query::share::Method;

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
        let is_input = self.files.iter().any(|file| is_same_file(file, &self.out).unwrap_or(false));
        // A merge that fails does so here, before it has left a lock file, unless it is too long to repeat.
        let trial = (!is_input || !is_on_disk(&self.out)).then(|| self.merge(secret.as_ref())).transpose()?;
        let _lock = target::lock(&self.out)?;
        // Another writer may have changed an input before the lock was ours.
        let mut merged = trial.filter(|_| !is_input).map_or_else(|| self.merge(secret.as_ref()), Ok)?;
        merged.summary.save(&self.out)?;
        merged.report();
        Ok(())
    }

    fn merge(&self, secret: Option<&Secret>) -> Result<Merged> {
        let first = &self.files[0];
        let summary = Saved::load(first, secret)?;
        let mut merged = Merged { promised: rate(&summary, "max_fpr").unwrap_or(1.0), revived: 0, summary };
        for path in &self.files[1..] {
            let next = Saved::load(path, secret)?;
            merged.absorb(&next, &self.out).map_err(|error| {
                if matches!(error, Error::File { .. }) {
                    return error.into();
                }
                let advice = way_out(&merged.summary, &next, path);
                anyhow!("cannot merge {} into {}: {error}\n{advice}", path.display(), first.display())
            })?;
        }
        Ok(merged)
    }
}

/// A union, and what it cost if it is one of filters.
struct Merged {
    summary: Saved,
    /// Hidden keys that match again.
    revived: usize,
    /// The lowest rate that any of the filters was built for.
    promised: f64,
}

impl Merged {
    fn absorb(&mut self, next: &Saved, out: &Path) -> tamis::Result<()> {
        self.promised = self.promised.min(rate(next, "max_fpr").unwrap_or(1.0));
        self.summary.merge(next, out).map(|revived| self.revived += revived)
    }

    fn report(&self) {
        if self.revived > 0 {
            let keys = counted(self.revived as u64, "removed or learnt key");
            notes::note(format_args!("the union matches {keys}, because another of the filters does"));
        }
        let facts = self.summary.facts();
        let highest =
            ["fpr", "max_fpr"].into_iter().filter_map(|name| Fact::figure(&facts, name)).fold(0.0, f64::max);
        if self.summary.kind() == GrowableFilter::KIND && highest > self.promised {
            let (highest, promised) = (rounded(highest, 2), self.promised);
            notes::note(format_args!(
                "the union's false-positive rate may reach {highest}, where a filter was built for {promised}"
            ));
        }
    }
}

fn rate(summary: &Saved, name: &str) -> Option<f64> {
    Fact::figure(&summary.facts(), name)
}

/// What to do when `next`, from `path`, does not merge into `merged`.
fn way_out(merged: &Saved, next: &Saved, path: &Path) -> String {
    let (ours, theirs, path) = (merged.hashing(), next.hashing(), path.display());
    if merged.kind() != next.kind() {
        format!("Rebuild {path} with the same command and flags as the others.")
    } else if Method::of_kind(merged.kind()).is_some() {
        "Shares merge only with those of the same name and settings. Give different parts to `tamis persistent`.".into()
    } else if merged.kind().ends_with(Reservoir::KIND) {
        "Give each sample once, and sample inputs that start alike with different seeds.".into()
    } else if ours.secret() != theirs.secret() {
        "Rebuild them with the same --secret-file.".into()
    } else if ours.seed() != theirs.seed() {
        format!("Rebuild {path} with --seed {}.", ours.seed())
    } else if let (Saved::Filter(ours), Saved::Filter(theirs)) = (merged, next)
        && ours.matcher.mode() != theirs.matcher.mode()
    {
        format!("Rebuild {path} with --match {}.", ours.matcher.mode())
    } else if merged.kind() == DynamicYesNoFilter::KIND {
        "Take the keys that they disagree on out of one with `tamis filter remove`.".into()
    } else if let Some(Kind { maker: Maker::Static(_), .. }) = Kind::named(merged.kind()) {
        "Give `tamis filter build` all the lists at once.".into()
    } else if matches!(merged, Saved::Filter(_)) {
        "Rebuild the filters with the same --fpr, and a --capacity that holds all their keys.".into()
    } else {
        format!("Rebuild {path} with the same flags as the others; `tamis inspect` shows their settings.")
    }
}
