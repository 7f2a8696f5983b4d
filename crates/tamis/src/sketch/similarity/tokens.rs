//! Turns a text into the set that stands for it.

use std::fmt;

use crate::format::{Decoder, Encoder};
use crate::key::mix;
use crate::{Error, Hashing, Result};

/// Which bytes end a word. Dots, colons, dashes and slashes do not, so that an address, a time or a
/// path is one word.
const SEPARATES: [bool; 256] = {
    let (mut table, mut at) = ([false; 256], 0);
    let marks = b"\"',;()[]{}<>=&|?!";
    while at <= b' ' as usize {
        table[at] = true;
        table[marks[at % marks.len()] as usize] = true;
        at += 1;
    }
    table
};

/// What the tokens of a text are. A text too short to have any is one token as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tokenizer {
    /// Each run of this many words. Words end at blanks, control characters and any of
    /// `"',;()[]{}<>=&|?!`, and case counts. The default is single words, whose order is ignored.
    Words(u8),
    /// Each run of this many bytes, for text without blanks.
    Bytes(u8),
}

impl Default for Tokenizer {
    fn default() -> Self {
        Self::Words(1)
    }
}

impl fmt::Display for Tokenizer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Words(1) => f.write_str("words"),
            Self::Words(run) => write!(f, "runs of {run} words"),
            Self::Bytes(run) => write!(f, "runs of {run} bytes"),
        }
    }
}

impl Tokenizer {
    pub(super) fn check(self) -> Result<()> {
        match self {
            Self::Words(0) | Self::Bytes(0) => Err(Error::Invalid(format!("tokens cannot be {self}"))),
            _ => Ok(()),
        }
    }

    /// The hashes of the different tokens of `text`, in ascending order. There is at least one.
    pub(super) fn tokens(self, text: &[u8], hashing: &Hashing) -> Vec<u64> {
        let mut tokens = Vec::with_capacity(text.len() / 4 + 1);
        match self {
            Self::Bytes(run) => tokens.extend(text.windows(run.into()).map(|bytes| hashing.hash(bytes))),
            Self::Words(run) => {
                let words = text.split(|&byte| SEPARATES[usize::from(byte)]).filter(|word| !word.is_empty());
                tokens.extend(words.map(|word| hashing.hash(word)));
                if run > 1 {
                    let join = |words: &[u64]| words.iter().fold(0, |joined, word| mix(joined ^ word));
                    tokens = tokens.windows(run.into()).map(join).collect();
                }
            }
        }
        if tokens.is_empty() {
            tokens.push(hashing.hash(text));
        }
        tokens.sort_unstable();
        tokens.dedup();
        tokens
    }

    pub(super) fn write(self, to: &mut Encoder) {
        match self {
            Self::Words(run) => to.number(0u8).number(run),
            Self::Bytes(run) => to.number(1u8).number(run),
        };
    }

    pub(super) fn read(from: &mut Decoder) -> Result<Self> {
        match from.number::<u8>()? {
            0 => from.number().map(Self::Words),
            1 => from.number().map(Self::Bytes),
            other => Err(Error::Newer(format!("the file uses tokenizer {other}"))),
        }
    }
}
