//! The sketches, a file for each question.

mod distinct;
mod frequency;
mod quantiles;
mod ranks;
mod reconcile;
mod samples;
mod sets;
mod similarity;
mod top;
mod window;

use anyhow::Result;

use crate::measure::Plan;

/// How many items a stream has.
const STREAM: u32 = 10_000_000;
/// How many items a batch call takes.
const BATCH: usize = 4096;

pub fn run(plan: &Plan) -> Result<()> {
    distinct::run(plan)?;
    frequency::run(plan)?;
    sets::run(plan)?;
    ranks::run(plan)?;
    top::run(plan)?;
    reconcile::run(plan)?;
    window::run(plan)?;
    similarity::run(plan)?;
    samples::run(plan)?;
    quantiles::run(plan)
}
