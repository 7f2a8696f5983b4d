//! How a question is run, whatever it asks.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};

use tamis::Hashing;

use crate::Every;

/// The resources of a run.
#[derive(Clone, Debug)]
pub struct Settings {
    /// The bytes that all summaries may take together.
    pub memory: usize,
    /// How many threads read and count.
    pub threads: usize,
    /// Never read the input a second time.
    pub one_pass: bool,
    /// `None` is the hashing of the saved summaries among the input, or else the default.
    pub hashing: Option<Hashing>,
    /// Put a small, mergeable summary in the answer.
    pub save: bool,
    /// Lets another thread watch and stop the run.
    pub control: Arc<Control>,
}

impl Default for Settings {
    /// 64 MiB, and a thread for each core up to eight, which keeps their buffers within 32 MiB.
    fn default() -> Self {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(8));
        Self {
            memory: 64 << 20,
            threads,
            one_pass: false,
            hashing: None,
            save: false,
            control: Arc::default(),
        }
    }
}

/// Asks for one answer per group, per period, or both.
#[derive(Clone, Debug, Default)]
pub struct Grouping {
    /// The field whose values are the groups.
    pub by: Option<String>,
    /// The length of a period.
    pub every: Option<Every>,
    /// The field that holds the time, if not the format's own.
    pub time: Option<String>,
    /// One answer for the last so many periods, up to that of the latest record.
    pub window: Option<u32>,
}

/// How far a run has come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Progress {
    /// The pass under way, from 1. Zero before the first.
    pub pass: u32,
    /// The bytes that it has read.
    pub bytes: u64,
    /// The bytes that it will read, unless the input is a stream.
    pub total: Option<u64>,
}

/// A handle on a run, for another thread.
#[derive(Debug, Default)]
pub struct Control {
    pass: AtomicU32,
    bytes: AtomicU64,
    /// Zero if it is not known.
    total: AtomicU64,
    stopped: AtomicBool,
}

impl Control {
    /// How far the run has come.
    pub fn progress(&self) -> Progress {
        let total = Some(self.total.load(Relaxed)).filter(|&total| total > 0);
        Progress { pass: self.pass.load(Relaxed), bytes: self.bytes.load(Relaxed), total }
    }

    /// Ends the reading soon. The answer is then about the records read so far.
    pub fn stop(&self) {
        self.stopped.store(true, Relaxed);
    }

    /// Whether [`stop`](Self::stop) has been called.
    pub fn is_stopped(&self) -> bool {
        self.stopped.load(Relaxed)
    }

    pub(crate) fn begin_pass(&self, total: Option<u64>) {
        self.advance(0);
        self.total.store(total.unwrap_or(0), Relaxed);
        self.pass.fetch_add(1, Relaxed);
    }

    pub(crate) fn advance(&self, bytes: u64) {
        self.bytes.store(bytes, Relaxed);
    }
}
