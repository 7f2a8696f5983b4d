//! `tamis man`.

use anyhow::{Context, Result};
use clap::CommandFactory;

use crate::Cli;
use crate::output::Stdout;

/// Print a manual page, as in `tamis man top | man -l -`
#[derive(clap::Args)]
pub struct Args {
    /// The command, such as `top` or `filter build` [default: tamis itself]
    command: Vec<String>,
}

impl Args {
    pub fn run(self, out: &mut Stdout) -> Result<()> {
        let mut tamis = Cli::command().disable_help_subcommand(true);
        tamis.build();
        let page = self.command.iter().try_fold(&tamis, |command, name| command.find_subcommand(name));
        let page = page.with_context(|| format!("there is no command `{}`", self.command.join(" ")))?;
        let source = concat!("tamis ", env!("CARGO_PKG_VERSION"));
        Ok(clap_mangen::Man::new(page.clone()).source(source).render(out)?)
    }
}
