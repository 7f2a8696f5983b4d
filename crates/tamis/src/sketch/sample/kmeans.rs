//! k-means on weighted points: k-means++ seeding, and Lloyd's steps.

use fearless_simd::dispatch;

use super::random::Random;
use crate::simd;

/// How many of Lloyd's steps a run takes at most.
const STEPS: usize = 100;

/// Points with weights. A column for each dimension lets distances be taken for many at once.
#[derive(Clone, Debug)]
pub(super) struct Points {
    pub columns: Vec<Vec<f64>>,
    pub weights: Vec<f64>,
}

/// For each point, its nearest centre and the squared distance to it.
pub(super) struct Nearest {
    pub centres: Vec<usize>,
    pub distances: Vec<f64>,
}

impl Nearest {
    fn none(len: usize) -> Self {
        Self { centres: vec![0; len], distances: vec![f64::INFINITY; len] }
    }

    /// Moves each point to `centre` if that is nearer.
    fn offer(&mut self, points: &Points, number: usize, centre: &[f64]) {
        const RUN: usize = 256;
        let runs = self.distances.chunks_mut(RUN).zip(self.centres.chunks_mut(RUN));
        dispatch!(simd::level(), _ => {
            for (run, (distances, centres)) in runs.enumerate() {
                let mut sums = [0.0; RUN];
                for (column, at) in points.columns.iter().zip(centre) {
                    sums.iter_mut().zip(&column[run * RUN..]).for_each(|(sum, x)| *sum += (x - at) * (x - at));
                }
                for ((distance, centre), &sum) in distances.iter_mut().zip(centres).zip(&sums) {
                    (*distance, *centre) = if sum < *distance { (sum, number) } else { (*distance, *centre) };
                }
            }
        });
    }

    /// What each point adds to the cost.
    pub fn costs<'a>(&'a self, points: &'a Points) -> impl Iterator<Item = f64> + Clone + 'a {
        self.distances.iter().zip(&points.weights).map(|(distance, weight)| distance * weight)
    }

    /// The sum of `values` over each of `count` clusters.
    pub fn totals(&self, count: usize, values: impl Iterator<Item = f64>) -> Vec<f64> {
        let mut totals = vec![0.0; count];
        self.centres.iter().zip(values).for_each(|(&centre, value)| totals[centre] += value);
        totals
    }
}

impl Points {
    pub fn len(&self) -> usize {
        self.weights.len()
    }

    pub fn point(&self, index: usize) -> Vec<f64> {
        self.columns.iter().map(|column| column[index]).collect()
    }

    pub fn nearest(&self, centres: &[impl AsRef<[f64]>]) -> Nearest {
        let mut nearest = Nearest::none(self.len());
        centres.iter().enumerate().for_each(|(number, centre)| nearest.offer(self, number, centre.as_ref()));
        nearest
    }

    /// Up to `k` different points, each drawn in proportion to its cost under those before it.
    pub fn seeds(&self, k: usize, random: &mut Random) -> (Vec<Vec<f64>>, Nearest) {
        let (mut centres, mut nearest) = (Vec::new(), Nearest::none(self.len()));
        let mut next = random.pick(self.weights.iter().copied());
        while let Some(index) = next {
            let centre = self.point(index);
            nearest.offer(self, centres.len(), &centre);
            centres.push(centre);
            next = (centres.len() < k).then(|| random.pick(nearest.costs(self))).flatten();
        }
        (centres, nearest)
    }

    /// One run of k-means: its centres and their cost.
    pub fn cluster(&self, k: usize, random: &mut Random) -> (Vec<Vec<f64>>, f64) {
        let (mut centres, mut nearest) = self.seeds(k, random);
        for _ in 0..if centres.is_empty() { 0 } else { STEPS } {
            let weights = nearest.totals(centres.len(), self.weights.iter().copied());
            for (dimension, column) in self.columns.iter().enumerate() {
                let sums =
                    nearest.totals(centres.len(), column.iter().zip(&self.weights).map(|(x, w)| x * w));
                for ((centre, sum), &weight) in centres.iter_mut().zip(sums).zip(&weights) {
                    centre[dimension] = if weight > 0.0 { sum / weight } else { centre[dimension] };
                }
            }
            let before = std::mem::replace(&mut nearest, self.nearest(&centres));
            if before.centres == nearest.centres {
                break;
            }
        }
        (centres, nearest.costs(self).sum())
    }
}
