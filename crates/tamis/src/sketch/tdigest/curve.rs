//! The answers of a t-digest, which are read off straight lines between its centroids.

use super::TDigest;
use crate::sketch::order;
use crate::{Certainty, Error, Estimate, Result};

/// A value, and twice the number of values before it.
type Knot = (u128, f64);

impl TDigest {
    /// The value at position ceil(q x n) of the n sorted values.
    pub fn quantile(&self, q: f64) -> Result<Estimate> {
        self.by_rank(order::position(q, self.count.into())? as u64 - 1)
    }

    /// The value that has `rank` values before it. Rank 0 is the least.
    pub fn by_rank(&self, rank: u64) -> Result<Estimate> {
        if rank >= self.count {
            return Err(Error::Invalid(format!("none of {} values has the rank {rank}", self.count)));
        } else if rank == 0 || rank == self.count - 1 {
            return Ok(Estimate::exact(self.ends[usize::from(rank > 0)]));
        }
        let ((knots, exact), middle) = (self.knots(), 2 * u128::from(rank) + 1);
        let after = knots.partition_point(|&(place, _)| place <= middle);
        let ((start, low), (end, high)) = (knots[after - 1], knots[after]);
        let share = (middle - start) as f64 / (end - start) as f64;
        Ok(within((low * (1.0 - share) + high * share).max(low).min(high), self.ends, exact))
    }

    /// How many values are below `value`, where those equal to it count half.
    pub fn rank(&self, value: f64) -> Result<Estimate> {
        order::widen(self.ends, &[value])?;
        let (min, max) = self.min().zip(self.max()).ok_or_else(order::no_values)?;
        if value < min || value > max {
            return Ok(Estimate::exact(if value < min { 0.0 } else { self.count as f64 }));
        }
        let (knots, exact) = self.knots();
        let first = knots.partition_point(|&(_, other)| other < value);
        let after = knots.partition_point(|&(_, other)| other <= value);
        let twice = if first < after {
            (knots[first].0 + knots[after - 1].0) as f64 / 2.0
        } else {
            let ((start, low), (end, high)) = (knots[first - 1], knots[first]);
            // Halved only if the difference overflows, since halving loses the smallest values.
            let scale = if (high - low).is_finite() { 1.0 } else { 0.5 };
            start as f64
                + (end - start) as f64 * ((value * scale - low * scale) / (high * scale - low * scale))
        };
        Ok(within(twice / 2.0, [0.0, self.count as f64], exact))
    }

    /// The [`rank`](Self::rank) of `value` as a share of all values.
    pub fn cdf(&self, value: f64) -> Result<Estimate> {
        let rank = self.rank(value)?;
        Ok(within(rank.value / self.count as f64, [0.0, 1.0], rank.is_exact()))
    }

    /// The mean of the values between the quantiles `low` and `high`: those after position
    /// floor(low x n), up to position ceil(high x n).
    pub fn trimmed_mean(&self, low: f64, high: f64) -> Result<Estimate> {
        let end = order::position(high, self.count.into())? as u64;
        if !(0.0..high).contains(&low) {
            return Err(Error::Invalid(format!("the low cut must be from 0 to below {high}, not {low}")));
        }
        let start = ((low * self.count as f64 * (1.0 + f64::EPSILON)) as u64).min(end - 1);
        let (centroids, mut mean, mut before) = (self.centroids(), 0.0, 0);
        for centroid in &*centroids {
            let inside = (before + centroid.weight).min(end).saturating_sub(before.max(start));
            mean += centroid.mean * (inside as f64 / (end - start) as f64);
            before += centroid.weight;
        }
        Ok(within(mean, self.ends, centroids.iter().all(|centroid| centroid.pure)))
    }

    /// The corners of the curve, and whether it is the true one. It is level across a pure centroid.
    fn knots(&self) -> (Vec<Knot>, bool) {
        let (centroids, mut knots, mut start) = (self.centroids(), vec![(0, self.ends[0])], 0);
        for centroid in &*centroids {
            let end = start + 2 * u128::from(centroid.weight);
            let places = if centroid.pure { [start, end] } else { [start.midpoint(end); 2] };
            knots.extend(places.map(|place| (place, centroid.mean)));
            start = end;
        }
        knots.push((start, self.ends[1]));
        (knots, centroids.iter().all(|centroid| centroid.pure))
    }
}

fn within(value: f64, [lower, upper]: [f64; 2], exact: bool) -> Estimate {
    let value = value.max(lower).min(upper);
    if exact { Estimate::exact(value) } else { Estimate::new(value, lower, upper, Certainty::Certain) }
}
