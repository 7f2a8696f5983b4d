//! Which keys of a list the usual functions send to some chosen bits.
//!
//! The paper keeps this for every bit. A pass over the list finds it for the few that a repair can
//! touch, which needs a small part of the memory.

use fearless_simd::dispatch;

use super::tables::{Bits, Tables};
use crate::batch::Picked;
use crate::buffer::Buffer;
use crate::{Result, simd};

/// For some bits, the key of the yes list that alone needs each, by one function.
pub(super) struct Owners {
    chosen: Bits,
    /// For each 64 bits, how many were chosen before them.
    ranks: Buffer<usize>,
    /// For each chosen bit, its number of visits and the hash of the last.
    visits: Buffer<[u64; 2]>,
}

impl Owners {
    pub fn find<const FAST: bool>(
        tables: &Tables<FAST>,
        hashes: &[u64],
        bits: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let chosen = choose(tables, bits)?;
        let (mut ranks, mut count) = (Buffer::try_zeroed(chosen.0.len().div_ceil(8))?, 0);
        for (word, rank) in ranks.iter_mut().enumerate() {
            (*rank, count) = (count, count + chosen.word(word).count_ones() as usize);
        }
        let mut visits = Buffer::<[u64; 2]>::try_zeroed(count)?;
        let mut owners = Self { chosen, ranks, visits: Buffer::default() };
        each_visit(
            tables,
            hashes,
            &owners.chosen,
            #[inline(always)]
            |bit, key| {
                let visit = &mut visits[owners.rank(bit)];
                *visit = [visit[0] + 1, hashes[key]];
            },
        );
        owners.visits = visits;
        Ok(owners)
    }

    /// The hash of the owner of a chosen bit, if it has just one.
    #[inline(always)]
    pub fn of(&self, bit: usize) -> Option<u64> {
        let [count, hash] = self.visits[self.rank(bit)];
        (count == 1).then_some(hash)
    }

    #[inline(always)]
    fn rank(&self, bit: usize) -> usize {
        self.ranks[bit / 64] + (self.chosen.word(bit / 64) & ((1 << (bit % 64)) - 1)).count_ones() as usize
    }
}

/// For some bits, the keys of the no list that need each: a chain for each 64 bits.
#[derive(Default)]
pub(super) struct Watchers {
    /// A link is one more than an index into `visits`, or 0 at the end of a chain.
    heads: Vec<usize>,
    visits: Vec<Visit>,
}

struct Visit {
    bit: usize,
    key: usize,
    link: usize,
}

impl Watchers {
    pub fn find<const FAST: bool>(
        tables: &Tables<FAST>,
        hashes: &[u64],
        bits: impl Iterator<Item = usize>,
    ) -> Result<Self> {
        let (chosen, mut visits) = (choose(tables, bits)?, Vec::new());
        each_visit(
            tables,
            hashes,
            &chosen,
            #[inline(always)]
            |bit, key| visits.push(Visit { bit, key, link: 0 }),
        );
        let mut heads = vec![0; chosen.0.len().div_ceil(8)];
        for (link, visit) in (1..).zip(&mut visits) {
            visit.link = std::mem::replace(&mut heads[visit.bit / 64], link);
        }
        Ok(Self { heads, visits })
    }

    /// A key that has `bit` twice comes twice in a row.
    pub fn of(&self, bit: usize) -> impl Iterator<Item = usize> {
        let follow = |link: usize| self.visits.get(link.wrapping_sub(1));
        let chain = std::iter::successors(follow(self.heads[bit / 64]), move |visit| follow(visit.link));
        chain.filter(move |visit| visit.bit == bit).map(|visit| visit.key)
    }
}

fn choose<const FAST: bool>(tables: &Tables<FAST>, bits: impl Iterator<Item = usize>) -> Result<Bits> {
    let mut chosen = tables.bits.clear_like()?;
    bits.for_each(|bit| chosen.set(bit));
    Ok(chosen)
}

/// Calls `visit(bit, key)` for each usual function of each key that leads to a chosen bit, key by key.
fn each_visit<const FAST: bool>(
    tables: &Tables<FAST>,
    hashes: &[u64],
    chosen: &Bits,
    mut visit: impl FnMut(usize, usize),
) {
    let groups = (0..).step_by(Picked::MOST).zip(hashes.chunks(Picked::MOST));
    dispatch!(simd::level(), _ => for (start, hashes) in groups {
        let mut any = 0;
        for function in 1..tables.functions + 1 {
            any |= hashes.iter().rfold(0, |mask, &hash| 2 * mask + u64::from(chosen.has(hash, function)));
        }
        for key in Picked(any) {
            let found = tables.usual_places(hashes[key]).filter(|&bit| chosen.get(bit));
            found.for_each(|bit| visit(bit, start + key));
        }
    });
}
