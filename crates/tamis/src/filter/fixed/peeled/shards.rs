//! Sorts hashes into shards within their own memory.

use crate::batch;
use crate::bits::locate;

/// How many hashes move together.
const BLOCK: usize = 512;

/// Hashes by shard. Each shard has whole blocks, anywhere in `hashes`, and a last one that is partly filled.
pub(super) struct Split<'a> {
    hashes: &'a [u64],
    /// For each shard, where its pieces start and end.
    pieces: Vec<Vec<(usize, usize)>>,
}

impl<'a> Split<'a> {
    /// Reorders `hashes`, of which it loses none.
    pub fn new(hashes: &'a mut [u64], shards: usize) -> Self {
        if shards == 1 {
            return Self { pieces: vec![vec![(0, hashes.len())]], hashes };
        }
        // The odd line between the blocks keeps their ends out of each other's cache sets.
        const STRIDE: usize = BLOCK + 8;
        let mut pieces = vec![Vec::new(); shards];
        let (mut waiting, mut filled) = (vec![0; shards * STRIDE], vec![0; shards]);
        let mut written = 0;
        let mut emit = |hashes: &mut [u64], shard: usize, piece: &[u64]| {
            // No more are written than were read, so none is overwritten unread.
            hashes[written..][..piece.len()].copy_from_slice(piece);
            pieces[shard].push((written, written + piece.len()));
            written += piece.len();
        };
        let len = hashes.len();
        let shard = |hashes: &[u64], index: usize| locate(hashes[index], shards);
        batch::drive(
            hashes,
            len,
            shard,
            #[inline(always)]
            |hashes, index, shard| {
                let at = filled[shard];
                waiting[shard * STRIDE + at] = hashes[index];
                filled[shard] = (at + 1) % BLOCK;
                if at + 1 == BLOCK {
                    emit(hashes, shard, &waiting[shard * STRIDE..][..BLOCK]);
                }
            },
        );
        for (shard, &filled) in filled.iter().enumerate() {
            emit(hashes, shard, &waiting[shard * STRIDE..][..filled]);
        }
        Self { hashes, pieces }
    }

    /// The hashes of one shard.
    pub fn shard(&self, shard: usize) -> Vec<&'a [u64]> {
        self.pieces[shard].iter().map(|&(start, end)| &self.hashes[start..end]).collect()
    }
}
