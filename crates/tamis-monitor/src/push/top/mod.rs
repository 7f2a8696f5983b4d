//! Top keys. A site's safe zone is a box around what it last reported: its total may move by a share of
//! itself, and a key's count by a share of the total plus a share of itself. The boxes add up to bounds on
//! every key's share, named or not, so no site need hear from the coordinator.

mod counts;
mod ledger;

pub(crate) use counts::Counts;
pub(crate) use ledger::Ledger;
use tamis::{Error, Result};

use crate::Interval;

/// The longest name in a report.
const LONGEST: usize = 256;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tolerance {
    /// A key is listed from this reported share on.
    cut: f64,
    /// How far a count may move: this much of the site's total, plus this much of itself.
    of_total: f64,
    of_count: f64,
    /// How much of itself the total may move.
    total: f64,
}

impl Tolerance {
    /// At the cut, the three add up to 0.48 of `error`. Noise grows with the root of a count, so the first two
    /// are equal there.
    pub fn new(share: f64, error: f64) -> Result<Self> {
        if !(share <= 2.0 && error >= 1e-5 && error < 2.0 * share) {
            let rule =
                "top keys need a share from 0 to 1, and an error or band from 0.00001 to below that share";
            return Err(Error::Invalid(rule.into()));
        }
        let (cut, of_total) = (share - error / 2.0, error / 5.0);
        Ok(Self { cut, of_total, of_count: of_total / share, total: error / (12.0 * share) })
    }

    /// Where a share is that was reported as `share`, if counts may be off by `slack` of the total.
    fn around(&self, share: f64, slack: f64) -> Interval {
        let lower = (share * (1.0 - self.of_count) - slack) / (1.0 + self.total);
        let upper = (share * (1.0 + self.of_count) + slack) / (1.0 - self.total);
        Interval { lower: lower.max(0.0), upper: upper.min(1.0) }
    }
}
