//! Membership filters, a file for each family. Peers that take a hash are handed Tamis's, which is
//! several times as fast as their defaults; its cost is in every row.

mod bloom;
mod cuckoo;
mod fixed;
mod harness;
mod limit;
mod quotient;
mod shared;

use anyhow::Result;

pub use self::harness::answer_each;
pub use self::quotient::run_adaptive;
use crate::measure::Plan;

pub fn run(plan: &Plan) -> Result<()> {
    bloom::run(plan)?;
    quotient::run(plan)?;
    cuckoo::run(plan)?;
    fixed::run(plan)?;
    shared::run(plan)?;
    Ok(())
}
