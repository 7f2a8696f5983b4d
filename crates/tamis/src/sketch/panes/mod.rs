//! Answers about the recent past: any summary in panes of time, and a count in buckets.

mod histogram;
mod ring;

pub use histogram::ExponentialHistogram;
pub use ring::Window;
pub(crate) use ring::{KIND as WINDOW, read_any as read_window};
