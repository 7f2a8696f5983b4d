//! `tamis filter add`, `remove` and `learn`.

use std::path::PathBuf;

use anyhow::Result;
use tamis::filter::Side;
use tamis_query::filter::{self, Change, Edit};

use super::keys::{Keys, Opened};
use super::no_list::NoList;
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
    pub fn learn(self) -> Result<()> {
        self.run(Change::Learn, None, &[self.keys.open_keys(&None)?]).map(drop)
    }

    /// Returns how many keys were in both lists.
    fn run(&self, change: Change, prefer: Option<Side>, lists: &[Opened]) -> Result<u64> {
        let (secret, settings) = (self.secret.read()?, self.keys.threads.settings());
        let edits: Vec<_> =
            lists.iter().map(|list| Edit { change, prefer, keys: list.keys(&settings, None) }).collect();
        let edit = || filter::change(&self.file, secret.as_ref(), &edits);
        let outcomes = watch::with_progress(&settings.control, edit)?;
        for (list, (changed, intake)) in lists.iter().zip(&outcomes) {
            let (members, changed) = (changed.members, grouped(changed.keys));
            let file = format!(
                "{}{}",
                if list.side == Side::No { "the no list of " } else { "" },
                self.file.display()
            );
            let outcome = match change {
                Change::Add => format!(" into {file}"),
                Change::Remove => format!("; removed {changed} from {file}"),
                Change::Learn if members > 0 => format!(
                    "; {changed} no longer match {file}, and {} still do because they are members \
                     (`tamis filter remove` takes those out)",
                    grouped(members)
                ),
                Change::Learn => format!("; {changed} matched {file}, and no longer do"),
            };
            list.report(intake, outcome);
        }
        Ok(outcomes.iter().map(|(changed, _)| changed.shared).sum())
    }
}

/// The same, where a key may come with a value, or be for the no list.
#[derive(clap::Args)]
pub struct WithLists {
    /// The field with each key's value, for a filter that was built with --value
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    #[command(flatten)]
    no: NoList,
    #[command(flatten)]
    edit: Args,
}

impl WithLists {
    /// With a no list, standard input is read only if it is named.
    pub fn run(self, change: Change) -> Result<()> {
        let keys = &self.edit.keys;
        let has_yes = self.no.files.is_empty() || !keys.reading.paths.is_empty();
        let no = self.no.open(keys, has_yes, &None)?;
        let yes = has_yes.then(|| keys.open_keys(&self.value)).transpose()?;
        let lists = [yes, no].into_iter().flatten();
        self.edit
            .run(change, self.no.prefer, &Vec::from_iter(lists))
            .map(|shared| self.no.report_shared(shared))
    }
}
