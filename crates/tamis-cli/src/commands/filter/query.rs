//! `tamis filter query`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use tamis_input::{Format, Schema};
use tamis_query::filter::{self, List, Selection};

use super::keys::Keys;
use crate::commands::Status;
use crate::flags::SecretFile;
use crate::output::text::some_names;
use crate::output::{Stdout, notes};
use crate::watch;

/// Print the records whose key may be in a filter
///
/// Records are printed as they are, in order, and a table keeps its header. The exit status is 1 if
/// there are none.
#[derive(clap::Args)]
pub struct Args {
    /// The filter
    #[arg(value_name = "FILTER")]
    file: PathBuf,
    /// Print the other records instead
    #[arg(short = 'v', long)]
    invert_match: bool,
    /// Print only how many records there are
    #[arg(short, long)]
    count: bool,
    /// Put before each record how often its key was added (quotient, adaptive-quotient, counting-bloom and on-disk)
    #[arg(long, conflicts_with_all = ["count", "invert_match"])]
    counts: bool,
    /// Put before each record the values stored with its key (a filter built with --value)
    #[arg(long, conflicts_with_all = ["count", "invert_match"])]
    values: bool,
    #[command(flatten)]
    secret: SecretFile,
    #[command(flatten)]
    keys: Keys,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<Status> {
        let mut saved = List::open(&self.file, self.secret.read()?.as_ref())?;
        let settings = self.keys.threads.settings();
        let selection = Selection {
            key: self.keys.key(),
            invert: self.invert_match,
            decoded: out.is_terminal(),
            counts: self.counts,
            values: self.values,
        };
        // A bar would break into records that reach the terminal, directly or through a pager.
        let has_bar = self.count || out.is_file();
        let sink = (!self.count).then_some(&mut *out as &mut (dyn Write + Send));
        let found =
            watch::interruptible(self.count && self.keys.reading.has_stream(), &settings.control, || {
                let input = self.keys.open_records()?;
                let query = || filter::query(&mut saved, &input, &selection, &settings, sink);
                let found = if has_bar { watch::with_progress(&settings.control, query) } else { query() }?;
                anyhow::Ok((found, input.schema().clone()))
            });
        if out.is_closed() {
            return Ok(Status::Success);
        }
        let ((selected, intake), schema) = found?;
        if self.count {
            writeln!(out, "{selected}")?;
            out.flush()?;
        }
        notes::left_out(&intake.tally, intake.missing);
        let without_match = if self.invert_match { intake.tally.records + intake.tally.skipped } else { 0 };
        if saved.is_exact() && self.keys.key().is_none() && selected == without_match {
            suggest_a_key(&schema);
        }
        Ok(if selected == 0 { Status::NoMatch } else { Status::Success })
    }
}

/// Says why nothing matched, if whole records of several fields were the keys.
fn suggest_a_key(schema: &Schema) {
    if matches!(schema.format, Format::Csv | Format::Tsv | Format::Jsonl) && schema.fields.len() > 1 {
        let fields = some_names(schema.fields.iter().map(|field| &field.name));
        notes::note(format_args!(
            "nothing matched, and the whole record was the key; -k picks one of {fields}"
        ));
    }
}
