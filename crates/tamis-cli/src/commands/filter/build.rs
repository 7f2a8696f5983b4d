//! `tamis filter build`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use bytesize::ByteSize;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tamis::Fact;
use tamis::filter::{KINDS, Kind};
use tamis::matching::Match;
use tamis_query::Settings;
use tamis_query::filter::{self, Accuracy, Choice, List, Recipe};

use super::keys::Keys;
use super::no_list::NoList;
use crate::flags::{Hashes, bytes, number, positive};
use crate::output::notes;
use crate::output::text::rounded;
use crate::{target, watch};

fn kind() -> PossibleValuesParser {
    PossibleValuesParser::new(KINDS.iter().map(|kind| kind.name).chain([Choice::TWO_LISTS, Choice::ON_DISK]))
}

fn mode() -> impl TypedValueParser<Value = Match> {
    let named = |name: String| Match::named(&name.to_lowercase()).unwrap_or_default();
    PossibleValuesParser::new(Match::ALL.map(Match::name)).map(named)
}

/// Save the keys of the input as a filter
#[derive(clap::Args)]
pub struct Args {
    /// Where to write the filter
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// The false-positive rate when the filter is full; with --no, 1 says that unlisted keys do not matter
    #[arg(long, value_name = "RATE", default_value = "0.001")]
    #[arg(value_parser = number("above 0 and at most 1, such as 0.01", |rate| rate > 0.0 && rate <= 1.0))]
    fpr: f64,
    /// Spend this many bits on each key, in place of --fpr
    #[arg(long, value_name = "B", conflicts_with = "fpr")]
    #[arg(value_parser = number("above 0", |bits| bits.is_finite() && bits > 0.0))]
    bits_per_key: Option<f64>,
    /// How many different keys it must hold [default: those of the input, and room for some more]
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU64>)]
    capacity: Option<NonZeroU64>,
    /// The kind of filter [default: growable, or bloom with --bits-per-key; with --no, dynamic-yes-no or yes-no]
    #[arg(long, value_parser = kind(), ignore_case = true)]
    kind: Option<String>,
    /// With --kind on-disk: the memory that this and later commands may use for the filter [default: 64MiB]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    /// Use the best kind for a list that will not change
    #[arg(long = "static", conflicts_with_all = ["kind", "capacity"])]
    fixed: bool,
    /// Store this field, a whole number below 2^32, with each key (needs --kind quotient)
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    /// The bits in a value [default: those of the largest, or 32 with --capacity]
    #[arg(long, value_name = "N", requires = "value", value_parser = clap::value_parser!(u32).range(1..=32))]
    value_bits: Option<u32>,
    /// Match subdomains of listed names, or addresses in listed ranges [default: cidr for a list with ranges, else exact]
    #[arg(long = "match", value_name = "HOW", value_parser = mode(), ignore_case = true)]
    mode: Option<Match>,
    #[command(flatten)]
    no: NoList,
    /// The field of the no list that says what it would cost to match each key
    #[arg(long, value_name = "FIELD", requires = "files")]
    cost: Option<String>,
    #[command(flatten)]
    hashes: Hashes,
    #[command(flatten)]
    keys: Keys,
}

impl Args {
    fn choice(&self) -> Result<Choice> {
        let has_no = !self.no.files.is_empty();
        ensure!(
            has_no || self.no.prefer.is_none(),
            "--prefer settles keys that are in both lists, so it needs --no"
        );
        let name = match self.kind.as_deref().map(str::to_lowercase).as_deref() {
            Some("adaptive-quotient") if has_no => Choice::TWO_LISTS.into(),
            Some(name) => name.to_string(),
            None if has_no && (self.fixed || self.bits_per_key.is_some()) => "yes-no".into(),
            None if has_no => Choice::TWO_LISTS.into(),
            None if self.fixed => Kind::best_static(self.fpr).name.into(),
            None => if self.bits_per_key.is_some() { "bloom" } else { "growable" }.into(),
        };
        if name == Choice::ON_DISK {
            return Ok(Choice::OnDisk(self.memory.map_or(Settings::default().memory, bytes)));
        }
        ensure!(
            self.memory.is_none(),
            "--memory is for --kind on-disk; the kind {name} is held in memory whole\n\
             Give --kind on-disk, or leave out --memory."
        );
        Ok(Kind::named(&name).map_or(Choice::TwoLists, Choice::InMemory))
    }

    pub fn run(self) -> Result<()> {
        let recipe = Recipe {
            kind: self.choice()?,
            accuracy: self.bits_per_key.map_or(Accuracy::Rate(self.fpr), Accuracy::BitsPerKey),
            capacity: self.capacity.map(NonZeroU64::get),
            value_bits: self.value_bits,
            hashing: self.hashes.hashing()?,
        };
        let _lock = target::claim(&self.out, &[&self.keys.reading.paths[..], &self.no.files].concat())?;
        let no = self.no.open(&self.keys, true, &self.cost)?;
        let (yes, settings) = (self.keys.open_keys(&self.value)?, self.keys.threads.settings());
        let no_list =
            no.as_ref().map(|no| filter::NoList { keys: no.keys(&settings, None), prefer: self.no.prefer });
        let build = || filter::build(yes.keys(&settings, self.mode), no_list, &recipe, &self.out);
        let mut built = watch::with_progress(&settings.control, build)?;
        built.list.save(&self.out)?;
        let mode = built.list.matcher.mode();
        let matching = if built.list.is_exact() { String::new() } else { format!(", with --match {mode}") };
        yes.report(&built.intake, format!(" into {}{matching}", self.out.display()));
        if let (Some(no), Some(intake)) = (&no, &built.no) {
            no.report(intake, " into its no list".into());
            self.no.report_shared(built.shared);
            report_rates(&built.list, self.cost.is_some());
        }
        Ok(())
    }
}

/// States both rates, since a gain on the no list is paid for on other keys.
fn report_rates(list: &List, has_costs: bool) {
    let facts = list.facts();
    let rate = |name| rounded(100.0 * Fact::figure(&facts, name).unwrap_or_default(), 3);
    let weighted =
        if has_costs { format!(" ({}% of its cost)", rate("weighted_fpr")) } else { String::new() };
    notes::note(format_args!(
        "this {} filter matches {}% of the no list{weighted}, and {}% of unlisted keys",
        list.filter.kind(),
        rate("listed_fpr"),
        rate("fpr")
    ));
}
