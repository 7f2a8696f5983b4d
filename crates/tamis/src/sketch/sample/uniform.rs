//! The uniform sample. It draws the gap to the next item that it takes, and never looks at the others.

use super::{Draw, Sample};
use crate::sketch::bounds::{likely, proportion};
use crate::{Estimate, Key, Result};

#[derive(Clone, Debug)]
pub struct Uniform;

impl Draw for Uniform {
    const KIND: &'static str = "sample";
    const SPARE: usize = 0;
}

/// A uniform sample: every set of `size` items of the stream is equally likely.
///
/// ```
/// use tamis::sketch::Reservoir;
///
/// let mut sample = Reservoir::new(500)?.with_seed(1);
/// sample.add_many(&Vec::from_iter(0..100_000))?;
/// assert_eq!(sample.items().len(), 500);
/// let round = sample.count(|item| item.ends_with(b"0"));
/// assert!(round.lower <= 10_000.0 && 10_000.0 <= round.upper);
/// # Ok::<(), tamis::Error>(())
/// ```
pub type Reservoir = Sample<Uniform>;

impl Reservoir {
    /// Offers `item`. It fails only after 2^64 items.
    #[inline]
    pub fn add(&mut self, item: impl Key) -> Result<()> {
        self.add_each(1, |_| &item)
    }

    /// Offers each item, faster than one by one.
    pub fn add_many<K: Key>(&mut self, items: &[K]) -> Result<()> {
        self.add_each(items.len() as u64, |index| &items[index as usize])
    }

    /// Offers `count` items, and asks `item` for the few that it takes, by their index.
    #[inline]
    pub fn add_each<K: Key>(&mut self, count: u64, mut item: impl FnMut(u64) -> K) -> Result<()> {
        let (seen, mut next) = (self.seen_after(count)?, 0);
        while self.gap < count - next {
            let (index, limit) = (next + self.gap, self.limit.min(1.0));
            self.keep(item(index), 1.0, self.seen + index, |random| limit * random.unit());
            self.draw_gap();
            next = index + 1;
        }
        (self.gap, self.seen) = (self.gap - (count - next), seen);
        Ok(())
    }

    /// How many items of the stream pass `test`: exact while the sample holds them all, and then
    /// unbiased, with bounds that hold 99% of the time.
    pub fn count(&self, mut test: impl FnMut(&[u8]) -> bool) -> Estimate {
        let sample = self.lowest(self.size);
        let (passed, held) =
            (sample.iter().filter(|entry| test(&entry.item)).count() as u64, sample.len() as u64);
        if held == self.seen {
            return Estimate::exact(passed as f64);
        }
        let ((lower, upper), seen) = (proportion(passed, held), self.seen as f64);
        let (least, most) = (passed as f64, (self.seen - (held - passed)) as f64);
        likely(least / held as f64 * seen, (lower * seen).max(least), (upper * seen).min(most))
    }
}
