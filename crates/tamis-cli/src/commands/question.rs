//! The steps that every question takes: open the data, ask, save the summary, print the answer.

use std::path::PathBuf;

use anyhow::Result;
use tamis::Secret;
use tamis_input::Options;
use tamis_query::{Answer, Data, Grouping, Settings};

use crate::flags::{Budget, Reading};
use crate::output::answer::{Answered, View};
use crate::output::text::counted;
use crate::output::{Output, Stdout, notes};
use crate::{target, watch};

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
        let settings = Settings { save: self.save.is_some(), ..self.budget.settings() };
        let _lock = self.save.as_deref().map(|path| target::claim(path, &self.reading.paths)).transpose()?;
        let options = self.reading.options(&[fields, &[&grouping.by, &grouping.time]].concat());
        let mut found = 0;
        let answer = watched(&self.reading, &options, self.budget.secret()?, &settings, |data, settings| {
            if data.input().is_some() {
                found = data.saved().iter().filter(|path| !self.reading.paths.contains(path)).count();
            }
            ask(data, settings)
        })?;

        // Neither a failed save nor a closed pipe may cost the other half of a long run.
        let saved = self.save.as_ref().zip(answer.summary.as_ref()).map(|(path, summary)| summary.save(path));
        let answered = Answered { answer: &answer, view, grouping };
        let shown = self.output.write(&answered, out);
        if shown.is_ok() {
            notes::left_out(&answer.tally, answer.missing);
            answered.notes();
            if found > 0 {
                notes::note(format_args!(
                    "counted {} found in a folder, as well as the records",
                    counted(found as u64, "saved summary file")
                ));
            }
        }
        saved.transpose()?;
        Ok(shown?)
    }
}

/// Opens the data and does `work`, with a progress bar. On a stream, Ctrl-C ends the reading.
pub fn watched<T>(
    reading: &Reading,
    options: &Options,
    secret: Option<Secret>,
    settings: &Settings,
    work: impl FnOnce(&Data, &Settings) -> tamis_query::Result<T>,
) -> Result<T> {
    watch::interruptible(reading.has_stream(), &settings.control, || {
        let data = Data::open(&reading.paths, options, secret.as_ref())?;
        Ok(watch::with_progress(&settings.control, || work(&data, settings))?)
    })
}
