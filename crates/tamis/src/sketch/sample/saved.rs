//! How a sample merges, describes itself and is saved.

use std::collections::HashMap;

use super::random::Random;
use super::{Draw, Entry, HASHING, Sample, is_weight};
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Result, Summary};

const SAMPLE: Tag = *b"smpl";

impl<D: Draw> Sample<D> {
    /// Whether an item of both has the same tag in both, which chance alone does not bring about.
    fn shares_draws(&self, other: &Self) -> bool {
        let ours: HashMap<_, _> =
            self.entries.iter().map(|entry| (entry.tag.to_bits(), &entry.item)).collect();
        other.entries.iter().any(|entry| ours.get(&entry.tag.to_bits()) == Some(&&entry.item))
    }

    fn read_from(from: &mut Decoder) -> Result<Self> {
        let mut sample = Self::new(from.number()?).map_err(Error::into_damage)?;
        (sample.seen, sample.random) = (from.number()?, Random(from.word()?));
        for _ in 0..from.count()? {
            sample.headings.push((from.number()?, from.bytes()?.into()));
        }
        let starts = sample.headings.iter().map(|(from, _)| *from).chain([sample.seen]);
        check(starts.is_sorted(), "its headings are out of order")?;
        for _ in 0..from.count()? {
            let (tag, position) = (f64::from_bits(from.word()?), from.number()?);
            let weight = if D::SPARE == 0 { 1.0 } else { f64::from_bits(from.word()?) };
            let highest = if D::SPARE == 0 { 1.0 } else { 1e150 };
            check((1e-150..=highest).contains(&tag) && position < sample.seen, "an item is out of range")?;
            check(weight > 0.0 && is_weight(weight), "a weight is out of range")?;
            sample.entries.push(Entry { tag, weight, position, item: from.bytes()?.into() });
        }
        let (held, most) = (sample.entries.len() as u64, sample.seen.min((sample.size + D::SPARE) as u64));
        check(held == most || held < most && D::SPARE > 0, "it has the wrong number of items")?;
        sample.trim();
        // Saving it again must give the same bytes, so the saved generator stays as it is.
        let saved = sample.random;
        sample.random.stir(b"opened");
        sample.draw_gap();
        Ok(Self { random: saved, ..sample })
    }
}

impl<D: Draw> Summary for Sample<D> {
    const KIND: &'static str = D::KIND;

    fn hashing(&self) -> &Hashing {
        &HASHING
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.entries.len().min(self.size) as u64)),
            ("size", Fact::Count(self.size as u64)),
            ("records", Fact::Count(self.seen)),
        ]
    }

    /// The result is a sample of both streams, one after the other, of the smaller size. Samples
    /// that share draws, as a sample and its copy do, are refused.
    fn merge(&mut self, other: &Self) -> Result<()> {
        let (start, seen) = (self.seen, self.seen_after(other.seen)?);
        if self.shares_draws(other) {
            return Err(Error::Mismatch(
                "they drew the same records with the same seed, so together they are no fair sample".into(),
            ));
        }
        if other.headings.first().map_or(other.seen, |(from, _)| *from) > 0 {
            self.head(start, &[]);
        }
        other.headings.iter().for_each(|(from, heading)| self.head(start + from, heading));
        let moved = |entry: &Entry| Entry { position: start + entry.position, ..entry.clone() };
        self.entries.extend(other.entries.iter().map(moved));
        (self.seen, self.size) = (seen, self.size.min(other.size));
        self.random.stir(&other.random.0.to_le_bytes());
        self.trim();
        self.draw_gap();
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let (mut to, entries) = (Encoder::default(), self.lowest(self.size + D::SPARE));
        to.size(self.size).number(self.seen).word(self.random.0).size(self.headings.len());
        for (from, heading) in &self.headings {
            to.number(*from).bytes(heading);
        }
        to.size(entries.len());
        for entry in entries {
            to.word(entry.tag.to_bits()).number(entry.position);
            if D::SPARE > 0 {
                to.word(entry.weight.to_bits());
            }
            to.bytes(&entry.item);
        }
        file.section(SAMPLE, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        file.decode(SAMPLE, Self::read_from)
    }
}
