//! Times Tamis beside its peers. `docs/benchmarks.md` holds the current figures.

mod adaptive;
mod cli;
mod filters;
mod keys;
mod measure;
mod monitor;
mod negatives;
mod overview;
mod persistent;
mod plot;
mod sketches;

use clap::{Parser, Subcommand};

use crate::measure::Plan;

/// Times Tamis beside its peers, in turns, and prints the medians.
#[derive(Parser)]
struct Args {
    #[command(subcommand)]
    suite: Suite,
    #[command(flatten)]
    plan: Plan,
}

#[derive(Subcommand)]
enum Suite {
    /// Membership filters
    Filters,
    /// Every kind of filter at one rate, with a plot
    Overview(overview::Options),
    /// Filters that learn, and filters on disk
    Adaptive(adaptive::Options),
    /// Filters that know their negatives
    Negatives,
    /// Distinct counts, top keys and quantiles
    Sketches,
    /// Persistent keys from shares, and in one pass
    Persistent(persistent::Options),
    /// The traffic of monitors, and the speed of a site
    Monitor,
    /// The tamis command on generated logs
    Cli(cli::Options),
}

fn main() -> anyhow::Result<()> {
    let Args { suite, plan } = Args::parse();
    match suite {
        Suite::Filters => filters::run(&plan),
        Suite::Overview(options) => overview::run(&plan, &options),
        Suite::Adaptive(options) => adaptive::run(&plan, &options),
        Suite::Negatives => negatives::run(&plan),
        Suite::Sketches => sketches::run(&plan),
        Suite::Persistent(options) => persistent::run(&plan, &options),
        Suite::Monitor => monitor::run(&plan),
        Suite::Cli(options) => cli::run(&plan, &options),
    }
}
