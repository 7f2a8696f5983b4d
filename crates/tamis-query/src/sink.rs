//! Writes records as they were read, under their header and in their encoding.

use std::io::{self, Write};

use tamis_input::TextEncoding;

/// Appends `record`, with a line end if it lacks one.
pub(crate) fn push_record(text: &mut Vec<u8>, record: &[u8]) {
    text.extend_from_slice(record);
    if !matches!(record.last(), Some(b'\n' | b'\r')) {
        text.push(b'\n');
    }
}

/// Where records go, and what it has been told about them.
pub(crate) struct Sink<W> {
    out: W,
    /// The latest header written, without its line end.
    header: Option<Vec<u8>>,
    /// That of the latest bytes written.
    encoding: Option<TextEncoding>,
}

impl<W: Write> Sink<W> {
    pub fn new(out: W) -> Self {
        Self { out, header: None, encoding: None }
    }

    /// Writes encoded `records`, after their header if it is the first or differs from the one before.
    /// Flushes too, so that the matches of a slow stream show as they come.
    pub fn send(&mut self, header: Option<&[u8]>, records: &[u8], encoding: TextEncoding) -> io::Result<()> {
        let is_due = |header: &&[u8]| match &self.header {
            Some(written) => !records.is_empty() && written != header.trim_ascii_end(),
            None => true,
        };
        let mut heading = Vec::new();
        if let Some(header) = header.filter(is_due) {
            push_record(&mut heading, header);
            self.header = Some(header.trim_ascii_end().into());
        } else if records.is_empty() {
            return Ok(());
        }
        if self.encoding.replace(encoding) != Some(encoding) {
            self.out.write_all(&encoding.mark())?;
        }
        self.out.write_all(&encoding.encode(&heading))?;
        self.out.write_all(records)?;
        self.out.flush()
    }
}
