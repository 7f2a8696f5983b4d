//! What a [`Top`] knows of any key, by its hash. This is how two summaries are compared.

use itertools::Either;

use super::{State, Top, Weight};

impl<W: Weight> Top<W> {
    /// The least and the most that the count of the key with this hash can be.
    pub fn bounds_of(&self, hash: u64) -> (W, W) {
        match &self.state {
            State::Exact(exact) => [exact.get(hash).unwrap_or_default(); 2].into(),
            State::Bounded(bounded) => bounded.bounds_of(hash),
        }
    }

    /// The hash of each key that has a count of its own, with its bytes if they are held.
    pub fn known(&self) -> impl Iterator<Item = (u64, Option<&[u8]>)> {
        match &self.state {
            State::Exact(exact) => Either::Left(exact.entries().map(|(hash, _, key)| (hash, key))),
            State::Bounded(bounded) => Either::Right(bounded.tracked().map(|t| (t.hash, Some(t.key)))),
        }
    }

    /// The most that a key can have which is not [`known`](Self::known).
    pub fn max_unknown(&self) -> W {
        crate::sketch::ranked::Ranked::ceiling(self).unwrap_or_default()
    }
}
