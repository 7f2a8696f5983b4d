//! What can go wrong, in words that name the cause.

use std::io;
use std::path::{Path, PathBuf};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a call failed. A call that fails leaves summaries and files as they were.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A parameter or a value is out of range.
    #[error("{0}")]
    Invalid(String),
    /// A filter has no room for another key.
    #[error("{0}")]
    Full(String),
    /// This key is in both the yes list and the no list of a filter.
    #[error("the key `{}` is in both lists", String::from_utf8_lossy(.0))]
    InBoth(Box<[u8]>),
    /// Two summaries cannot be merged, or a summary is not of the kind asked for.
    #[error("{0}")]
    Mismatch(String),
    /// The system refused to provide memory.
    #[error("cannot allocate {0} bytes of memory")]
    OutOfMemory(u128),
    /// The bytes are not a saved summary.
    #[error("not a Tamis file")]
    Foreign,
    /// A saved summary was cut short or altered.
    #[error("the file is damaged: {0}")]
    Damaged(String),
    /// A saved summary needs a later release.
    #[error("{0}; it needs a later release of Tamis")]
    Newer(String),
    /// A saved summary was built with a secret, and none was given.
    #[error("it was built with a secret, and opens only with the same one")]
    SecretNeeded,
    /// A saved summary was built with another secret than the one given.
    #[error("it was built with a different secret")]
    WrongSecret,
    /// The system refused a read or a write.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// Any of the other errors, with the file that it concerns.
    #[error("{}: {cause}", path.display())]
    File {
        /// The file.
        path: PathBuf,
        /// What went wrong there.
        cause: Box<Error>,
    },
}

impl Error {
    /// This error, told of the file at `path`.
    pub fn in_file(self, path: &Path) -> Self {
        Self::File { path: path.into(), cause: Box::new(self) }
    }

    /// Fails, naming the difference, unless two summaries agree on the setting `what`.
    pub(crate) fn unless_same<T: PartialEq + std::fmt::Display>(
        what: &str,
        ours: T,
        theirs: T,
    ) -> Result<()> {
        if ours == theirs {
            return Ok(());
        }
        Err(Self::Mismatch(format!("their {what} differ ({ours} and {theirs})")))
    }

    /// What a constructor's refusal amounts to when the parameters came from a file.
    pub(crate) fn into_damage(self) -> Self {
        Self::Damaged(self.to_string())
    }

    /// This error without the name of its file.
    pub fn cause(&self) -> &Self {
        match self {
            Self::File { cause, .. } => cause.cause(),
            other => other,
        }
    }
}

/// Fails with [`Error::Damaged`] unless `sound` holds.
pub fn check(sound: bool, fault: &str) -> Result<()> {
    if sound { Ok(()) } else { Err(Error::Damaged(fault.into())) }
}

/// Fails unless `fpr` is a false-positive rate.
pub(crate) fn check_rate(fpr: f64) -> Result<()> {
    if fpr > 0.0 && fpr < 1.0 {
        return Ok(());
    }
    Err(Error::Invalid(format!("the false-positive rate must be between 0 and 1, not {fpr}")))
}
