//! Holds what a method reports against the truth, over several seeds.

use std::collections::{HashMap, HashSet};
use std::time::Instant;

use anyhow::Result;
use tamis::share::{Recorder, Share, Terms, recover};
use tamis::{Fact, Hashing};

use super::workloads::Workload;
use crate::measure::percent;

pub const COLUMNS: [&str; 6] =
    ["bits", "missed", "below the threshold", "phantoms", "predicted misses", "decode, ms"];

/// Sums over the seeds.
#[derive(Default)]
pub struct Score {
    seeds: f64,
    pairs: f64,
    bits: f64,
    persistent: f64,
    found: f64,
    below: f64,
    phantoms: u64,
    /// For a key in just enough parts, weighted by pairs.
    predicted: f64,
    seconds: f64,
    /// The keys that are in a part too few, those of them reported, and the prediction, weighted by pairs.
    short: [f64; 3],
    /// The reported keys that are in fewer parts than their lower bound.
    overstated: f64,
}

impl Score {
    /// Counts one run, in which summaries of `bits` in all gave the keys `reported` in `seconds`.
    pub fn add(&mut self, parts: &[Vec<Vec<u8>>], min: u32, bits: f64, reported: &[Vec<u8>], seconds: f64) {
        let mut truth = HashMap::<_, u32>::new();
        parts.iter().flatten().for_each(|key| *truth.entry(key).or_default() += 1);
        self.pairs += parts.iter().map(Vec::len).sum::<usize>() as f64;
        self.persistent += truth.values().filter(|&&parts| parts >= min).count() as f64;
        (self.seeds, self.bits, self.seconds) = (self.seeds + 1.0, self.bits + bits, self.seconds + seconds);
        self.short[0] += truth.values().filter(|&&parts| parts + 1 == min).count() as f64;
        for key in reported {
            self.short[1] += f64::from(truth.get(key) == Some(&(min - 1)));
            match truth.get(key) {
                Some(&parts) if parts >= min => self.found += 1.0,
                Some(_) => self.below += 1.0,
                None => self.phantoms += 1,
            }
        }
    }

    /// Bits for each pair of a key and a part, without the files' headers.
    pub fn bits(&self) -> f64 {
        self.bits / self.pairs
    }

    pub fn missed(&self) -> f64 {
        1.0 - self.found / self.persistent
    }

    /// The share of the reported keys that are in too few parts.
    pub fn below(&self) -> f64 {
        self.below / (self.found + self.below).max(1.0)
    }

    pub fn predicted(&self) -> f64 {
        self.predicted / self.pairs
    }

    /// False reports among the keys in a part too few, their prediction, and the lower bounds that failed.
    pub fn promises(&self) -> [f64; 3] {
        [
            self.short[1] / self.short[0],
            self.short[2] / self.pairs,
            self.overstated / (self.found + self.below),
        ]
    }

    pub fn cells(&self) -> [String; COLUMNS.len()] {
        [
            format!("{:.2}", self.bits()),
            percent(self.missed()),
            percent(self.below()),
            self.phantoms.to_string(),
            if self.predicted > 0.0 { percent(self.predicted()) } else { String::new() },
            format!("{:.0}", 1e3 * self.seconds / self.seeds),
        ]
    }
}

/// The keys of each part of a workload, as `spell` writes them.
pub fn spelt(workload: &Workload, seed: u64, spell: fn(u64) -> Vec<u8>) -> Vec<Vec<Vec<u8>>> {
    workload.draw(seed).parts.into_iter().map(|part| part.into_iter().map(spell).collect()).collect()
}

/// Makes and decodes the shares of seeds 1 to `seeds`, on one thread.
pub fn shares<S: Share>(
    workload: &Workload,
    seeds: u64,
    spell: fn(u64) -> Vec<u8>,
    recorder: impl Fn(Terms) -> tamis::Result<S::Recorder>,
) -> Result<Score> {
    let mut score = Score::default();
    for seed in 1..=seeds {
        let (parts, mut shares, mut bits) = (spelt(workload, seed, spell), Vec::new(), 0.0);
        for (at, keys) in parts.iter().enumerate() {
            let usual = Terms::new(at.to_string(), workload.min);
            let mut recorder =
                recorder(Terms { parts: workload.parts, hashing: Hashing::with_seed(seed), ..usual })?;
            keys.iter().try_for_each(|key| recorder.add(key))?;
            let share = recorder.finish()?;
            let facts = share.facts();
            let figure = |name| Fact::figure(&facts, name).unwrap_or(f64::NAN);
            bits += figure("bits_per_key") * figure("keys");
            score.predicted += figure("miss_rate") * keys.len() as f64;
            score.short[2] += figure("false_report_rate") * keys.len() as f64;
            shares.push(share);
        }
        let start = Instant::now();
        let found = recover(&Vec::from_iter(&shares), None, 1)?;
        let seconds = start.elapsed().as_secs_f64();
        let held: Vec<HashSet<_>> = parts.iter().map(HashSet::from_iter).collect();
        let count = |key| held.iter().filter(|part| part.contains(key)).count() as u32;
        score.overstated += found.keys.iter().filter(|found| count(&found.key) < found.lower).count() as f64;
        score.add(
            &parts,
            workload.min,
            bits,
            &Vec::from_iter(found.keys.into_iter().map(|found| found.key)),
            seconds,
        );
    }
    Ok(score)
}
