//! What the commands that talk over the network share: their times, their runtime, and the signal to stop.

use std::io;
use std::path::PathBuf;
use std::str::FromStr;
use std::time::Duration;

use jiff::SignedDuration;
use tamis_monitor::grpc::Address;
use tokio::runtime::{Builder, Runtime};

/// A length of time such as `500ms` or `5s`.
#[derive(Clone, Copy, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Time(pub Duration);

impl FromStr for Time {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let time =
            text.parse().ok().filter(|time: &SignedDuration| time.is_positive() && time.as_hours() <= 24);
        time.map(|time| Self(time.unsigned_abs())).ok_or("give a time such as 500ms, 5s or 2m, up to 24h")
    }
}

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

/// How to reach a coordinator.
#[derive(clap::Args)]
pub struct Reach {
    /// The coordinator: HOST:PORT, or https://HOST:PORT for TLS with the system's certificates
    #[arg(long, value_name = "ADDRESS")]
    connect: String,
    /// Use TLS, and trust the certificates in this PEM file only
    #[arg(long, value_name = "FILE")]
    tls_ca: Option<PathBuf>,
    /// A file with the token to present
    #[arg(long, value_name = "FILE")]
    token_file: Option<PathBuf>,
}

impl Reach {
    pub fn address(&self) -> tamis::Result<Address> {
        Address::new(&self.connect, self.tls_ca.as_deref(), self.token_file.as_deref())
    }
}

pub fn runtime() -> io::Result<Runtime> {
    Builder::new_current_thread().enable_all().build()
}

/// Ends at Ctrl-C or SIGTERM, both of which are caught from this call on. It needs a runtime.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    #[cfg(unix)]
    let (mut interrupt, mut terminate) = {
        use tokio::signal::unix::{SignalKind, signal};
        (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?)
    };
    #[cfg(windows)]
    let (mut interrupt, mut terminate) =
        (tokio::signal::windows::ctrl_c()?, tokio::signal::windows::ctrl_break()?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}
