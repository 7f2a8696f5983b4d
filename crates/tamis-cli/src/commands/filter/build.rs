//! `tamis filter build`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::builder::PossibleValuesParser;
use tamis::filter::{KINDS, Kind};
use tamis_query::Settings;
use tamis_query::filter::{self, Accuracy, Choice, Recipe};

use super::keys::{Keys, report};
use crate::flags::{Hashes, bytes, number, positive, rate};
use crate::{target, watch};

fn kind() -> PossibleValuesParser {
    PossibleValuesParser::new(KINDS.iter().map(|kind| kind.name).chain([Choice::ON_DISK]))
}

/// Save the keys of the input as a filter
#[derive(clap::Args)]
pub struct Args {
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
    kind: Option<String>,
    /// With --kind on-disk: the memory that this and later commands may use for the filter [default: 64MiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Use the best kind for a list that will not change
    #[arg(long = "static", conflicts_with_all = ["kind", "capacity", "bits_per_key"])]
    fixed: bool,
    /// Store this field, a whole number below 2^32, with each key (needs --kind quotient)
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    /// The bits in a value [default: those of the largest, or 32 with --capacity]
    #[arg(long, value_name = "N", requires = "value", value_parser = clap::value_parser!(u32).range(1..=32))]
    value_bits: Option<u32>,
    #[command(flatten)]
    hashes: Hashes,
    #[command(flatten)]
    keys: Keys,
}

impl Args {
    fn choice(&self) -> Result<Choice> {
        let usual = if self.bits_per_key.is_some() { "bloom" } else { "growable" };
        let kind = match Kind::named(&self.kind.as_deref().unwrap_or(usual).to_lowercase()) {
            _ if self.fixed => Kind::best_static(self.fpr),
            Some(kind) => kind,
            None => return Ok(Choice::OnDisk(self.memory.map_or(Settings::default().memory, bytes))),
        };
        ensure!(
            self.memory.is_none(),
            "--memory is for --kind on-disk; the kind {} is held in memory whole\n\
             Give --kind on-disk, or leave out --memory.",
            kind.name
        );
        Ok(Choice::InMemory(kind))
    }

    pub fn run(self) -> Result<()> {
        let recipe = Recipe {
            kind: self.choice()?,
            accuracy: self.bits_per_key.map_or(Accuracy::Rate(self.fpr), Accuracy::BitsPerKey),
            capacity: self.capacity.map(NonZeroU64::get),
            value_bits: self.value_bits,
            hashing: self.hashes.hashing()?,
        };
        let _lock = target::claim(&self.out, &self.keys.reading.paths)?;
        let (input, settings) = (self.keys.open_keys(&self.value)?, self.keys.threads.settings());
        let keys = filter::Keys {
            input: &input,
            key: self.keys.key(),
            value: self.value.as_deref(),
            settings: &settings,
        };
        let build = || filter::build(keys, &recipe, &self.out);
        let (mut built, intake) = watch::with_progress(&settings.control, build)?;
        built.save(&self.out)?;
        report(&input, &intake, format!(" into {}", self.out.display()));
        Ok(())
    }
}
