//! Standard output, which may be a terminal, a pipe that closes or a disk that fills.

use std::io::{self, BufWriter, IsTerminal, Write};

use bstr::ByteSlice;
use same_file::Handle;

use super::screen::Line;
use super::text::visible;

/// Passes bytes on as they are, except that a terminal gets them escaped.
pub struct Stdout {
    out: BufWriter<io::Stdout>,
    /// On a terminal, what was written since the last flush. Escaping needs whole characters.
    held: Option<Vec<u8>>,
    closed: bool,
}

impl Stdout {
    pub fn new() -> Self {
        let out = io::stdout();
        Self { held: out.is_terminal().then(Vec::new), out: BufWriter::new(out), closed: false }
    }

    pub fn is_terminal(&self) -> bool {
        self.held.is_some()
    }

    pub fn is_file(&self) -> bool {
        Handle::stdout().and_then(|out| out.as_file().metadata()).is_ok_and(|out| out.is_file())
    }

    /// If it is a file, waits until what has been flushed is on the disk.
    pub fn sync() -> io::Result<()> {
        let out = Handle::stdout()?;
        if out.as_file().metadata()?.is_file() { out.as_file().sync_data() } else { Ok(()) }
    }

    /// Whether the reader went away, as `head` does. That is no fault.
    pub fn is_closed(&self) -> bool {
        self.closed
    }

    /// Shows `lines`, in colour where the terminal and `NO_COLOR` allow it.
    pub fn show(&mut self, lines: &[Line]) -> io::Result<()> {
        let text: String = lines.iter().map(|line| format!("{line}\n")).collect();
        let mut out = anstream::stdout();
        self.explain(out.write_all(text.as_bytes()).and_then(|()| out.flush()))
    }

    fn explain<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| {
            self.closed |= error.kind() == io::ErrorKind::BrokenPipe;
            io::Error::new(error.kind(), format!("cannot write to standard output: {error}"))
        })
    }
}

impl Write for Stdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = match &mut self.held {
            Some(held) => held.write(bytes),
            None => self.out.write(bytes),
        };
        self.explain(written)
    }

    fn flush(&mut self) -> io::Result<()> {
        let held = self.held.as_mut().map(std::mem::take).unwrap_or_default();
        let shown = visible(&held.replace("\r\n", "\n"), &['\t', '\n']);
        let flushed = self.out.write_all(shown.as_bytes()).and_then(|()| self.out.flush());
        self.explain(flushed)
    }
}
