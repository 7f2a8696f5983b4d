//! The filter behind all three kinds.

use super::batches;
use super::layout::{Layout, with_layout};
use super::ledger::Ledger;
use super::place::Place;
use super::shape::{Family, Shape};
use super::single::{self, Single};
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::simd::{self, Level};
use crate::{Error, Fact, Facts, Hashing, Result};

const HEAD: Tag = *b"head";
const TABLE: Tag = *b"tags";
const LEDGER: Tag = *b"side";

#[derive(Clone, Debug)]
pub(super) struct Engine {
    pub table: Buffer<u8>,
    pub ledger: Ledger,
    pub shape: Shape,
    pub max_fpr: f64,
    pub hashing: Hashing,
    pub level: Level,
    pub single: &'static dyn Single,
}

impl Engine {
    pub fn new(family: Family, capacity: u64, max_fpr: f64) -> Result<Self> {
        let shape = Shape::for_rate(family, capacity, max_fpr)?;
        let (table, ledger) = (Buffer::try_zeroed(shape.bytes)?, Ledger::new(capacity));
        let (level, hashing) = (simd::level(), Hashing::default());
        Ok(Self { table, ledger, shape, max_fpr, hashing, level, single: single::pick(&shape, level) })
    }

    pub fn with_level(self, level: Level) -> Self {
        Self { level, single: single::pick(&self.shape, level), ..self }
    }

    pub fn memory(&self) -> usize {
        self.table.len() + self.ledger.memory()
    }

    pub fn fpr(&self) -> f64 {
        let mut unreached = 0u64;
        if self.shape.family == Family::Morton {
            self.each_tag(&mut |place| unreached += u64::from(!self.is_marked(place.second, place.tag)));
        }
        self.shape.rate(self.ledger.tags) - self.shape.rate(unreached) / 2.0
    }

    #[inline(always)]
    pub fn contains(&self, hash: u64) -> bool {
        if !self.ledger.stash.is_empty() && self.is_stashed(hash) {
            return true;
        }
        self.single.contains(self, hash)
    }

    #[cold]
    fn is_stashed(&self, hash: u64) -> bool {
        self.ledger.is_stashed(self.shape.grid.locate(hash))
    }

    pub fn contains_all(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        let grid = self.shape.grid;
        with_layout!(self.shape, self.level, |layout| batches::contains(
            layout,
            &self.table,
            grid,
            hashes,
            found
        ));
        if !self.ledger.stash.is_empty() {
            for (found, &hash) in found.iter_mut().zip(hashes) {
                *found |= self.is_stashed(hash);
            }
        }
    }

    #[inline(always)]
    pub fn insert(&mut self, hash: u64) -> Result<()> {
        if self.single.insert(self, hash) { Ok(()) } else { Err(self.ledger.full()) }
    }

    fn insert_at(&mut self, place: Place) -> bool {
        with_layout!(self.shape, self.level, |layout| {
            batches::insert_one(layout, &mut self.table, self.shape.grid, &mut self.ledger, place)
        })
    }

    pub fn insert_all(&mut self, hashes: &[u64]) -> Result<()> {
        let fits = with_layout!(self.shape, self.level, |layout| {
            batches::insert(layout, &mut self.table, self.shape.grid, &mut self.ledger, hashes)
        });
        if fits { Ok(()) } else { Err(self.ledger.full()) }
    }

    #[inline(always)]
    pub fn remove(&mut self, hash: u64) -> bool {
        self.single.remove(self, hash)
    }

    pub fn remove_all(&mut self, hashes: &[u64]) -> usize {
        with_layout!(self.shape, self.level, |layout| {
            batches::remove(layout, &mut self.table, self.shape.grid, &mut self.ledger, hashes)
        })
    }

    /// Visits each tag of the table, with the bucket that holds it as the first.
    fn each_tag(&self, visit: &mut dyn FnMut(Place)) {
        let grid = self.shape.grid;
        with_layout!(self.shape, self.level, |layout| for bucket in 0..grid.buckets {
            layout.residents(&self.table, bucket, |tag| visit(grid.place(bucket, tag)));
        });
    }

    fn is_marked(&self, bucket: u32, tag: u32) -> bool {
        with_layout!(self.shape, self.level, |layout| layout.is_marked(&self.table, bucket, tag))
    }

    fn mark(&mut self, bucket: u32, tag: u32) {
        with_layout!(self.shape, self.level, |layout| layout.mark(&mut self.table, bucket, tag));
    }

    pub fn facts(&self) -> Facts {
        let in_table = self.ledger.tags - self.ledger.stash.len() as u64;
        // As saved: in memory the count of a repeated key takes several times as much.
        let bytes = self.table.len() + self.ledger.encode().len();
        vec![
            ("keys", Fact::Count(self.ledger.keys())),
            ("fpr", Fact::Number(self.fpr())),
            ("capacity", Fact::Count(self.ledger.capacity)),
            ("max_fpr", Fact::Number(self.max_fpr)),
            ("bits_per_key", Fact::Number(8.0 * bytes as f64 / self.ledger.capacity as f64)),
            ("tag_bits", Fact::Count(self.shape.tag_bits.into())),
            ("load", Fact::Number(in_table as f64 / self.shape.slots as f64)),
        ]
    }

    /// Works on a copy, which takes the place of `self` only if everything fits.
    pub fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        if self.shape != other.shape {
            return Err(Error::Mismatch(format!(
                "their sizes differ ({}, and {}); {} filters merge when built with the same capacity and rate",
                self.shape,
                other.shape,
                self.shape.family.name()
            )));
        }
        let (mut union, mut fits) = (self.clone(), true);
        other.each_tag(&mut |place| {
            fits = fits && union.insert_at(place);
            // The key may have come from the other bucket.
            if self.shape.family == Family::Morton && other.is_marked(place.second, place.tag) {
                union.mark(place.second, place.tag);
            }
        });
        let stashed = other.ledger.stash.iter().map(|&id| (id, None));
        for (id, repeats) in stashed.chain(other.ledger.repeats.iter().map(|(&id, &count)| (id, Some(count))))
        {
            let place = self.shape.grid.identify(id).expect("a ledger holds only places of its table");
            match repeats {
                Some(count) => union.ledger.repeat(id, count),
                None => fits = fits && union.insert_at(place),
            }
            union.mark(place.first, place.tag);
            union.mark(place.second, place.tag);
        }
        if !fits {
            return Err(Error::Full(format!(
                "together they hold more different keys than the capacity of {}",
                self.ledger.capacity
            )));
        }
        *self = union;
        Ok(())
    }

    pub fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut head = Encoder::default();
        head.number(self.shape.tag_bits).number(self.shape.grid.buckets);
        head.number(self.ledger.capacity).word(self.max_fpr.to_bits());
        file.section(HEAD, head.finish());
        file.section(TABLE, &*self.table);
        file.section(LEDGER, self.ledger.encode());
    }

    pub fn read(family: Family, file: &mut Reader) -> Result<Self> {
        let (tag_bits, buckets, capacity, max_fpr) = file.decode(HEAD, |from| {
            Ok((from.number()?, from.number()?, from.number()?, f64::from_bits(from.word()?)))
        })?;
        let (table, level) = (file.take::<u8>(TABLE)?, simd::level());
        let shape = Shape::new(family, tag_bits, buckets).filter(|shape| shape.bytes == table.len());
        let shape = shape.ok_or_else(|| Error::Damaged("its size is out of range".into()))?;
        check((1..=shape.slots).contains(&capacity), "its capacity is out of range")?;
        check(shape.rate(capacity) <= max_fpr && max_fpr < 1.0, "its rate is out of range")?;
        let (in_table, sound) = with_layout!(shape, level, |layout| {
            let (mut tags, mut sound) = (0, true);
            for bucket in 0..shape.grid.buckets {
                let fill = layout.census(&table, bucket);
                (tags, sound) = (tags + u64::from(fill.unwrap_or(0)), sound & fill.is_some());
            }
            (tags, sound)
        });
        check(sound, "a bucket is malformed")?;
        let holds = |Place { first, second, tag }| {
            with_layout!(shape, level, |layout| layout.holds(&table, first, tag)
                | layout.holds(&table, second, tag))
        };
        let ledger =
            file.decode(LEDGER, |from| Ledger::decode(from, shape.grid, capacity, in_table, holds))?;
        Ok(Self {
            table,
            ledger,
            shape,
            max_fpr,
            hashing: file.hashing(),
            level,
            single: single::pick(&shape, level),
        })
    }
}
