//! `tamis dedupe`.

use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use tamis::format::Lock;
use tamis_input::{Format, Input, Options};
use tamis_query::Settings;
use tamis_query::dedupe::{Dedupe, Sameness};

use crate::flags::{Hashes, Reading, RecordKey, Threads, bytes, number, rate};
use crate::output::text::counted;
use crate::output::{Stdout, notes};
use crate::{target, watch};

/// Print the first record of each key, in order
///
/// Records are printed as they are, and a table keeps its header. Without --key this prints what
/// awk '!seen[$0]++' prints.
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    key: RecordKey,
    /// Remember the keys in this file, so that a later run prints only new ones
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Also drop a record if this share of its key's words are those of an earlier one, such as 0.8
    #[arg(long, value_name = "JACCARD", conflicts_with = "fpr")]
    #[arg(value_parser = number("above 0 and at most 1, such as 0.8", |least| least > 0.0 && least <= 1.0))]
    similar: Option<f64>,
    /// Save memory, and drop this share of new records by mistake, such as 0.000001
    #[arg(long, value_name = "RATE", value_parser = rate())]
    fpr: Option<f64>,
    /// Stop with an error if the keys need more than this [default: no limit]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    hashes: Hashes,
    #[command(flatten)]
    reading: Reading,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let claim = |path| target::check(path, &self.reading.paths).and_then(|()| Ok(Lock::acquire(path)?));
        let _lock = self.state.as_deref().map(claim).transpose()?;
        let options = self.reading.options(&[&self.key.key]);
        let picks = options.pattern.is_some() || !options.conditions.is_empty();
        let is_split = matches!(options.format, Some(Format::List | Format::Words));
        let verbatim = self.key.key.is_none() && !picks && !is_split;
        // A header is one more line, unless a state would keep later runs from printing it.
        let header = options.header.or((verbatim && self.state.is_none()).then_some(false));
        let options = Options { verbatim, header, ..options };
        let (settings, secret) = (
            Settings { hashing: self.hashes.seeded(), ..self.threads.settings() },
            self.hashes.secret.read()?,
        );
        let dedupe = Dedupe {
            key: self.key.key.as_deref(),
            sameness: self
                .similar
                .map(Sameness::Similar)
                .or(self.fpr.map(Sameness::Filtered))
                .unwrap_or_default(),
            state: self.state.as_deref(),
            sync: Stdout::sync,
            secret: secret.as_ref(),
            limit: self.memory.map(bytes),
            decoded: out.is_terminal(),
        };
        // A bar would break into records that reach the terminal, directly or through a pager.
        let has_bar = out.is_file();
        let read = watch::interruptible(self.reading.has_stream(), &settings.control, || {
            let input = Input::open(&self.reading.paths, &options)?;
            let mut run = || dedupe.run(&input, &settings, &mut *out);
            if has_bar { watch::with_progress(&settings.control, run) } else { run() }
        });
        if out.is_closed() {
            return Ok(());
        }
        let (tally, missing) = read?;
        if missing > 0 {
            notes::note(format_args!("passed on {} without a key", counted(missing, "record")));
        }
        if tally.skipped > 0 {
            notes::note(format_args!(
                "passed on {} that could not be parsed",
                counted(tally.skipped, "record")
            ));
            notes::examples(&tally);
        }
        Ok(())
    }
}
