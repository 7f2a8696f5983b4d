//! `tamis filter resize`.

use std::num::NonZeroU64;
use std::path::PathBuf;

use anyhow::Result;
use tamis_query::filter;

use crate::flags::{SecretFile, positive};
use crate::output::notes;
use crate::output::text::{counted, rounded};

/// Change how many keys a quotient filter takes
///
/// It keeps its fingerprints, so its false-positive rate when full changes in proportion to the capacity.
#[derive(clap::Args)]
pub struct Args {
    /// A filter of the kind quotient, which is changed as a whole or not at all
    #[arg(value_name = "FILTER")]
    file: PathBuf,
    /// How many different keys it must hold
    #[arg(long, value_name = "N", value_parser = positive::<NonZeroU64>)]
    capacity: NonZeroU64,
    #[command(flatten)]
    secret: SecretFile,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let (before, after) = filter::resize(&self.file, self.secret.read()?.as_ref(), self.capacity.get())?;
        notes::note(format_args!(
            "{} now takes {}; its false-positive rate when full is {}, and was {}",
            self.file.display(),
            counted(self.capacity.get(), "key"),
            rounded(after, 3),
            rounded(before, 3)
        ));
        Ok(())
    }
}
