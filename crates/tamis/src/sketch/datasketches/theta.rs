//! Their theta sketch.

use datasketches::common::NumStdDev::Three;
use datasketches::theta::{CompactThetaSketch, ThetaSketch, ThetaSketchBuilder, ThetaUnionBuilder};

use super::{IMAGE, Item, damaged, invalid};
use crate::format::{Encoder, Reader, Writer};
use crate::sketch::{Budgeted, bounds};
use crate::{Estimate, Fact, Facts, Hashing, Result, Summary};

const MIN_PRECISION: u8 = 4;
const DEFAULT_PRECISION: u8 = 12;
const MAX_PRECISION: u8 = 26;

/// A set that Apache DataSketches can read, merge and intersect. Its count is exact while it is small,
/// and then has bounds that hold 99% of the time.
///
/// ```
/// let mut users = tamis::sketch::datasketches::Theta::new();
/// users.add_many(["ada", "grace", "ada"]);
/// assert_eq!(users.estimate(), tamis::Estimate::exact(2.0));
/// ```
#[derive(Clone, Debug)]
pub struct Theta {
    /// The keys since it was last read or merged, and those before, which their crate cannot add to.
    recent: ThetaSketch,
    earlier: CompactThetaSketch,
    hashing: Hashing,
}

impl Default for Theta {
    fn default() -> Self {
        Self::with_precision(DEFAULT_PRECISION).expect("it is in range")
    }
}

impl Theta {
    /// A set of 4,096 hashes, their default, with a standard error of 1.6%.
    pub fn new() -> Self {
        Self::default()
    }

    /// A set of `2^precision` hashes. Their name for it is `lg_k`, from 4 to 26.
    pub fn with_precision(precision: u8) -> Result<Self> {
        let recent = ThetaSketchBuilder::default().lg_k(precision).build().map_err(invalid)?;
        Ok(Self { earlier: recent.compact(true), recent, hashing: Hashing::default() })
    }

    /// The smallest set whose count has a relative standard error of at most `error`.
    pub fn with_error(error: f64) -> Result<Self> {
        let precisions = MIN_PRECISION.into()..=MAX_PRECISION.into();
        let precision =
            bounds::precision_for(error, precisions, |precision| f64::from((1 << precision) - 1).powf(-0.5))?;
        Self::with_precision(precision as u8)
    }

    /// Adds `key` to the set.
    pub fn add<'a>(&mut self, key: impl Into<Item<'a>>) {
        self.add_many([key]);
    }

    /// Adds each key.
    pub fn add_many<'a>(&mut self, keys: impl IntoIterator<Item: Into<Item<'a>>>) {
        keys.into_iter().map(Into::into).filter(Item::is_counted).for_each(|key| self.recent.update(key));
    }

    /// Their estimate: exact, or with their bounds at three standard deviations.
    pub fn estimate(&self) -> Estimate {
        let all = self.compact();
        if !all.is_estimation_mode() {
            return Estimate::exact(all.estimate());
        }
        bounds::likely(all.estimate(), all.lower_bound(Three).floor(), all.upper_bound(Three).ceil())
    }

    /// The logarithm of the number of hashes that a union keeps.
    pub fn precision(&self) -> u8 {
        self.recent.lg_k()
    }

    /// Their bytes do not record the precision, so it is one that loses no hash.
    pub(super) fn import(bytes: &[u8]) -> Result<Self> {
        let all = CompactThetaSketch::deserialize(bytes).map_err(damaged)?;
        let precision = all.num_retained().next_power_of_two().ilog2() as u8;
        Self::holding(all, precision.clamp(DEFAULT_PRECISION, MAX_PRECISION))
    }

    pub(super) fn export(&self) -> Vec<u8> {
        self.compact().serialize()
    }

    fn holding(earlier: CompactThetaSketch, precision: u8) -> Result<Self> {
        Ok(Self { earlier, ..Self::with_precision(precision)? })
    }

    fn compact(&self) -> CompactThetaSketch {
        match (self.earlier.is_empty(), self.recent.is_empty()) {
            (true, _) => self.recent.compact(true),
            (false, true) => self.earlier.clone(),
            (false, false) => self.union(self.precision(), None),
        }
    }

    fn union(&self, precision: u8, other: Option<&Self>) -> CompactThetaSketch {
        let mut union = ThetaUnionBuilder::default().lg_k(precision).build().expect("it is in range");
        for set in other.into_iter().chain([self]) {
            union.update(&set.earlier).and(union.update(&set.recent)).expect("all have the default seed");
        }
        union.to_sketch(true)
    }
}

impl Budgeted for Theta {
    fn memory(&self) -> usize {
        self.recent.estimated_size() + self.earlier.estimated_size()
    }

    /// Lowers the precision until what it holds now fits.
    fn set_memory(&mut self, bytes: usize) {
        while self.memory() > bytes && self.precision() > MIN_PRECISION {
            let precision = self.precision() - 1;
            *self = Self::holding(self.union(precision, None), precision).expect("it is in range");
        }
    }

    fn is_exact(&self) -> bool {
        self.estimate().is_exact()
    }
}

impl Summary for Theta {
    const KIND: &'static str = "datasketches-theta";

    /// Their format fixes the hash, so this is always the default.
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let (mut facts, all) = (self.estimate().count_facts(), self.compact());
        facts.extend([
            ("precision", Fact::Count(self.precision().into())),
            ("retained", Fact::Count(all.num_retained() as u64)),
            ("theta", Fact::Number(all.theta())),
        ]);
        facts
    }

    /// The union, at the lower of the two precisions.
    fn merge(&mut self, other: &Self) -> Result<()> {
        let precision = self.precision().min(other.precision());
        // A sketch that stands in for its keys keeps its estimate.
        let is_copy = self.recent.is_empty() && self.earlier.is_empty() && precision == other.precision();
        *self = Self::holding(
            if is_copy { other.compact() } else { self.union(precision, Some(other)) },
            precision,
        )?;
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.number(self.precision()).bytes(&self.export());
        file.section(IMAGE, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        file.decode(IMAGE, |from| {
            let precision = from.number()?;
            Self::holding(Self::import(from.bytes()?)?.earlier, precision)
        })
    }
}
