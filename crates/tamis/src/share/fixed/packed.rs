//! Cells of up to 64 bits with no gaps between them. Bits fill each byte from the low end.

use crate::error::check;
use crate::{Error, Result};

/// Zero bytes after the last cell, so that two words can be read anywhere.
const PADDING: usize = 16;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Packed {
    width: u32,
    bytes: Vec<u8>,
}

impl Packed {
    /// `len` cells of zero.
    pub fn new(len: usize, width: u32) -> Result<Self> {
        let size = (len as u128 * u128::from(width)).div_ceil(8) + PADDING as u128;
        let (mut bytes, room) = (Vec::new(), size.try_into().unwrap_or(usize::MAX));
        bytes.try_reserve_exact(room).map_err(|_| Error::OutOfMemory(size))?;
        bytes.resize(room, 0);
        Ok(Self { width, bytes })
    }

    /// Checks that `bytes` are `len` cells.
    pub fn over(len: usize, width: u32, bytes: &[u8]) -> Result<Self> {
        let size = (len as u128 * u128::from(width)).div_ceil(8);
        check(size == bytes.len() as u128, "the cells are not as many as their layout says")?;
        Ok(Self { width, bytes: [bytes, &[0; PADDING]].concat() })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.bytes.len() - PADDING]
    }

    #[inline]
    pub fn get(&self, at: usize) -> u64 {
        let bit = at * self.width as usize;
        (self.window(bit / 8) >> (bit % 8)) as u64 & u64::MAX >> (64 - self.width)
    }

    #[inline]
    pub fn set(&mut self, at: usize, cell: u64) {
        let bit = at * self.width as usize;
        let changed = self.window(bit / 8) ^ u128::from(self.get(at) ^ cell) << (bit % 8);
        self.bytes[bit / 8..][..PADDING].copy_from_slice(&changed.to_le_bytes());
    }

    #[inline]
    fn window(&self, byte: usize) -> u128 {
        u128::from_le_bytes(*self.bytes[byte..].first_chunk().expect("the cells are padded"))
    }
}
