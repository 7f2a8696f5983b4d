//! Pieces that the saved forms of ranking summaries share.

use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::{Hashing, Result};

/// Writes a key's bytes or, if they are not known, its hash.
pub(crate) fn write_name<'a>(to: &'a mut Encoder, hash: u64, key: Option<&[u8]>) -> &'a mut Encoder {
    match key {
        Some(key) => to.number(true).bytes(key),
        None => to.number(false).word(hash),
    }
}

pub(crate) fn read_name<'a>(from: &mut Decoder<'a>, hashing: &Hashing) -> Result<(u64, Option<&'a [u8]>)> {
    if from.flag()? {
        from.bytes().map(|key| (hashing.hash(key), Some(key)))
    } else {
        Ok((from.word()?, None))
    }
}

/// A sketch's gate is a fixed share of its budget, so a file cannot ask for much more than its own size.
pub(crate) fn check_budget(memory: usize, gate: usize) -> Result<()> {
    check(memory / 16 <= gate.max(256), "its budget does not match its gate")
}
