//! `tamis share`.

use std::num::{NonZeroU32, NonZeroU64};
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use tamis::Fact;
use tamis_input::Input;
use tamis_query::Every;
use tamis_query::share::{Method, ShareQuery, Written};

use crate::flags::{ClientKey, Hashes, Reading, Threads, Time, positive};
use crate::output::notes;
use crate::output::text::{counted, grouped, rounded};
use crate::{target, watch};

fn method() -> impl TypedValueParser<Value = Method> {
    let named = |name: String| Method::ALL.into_iter().find(|method| method.0.eq_ignore_ascii_case(&name));
    PossibleValuesParser::new(Method::ALL.map(|method| method.0))
        .map(move |name| named(name).unwrap_or_default().1)
}

/// Save a few bits of each key of one period or site, from which `persistent` finds the keys that keep coming back
#[derive(clap::Args)]
pub struct Args {
    /// Where to write the share; with --every, the folder for them
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// The name of this period or site, which no other share may have; with --every, it goes before each period's
    #[arg(long, required_unless_present = "every")]
    name: Option<String>,
    /// Keys that are in this many shares can be found; it must be the same for all of them
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU32>)]
    min: NonZeroU32,
    /// A share for each period: a length such as 30s, 5m, 1h or 7d, or `file`
    #[arg(long, value_name = "PERIOD")]
    every: Option<Every>,
    /// About how many shares will be read together [default: 60, or one and a half times --min, or the periods]
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU32>)]
    parts: Option<NonZeroU32>,
    /// How keys are coded; all but list take only 64-bit integers and IPv4 addresses, and need --capacity
    #[arg(long, default_value = "list", value_parser = method(), ignore_case = true)]
    method: Method,
    /// The most keys in one share; it must be the same for all of them
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU64>)]
    capacity: Option<NonZeroU64>,
    #[command(flatten)]
    key: ClientKey,
    #[command(flatten)]
    time: Time,
    #[command(flatten)]
    hashes: Hashes,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    reading: Reading,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let is_timed = matches!(self.every, Some(Every::Seconds(_)));
        ensure!(
            self.time.time.is_none() || is_timed,
            "--time needs --every with a length, such as --every 1h"
        );
        let _lock = match self.every {
            Some(_) => target::check_folder(&self.out, &self.reading.paths).map(|()| None),
            None => target::claim(&self.out, &self.reading.paths),
        }?;
        let query = ShareQuery {
            key: self.key.key,
            time: self.time.time,
            every: self.every,
            name: self.name,
            min: self.min.get(),
            parts: self.parts.map(NonZeroU32::get),
            capacity: self.capacity.map(NonZeroU64::get),
            method: self.method,
            hashing: self.hashes.hashing()?,
        };
        let (options, settings) = (self.reading.options(&[&query.key, &query.time]), self.threads.settings());
        let written = watch::interruptible(self.reading.has_stream(), &settings.control, || {
            let input = Input::open(&self.reading.paths, &options)?;
            anyhow::Ok(watch::with_progress(&settings.control, || query.run(&input, &settings, &self.out))?)
        })?;
        report(&written, &self.out.display().to_string(), query.min);
        Ok(())
    }
}

fn report(written: &Written, out: &str, min: u32) {
    notes::left_out(&written.tally, written.missing);
    let keys: f64 = written.shares.iter().filter_map(|facts| Fact::figure(facts, "keys")).sum();
    let (shares, bytes) = (counted(written.shares.len() as u64, "share"), grouped(written.bytes));
    notes::note(format_args!("wrote {shares} of {} in {bytes} bytes to {out}", counted(keys as u64, "key")));
    if written.joined > 0 {
        notes::note(format_args!(
            "{} of them also hold the keys that were there before",
            grouped(written.joined)
        ));
    }
    let percent = |name| {
        let rates = written.shares.iter().filter_map(|facts| Fact::figure(facts, name));
        let percent = 100.0 * rates.sum::<f64>() / written.shares.len().max(1) as f64;
        if percent > 0.0 && percent < 0.0001 {
            "under 0.0001".into()
        } else {
            rounded(percent, 2).to_string()
        }
    };
    notes::note(format_args!(
        "predicted: {}% of the keys in just {} are missed, and {}% of those in one fewer are reported",
        percent("miss_rate"),
        counted(min.into(), "share"),
        percent("false_report_rate")
    ));
}
