//! The keys that must not match: an exact list in memory, which is read only after a match.

use std::collections::HashSet;

use tamis::{Key, Result};

use super::CascadeFilter;

impl CascadeFilter {
    /// Makes `key` stop matching until it is inserted again, and says whether it matched. This
    /// serves for a false positive and for a member alike, and never affects another key.
    ///
    /// It is refused once the list has a key for every 512 bytes of the budget, and 65,536 more.
    pub fn hide(&mut self, key: impl Key) -> Result<bool> {
        Ok(self.hide_many(&[key])? == 1)
    }

    /// Hides each key in order, and says how many matched.
    pub fn hide_many<K: Key>(&mut self, keys: &[K]) -> Result<usize> {
        let before = self.exceptions.len();
        for keys in keys.chunks(self.plan.batch()) {
            let (hashes, mut found) = (self.hashes(keys), vec![false; keys.len()]);
            self.contains_hashed(&hashes, |at| &keys[at], &mut found)?;
            for ((&hash, key), _) in hashes.iter().zip(keys).zip(found).filter(|(_, found)| *found) {
                if !self.exceptions.is_hidden(hash, || key) {
                    self.plan.check_exceptions(self.exceptions.len() + 1)?;
                    self.exceptions.hide(hash, key);
                }
            }
        }
        Ok(self.exceptions.len() - before)
    }

    /// The hashes of the keys that `other` hides and that this has fingerprints for.
    pub(super) fn overruling(&self, other: &Self) -> Result<HashSet<u64>> {
        let hashes: Vec<_> = other.exceptions.identities().iter().map(|identity| identity[0]).collect();
        let matched = self.look_up(&hashes, false)?.into_iter().filter(|probe| probe.count > 0);
        Ok(matched.map(|probe| hashes[probe.at as usize]).collect())
    }
}
