//! Every key so far, without its bytes.

use std::collections::BTreeSet;

use crate::batch::drive;
use crate::format::{Reader, Tag, Writer};
use crate::table::Table;
use crate::{Error, Fact, Facts, Hashing, Identity, Key, Result, Summary};

const KEYS: Tag = *b"keys";
/// Tables double one at a time, so growth needs little spare memory.
const SHARDS: usize = 16;

/// Says whether a key is new. It compares 128 bits, so among a trillion keys the chance that it takes
/// any for another is below one in 10^14. A key takes 19 to 64 bytes, and 16 in a file.
///
/// ```
/// use tamis::sketch::Seen;
///
/// let mut seen = Seen::new();
/// assert!(seen.add("a")? && seen.add("b")? && !seen.add("a")?);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Seen {
    hashing: Hashing,
    /// The second half of an identity by the first.
    shards: [Table<u64>; SHARDS],
    /// Those that a table cannot tell from another key or from an empty slot.
    others: BTreeSet<Identity>,
}

impl Default for Seen {
    fn default() -> Self {
        Self::new()
    }
}

impl Seen {
    /// No keys, and no limit.
    pub fn new() -> Self {
        let shards = std::array::from_fn(|_| Table::with_limit(usize::MAX));
        Self { hashing: Hashing::default(), shards, others: BTreeSet::new() }
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// Makes it refuse keys, with [`Error::Full`], rather than grow past `bytes`.
    pub fn with_limit(mut self, bytes: usize) -> Result<Self> {
        let fits = self.shards.iter_mut().all(|shard| shard.set_limit(bytes / SHARDS));
        if fits { Ok(self) } else { Err(self.full()) }
    }

    #[cold]
    fn full(&self) -> Error {
        Error::Full(format!("the memory is full at {} different keys", self.len()))
    }

    /// How many keys it holds.
    pub fn len(&self) -> usize {
        self.shards.iter().map(Table::len).sum::<usize>() + self.others.len()
    }

    /// Whether it holds none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Adds `key`, and says whether it is new.
    pub fn add(&mut self, key: impl Key) -> Result<bool> {
        self.add_identity(self.hashing.identity(key))
    }

    /// Adds the keys with these [identities](Hashing::identity) in order, and appends to `new` the position
    /// of each that is new. After an error, the keys before the refused one are held.
    pub fn add_identities(&mut self, keys: &[Identity], new: &mut Vec<usize>) -> Result<()> {
        let mut result = Ok(());
        let locate =
            |seen: &Self, at: usize| seen.shards[keys[at][0] as usize % SHARDS].prefetch(keys[at][0]);
        drive(self, keys.len(), locate, |seen, at, ()| {
            if result.is_ok() {
                match seen.add_identity(keys[at]) {
                    Ok(true) => new.push(at),
                    Ok(false) => {}
                    Err(error) => result = Err(error),
                }
            }
        });
        result
    }

    #[inline(always)]
    fn add_identity(&mut self, key @ [first, second]: Identity) -> Result<bool> {
        if first <= 1 || second == 0 {
            return Ok(self.others.insert(key));
        }
        match self.shards[first as usize % SHARDS].entry(first) {
            Some(held) if *held == second => Ok(false),
            Some(held @ 0) => {
                *held = second;
                Ok(true)
            }
            Some(_) => Ok(self.others.insert(key)),
            None => Err(self.full()),
        }
    }

    /// The identity of each key, in an order that differs from run to run.
    pub fn identities(&self) -> impl Iterator<Item = Identity> {
        let held = self.shards.iter().flat_map(Table::iter).map(|(first, &second)| [first, second]);
        held.chain(self.others.iter().copied())
    }
}

impl Summary for Seen {
    const KIND: &'static str = "seen";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![("keys", Fact::Count(self.len() as u64))]
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        let mut both = self.clone();
        other.identities().try_for_each(|key| both.add_identity(key).map(drop))?;
        *self = both;
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut bytes = Vec::with_capacity(size_of::<Identity>() * self.len());
        self.identities().for_each(|key| bytes.extend_from_slice(bytemuck::bytes_of(&key)));
        bytes.as_chunks_mut::<16>().0.sort_unstable_by_key(|&key| u128::from_le_bytes(key));
        file.section(KEYS, bytes);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let mut seen = Self::new().with_hashing(file.hashing());
        for keys in file.take::<Identity>(KEYS)?.chunks(1 << 16) {
            seen.add_identities(keys, &mut Vec::new())?;
        }
        Ok(seen)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_that_share_half_an_identity_stay_apart() {
        let keys = [[7, 1], [7, 2], [0, 5], [1, 5], [9, 0], [9, 3]];
        let (mut seen, mut new) = (Seen::new(), Vec::new());
        seen.add_identities(&[keys, keys].concat(), &mut new).unwrap();
        Seen::from_bytes(&seen.to_bytes()).unwrap().add_identities(&keys, &mut new).unwrap();
        assert_eq!(new, [0, 1, 2, 3, 4, 5]);
    }
}
