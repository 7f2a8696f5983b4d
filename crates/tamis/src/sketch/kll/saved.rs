//! Merging, describing and saving a KLL sketch.

use super::levels::{Levels, MIN_CAPACITY};
use super::{Kll, KllValue, TOP_LEVEL};
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::sketch::Budgeted;
use crate::{Fact, Facts, Hashing, Result, Summary};

const LEVELS: Tag = *b"kll ";

/// What a file says about a sketch, in any format.
pub(crate) struct Parts<S> {
    pub k: u16,
    pub least_k: u16,
    pub ends: Option<[S; 2]>,
    /// From the weight 1 up.
    pub levels: Vec<Vec<S>>,
}

impl<T: KllValue> Kll<T> {
    /// With every level sorted.
    pub(crate) fn to_parts(&self) -> Parts<T::Stored> {
        let mut levels = self.levels.all().to_vec();
        levels[0].sort_unstable();
        Parts { k: self.size(), least_k: self.least_k, ends: self.ends.clone(), levels }
    }

    pub(crate) fn from_parts(parts: Parts<T::Stored>, random: u64) -> Result<Self> {
        let Parts { k, least_k, ends, levels: all } = parts;
        check((MIN_CAPACITY..=k).contains(&least_k), "its size is out of range")?;
        check(all.len() <= TOP_LEVEL as usize + 1, "it has too many levels")?;
        let count: u128 = all.iter().enumerate().map(|(level, values)| (values.len() as u128) << level).sum();
        check(count <= 1 << TOP_LEVEL, "it has too many values")?;
        let is_inside = |[min, max]: &[_; 2]| all.iter().flatten().all(|value| (min..=max).contains(&value));
        let fits = ends.as_ref().map_or(count == 0, |ends| count > 0 && is_inside(ends));
        check(fits, "its minimum and maximum do not match")?;
        let mut levels = Levels::new(k, random);
        all.into_iter().enumerate().for_each(|(level, values)| levels.insert(level, values));
        levels.settle();
        Ok(Self { levels, least_k, count: count as u64, ends, hashing: Hashing::default() })
    }
}

impl<T: KllValue> Summary for Kll<T> {
    const KIND: &'static str = T::KIND;

    /// Values are not hashed, so this is always the default.
    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let mut facts = vec![
            ("keys", Fact::Count(self.levels.len() as u64)),
            ("exact", Fact::Flag(self.is_exact())),
            ("values", Fact::Count(self.count)),
            ("rank_error", Fact::Number(self.rank_error())),
            ("size", Fact::Count(self.size().into())),
        ];
        facts.extend(["min", "max"].into_iter().zip(self.ends.iter().flatten().map(T::fact)));
        facts
    }

    /// The result keeps its own size, and has the error of the smallest that any value was compacted under.
    fn merge(&mut self, other: &Self) -> Result<()> {
        let Some(ends) = &other.ends else { return Ok(()) };
        self.admit(ends.clone(), other.count)?;
        if !other.is_exact() {
            self.least_k = self.least_k.min(other.least_k);
        }
        // Copies of one sketch toss the same coins no longer.
        self.levels.random = self.levels.draw() ^ other.levels.random;
        for (level, values) in other.levels.all().iter().enumerate() {
            self.levels.insert(level, values.clone());
        }
        self.levels.settle();
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let (Parts { k, least_k, ends, levels }, mut to) = (self.to_parts(), Encoder::default());
        to.number(k).number(least_k).word(self.levels.random).number(ends.is_some());
        ends.iter().flatten().for_each(|end| T::encode(end, &mut to));
        to.size(levels.len());
        for values in levels {
            to.size(values.len());
            values.iter().for_each(|value| T::encode(value, &mut to));
        }
        file.section(LEVELS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        file.decode(LEVELS, |from| {
            let (k, least_k, random) = (from.number()?, from.number()?, from.word()?);
            let ends = if from.flag()? { Some([T::decode(from)?, T::decode(from)?]) } else { None };
            let level = |from: &mut Decoder| (0..from.count()?).map(|_| T::decode(from)).collect();
            let levels = (0..from.count()?).map(|_| level(from)).collect::<Result<_>>()?;
            Self::from_parts(Parts { k, least_k, ends, levels }, random)
        })
    }
}
