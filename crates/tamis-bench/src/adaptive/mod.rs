//! Filters that learn from their false positives, and filters on disk: a file for each experiment.

mod cascade;
mod costs;
mod errors;
mod learners;
mod queries;
mod store;

use std::path::PathBuf;

use anyhow::Result;

use crate::measure::Plan;

#[derive(clap::Args)]
pub struct Options {
    /// How many salts to count false positives under. Zipfian queries get 40 times as many, or 8 with churn
    #[arg(long, default_value_t = 5, value_parser = clap::value_parser!(u64).range(1..=10_000))]
    salts: u64,
    /// Draw the false positives over time into this SVG file
    #[arg(long, value_name = "FILE")]
    plot: Option<PathBuf>,
}

pub fn run(plan: &Plan, options: &Options) -> Result<()> {
    crate::filters::run_adaptive(plan)?;
    costs::run(plan)?;
    errors::run(plan, options.salts, options.plot.as_deref())?;
    cascade::run(plan)?;
    store::run(plan)?;
    Ok(())
}
