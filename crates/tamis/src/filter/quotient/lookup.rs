//! The look-ups of both filters: a quick try in the key's home block, and a full search for the few
//! keys whose run leaves it.

use super::table::Home;
use crate::batch::{self, AHEAD, CHUNK};

/// What the home block says of a key.
#[derive(Clone, Copy)]
pub(super) struct Glance {
    pub found: bool,
    /// If set, `found` means nothing.
    pub unsure: bool,
}

impl Glance {
    /// `matches` are the slots of the home block that match the key.
    #[inline(always)]
    pub fn new(home: Home, matches: u64) -> Self {
        let found = matches & home.run != 0;
        Self { found, unsure: home.leaves & !found }
    }
}

/// A filter's tables, borrowed for one call.
pub(super) trait Lookup: Copy {
    /// Where a key belongs.
    type Place: Copy + Default;

    fn locate(self, hash: u64) -> Self::Place;

    /// Starts loading the block that lies `blocks` after the home block.
    fn fetch(self, place: Self::Place, blocks: usize);

    /// Looks in the home block, with no branch that depends on the key.
    fn glance(self, place: Self::Place) -> Glance;

    fn search(self, place: Self::Place) -> bool;

    #[inline(always)]
    fn find_all(self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        let (mut places, mut unsure) = ([Self::Place::default(); CHUNK + AHEAD], [0u16; CHUNK]);
        for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            // Three short loops, each with few enough values to keep them in registers.
            for (place, &hash) in places.iter_mut().zip(hashes) {
                *place = self.locate(hash);
            }
            for &place in &places[..AHEAD.min(hashes.len())] {
                self.fetch(place, 0);
            }
            let mut left = 0;
            for (index, found) in found.iter_mut().take(CHUNK).enumerate() {
                self.fetch(places[index + AHEAD], 0);
                let glance = self.glance(places[index]);
                *found = glance.found;
                unsure[left % CHUNK] = index as u16;
                left += usize::from(glance.unsure);
            }
            batch::drive(
                &mut (),
                left,
                #[inline(always)]
                |_, at| {
                    self.fetch(places[usize::from(unsure[at])], 1);
                    usize::from(unsure[at])
                },
                #[inline(always)]
                |_, _, index| found[index] = self.search(places[index]),
            );
        }
    }
}
