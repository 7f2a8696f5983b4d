//! Tells new texts from near copies of earlier ones.
//!
//! A signature says too little about a line of ten words to drop it by, so bands of a classic
//! MinHash only propose candidates, and the token sets themselves decide.

use super::bands::{self, Banding, Buckets};
use super::minhash::Form;
use super::{MinHash, Tokenizer};
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Result, Summary};

/// How often the bands may miss a pair that is exactly at the threshold.
const MISS: f64 = 0.01;
/// How many of a bucket's latest texts are compared. Lines from one template crowd the buckets that
/// the template's words decide; a near copy also shares rarer words, and is found by those.
const CROWD: usize = 8;
const LENGTHS: Tag = *b"near";
const TOKENS: Tag = *b"toks";

/// Remembers texts, and says whether another is new or much like one of them.
///
/// A text is a repeat only if the Jaccard similarity of its tokens to those of a remembered text is
/// at least the threshold: that is worked out, not estimated. A text with the very same tokens is
/// always found. One at the threshold is found 99% of the time and a closer one more often, unless
/// all that the two share is also in many later texts.
///
/// ```
/// use tamis::{Hashing, sketch::NearDuplicates};
///
/// let mut seen = NearDuplicates::new(0.8, Hashing::default())?;
/// assert!(seen.add("09:00 disk sda1 on host alpha is nearly full, please act")?);
/// assert!(!seen.add("09:05 disk sda1 on host alpha is nearly full, please act")?);
/// assert!(seen.add("09:07 host beta is down")?);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct NearDuplicates {
    settings: Settings,
    /// The first band is the whole set, by which an equal one is found.
    buckets: Buckets,
    tokens: Vec<u64>,
    /// Where each text's tokens start, and where the last one's end.
    starts: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
struct Settings {
    threshold: f64,
    tokenizer: Tokenizer,
    hashing: Hashing,
    banding: Banding,
}

impl Settings {
    fn check_same(&self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        Error::unless_same("thresholds", self.threshold, other.threshold)?;
        Error::unless_same("tokens", self.tokenizer, other.tokenizer)
    }

    fn keys(&self, tokens: &[u64]) -> Vec<u32> {
        let slots = self.banding.bands * self.banding.rows;
        let mut set = MinHash::of(Form { slots, classic: true }, self.hashing);
        set.add_hashes(tokens);
        [bands::key(tokens)].into_iter().chain(self.banding.keys(&set.prints())).collect()
    }
}

/// A text as [`NearDuplicates`] compares it.
#[derive(Clone, Debug)]
pub struct PreparedText {
    settings: Settings,
    tokens: Vec<u64>,
    keys: Vec<u32>,
}

impl NearDuplicates {
    /// Compares texts by their words. `threshold` is from 0.04 to 1.
    pub fn new(threshold: f64, hashing: Hashing) -> Result<Self> {
        Self::with_tokenizer(threshold, hashing, Tokenizer::default())
    }

    /// Compares texts by the tokens that `tokenizer` finds.
    pub fn with_tokenizer(threshold: f64, hashing: Hashing, tokenizer: Tokenizer) -> Result<Self> {
        bands::check_threshold(threshold).and(tokenizer.check())?;
        let banding = Banding::choose(MinHash::DEFAULT_SLOTS, threshold, MISS).ok_or_else(|| {
            Error::Invalid(format!("a similarity of {threshold} is too low to search for; use 0.04 or more"))
        })?;
        Ok(Self::of(Settings { threshold, tokenizer, hashing, banding }))
    }

    fn of(settings: Settings) -> Self {
        Self { settings, buckets: Buckets::new(1 + settings.banding.bands), tokens: vec![], starts: vec![0] }
    }

    /// One with the same settings and no texts. Other threads can [`prepare`](Self::prepare) with
    /// it while this one changes.
    pub fn empty_like(&self) -> Self {
        Self::of(self.settings)
    }

    /// The similarity from which a text is a repeat.
    pub fn threshold(&self) -> f64 {
        self.settings.threshold
    }

    /// Does the part of [`add`](Self::add) that does not depend on earlier texts.
    pub fn prepare(&self, text: impl AsRef<[u8]>) -> PreparedText {
        let settings = self.settings;
        let tokens = settings.tokenizer.tokens(text.as_ref(), &settings.hashing);
        PreparedText { settings, keys: settings.keys(&tokens), tokens }
    }

    /// Whether `text` is new, in which case it is remembered.
    pub fn add(&mut self, text: impl AsRef<[u8]>) -> Result<bool> {
        self.add_prepared(&self.prepare(text))
    }

    /// Whether each text is new, in order.
    pub fn add_many<T: AsRef<[u8]>>(&mut self, texts: &[T]) -> Result<Vec<bool>> {
        self.buckets.check_room(texts.len())?;
        texts.iter().map(|text| self.add(text)).collect()
    }

    /// Whether `text` is new, in which case it is remembered. It fails if the text was prepared
    /// under other settings, or if 2^32 - 1 texts are remembered already.
    pub fn add_prepared(&mut self, text: &PreparedText) -> Result<bool> {
        let is_new = self.similarity(text)?.is_none();
        if is_new {
            self.buckets.check_room(1)?;
            self.remember(&text.tokens, &text.keys);
        }
        Ok(is_new)
    }

    /// The exact similarity of `text` to a remembered text that makes it a repeat, if one is found.
    pub fn similarity(&self, text: &PreparedText) -> Result<Option<f64>> {
        self.settings.check_same(&text.settings)?;
        self.buckets.prefetch(&text.keys);
        // A text that was just compared often turns up again in the next band.
        let mut compared = [usize::MAX; 64];
        let buckets = text.keys.iter().enumerate();
        Ok(buckets
            .flat_map(|(band, &key)| self.buckets.entries(band, key).take(CROWD))
            .filter(|&entry| std::mem::replace(&mut compared[entry % 64], entry) != entry)
            .find_map(|entry| jaccard_from(self.settings.threshold, &text.tokens, self.tokens_of(entry))))
    }

    /// The bytes that it holds now.
    pub fn memory(&self) -> usize {
        self.buckets.memory() + 8 * self.tokens.capacity() + size_of::<usize>() * self.starts.capacity()
    }

    fn texts(&self) -> usize {
        self.starts.len() - 1
    }

    fn tokens_of(&self, entry: usize) -> &[u64] {
        &self.tokens[self.starts[entry]..self.starts[entry + 1]]
    }

    fn remember(&mut self, tokens: &[u64], keys: &[u32]) {
        self.buckets.push(keys);
        self.tokens.extend(tokens);
        self.starts.push(self.tokens.len());
    }

    /// Remembers `tokens`, however like another text's they are, unless they are the same.
    fn keep(&mut self, tokens: &[u64]) {
        let keys = self.settings.keys(tokens);
        self.buckets.prefetch(&keys);
        if !self.buckets.entries(0, keys[0]).any(|entry| self.tokens_of(entry) == tokens) {
            self.remember(tokens, &keys);
        }
    }
}

/// The Jaccard similarity of two ascending sets, if it is at least `threshold`.
fn jaccard_from(threshold: f64, ours: &[u64], theirs: &[u64]) -> Option<f64> {
    let total = ours.len() + theirs.len();
    // With more tokens than this on one side only, the threshold is out of reach.
    let spare = (total as f64 * (1.0 - threshold) / (1.0 + threshold)) as usize + 1;
    let (mut a, mut b, mut both) = (0, 0, 0);
    while let (Some(x), Some(y)) = (ours.get(a), theirs.get(b)) {
        if a + b - 2 * both > spare {
            return None;
        }
        (a, b, both) = (a + usize::from(x <= y), b + usize::from(y <= x), both + usize::from(x == y));
    }
    Some(both as f64 / (total - both) as f64).filter(|&jaccard| jaccard >= threshold)
}

impl Summary for NearDuplicates {
    const KIND: &'static str = "near-duplicates";

    fn hashing(&self) -> &Hashing {
        &self.settings.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.texts() as u64)),
            ("threshold", Fact::Number(self.settings.threshold)),
            ("tokens", Fact::Text(self.settings.tokenizer.to_string())),
        ]
    }

    /// The result remembers the texts of both, even those that are alike.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.settings.check_same(&other.settings)?;
        self.buckets.check_room(other.texts())?;
        (0..other.texts()).for_each(|entry| self.keep(other.tokens_of(entry)));
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        self.settings.tokenizer.write(to.word(self.settings.threshold.to_bits()));
        (0..self.texts()).map(|entry| self.tokens_of(entry).len()).fold(to.size(self.texts()), Encoder::size);
        file.section(LENGTHS, to.finish());
        file.section(TOKENS, bytemuck::cast_slice(&self.tokens));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (hashing, tokens) = (file.hashing(), file.take::<u64>(TOKENS)?);
        file.decode(LENGTHS, |from| {
            let threshold = f64::from_bits(from.word()?);
            let mut seen = Self::with_tokenizer(threshold, hashing, Tokenizer::read(from)?)
                .map_err(Error::into_damage)?;
            let (texts, mut rest) = (from.count()?, &tokens[..]);
            seen.buckets.check_room(texts)?;
            for _ in 0..texts {
                let tokens = rest.split_off(..from.number::<usize>()?).unwrap_or_default();
                check(!tokens.is_empty(), "a text lacks its tokens")?;
                check(tokens.is_sorted_by(|a, b| a < b), "a text's tokens are out of order")?;
                seen.keep(tokens);
            }
            check(rest.is_empty(), "it has tokens of no text").map(|()| seen)
        })
    }
}
