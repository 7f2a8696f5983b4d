//! Runs an operation over many keys while the memory for later ones is on its way.
//!
//! A table that outgrows the cache costs a trip to memory for each key. An operation is split into
//! *locate*, which finds the key's place and starts loading it, and *probe*, which does the work
//! there. The driver keeps *locate* some keys ahead of *probe*, so the trips overlap.

/// How many keys a batch call hashes at a time. Their hashes stay in the nearest cache.
pub(crate) const CHUNK: usize = 1024;

/// How many keys *locate* runs ahead.
pub(crate) const AHEAD: usize = 32;

/// Calls `locate(state, i)` and, some keys later, `probe(state, i, place)`, for each `i` below
/// `len` in order. `locate` should prefetch the place that it returns.
#[inline(always)]
pub fn drive<S: ?Sized, P: Copy + Default>(
    state: &mut S,
    len: usize,
    locate: impl Fn(&S, usize) -> P,
    mut probe: impl FnMut(&mut S, usize, P),
) {
    let mut places = [P::default(); AHEAD];
    for (index, place) in places.iter_mut().enumerate().take(len) {
        *place = locate(state, index);
    }
    let steady = len.saturating_sub(AHEAD);
    for index in 0..steady {
        let place = std::mem::replace(&mut places[index % AHEAD], locate(state, index + AHEAD));
        probe(state, index, place);
    }
    for index in steady..len {
        probe(state, index, places[index % AHEAD]);
    }
}

/// Some of the first 64 items of a batch, as a bit for each. Sorting items by such masks, then
/// running through each sort, takes the place of a branch that could not be predicted.
#[derive(Clone, Copy)]
pub(crate) struct Picked(pub u64);

impl Picked {
    pub const MOST: usize = 64;
}

impl Iterator for Picked {
    type Item = usize;

    #[inline(always)]
    fn next(&mut self) -> Option<usize> {
        let at = std::num::NonZero::new(self.0)?.trailing_zeros();
        self.0 &= self.0 - 1;
        Some(at as usize)
    }
}
