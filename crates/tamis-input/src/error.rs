//! What can go wrong while reading.

use std::io;
use std::sync::Arc;

use bstr::ByteSlice;

/// The result of reading input.
pub type Result<T> = std::result::Result<T, Error>;

/// Why input could not be read. Each message is complete, and names the flag that helps.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A file was replaced, rewritten or cut short after it was opened.
    #[error("{name} changed while it was being read")]
    Changed {
        /// The file.
        name: String,
    },
    /// The system or a decompressor refused.
    #[error("cannot read {name}: {cause}")]
    Io {
        /// The file.
        name: String,
        /// What it said.
        cause: Arc<io::Error>,
    },
    /// An option makes no sense.
    #[error("{0}")]
    Usage(String),
    /// A file as a whole does not fit the request.
    #[error("{name}: {cause}")]
    File {
        /// The file.
        name: String,
        /// What is wrong.
        cause: String,
    },
    /// A record stops the run.
    #[error("{name}:{line}: {cause}")]
    Record {
        /// The file.
        name: String,
        /// Where the record starts, from 1.
        line: u64,
        /// What is wrong.
        cause: String,
    },
    /// A field that was asked for does not exist.
    #[error("{name} has no field {field:?}; {known}")]
    UnknownField {
        /// The file.
        name: String,
        /// The field, as it was asked for.
        field: String,
        /// A sentence that lists the fields there are.
        known: String,
    },
    /// Most records could not be parsed.
    #[error("{skipped} of {total} records could not be read as {format}\n{}", examples.join("\n"))]
    MostlySkipped {
        /// How many failed.
        skipped: u64,
        /// How many were tried.
        total: u64,
        /// What they were read as.
        format: crate::Format,
        /// The first few, as `file:line: cause`.
        examples: Vec<String>,
    },
    /// Most records are of their format, but a field does not hold the number or time that was asked for.
    #[error("{bad} of {total} records have a field that is not the number or time asked for\n{}", examples.join("\n"))]
    MostlyBadValues {
        /// How many have such a field.
        bad: u64,
        /// How many were tried.
        total: u64,
        /// The first few, as `file:line: cause`.
        examples: Vec<String>,
    },
}

impl Error {
    pub(crate) fn io(name: &str, cause: io::Error) -> Self {
        Self::Io { name: name.into(), cause: Arc::new(cause) }
    }

    pub(crate) fn file(name: &str, cause: impl Into<String>) -> Self {
        Self::File { name: name.into(), cause: cause.into() }
    }
}

/// The start of `text` in quotes, safe to print on a terminal.
pub(crate) fn quote(text: &[u8]) -> String {
    const SHOWN: usize = 60;
    let more = if text.len() > SHOWN { "..." } else { "" };
    format!("{:?}{more}", text[..text.len().min(SHOWN)].as_bstr())
}
