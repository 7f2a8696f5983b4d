//! Filters that know their negatives: a file for each experiment.

use anyhow::Result;

use crate::measure::Plan;

const EXPERIMENTS: &[fn(&Plan) -> Result<()>] = &[];

pub fn run(plan: &Plan) -> Result<()> {
    EXPERIMENTS.iter().try_for_each(|experiment| experiment(plan))
}
