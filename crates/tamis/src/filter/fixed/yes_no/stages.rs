//! The two ribbons of a yes/no filter, and how they are asked.

use fearless_simd::dispatch;

use crate::batch::CHUNK;
use crate::error::check;
use crate::filter::fixed::ribbon::{Sections, Tables, solve};
use crate::filter::fixed::{MAX_BITS, rate_of};
use crate::format::{Decoder, Encoder, Reader, Writer};
use crate::key::mix;
use crate::{Result, simd};

const SECTIONS: [Sections; 2] = [[*b"bump", *b"rows"], [*b"bmp2", *b"row2"]];

/// A key passes if it matches both stages. One that is absent matches every key.
#[derive(Clone, Debug, Default)]
pub(super) struct Stages {
    /// A ribbon filter of the keys that are to pass.
    pub first: Option<Tables>,
    /// One bit for each listed key that matches the first: whether it is to pass.
    pub second: Option<Tables>,
    /// Whether the keys that pass are those of the no list.
    pub swapped: bool,
}

/// The hash that stands for a key in the second stage.
#[inline(always)]
fn second_hash(hash: u64) -> u64 {
    mix(hash ^ 0xd1b5_4a32_d192_ed03)
}

impl Stages {
    /// A first stage alone.
    pub fn plain(first: Option<Tables>) -> Self {
        Self { first, ..Self::default() }
    }

    /// These with a second stage that passes `pass` and stops `stop`. No hash may repeat among them.
    pub fn parting(self, pass: &[u64], stop: impl Iterator<Item = u64>) -> Result<Self> {
        let pass = pass.iter().map(|&hash| (second_hash(hash), true));
        let mut keys = Vec::from_iter(pass.chain(stop.map(|hash| (second_hash(hash), false))));
        keys.sort_unstable_by_key(|key| key.0);
        Ok(Self { second: Some(solve(keys, 1)?), ..self })
    }

    pub fn contains(&self, hash: u64) -> bool {
        dispatch!(simd::level(), simd => {
            if let Some(first) = &self.first && !first.contains(simd, hash) {
                return self.swapped;
            }
            match &self.second {
                Some(second) => second.contains(simd, second_hash(hash)) != self.swapped,
                None => !self.swapped,
            }
        })
    }

    pub fn answer(&self, hashes: &[u64], found: &mut [bool]) {
        assert_eq!(hashes.len(), found.len(), "there must be one answer for each key");
        for (hashes, found) in hashes.chunks(CHUNK).zip(found.chunks_mut(CHUNK)) {
            match &self.first {
                Some(first) => first.answer(hashes, found),
                None => found.fill(true),
            }
            if let Some(second) = &self.second {
                ask_again(second, hashes, found);
            }
            found.iter_mut().for_each(|found| *found ^= self.swapped);
        }
    }

    /// The answer for each hash.
    pub fn answers(&self, hashes: &[u64]) -> Vec<bool> {
        let mut found = vec![false; hashes.len()];
        self.answer(hashes, &mut found);
        found
    }

    pub fn memory(&self) -> usize {
        self.first.iter().chain(&self.second).map(Tables::memory).sum()
    }

    /// The chance that a key of neither list matches.
    pub fn fpr(&self) -> f64 {
        let rate = |stage: &Tables| if stage.is_empty() { 0.0 } else { rate_of(stage.bits) };
        let passing: f64 = self.first.iter().chain(&self.second).map(rate).product();
        if self.swapped { 1.0 - passing } else { passing }
    }

    pub fn encode(&self, head: &mut Encoder) {
        head.number(self.swapped);
        for stage in [&self.first, &self.second] {
            head.number(stage.as_ref().map_or(0, |stage| stage.bits));
            stage.iter().for_each(|stage| stage.encode(head));
        }
    }

    pub fn write<'a>(&'a self, file: &mut Writer<'a>) {
        for (stage, sections) in [&self.first, &self.second].into_iter().zip(SECTIONS) {
            stage.iter().for_each(|stage| stage.write(file, sections));
        }
    }

    pub fn read(head: &mut Decoder, file: &mut Reader) -> Result<Self> {
        let swapped = head.flag()?;
        let mut stage = |sections, widest| {
            let bits = head.number()?;
            check(bits <= widest, "the width of a stage is out of range")?;
            (bits > 0).then(|| Tables::read(head, file, sections, bits)).transpose()
        };
        Ok(Self { first: stage(SECTIONS[0], MAX_BITS)?, second: stage(SECTIONS[1], 1)?, swapped })
    }
}

/// Puts the keys of a chunk that have been `found` to the second stage.
fn ask_again(second: &Tables, hashes: &[u64], found: &mut [bool]) {
    let (mut open, mut places, mut again, mut len) = ([0; CHUNK], [0; CHUNK], [false; CHUNK], 0);
    for (place, &found) in (0u16..).zip(&*found) {
        places[len % CHUNK] = place;
        len += usize::from(found);
    }
    for (open, &place) in open.iter_mut().zip(&places[..len]) {
        *open = second_hash(hashes[usize::from(place)]);
    }
    second.answer(&open[..len], &mut again[..len]);
    for (&place, again) in places[..len].iter().zip(again) {
        found[usize::from(place)] = again;
    }
}
