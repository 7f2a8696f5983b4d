//! Finds the sets that are like a given one, without comparing it with all of them.

use super::MinHash;
use super::bands::{self, Banding, Buckets};
use super::minhash::{Form, densify, similarity};
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::{Error, Estimate, Fact, Facts, Hashing, Result, Summary};

/// How often the check of a candidate refuses one at the threshold: one side of a 99% interval.
const CHECK_MISS: f64 = 0.005;
const MAX_RECALL: f64 = 0.99;
const IDS: Tag = *b"lshi";
const PRINTS: Tag = *b"sigs";

/// An index of [`MinHash`]es by locality-sensitive hashing.
///
/// A query finds a set whose Jaccard similarity is at least the threshold with a probability of at
/// least the recall. Sets with equal signatures are stored, compared and returned once.
///
/// ```
/// use tamis::sketch::LshIndex;
///
/// let mut index = LshIndex::new(0.8, 0.99)?;
/// index.add(1, &index.minhash(&Vec::from_iter(0..100)))?;
/// index.add(2, &index.minhash(&Vec::from_iter(500..600)))?;
/// let found = index.query(&index.minhash(&Vec::from_iter(2..100)))?;
/// assert_eq!((found.len(), found[0].ids), (1, &[1][..]));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct LshIndex {
    threshold: f64,
    recall: f64,
    form: Form,
    hashing: Hashing,
    banding: Banding,
    /// The first band is the whole signature, by which an equal one is found.
    buckets: Buckets,
    /// Each entry's slots before densification, which is what bounds are worked out from.
    prints: Vec<u32>,
    ids: Vec<Vec<u64>>,
}

/// Sets with one signature that a query found.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LshMatch<'a> {
    /// The numbers that they were added under.
    pub ids: &'a [u64],
    /// Their Jaccard similarity to the query. Its upper bound is at least the threshold.
    pub similarity: Estimate,
}

impl LshIndex {
    /// An index of default MinHashes. `recall` is at most 0.99.
    pub fn new(threshold: f64, recall: f64) -> Result<Self> {
        Self::like(&MinHash::new(), threshold, recall)
    }

    /// An index of MinHashes that have the method, slots and hashing of `model`.
    pub fn like(model: &MinHash, threshold: f64, recall: f64) -> Result<Self> {
        bands::check_threshold(threshold)?;
        if !(recall > 0.0 && recall <= MAX_RECALL) {
            return Err(Error::Invalid(format!(
                "the recall must be above 0 and at most {MAX_RECALL}, not {recall}"
            )));
        }
        let form = model.form();
        // The copied slots of a short set rise and fall together, so aim a standard error lower.
        let margin =
            if form.classic { 0.0 } else { (threshold * (1.0 - threshold) / form.slots as f64).sqrt() };
        let banding = Banding::choose(form.slots, (threshold - margin).max(0.0), 1.0 - recall - CHECK_MISS);
        let banding = banding.ok_or_else(|| {
            Error::Invalid(format!(
                "{} slots are too few for a recall of {recall} at a similarity of {threshold}",
                form.slots
            ))
        })?;
        let (hashing, buckets) = (*model.hashing(), Buckets::new(1 + banding.bands));
        Ok(Self { threshold, recall, form, hashing, banding, buckets, prints: Vec::new(), ids: Vec::new() })
    }

    /// The MinHash of `tokens`, of the sort that this index takes.
    pub fn minhash<K: crate::Key>(&self, tokens: &[K]) -> MinHash {
        let mut set = MinHash::of(self.form, self.hashing);
        set.add_many(tokens);
        set
    }

    /// Adds `set` under the number `id`, which need not be unique.
    pub fn add(&mut self, id: u64, set: &MinHash) -> Result<()> {
        self.add_many(&[id], std::slice::from_ref(set))
    }

    /// Adds each set under its number, or none if one is of another sort.
    pub fn add_many(&mut self, ids: &[u64], sets: &[MinHash]) -> Result<()> {
        if ids.len() != sets.len() {
            return Err(Error::Invalid(format!("there are {} ids for {} sets", ids.len(), sets.len())));
        }
        let prints = sets.iter().map(|set| self.prints_from(set)).collect::<Result<Vec<_>>>()?;
        self.buckets.check_room(sets.len())?;
        ids.iter().zip(prints).for_each(|(&id, prints)| self.insert(&[id], &prints));
        Ok(())
    }

    /// The sets that share a band with `set` and may reach the threshold, the most similar first.
    pub fn query(&self, set: &MinHash) -> Result<Vec<LshMatch<'_>>> {
        let prints = self.prints_from(set)?;
        let buckets = self.keys(&prints).into_iter().enumerate().skip(1);
        let mut candidates = Vec::from_iter(buckets.flat_map(|(band, key)| self.buckets.entries(band, key)));
        candidates.sort_unstable();
        candidates.dedup();
        let compare = |entry: usize| LshMatch {
            ids: &self.ids[entry],
            similarity: similarity(&prints, self.prints_of(entry)),
        };
        let mut found = Vec::from_iter(candidates.into_iter().map(compare));
        found.retain(|found| found.similarity.upper >= self.threshold);
        found.sort_by(|a, b| b.similarity.value.total_cmp(&a.similarity.value));
        Ok(found)
    }

    /// The number of bands, and the slots in each.
    pub fn bands_and_rows(&self) -> (usize, usize) {
        (self.banding.bands, self.banding.rows)
    }

    fn prints_from(&self, set: &MinHash) -> Result<Vec<u32>> {
        set.check_like(self.form, &self.hashing).and_then(|()| set.comparable_prints())
    }

    fn prints_of(&self, entry: usize) -> &[u32] {
        &self.prints[entry * self.form.slots..][..self.form.slots]
    }

    /// The bucket of each band, which is then on its way from memory.
    fn keys(&self, prints: &[u32]) -> Vec<u32> {
        let mut signature = prints.to_vec();
        densify(&mut signature, self.hashing.seed());
        let keys = Vec::from_iter([bands::key(prints)].into_iter().chain(self.banding.keys(&signature)));
        self.buckets.prefetch(&keys);
        keys
    }

    fn insert(&mut self, ids: &[u64], prints: &[u32]) {
        let keys = self.keys(prints);
        let equal = self.buckets.entries(0, keys[0]).find(|&entry| self.prints_of(entry) == prints);
        if let Some(entry) = equal {
            return self.ids[entry].extend(ids);
        }
        self.buckets.push(&keys);
        self.prints.extend(prints);
        self.ids.push(ids.to_vec());
    }
}

impl Summary for LshIndex {
    const KIND: &'static str = "lsh-index";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.ids.iter().map(|ids| ids.len() as u64).sum())),
            ("signatures", Fact::Count(self.ids.len() as u64)),
            ("threshold", Fact::Number(self.threshold)),
            ("recall", Fact::Number(self.recall)),
            ("method", Fact::Text(self.form.name().into())),
            ("bands", Fact::Count(self.banding.bands as u64)),
            ("rows", Fact::Count(self.banding.rows as u64)),
        ]
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        self.form.check_same(other.form)?;
        Error::unless_same("thresholds", self.threshold, other.threshold)?;
        Error::unless_same("recalls", self.recall, other.recall)?;
        self.buckets.check_room(other.ids.len())?;
        other.ids.iter().enumerate().for_each(|(entry, ids)| self.insert(ids, other.prints_of(entry)));
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        self.form.write(&mut to);
        to.word(self.threshold.to_bits()).word(self.recall.to_bits()).size(self.ids.len());
        for ids in &self.ids {
            ids.iter().copied().fold(to.size(ids.len()), Encoder::number);
        }
        file.section(IDS, to.finish());
        file.section(PRINTS, bytemuck::cast_slice(&self.prints));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (hashing, prints) = (file.hashing(), file.take::<u32>(PRINTS)?);
        file.decode(IDS, |from: &mut Decoder| {
            let model = MinHash::of(Form::read(from)?, hashing);
            let (threshold, recall) = (f64::from_bits(from.word()?), f64::from_bits(from.word()?));
            let mut index = Self::like(&model, threshold, recall).map_err(Error::into_damage)?;
            let entries = from.count()?;
            check(entries.checked_mul(index.form.slots) == Some(prints.len()), "it lacks a signature")?;
            index.buckets.check_room(entries)?;
            for prints in prints.chunks(index.form.slots) {
                let ids = (0..from.count()?).map(|_| from.number()).collect::<Result<Vec<_>>>()?;
                index.insert(&ids, prints);
            }
            Ok(index)
        })
    }
}
