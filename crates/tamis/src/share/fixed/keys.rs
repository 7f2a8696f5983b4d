//! Numbers and IPv4 addresses as words, and the set of them that a recorder gathers.

use super::super::Terms;
use super::super::code::{Code, Draws};
use super::super::spelling::Class;
use crate::key::mix;
use crate::table::Table;
use crate::{Error, Key, Result};

/// With fewer parts, a share would be no shorter than its key.
const LEAST_MIN: u32 = 3;
const MOST_KEYS: u64 = 1_000_000_000;

/// A scrambled key. Only its bits are coded: its class shows in where it is put.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Word {
    bits: u64,
    class: Class,
}

impl Word {
    /// The keys that have these `bits`. Those of an address end in 32 zeros, which one number in
    /// 2^32 does too, so the address is the first to try.
    pub fn readings(bits: u64) -> impl Iterator<Item = Self> {
        let classes = [Class::Ipv4, Class::Integer].into_iter().skip(usize::from(bits as u32 != 0));
        classes.map(move |class| Self { bits, class })
    }

    /// What its print and its places are drawn from.
    pub fn hashes(self) -> Draws {
        Draws(mix(self.bits) ^ u64::from(self.class.number()))
    }

    pub fn share(self, code: &Code) -> u64 {
        code.share(&[self.bits]).next().unwrap_or_default()
    }

    pub fn key(self, terms: &Terms) -> Vec<u8> {
        let mut words = [self.bits];
        self.class.unscramble(terms.salt(), &mut words);
        self.class.read(&words).expect("every word is a number, and an address")
    }
}

/// The capacity in `terms`, if they suit a share of fixed size.
pub fn capacity(terms: &Terms) -> Result<usize> {
    terms.check()?;
    Err(Error::Invalid(match terms.capacity {
        _ if terms.min < LEAST_MIN => format!(
            "PIE and DISPERSE are for keys in at least {LEAST_MIN} parts, not {}\nUse the share list.",
            terms.min
        ),
        Some(keys @ 1..=MOST_KEYS) => return Ok(keys as usize),
        _ => format!("PIE and DISPERSE need a capacity, the most keys in one share, from 1 to {MOST_KEYS}"),
    }))
}

pub fn over_capacity(terms: &Terms) -> Error {
    Error::Full(format!(
        "`{}` has more keys than its capacity of {}\nGive all parts a larger capacity, or use the share list.",
        terms.name,
        terms.capacity.unwrap_or_default()
    ))
}

/// The different keys of one part, up to its capacity.
#[derive(Debug)]
pub struct Keys {
    pub terms: Terms,
    pub words: Vec<Word>,
    capacity: usize,
    salt: u64,
    /// The bits of the numbers, and of the addresses.
    seen: [Table<()>; 2],
    scratch: Vec<u64>,
}

impl Keys {
    pub fn new(terms: Terms) -> Result<Self> {
        let (capacity, seen) = (capacity(&terms)?, [(); 2].map(|()| Table::with_limit(usize::MAX)));
        Ok(Self { salt: terms.salt(), terms, words: Vec::new(), capacity, seen, scratch: Vec::new() })
    }

    pub fn add(&mut self, key: impl Key) -> Result<()> {
        key.with_bytes(|key| match Class::spell(key, &mut self.scratch) {
            Some(class @ (Class::Integer | Class::Ipv4)) => {
                class.scramble(self.salt, &mut self.scratch);
                self.insert(Word { bits: self.scratch[0], class })
            }
            _ => Err(Error::Invalid(format!(
                "the key `{}` is neither a 64-bit integer nor an IPv4 address\nThe share list takes any key.",
                key[..key.len().min(200)].escape_ascii()
            ))),
        })
    }

    fn is_new(&self, word: Word) -> bool {
        self.seen[usize::from(word.class.number())].get(mix(word.bits)).is_none()
    }

    fn insert(&mut self, word: Word) -> Result<()> {
        if self.is_new(word) {
            if self.words.len() == self.capacity {
                return Err(over_capacity(&self.terms));
            }
            self.seen[usize::from(word.class.number())].entry(mix(word.bits));
            self.words.push(word);
        }
        Ok(())
    }

    pub fn absorb(&mut self, other: Self) -> Result<()> {
        self.terms.check_same(&other.terms)?;
        if self.words.len() + other.words.iter().filter(|&&word| self.is_new(word)).count() > self.capacity {
            return Err(over_capacity(&self.terms));
        }
        other.words.into_iter().try_for_each(|word| self.insert(word))
    }

    pub fn expect_parts(&mut self, parts: u32) {
        self.terms.parts = self.terms.parts.max(parts);
    }
}
