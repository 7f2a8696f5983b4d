//! The coordinator and the sites as processes, with one gRPC stream from each site.
//!
//! Silence means that all is well, so a [`Server`] also keeps a roster and expects heartbeats. While a site
//! on the roster is gone, behind or silent, the guarantee is reported as *suspended*.
//! `docs/monitor/deployment.md` describes each failure, and `proto/monitor.proto` the wire.

mod access;
mod dial;
mod hub;
mod member;
mod server;
mod site;
mod state;
mod watched;

#[allow(clippy::all)]
mod wire {
    tonic::include_proto!("tamis.monitor");
}

use std::time::{Duration, SystemTime};

pub use access::{Address, Listen};
pub use dial::remove;
pub use hub::{News, Timing};
pub use server::Server;
pub use site::{Attendant, Feed, Progress};
pub use state::claim;
pub use watched::Watch;

/// The version of the wire, the monitors' messages included.
const VERSION: u32 = 1;
/// The most bytes in a message.
const MESSAGE_LIMIT: usize = 64 << 20;
/// The most messages that wait on a stream. One more ends it, and the next starts from snapshots.
const QUEUE_LIMIT: usize = 4096;
/// How long each of connecting, the TLS handshake and the greeting may take.
const GREETING: Duration = Duration::from_secs(10);
/// How often sites send what they hold, and the coordinator looks at its timers.
const TICK: Duration = Duration::from_millis(100);

/// The time since the Unix epoch.
fn clock() -> Duration {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default()
}

fn millis(duration: Duration) -> u64 {
    duration.as_millis().try_into().unwrap_or(u64::MAX)
}

/// `error` and what led to it, outermost first.
fn causes<'a>(
    error: &'a (dyn std::error::Error + 'static),
) -> impl Iterator<Item = &'a (dyn std::error::Error + 'static)> {
    std::iter::successors(Some(error), |error| error.source())
}

/// What lies at the bottom of `error`. The transport's own words say little.
fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    causes(error).last().unwrap_or(error).to_string()
}

/// Why `id` cannot name a site, if it cannot.
fn check_id(id: &str) -> Result<(), &'static str> {
    let is_sound = (1..=512).contains(&id.len()) && !id.contains(char::is_control);
    if is_sound { Ok(()) } else { Err("a site's id has 1 to 512 bytes, and no control character") }
}
