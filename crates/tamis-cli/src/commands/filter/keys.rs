//! The input of the subcommands that read keys.

use std::path::PathBuf;

use anyhow::Result;
use tamis::filter::Side;
use tamis::matching::Match;
use tamis_input::{Input, Options};
use tamis_query::Settings;
use tamis_query::filter::{self, Intake};

use crate::flags::{ClientKey, Reading, Threads};
use crate::output::notes;
use crate::output::text::counted;

/// Where the keys are.
#[derive(clap::Args)]
pub struct Keys {
    #[command(flatten)]
    key: ClientKey,
    #[command(flatten)]
    pub threads: Threads,
    #[command(flatten)]
    pub reading: Reading,
}

impl Keys {
    pub fn key(&self) -> Option<&str> {
        self.key.key.as_deref()
    }

    /// Opens the input as records to look up.
    pub fn open_records(&self) -> Result<Input> {
        Ok(Input::open(&self.reading.paths, &self.reading.options(&[&self.key.key]))?)
    }

    /// Opens the input as keys to store.
    pub fn open_keys(&self, value: &Option<String>) -> Result<Opened> {
        self.open(Side::Yes, &self.reading.paths, self.key.key.clone(), value)
    }

    /// Opens `paths` as keys to store: perhaps a block list, or else records with the field `value`.
    /// Those are read strictly, since skipping a bad value would lose its key.
    pub fn open(
        &self,
        side: Side,
        paths: &[PathBuf],
        key: Option<String>,
        value: &Option<String>,
    ) -> Result<Opened> {
        let options = self.reading.options(&[&key, value]);
        let options =
            Options { lists: value.is_none(), strict: options.strict || value.is_some(), ..options };
        Ok(Opened { input: Input::open(paths, &options)?, side, key, value: value.clone() })
    }
}

/// A list of keys, ready to be read.
pub struct Opened {
    pub input: Input,
    pub side: Side,
    pub key: Option<String>,
    value: Option<String>,
}

impl Opened {
    pub fn keys<'a>(&'a self, settings: &'a Settings, mode: Option<Match>) -> filter::Keys<'a> {
        filter::Keys {
            input: &self.input,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            mode,
            side: self.side,
            settings,
        }
    }

    /// Says how it was read, since a list taken for plain lines would match nothing.
    pub fn report(&self, intake: &Intake, outcome: String) {
        notes::left_out(&intake.tally, intake.missing);
        if let Some((_, name, key)) = &intake.listed.first_misfit {
            let misfits = counted(intake.listed.misfits, "key");
            notes::note(format_args!(
                "skipped {misfits} that --match cannot read, such as `{key}` in {name}"
            ));
        }
        let (keys, format) =
            (counted(intake.keys() - intake.listed.misfits, "key"), self.input.schema().format);
        notes::note(format_args!("read {keys} as {format}{outcome}"));
    }
}
