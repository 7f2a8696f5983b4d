//! The tracked keys: a packed list behind a sparse index, with their bytes apart.
//!
//! Whether a key is tracked is a coin toss, so a newcomer takes the same steps as a tracked key,
//! without a branch. Most newcomers are dropped soon, so their bytes are copied only if they are
//! still there when the batch ends.

use std::hint::select_unpredictable;

use crate::table::random_multiplier;
use crate::{Key, bits};

const CELLS_PER_KEY: usize = 4;
/// In place of a name's length: the length follows in eight bytes.
const LONG: u8 = u8::MAX;

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Entry {
    pub hash: u64,
    /// The most that its count can be.
    pub upper: u64,
    /// How much of that may not be its own.
    pub error: u64,
    /// Where its name starts or, until it has one, its position in the batch.
    name: usize,
}

impl Entry {
    pub fn untracked(hash: u64, floor: u64) -> Self {
        Self { hash, upper: floor, error: floor, name: 0 }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Entries {
    /// Position 0 is not used, and those after `len` are free.
    list: Vec<Entry>,
    len: usize,
    /// The entries up to here have their names.
    named: usize,
    /// Positions in the list, or 0. They are probed linearly.
    cells: Vec<u32>,
    /// Each name behind its length, in the order of the list, among those of dropped keys.
    names: Vec<u8>,
    /// The bytes of names that were left after the last sweep.
    swept: usize,
    /// Random, so that no choice of keys makes long runs.
    multiplier: u64,
}

impl Entries {
    pub fn with_room(room: usize) -> Self {
        let (list, cells, names) = Default::default();
        let mut entries =
            Self { list, len: 0, named: 0, cells, names, swept: 0, multiplier: random_multiplier() };
        entries.set_room(room);
        entries
    }

    pub fn room(&self) -> usize {
        self.list.len() - 1
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.list) + size_of_val(&*self.cells) + self.names.capacity()
    }

    pub fn all(&self) -> &[Entry] {
        &self.list[1..=self.len]
    }

    pub fn get(&self, hash: u64) -> Option<&Entry> {
        let position = self.cells[find(&self.cells, &self.list, self.multiplier, hash)];
        (position > 0).then(|| &self.list[position as usize])
    }

    pub fn name(&self, entry: &Entry) -> &[u8] {
        &self.names[span(&self.names, entry.name)]
    }

    /// Adds `weight(i)` to the key of `hashes[i]`, for each `i` from `next` until the list is full.
    /// A newcomer starts at `floor`. Returns the next `i`, and the weight added.
    #[inline(never)]
    pub fn add(
        &mut self,
        (start, hashes): (usize, &[u64]),
        mut next: usize,
        floor: u64,
        weight: impl Fn(usize) -> u64,
    ) -> (usize, u64) {
        let (list, cells, multiplier) = (&mut self.list[..], &mut self.cells[..], self.multiplier);
        let (mut free, mut added) = (self.len + 1, 0);
        while next < hashes.len() && free < list.len() {
            let (hash, name) = (hashes[next], start + next);
            let weight = weight(name);
            next += 1;
            if weight == 0 {
                continue;
            }
            list[free] = Entry { name, ..Entry::untracked(hash, floor) };
            let cell = find(cells, list, multiplier, hash);
            let is_new = cells[cell] == 0;
            let position = select_unpredictable(is_new, free as u32, cells[cell]);
            cells[cell] = position;
            list[position as usize].upper += weight;
            free += usize::from(is_new);
            added += weight;
        }
        self.len = free - 1;
        (next, added)
    }

    /// Copies the bytes of the newcomers, which are among `keys`.
    #[inline(never)]
    pub fn name_newcomers(&mut self, keys: &[impl Key]) {
        for entry in &mut self.list[self.named + 1..self.len + 1] {
            entry.name = keys[entry.name].with_bytes(|key| append(&mut self.names, key));
        }
        self.named = self.len;
    }

    /// Adds a key that is not there. There must be room.
    pub fn push(&mut self, hash: u64, key: &[u8], upper: u64, error: u64) {
        self.len += 1;
        self.list[self.len] = Entry { hash, upper, error, name: append(&mut self.names, key) };
        self.named = self.len;
        self.index(self.len);
    }

    /// Drops the keys whose upper bound is `floor` or less. [`set_room`](Self::set_room) must follow.
    pub fn drop_up_to(&mut self, floor: u64) {
        let (list, mut kept) = (&mut self.list[..], 0);
        [self.named, self.len] = [1..self.named + 1, self.named + 1..self.len + 1].map(|positions| {
            for position in positions {
                list[kept + 1] = list[position];
                kept += usize::from(list[kept + 1].upper > floor);
            }
            kept
        });
        if self.names.len() > 2 * self.swept {
            self.swept = 0;
            for entry in &mut list[1..self.named + 1] {
                let whole = entry.name..span(&self.names, entry.name).end;
                entry.name = self.swept;
                self.swept += whole.len();
                self.names.copy_within(whole, entry.name);
            }
            self.names.truncate(self.swept);
        }
    }

    /// Builds the index anew. The oldest keys, which tend to be the heaviest, get their own cells.
    pub fn set_room(&mut self, room: usize) {
        self.list.resize(room + 1, Entry::default());
        self.list.shrink_to_fit();
        self.cells.clear();
        self.cells.resize(room * CELLS_PER_KEY, 0);
        self.cells.shrink_to_fit();
        (1..self.len + 1).for_each(|position| self.index(position));
    }

    #[inline(always)]
    fn index(&mut self, position: usize) {
        let cell = find(&self.cells, &self.list, self.multiplier, self.list[position].hash);
        self.cells[cell] = position as u32;
    }
}

/// The cell that leads to `hash`, or else the free one where it belongs.
#[inline(always)]
fn find(cells: &[u32], list: &[Entry], multiplier: u64, hash: u64) -> usize {
    let mut cell = bits::locate(hash.wrapping_mul(multiplier), cells.len());
    // One test for both ends of a probe, since which of them it is cannot be predicted.
    while (list[cells[cell] as usize].hash ^ hash).min(cells[cell].into()) != 0 {
        cell = if cell + 1 < cells.len() { cell + 1 } else { 0 };
    }
    cell
}

/// Appends `key` behind its length, and returns where that starts.
#[inline(always)]
fn append(names: &mut Vec<u8>, key: &[u8]) -> usize {
    let start = names.len();
    names.push(key.len().min(LONG.into()) as u8);
    if key.len() >= LONG.into() {
        names.extend((key.len() as u64).to_le_bytes());
    }
    names.extend_from_slice(key);
    start
}

/// Where the bytes lie of the name that starts at `start`.
fn span(names: &[u8], start: usize) -> std::ops::Range<usize> {
    let (from, len) = match names[start] {
        LONG => (start + 9, bytemuck::pod_read_unaligned::<u64>(&names[start + 1..start + 9]) as usize),
        len => (start + 1, len.into()),
    };
    from..from + len
}
