//! The input of the subcommands that read keys.

use anyhow::Result;
use tamis_input::{Input, Options};
use tamis_query::filter::Intake;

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

    /// Opens the input as keys to store: perhaps a block list, or else records with the field `value`.
    /// Those are read strictly, since skipping a bad value would lose its key.
    pub fn open_keys(&self, value: &Option<String>) -> Result<Input> {
        let options = self.reading.options(&[&self.key.key, value]);
        let options =
            Options { lists: value.is_none(), strict: options.strict || value.is_some(), ..options };
        Ok(Input::open(&self.reading.paths, &options)?)
    }
}

/// Says how the input was read, since a list taken for plain lines would match nothing.
pub fn report(input: &Input, intake: &Intake, outcome: String) {
    notes::left_out(&intake.tally, intake.missing);
    let (keys, format) = (counted(intake.keys(), "key"), input.schema().format);
    notes::note(format_args!("read {keys} as {format}{outcome}"));
}
