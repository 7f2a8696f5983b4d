//! Inserts, look-ups and removals of many keys, with the memory for later ones on its way.

use std::hint::select_unpredictable;

use super::layout::{Layout, apart};
use super::ledger::Ledger;
use super::place::{Grid, Place};
use super::places::{CACHED, Places};
use super::slots::Slots;
use crate::batch::{AHEAD, CHUNK};

/// How many keys ahead an insert looks for one whose buckets are both full.
const SCOUT_AHEAD: usize = 12;

#[inline(always)]
pub(super) fn contains<L: Layout>(layout: L, table: &[u8], grid: Grid, hashes: &[u64], found: &mut [bool]) {
    let mut places = Places::new();
    for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
        let len = places.locate(grid, hashes);
        layout.contains_all(table, &places, &mut found[..len]);
    }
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
    apart(
        layout.simd(),
        #[inline(always)]
        move || {
            if ledger.allowance() > 0 && shove(layout, table, grid, place) {
                ledger.tags += 1;
                return true;
            }
            ledger.insert(Slots { layout, grid, store: table }, place)
        },
    )
}

/// Visits the first few tags of each full bucket that could make way, as places that start there.
#[inline(always)]
fn first_moves<L: Layout>(layout: L, table: &[u8], grid: Grid, place: Place, mut visit: impl FnMut(Place)) {
    for bucket in [place.first, place.second] {
        let mut wanted = 4;
        layout.rivals(
            table,
            bucket,
            place.tag,
            #[inline(always)]
            |tag| {
                if wanted > 0 {
                    visit(grid.place(bucket, tag));
                    wanted -= 1;
                }
            },
        );
    }
}

/// Adds a tag whose buckets are full, if one move makes room. That is the usual end of a search.
#[inline(always)]
fn shove<L: Layout>(layout: L, table: &mut [u8], grid: Grid, place: Place) -> bool {
    std::hint::cold_path();
    let mut best = u64::MAX;
    first_moves(
        layout,
        table,
        grid,
        place,
        #[inline(always)]
        |Place { first, second, tag }| {
            let fits = layout.has_room(table, second, tag) & (first != second);
            best = select_unpredictable(fits, u64::from(first) << 32 | u64::from(tag), best);
        },
    );
    if best == u64::MAX {
        return false;
    }
    let moved = grid.place((best >> 32) as u32, best as u32);
    layout.take(table, moved.first, moved.tag);
    layout.settle(table, moved, moved.second);
    layout.settle(table, place, moved.first);
    true
}

/// Leaves the same bytes as [`insert_one`] for each hash, and stops at the first that is refused.
#[inline(always)]
pub(super) fn insert<L: Layout>(
    layout: L,
    table: &mut [u8],
    grid: Grid,
    ledger: &mut Ledger,
    hashes: &[u64],
) -> bool {
    let mut places = Places::new();
    for hashes in hashes.chunks(CHUNK) {
        let len = places.locate(grid, hashes);
        places.warm(layout, table, len);
        let scout = L::OFTEN_FULL && table.len() > CACHED && ledger.tags > ledger.capacity / 2;
        let mut index = 0;
        while index < len {
            let (from, end) = (index, len.min(index + ledger.allowance().min(CHUNK as u64) as usize));
            while index < end {
                places.prefetch(layout, table, index + AHEAD);
                if scout {
                    prefetch_moves(layout, table, grid, places.get(index + SCOUT_AHEAD));
                }
                let place = places.get(index);
                let (bucket, has_room) = layout.choose(table, place);
                if has_room {
                    layout.settle(table, place, bucket);
                } else if !shove(layout, table, grid, place) {
                    break;
                }
                index += 1;
            }
            ledger.tags += (index - from) as u64;
            if index < len {
                places.prefetch(layout, table, index + AHEAD);
                if !ledger.insert(Slots { layout, grid, store: table }, places.get(index)) {
                    return false;
                }
                index += 1;
            }
        }
    }
    true
}

/// If both buckets are full, starts loading those that their tags could move to.
#[inline(always)]
fn prefetch_moves<L: Layout>(layout: L, table: &[u8], grid: Grid, place: Place) {
    if !layout.choose(table, place).1 {
        std::hint::cold_path();
        first_moves(
            layout,
            table,
            grid,
            place,
            #[inline(always)]
            |moved| layout.prefetch(table, moved.second),
        );
    }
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
        let len = places.locate(grid, hashes);
        places.warm(layout, table, len);
        for index in 0..len {
            places.prefetch(layout, table, index + AHEAD);
            removed += usize::from(ledger.remove(layout, table, places.get(index)));
        }
    }
    removed
}
