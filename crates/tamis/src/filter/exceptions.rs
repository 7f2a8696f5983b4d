//! An exact list of keys that must not match, which a budget can hold to a size.
//!
//! It holds 128 bits of each key: with a fingerprint, a member could share an exception and go missing.

use std::collections::{BTreeSet, VecDeque};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use crate::bits::locate;
use crate::format::{Tag, Writer};
use crate::table::Table;
use crate::{Hashing, Identity, Key};

const LEAST_BUDGET: usize = 4096;
const MOST_BUDGET: usize = 1 << 34;
/// Under a budget, the most keys that share their first hash with another.
const MOST_TWINS: usize = 8;
/// What a key takes under a budget: its slot in a table at 3/4 load, its place in the ring and two bytes of use bits.
const BYTES_PER_KEY: usize = 32;

/// The keys that a filter must not match, by their hash under its hashing and a second one.
///
/// [`Adaptive`](super::Adaptive) puts one around a filter. Use it alone for a filter of your own.
#[derive(Debug)]
pub struct Exceptions {
    /// The second hash by the first, so that a key which is not listed is spared its second hash.
    table: Table<u64>,
    /// Those whose first hash is taken in the table, or is one that it cannot tell from another.
    twins: BTreeSet<Identity>,
    second: Hashing,
    clock: Option<Clock>,
    evictions: u64,
}

/// Chooses what to evict: a key that no look-up has met since the hand last passed it.
#[derive(Debug)]
struct Clock {
    most: usize,
    /// The first hashes, from the hand on. Those that were revealed stay until it passes them.
    ring: VecDeque<u64>,
    /// A bit for each key, by its second hash. Few keys share one.
    used: Vec<AtomicU8>,
}

impl Clock {
    fn bit(&self, second: u64) -> (&AtomicU8, u8) {
        (&self.used[locate(second, self.used.len())], 1 << (second % 8))
    }

    /// Passes the key under the hand, and says whether that evicted it.
    fn tick(&mut self, table: &mut Table<u64>) -> bool {
        let Some(hash) = self.ring.pop_front() else { return false };
        let Some((byte, bit)) = table.get(hash).map(|&second| self.bit(second)) else { return false };
        if byte.fetch_and(!bit, Relaxed) & bit == 0 {
            return table.remove(hash);
        }
        self.ring.push_back(hash);
        false
    }
}

impl Exceptions {
    /// The section of a file that holds the list.
    pub const SECTION: Tag = *b"excp";

    /// An empty list for a filter with this `hashing`.
    pub fn new(hashing: &Hashing) -> Self {
        let second = hashing.second();
        Self {
            table: Table::with_limit(usize::MAX),
            twins: BTreeSet::new(),
            second,
            clock: None,
            evictions: 0,
        }
    }

    /// The list whose [`identities`](Self::identities) these are.
    pub fn from_identities(hashing: &Hashing, identities: &[Identity]) -> Self {
        let mut list = Self::new(hashing);
        identities.iter().for_each(|&identity| _ = list.add(identity));
        list
    }

    /// Its keys, in rising order.
    pub fn identities(&self) -> Vec<Identity> {
        let listed = self.table.iter().map(|(hash, &second)| [hash, second]);
        let mut all: Vec<_> = listed.chain(self.twins.iter().copied()).collect();
        all.sort_unstable();
        all
    }

    /// Adds its section to `file`, unless it is empty.
    pub fn write(&self, file: &mut Writer) {
        if !self.is_empty() {
            file.section(Self::SECTION, bytemuck::cast_slice(&self.identities()).to_vec());
        }
    }

    /// How many keys it holds.
    pub fn len(&self) -> usize {
        self.table.len() + self.twins.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let clock = self.clock.as_ref().map_or(0, |clock| clock.used.len() + 8 * clock.ring.capacity());
        self.table.memory() + self.twins.len() * size_of::<Identity>() + clock
    }

    /// How many keys it has given up to stay within its budget.
    pub fn evictions(&self) -> u64 {
        self.evictions
    }

    /// Holds it to `bytes`, taken as 4 KiB to 16 GiB: a key for every 32 bytes. Beyond that, a new
    /// key takes the place of one that has not been asked for lately.
    pub fn set_budget(&mut self, bytes: usize) {
        let most =
            (bytes.clamp(LEAST_BUDGET, MOST_BUDGET) - MOST_TWINS * size_of::<Identity>()) / BYTES_PER_KEY;
        let ring =
            self.identities().into_iter().filter(|&key| self.in_table(key)).map(|key| key[0]).collect();
        self.clock = Some(Clock { most, ring, used: (0..2 * most).map(|_| AtomicU8::new(0)).collect() });
        self.evict_down_to(most);
        if let Some(Clock { ring, .. }) = &mut self.clock {
            ring.shrink_to(most);
            ring.reserve_exact(most - ring.len());
        }
        self.table.set_limit(most / 3 * 4 * size_of::<Identity>());
    }

    /// Whether `key()`, whose hash is `hash`, is listed. Few keys that are not are asked for.
    #[inline]
    pub fn is_hidden<K: Key>(&self, hash: u64, key: impl FnOnce() -> K) -> bool {
        let suspect = self.table.get(hash).is_some() || !self.twins.is_empty();
        suspect && self.holds([hash, self.second.hash(key())])
    }

    /// Lists `key`, whose hash is `hash`, and says whether it is new.
    pub fn hide(&mut self, hash: u64, key: impl Key) -> bool {
        self.add([hash, self.second.hash(key)])
    }

    /// Takes `key`, whose hash is `hash`, off the list, and says whether it was there.
    pub fn reveal(&mut self, hash: u64, key: impl Key) -> bool {
        !self.is_empty() && self.take([hash, self.second.hash(key)])
    }

    /// Makes it the list of a merged filter, given whether `ours` and `theirs` matched a hash before
    /// the merge. A key stays listed unless the other side matched it. Returns how many did not stay.
    pub fn merge(&mut self, other: &Self, ours: impl Fn(u64) -> bool, theirs: impl Fn(u64) -> bool) -> usize {
        let overruled = |list: &Self, across: &Self, matched: &dyn Fn(u64) -> bool| -> (Vec<_>, Vec<_>) {
            list.identities().into_iter().partition(|&key| matched(key[0]) && !across.holds(key))
        };
        let ((lost, _), (refused, gained)) = (overruled(self, other, &theirs), overruled(other, self, &ours));
        lost.iter().for_each(|&identity| _ = self.take(identity));
        gained.into_iter().for_each(|identity| _ = self.add(identity));
        lost.len() + refused.len()
    }

    fn in_table(&self, [hash, second]: Identity) -> bool {
        hash > 1 && self.table.get(hash) == Some(&second)
    }

    fn holds(&self, identity: Identity) -> bool {
        let held = self.in_table(identity) || self.twins.contains(&identity);
        if let Some((byte, bit)) = self.clock.as_ref().filter(|_| held).map(|clock| clock.bit(identity[1]))
            && byte.load(Relaxed) & bit == 0
        {
            byte.fetch_or(bit, Relaxed);
        }
        held
    }

    fn add(&mut self, identity @ [hash, second]: Identity) -> bool {
        if self.holds(identity) {
            return false;
        }
        if hash <= 1 || self.table.get(hash).is_some() {
            while self.clock.is_some() && self.twins.len() >= MOST_TWINS {
                self.twins.pop_first();
                self.evictions += 1;
            }
            return self.twins.insert(identity);
        }
        if let Some(clock) = &self.clock {
            self.evict_down_to(clock.most - 1);
        }
        self.clock.iter_mut().for_each(|clock| clock.ring.push_back(hash));
        *self.table.entry(hash).expect("the table has room for more than the clock allows") = second;
        true
    }

    fn take(&mut self, identity: Identity) -> bool {
        if self.in_table(identity) { self.table.remove(identity[0]) } else { self.twins.remove(&identity) }
    }

    fn evict_down_to(&mut self, len: usize) {
        while let Some(clock) = self.clock.as_mut().filter(|clock| clock.ring.len() > len) {
            self.evictions += u64::from(clock.tick(&mut self.table));
        }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    #[test]
    fn it_is_an_exact_set_even_of_keys_that_share_a_hash() {
        let (rng, mut model) = (&mut Rng::with_seed(0), BTreeSet::new());
        let mut list = Exceptions::new(&Hashing::default());
        for _ in 0..200_000 {
            let (hash, key) = (rng.u64(..300), rng.u8(..3));
            assert_eq!(list.is_hidden(hash, || key), model.contains(&(hash, key)));
            match rng.bool() {
                true => assert_eq!(list.hide(hash, key), model.insert((hash, key))),
                false => assert_eq!(list.reveal(hash, key), model.remove(&(hash, key))),
            }
        }
        assert!(list.identities().iter().map(|key| key[0]).eq(model.iter().map(|key| key.0)));
    }

    #[test]
    fn a_budget_keeps_the_keys_in_use() {
        let hashing = Hashing::default();
        let (mut list, mut repeated) = (Exceptions::new(&hashing), 0);
        (0..5000).for_each(|key| assert!(list.hide(hashing.hash(key), key)));
        list.set_budget(32_200);
        for key in 5000..105_000 {
            assert!(list.hide(hashing.hash(key), key));
            let hot = key % 50;
            repeated += u64::from(list.hide(hashing.hash(hot), hot));
            assert!(list.memory() <= 32_200 && list.len() >= 1000);
        }
        assert_eq!(list.evictions(), 105_000 + repeated - list.len() as u64);
        // Evicting at random would drop a hot key 5,000 times.
        assert!(repeated < 100, "{repeated}");
    }
}
