//! `tamis convert`.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow, ensure};
use tamis::format::{is_summary, replace};
use tamis::sketch::datasketches::{self, ValueType};
use tamis::{Error, Registry};

use crate::flags::one_of;
use crate::target;

/// Exchange HLL, theta and KLL sketches with Apache DataSketches
#[derive(clap::Args)]
pub struct Args {
    /// A sketch that DataSketches serialized, or a summary from --save or `merge`
    file: PathBuf,
    /// The format to write
    #[arg(long, value_name = "FORMAT")]
    to: Format,
    /// Where to write the result
    #[arg(short, long, value_name = "FILE")]
    out: PathBuf,
    /// The type of the values in their KLL sketch, which it does not record [default: double]
    #[arg(long, value_name = "TYPE", value_parser = one_of(ValueType::ALL, ValueType::name))]
    value_type: Option<ValueType>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Tamis,
    Datasketches,
}

impl Args {
    pub fn run(self) -> Result<()> {
        match self.to {
            Format::Tamis => self.import(),
            Format::Datasketches => self.export(),
        }
    }

    fn import(&self) -> Result<()> {
        let name = self.file.display();
        target::check(&self.out, &[])?;
        ensure!(!is_summary(&self.file), "{name} is a Tamis file already\nDid you mean --to datasketches?");
        let bytes = read_sketch(&self.file).with_context(|| name.to_string())?;
        let summary = datasketches::import(&bytes, self.value_type).map_err(|error| self.explain(error))?;
        let _lock = target::lock(&self.out)?;
        Ok(summary.save(&self.out)?)
    }

    fn export(&self) -> Result<()> {
        let is_sketch = |path: &Path| read_sketch(path).is_ok_and(|bytes| datasketches::is_sketch(&bytes));
        target::check_for("a sketch of DataSketches", is_sketch, &self.out, &[])?;
        let summary = Registry::default().load(&self.file, None)?;
        let bytes = datasketches::export(&*summary, self.value_type).map_err(|error| self.explain(error))?;
        Ok(replace(&self.out, |out| out.write_all(&bytes))?)
    }

    fn explain(&self, error: Error) -> anyhow::Error {
        let advice = match (&error, self.to) {
            (Error::Invalid(_), _) => "\nName the type with --value-type double, float, long or int.",
            (Error::Mismatch(_), Format::Datasketches) => {
                "\nSave it again from the data, with that --kind for `tamis distinct` or `tamis quantiles`."
            }
            _ => "",
        };
        anyhow!("cannot convert {}: {error}{advice}", self.file.display())
    }
}

/// The whole file if it begins like a sketch. Any other may be huge, so only its start.
fn read_sketch(path: &Path) -> io::Result<Vec<u8>> {
    let (mut file, mut bytes) = (File::open(path)?, Vec::new());
    file.by_ref().take(8).read_to_end(&mut bytes)?;
    if datasketches::is_sketch(&bytes) {
        file.read_to_end(&mut bytes)?;
    }
    Ok(bytes)
}
