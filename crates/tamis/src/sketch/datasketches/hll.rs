//! Their HyperLogLog.

use datasketches::common::NumStdDev::Three;
use datasketches::hll::{HllSketch, HllType, HllUnion};

use super::{IMAGE, Item, damaged, invalid};
use crate::error::check;
use crate::format::{Reader, Writer};
use crate::sketch::{Budgeted, bounds};
use crate::{Estimate, Fact, Facts, Hashing, Result, Summary};

const MIN_PRECISION: u8 = 4;
const MAX_PRECISION: u8 = 21;

/// A distinct count that Apache DataSketches can read and merge. Its bounds hold 99% of the time.
///
/// ```
/// let mut users = tamis::sketch::datasketches::Hll::new();
/// users.add_many(0..1000i64);
/// assert!(users.estimate().lower <= 1000.0 && 1000.0 <= users.estimate().upper);
/// ```
#[derive(Clone, Debug)]
pub struct Hll {
    sketch: HllSketch,
    hashing: Hashing,
}

impl Default for Hll {
    fn default() -> Self {
        Self::with_precision(12).expect("it is in range")
    }
}

impl Hll {
    /// A count with 4,096 registers, their default, and a standard error of 1.6%.
    pub fn new() -> Self {
        Self::default()
    }

    /// A count with `2^precision` registers of 4 bits. Their name for it is `lg_k`, from 4 to 21.
    pub fn with_precision(precision: u8) -> Result<Self> {
        Ok(Self {
            sketch: HllSketch::new(precision, HllType::Hll4).map_err(invalid)?,
            hashing: Hashing::default(),
        })
    }

    /// The smallest count whose relative standard error is at most `error`.
    pub fn with_error(error: f64) -> Result<Self> {
        let precisions = MIN_PRECISION.into()..=MAX_PRECISION.into();
        let precision =
            bounds::precision_for(error, precisions, |precision| 1.04 / f64::from(1 << precision).sqrt())?;
        Self::with_precision(precision as u8)
    }

    /// Counts `key`, unless it has been seen.
    pub fn add<'a>(&mut self, key: impl Into<Item<'a>>) {
        self.add_many([key]);
    }

    /// Counts each key.
    pub fn add_many<'a>(&mut self, keys: impl IntoIterator<Item: Into<Item<'a>>>) {
        keys.into_iter().map(Into::into).filter(Item::is_counted).for_each(|key| self.sketch.update(key));
    }

    /// Their estimate, with their bounds at three standard deviations.
    pub fn estimate(&self) -> Estimate {
        if self.is_exact() {
            return Estimate::exact(0.0);
        }
        let sketch = &self.sketch;
        bounds::likely(sketch.estimate(), sketch.lower_bound(Three).floor(), sketch.upper_bound(Three).ceil())
    }

    pub(super) fn import(bytes: &[u8]) -> Result<Self> {
        let sketch = HllSketch::deserialize(bytes).map_err(damaged)?;
        super::registers::check_registers(&sketch.serialize())?;
        check((0.0..f64::INFINITY).contains(&sketch.estimate()), "its estimate is out of range")?;
        Ok(Self { sketch, hashing: Hashing::default() })
    }

    pub(super) fn export(&self) -> Vec<u8> {
        self.sketch.serialize()
    }

    fn union(precision: u8, parts: &[&HllSketch]) -> HllSketch {
        let mut union = HllUnion::new(precision).expect("it is in range");
        parts.iter().for_each(|part| union.update(part));
        union.to_sketch(parts[0].target_type())
    }
}

impl Budgeted for Hll {
    fn memory(&self) -> usize {
        self.sketch.estimated_size()
    }

    /// Lowers the precision until what it holds now fits.
    fn set_memory(&mut self, bytes: usize) {
        for precision in (MIN_PRECISION..self.sketch.lg_config_k()).rev() {
            if self.memory() > bytes {
                self.sketch = Self::union(precision, &[&self.sketch]);
            }
        }
    }

    /// Only while it is empty.
    fn is_exact(&self) -> bool {
        self.sketch.is_empty()
    }
}

impl Summary for Hll {
    const KIND: &'static str = "datasketches-hll";

    /// Their format fixes the hash, so this is always the default.
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = self.estimate().count_facts();
        facts.push(("precision", Fact::Count(self.sketch.lg_config_k().into())));
        facts
    }

    /// The result has the lower of the two precisions.
    fn merge(&mut self, other: &Self) -> Result<()> {
        let (ours, theirs) = (&self.sketch, &other.sketch);
        if ours.is_empty() && ours.lg_config_k() >= theirs.lg_config_k() {
            // A sketch that stands in for its keys keeps its estimate.
            self.sketch = theirs.clone();
        } else if !theirs.is_empty() {
            self.sketch = Self::union(ours.lg_config_k().min(theirs.lg_config_k()), &[ours, theirs]);
        }
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        file.section(IMAGE, self.export());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        Self::import(&file.take::<u8>(IMAGE)?)
    }
}
