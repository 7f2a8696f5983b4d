//! All the hashes of a set up to a threshold.

use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::sketch::bounds;
use crate::{Estimate, Result};

pub(super) struct Sample {
    /// In no order. None is zero, which a table counts as one.
    pub hashes: Vec<u64>,
    pub top: u64,
}

impl Sample {
    pub fn empty() -> Self {
        Self { hashes: Vec::new(), top: u64::MAX }
    }

    /// Whether the set is known to be empty. No hashes below a lower threshold only say that it is small.
    pub fn is_of_nothing(&self) -> bool {
        self.hashes.is_empty() && self.top == u64::MAX
    }

    /// The chance that a key is in the sample.
    pub fn theta(&self) -> f64 {
        (self.top as f64 + 1.0) / u64::MAX as f64
    }

    pub fn estimate(&self) -> Estimate {
        match self.top {
            u64::MAX => Estimate::exact(self.hashes.len() as f64),
            _ => bounds::population(self.hashes.len() as u64, self.theta().min(1f64.next_down())),
        }
    }

    pub fn up_to(mut self, top: u64) -> Self {
        self.top = self.top.min(top);
        self.hashes.retain(|&hash| hash <= top);
        self
    }

    /// The threshold ends just below the first hash that is left out, which makes the estimate unbiased.
    pub fn smallest(mut self, size: usize) -> Self {
        if self.hashes.len() > size {
            self.top = *self.hashes.select_nth_unstable(size).1 - 1;
            self.hashes.truncate(size);
        }
        self
    }

    pub fn encode(mut self, to: &mut Encoder) {
        self.hashes.sort_unstable();
        to.word(self.top).size(self.hashes.len());
        self.hashes.iter().fold(0, |previous, &hash| {
            to.number(hash - previous);
            hash
        });
    }

    pub fn decode(from: &mut Decoder) -> Result<Self> {
        let (top, mut hash) = (from.word()?, 0);
        check(top > 0, "its threshold is zero")?;
        let hashes = (0..from.count()?).map(|_| {
            let gap: u64 = from.number()?;
            check(gap > 0 && gap <= top - hash, "its hashes are out of order")?;
            hash += gap;
            Ok(hash)
        });
        Ok(Self { hashes: hashes.collect::<Result<_>>()?, top })
    }
}
