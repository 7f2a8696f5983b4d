//! Upper bounds on the weights of the keys that a summary does not track.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::Result;
use crate::batch::Picked;
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::simd::prefetch;
use crate::sketch::top::Weight;

/// One counter for each class of hashes, at least as large as the weight of any untracked key in it.
///
/// There is a power of two of them, chosen by the low bits of the hash, so gates of any two sizes merge.
#[derive(Clone, Debug)]
pub(crate) struct CounterGate<W: Weight> {
    storage: Buffer<W::Raw>,
    /// The bytes in a counter: 2, 4, or those of a whole weight.
    width: usize,
    len: usize,
}

impl<W: Weight> CounterGate<W> {
    const FULL_WIDTH: usize = size_of::<W::Raw>();

    /// The largest gate of whole weights that fits `bytes`, or one of a single counter.
    pub fn within(bytes: usize) -> Self {
        Self::over(Buffer::zeroed(1 << (bytes / Self::FULL_WIDTH).max(1).ilog2()))
    }

    /// The same memory as counters of 16 bits. They are joined into fewer, wider ones when one
    /// overflows; until then each has a quarter as many keys or fewer, and a bound as much tighter.
    pub fn narrow_within(bytes: usize) -> Self {
        let gate = Self::within(bytes);
        Self { width: 2, len: gate.memory() / 2, ..gate }
    }

    fn over(storage: Buffer<W::Raw>) -> Self {
        Self { width: Self::FULL_WIDTH, len: storage.len(), storage }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.storage)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.storage.as_ptr().wrapping_byte_add(self.place(hash) * self.width));
    }

    #[inline(always)]
    pub fn get(&self, hash: u64) -> W {
        self.counter(self.place(hash), self.width)
    }

    /// Makes the counter of `hash` at least `weight`.
    #[inline(always)]
    pub fn raise(&mut self, hash: u64, weight: W) {
        if weight > self.limit() {
            self.widen_for(weight);
        }
        self.set(self.place(hash), self.width, self.get(hash).max(weight));
    }

    /// Adds `weight(i)` to the counter of `hashes[i]` for each `i` that it takes from `picked`.
    /// Stops at a sum that would pass `floor` or overflow, and returns that `i`.
    #[inline(always)]
    pub fn add_while_below(
        &mut self,
        floor: W,
        hashes: &[u64],
        picked: &mut Picked,
        weight: impl Fn(usize) -> W,
    ) -> Option<usize> {
        let (floor, mask) = (floor.min(self.limit()), self.len - 1);
        let mut run = |gate: &mut Self, width| {
            for at in picked.by_ref() {
                let place = hashes[at] as usize & mask;
                let sum = gate.counter(place, width).plus(weight(at));
                if sum > floor {
                    return Some(at);
                }
                gate.set(place, width, sum);
            }
            None
        };
        match self.width {
            2 => run(self, 2),
            4 => run(self, 4),
            _ => run(self, Self::FULL_WIDTH),
        }
    }

    /// The largest counter.
    pub fn ceiling(&self) -> W {
        self.counters().max().unwrap_or_default()
    }

    /// Takes in `other`: by the larger counter if the two have seen different keys, else by the sum.
    pub fn absorb(&mut self, other: &Self, disjoint: bool) {
        let joined = |gate: &Self, place: usize| {
            let classes = (place..other.len.max(gate.len)).step_by(gate.len);
            let theirs = classes.map(|class| other.get(class as u64)).max().unwrap_or_default();
            let ours = gate.get(place as u64);
            if disjoint { ours.max(theirs) } else { ours.plus(theirs) }
        };
        // Widening joins classes, which can make the sums larger again.
        while let Some(sum) = (0..self.len).map(|place| joined(self, place)).find(|&sum| sum > self.limit()) {
            self.widen_for(sum);
        }
        (0..self.len).for_each(|place| self.set(place, self.width, joined(self, place)));
    }

    pub fn write(&self, to: &mut Encoder) {
        to.size(self.len);
        for counter in self.counters() {
            to.signed(counter.units());
        }
    }

    /// Reads a gate whose counters are at most `total`.
    pub fn read(from: &mut Decoder, total: W) -> Result<Self> {
        let len = from.count()?;
        check(len.is_power_of_two(), "the size of its gate is not a power of two")?;
        let mut counters = Buffer::try_zeroed(len)?;
        for raw in counters.iter_mut() {
            *raw = total.read_part(from)?.raw();
        }
        Ok(Self::over(counters))
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> usize {
        hash as usize & (self.len - 1)
    }

    fn counters(&self) -> impl Iterator<Item = W> {
        (0..self.len).map(|place| self.counter(place, self.width))
    }

    /// The most that a counter holds.
    #[inline(always)]
    fn limit(&self) -> W {
        W::from_units(match self.width {
            2 => u16::MAX.into(),
            4 => u32::MAX.into(),
            // More than any sum of weights; as a `u64` it is the largest too.
            _ => i128::MAX,
        })
    }

    #[inline(always)]
    fn counter(&self, place: usize, width: usize) -> W {
        match width {
            2 => W::from_units(cast_slice::<_, u16>(&self.storage)[place].into()),
            4 => W::from_units(cast_slice::<_, u32>(&self.storage)[place].into()),
            _ => W::from_raw(self.storage[place]),
        }
    }

    #[inline(always)]
    fn set(&mut self, place: usize, width: usize, weight: W) {
        match width {
            2 => cast_slice_mut(&mut self.storage)[place] = weight.units() as u16,
            4 => cast_slice_mut(&mut self.storage)[place] = weight.units() as u32,
            _ => self.storage[place] = weight.raw(),
        }
    }

    /// Joins classes, in place, until a counter holds `weight`. The largest counter bounds them all.
    #[cold]
    fn widen_for(&mut self, weight: W) {
        while weight > self.limit() {
            let (narrow, wide) = (self.width, if self.width == 2 { 4 } else { Self::FULL_WIDTH });
            let len = self.memory() / wide;
            for class in len..self.len {
                let largest = self.counter(class % len, narrow).max(self.counter(class, narrow));
                self.set(class % len, narrow, largest);
            }
            (0..len).rev().for_each(|place| self.set(place, wide, self.counter(place, narrow)));
            (self.width, self.len) = (wide, len);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Amount;

    fn bounds_survive_widening_and_merging<W: Weight>() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut side = || {
                let mut gate = CounterGate::<W>::narrow_within(1 << rng.u32(..10));
                let top = 1 << [10, 16, 17, 32, 40][rng.usize(..5)];
                let weights: Vec<_> = (0..200).map(|_| W::from_units(rng.i128(0..top))).collect();
                (0..).zip(&weights).for_each(|(hash, &weight)| gate.raise(hash, weight));
                assert_eq!(Some(gate.ceiling()), weights.iter().copied().max());
                (gate, weights)
            };
            let ((mut gate, ours), (other, theirs)) = (side(), side());
            assert!((0..).zip(&ours).all(|(hash, &weight)| gate.get(hash) >= weight));
            gate.absorb(&other, false);
            assert!((0..200).all(|hash| gate.get(hash as u64) >= ours[hash].plus(theirs[hash])));
        }
    }

    #[test]
    fn narrow_counters_never_wrap() {
        bounds_survive_widening_and_merging::<u64>();
        bounds_survive_widening_and_merging::<Amount>();
    }
}
