//! Monitors across many sites: their traffic, and the speed of a site.

mod speed;
mod traffic;
mod workloads;

use crate::measure::Plan;

pub fn run(plan: &Plan) -> anyhow::Result<()> {
    traffic::run(plan)?;
    speed::run(plan)
}
