//! `tamis filter add`, `remove` and `learn`.

use std::path::PathBuf;

use anyhow::Result;
use tamis_query::filter::{self, Change};

use super::keys::{Keys, report};
use crate::flags::SecretFile;
use crate::output::text::grouped;
use crate::watch;

/// A filter and the keys to change it by.
#[derive(clap::Args)]
pub struct Args {
    /// The filter, which is changed as a whole or not at all
    #[arg(value_name = "FILTER")]
    file: PathBuf,
    #[command(flatten)]
    secret: SecretFile,
    #[command(flatten)]
    keys: Keys,
}

impl Args {
    pub fn run(self, change: Change, value: Option<String>) -> Result<()> {
        let (secret, settings) = (self.secret.read()?, self.keys.threads.settings());
        let input = self.keys.open_keys(&value)?;
        let keys = filter::Keys {
            input: &input,
            key: self.keys.key(),
            value: value.as_deref(),
            settings: &settings,
        };
        let edit = || filter::change(&self.file, secret.as_ref(), change, keys);
        let (changed, intake) = watch::with_progress(&settings.control, edit)?;
        let (members, changed, file) = (changed.members, grouped(changed.keys), self.file.display());
        report(
            &input,
            &intake,
            match change {
                Change::Add => format!(" into {file}"),
                Change::Remove => format!("; removed {changed} from {file}"),
                Change::Learn if members > 0 => format!(
                    "; {changed} no longer match {file}, and {} still do because they are members \
                     (`tamis filter remove` takes those out)",
                    grouped(members)
                ),
                Change::Learn => format!("; {changed} matched {file}, and no longer do"),
            },
        );
        Ok(())
    }
}

/// The same, where a key may come with a value.
#[derive(clap::Args)]
pub struct WithValue {
    /// The field with each key's value, for a filter that was built with --value
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    #[command(flatten)]
    edit: Args,
}

impl WithValue {
    pub fn run(self, change: Change) -> Result<()> {
        self.edit.run(change, self.value)
    }
}
