//! Runs the `tamis` binary as a user would. One test binary, since each would be linked apart.

mod answers;
mod bad_input;
mod changes;
#[cfg(unix)]
mod cluster;
mod compare;
mod convert;
mod dedupe;
mod diff;
mod filter_kinds;
mod filter_lists;
mod filter_match;
mod filter_on_disk;
mod filter_values;
mod filters;
mod input_faults;
#[cfg(target_os = "linux")]
mod memory;
mod monitor;
#[cfg(unix)]
mod monitor_example;
#[cfg(unix)]
mod monitor_live;
#[cfg(unix)]
mod monitor_refusals;
mod outputs;
mod questions;
mod sample;
mod scan;
mod shares;
#[cfg(unix)]
mod streams;
mod summaries;
mod support;
#[cfg(unix)]
mod terminal;
mod window;
