//! Inserts, look-ups and removals of many keys, with the memory for later ones on its way.

use super::layout::Layout;
use super::ledger::Ledger;
use super::place::{Grid, Place};
use super::slots::Slots;
use crate::batch::{self, AHEAD, CHUNK};

/// How many keys ahead an insert guesses its bucket.
const GUESS_AHEAD: usize = 12;
const LEN: usize = CHUNK + AHEAD;

/// The places of a chunk of hashes, a column for each part so that they are found several at a time.
/// The rows after the chunk hold some valid place, so a loop may look ahead without a test.
pub(super) struct Places {
    first: [u32; LEN],
    second: [u32; LEN],
    tag: [u32; LEN],
}

impl Places {
    #[inline(always)]
    pub fn new() -> Self {
        Self { first: [0; LEN], second: [0; LEN], tag: [0; LEN] }
    }

    /// Takes at most [`CHUNK`] hashes, and returns how many.
    #[inline(always)]
    pub fn locate(&mut self, grid: Grid, hashes: &[u64]) -> usize {
        let len = hashes.len().min(CHUNK);
        for (index, &hash) in hashes[..len].iter().enumerate() {
            let Place { first, second, tag } = grid.locate(hash);
            (self.first[index], self.second[index], self.tag[index]) = (first, second, tag);
        }
        len
    }

    #[inline(always)]
    pub fn get(&self, index: usize) -> Place {
        Place { first: self.first[index], second: self.second[index], tag: self.tag[index] }
    }

    /// Starts loading both buckets of the keys that are due when key `index` is probed.
    #[inline(always)]
    fn prefetch(&self, layout: impl Layout, table: &[u8], index: usize) {
        layout.prefetch(table, self.first[index]);
        layout.prefetch(table, self.second[index]);
    }

    /// As [`locate`](Self::locate), and starts loading the first few.
    #[inline(always)]
    fn start(&mut self, layout: impl Layout, table: &[u8], grid: Grid, hashes: &[u64]) -> usize {
        let len = self.locate(grid, hashes);
        for index in 0..len.min(AHEAD) {
            self.prefetch(layout, table, index);
        }
        len
    }
}

#[inline(always)]
pub(super) fn contains<L: Layout>(layout: L, table: &[u8], grid: Grid, hashes: &[u64], found: &mut [bool]) {
    let mut places = Places::new();
    for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
        if L::MARKS {
            let len = places.locate(grid, hashes);
            contains_by_marks(layout, table, &places, &mut found[..len]);
            continue;
        }
        let len = places.start(layout, table, grid, hashes);
        for (index, found) in found[..len].iter_mut().enumerate() {
            places.prefetch(layout, table, index + AHEAD);
            *found = layout.contains(table, places.get(index));
        }
    }
}

/// Reads every first bucket, then the second ones that the marks call for.
#[inline(always)]
fn contains_by_marks<L: Layout>(layout: L, table: &[u8], places: &Places, found: &mut [bool]) {
    let (mut open, mut len) = ([0u16; CHUNK], 0);
    batch::drive(
        &mut (),
        found.len(),
        #[inline(always)]
        |(), index| layout.prefetch(table, places.first[index]),
        #[inline(always)]
        |(), index, ()| {
            let Place { first, tag, .. } = places.get(index);
            let here = layout.holds(table, first, tag);
            (found[index], open[len % CHUNK]) = (here, index as u16);
            len += usize::from(!here & layout.is_marked(table, first, tag));
        },
    );
    batch::drive(
        &mut (),
        len,
        #[inline(always)]
        |(), at| layout.prefetch(table, places.second[usize::from(open[at])]),
        #[inline(always)]
        |(), at, ()| {
            let Place { second, tag, .. } = places.get(open[at].into());
            found[usize::from(open[at])] = layout.holds(table, second, tag);
        },
    );
}

/// Adds one key, and says whether there was room.
#[inline(always)]
pub(super) fn insert_one<L: Layout>(
    layout: L,
    table: &mut [u8],
    grid: Grid,
    ledger: &mut Ledger,
    place: Place,
) -> bool {
    let (bucket, has_room) = layout.choose(table, place);
    if has_room && ledger.allowance() > 0 {
        layout.settle(table, place, bucket);
        ledger.tags += 1;
        return true;
    }
    ledger.insert(Slots { layout, grid, store: table }, place)
}

/// Leaves the same bytes as [`insert_one`] for each hash, and stops at the first that is refused.
///
/// A store whose address waits for a load holds up every later load. So the bucket is guessed some
/// keys ahead, and the store goes to the guess once a predictable branch has confirmed it.
#[inline(always)]
pub(super) fn insert<L: Layout>(
    layout: L,
    table: &mut [u8],
    grid: Grid,
    ledger: &mut Ledger,
    hashes: &[u64],
) -> bool {
    let (mut places, mut guesses) = (Places::new(), [0; LEN]);
    for hashes in hashes.chunks(CHUNK) {
        let len = places.start(layout, table, grid, hashes);
        let mut index = 0;
        while index < len {
            let (from, end) = (index, len.min(index + ledger.allowance().min(CHUNK as u64) as usize));
            while index < end {
                places.prefetch(layout, table, index + AHEAD);
                guesses[index + GUESS_AHEAD] = guess(layout, table, grid, places.get(index + GUESS_AHEAD));
                let place = places.get(index);
                if layout.choose(table, place) != (guesses[index], true) {
                    break;
                }
                // Read anew, or the compiler would store to the equal address that is known later.
                layout.settle(table, place, std::hint::black_box(&guesses)[index]);
                index += 1;
            }
            ledger.tags += (index - from) as u64;
            if index < len {
                places.prefetch(layout, table, index + AHEAD);
                if !insert_one(layout, table, grid, ledger, places.get(index)) {
                    return false;
                }
                index += 1;
            }
        }
    }
    true
}

/// The bucket that `place` would go to now. If both are full, starts loading where a search begins.
#[inline(always)]
fn guess<L: Layout>(layout: L, table: &[u8], grid: Grid, place: Place) -> u32 {
    let (bucket, has_room) = layout.choose(table, place);
    if !has_room && !L::MARKS {
        std::hint::cold_path();
        for bucket in [place.first, place.second] {
            let mut wanted = 4;
            layout.residents(
                table,
                bucket,
                #[inline(always)]
                |tag| {
                    if wanted > 0 {
                        layout.prefetch(table, grid.place(bucket, tag).second);
                        wanted -= 1;
                    }
                },
            );
        }
    }
    bucket
}

#[inline(always)]
pub(super) fn remove<L: Layout>(
    layout: L,
    table: &mut [u8],
    grid: Grid,
    ledger: &mut Ledger,
    hashes: &[u64],
) -> usize {
    let (mut places, mut removed) = (Places::new(), 0);
    for hashes in hashes.chunks(CHUNK) {
        for index in 0..places.start(layout, table, grid, hashes) {
            places.prefetch(layout, table, index + AHEAD);
            removed += usize::from(ledger.remove(layout, table, places.get(index)));
        }
    }
    removed
}
