//! The steps that every question takes: open the data, ask, save the summary, print the answer.

use std::path::{Path, PathBuf};

use anyhow::Result;
use tamis::format::Lock;
use tamis_input::Options;
use tamis_query::{Answer, Data, Grouping, Settings};

use crate::flags::{Budget, Reading};
use crate::output::answer::{Answered, View};
use crate::output::{Output, Stdout, notes};
use crate::watch;

/// The flags of a question whose summary can be saved.
#[derive(clap::Args)]
pub struct Question {
    /// Also write the summary, which merges with others and stands in for the input
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    reading: Reading,
    #[command(flatten)]
    budget: Budget,
}

impl Question {
    /// Prints what `ask` finds. `fields` are the flags that name fields, beside those of `grouping`.
    pub fn answer<V: View>(
        &self,
        fields: &[&Option<String>],
        grouping: &Grouping,
        ask: impl FnOnce(&Data, &Settings) -> tamis_query::Result<Answer<V::Row>>,
        view: V,
        out: &mut Stdout,
    ) -> Result<()> {
        let settings = Settings { save: self.save.is_some(), ..self.budget.settings()? };
        let _lock = self.save.as_deref().map(|target| claim(target, &self.reading)).transpose()?;
        let options = self.reading.options(&[fields, &[&grouping.by, &grouping.time]].concat());
        let answer = watched(&self.reading, &options, &settings, ask)?;

        // Neither a failed save nor a closed pipe may cost the other half of a long run.
        let saved = self.save.as_ref().zip(answer.summary.as_ref()).map(|(path, summary)| summary.save(path));
        let answered = Answered { answer: &answer, view, grouping };
        let shown = self.output.write(&answered, out);
        if shown.is_ok() {
            notes::left_out(&answer.tally, answer.missing);
            answered.notes();
        }
        saved.transpose()?;
        Ok(shown?)
    }
}

/// Checks that `target` may be written, and keeps other writers from a file that is there.
pub fn claim(target: &Path, reading: &Reading) -> Result<Option<Lock>> {
    reading.protect_from(target)?;
    Ok(target.exists().then(|| Lock::acquire(target)).transpose()?)
}

/// Opens the data and does `work`, with a progress bar. On a stream, Ctrl-C ends the reading.
pub fn watched<T>(
    reading: &Reading,
    options: &Options,
    settings: &Settings,
    work: impl FnOnce(&Data, &Settings) -> tamis_query::Result<T>,
) -> Result<T> {
    let secret = settings.hashing.as_ref().and_then(|hashing| hashing.secret());
    watch::interruptible(reading.has_stream(), &settings.control, || {
        let data = Data::open(&reading.paths, options, secret)?;
        Ok(watch::with_progress(&settings.control, || work(&data, settings))?)
    })
}
