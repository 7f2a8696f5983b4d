//! The thread that syncs in the background.

use std::io;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread::{self, JoinHandle};

use crate::Durability;

/// The thread, if there is one, and the channel whose closing ends it.
pub(crate) struct Timer(Option<(mpsc::Sender<()>, JoinHandle<()>)>);

impl Timer {
    /// Calls `sync` as often as `durability` asks, until it is dropped.
    pub fn start(durability: Durability, sync: impl Fn() + Send + 'static) -> io::Result<Self> {
        let Durability::Every(pause) = durability else { return Ok(Self(None)) };
        let (stop, stopped) = mpsc::channel();
        let thread = thread::Builder::new().name("tamis-sync".into()).spawn(move || {
            while stopped.recv_timeout(pause) == Err(RecvTimeoutError::Timeout) {
                sync();
            }
        })?;
        Ok(Self(Some((stop, thread))))
    }
}

impl Drop for Timer {
    /// Waits for the thread to let go of the file, so that it is synced and unlocked now.
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
