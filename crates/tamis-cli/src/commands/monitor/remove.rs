//! `tamis monitor remove`.

use anyhow::Result;
use tamis_monitor::grpc;

use super::process::{Reach, runtime};

/// Take a site off a coordinator's roster, and its events out of every figure
///
/// A site that is gone for good keeps the guarantee suspended until it is removed. One that is still running
/// is told to stop.
#[derive(clap::Args)]
pub struct Args {
    /// The site's id
    site: String,
    #[command(flatten)]
    reach: Reach,
}

impl Args {
    pub fn run(self) -> Result<()> {
        Ok(runtime()?.block_on(grpc::remove(&self.reach.address()?, &self.site))?)
    }
}
