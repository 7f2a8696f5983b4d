//! A small weighted set of points that has nearly the k-means cost of a stream of them.
//!
//! A block is reduced by sensitivity sampling: a point's chance follows its share of the cost of a
//! k-means++ solution plus its share of its cluster's weight, so that far points and small clusters
//! stay. A level that holds two blocks' worth is reduced into the next one.

use super::kmeans::Points;
use super::random::Random;
use super::{HASHING, check_weight};
use crate::error::check;
use crate::format::{Decoder, Encoder, Reader, Tag, Writer};
use crate::sketch::bounds::{Z, likely};
use crate::{Error, Estimate, Fact, Facts, Hashing, Result, Summary};

const MAX_DIMENSIONS: usize = 1 << 16;
const MAX_SIZE: usize = 1 << 24;
/// Squared distances times weights then stay finite.
const MAX_COORDINATE: f64 = 1e50;
/// How many runs of k-means the best is taken from.
const RUNS: usize = 10;
const LEVELS: Tag = *b"core";

#[derive(Clone, Debug)]
struct Level {
    points: Points,
    /// The chance that each point had of coming this far.
    chances: Vec<f64>,
}

impl Level {
    fn new(dimensions: usize) -> Self {
        Self { points: Points { columns: vec![vec![]; dimensions], weights: vec![] }, chances: vec![] }
    }

    /// Takes the points of `other` at these indices, each drawn with the chance beside it.
    fn take(&mut self, other: &Self, drawn: impl Iterator<Item = (usize, f64)> + Clone) {
        for (ours, theirs) in self.points.columns.iter_mut().zip(&other.points.columns) {
            ours.extend(drawn.clone().map(|(index, _)| theirs[index]));
        }
        self.points.weights.extend(drawn.clone().map(|(index, chance)| other.points.weights[index] / chance));
        self.chances.extend(drawn.map(|(index, chance)| other.chances[index] * chance));
    }

    fn take_all(&mut self, other: &Self) {
        self.take(other, (0..other.points.len()).map(|index| (index, 1.0)));
    }

    /// Draws about `size` points, and gives each with its chance.
    fn draw(&self, k: usize, size: usize, random: &mut Random) -> Vec<(usize, f64)> {
        let points = &self.points;
        points.columns.iter().for_each(|column| random.stir(bytemuck::cast_slice(column)));
        let (seeds, nearest) = points.seeds(k, random);
        let weights = nearest.totals(seeds.len(), points.weights.iter().copied());
        let cost = nearest.costs(points).sum::<f64>().max(f64::MIN_POSITIVE);
        let shares = nearest.costs(points).zip(&points.weights).zip(&nearest.centres);
        let shares = Vec::from_iter(
            shares.map(|((own, weight), &centre)| own / cost + weight / weights[centre] / seeds.len() as f64),
        );
        let scale = size as f64 / shares.iter().sum::<f64>();
        let chance = |index: usize| (shares[index] * scale).min(1.0);

        // Pivotal sampling: neighbours duel for their joint chance. Going cluster by cluster, each
        // cluster gets its due number of points to within two.
        let mut order = Vec::from_iter(0..points.len());
        order.sort_by_key(|&index| nearest.centres[index]);
        let (mut drawn, mut holder, mut held) = (Vec::new(), 0, 0.0);
        for index in order {
            let (unit, joint) = (random.unit(), held + chance(index));
            if joint < 1.0 {
                (holder, held) = (if unit * joint < held { holder } else { index }, joint);
            } else {
                let holder_wins = unit * (2.0 - joint) < 1.0 - chance(index);
                drawn.push(if holder_wins { std::mem::replace(&mut holder, index) } else { index });
                held = joint - 1.0;
            }
        }
        drawn.extend((random.unit() < held).then_some(holder));
        drawn.into_iter().map(|index| (index, chance(index))).collect()
    }
}

/// A weighted set of points that stands in for a stream of them in k-means.
///
/// For any centres chosen without seeing it, its cost is an unbiased estimate of the stream's. It
/// holds fewer than `2 × size` points for each doubling of the stream.
///
/// ```
/// use tamis::sketch::Coreset;
///
/// let mut coreset = Coreset::new(2, 2, 200)?.with_seed(1);
/// (0..50_000).try_for_each(|step| coreset.add(&[f64::from(step % 10), 0.0]))?;
/// coreset.add(&[1e6, 1e6])?;
/// assert!(coreset.centres().iter().any(|centre| centre[0] > 9e5));
/// # Ok::<(), tamis::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Coreset {
    dimensions: usize,
    k: usize,
    size: usize,
    seen: u64,
    /// Never empty. The first holds points as they came.
    levels: Vec<Level>,
    random: Random,
}

impl Coreset {
    /// An empty coreset for `k` centres, which reduces blocks to `size` points. That is at least
    /// `2 × k`; `200 × k` keeps costs within a few percent.
    pub fn new(dimensions: usize, k: usize, size: usize) -> Result<Self> {
        if !(1..=MAX_DIMENSIONS).contains(&dimensions) || k == 0 || size / 2 < k || size > MAX_SIZE {
            return Err(Error::Invalid(format!(
                "a coreset has 1 to {MAX_DIMENSIONS} dimensions, a k of 1 or more, and a size from 2k to \
                 {MAX_SIZE}, not {dimensions}, {k} and {size}"
            )));
        }
        Ok(Self {
            dimensions,
            k,
            size,
            seen: 0,
            levels: vec![Level::new(dimensions)],
            random: Random::fresh(),
        })
    }

    /// The same coreset with fixed choices.
    pub fn with_seed(self, seed: u64) -> Self {
        Self { random: Random::seeded(seed), ..self }
    }

    /// Adds a point. Its coordinates are from -1e50 to 1e50.
    pub fn add(&mut self, point: &[f64]) -> Result<()> {
        self.add_weighted(point, 1.0)
    }

    /// Adds a point that counts `weight` times: zero, or from 1e-100 to 1e100.
    pub fn add_weighted(&mut self, point: &[f64], weight: f64) -> Result<()> {
        check_weight(weight).and(self.check_points(point, 1))?;
        self.push(if weight > 0.0 { point } else { &[] }, weight);
        Ok(())
    }

    /// Adds points whose coordinates follow one another, or none if one is refused.
    pub fn add_many(&mut self, points: &[f64]) -> Result<()> {
        self.check_points(points, points.len().div_ceil(self.dimensions))?;
        self.push(points, 1.0);
        Ok(())
    }

    /// Its points, each with its weight.
    pub fn points(&self) -> Vec<(Vec<f64>, f64)> {
        let points = self.joined().points;
        (0..points.len()).map(|index| (points.point(index), points.weights[index])).collect()
    }

    /// The best of ten runs of k-means on the coreset: `k` centres, or fewer if it has fewer different points.
    pub fn centres(&self) -> Vec<Vec<f64>> {
        let (points, mut random) = (self.joined().points, self.random);
        let runs = (0..RUNS).map(|_| points.cluster(self.k, &mut random));
        runs.min_by(|a, b| a.1.total_cmp(&b.1)).map_or_else(Vec::new, |(centres, _)| centres)
    }

    /// The sum over the stream of each point's weight times its squared distance to the nearest of
    /// `centres`. The bounds come from the sample's own variance. They are meant to hold 99% of the
    /// time, for up to `k` centres that were not fitted to this coreset.
    pub fn cost(&self, centres: &[impl AsRef<[f64]>]) -> Result<Estimate> {
        if centres.is_empty() {
            return Err(Error::Invalid("a cost needs at least one centre".into()));
        }
        centres.iter().try_for_each(|centre| self.check_points(centre.as_ref(), 1))?;
        let Level { points, chances } = self.joined();
        let (mut value, mut deviation, mut largest) = (0.0, 0f64, 0f64);
        for (cost, chance) in points.nearest(centres).costs(&points).zip(chances) {
            let doubt = cost * (1.0 - chance).sqrt();
            (value, deviation, largest) = (value + cost, deviation.hypot(doubt), largest.max(doubt));
        }
        if self.levels.len() == 1 {
            return Ok(Estimate::exact(value));
        }
        // A sample that missed a costly point understates its variance too, so allow for more of those.
        let missed = Z * Z * largest;
        Ok(likely(value, (value - Z * deviation).max(0.0), value + Z * deviation + missed))
    }

    fn check_points(&self, coordinates: &[f64], points: usize) -> Result<()> {
        if coordinates.len() != points * self.dimensions {
            let (given, dimensions) = (coordinates.len(), self.dimensions);
            return Err(Error::Invalid(format!(
                "a point has {dimensions} coordinates, and {given} were given"
            )));
        }
        match coordinates.iter().find(|x| !(-MAX_COORDINATE..=MAX_COORDINATE).contains(*x)) {
            Some(x) => Err(Error::Invalid(format!("a coordinate must be from -1e50 to 1e50, not {x:?}"))),
            None => Ok(()),
        }
    }

    fn push(&mut self, mut coordinates: &[f64], weight: f64) {
        while !coordinates.is_empty() {
            let Level { points, chances } = &mut self.levels[0];
            let count = (2 * self.size - points.len()).min(coordinates.len() / self.dimensions);
            let (now, later) = coordinates.split_at(count * self.dimensions);
            for (dimension, column) in points.columns.iter_mut().enumerate() {
                column.extend(now.chunks_exact(self.dimensions).map(|point| point[dimension]));
            }
            points.weights.resize(points.len() + count, weight);
            chances.resize(points.len(), 1.0);
            (self.seen, coordinates) = (self.seen.saturating_add(count as u64), later);
            self.settle();
        }
    }

    /// Reduces each full level into the next.
    fn settle(&mut self) {
        while let Some(at) = self.levels.iter().position(|level| level.points.len() >= 2 * self.size) {
            let full = std::mem::replace(&mut self.levels[at], Level::new(self.dimensions));
            let drawn = full.draw(self.k, self.size, &mut self.random);
            self.level(at + 1).take(&full, drawn.into_iter());
        }
    }

    fn level(&mut self, at: usize) -> &mut Level {
        if at == self.levels.len() {
            self.levels.push(Level::new(self.dimensions));
        }
        &mut self.levels[at]
    }

    fn joined(&self) -> Level {
        let mut all = Level::new(self.dimensions);
        self.levels.iter().for_each(|level| all.take_all(level));
        all
    }

    fn read_from(from: &mut Decoder) -> Result<Self> {
        let mut coreset =
            Self::new(from.number()?, from.number()?, from.number()?).map_err(Error::into_damage)?;
        (coreset.seen, coreset.random) = (from.number()?, Random(from.word()?));
        let levels = from.count()?;
        check(levels <= 128, "it has too many levels")?;
        for at in 0..levels {
            let len = from.count()?;
            check(len < 2 * coreset.size, "a level is too large")?;
            let mut numbers = |least: f64, most: f64| {
                let numbers =
                    (0..len).map(|_| from.word().map(f64::from_bits)).collect::<Result<Vec<_>>>()?;
                check(numbers.iter().all(|x| (least..=most).contains(x)), "a point is out of range")
                    .map(|()| numbers)
            };
            let level = coreset.level(at);
            (level.points.weights, level.chances) = (numbers(1e-100, 1e150)?, numbers(0.0, 1.0)?);
            for column in &mut level.points.columns {
                *column = numbers(-MAX_COORDINATE, MAX_COORDINATE)?;
            }
        }
        Ok(coreset)
    }
}

impl Summary for Coreset {
    const KIND: &'static str = "coreset";

    fn hashing(&self) -> &Hashing {
        &HASHING
    }

    fn facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.levels.iter().map(|level| level.points.len() as u64).sum())),
            ("records", Fact::Count(self.seen)),
            ("dimensions", Fact::Count(self.dimensions as u64)),
            ("centres", Fact::Count(self.k as u64)),
            ("size", Fact::Count(self.size as u64)),
        ]
    }

    /// The levels are joined one by one. The dimensions, `k` and size must be the same.
    fn merge(&mut self, other: &Self) -> Result<()> {
        Error::unless_same("dimensions", self.dimensions, other.dimensions)?;
        Error::unless_same("numbers of centres", self.k, other.k)?;
        Error::unless_same("sizes", self.size, other.size)?;
        other.levels.iter().enumerate().for_each(|(at, level)| self.level(at).take_all(level));
        self.seen = self.seen.saturating_add(other.seen);
        self.settle();
        Ok(())
    }

    fn write<'a>(&'a self, file: &mut Writer<'a>) {
        let mut to = Encoder::default();
        to.size(self.dimensions).size(self.k).size(self.size).number(self.seen).word(self.random.0);
        to.size(self.levels.len());
        for Level { points, chances } in &self.levels {
            let numbers = [&points.weights, chances].into_iter().chain(&points.columns).flatten();
            numbers.map(|number| number.to_bits()).fold(to.size(points.len()), Encoder::word);
        }
        file.section(LEVELS, to.finish());
    }

    fn read(file: &mut Reader) -> Result<Self> {
        file.decode(LEVELS, Self::read_from)
    }
}
