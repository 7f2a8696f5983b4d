//! The learned Bloom filter (Kraska et al., 2018): a model, and a Bloom filter of the keys that it misses.
//! The model is logistic regression on a key's hashed runs of three bytes.

use tamis::key::mix;
use tamis::{Hashing, Key};

use super::baselines::Bloom;

const WEIGHTS: usize = 8192;
const QUANTILES: usize = 1000;

pub struct Learned {
    weights: Vec<i8>,
    /// A key that scores this much matches.
    threshold: i32,
    backup: Bloom,
    hashing: Hashing,
}

impl Learned {
    /// Half of `no` trains the model, and the other half chooses the threshold.
    pub fn new<K: Key>(yes: &[K], no: &[K], bits: f64, hashing: Hashing) -> Self {
        let (seen, held_out) = no.split_at(no.len() / 2);
        let (weights, bits) = (train(yes, seen, hashing.seed()), bits - 8.0 * WEIGHTS as f64);
        let [ours, theirs] = [yes, held_out].map(|keys| {
            let mut scores = Vec::from_iter(keys.iter().map(|key| score(&weights, key)));
            scores.sort_unstable();
            scores
        });
        let rate = |threshold: i32| {
            let [backed, stopped] =
                [&ours, &theirs].map(|all| all.partition_point(|&its| its < threshold) as f64);
            let stopped = stopped / theirs.len() as f64;
            1.0 - stopped + stopped * 0.6185f64.powf(bits / backed)
        };
        let thresholds = ours.iter().copied().step_by(ours.len().div_ceil(QUANTILES)).chain([i32::MAX]);
        let threshold = thresholds.min_by(|&a, &b| rate(a).total_cmp(&rate(b))).unwrap_or(i32::MAX);
        let missed = yes.iter().filter(|key| score(&weights, key) < threshold);
        let backup = Bloom::new(&Vec::from_iter(missed.map(|key| hashing.hash(key))), bits, 0);
        Self { weights, threshold, backup, hashing }
    }

    pub fn contains(&self, key: impl Key) -> bool {
        score(&self.weights, &key) >= self.threshold || self.backup.contains(self.hashing.hash(key))
    }

    pub fn bits(&self) -> usize {
        8 * self.weights.len() + self.backup.bits()
    }
}

fn features(key: &[u8]) -> impl Iterator<Item = usize> {
    key.windows(3).map(|run| mix(u32::from_le_bytes([run[0], run[1], run[2], 1]).into()) as usize % WEIGHTS)
}

fn score(weights: &[i8], key: impl Key) -> i32 {
    key.with_bytes(|key| features(key).map(|feature| i32::from(weights[feature])).sum())
}

/// Three shuffled passes of stochastic gradient descent.
fn train<K: Key>(yes: &[K], no: &[K], seed: u64) -> Vec<i8> {
    let mut examples =
        Vec::from_iter(yes.iter().map(|key| (key, 1.0)).chain(no.iter().map(|key| (key, 0.0))));
    let (mut random, mut weights) = (fastrand::Rng::with_seed(seed), vec![0f32; WEIGHTS]);
    for pass in [1.0, 2.0, 3.0] {
        random.shuffle(&mut examples);
        for (key, label) in &examples {
            key.with_bytes(|key| {
                let sum: f32 = features(key).map(|feature| weights[feature]).sum();
                let step = 0.05 / pass * (label - 1.0 / (1.0 + (-sum).exp()));
                features(key).for_each(|feature| weights[feature] += step);
            });
        }
    }
    let largest = weights.iter().fold(f32::MIN_POSITIVE, |most, weight| most.max(weight.abs()));
    weights.iter().map(|weight| (127.0 * weight / largest).round() as i8).collect()
}
