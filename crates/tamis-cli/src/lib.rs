//! The `tamis` command as a library: its flags, a module for each command, and one output layer.
//! The work itself is done by `tamis-query`.

mod commands;
mod flags;
mod output;
mod target;
mod watch;

use std::ffi::OsString;
use std::io::{self, Write};

use clap::Parser;

use commands::{Command, Status};
use output::{Stdout, notes};

/// Distinct counts, top keys, persistent keys, quantiles and block lists, for logs and tables.
///
/// Answers are exact while they fit in memory, and carry bounds beyond that.
#[derive(Parser)]
#[command(name = "tamis", version, max_term_width = 110)]
#[command(after_help = "Start with `tamis scan FILE`, which shows the fields that other commands can use.")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

/// Runs a command line, whose first word is the program's name, and returns the exit status:
/// 0, or 1 when `filter query` matched nothing or `diff` found differences, or 2 for any error.
pub fn run(args: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let mut out = Stdout::new();
    let outcome = match Cli::try_parse_from(args) {
        Ok(cli) => cli.command.run(&mut out),
        Err(usage) if usage.use_stderr() => {
            notes::say(usage.to_string().trim_end());
            Ok(Status::Failure)
        }
        Err(help) => help.print().map(|()| Status::Success).map_err(Into::into),
    };
    let is_closed_pipe = |error: &io::Error| error.kind() == io::ErrorKind::BrokenPipe;
    let status = match outcome.and_then(|status| Ok(out.flush().map(|()| status)?)) {
        Ok(status) => status,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => Status::Success,
        Err(error) => {
            notes::failure(&error);
            Status::Failure
        }
    };
    status as u8
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    fn undocumented(command: &clap::Command) -> Vec<String> {
        let own = command.get_arguments().filter(|flag| flag.get_help().is_none());
        own.map(ToString::to_string).chain(command.get_subcommands().flat_map(undocumented)).collect()
    }

    #[test]
    fn every_flag_is_consistent_and_has_help() {
        super::Cli::command().debug_assert();
        assert_eq!(undocumented(&super::Cli::command()), [""; 0]);
    }
}
