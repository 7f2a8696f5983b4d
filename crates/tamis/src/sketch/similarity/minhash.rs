//! Jaccard similarity from the smallest hashes of two sets.
//!
//! The classic form (Broder) keeps the minimum of each of `k` hash functions, so a token costs `k`
//! steps. The one-permutation form (Li, Owen and Zhang) sends a token to one of `k` bins, in one
//! step. A small set leaves bins empty. A comparison skips those that are empty on both sides, and
//! what is left is a sample of the union without replacement, for which binomial bounds are safe.
//! Only a signature needs every slot, and [`densify`] fills them.

use fearless_simd::prelude::*;
use fearless_simd::{dispatch, u32x16};

use super::share;
use crate::batch::CHUNK;
use crate::bits::locate;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::key::mix;
use crate::{Error, Estimate, Fact, Facts, Hashing, Key, Result, Summary, simd};

const EMPTY: u64 = u64::MAX;
const MAX_SLOTS: usize = 1 << 14;
/// Up to about here, fewer than one slot in 500 of the classic form agrees by chance.
const MAX_CLASSIC_TOKENS: u64 = 10_000_000;
const MINIMA: Tag = *b"mins";

/// What two MinHashes must share, besides their hashing, to be compared.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Form {
    pub slots: usize,
    pub classic: bool,
}

impl Form {
    fn checked(slots: usize, classic: bool) -> Result<Self> {
        if !(1..=MAX_SLOTS).contains(&slots) {
            return Err(Error::Invalid(format!("a MinHash has 1 to {MAX_SLOTS} slots, not {slots}")));
        }
        Ok(Self { slots, classic })
    }

    pub fn name(self) -> &'static str {
        if self.classic { "classic" } else { "one-permutation" }
    }

    pub fn check_same(self, other: Self) -> Result<()> {
        Error::unless_same("methods", self.name(), other.name())?;
        Error::unless_same("numbers of slots", self.slots, other.slots)
    }

    pub fn write(self, to: &mut Encoder) {
        to.size(self.slots).number(self.classic);
    }

    pub fn read(from: &mut Decoder) -> Result<Self> {
        Self::checked(from.number()?, from.flag()?).map_err(Error::into_damage)
    }
}

/// A set of tokens in a fixed size, for its Jaccard similarity to another: the tokens in both,
/// over the tokens in either.
///
/// The estimate is unbiased, and with `k` slots its variance is at most `J (1 - J) / k`.
///
/// ```
/// use tamis::sketch::MinHash;
///
/// let (mut monday, mut tuesday) = (MinHash::new(), MinHash::new());
/// monday.add_many(&Vec::from_iter(0..3000));
/// tuesday.add_many(&Vec::from_iter(1000..4000));
/// let jaccard = monday.jaccard(&tuesday)?;
/// assert!(jaccard.lower <= 0.5 && 0.5 <= jaccard.upper);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MinHash {
    minima: Vec<u64>,
    classic: bool,
    hashing: Hashing,
}

impl Default for MinHash {
    fn default() -> Self {
        Self::of(Form { slots: Self::DEFAULT_SLOTS, classic: false }, Hashing::default())
    }
}

impl MinHash {
    /// The slots of [`new`](Self::new), which give a standard error of at most 0.044 in 1 KiB.
    pub const DEFAULT_SLOTS: usize = 128;

    /// An empty set, by one permutation.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty set, by one permutation into `slots` bins.
    pub fn with_slots(slots: usize) -> Result<Self> {
        Ok(Self::of(Form::checked(slots, false)?, Hashing::default()))
    }

    /// An empty set, by `slots` hash functions. It is slower, and the slots of its signature are
    /// independent however small the set. Comparing a set of over about ten million tokens is an error.
    pub fn classic(slots: usize) -> Result<Self> {
        Ok(Self::of(Form::checked(slots, true)?, Hashing::default()))
    }

    pub(super) fn of(form: Form, hashing: Hashing) -> Self {
        Self { minima: vec![EMPTY; form.slots], classic: form.classic, hashing }
    }

    pub(super) fn form(&self) -> Form {
        Form { slots: self.minima.len(), classic: self.classic }
    }

    /// The same empty set under another seed or secret.
    ///
    /// # Panics
    /// If it has already seen tokens.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        assert!(self.is_empty(), "the hashing of a MinHash is chosen before its first token");
        Self { hashing, ..self }
    }

    /// Adds `token` to the set.
    #[inline]
    pub fn add(&mut self, token: impl Key) {
        self.add_hashes(&[self.hashing.hash(token)]);
    }

    /// Adds each token, faster than one by one.
    pub fn add_many<K: Key>(&mut self, tokens: &[K]) {
        // Most sets are short texts, which should not pay for clearing a whole chunk.
        let mut hashes = [0; CHUNK / 8];
        for tokens in tokens.chunks(hashes.len()) {
            self.add_hashes(self.hashing.hash_many(tokens, &mut hashes));
        }
    }

    /// Adds the tokens that have these hashes under [`hashing`](Summary::hashing).
    #[inline]
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        let minima = &mut self.minima[..];
        if self.classic {
            return lower_each(minima, hashes);
        }
        for &hash in hashes {
            let least = &mut minima[locate(hash, minima.len())];
            *least = hash.min(*least);
        }
    }

    /// Whether it has seen no token.
    pub fn is_empty(&self) -> bool {
        self.minima.iter().all(|&least| least == EMPTY)
    }

    /// Forgets every token, to be used for another set.
    pub fn clear(&mut self) {
        self.minima.fill(EMPTY);
    }

    /// The Jaccard similarity, with bounds that hold 99% of the time. They are wider for sets with
    /// fewer tokens than bins. Two empty sets have the similarity 1.
    pub fn jaccard(&self, other: &Self) -> Result<Estimate> {
        self.check_like(other.form(), &other.hashing)?;
        Ok(similarity(&self.comparable_prints()?, &other.comparable_prints()?))
    }

    /// A number for each slot. Two signatures agree in a slot with a probability of their sets'
    /// Jaccard similarity. The empty set's is all zeros.
    pub fn signature(&self) -> Vec<u32> {
        let mut prints = self.prints();
        densify(&mut prints, self.hashing.seed());
        prints
    }

    /// 32 bits of each minimum, or zero where there is none.
    pub(super) fn prints(&self) -> Vec<u32> {
        let print = |&least: &u64| if least == EMPTY { 0 } else { ((least ^ least >> 32) as u32).max(1) };
        dispatch!(simd::level(), _ => self.minima.iter().map(print).collect())
    }

    /// The prints, unless the minima have become too small to tell tokens apart.
    pub(super) fn comparable_prints(&self) -> Result<Vec<u32>> {
        let mean = || self.minima.iter().map(|least| least >> 32).sum::<u64>() / self.minima.len() as u64;
        if self.classic && mean() < (1 << 32) / MAX_CLASSIC_TOKENS {
            return Err(Error::Invalid(
                "the set has too many tokens for a classic MinHash; use one permutation".into(),
            ));
        }
        Ok(self.prints())
    }

    pub(super) fn check_like(&self, form: Form, hashing: &Hashing) -> Result<()> {
        self.hashing.check_same(hashing).and_then(|()| self.form().check_same(form))
    }

    /// Roughly how many different tokens it has seen, from how small the minima are.
    fn tokens(&self) -> f64 {
        let bins = if self.classic { 1 } else { self.minima.len() as u64 };
        let filled = self.minima.iter().filter(|&&least| least != EMPTY).count();
        let gap = |&least: &u64| match least.wrapping_mul(bins) as f64 / EMPTY as f64 {
            _ if least == EMPTY => 1.0,
            share if self.classic => -(-share).ln_1p(),
            share => share,
        };
        bins as f64 * filled as f64 / self.minima.iter().map(gap).sum::<f64>().max(f64::MIN_POSITIVE)
    }
}

/// A hash is already random, so an odd multiplier is enough to make another function of it.
static MULTIPLIERS: [u32; MAX_SLOTS] = {
    let (mut table, mut slot) = ([0; MAX_SLOTS], 0);
    while slot < MAX_SLOTS {
        table[slot] = mix(!slot as u64) as u32 | 1;
        slot += 1;
    }
    table
};

/// The classic update. It works in 32 bits, which AVX2 can multiply, and a minimum is the high half
/// of its word.
fn lower_each(minima: &mut [u64], hashes: &[u64]) {
    const LANES: usize = 32;
    if hashes.is_empty() {
        return;
    }
    dispatch!(simd::level(), _ => {
        for (minima, multipliers) in minima.chunks_mut(LANES).zip(MULTIPLIERS.as_chunks::<LANES>().0) {
            let mut lowest = [u32::MAX; LANES];
            for &hash in hashes {
                for (least, &multiplier) in lowest.iter_mut().zip(multipliers) {
                    *least = (hash as u32).wrapping_mul(multiplier).min(*least);
                }
            }
            minima.iter_mut().zip(lowest).for_each(|(least, new)| *least = (u64::from(new) << 32).min(*least));
        }
    });
}

/// The Jaccard similarity of the sets that have these [prints](MinHash::prints).
pub(super) fn similarity(ours: &[u32], theirs: &[u32]) -> Estimate {
    let is_empty = |prints: &[u32]| prints.iter().all(|&print| print == 0);
    if is_empty(ours) || is_empty(theirs) {
        return Estimate::exact(f64::from(ours == theirs));
    }
    let compared = || ours.iter().zip(theirs).filter(|&(a, b)| a | b != 0);
    share(compared().filter(|(a, b)| a == b).count(), compared().count())
}

/// Fills the empty slots from the filled ones, in `O(k log k)` steps, as in Mai and others, "On
/// Densification for Minwise Hashing": round after round, each filled bin offers its value to a slot
/// that the seed alone decides. Here all bins of a round reach equally far, so that a round is one
/// pass of vector instructions, and no two bins offer to the same slot.
pub(super) fn densify(prints: &mut [u32], seed: u64) {
    let slots = prints.len();
    let filled = prints.iter().filter(|&&print| print != 0).count();
    if filled == 0 || filled == slots {
        return;
    }
    let salt = mix(!seed);
    let reach = move |round: u64| locate(mix(salt.wrapping_add(round)), slots);
    if filled * 64 < slots {
        // With few bins, visiting just those is less work, for the same result.
        let bins = Vec::from_iter(prints.iter().copied().enumerate().filter(|&(_, print)| print != 0));
        let offers =
            (0..).map(reach).flat_map(|reach| bins.iter().map(move |&(bin, print)| (bin + reach, print)));
        let mut empty = slots - filled;
        for (slot, print) in offers {
            let slot = &mut prints[slot.min(slot.wrapping_sub(slots))];
            if *slot == 0 {
                (*slot, empty) = (print, empty - 1);
            }
            if empty == 0 {
                return;
            }
        }
    }
    // A block stays in registers through all its rounds.
    const LANES: usize = 32;
    let twice = [&*prints, prints, &[1; LANES]].concat();
    dispatch!(simd::level(), simd => {
        let zero = u32x16::splat(simd, 0);
        for (block, prints) in prints.chunks_mut(LANES).enumerate() {
            let own = &twice[block * LANES..];
            let (mut low, mut high) = (u32x16::from_slice(simd, &own[..16]), u32x16::from_slice(simd, &own[16..LANES]));
            let mut done = 0;
            while (low.simd_eq(zero) | high.simd_eq(zero)).any_true() {
                for round in done..done + 8 {
                    let offers = &own[slots - reach(round)..][..LANES];
                    low = low.simd_eq(zero).select(u32x16::from_slice(simd, &offers[..16]), low);
                    high = high.simd_eq(zero).select(u32x16::from_slice(simd, &offers[16..]), high);
                }
                done += 8;
            }
            let lanes: [[u32; 16]; 2] = [low.into(), high.into()];
            prints.copy_from_slice(&lanes.as_flattened()[..prints.len()]);
        }
    });
}

impl Summary for MinHash {
    const KIND: &'static str = "minhash";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.tokens().round() as u64)),
            ("method", Fact::Text(self.form().name().into())),
            ("slots", Fact::Count(self.minima.len() as u64)),
            ("standard_error", Fact::Number(0.5 / (self.minima.len() as f64).sqrt())),
        ]
    }

    /// The result is the MinHash of the union, bit for bit.
    fn merge(&mut self, other: &Self) -> Result<()> {
        self.check_like(other.form(), &other.hashing)?;
        self.minima.iter_mut().zip(&other.minima).for_each(|(ours, &theirs)| *ours = theirs.min(*ours));
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        self.form().write(&mut to);
        self.minima.iter().copied().fold(&mut to, Encoder::word);
        file.section(MINIMA, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        file.decode(MINIMA, |from| {
            let Form { slots, classic } = Form::read(from)?;
            Ok(Self { minima: (0..slots).map(|_| from.word()).collect::<Result<_>>()?, classic, hashing })
        })
    }
}
