//! What the writers of shares agree on.

use crate::format::{Decoder, Encoder};
use crate::{Error, Fact, Facts, Hashing, Result};

/// The most parts that shares are planned for.
const MOST_PARTS: u32 = 1_000_000;
const LONGEST_NAME: usize = 1000;

/// A part's name, and how its share is made.
#[derive(Clone, Debug, PartialEq)]
pub struct Terms {
    /// It chooses the part's code, so no two parts may have the same.
    pub name: String,
    /// The length of its period, such as `1h`, if it is one. Those that have one must have the same.
    pub period: Option<String>,
    /// A key can be rebuilt from this many shares. It must be the same in all.
    pub min: u32,
    /// About how many shares will be decoded together. Far more than this raises the misses.
    pub parts: u32,
    /// The most keys in one share, for the methods of fixed size. It must be the same in all.
    pub capacity: Option<u64>,
    /// It must be the same in all.
    pub hashing: Hashing,
}

impl Terms {
    /// For keys in at least `min` of about 60 parts, or of half as many again as `min` if that is more.
    pub fn new(name: impl Into<String>, min: u32) -> Self {
        let parts = min.saturating_add(min / 2).clamp(60, MOST_PARTS);
        Self { name: name.into(), period: None, min, parts, capacity: None, hashing: Hashing::default() }
    }

    pub(super) fn check(&self) -> Result<()> {
        let fault = if !(1..=LONGEST_NAME).contains(&self.name.len()) {
            format!("the name of a share has from 1 to {LONGEST_NAME} bytes")
        } else if !(1..=MOST_PARTS).contains(&self.min) || self.parts > MOST_PARTS {
            format!("shares are for keys in 1 to {MOST_PARTS} parts, and for no more parts than that")
        } else if self.parts < self.min {
            format!("no key can be in {} of {} parts", self.min, self.parts)
        } else {
            return Ok(());
        };
        Err(Error::Invalid(fault))
    }

    pub(super) fn check_fits(&self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing)?;
        let fault = match (self.capacity, other.capacity) {
            _ if self.min != other.min => {
                format!("they are for keys in {} and in {} parts", self.min, other.min)
            }
            (Some(ours), Some(theirs)) if ours != theirs => {
                format!("their capacities differ ({ours} and {theirs})")
            }
            _ => match (&self.period, &other.period) {
                (Some(ours), Some(theirs)) if ours != theirs => {
                    format!("their periods differ ({ours} and {theirs})")
                }
                _ => return Ok(()),
            },
        };
        Err(Error::Mismatch(fault))
    }

    /// Fails unless `other` is for the same part, so that their shares can become one.
    pub(super) fn check_same(&self, other: &Self) -> Result<()> {
        self.check_fits(other)?;
        if self.name != other.name {
            let (ours, theirs) = (&self.name, &other.name);
            return Err(Error::Mismatch(format!(
                "they are the shares of different parts (`{ours}` and `{theirs}`)"
            )));
        }
        Ok(())
    }

    /// What all parts scramble their keys with.
    pub(super) fn salt(&self) -> u64 {
        self.hashing.second().hash("share")
    }

    /// What this part draws its code from.
    pub(super) fn index(&self) -> u64 {
        self.hashing.hash(&self.name)
    }

    /// The facts of a share of `keys` in `bytes`. `misses` is the predicted chance that a key in just
    /// `min` parts is not found, and `false_reports` that one in a part fewer is.
    pub(super) fn facts(&self, keys: u64, bytes: usize, misses: f64, false_reports: f64) -> Facts {
        vec![
            ("keys", Fact::Count(keys)),
            ("name", Fact::Text(self.name.clone())),
            ("min", Fact::Count(self.min.into())),
            ("parts", Fact::Count(self.parts.into())),
            ("bits_per_key", Fact::Number(8.0 * bytes as f64 / keys.max(1) as f64)),
            ("miss_rate", Fact::Number(misses)),
            ("false_report_rate", Fact::Number(false_reports)),
        ]
    }

    pub(super) fn encode(&self) -> Encoder {
        let mut head = Encoder::default();
        head.bytes(self.name.as_bytes()).bytes(self.period.as_deref().unwrap_or_default().as_bytes());
        head.number(self.min).number(self.parts).number(self.capacity.unwrap_or(0));
        head
    }

    pub(super) fn decode(from: &mut Decoder, hashing: Hashing) -> Result<Self> {
        let (name, period) =
            (from.text()?.into(), Some(from.text()?.to_string()).filter(|period| !period.is_empty()));
        let (min, parts) = (from.number()?, from.number()?);
        let terms = Self {
            name,
            period,
            min,
            parts,
            capacity: Some(from.number()?).filter(|&keys| keys > 0),
            hashing,
        };
        terms.check().map(|()| terms).map_err(|error| Error::Damaged(error.to_string()))
    }
}
