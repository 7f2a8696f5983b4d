//! Builds shards: chooses their sizes, and how much of the false-positive rate new keys may spend.

use super::super::LOAD;
use super::super::table::{BLOCK, Builder};
use super::prefix::{Prefix, share};
use super::shard::{Grid, Shard};
use crate::{Error, Result};

/// The most quotients in a shard. It bounds the pause and the extra memory of one growth.
pub const MAX_QUOTIENTS: u64 = if cfg!(test) { 1 << 12 } else { 1 << 21 };

/// What a shard is built for.
#[derive(Clone, Copy)]
pub struct Plan {
    /// The least room for new keys.
    pub room: u64,
    /// Whether to fit the table closely. Otherwise its quotients number a power of two.
    pub snug: bool,
    /// The false-positive rate, within the region, that is left for all keys to come.
    pub spare: f64,
    /// The most of `spare` that the keys in this table's room may spend.
    pub portion: f64,
}

impl Plan {
    /// The portion for keys that were not foreseen. Fingerprints gain a bit for every five doublings.
    pub const LATER_PORTION: f64 = 1.0 / 8.0;

    /// Appends the shards that cover `region` and hold `prefixes`, which are in order and apart.
    pub fn build(self, region: Prefix, prefixes: &[Prefix], shards: &mut Vec<Shard>) -> Result<()> {
        let mut lengths = [0; 64];
        prefixes.iter().for_each(|prefix| lengths[prefix.len() as usize] += 1);
        if let Some((grid, room)) = self.fit(region, &lengths) {
            let longest = lengths.iter().rposition(|&count| count > 0).unwrap_or(0);
            shards.push(self.fill(grid, room, longest as u32, prefixes)?);
            return Ok(());
        }
        if region.len() == Shard::MAX_DEPTH {
            return Err(Error::Full("the filter is full: it has reached its greatest size".into()));
        }
        let [low, high] = region.halves();
        let (below, above) = prefixes.split_at(prefixes.partition_point(|prefix| prefix.0 < high.first()));
        let half = Self { room: self.room.div_ceil(2), ..self };
        half.build(low, below, shards)?;
        half.build(high, above, shards)
    }

    /// The least grid that is large enough, with its room, given how many prefixes have each length.
    fn fit(self, region: Prefix, lengths: &[u64; 64]) -> Option<(Grid, u64)> {
        let wanted = lengths.iter().sum::<u64>().saturating_add(self.room);
        let snug = ((wanted as f64 / LOAD) as u64 / BLOCK as u64 + 1).saturating_mul(BLOCK as u64);
        let powers = (Shard::MIN_QUOTIENTS.ilog2()..=MAX_QUOTIENTS.ilog2()).map(|bits| 1 << bits);
        let sizes = (self.snug && snug <= MAX_QUOTIENTS).then_some(snug).into_iter().chain(powers);
        sizes.map(|quotients| Grid::new(region, quotients)).find_map(|grid| {
            if grid.deciding > grid.implied
                && lengths[..grid.deciding as usize].iter().any(|&count| count > 0)
            {
                return None;
            }
            // A prefix with no bits left for a slot takes whole quotients, where no new key can go.
            let (void, other) = lengths.split_at(grid.implied as usize + 1);
            let taken: u64 = void.iter().rev().enumerate().map(|(short, count)| count << short).sum();
            let open = grid.quotients.saturating_sub(taken);
            let room = ((LOAD * open as f64) as u64).checked_sub(other.iter().sum())?;
            (room >= self.room.max(1) || open == 0).then_some((grid, room))
        })
    }

    fn fill(self, grid: Grid, room: u64, longest: u32, prefixes: &[Prefix]) -> Result<Shard> {
        let spent = |len: u32| room as f64 * share(len - grid.region.len());
        let len = (grid.deciding..=Prefix::MAX_LEN).find(|&len| spent(len) <= self.spare * self.portion);
        let len = len.ok_or_else(|| {
            Error::Full(
                "the filter is full: a 64-bit hash cannot keep its false-positive rate with more keys".into(),
            )
        })?;
        // Bare slots spend up to twice as much, which a portion of at most a half leaves room for.
        let bare = prefixes.is_empty() && len > grid.deciding;
        let width = len.max(longest) - grid.implied + u32::from(!bare);
        let marker = if bare { width } else { len.max(longest) - len };
        let mut table = Builder::new(grid.quotients, width)?;
        for &prefix in prefixes {
            if prefix.len() >= grid.implied {
                table.push(grid.quotient(prefix.first()), grid.slot(prefix.0, width))?;
            } else {
                for quotient in grid.quotient(prefix.first())..=grid.quotient(prefix.last()) {
                    table.push(quotient, 1 << (width - 1))?;
                }
            }
        }
        Ok(Shard::new(grid, table.finish()?, marker, room, self.spare - spent(len)))
    }
}
