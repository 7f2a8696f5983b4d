//! The batch insert of both filters.

use fearless_simd::Simd;

use super::table::{Lanes, Table};
use crate::Result;
use crate::batch::{AHEAD, CHUNK};

/// One table with what a filter keeps beside it.
pub(super) trait Fill {
    fn table(&self) -> &Table;

    /// The quotient of `hash`, and the bits for its slot.
    fn place(&self, hash: u64) -> (usize, u64);

    fn add_one(&mut self, lanes: Lanes<impl Simd>, place: (usize, u64)) -> Result<()>;

    /// Adds each hash in order, up to the first that is refused.
    #[inline(always)]
    fn add_all(&mut self, lanes: Lanes<impl Simd>, hashes: &[u64]) -> Result<()> {
        let mut places = [(0, 0); CHUNK + AHEAD];
        for hashes in hashes.chunks(CHUNK) {
            for (place, &hash) in places.iter_mut().zip(hashes) {
                *place = self.place(hash);
            }
            for place in &places[..AHEAD.min(hashes.len())] {
                self.table().view(lanes).fetch_to_insert(place.0);
            }
            for index in 0..hashes.len().min(CHUNK) {
                self.table().view(lanes).fetch_to_insert(places[index + AHEAD].0);
                self.add_one(lanes, places[index])?;
            }
        }
        Ok(())
    }
}
