//! The angle between weighted vectors, from the signs of random projections (Charikar).
//!
//! A bit differs with probability `angle / pi` only if the projections are Gaussian. With the usual
//! +1 and -1, a feature that outweighs the others decides every bit, and the angle reads as zero. So
//! a feature's hash picks two windows of 32 numbers from a fixed table of Gaussian ones, which costs
//! a few vector loads.

use std::f64::consts::PI;
use std::sync::LazyLock;

use fearless_simd::dispatch;

use super::share;
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::key::mix;
use crate::{Error, Estimate, Fact, Facts, Hashing, Key, Result, Summary, simd};

const WORD: usize = 64;
const MAX_BITS: usize = 4096;
/// No number of weights this large can make a sum overflow.
const MAX_WEIGHT: f64 = 1e100;
const WINDOWS: usize = 1 << 16;
/// How many table entries, each at most 511 in size, add up within 16 bits.
const GROUP: usize = 64;
const SUMS: Tag = *b"sums";

/// Evenly spaced quantiles of a normal distribution with a deviation of 100, as odd numbers, shuffled.
static GAUSSIAN: LazyLock<Vec<i16>> = LazyLock::new(|| {
    let mut table = Vec::new();
    for value in (-511..=511).step_by(2) {
        let below = libm::erfc(-f64::from(value + 1) / (100.0 * std::f64::consts::SQRT_2)) / 2.0;
        table.resize((below * (WINDOWS + WORD / 2) as f64).round() as usize, value);
    }
    for at in 1..table.len() {
        table.swap(at, crate::bits::locate(Hashing::default().hash(at), at + 1));
    }
    table
});

/// A feature's part in the 64 projections of one word of the fingerprint. With two windows, two
/// features have the same part only once in 2^32.
#[inline(always)]
fn window(table: &[i16], hash: u64, word: usize) -> [i16; WORD] {
    let hash = if word == 0 { hash } else { mix(hash.wrapping_add(word as u64)) };
    let mut parts = [0; WORD];
    parts[..WORD / 2].copy_from_slice(&table[hash as usize % WINDOWS..][..WORD / 2]);
    parts[WORD / 2..].copy_from_slice(&table[(hash >> 32) as usize % WINDOWS..][..WORD / 2]);
    parts
}

/// A vector of weighted features, for its angle to another. Adding a feature again adds to its weight.
///
/// The angle's estimate is unbiased, and with `b` bits its standard error is at most `pi / (2 sqrt(b))`.
///
/// ```
/// use tamis::sketch::SimHash;
///
/// let (mut a, mut b) = (SimHash::with_bits(1024)?, SimHash::with_bits(1024)?);
/// a.add_many(&["red", "green"]);
/// b.add_weighted("red", 2.5)?;
/// let cosine = a.cosine(&b)?;
/// assert!(cosine.lower <= 0.5f64.sqrt() && 0.5f64.sqrt() <= cosine.upper);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct SimHash {
    sums: Vec<[f64; WORD]>,
    features: u64,
    hashing: Hashing,
}

impl Default for SimHash {
    fn default() -> Self {
        Self { sums: vec![[0.0; WORD]], features: 0, hashing: Hashing::default() }
    }
}

impl SimHash {
    /// The zero vector, with a fingerprint of 64 bits.
    pub fn new() -> Self {
        Self::default()
    }

    /// The zero vector, with a fingerprint of `bits`: a multiple of 64, up to 4,096.
    pub fn with_bits(bits: usize) -> Result<Self> {
        if !(WORD..=MAX_BITS).contains(&bits) || !bits.is_multiple_of(WORD) {
            return Err(Error::Invalid(format!(
                "a SimHash has a multiple of {WORD} bits, up to {MAX_BITS}, not {bits}"
            )));
        }
        Ok(Self { sums: vec![[0.0; WORD]; bits / WORD], ..Self::default() })
    }

    /// The same zero vector under another seed or secret.
    ///
    /// # Panics
    /// If it has already seen features.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        assert!(self.features == 0, "the hashing of a SimHash is chosen before its first feature");
        Self { hashing, ..self }
    }

    /// Adds 1 to the weight of `feature`.
    pub fn add(&mut self, feature: impl Key) {
        self.add_many(&[feature]);
    }

    /// Adds 1 to the weight of each feature, faster than one by one.
    pub fn add_many<K: Key>(&mut self, features: &[K]) {
        let mut hashes = [0; GROUP];
        for features in features.chunks(GROUP) {
            add_group(&mut self.sums, self.hashing.hash_many(features, &mut hashes));
        }
        self.features = self.features.saturating_add(features.len() as u64);
    }

    /// Adds `weight`, which may be negative, to that of `feature`. Its size is at most 1e100.
    pub fn add_weighted(&mut self, feature: impl Key, weight: f64) -> Result<()> {
        if !(-MAX_WEIGHT..=MAX_WEIGHT).contains(&weight) {
            return Err(Error::Invalid(format!("a weight must be from -1e100 to 1e100, not {weight:?}")));
        }
        let hash = self.hashing.hash(feature);
        let table = &GAUSSIAN[..];
        dispatch!(simd::level(), _ => {
            for (word, sums) in self.sums.iter_mut().enumerate() {
                sums.iter_mut().zip(window(table, hash, word)).for_each(|(sum, part)| *sum += weight * f64::from(part));
            }
        });
        self.features = self.features.saturating_add(1);
        Ok(())
    }

    /// The signs of the projections, 64 to a word. Similar vectors differ in few bits.
    pub fn fingerprint(&self) -> Vec<u64> {
        let signs = |sums: &[f64; WORD]| (0..WORD).map(|bit| u64::from(sums[bit] > 0.0) << bit).sum();
        self.sums.iter().map(signs).collect()
    }

    /// The angle to `other` in radians, with bounds that hold 99% of the time. It fails if either
    /// vector is zero, and so has no direction.
    pub fn angle(&self, other: &Self) -> Result<Estimate> {
        self.check_like(other)?;
        if [self, other].iter().any(|vector| vector.sums.as_flattened().iter().all(|&sum| sum == 0.0)) {
            return Err(Error::Invalid("an empty or zero vector has no angle to another".into()));
        }
        let words = self.fingerprint().into_iter().zip(other.fingerprint());
        let differ = share(words.map(|(a, b)| (a ^ b).count_ones() as usize).sum(), self.bits());
        Ok(Estimate::new(PI * differ.value, PI * differ.lower, PI * differ.upper, differ.certainty))
    }

    /// The cosine of the [`angle`](Self::angle).
    pub fn cosine(&self, other: &Self) -> Result<Estimate> {
        let angle = self.angle(other)?;
        Ok(Estimate::new(angle.value.cos(), angle.upper.cos(), angle.lower.cos(), angle.certainty))
    }

    fn bits(&self) -> usize {
        self.sums.len() * WORD
    }

    fn check_like(&self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        Error::unless_same("numbers of bits", self.bits(), other.bits())
    }
}

/// Adds at most [`GROUP`] features of weight 1.
fn add_group(sums: &mut [[f64; WORD]], hashes: &[u64]) {
    let table = &GAUSSIAN[..];
    dispatch!(simd::level(), _ => {
        for (word, sums) in sums.iter_mut().enumerate() {
            let mut parts = [0i16; WORD];
            for &hash in hashes {
                parts.iter_mut().zip(window(table, hash, word)).for_each(|(sum, part)| *sum = sum.wrapping_add(part));
            }
            sums.iter_mut().zip(parts).for_each(|(sum, part)| *sum += f64::from(part));
        }
    });
}

impl Summary for SimHash {
    const KIND: &'static str = "simhash";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.features)),
            ("bits", Fact::Count(self.bits() as u64)),
            (
                "fingerprint",
                Fact::Text(self.fingerprint().iter().map(|word| format!("{word:016x}")).collect()),
            ),
        ]
    }

    /// The result is the SimHash of the sum of the two vectors.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.check_like(other)?;
        let mut sums = self.sums.clone();
        sums.as_flattened_mut().iter_mut().zip(other.sums.as_flattened()).for_each(|(a, b)| *a += b);
        if !sums.as_flattened().iter().all(|sum| sum.is_finite()) {
            return Err(Error::Invalid("the sum of the two vectors is too large".into()));
        }
        (self.sums, self.features) = (sums, self.features.saturating_add(other.features));
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.size(self.bits()).number(self.features);
        self.sums.as_flattened().iter().map(|sum| sum.to_bits()).fold(&mut to, Encoder::word);
        file.section(SUMS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(SUMS, |from| {
            let mut vector =
                Self::with_bits(from.number()?).map_err(Error::into_damage)?.with_hashing(hashing);
            vector.features = from.number()?;
            for sum in vector.sums.as_flattened_mut() {
                *sum = f64::from_bits(from.word()?);
                check(sum.is_finite(), "a sum is not a number")?;
            }
            Ok(vector)
        })
    }
}
