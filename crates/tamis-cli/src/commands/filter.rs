//! `tamis filter build`, `query`, `add`, `remove` and `learn`.

use std::io::Write;
use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::Result;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tamis::AnySummary;
use tamis::filter::{Adaptive, KINDS, Kind};
use tamis_input::{Format, Input, Options, Schema};
use tamis_query::filter::{self, Accuracy, Change, Intake, Recipe, Selection};

use super::Status;
use crate::flags::{ClientKey, Hashes, Reading, SecretFile, Threads, number, positive, rate};
use crate::output::text::{counted, grouped, some_names};
use crate::output::{Stdout, notes};
use crate::{target, watch};

/// Build a membership filter from a list, and find the records that are in it
#[derive(clap::Subcommand)]
pub enum Command {
    Build(Build),
    Query(Query),
    /// Add the keys of the input to a filter
    Add(Edit),
    /// Take the keys of the input out of a filter
    ///
    /// On the default kind this never affects another key. Kinds that hold a copy for each time a key was
    /// added (cuckoo, morton, quotient, vector-quotient, counting-bloom) give one up for each record, and
    /// must be handed only keys that were added.
    Remove(Edit),
    /// Make the keys of the input, which are false positives, stop matching
    Learn(Edit),
}

impl Command {
    pub fn run(self, out: &mut Stdout) -> Result<Status> {
        match self {
            Self::Build(args) => args.run().map(|()| Status::Success),
            Self::Query(args) => args.run(out),
            Self::Add(args) => args.run(Change::Add),
            Self::Remove(args) => args.run(Change::Remove),
            Self::Learn(args) => args.run(Change::Learn),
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

fn kind() -> impl TypedValueParser<Value = &'static Kind> {
    PossibleValuesParser::new(KINDS.iter().map(|kind| kind.name))
        .try_map(|name| Kind::named(&name.to_lowercase()).ok_or("there is no such kind"))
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
    /// The kind of filter [default: growable, or bloom with --bits-per-key]
    #[arg(long, value_parser = kind(), ignore_case = true)]
    kind: Option<&'static Kind>,
    /// Use the best kind for a list that will not change
    #[arg(long = "static", conflicts_with_all = ["kind", "capacity", "bits_per_key"])]
    fixed: bool,
    #[command(flatten)]
    hashes: Hashes,
    #[command(flatten)]
    keys: Keys,
}

impl Build {
    fn run(self) -> Result<()> {
        let usual = Kind::named(if self.bits_per_key.is_some() { "bloom" } else { "growable" });
        let recipe = Recipe {
            kind: if self.fixed {
                Kind::best_static(self.fpr)
            } else {
                self.kind.or(usual).expect("the usual kinds exist")
            },
            accuracy: self.bits_per_key.map_or(Accuracy::Rate(self.fpr), Accuracy::BitsPerKey),
            capacity: self.capacity.map(NonZeroU64::get),
            hashing: self.hashes.hashing()?,
        };
        let _lock = target::claim(&self.out, &self.keys.reading.paths)?;
        let (input, settings) = (self.keys.open(true)?, self.keys.threads.settings());
        let keys = filter::Keys { input: &input, key: self.keys.key(), settings: &settings };
        let build = || filter::build(keys, &recipe);
        let (built, intake) = watch::with_progress(&settings.control, build)?;
        (built as Box<dyn AnySummary>).save(&self.out)?;
        report(&input, &intake, format!(" into {}", self.out.display()));
        Ok(())
    }
}

/// A filter and the keys to change it by.
#[derive(clap::Args)]
pub struct Edit {
    /// The filter, which is changed as a whole or not at all
    #[arg(value_name = "FILTER")]
    file: PathBuf,
    #[command(flatten)]
    secret: SecretFile,
    #[command(flatten)]
    keys: Keys,
}

impl Edit {
    fn run(self, change: Change) -> Result<Status> {
        let (secret, settings) = (self.secret.read()?, self.keys.threads.settings());
        let input = self.keys.open(true)?;
        let keys = filter::Keys { input: &input, key: self.keys.key(), settings: &settings };
        let edit = || filter::change(&self.file, secret.as_ref(), change, keys);
        let (changed, intake) = watch::with_progress(&settings.control, edit)?;
        let (changed, file) = (grouped(changed), self.file.display());
        report(
            &input,
            &intake,
            match change {
                Change::Add => format!(" into {file}"),
                Change::Remove => format!("; removed {changed} from {file}"),
                Change::Learn => format!("; {changed} matched {file}, and no longer do"),
            },
        );
        Ok(Status::Success)
    }
}

/// Says how the input was read, since a list taken for plain lines would match nothing.
fn report(input: &Input, intake: &Intake, outcome: String) {
    notes::left_out(&intake.tally, intake.missing);
    let (keys, format) = (counted(intake.tally.records - intake.missing, "key"), input.schema().format);
    notes::note(format_args!("read {keys} as {format}{outcome}"));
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
    /// Put before each record how often its key was added (quotient and counting-bloom)
    #[arg(long, conflicts_with_all = ["count", "invert_match"])]
    counts: bool,
    #[command(flatten)]
    secret: SecretFile,
    #[command(flatten)]
    keys: Keys,
}

impl Query {
    fn run(self, out: &mut Stdout) -> Result<Status> {
        let saved = Adaptive::open(&self.file, self.secret.read()?.as_ref())?;
        let settings = self.keys.threads.settings();
        let selection = Selection {
            key: self.keys.key(),
            invert: self.invert_match,
            decoded: out.is_terminal(),
            counts: self.counts,
        };
        // A bar would break into records that reach the terminal, directly or through a pager.
        let has_bar = self.count || out.is_file();
        let sink = (!self.count).then_some(&mut *out as &mut (dyn Write + Send));
        let found =
            watch::interruptible(self.count && self.keys.reading.has_stream(), &settings.control, || {
                let input = self.keys.open(false)?;
                let query = || filter::query(&saved, &input, &selection, &settings, sink);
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
