//! How a slot's word stands for a key: an integer is the word, and bytes lie in a store beside the table.

use crate::format::{Decoder, Encoder};
use crate::{Error, Key, Result};

/// What a [`GatedTable`](super::GatedTable) takes as keys: `u64` or `[u8]`.
pub trait GatedKey: Stored {}
impl GatedKey for u64 {}
impl GatedKey for [u8] {}

/// The longest key in a store, whose length takes two bytes.
pub(super) const LONGEST: usize = u16::MAX as usize;

/// The bytes of keys, each after its length. Those of evicted keys stay until the end is reached.
#[derive(Clone, Debug)]
pub struct Store {
    bytes: Vec<u8>,
    pub(super) size: usize,
    /// What the keys in the table take.
    pub(super) live: usize,
}

impl Store {
    pub(super) fn new(size: usize) -> Result<Self> {
        if u32::try_from(size).is_err() {
            return Err(Error::Invalid("the keys of a gated table take at most 4 GiB".into()));
        }
        let mut bytes = Vec::new();
        bytes.try_reserve_exact(size).map_err(|_| Error::OutOfMemory(size as u128))?;
        Ok(Self { bytes, size, live: 0 })
    }

    /// The size at which keys of `len` bytes fill so many slots.
    pub(super) fn size_for(slots: usize, len: usize) -> usize {
        (slots * (len + 2) * 8).div_ceil(7)
    }

    /// An eighth stays free, so that packing is rare.
    pub(super) fn has_room(&self, taken: usize, freed: usize) -> bool {
        taken <= LONGEST + 2 && self.live - freed + taken <= self.size - self.size / 8
    }

    pub(super) fn is_at_end(&self, taken: usize) -> bool {
        self.bytes.len() + taken > self.size
    }

    /// Moves the keys of `words` to the front, and drops all others.
    #[cold]
    pub(super) fn pack(&mut self, mut words: Vec<&mut u64>) {
        words.sort_unstable_by_key(|word| **word as u32);
        let mut end = 0;
        for word in words {
            let (start, len) = (*word as u32 as usize, <[u8]>::behind(word, self).cost());
            self.bytes.copy_within(start..start + len, end);
            *word -= (start - end) as u64;
            end += len;
        }
        self.bytes.truncate(end);
    }
}

pub trait Stored: Key + ToOwned<Owned: Ord> + Send + Sync + 'static {
    const KIND: &'static str;

    /// The bytes that it takes in a store.
    fn cost(&self) -> usize;
    /// Whether `word` can be this key's.
    fn resembles(&self, hash: u64, word: u64) -> bool;
    /// Whether a word that resembles it is this key's.
    fn is(&self, word: &u64, store: &Store) -> bool;
    fn put(&self, hash: u64, store: &mut Store) -> u64;
    fn behind<'a>(word: &'a u64, store: &'a Store) -> &'a Self;
    fn write(&self, to: &mut Encoder);
    fn read(from: &mut Decoder) -> Result<Self::Owned>;
}

impl Stored for u64 {
    const KIND: &'static str = "gated-integers";

    #[inline(always)]
    fn cost(&self) -> usize {
        0
    }

    #[inline(always)]
    fn resembles(&self, _: u64, word: u64) -> bool {
        *self == word
    }

    #[inline(always)]
    fn is(&self, _: &u64, _: &Store) -> bool {
        true
    }

    fn put(&self, _: u64, _: &mut Store) -> u64 {
        *self
    }

    fn behind<'a>(word: &'a u64, _: &'a Store) -> &'a Self {
        word
    }

    fn write(&self, to: &mut Encoder) {
        to.word(*self);
    }

    fn read(from: &mut Decoder) -> Result<u64> {
        from.word()
    }
}

/// The word is the low half of the hash, above the key's place in the store.
impl Stored for [u8] {
    const KIND: &'static str = "gated-bytes";

    #[inline(always)]
    fn cost(&self) -> usize {
        self.len() + 2
    }

    #[inline(always)]
    fn resembles(&self, hash: u64, word: u64) -> bool {
        word >> 32 == hash & u64::from(u32::MAX)
    }

    #[inline(always)]
    fn is(&self, word: &u64, store: &Store) -> bool {
        Self::behind(word, store) == self
    }

    fn put(&self, hash: u64, store: &mut Store) -> u64 {
        let word = hash << 32 | store.bytes.len() as u64;
        store.bytes.extend((self.len() as u16).to_le_bytes());
        store.bytes.extend(self);
        store.live += self.cost();
        word
    }

    #[inline]
    fn behind<'a>(word: &'a u64, store: &'a Store) -> &'a Self {
        let entry = &store.bytes[*word as u32 as usize..];
        &entry[2..][..u16::from_le_bytes([entry[0], entry[1]]).into()]
    }

    fn write(&self, to: &mut Encoder) {
        to.bytes(self);
    }

    fn read(from: &mut Decoder) -> Result<Vec<u8>> {
        from.bytes().map(Vec::from)
    }
}
