//! Builds a table shard by shard.

use super::layout::{Layout, Shard};
use super::shards::Split;
use super::solver::{Solution, Solver};
use super::table::{Table, table_bytes};
use crate::buffer::Buffer;
use crate::filter::fixed::{sort_distinct, unsolved};
use crate::key::mix;
use crate::{Error, Result};

/// How many seeds a shard may try. Each fails with a chance well below a half.
const ATTEMPTS: usize = 100;
const MAX_SHARD_CELLS: usize = u32::MAX as usize;

/// The table for `hashes`, and how many different ones they are.
pub(super) fn build<L: Layout>(hashes: &mut [u64], bits: u32) -> Result<(Table<L>, usize)> {
    let mut solver = Solver::default();
    // Repeats always stop the peeling, so a list that has none is never searched for them.
    if let Some(table) = attempt::<L>(&mut solver, hashes, bits, false)? {
        return Ok((table, hashes.len()));
    }
    let keys = sort_distinct(hashes);
    let table = attempt::<L>(&mut solver, &mut hashes[..keys], bits, true)?;
    Ok((table.ok_or_else(|| unsolved(L::KIND))?, keys))
}

/// Gives up at the first sign of repeats, unless the hashes are known to be `distinct`.
fn attempt<L: Layout>(
    solver: &mut Solver,
    hashes: &mut [u64],
    bits: u32,
    distinct: bool,
) -> Result<Option<Table<L>>> {
    let count = hashes.len().div_ceil(L::SHARD_KEYS);
    let split = Split::new(hashes, count);
    let keys = |index| split.shard(index).iter().map(|piece| piece.len()).sum::<usize>();
    if !distinct && (0..count).any(|index| keys(index) > 2 * L::SHARD_KEYS) {
        return Ok(None);
    }
    let planned = (0..count).map(|index| L::segments(keys(index))).map(|(len, segments)| len * segments);
    let mut table = Packer::new(planned.sum(), bits)?;
    let mut shards = Vec::with_capacity(count);
    'shards: for index in 0..count {
        let (pieces, keys) = (split.shard(index), keys(index));
        for attempt in 0..ATTEMPTS {
            // Every fourth failure adds room.
            let (segment, segments) = L::segments(keys + attempt / 4 * (keys / 64 + 1));
            if segment * segments > MAX_SHARD_CELLS {
                return Err(Error::Invalid("the hashes are too uneven for a static filter".into()));
            }
            // The choice of a shard spends a hash's high bits, and a wide tag its middle ones.
            let plain = attempt == 0 && count == 1 && bits <= 8;
            let seed = if plain { Shard::PLAIN } else { mix(attempt as u64 + 1) | 1 };
            let shard = Shard { seed, start: table.cells, segment, span: segment * (segments - 2) };
            if let Some(solution) = solver.solve::<L>(shard, &pieces, bits)? {
                match solution {
                    Solution::Bytes(values) => table.append(values)?,
                    Solution::Words(values) => table.append(values)?,
                }
                shards.push(shard);
                continue 'shards;
            }
            if attempt == 0 && !distinct && has_repeats(&pieces) {
                break;
            }
        }
        return Ok(None);
    }
    Table::new(shards, table.finish(), bits).map(Some)
}

fn has_repeats(pieces: &[&[u64]]) -> bool {
    let mut hashes = pieces.concat();
    sort_distinct(&mut hashes) < hashes.len()
}

/// Writes cells one after another, with no gaps.
struct Packer {
    bytes: Buffer<u8>,
    cells: usize,
    bits: u32,
}

impl Packer {
    fn new(planned: usize, bits: u32) -> Result<Self> {
        Ok(Self { bytes: Buffer::try_zeroed(table_bytes(planned, bits))?, cells: 0, bits })
    }

    fn append(&mut self, values: &[impl Copy + Into<u64>]) -> Result<()> {
        let needed = table_bytes(self.cells + values.len(), self.bits);
        if needed > self.bytes.len() {
            let mut larger = Buffer::try_zeroed(needed)?;
            larger[..self.bytes.len()].copy_from_slice(&self.bytes);
            self.bytes = larger;
        }
        let (bytes, start) = (&mut self.bytes[..], self.cells * self.bits as usize);
        if self.bits == 8 {
            bytes[self.cells..].iter_mut().zip(values).for_each(|(byte, &value)| *byte = value.into() as u8);
        } else {
            let (mut at, mut held, mut word) = (start / 8, start as u32 % 8, u64::from(bytes[start / 8]));
            for &value in values {
                word |= (value.into() & u64::MAX >> (64 - self.bits)) << held;
                bytes[at..at + 8].copy_from_slice(&word.to_le_bytes());
                held += self.bits;
                (at, word, held) = (at + held as usize / 8, word >> (held & !7), held % 8);
            }
        }
        self.cells += values.len();
        Ok(())
    }

    fn finish(mut self) -> Buffer<u8> {
        self.bytes.split_front(table_bytes(self.cells, self.bits))
    }
}
