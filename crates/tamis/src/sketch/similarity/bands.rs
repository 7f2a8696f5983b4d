//! Banding: signatures are cut into bands, and those that agree in a whole band share a bucket.
//!
//! With `b` bands of `r` independent slots, two sets of similarity `J` share a bucket with
//! probability `1 - (1 - J^r)^b`.

use xxhash_rust::xxh3::xxh3_64;

use crate::bits::locate;
use crate::simd::prefetch;
use crate::{Error, Result};

/// How a signature is cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Banding {
    pub bands: usize,
    pub rows: usize,
}

impl Banding {
    /// The longest bands, and then the fewest, that fit in `slots` and miss a pair of this
    /// `similarity` with a probability of at most `miss`.
    pub fn choose(slots: usize, similarity: f64, miss: f64) -> Option<Self> {
        // Products, unlike powers and logarithms, are the same on every platform.
        let powers = |base: f64| std::iter::successors(Some(base), move |power| Some(power * base));
        let fit = |(rows, agree): (usize, f64)| {
            let bands = 1 + powers(1.0 - agree).take(slots / rows).position(|missed| missed <= miss)?;
            Some(Self { bands, rows })
        };
        (1..=slots).zip(powers(similarity)).map_while(fit).last()
    }

    /// The name of the signature's bucket in each band.
    pub fn keys(self, signature: &[u32]) -> impl Iterator<Item = u32> {
        signature.chunks(self.rows).take(self.bands).map(key)
    }
}

/// The name of the bucket for these numbers.
pub(super) fn key<T: bytemuck::Pod>(numbers: &[T]) -> u32 {
    xxh3_64(bytemuck::cast_slice(numbers)) as u32
}

/// Fails unless `threshold` is a similarity that can be searched for.
pub(super) fn check_threshold(threshold: f64) -> Result<()> {
    if threshold > 0.0 && threshold <= 1.0 {
        return Ok(());
    }
    Err(Error::Invalid(format!("the similarity threshold must be above 0 and at most 1, not {threshold}")))
}

/// The buckets of every band. Entries are numbered from 0 as they come.
#[derive(Clone, Debug)]
pub(super) struct Buckets(Vec<Band>);

/// Links are an entry's number plus one, and zero is none. A slot is half the size of one of
/// [`Table`](crate::table::Table), and these slots are most of an index's memory.
#[derive(Clone, Debug)]
struct Band {
    /// A bucket's key and a link to its latest entry, probed linearly.
    heads: Vec<(u32, u32)>,
    used: usize,
    /// For each entry, a link to the one before it in its bucket.
    earlier: Vec<u32>,
}

impl Band {
    fn home(&self, key: u32) -> usize {
        locate(u64::from(key) << 32, self.heads.len())
    }

    /// The slot that holds `key`, or the free one where it belongs.
    fn find(&self, key: u32) -> usize {
        let mut at = self.home(key);
        while self.heads[at].1 != 0 && self.heads[at].0 != key {
            at = (at + 1) & (self.heads.len() - 1);
        }
        at
    }

    fn push(&mut self, key: u32) {
        if self.used >= self.heads.len() / 4 * 3 {
            let larger = vec![(0, 0); 2 * self.heads.len()];
            for head in std::mem::replace(&mut self.heads, larger).into_iter().filter(|head| head.1 != 0) {
                let at = self.find(head.0);
                self.heads[at] = head;
            }
        }
        let at = self.find(key);
        self.used += usize::from(self.heads[at].1 == 0);
        self.earlier.push(self.heads[at].1);
        self.heads[at] = (key, self.earlier.len() as u32);
    }
}

impl Buckets {
    pub fn new(bands: usize) -> Self {
        Self(vec![Band { heads: vec![(0, 0); 4], used: 0, earlier: Vec::new() }; bands])
    }

    /// Fails unless `more` entries can be numbered.
    pub fn check_room(&self, more: usize) -> Result<()> {
        if self.0[0].earlier.len().saturating_add(more) > u32::MAX as usize {
            return Err(Error::Full(format!("an index holds at most {} different sets", u32::MAX)));
        }
        Ok(())
    }

    /// Starts loading the bucket of each band.
    pub fn prefetch(&self, keys: &[u32]) {
        self.0.iter().zip(keys).for_each(|(band, &key)| prefetch(&band.heads[band.home(key)]));
    }

    /// Adds the next entry, under a key for each band.
    pub fn push(&mut self, keys: &[u32]) {
        self.0.iter_mut().zip(keys).for_each(|(band, &key)| band.push(key));
    }

    /// The entries in one bucket, the latest first.
    pub fn entries(&self, band: usize, key: u32) -> impl Iterator<Item = usize> {
        let band = &self.0[band];
        let follow = |link: u32| (link as usize).checked_sub(1);
        std::iter::successors(follow(band.heads[band.find(key)].1), move |&entry| follow(band.earlier[entry]))
    }

    pub fn memory(&self) -> usize {
        self.0.iter().map(|band| size_of_val(&*band.heads) + 4 * band.earlier.capacity()).sum()
    }
}
