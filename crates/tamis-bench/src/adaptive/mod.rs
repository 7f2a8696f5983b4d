//! Filters that learn from their false positives, and filters on disk: a file for each experiment.

use anyhow::Result;

use crate::measure::Plan;

#[derive(clap::Args)]
pub struct Options {}

pub fn run(_plan: &Plan, _options: &Options) -> Result<()> {
    Ok(())
}
