//! The count sketch (Charikar, Chen and Farach-Colton), also called Fast-AGMS (Cormode and Garofalakis).
//!
//! Each row adds a key's weight to one counter with a random sign, so other keys cancel on average.
//! With F2 the sum of squared counts, one row of width w has a variance of at most F2/w for a key,
//! and 2·F2(a)·F2(b)/w for a join. The bounds need F2, which is itself estimated, so the 1% of
//! doubt is divided between the estimates that a bound rests on.

use super::grid::{COUNTERS, SHAPE};
use super::median::{median, reach};
use super::{CounterGrid, check_share, check_weights, each_hashed, read_total, total_with};
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Reader, Writer};
use crate::{Certainty, Error, Estimate, Fact, Facts, Hashing, Key, Result, Summary};

const DOUBT: f64 = 0.01;
const USUAL_DEPTH: usize = 5;

/// Counts that may rise and fall: of one key, of a range of keys, and of the pairs that a join
/// gives. Bounds hold 99% of the time or more, whatever the data.
///
/// ```
/// let mut orders = tamis::sketch::CountSketch::new(1024, 5)?;
/// let mut visits = orders.clone();
/// orders.add_many(&["ann", "bob", "ann"]);
/// visits.add_weighted("ann", 10)?;
/// assert_eq!((orders.count("ann"), orders.self_join().value), (2, 5.0));
/// assert_eq!(orders.join(&visits)?.value, 20.0);
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct CountSketch {
    hashing: Hashing,
    grid: CounterGrid,
    total: u64,
    counters: Buffer<i64>,
}

impl CountSketch {
    /// `depth` rows of `width` counters of 8 bytes. The depth must be odd.
    pub fn new(width: usize, depth: usize) -> Result<Self> {
        Self::with_grid(CounterGrid::new(width, depth)?)
    }

    /// As [`new`](Self::new), with the width and depth of `grid`.
    pub fn with_grid(grid: CounterGrid) -> Result<Self> {
        if grid.depth().is_multiple_of(2) {
            return Err(Error::Invalid(format!("a count sketch's depth must be odd, not {}", grid.depth())));
        }
        Ok(Self { hashing: Hashing::default(), grid, total: 0, counters: grid.zeroed()? })
    }

    /// The smallest sketch of five rows whose self-join size is within a relative `error`, 99% of the time.
    pub fn with_error(error: f64) -> Result<Self> {
        check_share("error", error)?;
        Self::new((2.0 * (reach(USUAL_DEPTH, DOUBT) / error).powi(2)).ceil() as usize, USUAL_DEPTH)
    }

    /// The most accurate sketch of five rows within `bytes`.
    pub fn within(bytes: usize) -> Result<Self> {
        Self::new((bytes / (USUAL_DEPTH * size_of::<i64>())).min(CounterGrid::MAX_WIDTH), USUAL_DEPTH)
    }

    /// Sets how keys are hashed. Call it before adding any.
    pub fn with_hashing(self, hashing: Hashing) -> Self {
        Self { hashing, ..self }
    }

    /// Counts `key` once.
    #[inline]
    pub fn add(&mut self, key: impl Key) {
        self.total += 1;
        self.absorb(self.hashing.hash(key), 1);
    }

    /// Adds `weight` to the count of `key`, unless the sizes of all weights would pass 2^62.
    #[inline]
    pub fn add_weighted(&mut self, key: impl Key, weight: i64) -> Result<()> {
        self.add_hash_weighted(self.hashing.hash(key), weight)
    }

    /// [`add_weighted`](Self::add_weighted), for a key's hash.
    #[inline]
    pub fn add_hash_weighted(&mut self, hash: u64, weight: i64) -> Result<()> {
        self.total = total_with(self.total, [weight.unsigned_abs().into()])?;
        self.absorb(hash, weight);
        Ok(())
    }

    /// Counts each of `keys` once.
    pub fn add_many<K: Key>(&mut self, keys: &[K]) {
        each_hashed(self.hashing, keys, |_, hashes| self.add_hashes(hashes));
    }

    /// Counts the key of each hash once.
    pub fn add_hashes(&mut self, hashes: &[u64]) {
        self.total += hashes.len() as u64;
        self.grid.update(&mut self.counters, hashes, |counter, _, sign| *counter += sign);
    }

    /// Adds `weights[i]` to the count of `keys[i]`. After an error, nothing has been added.
    pub fn add_many_weighted<K: Key>(&mut self, keys: &[K], weights: &[i64]) -> Result<()> {
        check_weights(keys.len(), weights.len())?;
        self.total = total_with(self.total, weights.iter().map(|weight| weight.unsigned_abs().into()))?;
        each_hashed(self.hashing, keys, |start, hashes| {
            let change = |counter: &mut i64, at, sign: i64| *counter += sign * weights[start + at];
            self.grid.update(&mut self.counters, hashes, change);
        });
        Ok(())
    }

    /// Takes away everything that `other` has seen, which leaves a sketch of the differences.
    pub fn subtract(&mut self, other: &Self) -> Result<()> {
        self.merge_weighted(other, -1)
    }

    /// Takes in everything that `other` has seen, `times` over. After an error, nothing has changed.
    pub fn merge_weighted(&mut self, other: &Self, times: i64) -> Result<()> {
        self.check_like(other)?;
        self.total = total_with(self.total, [u128::from(other.total) * u128::from(times.unsigned_abs())])?;
        self.counters.iter_mut().zip(&*other.counters).for_each(|(ours, theirs)| *ours += theirs * times);
        Ok(())
    }

    /// The best guess at the count of `key`. It is as likely to be low as high.
    pub fn count(&self, key: impl Key) -> i64 {
        let mut rows = [0; CounterGrid::MAX_DEPTH];
        for (row, (index, sign)) in rows.iter_mut().zip(self.grid.cells(self.hashing.hash(key))) {
            *row = sign * self.counters[index];
        }
        *rows[..self.grid.depth()].select_nth_unstable(self.grid.depth() / 2).1
    }

    /// How far [`count`](Self::count) may be from the truth, 99% of the time. It is the same for
    /// every key, and takes a pass over the counters.
    pub fn margin(&self) -> f64 {
        self.spread(DOUBT / 2.0) * (self.most_self_join(DOUBT / 2.0) / 2.0).sqrt()
    }

    /// The count of `key`, give or take the [`margin`](Self::margin).
    pub fn estimate(&self, key: impl Key) -> Estimate {
        around(self.count(key).into(), self.margin(), self.total as f64)
    }

    /// The sum of the counts of `keys`, which must all differ: a range such as `1024..=2047`, or any
    /// other set. The time grows with their number, and the error with its square root.
    pub fn range(&self, keys: impl IntoIterator<Item = impl Key>) -> Estimate {
        let (mut rows, mut len) = (vec![0; self.grid.depth()], 0u64);
        for key in keys {
            for (row, (index, sign)) in rows.iter_mut().zip(self.grid.cells(self.hashing.hash(key))) {
                *row += i128::from(sign * self.counters[index]);
            }
            len += 1;
        }
        around(median(rows), self.margin() * (2.0 * len as f64).sqrt(), self.total as f64)
    }

    /// The sum of the squares of all counts, F2: the size of the stream's join with itself.
    pub fn self_join(&self) -> Estimate {
        if self.total == 0 {
            return Estimate::exact(0.0);
        }
        let value = self.product(self) as f64;
        let (lower, upper) = (value / (1.0 + self.spread(DOUBT)), self.most_self_join(DOUBT));
        Estimate::new(value, lower, upper, Certainty::Confidence(1.0 - DOUBT))
    }

    /// The sum over all keys of the count here times the count in `other`: the size of their join.
    /// The error grows with both self-join sizes, so a far smaller join is lost in it.
    pub fn join(&self, other: &Self) -> Result<Estimate> {
        self.check_like(other)?;
        let [ours, theirs] = [self, other].map(|sketch| sketch.most_self_join(DOUBT / 3.0));
        let margin = self.spread(DOUBT / 3.0) * (ours * theirs).sqrt();
        Ok(around(self.product(other), margin, self.total as f64 * other.total as f64))
    }

    /// The sum of the sizes of all weights, those taken away included.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// Its width and depth, and where each key falls.
    pub fn grid(&self) -> CounterGrid {
        self.grid
    }

    /// The counters, row after row.
    pub fn counters(&self) -> &[i64] {
        &self.counters
    }

    /// The bytes of its counters.
    pub fn memory(&self) -> usize {
        size_of_val(&*self.counters)
    }

    #[inline(always)]
    fn absorb(&mut self, hash: u64, weight: i64) {
        self.grid.cells(hash).for_each(|(index, sign)| self.counters[index] += sign * weight);
    }

    fn check_like(&self, other: &Self) -> Result<()> {
        self.hashing.check_same(&other.hashing).and(self.grid.check_same(other.grid))
    }

    /// The median of the rows' dot products. None exceeds the product of the totals.
    fn product(&self, other: &Self) -> i128 {
        let [ours, theirs] = [self, other].map(|sketch| sketch.counters.chunks(self.grid.width()));
        let dot = |(ours, theirs): (&[i64], &[i64])| {
            ours.iter().zip(theirs).map(|(&ours, &theirs)| i128::from(ours) * i128::from(theirs)).sum()
        };
        median(ours.zip(theirs).map(dot).collect::<Vec<_>>())
    }

    /// The relative error that the self-join size is within, except with probability `doubt`.
    fn spread(&self, doubt: f64) -> f64 {
        reach(self.grid.depth(), doubt) * (2.0 / self.grid.width() as f64).sqrt()
    }

    fn most_self_join(&self, doubt: f64) -> f64 {
        let (ceiling, least_share) = ((self.total as f64).powi(2), 1.0 - self.spread(doubt));
        let value = self.product(self) as f64;
        (if least_share > 0.0 { ceiling.min(value / least_share) } else { ceiling }).max(value)
    }
}

/// `value`, give or take `margin`, for a figure whose size cannot exceed `most`.
fn around(value: i128, margin: f64, most: f64) -> Estimate {
    if most == 0.0 {
        return Estimate::exact(0.0);
    }
    let [lower, value, upper] = [-margin, 0.0, margin].map(|off| (value as f64 + off).clamp(-most, most));
    Estimate::new(value, lower, upper, Certainty::Confidence(1.0 - DOUBT))
}

impl Summary for CountSketch {
    const KIND: &'static str = "count-sketch";

    fn hashing(&self) -> &Hashing {
        &self.hashing
    }

    fn facts(&self) -> Facts {
        let figures = [("self_join", self.product(self) as f64), ("error", self.spread(DOUBT))];
        let mut facts = self.grid.facts(self.total);
        facts.extend(figures.map(|(name, figure)| (name, Fact::Number(figure))));
        facts
    }

    fn merge(&mut self, other: &Self) -> Result<()> {
        self.merge_weighted(other, 1)
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = self.grid.write();
        to.number(self.total);
        file.section(SHAPE, to.finish());
        file.section(COUNTERS, bytemuck::cast_slice(&self.counters));
    }

    fn read(file: &mut Reader) -> Result<Self> {
        let (grid, total) = file.decode(SHAPE, |from| Ok((CounterGrid::read(from)?, read_total(from)?)))?;
        check(grid.depth() % 2 == 1, "its depth is even")?;
        let counters = grid.read_counters(file, total, i64::unsigned_abs)?;
        Ok(Self { hashing: file.hashing(), grid, total, counters })
    }
}
