//! What a running coordinator tells the outside: its [`Status`], Prometheus metrics and alert [`Hooks`].

mod hooks;
mod metrics;
mod status;
#[cfg(test)]
mod tests;

pub use hooks::{Delivery, Hook, Hooks};
pub use metrics::serve_metrics;
pub use status::{MonitorStatus, SiteStatus, State, Status, Transition};
