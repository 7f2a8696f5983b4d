//! `tamis filter build`, `query` and `add`.

use std::io::Write;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::Result;
use tamis_input::{Format, Input, Options, Schema};
use tamis_query::filter::{self, Accuracy, Intake, Recipe, Selection};

use super::Status;
use crate::flags::{ClientKey, Hashes, Reading, SecretFile, Threads, number, positive, rate};
use crate::output::text::{counted, some_names};
use crate::output::{Stdout, notes};
use crate::{target, watch};

/// Build a membership filter from a list, and find the records that are in it
#[derive(clap::Subcommand)]
pub enum Command {
    Build(Build),
    Query(Query),
    Add(Add),
}

impl Command {
    pub fn run(self, out: &mut Stdout) -> Result<Status> {
        match self {
            Self::Build(args) => args.run().map(|()| Status::Success),
            Self::Query(args) => args.run(out),
            Self::Add(args) => args.run().map(|()| Status::Success),
        }
    }
}

/// Where the keys are.
#[derive(clap::Args)]
struct Keys {
    #[command(flatten)]
    key: ClientKey,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    reading: Reading,
}

impl Keys {
    fn key(&self) -> Option<&str> {
        self.key.key.as_deref()
    }

    /// Opens the input, which may be recognised as a block list if `lists` says so.
    fn open(&self, lists: bool) -> Result<Input> {
        Ok(Input::open(&self.reading.paths, &Options { lists, ..self.reading.options(&[&self.key.key]) })?)
    }
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Kind {
    /// A cache-line Bloom filter, of a fixed capacity
    Bloom,
}

/// Save the keys of the input as a filter
#[derive(clap::Args)]
pub struct Build {
    /// Where to write the filter
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// The false-positive rate when the filter is full
    #[arg(long, value_name = "RATE", default_value = "0.001", value_parser = rate())]
    fpr: f64,
    /// Spend this many bits on each key, in place of --fpr
    #[arg(long, value_name = "B", conflicts_with = "fpr")]
    #[arg(value_parser = number("above 0", |bits| bits.is_finite() && bits > 0.0))]
    bits_per_key: Option<f64>,
    /// How many different keys it must hold [default: those of the input, and room for some more]
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU64>)]
    capacity: Option<NonZeroU64>,
    /// The kind of filter
    #[arg(long, default_value = "bloom")]
    kind: Kind,
    #[command(flatten)]
    hashes: Hashes,
    #[command(flatten)]
    keys: Keys,
}

impl Build {
    fn run(self) -> Result<()> {
        let Kind::Bloom = self.kind;
        let recipe = Recipe {
            accuracy: self.bits_per_key.map_or(Accuracy::Rate(self.fpr), Accuracy::BitsPerKey),
            capacity: self.capacity.map(NonZeroU64::get),
            hashing: self.hashes.hashing()?,
        };
        let _lock = target::claim(&self.out, &self.keys.reading.paths)?;
        let (input, settings) = (self.keys.open(true)?, self.keys.threads.settings());
        let build = || filter::build(&input, self.keys.key(), &recipe, &settings);
        let (built, intake) = watch::with_progress(&settings.control, build)?;
        tamis::Summary::save(&built, &self.out)?;
        report(&input, &intake, &self.out);
        Ok(())
    }
}

/// Add the keys of the input to a filter
#[derive(clap::Args)]
pub struct Add {
    /// The filter, which is changed as a whole or not at all
    #[arg(value_name = "FILTER")]
    file: PathBuf,
    #[command(flatten)]
    secret: SecretFile,
    #[command(flatten)]
    keys: Keys,
}

impl Add {
    fn run(self) -> Result<()> {
        let (secret, settings) = (self.secret.read()?, self.keys.threads.settings());
        let input = self.keys.open(true)?;
        let add = || filter::add(&self.file, secret.as_ref(), &input, self.keys.key(), &settings);
        report(&input, &watch::with_progress(&settings.control, add)?, &self.file);
        Ok(())
    }
}

/// Says how the input was read, since a list taken for plain lines would match nothing.
fn report(input: &Input, intake: &Intake, file: &Path) {
    notes::left_out(&intake.tally, intake.missing);
    let (keys, format) = (counted(intake.tally.records - intake.missing, "key"), input.schema().format);
    notes::note(format_args!("read {keys} as {format} into {}", file.display()));
}

/// Print the records whose key may be in a filter
///
/// Records are printed as they are, in order, and a table keeps its header. The exit status is 1 if
/// there are none.
#[derive(clap::Args)]
pub struct Query {
    /// The filter
    #[arg(value_name = "FILTER")]
    file: PathBuf,
    /// Print the other records instead
    #[arg(short = 'v', long)]
    invert_match: bool,
    /// Print only how many records there are
    #[arg(short, long)]
    count: bool,
    #[command(flatten)]
    secret: SecretFile,
    #[command(flatten)]
    keys: Keys,
}

impl Query {
    fn run(self, out: &mut Stdout) -> Result<Status> {
        let saved = filter::open(&self.file, self.secret.read()?.as_ref())?;
        let settings = self.keys.threads.settings();
        let selection =
            Selection { key: self.keys.key(), invert: self.invert_match, decoded: out.is_terminal() };
        // A bar would break into records that reach the terminal, directly or through a pager.
        let has_bar = self.count || out.is_file();
        let sink = (!self.count).then_some(&mut *out as &mut (dyn Write + Send));
        let found =
            watch::interruptible(self.count && self.keys.reading.has_stream(), &settings.control, || {
                let input = self.keys.open(false)?;
                let query = || filter::query(&*saved, &input, &selection, &settings, sink);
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
        if self.keys.key().is_none() && selected == without_match {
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
