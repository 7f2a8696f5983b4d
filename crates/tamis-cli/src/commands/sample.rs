//! `tamis sample`.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::Result;
use bytesize::ByteSize;
use tamis_query::SampleQuery;

use super::question::watched;
use crate::flags::{Reading, Threads, bytes, positive};
use crate::output::{Stdout, notes};
use crate::target;

/// Print records picked at random
///
/// Records are printed as they are, in input order, and a table keeps its header.
#[derive(clap::Args)]
pub struct Args {
    /// How many records to pick; a saved sample knows its own number
    #[arg(short = 'n', long, value_name = "N", value_parser = positive::<NonZeroUsize>)]
    rows: Option<NonZeroUsize>,
    /// Pick records one after another, each in proportion to this field
    #[arg(long, value_name = "FIELD")]
    value: Option<String>,
    /// Pick the same records each time [default: others each time]
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Also write the sample to a file that merges with others and stands in for the input
    #[arg(long, value_name = "FILE")]
    save: Option<PathBuf>,
    /// Fail if the sample needs more memory than this [default: no limit]
    #[arg(long, value_name = "SIZE")]
    memory: Option<ByteSize>,
    #[command(flatten)]
    threads: Threads,
    #[command(flatten)]
    reading: Reading,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let _lock = self.save.as_deref().map(|path| target::claim(path, &self.reading.paths)).transpose()?;
        let options = self.reading.options(&[&self.value]);
        let query = SampleQuery {
            size: self.rows.map(NonZeroUsize::get),
            value: self.value,
            seed: self.seed,
            memory: self.memory.map(bytes),
            decoded: out.is_terminal() && self.save.is_none(),
        };
        let settings = self.threads.settings();
        let sampled =
            watched(&self.reading, &options, None, &settings, |data, settings| query.run(data, settings))?;
        // Neither a failed save nor a closed pipe may cost the other half of a long run.
        let saved = self.save.map(|path| sampled.summary.save(path));
        let shown = sampled.write(out).inspect(|()| notes::left_out(&sampled.tally, sampled.missing));
        saved.transpose()?;
        Ok(shown?)
    }
}
