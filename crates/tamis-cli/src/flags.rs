//! The flags that several commands share, and what they turn into.

use std::fs;
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Context, Result, bail, ensure};
use bytesize::ByteSize;
use clap::Args;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use same_file::Handle;
use tamis::{Hashing, Secret};
use tamis_input::{Format, Options};
use tamis_query::{Every, Grouping, Settings};

/// What to read, and how.
#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct Reading {
    /// Files or folders, plain or compressed with gzip or zstd; none, or `-`, is standard input
    #[arg(value_name = "INPUT", help_heading = None)]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    parsing: Parsing,
}

/// How to read records.
#[derive(Args)]
#[command(next_help_heading = "Input")]
pub struct Parsing {
    /// The format [default: from the file's name, else from its first records]
    #[arg(long, value_parser = format_names())]
    format: Option<Format>,
    /// The character between the fields of a table; `\t` is a tab
    #[arg(long, value_name = "CHAR", value_parser = one_byte)]
    delimiter: Option<u8>,
    /// The first row of a table names its fields
    #[arg(long, overrides_with = "no_header")]
    header: bool,
    /// The first row of a table is a record
    #[arg(long)]
    no_header: bool,
    /// The text's encoding, such as latin1 or utf-16le [default: as a byte-order mark says]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,
    /// Named groups become fields; records that do not match are left out
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<String>,
    /// Keep records where FIELD=TEXT, FIELD!=TEXT, FIELD~REGEX, FIELD<X or FIELD>X; repeatable
    #[arg(long = "where", value_name = "TEST")]
    conditions: Vec<String>,
    /// How times are written, as for strftime
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<String>,
    /// The zone of periods, and of times that have no offset [default: UTC]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    timezone: Option<String>,
    /// The decimal mark of numbers: `.` or `,`
    #[arg(long, value_name = "MARK", value_parser = one_byte)]
    decimal: Option<u8>,
    /// Fail at the first record that cannot be parsed
    #[arg(long)]
    strict: bool,
}

fn format_names() -> impl TypedValueParser<Value = Format> {
    PossibleValuesParser::new(Format::ALL.map(Format::name)).try_map(|name| name.parse::<Format>())
}

/// Parses the `name` of one of `all`.
pub fn one_of<T: Copy + Send + Sync + 'static, const N: usize>(
    all: [T; N],
    name: fn(T) -> &'static str,
) -> impl TypedValueParser<Value = T> {
    let find =
        move |text: String| all.into_iter().find(|&one| name(one) == text).expect("it is a possible value");
    PossibleValuesParser::new(all.map(name)).map(find)
}

fn one_byte(text: &str) -> Result<u8> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] => Ok(byte),
        _ => bail!("it must be one ASCII character"),
    }
}

impl Parsing {
    /// The options for a command whose flags name `fields`.
    pub fn options(&self, fields: &[&Option<String>]) -> Options {
        Options {
            format: self.format,
            delimiter: self.delimiter,
            header: (self.header || self.no_header).then_some(self.header),
            encoding: self.encoding.clone(),
            pattern: self.pattern.clone(),
            conditions: self.conditions.clone(),
            time_format: self.time_format.clone(),
            timezone: self.timezone.clone(),
            decimal: self.decimal,
            strict: self.strict,
            tables: false,
            lists: false,
            verbatim: false,
            fields: fields.iter().copied().flatten().cloned().collect(),
        }
    }
}

impl Reading {
    /// See [`Parsing::options`].
    pub fn options(&self, fields: &[&Option<String>]) -> Options {
        self.parsing.options(fields)
    }

    /// Whether some input is a pipe or a terminal, which may never end.
    pub fn has_stream(&self) -> bool {
        let stdin = self.reads_stdin().then(|| Handle::stdin()?.as_file().metadata());
        let mut inputs = self.paths.iter().map(fs::metadata).chain(stdin).flatten();
        inputs.any(|input| !input.is_file() && !input.is_dir())
    }

    pub fn reads_stdin(&self) -> bool {
        self.paths.is_empty() || self.paths.iter().any(|path| path == Path::new("-"))
    }
}

/// The key of a command that defaults to the whole record.
#[derive(Args)]
pub struct RecordKey {
    /// The key: a field's name or number, or several with commas [default: the whole record]
    #[arg(short, long, value_name = "FIELD")]
    pub key: Option<String>,
}

/// The key of a command that defaults to the client's address.
#[derive(Args)]
pub struct ClientKey {
    /// The key: a field's name or number, or several with commas [default: the client's address in
    /// an access log, else the whole record]
    #[arg(short, long, value_name = "FIELD")]
    pub key: Option<String>,
}

/// Where the time is.
#[derive(Args)]
pub struct Time {
    /// The field with the time, or a date and a time with a comma [default: the format's own]
    #[arg(short, long, value_name = "FIELD")]
    pub time: Option<String>,
}

/// How to split an answer.
#[derive(Args)]
pub struct Groups {
    /// One answer for each value of this field
    #[arg(long, value_name = "FIELD")]
    by: Option<String>,
    /// One answer for each period: a length such as 30s, 5m, 1h or 7d, or `file`
    #[arg(long, value_name = "PERIOD")]
    every: Option<Every>,
    /// One answer for the last T periods, up to that of the latest record
    #[arg(long, value_name = "T", requires = "every", conflicts_with = "by", value_parser = positive::<NonZeroU32>)]
    window: Option<NonZeroU32>,
    #[command(flatten)]
    time: Time,
}

impl Groups {
    pub fn grouping(&self) -> Result<Grouping> {
        ensure!(
            self.time.time.is_none() || matches!(self.every, Some(Every::Seconds(_))),
            "--time has no effect without a length of period\nGive one, such as --every 1h, or leave --time out."
        );
        Ok(Grouping {
            by: self.by.clone(),
            every: self.every,
            time: self.time.time.clone(),
            window: self.window.map(NonZeroU32::get),
        })
    }
}

/// The secret that keys are hashed with.
#[derive(Args)]
pub struct SecretFile {
    /// Hash keys with the secret in this file, where an adversary could choose them
    #[arg(long, value_name = "FILE")]
    secret_file: Option<PathBuf>,
}

impl SecretFile {
    pub fn read(&self) -> Result<Option<Secret>> {
        let read = |path: &Path| anyhow::Ok(Secret::new(&fs::read(path)?)?);
        let explained = |path| read(path).with_context(|| format!("--secret-file {}", path.display()));
        self.secret_file.as_deref().map(explained).transpose()
    }
}

/// How a command that builds a summary hashes keys.
#[derive(Args)]
pub struct Hashes {
    /// The seed of the hash; summaries merge only if it is the same [default: 0]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    #[command(flatten)]
    pub secret: SecretFile,
}

impl Hashes {
    /// `None` without a seed, so that saved summaries can decide.
    pub fn seeded(&self) -> Option<Hashing> {
        self.seed.map(Hashing::with_seed)
    }

    /// The hashing of a summary that is made from records alone.
    pub fn hashing(&self) -> Result<Hashing> {
        let seeded = self.seeded().unwrap_or_default();
        Ok(self.secret.read()?.map_or(seeded, |secret| seeded.with_secret(secret)))
    }
}

/// How many cores to use.
#[derive(Args)]
pub struct Threads {
    /// How many threads read the input [default: one for each core, up to 8]
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroUsize>)]
    threads: Option<NonZeroUsize>,
}

impl Threads {
    pub fn settings(&self) -> Settings {
        let defaults = Settings::default();
        Settings { threads: self.threads.map_or(defaults.threads, NonZeroUsize::get), ..defaults }
    }
}

/// `size`, or the most that can be addressed.
pub fn bytes(size: ByteSize) -> usize {
    usize::try_from(size.as_u64()).unwrap_or(usize::MAX)
}

/// What a question may spend.
#[derive(Args)]
#[command(next_help_heading = "Memory and threads")]
pub struct Budget {
    /// The memory for summaries, all threads and groups together; beyond it, answers have bounds
    #[arg(long, value_name = "SIZE", default_value = "64MiB")]
    memory: ByteSize,
    /// Never read the input a second time to make an answer exact
    #[arg(long)]
    one_pass: bool,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    hashes: Hashes,
}

impl Budget {
    pub fn settings(&self) -> Settings {
        Settings {
            memory: bytes(self.memory),
            one_pass: self.one_pass,
            hashing: self.hashes.seeded(),
            ..self.threads.settings()
        }
    }

    pub fn secret(&self) -> Result<Option<Secret>> {
        self.hashes.secret.read()
    }
}

/// Parses a count into a type that cannot be zero.
pub fn positive<T: FromStr>(text: &str) -> Result<T> {
    text.parse().ok().context("it must be a whole number, 1 or more")
}

/// Parses a number and checks that it is `what` the flag takes.
pub fn number(what: &'static str, fits: fn(f64) -> bool) -> impl Fn(&str) -> Result<f64> + Clone {
    move |text| {
        text.trim().parse().ok().filter(|&value| fits(value)).with_context(|| format!("it must be {what}"))
    }
}

/// Parses an error or a rate.
pub fn rate() -> impl Fn(&str) -> Result<f64> + Clone {
    number("above 0 and below 1, such as 0.01", |rate| rate > 0.0 && rate < 1.0)
}
