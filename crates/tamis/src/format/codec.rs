//! Numbers and byte strings of varying length, for sections that are not read in place.

use crate::error::check;
use crate::{Error, Result};

/// Builds the bytes of a section.
#[derive(Debug, Default)]
pub struct Encoder(Vec<u8>);

impl Encoder {
    /// Appends a number in as few bytes as it needs (LEB128).
    pub fn number(&mut self, number: impl Into<u128>) -> &mut Self {
        let mut rest = number.into();
        while rest >= 0x80 {
            self.0.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.0.push(rest as u8);
        self
    }

    /// Appends a number that may be negative (zigzag, then LEB128).
    pub fn signed(&mut self, number: impl Into<i128>) -> &mut Self {
        let number = number.into();
        self.number((number << 1 ^ number >> 127) as u128)
    }

    /// Appends a length or a count.
    pub fn size(&mut self, size: usize) -> &mut Self {
        self.number(size as u64)
    }

    /// Appends eight bytes: a hash, a bitmap, or the bits of a float.
    pub fn word(&mut self, word: u64) -> &mut Self {
        self.0.extend_from_slice(&word.to_le_bytes());
        self
    }

    /// Appends `bytes` behind their length.
    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        self.size(bytes.len()).0.extend_from_slice(bytes);
        self
    }

    /// The section.
    pub fn finish(self) -> Vec<u8> {
        self.0
    }
}

/// Reads what an [`Encoder`] wrote. Whatever the bytes are, it returns a value or an error.
#[derive(Debug)]
pub struct Decoder<'a>(&'a [u8]);

impl<'a> Decoder<'a> {
    /// Starts at the beginning of `section`.
    pub fn new(section: &'a [u8]) -> Self {
        Self(section)
    }

    /// The next number, which must fit `T`.
    pub fn number<T: TryFrom<u128>>(&mut self) -> Result<T> {
        let mut number = 0;
        for shift in (0..128).step_by(7) {
            let byte = self.take(1)?[0];
            number |= u128::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return T::try_from(number).map_err(|_| out_of_range());
            }
        }
        Err(out_of_range())
    }

    /// The next number that may be negative, which must fit `T`.
    pub fn signed<T: TryFrom<i128>>(&mut self) -> Result<T> {
        let zigzag: u128 = self.number()?;
        T::try_from((zigzag >> 1) as i128 ^ -((zigzag & 1) as i128)).map_err(|_| out_of_range())
    }

    /// The next flag, written as the number 0 or 1.
    pub fn flag(&mut self) -> Result<bool> {
        Ok(self.number::<u8>()? != 0)
    }

    /// The number of items that follow. It is at most the bytes left, so it is safe to allocate by.
    pub fn count(&mut self) -> Result<usize> {
        let count = self.number()?;
        check(count <= self.0.len(), "a count is larger than its section")?;
        Ok(count)
    }

    /// The next eight bytes.
    pub fn word(&mut self) -> Result<u64> {
        Ok(bytemuck::pod_read_unaligned(self.take(8)?))
    }

    /// The next byte string.
    pub fn bytes(&mut self) -> Result<&'a [u8]> {
        let len = self.number()?;
        self.take(len)
    }

    /// The next byte string, which must be UTF-8.
    pub fn text(&mut self) -> Result<&'a str> {
        str::from_utf8(self.bytes()?).map_err(|_| Error::Damaged("a name is not UTF-8".into()))
    }

    /// All that has not been read.
    pub fn rest(&mut self) -> &'a [u8] {
        std::mem::take(&mut self.0)
    }

    /// Fails unless the whole section has been read.
    pub fn finish(self) -> Result<()> {
        check(self.0.is_empty(), "a section is longer than its contents")
    }

    fn take(&mut self, len: usize) -> Result<&'a [u8]> {
        self.0.split_off(..len).ok_or_else(|| Error::Damaged("a section ends too soon".into()))
    }
}

fn out_of_range() -> Error {
    Error::Damaged("a number is out of range".into())
}
