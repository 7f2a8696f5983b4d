//! The cells of a table: sums of keys, word by word and modulo 2^64.
//!
//! Sums, unlike XOR, do not let a key that was added twice vanish. A cell is as long as the longest key
//! that joined it, so one long key widens only its own few cells.

use crate::Result;
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};

const HEADS: Tag = *b"head";
const TAILS: Tag = *b"tail";
/// The bytes of a key that a head holds.
const SHORT: usize = 16;

/// The sums of `1 + 2^32 x length`, of the hashes, and of the first two words of the keys.
type Head = [u64; 4];

/// A key that is about to be added to some cells, or taken from them.
pub(super) struct Term<'a> {
    head: Head,
    tail: &'a [u8],
    /// 1, or -1 modulo 2^64.
    sign: u64,
}

impl<'a> Term<'a> {
    #[inline(always)]
    pub fn new(key: &'a [u8], hash: u64, sign: i64) -> Self {
        let (front, tail) = key.split_at(key.len().min(SHORT));
        let (first, second) = front.split_at(front.len().min(8));
        let head = [1 + ((key.len() as u64) << 32), hash, padded(first), padded(second)];
        Self { head: head.map(|word| word.wrapping_mul(sign as u64)), tail, sign: sign as u64 }
    }
}

/// Up to eight bytes, with zeros after them.
#[inline(always)]
fn padded(bytes: &[u8]) -> u64 {
    match (bytes.first_chunk(), bytes.last_chunk()) {
        (Some(&low), Some(&high)) => {
            u64::from(u32::from_le_bytes(low))
                | u64::from(u32::from_le_bytes(high)) << (8 * (bytes.len() - 4))
        }
        _ => bytes.iter().rev().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

#[inline(always)]
fn add_words(sums: &mut [u64], words: impl IntoIterator<Item = u64>, sign: u64) {
    for (sum, word) in sums.iter_mut().zip(words) {
        *sum = sum.wrapping_add(word.wrapping_mul(sign));
    }
}

#[derive(Clone, Debug)]
pub(super) struct Cells {
    heads: Buffer<Head>,
    /// The words past the head, for the cells up to the last that has any.
    tails: Vec<Vec<u64>>,
}

impl Cells {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self { heads: Buffer::try_zeroed(len)?, tails: Vec::new() })
    }

    pub fn len(&self) -> usize {
        self.heads.len()
    }

    pub fn memory(&self) -> usize {
        let tails = self.tails.iter().map(|tail| size_of_val(tail) + 8 * tail.capacity());
        size_of_val(&*self.heads) + tails.sum::<usize>()
    }

    #[inline(always)]
    pub fn add(&mut self, cell: usize, term: &Term) {
        add_words(&mut self.heads[cell], term.head, 1);
        if !term.tail.is_empty() {
            let sums = self.tail_mut(cell, term.tail.len().div_ceil(8));
            let (whole, rest) = term.tail.as_chunks();
            add_words(sums, whole.iter().map(|&word| u64::from_le_bytes(word)), term.sign);
            add_words(&mut sums[whole.len()..], [padded(rest)], term.sign);
        }
    }

    /// The first `len` words of a cell's tail.
    #[inline]
    fn tail_mut(&mut self, cell: usize, len: usize) -> &mut [u64] {
        if self.tails.len() <= cell {
            self.tails.resize_with(cell + 1, Vec::new);
        }
        let tail = &mut self.tails[cell];
        if tail.len() < len {
            tail.resize(len, 0);
        }
        &mut tail[..len]
    }

    fn tail(&self, cell: usize) -> &[u64] {
        self.tails.get(cell).map_or(&[], |tail| tail)
    }

    /// Adds `sign` times the cells of `other` to those from `start` on, as far as both go.
    pub fn add_all(&mut self, start: usize, other: &Self, sign: i64) {
        for (from, to) in (0..other.len()).zip(start..self.len()) {
            add_words(&mut self.heads[to], other.heads[from], sign as u64);
            if let tail @ [_, ..] = other.tail(from) {
                add_words(self.tail_mut(to, tail.len()), tail.iter().copied(), sign as u64);
            }
        }
    }

    /// A copy that is cut to `len` cells, or filled up with empty ones.
    pub fn resized(&self, len: usize) -> Result<Self> {
        let mut cells = Self::new(len)?;
        cells.add_all(0, self, 1);
        Ok(cells)
    }

    /// The keys added to a cell less those taken from it, modulo 2^32.
    pub fn balance(&self, cell: usize) -> i32 {
        self.heads[cell][0] as i32
    }

    pub fn is_empty(&self, cell: usize) -> bool {
        self.heads[cell].iter().chain(self.tail(cell)).all(|&word| word == 0)
    }

    /// The bytes, the hash and the sign of what may be the cell's only key.
    pub fn lone_key(&self, cell: usize) -> Option<(Vec<u8>, u64, i64)> {
        let sign = Some(i64::from(self.balance(cell))).filter(|sign| matches!(sign, 1 | -1))?;
        let [lengths, hash, front @ ..] = self.heads[cell].map(|word| word.wrapping_mul(sign as u64));
        let len = Some((lengths >> 32) as usize).filter(|&len| len <= SHORT + 8 * self.tail(cell).len())?;
        let tail = self.tail(cell).iter().map(|word| word.wrapping_mul(sign as u64));
        Some((front.into_iter().chain(tail).flat_map(u64::to_le_bytes).take(len).collect(), hash, sign))
    }

    pub fn write<'a>(&'a self, file: &mut Writer<'a>) {
        file.section(HEADS, bytemuck::cast_slice::<_, u8>(&self.heads));
        let mut to = Encoder::default();
        to.size(self.tails.len());
        for tail in &self.tails {
            to.bytes(bytemuck::cast_slice(tail));
        }
        file.section(TAILS, to.finish());
    }

    pub fn read(file: &mut Reader) -> Result<Self> {
        let heads: Buffer<Head> = file.take(HEADS)?;
        let tails = file.decode(TAILS, |from| {
            let len = from.count()?;
            check(len <= heads.len(), "it has more tails than cells")?;
            (0..len).map(|_| Ok(bytemuck::pod_collect_to_vec(from.bytes()?))).collect()
        })?;
        Ok(Self { heads, tails })
    }
}
