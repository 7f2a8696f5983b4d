//! Filters that know their negatives: a file for each experiment.

mod baselines;
mod budget;
mod clubcard;
mod contenders;
mod learned;
mod workloads;

use anyhow::Result;

use crate::measure::Plan;

const EXPERIMENTS: &[fn(&Plan) -> Result<()>] = &[budget::run, clubcard::run];

pub fn run(plan: &Plan) -> Result<()> {
    EXPERIMENTS.iter().try_for_each(|experiment| experiment(plan))
}
