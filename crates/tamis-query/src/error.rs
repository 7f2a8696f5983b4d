//! Why a question could not be answered.

use std::path::PathBuf;

/// The result of running a question.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a question could not be answered. Each message is complete.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The input could not be read.
    #[error(transparent)]
    Input(#[from] tamis_input::Error),
    /// A summary refused, or a saved one could not be opened.
    #[error(transparent)]
    Summary(#[from] tamis::Error),
    /// The question makes no sense for this input.
    #[error("{0}")]
    Usage(String),
    /// A saved summary cannot stand in for data in this question.
    #[error("cannot use {} here: {cause}", path.display())]
    Saved {
        /// The file.
        path: PathBuf,
        /// What stands in the way.
        cause: String,
    },
    /// A list of ranges was to be compared as plain text.
    #[error(
        "{name} lists address ranges, such as {range}, and as plain text they match no address inside them\n\
         Build the filter with --match cidr."
    )]
    Ranges {
        /// The file.
        name: String,
        /// The first range.
        range: String,
    },
    /// The question needs a larger budget.
    #[error("{0}\nRaise the budget with --memory.")]
    Memory(String),
}
