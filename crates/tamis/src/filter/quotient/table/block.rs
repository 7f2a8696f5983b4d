//! One block of 64 slots, stored a bit of every slot to a word, so that one operation compares or
//! moves all its slots whatever their width.

use fearless_simd::prelude::*;
use fearless_simd::u64x4;

use super::bits;
use crate::bits::nth_bit;

/// The words of a block: a bit for each quotient that has a run, a bit for each slot that ends a
/// run, then the planes. Plane `k` holds bit `k` of every slot.
pub const OCCUPIED: usize = 0;
pub const RUN_ENDS: usize = 1;
pub const PLANES: usize = 2;

/// For each value of four bits, a lane of ones for each bit that is set.
static SPREAD: Spread = {
    let (mut lanes, mut at) = ([[0; 4]; 16], 0);
    while at < 64 {
        lanes[at / 4][at % 4] = ((at / 4) as u64 >> (at % 4) & 1).wrapping_neg();
        at += 1;
    }
    Spread(lanes)
};

#[repr(align(64))]
struct Spread([[u64; 4]; 16]);

/// The vector instructions to use, and the vectors of four planes that cover a slot.
#[derive(Clone, Copy)]
pub struct Lanes<S> {
    pub simd: S,
    quads: usize,
}

impl<S: Simd> Lanes<S> {
    #[inline(always)]
    pub fn new(simd: S, width: u32) -> Self {
        Self { simd, quads: (width as usize).div_ceil(4) }
    }

    /// Runs `work`, which is compiled apart for each usual number of vectors so that it has no loops.
    #[inline(always)]
    pub fn unrolled<R>(self, work: impl FnOnce(Self) -> R) -> R {
        match self.quads {
            2 => work(Self { quads: 2, ..self }),
            3 => work(Self { quads: 3, ..self }),
            4 => work(Self { quads: 4, ..self }),
            _ => work(self),
        }
    }

    /// Runs the rare `work` in a function of its own, which keeps the caller's loop short.
    #[inline(never)]
    pub fn apart<R>(self, work: impl FnOnce(Self) -> R) -> R {
        self.simd.vectorize(
            #[inline(always)]
            || work(self),
        )
    }

    /// The words to read for a block. The last few may belong to the next.
    #[inline(always)]
    pub fn words(self) -> usize {
        PLANES + 4 * self.quads
    }

    #[inline(always)]
    fn splat(self, word: u64) -> u64x4<S> {
        u64x4::splat(self.simd, word)
    }

    /// A lane of ones for each bit that `value` has in the planes of `quad`.
    #[inline(always)]
    fn spread(self, value: u64, quad: usize) -> u64x4<S> {
        u64x4::load_array(self.simd, SPREAD.0[(value >> (4 * quad)) as usize % 16])
    }
}

/// The words of a block, up to a whole number of vectors.
#[derive(Clone, Copy)]
pub struct Block<'a, S> {
    pub lanes: Lanes<S>,
    pub words: &'a [u64],
    /// The bits of a slot.
    pub mask: u64,
}

/// The slots of a block by how they compare with a value.
pub struct Order {
    pub equal: u64,
    pub less: u64,
}

impl<S: Simd> Block<'_, S> {
    /// Folds the planes four at a time, lowest first. Lanes past the last plane are zero.
    #[inline(always)]
    fn fold<T>(&self, mut state: T, step: impl Fn(T, u64x4<S>, usize) -> T) -> T {
        let Lanes { simd, quads } = self.lanes;
        let (planes, _) = self.words[PLANES..self.lanes.words()].as_chunks();
        for (quad, &planes) in planes[..quads - 1].iter().enumerate() {
            state = step(state, u64x4::load_array(simd, planes), quad);
        }
        step(
            state,
            u64x4::load_array(simd, planes[quads - 1]) & self.lanes.spread(self.mask, quads - 1),
            quads - 1,
        )
    }

    /// The value in a slot.
    #[inline(always)]
    pub fn get(&self, slot: usize) -> u64 {
        self.fold(
            0,
            #[inline(always)]
            |value, planes, quad| {
                let bit = self.lanes.splat(1 << slot);
                value | (planes & bit).simd_eq(bit).to_bitmask() << (4 * quad)
            },
        )
    }

    /// The slots that have any of the bits of `mask`.
    #[inline(always)]
    pub fn with_any(&self, mask: u64) -> u64 {
        any(self.fold(
            self.lanes.splat(0),
            #[inline(always)]
            |any, planes, quad| any | planes & self.lanes.spread(mask, quad),
        ))
    }

    /// The slots in use.
    #[inline(always)]
    pub fn used(&self) -> u64 {
        self.with_any(u64::MAX)
    }

    /// The slots that equal `value` in the bits of `mask`.
    #[inline(always)]
    pub fn equal(&self, value: u64, mask: u64) -> u64 {
        let lanes = self.lanes;
        !any(self.fold(
            lanes.splat(0),
            #[inline(always)]
            |differ, planes, quad| differ | (planes ^ lanes.spread(value, quad)) & lanes.spread(mask, quad),
        ))
    }

    #[inline(always)]
    pub fn compare(&self, value: u64) -> Order {
        let zero = self.lanes.splat(0);
        let (differ, less) = self.fold(
            (zero, zero),
            #[inline(always)]
            |lower, planes, quad| {
                // The highest plane that differs decides. The first lane ends up with the verdict of all four.
                let wanted = self.lanes.spread(value, quad);
                let (here, below) = (planes ^ wanted, wanted & !planes);
                let (here, below) = decide((swap(here), swap(below)), (here, below));
                decide(decide((here.slide::<2>(here), below.slide::<2>(below)), (here, below)), lower)
            },
        );
        Order { equal: !differ[0], less: less[0] }
    }

    /// The slots that equal `value` above their own lowest set bit.
    #[inline(always)]
    pub fn prefixes_of(&self, value: u64) -> u64 {
        let zero = self.lanes.splat(0);
        let (differ, _) = self.fold(
            (zero, zero),
            #[inline(always)]
            |(differ, lower), planes, quad| {
                // For each plane, the union of those below it: in its pair, in its four, and in all.
                let in_pair = zero.slide_within_blocks::<1>(planes);
                let pair = planes | swap(planes);
                let other_pair = pair.slide::<2>(pair);
                let begun = in_pair | other_pair & self.lanes.spread(0b1100, 0) | lower;
                (differ | (planes ^ self.lanes.spread(value, quad)) & begun, lower | pair | other_pair)
            },
        );
        !any(differ)
    }
}

/// The union of the four lanes.
#[inline(always)]
fn any<S: Simd>(lanes: u64x4<S>) -> u64 {
    let (low, high) = lanes.split();
    let pair = low | high;
    (pair | pair.slide::<1>(pair))[0]
}

/// Swaps the first two lanes, and the last two.
#[inline(always)]
fn swap<S: Simd>(lanes: u64x4<S>) -> u64x4<S> {
    lanes.slide_within_blocks::<1>(lanes)
}

/// Joins what higher and lower planes say: which slots differ from a value, and which are less.
#[inline(always)]
fn decide<S: Simd>(high: (u64x4<S>, u64x4<S>), low: (u64x4<S>, u64x4<S>)) -> (u64x4<S>, u64x4<S>) {
    (high.0 | low.0, high.1 | low.1 & !high.0)
}

/// Puts `value` in the lowest slot of `span` and moves the others of `span` up by one. `mask` has
/// the bits of a slot.
#[inline(always)]
pub fn shift_in<S: Simd>(lanes: Lanes<S>, words: &mut [u64], mask: u64, span: u64, value: u64) {
    let (planes, _) = words[PLANES..lanes.words()].as_chunks_mut();
    let (first, span) = (lanes.splat(span & span.wrapping_neg()), lanes.splat(span));
    for (quad, planes) in planes.iter_mut().enumerate() {
        let span = if quad + 1 == lanes.quads { span & lanes.spread(mask, quad) } else { span };
        let old = u64x4::load_array(lanes.simd, *planes);
        let moved = ((old & span) + (old & span)) | lanes.spread(value, quad) & first;
        *planes = (old & !span | moved & span).into();
    }
}

/// The part of a quotient's run that lies in its home block.
#[derive(Clone, Copy)]
pub struct Home {
    /// The slots from where the run starts, or would start, to the end of the block.
    pub onward: u64,
    /// The slots of the run.
    pub run: u64,
    /// Whether the quotient has a run that ends in a later block.
    pub leaves: bool,
}

impl Home {
    #[inline(always)]
    pub fn of(simd: impl Simd, words: &[u64], spill: usize, slot: usize) -> Self {
        let (occupied, own) = (words[OCCUPIED], bits::from(spill));
        let ends = words[RUN_ENDS] & own;
        let earlier = (occupied & !bits::from(slot)).count_ones();
        // A run starts after the spill or after the run before it, and never before its own slot.
        let starts = ends << 1 | own & own.wrapping_neg();
        let onward = nth_bit(simd, starts, earlier).wrapping_neg() & bits::from(slot);
        let has_run = (occupied >> slot & 1).wrapping_neg();
        let end = ends & onward;
        Self {
            onward,
            run: onward & bits::through_lowest(end) & has_run,
            leaves: (has_run != 0) & (end == 0),
        }
    }
}
