//! A key as the words that are coded, and back.
//!
//! Numbers and addresses are coded by their value, which is much shorter than their text. The first
//! word is then scrambled into a hash of the whole key, in a way that can be undone.

use std::net::{Ipv4Addr, Ipv6Addr};

use crate::key::{digits, mix};

/// The most words in a key that is coded. Solving takes time by the cube of this.
const MOST_WORDS: u8 = 32;

/// Keys that are spelt alike, in the same number of words.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Class {
    /// The plain decimal text of a `u64`.
    Integer,
    /// An address as it is usually written, in the high half of a word.
    Ipv4,
    /// An address as RFC 5952 writes it.
    Ipv6,
    /// Any bytes, then a 1, then zeros, in so many little-endian words.
    Bytes(u8),
}

impl Class {
    pub fn numbered(number: u8) -> Option<Self> {
        let fixed = [Self::Integer, Self::Ipv4, Self::Ipv6].get(usize::from(number)).copied();
        fixed.or_else(|| (number - 2 <= MOST_WORDS).then(|| Self::Bytes(number - 2)))
    }

    pub fn number(self) -> u8 {
        match self {
            Self::Integer => 0,
            Self::Ipv4 => 1,
            Self::Ipv6 => 2,
            Self::Bytes(words) => 2 + words,
        }
    }

    pub fn words(self) -> usize {
        self.bits().div_ceil(64) as usize
    }

    /// The bits of a key. Those of its first word come from the top.
    pub fn bits(self) -> u32 {
        match self {
            Self::Integer => 64,
            Self::Ipv4 => 32,
            Self::Ipv6 => 128,
            Self::Bytes(words) => 64 * u32::from(words),
        }
    }

    /// Replaces `words` by those of `key`, unless it has more than 255 bytes.
    #[inline]
    pub fn spell(key: &[u8], words: &mut Vec<u64>) -> Option<Self> {
        words.clear();
        if let Some(value) = digits::parse(key) {
            words.push(value);
            return Some(Self::Integer);
        }
        let text = Some(key)
            .filter(|key| key.len() <= 45)
            .and_then(|key| str::from_utf8(key).ok())
            .unwrap_or_default();
        if let Ok(address) = text.parse::<Ipv4Addr>() {
            words.push(u64::from(address.to_bits()) << 32);
            return Some(Self::Ipv4);
        }
        if let Some(address) = text.parse::<Ipv6Addr>().ok().filter(|address| address.to_string() == text) {
            words.extend([address.to_bits() as u64, (address.to_bits() >> 64) as u64]);
            return Some(Self::Ipv6);
        }
        let len = u8::try_from(key.len() / 8 + 1).ok().filter(|&len| len <= MOST_WORDS)?;
        let ((whole, rest), mut last) = (key.as_chunks(), [0; 8]);
        last[..rest.len()].copy_from_slice(rest);
        last[rest.len()] = 1;
        words.extend(whole.iter().chain([&last]).map(|word| u64::from_le_bytes(*word)));
        Some(Self::Bytes(len))
    }

    /// The key that is spelt so, if there is one.
    pub fn read(self, words: &[u64]) -> Option<Vec<u8>> {
        Some(match self {
            Self::Integer => words[0].to_string().into(),
            Self::Ipv4 => Ipv4Addr::from_bits((words[0] >> 32) as u32).to_string().into(),
            Self::Ipv6 => {
                Ipv6Addr::from_bits(u128::from(words[1]) << 64 | u128::from(words[0])).to_string().into()
            }
            Self::Bytes(_) => {
                let mut bytes: Vec<_> = words.iter().flat_map(|word| word.to_le_bytes()).collect();
                let end = bytes
                    .iter()
                    .rposition(|&byte| byte != 0)
                    .filter(|&at| bytes[at] == 1 && at + 8 >= bytes.len())?;
                bytes.truncate(end);
                bytes
            }
        })
    }

    /// Makes the first of `words` a hash of them all.
    #[inline]
    pub fn scramble(self, salt: u64, words: &mut [u64]) {
        words[0] = match self {
            Self::Ipv4 => feistel(words[0], salt, [0, 1, 2, 3]),
            _ => mix(words[0] ^ hash_of(salt, &words[1..])),
        };
    }

    pub fn unscramble(self, salt: u64, words: &mut [u64]) {
        words[0] = match self {
            Self::Ipv4 => feistel(words[0], salt, [3, 2, 1, 0]),
            _ => unmix(words[0]) ^ hash_of(salt, &words[1..]),
        };
    }
}

#[inline]
fn hash_of(salt: u64, words: &[u64]) -> u64 {
    words.iter().fold(salt, |hash, word| mix(hash ^ word))
}

/// Permutes the high half of `word`. The same `rounds` backwards undo it.
#[inline]
fn feistel(word: u64, salt: u64, rounds: [u64; 4]) -> u64 {
    rounds.into_iter().fold(word, |word, round| {
        let (read, changed) = if round % 2 == 0 { (48, 32) } else { (32, 48) };
        word ^ (mix(salt ^ round << 16 ^ word >> read & 0xffff) & 0xffff) << changed
    })
}

fn unmix(mut word: u64) -> u64 {
    word = (word ^ word >> 31 ^ word >> 62).wrapping_mul(0x3196_42B2_D24D_8EC3);
    word = (word ^ word >> 27 ^ word >> 54).wrapping_mul(0x96DE_1B17_3F11_9089);
    word ^ word >> 30 ^ word >> 60
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_key_comes_back_as_it_was_spelt() {
        let texts = [
            "0",
            "007",
            "-5",
            "18446744073709551615",
            "18446744073709551616",
            "10.0.0.1",
            "10.0.0.01",
            "::1",
            "::0001",
            "2001:DB8::1",
            "::ffff:1.2.3.4",
        ];
        let keys = (0..=255).flat_map(|len| [vec![0; len], vec![1; len]]).chain(texts.map(Vec::from));
        for (key, mut words) in keys.map(|key| (key, Vec::new())) {
            let class = Class::spell(&key, &mut words).unwrap();
            assert!(Class::numbered(class.number()) == Some(class) && words.len() == class.words());
            class.scramble(42, &mut words);
            class.unscramble(42, &mut words);
            assert_eq!(class.read(&words), Some(key));
        }
        assert_eq!(Class::spell(&[b'a'; 256], &mut Vec::new()), None);
    }
}
