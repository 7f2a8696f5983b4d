//! The `tamis` command.

use std::process::ExitCode;

fn main() -> ExitCode {
    // A write past `ulimit -f` then fails like any other, and its temporary file is removed.
    // SAFETY: ignoring a signal installs no handler, and no other thread has started.
    #[cfg(unix)]
    unsafe {
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
    }
    tamis_cli::run(std::env::args_os()).into()
}
