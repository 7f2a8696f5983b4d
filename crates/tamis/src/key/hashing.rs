//! The one hash that every summary takes its bits from.

use std::fmt;

use siphasher::{sip::SipHasher13, sip128::SipHasher24};
use xxhash_rust::xxh3::xxh3_64_with_seed;
use xxhash_rust::xxh64::xxh64;

use super::{Key, digits};
use crate::{Error, Result};

const GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;

/// Spreads every bit of `word` over all 64, one to one. The constants are Stafford's "Mix13".
#[inline(always)]
pub const fn mix(word: u64) -> u64 {
    let word = (word ^ word >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let word = (word ^ word >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    word ^ word >> 31
}

/// A key for SipHash, for use where an adversary chooses the keys. It is never saved.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Secret([u64; 2]);

impl Secret {
    /// The secret that `bytes` stand for. They should be 16 random bytes or more.
    pub fn new(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Err(Error::Invalid("the secret is empty".into()));
        }
        let key = SipHasher24::new().hash(bytes);
        Ok(Self([key.h1, key.h2]))
    }

    /// A value that tells this secret from another, and from which it cannot be worked out.
    pub(crate) fn check_value(&self) -> u64 {
        SipHasher24::new_with_keys(self.0[0], self.0[1]).hash(b"tamis check value").h1
    }

    fn hash(&self, domain: u64, bytes: &[u8]) -> u64 {
        SipHasher13::new_with_keys(self.0[0], self.0[1] ^ domain).hash(bytes)
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// A hash function other than the usual one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Unusual {
    Secret(Secret),
    Parquet,
}

impl Unusual {
    #[cold]
    fn bytes(&self, salt: u64, bytes: &[u8]) -> u64 {
        match self {
            Self::Secret(secret) => secret.hash(salt, bytes),
            Self::Parquet => xxh64(bytes, 0),
        }
    }

    #[cold]
    fn integer(&self, salt: u64, value: u64, negative: bool) -> u64 {
        match self {
            Self::Secret(_) => self.bytes(salt, &value.to_le_bytes()),
            Self::Parquet if negative => (value as i64).with_bytes(|text| self.bytes(salt, text)),
            Self::Parquet => value.with_bytes(|text| self.bytes(salt, text)),
        }
    }
}

/// How keys become hashes: a seed, and perhaps a secret. Only summaries that agree on it merge.
///
/// The default is fixed, so that summaries from different machines agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hashing {
    seed: u64,
    /// What the seed gives for integers from zero up, for negative ones, and for other bytes.
    salts: [u64; 3],
    unusual: Option<Unusual>,
}

/// A key's hash under some hashing, and under its [second](Hashing::second). Whatever hides a key
/// compares all of it.
pub type Identity = [u64; 2];

impl Default for Hashing {
    fn default() -> Self {
        Self::with_seed(0)
    }
}

impl Hashing {
    /// Hashing under `seed`.
    #[inline]
    pub fn with_seed(seed: u64) -> Self {
        let salts = [1u64, 2, 3].map(|domain| mix(mix(seed).wrapping_add(domain.wrapping_mul(GOLDEN_RATIO))));
        Self { seed, salts, unusual: None }
    }

    /// The hash of Parquet's Bloom filter: XXH64 of the key's bytes, with the start value 0.
    pub fn parquet() -> Self {
        Self { unusual: Some(Unusual::Parquet), ..Self::default() }
    }

    /// The same seed, with SipHash under `secret` as the hash function.
    pub fn with_secret(self, secret: Secret) -> Self {
        Self { unusual: Some(Unusual::Secret(secret)), ..self }
    }

    /// The hashing that gives the second half of an [`Identity`], which is independent of this one.
    #[inline]
    pub fn second(&self) -> Self {
        let second = Self::with_seed(!self.seed);
        self.secret().map_or(second, |secret| second.with_secret(*secret))
    }

    /// Both hashes of `key`.
    #[inline(always)]
    pub fn identity(&self, key: impl Key) -> Identity {
        [self.hash(&key), self.second().hash(&key)]
    }

    /// The seed.
    pub fn seed(&self) -> u64 {
        self.seed
    }

    /// The secret, if there is one.
    pub fn secret(&self) -> Option<&Secret> {
        match &self.unusual {
            Some(Unusual::Secret(secret)) => Some(secret),
            _ => None,
        }
    }

    /// The hash of `key`.
    #[inline(always)]
    pub fn hash(&self, key: impl Key) -> u64 {
        key.key_hash(self)
    }

    /// Writes the hash of each key to the front of `hashes`, and returns that part. Integers are
    /// hashed several at a time.
    ///
    /// # Panics
    /// If `hashes` is shorter than `keys`.
    #[inline(always)]
    pub fn hash_many<'a>(&self, keys: &[impl Key], hashes: &'a mut [u64]) -> &'a [u64] {
        #[inline(always)]
        fn fill(hashing: Hashing, keys: &[impl Key], hashes: &mut [u64]) {
            for (hash, key) in hashes.iter_mut().zip(keys) {
                *hash = hashing.hash(key);
            }
        }
        let hashes = &mut hashes[..keys.len()];
        if self.unusual.is_some() {
            fill(*self, keys, hashes);
        } else {
            // Told that the hash is the usual one, the compiler vectorises the loop.
            fearless_simd::dispatch!(crate::simd::level(), _ => fill(Self { unusual: None, ..*self }, keys, hashes));
        }
        hashes
    }

    /// Hands `take` the hashes of `keys`, as many at a time as stay in the nearest cache.
    #[inline(always)]
    pub(crate) fn in_chunks(self, keys: &[impl Key], mut take: impl FnMut(&[u64])) {
        let mut hashes = [0; crate::batch::CHUNK];
        for keys in keys.chunks(hashes.len()) {
            take(self.hash_many(keys, &mut hashes));
        }
    }

    /// Fails, naming the difference, unless `other` gives every key the same hash.
    pub fn check_same(&self, other: &Self) -> Result<()> {
        let difference = match (self.secret(), other.secret()) {
            (Some(_), None) | (None, Some(_)) => "only one of them was built with a secret".into(),
            (ours, theirs) if ours != theirs => "their secrets differ".into(),
            _ if self.unusual != other.unusual => "only one of them uses Parquet's hash".into(),
            _ if self.seed != other.seed => {
                format!("their hash seeds differ ({} and {})", self.seed, other.seed)
            }
            _ => return Ok(()),
        };
        Err(Error::Mismatch(difference))
    }

    #[inline(always)]
    pub(super) fn unsigned(&self, value: u64) -> u64 {
        self.integer(value, false)
    }

    #[inline(always)]
    pub(super) fn signed(&self, value: i64) -> u64 {
        self.integer(value as u64, value < 0)
    }

    #[inline(always)]
    pub(super) fn bytes(&self, bytes: &[u8]) -> u64 {
        match bytes {
            [b'0'..=b'9', ..] => {
                if let Some(value) = digits::parse(bytes) {
                    return self.unsigned(value);
                }
            }
            [b'-', rest @ ..] => {
                if let Some(hash) = self.negative(rest) {
                    return hash;
                }
            }
            _ => {}
        }
        match &self.unusual {
            None => xxh3_64_with_seed(bytes, self.salts[2]),
            Some(unusual) => unusual.bytes(self.salts[2], bytes),
        }
    }

    /// The hash of the negative integer whose digits are `text`, if there is one.
    #[inline(never)]
    fn negative(&self, text: &[u8]) -> Option<u64> {
        let value = 0i64.checked_sub_unsigned(digits::parse(text)?)?;
        (value < 0).then(|| self.signed(value))
    }

    /// The usual hash is one to one, so two integers of one sign never share a hash.
    #[inline(always)]
    fn integer(&self, value: u64, negative: bool) -> u64 {
        let salt = self.salts[usize::from(negative)];
        match &self.unusual {
            // The mixer alone is weak on counters. The multiplication spreads them first.
            None => mix((value ^ salt).wrapping_mul(GOLDEN_RATIO)),
            Some(unusual) => unusual.integer(salt, value, negative),
        }
    }
}
