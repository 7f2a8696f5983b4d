//! Reads a pipe on a thread of its own, so that a reader can stop waiting for it.

use std::io::{self, Read};
use std::sync::mpsc::{Receiver, RecvTimeoutError, sync_channel};
use std::time::Duration;

/// What a pipe holds on Linux, and so the most that one read gives.
const PIECE: usize = 64 << 10;
const PIECES_AHEAD: usize = 8;

/// The receiving end. The thread ends at the first read that returns after this is dropped.
pub(crate) struct Pipe(Receiver<io::Result<Vec<u8>>>);

/// What a wait for more bytes came to.
pub(crate) enum Arrival {
    Bytes(Vec<u8>),
    Nothing,
    End,
}

impl Pipe {
    /// Calls `open` on the new thread, since even telling what a stream holds can block.
    pub fn spawn(
        open: impl FnOnce() -> io::Result<Box<dyn Read + Send>> + Send + 'static,
    ) -> io::Result<Self> {
        let (sender, receiver) = sync_channel(PIECES_AHEAD);
        std::thread::Builder::new().name("tamis-pipe".into()).spawn(move || {
            let copied = open().and_then(|mut stream| {
                let mut piece = vec![0; PIECE];
                loop {
                    let len = read_some(&mut stream, &mut piece)?;
                    if len == 0 || sender.send(Ok(piece[..len].to_vec())).is_err() {
                        return Ok(());
                    }
                }
            });
            if let Err(cause) = copied {
                // If the receiver is gone, nobody is left to tell.
                let _ = sender.send(Err(cause));
            }
        })?;
        Ok(Self(receiver))
    }

    pub fn wait(&self, patience: Duration) -> io::Result<Arrival> {
        match self.0.recv_timeout(patience) {
            Ok(piece) => piece.map(Arrival::Bytes),
            Err(RecvTimeoutError::Timeout) => Ok(Arrival::Nothing),
            Err(RecvTimeoutError::Disconnected) => Ok(Arrival::End),
        }
    }
}

/// One read, repeated if a signal interrupts it.
pub(crate) fn read_some(stream: &mut impl Read, buffer: &mut [u8]) -> io::Result<usize> {
    loop {
        match stream.read(buffer) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}
