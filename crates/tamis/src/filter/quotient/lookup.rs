//! The look-ups of both filters: a quick try in the key's home block, and a full search for the few
//! keys whose run leaves it.

use fearless_simd::Simd;

use crate::batch::{self, CHUNK};

/// What the home block says of a key.
#[derive(Clone, Copy)]
pub(super) struct Glance {
    pub found: bool,
    /// If set, `found` means nothing.
    pub unsure: bool,
}

pub(super) trait Lookup {
    /// Where a key belongs.
    type Place: Copy + Default;

    fn locate(&self, hash: u64) -> Self::Place;

    /// Starts loading the block that lies `blocks` after the home block.
    fn fetch(&self, place: Self::Place, blocks: usize);

    /// Looks in the home block, with no branch that depends on the key.
    fn glance(&self, simd: impl Simd, place: Self::Place) -> Glance;

    fn search(&self, simd: impl Simd, place: Self::Place) -> bool;

    #[inline(always)]
    fn find(&self, simd: impl Simd, hash: u64) -> bool {
        let place = self.locate(hash);
        let glance = self.glance(simd, place);
        if glance.unsure { self.search(simd, place) } else { glance.found }
    }

    #[inline(always)]
    fn find_all(&self, simd: impl Simd, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        let mut unsure = [0u16; CHUNK];
        for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            let mut left = 0;
            batch::drive(
                &mut (),
                hashes.len(),
                #[inline(always)]
                |_, index| {
                    let place = self.locate(hashes[index]);
                    self.fetch(place, 0);
                    place
                },
                #[inline(always)]
                |_, index, place| {
                    let glance = self.glance(simd, place);
                    found[index] = glance.found;
                    unsure[left % CHUNK] = index as u16;
                    left += usize::from(glance.unsure);
                },
            );
            let unsure = &unsure[..left];
            batch::drive(
                &mut (),
                left,
                #[inline(always)]
                |_, at| {
                    let place = self.locate(hashes[usize::from(unsure[at])]);
                    self.fetch(place, 1);
                    place
                },
                #[inline(always)]
                |_, at, place| found[usize::from(unsure[at])] = self.search(simd, place),
            );
        }
    }
}
