//! The sketches, a file for each question.

mod distinct;

use anyhow::Result;

use crate::measure::Plan;

pub fn run(plan: &Plan) -> Result<()> {
    distinct::run(plan)
}
