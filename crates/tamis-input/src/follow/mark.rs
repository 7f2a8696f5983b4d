//! How far a file has been read, and how to know it again under another name.

use std::fs::File;
use std::io;

use tamis::Hashing;
use tamis::format::{Decoder, Encoder, check, read_at};

/// The most bytes that a fingerprint covers.
pub(super) const PRINTED: usize = 4096;

/// The fingerprint of some bytes of a file's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Print {
    pub end: u64,
    pub len: usize,
    hash: u64,
}

impl Print {
    /// Of the first bytes of `text`, with which the file starts.
    pub fn of_start(text: &[u8]) -> Self {
        let len = text.len().min(PRINTED);
        Self::of_end(&text[..len], len as u64)
    }

    /// Of the last bytes of `text`, which ends at `end` in the file.
    pub fn of_end(text: &[u8], end: u64) -> Self {
        let len = text.len().min(PRINTED);
        Self { end, len, hash: Hashing::default().hash(&text[text.len() - len..]) }
    }

    /// Whether `text`, which starts where these bytes did, starts with them.
    pub fn starts(self, text: &[u8]) -> bool {
        self.len == 0 || text.get(..self.len).is_some_and(|text| Self::of_end(text, self.end) == self)
    }

    pub fn start(self) -> u64 {
        self.end - self.len as u64
    }

    /// Whether `file` has these bytes in their place.
    pub fn is_in(self, file: &File) -> io::Result<bool> {
        let bytes = &mut [0; PRINTED][..self.len];
        match read_at(file, bytes, self.start()) {
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
            read => read.map(|()| self.starts(bytes)),
        }
    }
}

/// One file of a log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Mark {
    pub identity: (u64, u64),
    /// The start through the first record, by which a copy that is shorter than `head` is known.
    pub opening: Print,
    pub head: Print,
    /// The last bytes that were read. The next record starts at their end.
    pub tail: Print,
    /// The lines before that.
    pub lines: u64,
    /// Whether the rest of a line that is too long comes first.
    pub is_skipping: bool,
    /// Whether it has been rotated and read to its end, so that nothing is lost when it goes.
    pub is_finished: bool,
}

impl Mark {
    pub fn offset(&self) -> u64 {
        self.tail.end
    }

    /// Whether `file` still holds what was read from it.
    pub fn is_in(&self, file: &File) -> io::Result<bool> {
        Ok(self.head.is_in(file)? && self.tail.is_in(file)?)
    }

    fn write(&self, to: &mut Encoder) {
        to.number(self.identity.0).number(self.identity.1);
        for print in [self.opening, self.head, self.tail] {
            to.number(print.end).size(print.len).word(print.hash);
        }
        to.number(self.lines).number(self.is_skipping).number(self.is_finished);
    }

    fn read(from: &mut Decoder) -> tamis::Result<Self> {
        let print = |from: &mut Decoder| {
            let print = Print { end: from.number()?, len: from.number()?, hash: from.word()? };
            let is_sound = print.len <= PRINTED && (print.len as u64..1 << 62).contains(&print.end);
            check(is_sound, "a fingerprint lies outside its file").map(|()| print)
        };
        Ok(Self {
            identity: (from.number()?, from.number()?),
            opening: print(from)?,
            head: print(from)?,
            tail: print(from)?,
            lines: from.number()?,
            is_skipping: from.flag()?,
            is_finished: from.flag()?,
        })
    }
}

/// Where a [`Follower`](crate::Follower) stands: the identity, fingerprints and offset of each file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub(super) logs: Vec<Vec<Mark>>,
}

impl Position {
    /// Appends it to a section.
    pub fn write(&self, to: &mut Encoder) {
        to.size(self.logs.len());
        for marks in &self.logs {
            to.size(marks.len());
            marks.iter().for_each(|mark| mark.write(to));
        }
    }

    /// Reads what [`Self::write`] wrote.
    pub fn read(from: &mut Decoder) -> tamis::Result<Self> {
        let logs = (0..from.count()?).map(|_| (0..from.count()?).map(|_| Mark::read(from)).collect());
        Ok(Self { logs: logs.collect::<tamis::Result<_>>()? })
    }
}
