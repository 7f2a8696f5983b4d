//! The plain Bloom filter, the weighted one and the cascade, each held to a budget in bits.

use std::f64::consts::LN_2;

use anyhow::{Result, ensure};
use tamis::Hashing;
use tamis::bits::locate;
use tamis::filter::FuseFilter;
use tamis::key::mix;
use tamis::prelude::*;

/// A textbook Bloom filter of any size, with any number of probes for a key.
pub struct Bloom {
    words: Vec<u64>,
    probes: u64,
    salt: u64,
}

impl Bloom {
    fn empty(bits: f64, keys: usize, salt: u64) -> Self {
        let probes = (LN_2 * bits / keys.max(1) as f64).round().clamp(1.0, 32.0) as u64;
        Self { words: vec![0; (bits as usize / 64).max(1)], probes, salt: mix(salt) }
    }

    pub fn new(hashes: &[u64], bits: f64, salt: u64) -> Self {
        let mut bloom = Self::empty(bits, hashes.len(), salt);
        hashes.iter().for_each(|&hash| bloom.insert(hash, bloom.probes));
        bloom
    }

    fn places(&self, hash: u64, probes: u64) -> impl Iterator<Item = usize> + use<> {
        let (start, bits) = (hash ^ self.salt, self.bits());
        (0..probes).map(move |probe| locate(mix(start.wrapping_add(probe)), bits))
    }

    fn insert(&mut self, hash: u64, probes: u64) {
        self.places(hash, probes).for_each(|bit| self.words[bit / 64] |= 1 << (bit % 64));
    }

    fn passes(&self, hash: u64, probes: u64) -> bool {
        self.places(hash, probes).all(|bit| self.words[bit / 64] >> (bit % 64) & 1 == 1)
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.passes(hash, self.probes)
    }

    pub fn bits(&self) -> usize {
        64 * self.words.len()
    }
}

/// The weighted Bloom filter (Bruck, Gao and Jiang, 2006) with two classes. A side filter holds the
/// dearest 1% of the no list, and a key that it matches gets twice the probes.
pub struct Weighted {
    dear: Bloom,
    main: Bloom,
}

impl Weighted {
    /// `no` comes dearest first.
    pub fn new(yes: &[u64], no: &[u64], bits: f64) -> Self {
        let dearest = &no[..no.len() / 100];
        let dear = Bloom::new(dearest, 10.0 * dearest.len() as f64, 1);
        let mut filter = Self { main: Bloom::empty(bits - dear.bits() as f64, yes.len(), 0), dear };
        yes.iter().for_each(|&hash| filter.main.insert(hash, filter.probes(hash)));
        filter
    }

    fn probes(&self, hash: u64) -> u64 {
        self.main.probes << u32::from(self.dear.contains(hash))
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.main.passes(hash, self.probes(hash))
    }

    pub fn bits(&self) -> usize {
        self.dear.bits() + self.main.bits()
    }
}

/// The cascade of CRLite (Larisch et al., 2017). Each level holds the mistakes of the one before, so
/// it is exact on both lists. A key in both counts as a yes.
pub struct Cascade {
    first: First,
    deeper: Vec<Bloom>,
}

enum First {
    Bloom(Bloom),
    Fuse(Box<FuseFilter>),
}

impl First {
    fn contains(&self, hash: u64) -> bool {
        match self {
            Self::Bloom(bloom) => bloom.contains(hash),
            Self::Fuse(fuse) => fuse.contains_hash(hash),
        }
    }
}

impl Cascade {
    /// The first level shrinks until the whole fits in `bits`.
    pub fn bloom_first(yes: &[u64], no: &[u64], bits: f64) -> Result<Self> {
        let mut first = bits;
        loop {
            ensure!(first >= yes.len().max(64) as f64, "no cascade fits in {bits} bits");
            let cascade = Self::under(First::Bloom(Bloom::new(yes, first, 0)), yes, no);
            match cascade.bits() as f64 - bits {
                ..=0.0 => return Ok(cascade),
                excess => first -= excess + bits / 500.0,
            }
        }
    }

    /// The first level has the widest tags with which the whole fits in `bits`.
    pub fn fuse_first(yes: &[u64], no: &[u64], bits: f64) -> Result<Self> {
        let mut width = (bits / 1.125 / yes.len() as f64).min(32.0) as i32;
        loop {
            ensure!(width > 0, "no cascade fits in {bits} bits");
            let fuse = FuseFilter::from_hashes(yes.to_vec(), 0.5f64.powi(width), Hashing::default())?;
            let cascade = Self::under(First::Fuse(fuse.into()), yes, no);
            if cascade.bits() as f64 <= bits {
                return Ok(cascade);
            }
            width -= 1;
        }
    }

    fn under(first: First, yes: &[u64], no: &[u64]) -> Self {
        let mut held = Vec::from_iter(no.iter().copied().filter(|&hash| first.contains(hash)));
        let (mut tested, mut deeper) = (yes.to_vec(), Vec::new());
        while !held.is_empty() {
            let rate = (0.707 * held.len() as f64 / tested.len() as f64).min(0.5);
            let level = Bloom::new(&held, -1.44 * rate.log2() * held.len() as f64, deeper.len() as u64 + 1);
            tested.retain(|&hash| level.contains(hash));
            if deeper.is_empty() {
                // A key in both lists would go down for ever. From here on it is only in the yes list.
                tested.sort_unstable();
                held.retain(|hash| tested.binary_search(hash).is_err());
            }
            deeper.push(level);
            std::mem::swap(&mut held, &mut tested);
        }
        Self { first, deeper }
    }

    pub fn contains(&self, hash: u64) -> bool {
        self.first.contains(hash)
            && self.deeper.iter().take_while(|level| level.contains(hash)).count() % 2 == 0
    }

    pub fn bits(&self) -> usize {
        let first = match &self.first {
            First::Bloom(bloom) => bloom.bits(),
            First::Fuse(fuse) => 8 * fuse.memory(),
        };
        first + self.deeper.iter().map(Bloom::bits).sum::<usize>()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cascade_is_exact_on_lists_that_overlap_or_says_that_it_cannot_fit() {
        let hashes = Vec::from_iter((0..30_000).map(mix));
        let (yes, no) = (&hashes[..10_000], &hashes[9_990..]);
        for build in [Cascade::bloom_first, Cascade::fuse_first] {
            let cascade = build(yes, no, 90_000.0).unwrap();
            assert!(cascade.bits() <= 90_000);
            assert!(hashes.iter().enumerate().all(|(at, &hash)| cascade.contains(hash) == (at < yes.len())));
            assert!(build(yes, no, 20_000.0).is_err());
        }
    }
}
