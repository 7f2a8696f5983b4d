//! Upper bounds on the weights of the keys that a summary does not track.

use crate::Result;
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
    counters: Buffer<W::Raw>,
}

impl<W: Weight> CounterGate<W> {
    /// The largest gate that fits `bytes`, or one of a single counter.
    pub fn within(bytes: usize) -> Self {
        Self { counters: Buffer::zeroed(1 << (bytes / size_of::<W::Raw>()).max(1).ilog2()) }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.counters)
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        prefetch(self.counters.as_ptr().wrapping_add(self.place(hash)));
    }

    #[inline(always)]
    pub fn get(&self, hash: u64) -> W {
        W::from_raw(self.counters[self.place(hash)])
    }

    /// Makes the counter of `hash` at least `weight`.
    #[inline(always)]
    pub fn raise(&mut self, hash: u64, weight: W) {
        let place = self.place(hash);
        self.counters[place] = W::from_raw(self.counters[place]).max(weight).raw();
    }

    /// The largest counter.
    pub fn ceiling(&self) -> W {
        self.counters.iter().map(|&raw| W::from_raw(raw)).max().unwrap_or_default()
    }

    /// Takes in `other`: by the larger counter if the two have seen different keys, else by the sum.
    pub fn absorb(&mut self, other: &Self, disjoint: bool) {
        let len = self.counters.len();
        for (place, raw) in self.counters.iter_mut().enumerate() {
            let classes = (place..other.counters.len().max(len)).step_by(len);
            let theirs = classes.map(|class| other.get(class as u64)).max().unwrap_or_default();
            let ours = W::from_raw(*raw);
            *raw = if disjoint { ours.max(theirs) } else { ours.plus(theirs) }.raw();
        }
    }

    pub fn write(&self, to: &mut Encoder) {
        to.size(self.counters.len());
        for &raw in self.counters.iter() {
            to.signed(W::from_raw(raw).units());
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
        Ok(Self { counters })
    }

    #[inline(always)]
    fn place(&self, hash: u64) -> usize {
        hash as usize & (self.counters.len() - 1)
    }
}
