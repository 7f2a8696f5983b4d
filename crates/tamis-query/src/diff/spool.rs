//! Runs of keys, in memory while they fit and in a temporary file beyond.

use std::borrow::Cow;
use std::fs::File;
use std::io::{self, Write};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

use tamis::format::{Decoder, read_at};

use crate::{Error, Result};

/// The bytes of keys that are put away at a time.
pub(super) const PIECE: usize = 16 << 10;

/// Some keys, each behind its length.
pub(super) enum Piece {
    Held(Box<[u8]>),
    Written { offset: u64, len: usize },
}

pub(super) struct Spool {
    /// The bytes that it may still hold in memory.
    room: AtomicUsize,
    file: OnceLock<File>,
    /// The length of the file.
    end: Mutex<u64>,
}

/// Appends `key` to the bytes of a piece.
#[inline(always)]
pub(super) fn push_key(piece: &mut Vec<u8>, key: &[u8]) {
    let mut len = key.len();
    while len >= 0x80 {
        piece.push(len as u8 | 0x80);
        len >>= 7;
    }
    piece.push(len as u8);
    piece.extend_from_slice(key);
}

/// The keys in the bytes of a piece.
#[inline(always)]
pub(super) fn keys_in(piece: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = piece;
    std::iter::from_fn(move || {
        let (len, start) = match *rest.first()? {
            len @ ..0x80 => (usize::from(len), 1),
            _ => (Decoder::new(rest).number().ok()?, 1 + rest.iter().position(|&byte| byte < 0x80)?),
        };
        Some(&rest.split_off(..start + len)?[start..])
    })
}

impl Spool {
    pub fn new(memory: usize) -> Self {
        Self { room: memory.into(), file: OnceLock::new(), end: Mutex::new(0) }
    }

    /// Puts the contents of `bytes` away, and empties it.
    pub fn put(&self, bytes: &mut Vec<u8>) -> Result<Piece> {
        let len = bytes.len();
        let piece = match self.room.fetch_update(Relaxed, Relaxed, |room| room.checked_sub(len)) {
            Ok(_) => Piece::Held(bytes[..].into()),
            Err(_) => Piece::Written { offset: self.write(bytes).map_err(failure)?, len },
        };
        bytes.clear();
        bytes.shrink_to(PIECE);
        Ok(piece)
    }

    fn write(&self, bytes: &[u8]) -> io::Result<u64> {
        let mut end = self.end.lock().expect("another thread panicked");
        let mut file = match self.file.get() {
            Some(file) => file,
            None => tempfile::Builder::new()
                .append(true)
                .tempfile()
                .map(|file| self.file.get_or_init(|| file.into_file()))?,
        };
        file.write_all(bytes)?;
        *end += bytes.len() as u64;
        Ok(*end - bytes.len() as u64)
    }

    pub fn get<'a>(&self, piece: &'a Piece) -> Result<Cow<'a, [u8]>> {
        match *piece {
            Piece::Held(ref bytes) => Ok(bytes[..].into()),
            Piece::Written { offset, len } => {
                let mut bytes = vec![0; len];
                read_at(self.file.get().expect("a piece was written"), &mut bytes, offset)
                    .map_err(failure)?;
                Ok(bytes.into())
            }
        }
    }
}

fn failure(cause: io::Error) -> Error {
    let folder = std::env::temp_dir();
    let cause = format!("cannot keep keys in {}: {cause}", folder.display());
    Error::Memory(format!("{cause}\nSet TMPDIR to a folder with room for them, or hold them in memory."))
}

impl Piece {
    pub fn len(&self) -> usize {
        match self {
            Self::Held(bytes) => bytes.len(),
            Self::Written { len, .. } => *len,
        }
    }
}
