//! Static filters, which are built once from all their keys.
//!
//! Each key is an equation: some cells of a table, chosen by its hash, must XOR to its tag of `bits`
//! bits. Building solves the equations. Any other key meets its own with the chance `2^-bits`.

mod peeled;
mod ribbon;
mod yes_no;

pub use peeled::{FuseFilter, XorFilter};
pub use ribbon::RibbonFilter;
pub use yes_no::{YesNoBuilder, YesNoFilter};

use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::{Error, Fact, Facts, Result};

const MAX_BITS: u32 = 32;

/// What every static filter says of itself.
#[derive(Clone, Copy, Debug)]
struct Outline {
    /// The different hashes that it was built from.
    keys: u64,
    /// The width of a tag.
    bits: u32,
}

impl Outline {
    fn fpr(self) -> f64 {
        if self.keys == 0 { 0.0 } else { rate_of(self.bits) }
    }

    fn facts(self, memory: usize) -> Facts {
        vec![
            ("keys", Fact::Count(self.keys)),
            ("fpr", Fact::Number(self.fpr())),
            ("bits_per_key", bits_per_key(memory, self.keys)),
            ("tag_bits", Fact::Count(self.bits.into())),
        ]
    }

    fn encode(self) -> Encoder {
        let mut head = Encoder::default();
        head.number(self.keys).number(self.bits);
        head
    }

    fn decode(from: &mut Decoder) -> Result<Self> {
        let outline = Self { keys: from.number()?, bits: from.number()? };
        check((1..=MAX_BITS).contains(&outline.bits), "the width of its tags is out of range")?;
        Ok(outline)
    }
}

pub(super) fn bits_per_key(memory: usize, keys: u64) -> Fact {
    Fact::Number(8.0 * memory as f64 / keys.max(1) as f64)
}

fn rate_of(bits: u32) -> f64 {
    1.0 / (1u64 << bits) as f64
}

/// The narrowest tag whose false-positive rate is at most `fpr`.
fn tag_bits(fpr: f64) -> Result<u32> {
    (1..=MAX_BITS).find(|&bits| rate_of(bits) <= fpr && fpr < 1.0).ok_or_else(|| {
        Error::Invalid(format!(
            "a static filter's false-positive rate must be at least 2^-{MAX_BITS} (2.33e-10) and below 1, \
             not {fpr:?}"
        ))
    })
}

/// Whether a large fuse filter at this rate is within a quarter of the least size that any filter has.
pub(super) fn fuse_wastes_little(fpr: f64) -> bool {
    // 1.125 x bits <= 1.25 x log2(1 / fpr), as 2^(9 x bits) x fpr^10 <= 1 to be the same on every platform.
    tag_bits(fpr).is_ok_and(|bits| (0..9).fold(fpr, |product, _| product * fpr / rate_of(bits)) <= 1.0)
}

/// Whether `sum` is the tag of `hash`, which is its low `bits` bits.
#[inline(always)]
fn is_tag(sum: u64, hash: u64, bits: u32) -> bool {
    (sum ^ hash) << (64 - bits) == 0
}

/// Puts the different hashes in order at the front, and returns how many they are.
fn sort_distinct(hashes: &mut [u64]) -> usize {
    hashes.sort_unstable();
    let Some(&(mut last)) = hashes.first() else { return 0 };
    let mut kept = 1;
    for index in 1..hashes.len() {
        let hash = hashes[index];
        hashes[kept] = hash;
        (kept, last) = (kept + usize::from(hash != last), hash);
    }
    kept
}

pub(super) fn cannot_merge(kind: &str) -> Error {
    Error::Mismatch(format!("{kind} filters are static and do not merge; build one from both lists of keys"))
}

fn unsolved(kind: &str) -> Error {
    Error::Invalid(format!("no {kind} filter was found for these hashes; try another seed"))
}

#[cfg(test)]
mod tests;
