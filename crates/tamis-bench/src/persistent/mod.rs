//! Persistent keys: from shares, and in one pass on little memory.

mod files;
mod lists;
mod one_pass;
mod papers;
mod rivals;
mod score;
mod workloads;

use std::path::PathBuf;

use anyhow::Result;

use crate::measure::Plan;

#[derive(clap::Args)]
pub struct Options {
    /// Draw the misses against the size into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
    #[command(flatten)]
    log: one_pass::Log,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    lists::run(plan)?;
    papers::run(plan)?;
    lists::against_size(plan, options.plot.as_deref())?;
    one_pass::run(plan, &options.log)?;
    Ok(())
}
