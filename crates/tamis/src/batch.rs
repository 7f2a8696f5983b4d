//! Runs an operation over many keys while the memory for later ones is on its way.
//!
//! A table that outgrows the cache costs a trip to memory for each key. An operation is split into
//! *locate*, which finds the key's place and starts loading it, and *probe*, which does the work
//! there. The driver keeps *locate* some keys ahead of *probe*, so the trips overlap.

/// How many keys *locate* runs ahead.
const AHEAD: usize = 32;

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
    for index in 0..len {
        let place = places[index % AHEAD];
        if index + AHEAD < len {
            places[index % AHEAD] = locate(state, index + AHEAD);
        }
        probe(state, index, place);
    }
}
