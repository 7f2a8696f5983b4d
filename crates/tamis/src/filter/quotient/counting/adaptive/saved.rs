//! The filter with its map in memory, as a kind that merges and saves.

use super::super::multiset::Multiset;
use super::super::shape::Shape;
use super::super::{HEAD, QuotientFilter};
use super::AdaptiveQuotientFilter;
use super::rebuild::Plan;
use crate::error::check;
use crate::filter::quotient::table::Table;
use crate::filter::{Count, Dynamic, Filter, Insert, MemoryMap, Remove, ReverseMap};
use crate::format::{Encoder, Reader, Writer};
use crate::{Error, Fact, Facts, Hashing, Result, Summary, simd};

impl Filter for AdaptiveQuotientFilter {
    fn memory(&self) -> usize {
        Self::memory(self)
    }

    fn fpr(&self) -> f64 {
        Self::fpr(self)
    }

    #[inline(always)]
    fn contains_hash(&self, hash: u64) -> bool {
        Self::contains_hash(self, hash)
    }

    fn contains_hashes(&self, hashes: &[u64], found: &mut [bool]) {
        Self::contains_hashes(self, hashes, found);
    }
}

impl Insert for AdaptiveQuotientFilter {
    #[inline(always)]
    fn insert_hash(&mut self, hash: u64) -> Result<()> {
        Self::insert_hash(self, hash)
    }

    fn insert_hashes(&mut self, hashes: &[u64]) -> Result<()> {
        Self::insert_hashes(self, hashes)
    }
}

impl Remove for AdaptiveQuotientFilter {
    fn remove_hash(&mut self, hash: u64) -> bool {
        Self::remove_hash(self, hash).expect("there is memory to sort the map")
    }

    fn remove_hashes(&mut self, hashes: &[u64]) -> usize {
        hashes.iter().filter(|&&hash| Remove::remove_hash(self, hash)).count()
    }
}

impl Count for AdaptiveQuotientFilter {
    fn count_hash(&self, hash: u64) -> u64 {
        Self::count_hash(self, hash)
    }
}

impl Dynamic for AdaptiveQuotientFilter {
    fn sized(capacity: u64, fpr: f64, hashing: Hashing) -> Result<Self> {
        Ok(Self::new(capacity, fpr)?.with_hashing(hashing))
    }
}

impl Summary for AdaptiveQuotientFilter {
    const KIND: &'static str = "adaptive-quotient";

    #[inline(always)]
    fn hashing(&self) -> &Hashing {
        Self::hashing(self)
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.map.len() as u64)),
            ("fpr", Fact::Number(self.fpr())),
            ("capacity", Fact::Count(self.capacity())),
            ("max_fpr", Fact::Number(self.target)),
            ("bits_per_key", Fact::Number(8.0 * self.memory() as f64 / self.capacity() as f64)),
            ("filter_bytes", Fact::Count(self.memory() as u64)),
            ("map_bytes", Fact::Count(self.map.memory() as u64)),
            ("fixes", Fact::Count(self.fixes)),
        ]
    }

    /// Takes in the keys of `other`, of any size, and grows as they need. It keeps the lower of the
    /// two rates. A fixed key stays so unless the other side matches it.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing().check_same(other.hashing())?;
        let (map, target) = (self.map.union(&other.map)?, self.target.min(other.target));
        let capacity = self.capacity().max(other.capacity()).max(map.len() as u64);
        let plan = Plan { capacity, fpr: target, slots: 0, old: &[&self.plain.set, &other.plain.set] };
        self.plain.set = plan.build(&|visit| map.scan(0..=u64::MAX, visit))?;
        (self.map, self.target, self.fixes) = (map, target, self.fixes.saturating_add(other.fixes));
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let (shape, mut head) = (&self.plain.set.shape, Encoder::default());
        head.number(shape.capacity).number(shape.range).number(shape.remainders());
        head.word(self.target.to_bits()).number(self.fixes);
        file.section(HEAD, head.finish());
        self.plain.set.table.write(file);
        self.map.write(file);
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (shape, target, fixes) = file.decode(HEAD, |from| {
            let shape = Shape::new(from.number()?, from.number()?, from.number()?, 0)
                .and_then(Shape::extended)
                .map_err(|_| Error::Damaged("its size is out of range".into()))?;
            Ok((shape, f64::from_bits(from.word()?), from.number()?))
        })?;
        let kept = shape.capacity as f64 / shape.range as f64;
        check(target >= kept && target < 1.0, "its rate is out of range")?;
        let set = Multiset::over(shape, Table::read(file, shape.quotients, shape.width)?)?;
        let plain = QuotientFilter { set, hashing: file.hashing(), level: simd::level() };
        Ok(Self { plain, map: MemoryMap::read(file)?, target, fixes })
    }

    fn filter_view(&self) -> Option<&dyn Filter> {
        Some(self)
    }

    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        Some(self)
    }

    fn remove_view(&mut self) -> Option<&mut dyn Remove> {
        Some(self)
    }

    fn count_view(&self) -> Option<&dyn Count> {
        Some(self)
    }
}
