//! The slots and the gate, at one width of counter.
//!
//! For a key outside the table, each of its two counters holds at least its periods so far, and
//! without this period's rise at least its periods before this one. Who is admitted and who is
//! evicted decides only how tight the bounds are.

use bytemuck::Pod;

use super::keys::{Store, Stored};
use crate::bits::locate;
use crate::buffer::Buffer;
use crate::key::mix;

pub(super) const SLOTS: usize = 16;

/// A counter of one, two or four bytes.
pub(super) trait Field: Pod + Into<u32> {
    fn of(value: u32) -> Self;
}

macro_rules! fields {
    ($($type:ty),*) => {$(
        impl Field for $type {
            #[inline(always)]
            fn of(value: u32) -> Self {
                value as Self
            }
        }
    )*};
}
fields!(u8, u16, u32);

/// Evaluates `$body` with `$F` as the [`Field`] of `$width` bytes.
macro_rules! with_field {
    ($width:expr, $F:ident => $body:expr) => {
        match $width {
            1 => {
                type $F = u8;
                $body
            }
            2 => {
                type $F = u16;
                $body
            }
            _ => {
                type $F = u32;
                $body
            }
        }
    };
}
pub(super) use with_field;

/// A slot without its key. It is empty if `count` is zero.
#[derive(Clone, Copy)]
pub(super) struct Slot {
    /// The period in which the key was last seen.
    pub last: u32,
    /// Its periods since it was admitted.
    pub count: u32,
    /// The most that it can have had before.
    pub err: u32,
}

/// The `last`, `count` and `err` of a bucket's slots, which fill from the first.
type Bucket<F> = [[F; SLOTS]; 3];

#[derive(Clone, Debug)]
pub(super) struct Cells {
    pub words: Buffer<[u64; SLOTS]>,
    /// A [`Bucket`] for each of `words`.
    pub buckets: Buffer<u8>,
    /// Two rows of counters: twice the value, plus one if it rose in this period.
    pub gate: Buffer<u8>,
    pub store: Store,
    pub now: u32,
    /// A key found no room in the store, so an empty slot no longer proves that its key is new.
    pub crowded: bool,
}

impl Cells {
    #[inline(always)]
    fn bucket<F: Field>(&self, bucket: usize) -> &Bucket<F> {
        bytemuck::from_bytes(&self.buckets[bucket * size_of::<Bucket<F>>()..][..size_of::<Bucket<F>>()])
    }

    #[inline(always)]
    pub fn slot<F: Field>(&self, bucket: usize, at: usize) -> Slot {
        let [last, count, err] = self.bucket::<F>(bucket);
        Slot { last: last[at].into(), count: count[at].into(), err: err[at].into() }
    }

    #[inline(always)]
    fn set<F: Field>(&mut self, bucket: usize, at: usize, slot: Slot) {
        let bytes = &mut self.buckets[bucket * size_of::<Bucket<F>>()..][..size_of::<Bucket<F>>()];
        let [last, count, err]: &mut Bucket<F> = bytemuck::from_bytes_mut(bytes);
        (last[at], count[at], err[at]) = (F::of(slot.last), F::of(slot.count), F::of(slot.err));
    }

    #[inline(always)]
    pub fn counter<F: Field>(&self, place: usize) -> u32 {
        bytemuck::cast_slice::<_, F>(&self.gate)[place].into()
    }

    #[inline(always)]
    pub fn places<F: Field>(&self, hash: u64) -> [usize; 2] {
        let (row, hash) = (self.gate.len() / size_of::<F>() / 2, mix(hash));
        [locate(hash, row), row + locate(hash.rotate_left(32), row)]
    }

    pub fn begin<F: Field>(&mut self, period: u32) {
        self.now = period;
        for counter in bytemuck::cast_slice_mut::<_, F>(&mut self.gate) {
            *counter = F::of((*counter).into() & !1);
        }
    }

    /// The key's bucket, and its slot if it has one.
    #[inline(always)]
    pub fn find<F: Field, K: Stored + ?Sized>(&self, key: &K, hash: u64) -> (usize, Option<usize>) {
        let bucket = locate(hash, self.words.len());
        let words = &self.words[bucket];
        let mut alike =
            (0..SLOTS).fold(0u32, |mask, at| mask | u32::from(key.resembles(hash, words[at])) << at);
        while alike != 0 {
            let at = alike.trailing_zeros() as usize % SLOTS;
            if self.slot::<F>(bucket, at).count > 0 && key.is(&words[at], &self.store) {
                return (bucket, Some(at));
            }
            alike &= alike - 1;
        }
        (bucket, None)
    }

    #[inline(always)]
    pub fn add<F: Field, K: Stored + ?Sized>(&mut self, key: &K, hash: u64, hash_of: impl Fn(&K) -> u64) {
        let (bucket, found) = self.find::<F, K>(key, hash);
        if let Some(at) = found {
            let slot = self.slot::<F>(bucket, at);
            let count = slot.count + u32::from(slot.last != self.now);
            return self.set::<F>(bucket, at, Slot { last: self.now, count, ..slot });
        }
        let places = self.places::<F>(hash);
        let before = old(self.counter::<F>(places[0])).min(old(self.counter::<F>(places[1])));
        let [_, count, err] = self.bucket::<F>(bucket);
        let price = (0..SLOTS).fold(u32::MAX, |least, at| least.min(2 * count[at].into() + err[at].into()));
        let admitted = before >= price && {
            let at = self.weakest::<F>(bucket, 0);
            self.yields(self.slot::<F>(bucket, at), before)
                && self.admit::<F, K>(key, hash, (bucket, at), before, hash_of)
        };
        if !admitted {
            self.raise::<F>(places, before, before + 1);
        }
    }

    /// The slot with the least claim to stay, of those with a count of at least `least`, if any has.
    #[inline(always)]
    fn weakest<F: Field>(&self, bucket: usize, least: u32) -> usize {
        let [last, count, err] = self.bucket::<F>(bucket);
        let mut claims = [0; SLOTS];
        for (at, claim) in claims.iter_mut().enumerate() {
            let (count, err): (u32, u32) = (count[at].into(), err[at].into());
            *claim = if count < least { u32::MAX } else { 2 * count + err.min(32 * count) };
        }
        let weakest = claims.iter().fold(u32::MAX, |weakest, &claim| weakest.min(claim));
        let age = |at: usize| last[at].into() << 4 | at as u32 | u32::from(claims[at] != weakest) << 31;
        (0..SLOTS).fold(u32::MAX, |oldest, at| oldest.min(age(at))) as usize % SLOTS
    }

    /// Whether a slot is given up to a key with at most `before` earlier periods. An empty one always is.
    #[inline(always)]
    fn yields(&self, Slot { last, count, err }: Slot, before: u32) -> bool {
        (last != self.now) & (before >= 2 * count + err)
    }

    /// Gives the key a slot that yields, unless the store has no room for it.
    #[inline(never)]
    fn admit<F: Field, K: Stored + ?Sized>(
        &mut self,
        key: &K,
        hash: u64,
        (bucket, mut at): (usize, usize),
        before: u32,
        hash_of: impl Fn(&K) -> u64,
    ) -> bool {
        let is_empty = self.slot::<F>(bucket, at).count == 0;
        let err = if is_empty && self.store.has_room(key.cost(), 0) {
            if self.crowded { before } else { 0 }
        } else {
            if is_empty {
                (self.crowded, at) = (true, self.weakest::<F>(bucket, 1));
            }
            let slot @ Slot { count, err, .. } = self.slot::<F>(bucket, at);
            if count == 0 || !self.yields(slot, before) {
                return false;
            }
            let victim = K::behind(&self.words[bucket][at], &self.store);
            if !self.store.has_room(key.cost(), victim.cost()) {
                return false;
            }
            let (places, freed) = (self.places::<F>(hash_of(victim)), victim.cost());
            self.store.live -= freed;
            self.raise::<F>(places, count + err, count + err);
            self.set::<F>(bucket, at, Slot { last: 0, count: 0, err: 0 });
            before
        };
        if self.store.is_at_end(key.cost()) {
            let buckets = bytemuck::cast_slice::<_, Bucket<F>>(&self.buckets);
            let counts = buckets.iter().flat_map(|[_, count, _]| count);
            let words = self.words.iter_mut().flatten().zip(counts);
            self.store.pack(words.filter(|(_, count)| (**count).into() > 0).map(|(word, _)| word).collect());
        }
        self.words[bucket][at] = key.put(hash, &mut self.store);
        self.set::<F>(bucket, at, Slot { last: self.now, count: 1, err });
        true
    }

    #[inline(always)]
    fn raise<F: Field>(&mut self, places: [usize; 2], before: u32, total: u32) {
        let gate = bytemuck::cast_slice_mut::<_, F>(&mut self.gate);
        for place in places {
            let counter = gate[place].into();
            let value = total.max(counter >> 1);
            gate[place] = F::of(value << 1 | u32::from(value > old(counter).max(before)));
        }
    }
}

/// A counter's value before this period.
#[inline(always)]
pub(super) fn old(counter: u32) -> u32 {
    (counter >> 1).wrapping_sub(counter & 1)
}
