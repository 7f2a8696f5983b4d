//! The least that a filter can do: hash the key, and touch a word in each cache line that it needs.

use tamis::buffer::Buffer;
use tamis::prelude::*;
use tamis::{Hashing, batch, simd};

use super::harness::Contender;

/// A table in which each key touches `LINES` cache lines at random.
pub struct BareLines<const LINES: usize>(Hashing, Buffer<[u64; 8]>);

impl<const LINES: usize> BareLines<LINES> {
    pub fn new(bytes: usize) -> Self {
        let mut lines = Buffer::zeroed(bytes / 64);
        lines.fill([1; 8]);
        Self(std::hint::black_box(Hashing::default()), lines)
    }
}

#[derive(Clone, Copy)]
struct Places<const LINES: usize>([usize; LINES]);

impl<const LINES: usize> Default for Places<LINES> {
    fn default() -> Self {
        Self([0; LINES])
    }
}

#[inline(always)]
fn fetch_lines<const LINES: usize>(lines: &[[u64; 8]], hash: u64) -> Places<LINES> {
    Places(std::array::from_fn(|line| {
        let at = ((u128::from(hash.rotate_left(21 * line as u32)) * lines.len() as u128) >> 64) as usize;
        simd::prefetch(lines.as_ptr().wrapping_add(at));
        at
    }))
}

impl<K: Key, const LINES: usize> Contender<K> for BareLines<LINES> {
    fn insert(&mut self, keys: &[K]) {
        let mut hashes = [0; 1024];
        for keys in keys.chunks(hashes.len()) {
            let hashes = self.0.hash_many(keys, &mut hashes);
            let fetch = |lines: &[_], index| fetch_lines::<LINES>(lines, hashes[index]);
            batch::drive(&mut *self.1, keys.len(), fetch, |lines, _, Places(at)| {
                lines[at[0]][0] += at[1..].iter().fold(1, |sum, &at| sum | lines[at][0]);
            });
        }
    }

    fn query(&self, keys: &[K], found: &mut [bool]) {
        let mut hashes = [0; 1024];
        for (keys, found) in keys.chunks(hashes.len()).zip(found.chunks_mut(hashes.len())) {
            let hashes = self.0.hash_many(keys, &mut hashes);
            let fetch = |lines: &&[_], index| fetch_lines::<LINES>(lines, hashes[index]);
            batch::drive(&mut &*self.1, keys.len(), fetch, |lines, index, Places(at)| {
                found[index] = at.iter().fold(0, |sum, &at| sum | lines[at][0]) != 0
            });
        }
    }

    fn bytes(&self) -> Option<usize> {
        None
    }
}
