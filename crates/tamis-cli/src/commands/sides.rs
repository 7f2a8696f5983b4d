//! The steps of a question that sets inputs against each other: open each, ask, print the answer.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};
use tamis_input::Options;
use tamis_query::{Answer, Data, Grouping, Settings};

use crate::flags::{Budget, Reading};
use crate::output::answer::{Answered, View};
use crate::output::{Output, Stdout, notes};
use crate::watch;

/// The flags of such a question.
#[derive(clap::Args)]
pub struct Sides {
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    pub reading: Reading,
    #[command(flatten)]
    budget: Budget,
}

impl Sides {
    /// The two inputs, each a file or a folder. `usage` says what to do if there are not two.
    pub fn two(&self, usage: &str) -> Result<[&[PathBuf]; 2]> {
        let paths = &self.reading.paths;
        let [first, second] = &paths[..] else { bail!("it takes two inputs, not {}\n{usage}", paths.len()) };
        ensure!(
            first != second || first != Path::new("-"),
            "only one of the two inputs can be standard input"
        );
        Ok(paths.split_at(1).into())
    }

    /// Opens the paths of each side with its options, and prints what `ask` finds.
    pub fn answer<V: View>(
        &self,
        sides: &[(&[PathBuf], Options)],
        grouping: &Grouping,
        ask: impl FnOnce(&[Data], &Settings) -> tamis_query::Result<Answer<V::Row>>,
        view: V,
        out: &mut Stdout,
    ) -> Result<()> {
        let (settings, secret) = (self.budget.settings(), self.budget.secret()?);
        let answer = watch::interruptible(self.reading.has_stream(), &settings.control, || {
            let opened = sides.iter().map(|(paths, options)| Data::open(paths, options, secret.as_ref()));
            let inputs = opened.collect::<Result<Vec<_>, _>>()?;
            watch::with_progress(&settings.control, || ask(&inputs, &settings))
        })?;
        let answered = Answered { answer: &answer, view, grouping };
        self.output.write(&answered, out)?;
        notes::left_out(&answer.tally, answer.missing);
        answered.notes();
        Ok(())
    }
}
