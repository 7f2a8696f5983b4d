//! Counters of `WIDTH` bits that stick at their highest value. With one bit, they are plain bits.

use std::array::from_fn;

use super::shape::Shape;
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::simd::prefetch;

/// One step of the congruential sequence that starts at a key's hash. Double hashing would give a
/// small filter too few different patterns for a low rate.
#[inline(always)]
pub(super) fn step(state: u64) -> u64 {
    state.wrapping_mul(0xd134_2543_de82_ef95).wrapping_add(0x9e37_79b9_7f4a_7c15)
}

/// The cells that belong to one hash. One may come twice.
#[inline(always)]
pub(super) fn probes(mut hash: u64, shape: Shape) -> impl Iterator<Item = usize> {
    (0..shape.probes).map(move |_| {
        let cell = locate(hash, shape.cells);
        hash = step(hash);
        cell
    })
}

/// Sets each of `bits` (at most 255 of them), and returns how many were clear.
///
/// It works on 16 bytes at a time so that the count is kept in a vector register. Integer instructions
/// that wait for the table hold back the probes after them: on Zen 3, counting with those doubles the time.
#[inline(always)]
fn set_bits(bytes: &mut [u8], bits: impl Iterator<Item = usize>) -> u64 {
    static ALONE: [[u8; 16]; 128] = {
        let (mut masks, mut bit) = ([[0; 16]; 128], 0);
        while bit < 128 {
            masks[bit][bit / 8] = 1 << (bit % 8);
            bit += 1;
        }
        masks
    };
    let (groups, mut unchanged, mut lanes) = (bytes.as_chunks_mut::<16>().0, [0u8; 16], 0);
    for bit in bits {
        let (old, mask) = (groups[bit / 128], ALONE[bit % 128]);
        let new = from_fn(|lane| old[lane] | mask[lane]);
        groups[bit / 128] = new;
        unchanged = from_fn(|lane| unchanged[lane] + u8::from(old[lane] == new[lane]));
        lanes += 16;
    }
    lanes - u64::from(unchanged.into_iter().map(u32::from).sum::<u32>())
}

#[derive(Clone, Debug)]
pub(super) struct Cells<const WIDTH: usize>(pub Buffer<u8>);

impl<const WIDTH: usize> Cells<WIDTH> {
    pub const PER_BYTE: usize = 8 / WIDTH;
    pub const STUCK: u8 = (1 << WIDTH) - 1;

    #[inline(always)]
    pub fn get(&self, cell: usize) -> u8 {
        self.0[cell / Self::PER_BYTE] >> Self::shift(cell) & Self::STUCK
    }

    /// Adds one to each of `cells`, and returns how many came into use.
    #[inline(always)]
    pub fn raise(&mut self, cells: impl Iterator<Item = usize>) -> u64 {
        if WIDTH == 1 {
            return set_bits(&mut self.0, cells);
        }
        self.change(cells, |byte, shift, count| {
            *byte += u8::from(count != Self::STUCK) << shift;
            count == 0
        })
    }

    /// Takes one from each of `cells`, and returns how many went out of use.
    #[inline(always)]
    pub fn lower(&mut self, cells: impl Iterator<Item = usize>) -> u64 {
        self.change(cells, |byte, shift, count| {
            let moves = count != 0 && count != Self::STUCK;
            *byte -= u8::from(moves) << shift;
            moves && count == 1
        })
    }

    /// Hands `step` each cell's byte, its shift there and its count. Returns how often it said yes.
    #[inline(always)]
    fn change(
        &mut self,
        cells: impl Iterator<Item = usize>,
        step: impl Fn(&mut u8, usize, u8) -> bool,
    ) -> u64 {
        // Taken once: to load it again after each store would wait for that store's address.
        let (bytes, mut total) = (&mut *self.0, 0);
        for cell in cells {
            let (byte, shift) = (&mut bytes[cell / Self::PER_BYTE], Self::shift(cell));
            total += u64::from(step(byte, shift, *byte >> shift & Self::STUCK));
        }
        total
    }

    #[inline(always)]
    pub fn fetch(&self, cell: usize) {
        prefetch(self.0.as_ptr().wrapping_add(cell / Self::PER_BYTE));
    }

    /// How many cells are in use in either.
    pub fn used_with(&self, other: &Self) -> u64 {
        let [ours, theirs] = [self, other].map(|cells| bytemuck::cast_slice::<u8, u64>(&cells.0));
        let used = |word: u64| {
            (0..WIDTH).fold(0, |any, bit| any | word >> bit) & (u64::MAX / u64::from(Self::STUCK))
        };
        ours.iter().zip(theirs).map(|(ours, theirs)| u64::from(used(ours | theirs).count_ones())).sum()
    }

    /// Adds each of the other's counters to its own.
    pub fn add(&mut self, other: &Self) {
        for (ours, &theirs) in self.0.iter_mut().zip(&*other.0) {
            let sum = |shift: usize| {
                ((*ours >> shift & Self::STUCK) + (theirs >> shift & Self::STUCK)).min(Self::STUCK)
            };
            *ours = match WIDTH {
                1 => *ours | theirs,
                _ => (0..Self::PER_BYTE).map(Self::shift).fold(0, |byte, shift| byte | sum(shift) << shift),
            };
        }
    }

    #[inline(always)]
    fn shift(cell: usize) -> usize {
        cell % Self::PER_BYTE * WIDTH
    }
}
