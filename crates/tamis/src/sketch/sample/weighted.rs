//! The weighted samples, and their estimates of a subset's weight.
//!
//! Let `t` be the first tag that is not in the sample. Given the other tags, an item is in the sample
//! if its own is below `t`, which has a known chance; its weight over that chance is an unbiased
//! estimate. The number of items drawn varies no more than a Poisson count, which gives the bounds.

use super::{Draw, Sample, SampleItem, check_weight, is_weight};
use crate::sketch::bounds::{likely, population};
use crate::{Error, Estimate, Key, Result};

/// A [`Draw`] by weight.
pub trait ByWeight: Draw {
    /// The tag of an item of weight 1 that drew `unit`. It is at least `unit`.
    #[doc(hidden)]
    fn tag(unit: f64) -> f64;

    /// The chance that the tag of an item of weight 1 is below `limit`.
    #[doc(hidden)]
    fn chance(limit: f64) -> f64;

    /// What a drawn item added to the expected number of draws, unless it was certain to be drawn.
    #[doc(hidden)]
    fn exposure(weight: f64, tag: f64, limit: f64) -> Option<f64>;
}

#[derive(Clone, Debug)]
pub struct Priority;

#[derive(Clone, Debug)]
pub struct Successive;

/// A weighted sample for estimating the total weight of any subset, chosen afterwards (Duffield,
/// Lund and Thorup). An item's chance is in proportion to its weight, and the heaviest are certain.
///
/// Estimates are unbiased, and that of the whole weight `W` has a variance of at most `W² / (size - 1)`.
///
/// ```
/// use tamis::sketch::PrioritySample;
///
/// let mut flows = PrioritySample::new(200)?.with_seed(1);
/// (0..10_000).try_for_each(|flow| flows.add(flow, if flow == 7 { 1e6 } else { 10.0 }))?;
/// let bytes = flows.sum(|flow| flow.ends_with(b"7"));
/// assert!(bytes.lower <= 1_009_990.0 && 1_009_990.0 <= bytes.upper);
/// # Ok::<(), tamis::Error>(())
/// ```
pub type PrioritySample = Sample<Priority>;

/// Successive draws without replacement: each picks one of the remaining items in proportion to
/// its weight (Efraimidis and Spirakis).
///
/// ```
/// use tamis::sketch::WeightedReservoir;
///
/// let mut raffle = WeightedReservoir::new(2)?;
/// raffle.add_many(&["ada", "grace", "alan"], &[3.0, 1.0, 0.0])?;
/// assert!(raffle.draws().iter().all(|winner| winner.item != b"alan"));
/// # Ok::<(), tamis::Error>(())
/// ```
pub type WeightedReservoir = Sample<Successive>;

impl Draw for Priority {
    const KIND: &'static str = "priority-sample";
    const SPARE: usize = 1;
}

impl Draw for Successive {
    const KIND: &'static str = "weighted-sample";
    const SPARE: usize = 1;
}

impl ByWeight for Priority {
    fn tag(unit: f64) -> f64 {
        unit
    }

    fn chance(limit: f64) -> f64 {
        limit.min(1.0)
    }

    fn exposure(weight: f64, _: f64, limit: f64) -> Option<f64> {
        Some(weight * limit).filter(|&chance| chance < 1.0)
    }
}

impl ByWeight for Successive {
    fn tag(unit: f64) -> f64 {
        -libm::log1p(-unit)
    }

    fn chance(limit: f64) -> f64 {
        -libm::expm1(-limit)
    }

    /// A tag is the time at which an item is drawn, and until then the item adds its weight to the
    /// rate of draws.
    fn exposure(weight: f64, tag: f64, _: f64) -> Option<f64> {
        Some(weight * tag)
    }
}

/// Bounds on the weight that was not drawn. Each unit of it adds `limit` to the expected number of
/// draws, and `drawn` says what each drawn item added.
fn poisson_rest(drawn: impl Iterator<Item = f64>, limit: f64) -> [f64; 2] {
    /// With so small a chance, a binomial count is a Poisson one.
    const RARE: f64 = 1e-9;
    let (count, explained) = drawn.fold((0, 0.0), |(count, sum), part| (count + 1, sum + part));
    let expected = population(count, RARE);
    [expected.lower, expected.upper].map(|bound| (bound * RARE - explained).max(0.0) / limit)
}

impl<D: ByWeight> Sample<D> {
    /// Offers `item`. A weight is from 1e-100 to 1e100, or zero for an item that is never drawn.
    #[inline]
    pub fn add(&mut self, item: impl Key, weight: f64) -> Result<()> {
        self.add_each(&[weight], |_| &item)
    }

    /// Offers each item with its weight, or none if a weight is refused.
    pub fn add_many<K: Key>(&mut self, items: &[K], weights: &[f64]) -> Result<()> {
        if items.len() != weights.len() {
            return Err(Error::Invalid(format!(
                "there are {} weights for {} items",
                weights.len(),
                items.len()
            )));
        }
        self.add_each(weights, |index| &items[index])
    }

    /// Offers an item for each weight, and asks `item` for the few that it takes, by their index.
    #[inline]
    pub fn add_each<K: Key>(&mut self, weights: &[f64], mut item: impl FnMut(usize) -> K) -> Result<()> {
        let seen = self.seen_after(weights.len() as u64)?;
        if !weights.iter().fold(true, |sound, &weight| sound & is_weight(weight)) {
            return weights.iter().copied().try_for_each(check_weight);
        }
        let (mut random, mut limit) = (self.random, self.limit);
        for (index, &weight) in weights.iter().enumerate() {
            // A weight of zero fails this even against an infinite limit.
            let unit = random.unit();
            if unit < weight * limit && D::tag(unit) < weight * limit {
                self.random = random;
                // While every item is taken, a tag can wait for its own item to stir the generator.
                self.keep(item(index), weight, self.seen + index as u64, |random| {
                    D::tag(if limit.is_finite() { unit } else { random.unit() }) / weight
                });
                (random, limit) = (self.random, self.limit);
            }
        }
        (self.random, self.seen) = (random, seen);
        Ok(())
    }

    /// The sample in the order of its draws, so that its first `n` items are a sample of `n`.
    pub fn draws(&self) -> Vec<SampleItem<'_>> {
        self.lowest(self.size).into_iter().map(|entry| self.item(entry)).collect()
    }

    /// The total weight of the stream's items that pass `test`: exact while the sample holds them
    /// all, and then unbiased, with bounds that hold 99% of the time.
    pub fn sum(&self, mut test: impl FnMut(&[u8]) -> bool) -> Estimate {
        let mut inside = self.lowest(self.size + 1);
        let limit = inside.get(self.size).map(|spare| spare.tag);
        inside.truncate(self.size);
        inside.retain(|entry| test(&entry.item));
        let known = inside.iter().fold(0.0, |sum, entry| sum + entry.weight);
        let Some(limit) = limit else { return Estimate::exact(known) };
        let value =
            inside.iter().fold(0.0, |sum, entry| sum + entry.weight / D::chance(entry.weight * limit));
        let drawn = inside.iter().filter_map(|entry| D::exposure(entry.weight, entry.tag, limit));
        let [lower, upper] = poisson_rest(drawn, limit);
        likely(value, known + lower, known + upper)
    }
}
