//! The table that records the functions of the keys that were moved: the paper's HashExpressor.
//!
//! A key's *walk* starts at its entry cell. Each cell names a function, which leads to the next cell.
//! A cell's function never changes and its end bit is never cleared, so earlier walks stay whole.

use super::shape::MOST_FUNCTIONS;
use super::tables::MULTIPLIERS;
use crate::Result;
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::error::check;
use crate::simd::prefetch;

/// Packed cells, each an end bit below a function, where 0 means empty. The last byte holds none.
#[derive(Clone, Debug)]
pub(super) struct Expressor<const FAST: bool> {
    bytes: Buffer<u8>,
    cells: usize,
}

/// An order of a key's functions that the table has room for.
#[derive(Clone, Copy)]
pub(super) struct Walk {
    order: [u8; MOST_FUNCTIONS],
    /// How many empty cells it would fill.
    pub fills: usize,
}

impl<const FAST: bool> Expressor<FAST> {
    pub const CELL_BITS: usize = if FAST { 5 } else { 4 };
    /// The highest function that a cell can name.
    pub const FAMILY: usize = (1 << (Self::CELL_BITS - 1)) - 1;

    pub fn new(bytes: usize) -> Result<Self> {
        Self::over(Buffer::try_zeroed(bytes.max(2))?)
    }

    pub fn over(bytes: Buffer<u8>) -> Result<Self> {
        check(bytes.len() >= 2, "it has no cells")?;
        Ok(Self { cells: 8 * (bytes.len() - 1) / Self::CELL_BITS, bytes })
    }

    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// The function and the end bit of the cell that follows `function` for a key. After 0 is its entry cell.
    #[inline(always)]
    pub fn after(&self, hash: u64, function: usize) -> (usize, bool) {
        self.read(self.place(hash, function))
    }

    #[inline(always)]
    pub fn fetch(&self, hash: u64, function: usize) {
        prefetch(self.bytes.as_ptr().wrapping_add(self.place(hash, function) * Self::CELL_BITS / 8));
    }

    /// The order of `functions` that fills the fewest cells, if any fits.
    pub fn fit(&self, hash: u64, functions: &[usize]) -> Option<Walk> {
        let mut stops = [Stop::default(); MOST_FUNCTIONS + 1];
        for (stop, &function) in stops.iter_mut().zip([0].iter().chain(functions)) {
            let cell = self.place(hash, function);
            *stop = Stop { function, cell, holds: self.read(cell).0 };
        }
        // A walk visits all these cells but the one after its last function.
        let stops = &mut stops[..=functions.len()];
        let empty = stops.iter().filter(|stop| stop.holds == 0).count();
        let fewest = empty - usize::from(stops[1..].iter().any(|stop| stop.holds == 0));
        let mut best = None;
        search(stops, 0, 0, fewest, &mut best);
        best
    }

    pub fn store(&mut self, hash: u64, walk: Walk) {
        let mut order = walk.order.into_iter().map(usize::from).take_while(|&next| next != 0).peekable();
        let mut function = 0;
        while let Some(next) = order.next() {
            let at = self.place(hash, function) * Self::CELL_BITS;
            let [low, high] =
                ((2 * next as u16 + u16::from(order.peek().is_none())) << (at % 8)).to_le_bytes();
            self.bytes[at / 8] |= low;
            self.bytes[at / 8 + 1] |= high;
            function = next;
        }
    }

    /// For each function, the shares of the cells that name it without and with the end bit.
    pub fn shares(&self) -> [[f64; 2]; 16] {
        let mut counts = [[0u64; 2]; 16];
        (0..self.cells)
            .map(|cell| self.read(cell))
            .for_each(|(next, ends)| counts[next][usize::from(ends)] += 1);
        counts.map(|pair| pair.map(|count| count as f64 / self.cells as f64))
    }

    #[inline(always)]
    fn place(&self, hash: u64, function: usize) -> usize {
        locate(hash.wrapping_mul(MULTIPLIERS[16 + function % 16]), self.cells)
    }

    #[inline(always)]
    fn read(&self, cell: usize) -> (usize, bool) {
        let at = cell * Self::CELL_BITS;
        let bits = bytemuck::pod_read_unaligned::<u16>(&self.bytes[at / 8..at / 8 + 2]).to_le() >> (at % 8);
        (usize::from(bits >> 1) & Self::FAMILY, bits & 1 == 1)
    }
}

/// A function of a key, the cell that follows it, and the function which that cell names.
#[derive(Clone, Copy, Default)]
struct Stop {
    function: usize,
    cell: usize,
    holds: usize,
}

/// Tries the orders of the stops after `at`, until one fills only `fewest` cells.
fn search(stops: &mut [Stop], at: usize, fills: usize, fewest: usize, best: &mut Option<Walk>) {
    if at + 1 == stops.len() {
        if best.is_none_or(|best| fills < best.fills) {
            let order = std::array::from_fn(|step| stops.get(step + 1).map_or(0, |stop| stop.function as u8));
            *best = Some(Walk { order, fills });
        }
        return;
    }
    let Stop { cell, holds, .. } = stops[at];
    if stops[..at].iter().any(|earlier| earlier.cell == cell) {
        return;
    }
    for next in at + 1..stops.len() {
        if (holds == 0 || holds == stops[next].function) && best.is_none_or(|best| best.fills > fewest) {
            stops.swap(at + 1, next);
            search(stops, at + 1, fills + usize::from(holds == 0), fewest, best);
            stops.swap(at + 1, next);
        }
    }
}
