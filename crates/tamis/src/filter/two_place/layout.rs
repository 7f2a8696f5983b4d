//! What a kind has to say for itself: how tags lie in a bucket.

use fearless_simd::Simd;

use super::place::Place;
use super::places::Places;
use super::shape::Shape;

/// The arrangement of a table's bytes. A *bucket* is one of the two places of a key, and a *tag*
/// is all that the bucket records of it. A table of zeros is empty.
pub(super) trait Layout: Copy + 'static {
    type Simd: Simd;

    /// Whether a bucket records that tags have left it, so that most look-ups read only the first.
    const MARKS: bool = false;
    /// Whether an insert often finds both its buckets full.
    const OFTEN_FULL: bool = false;

    fn new(simd: Self::Simd, shape: &Shape) -> Self;

    fn simd(self) -> Self::Simd;

    /// Starts loading `bucket`.
    fn prefetch(self, table: &[u8], bucket: u32);

    fn holds(self, table: &[u8], bucket: u32, tag: u32) -> bool;

    fn has_room(self, table: &[u8], bucket: u32, tag: u32) -> bool;

    /// The bucket that a new tag goes to, and whether it has room. If not, neither has.
    fn choose(self, table: &[u8], place: Place) -> (u32, bool);

    /// Adds `tag` to a bucket that has room for it.
    fn push(self, table: &mut [u8], bucket: u32, tag: u32);

    /// Removes one copy of `tag`, and says whether there was one.
    fn take(self, table: &mut [u8], bucket: u32, tag: u32) -> bool;

    /// Visits each tag of `bucket`.
    fn residents(self, table: &[u8], bucket: u32, visit: impl FnMut(u32));

    /// How many tags `bucket` holds, or `None` if its bytes make no sense.
    fn census(self, table: &[u8], bucket: u32) -> Option<u32>;

    /// Visits each tag of a full bucket whose leaving would make room for `tag`.
    #[inline(always)]
    fn rivals(self, table: &[u8], bucket: u32, _tag: u32, visit: impl FnMut(u32)) {
        self.residents(table, bucket, visit);
    }

    /// Records that a look-up of `tag` must go on from `bucket` to its other one.
    #[inline(always)]
    fn mark(self, _table: &mut [u8], _bucket: u32, _tag: u32) {}

    /// Whether a look-up of `tag` must go on from `bucket` to its other one.
    #[inline(always)]
    fn is_marked(self, _table: &[u8], _bucket: u32, _tag: u32) -> bool {
        true
    }

    #[inline(always)]
    fn contains(self, table: &[u8], Place { first, second, tag }: Place) -> bool {
        let found = self.holds(table, first, tag);
        if Self::MARKS {
            found || (self.is_marked(table, first, tag) && self.holds(table, second, tag))
        } else {
            found | self.holds(table, second, tag)
        }
    }

    /// Answers [`contains`](Self::contains) for the first `found.len()` of `places`.
    #[inline(always)]
    fn contains_all(self, table: &[u8], places: &Places, found: &mut [bool]) {
        places.probe(self, table, found);
    }

    /// Adds the tag of `place` to `bucket`, which is one of its two and has room.
    #[inline(always)]
    fn settle(self, table: &mut [u8], place: Place, bucket: u32) {
        self.push(table, bucket, place.tag);
        if Self::MARKS && bucket != place.first {
            self.mark(table, place.first, place.tag);
        }
    }
}

/// The way to a table's buckets. Each call hands over bytes, and the bucket's number within them.
pub(super) trait Store {
    fn prefetch(&self, layout: impl Layout, bucket: u32);

    fn read<R>(&self, bucket: u32, read: impl FnOnce(&[u8], u32) -> R) -> R;

    fn write<R>(&mut self, bucket: u32, write: impl FnOnce(&mut [u8], u32) -> R) -> R;
}

impl Store for [u8] {
    #[inline(always)]
    fn prefetch(&self, layout: impl Layout, bucket: u32) {
        layout.prefetch(self, bucket);
    }

    #[inline(always)]
    fn read<R>(&self, bucket: u32, read: impl FnOnce(&[u8], u32) -> R) -> R {
        read(self, bucket)
    }

    #[inline(always)]
    fn write<R>(&mut self, bucket: u32, write: impl FnOnce(&mut [u8], u32) -> R) -> R {
        write(self, bucket)
    }
}

/// Runs `work` in a function of its own, compiled for the level of `simd`.
#[inline(never)]
pub(super) fn apart<R>(simd: impl Simd, work: impl FnOnce() -> R) -> R {
    simd.vectorize(work)
}

/// Evaluates `$body` with `$simd` as the CPU's usual vectors, or as the portable ones.
macro_rules! with_simd {
    ($level:expr, $simd:ident => $body:expr) => {{
        match $crate::simd::usual($level) {
            Some($simd) => $body,
            None => {
                let $simd = fearless_simd::Fallback::new();
                $body
            }
        }
    }};
}

/// Evaluates `$body` with `$layout` as the layout of `$shape`, compiled for `$level`.
macro_rules! with_layout {
    (@ $type:ty, $simd:ident, $shape:expr, |$layout:ident| $body:expr) => {
        fearless_simd::Simd::vectorize(
            $simd,
            #[inline(always)]
            || {
                let $layout = <$type as Layout>::new($simd, $shape);
                $body
            },
        )
    };
    ($shape:expr, $level:expr, |$layout:ident| $body:expr) => {{
        use $crate::filter::two_place::{cuckoo::Cuckoo, morton::Morton, shape::Family, vector::Vector};
        let shape = &$shape;
        $crate::filter::two_place::layout::with_simd!($level, simd => match (shape.family, shape.tag_bits) {
            (Family::Cuckoo, ..=16) => with_layout!(@ Cuckoo<_, u64>, simd, shape, |$layout| $body),
            (Family::Cuckoo, _) => with_layout!(@ Cuckoo<_, u128>, simd, shape, |$layout| $body),
            (Family::Vector, 8) => with_layout!(@ Vector<_, 1>, simd, shape, |$layout| $body),
            (Family::Vector, _) => with_layout!(@ Vector<_, 2>, simd, shape, |$layout| $body),
            (Family::Morton, 8) => with_layout!(@ Morton<_, 1>, simd, shape, |$layout| $body),
            (Family::Morton, _) => with_layout!(@ Morton<_, 2>, simd, shape, |$layout| $body),
        })
    }};
}

pub(super) use {with_layout, with_simd};
