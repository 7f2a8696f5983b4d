//! How many cells and probes a capacity and a rate call for.
//!
//! With a share `f` of the cells in use, the false-positive rate is `f^probes`. So the rate sets a
//! limit on the cells in use, and the size is such that `capacity` keys stay under that limit. Only
//! arithmetic that IEEE 754 defines to the bit is used, so that every platform finds the same shape.

use super::super::sizing::{self, highest};
use crate::Result;

pub(super) const MAX_PROBES: u32 = 32;
/// The cells in use have a standard deviation of at most `0.32 x sqrt(cells)`. This allows for seven.
const SLACK: f64 = 2.25;

#[derive(Clone, Copy, Debug)]
pub(super) struct Shape {
    pub cells: usize,
    pub probes: u32,
}

impl Shape {
    /// The smallest shape in whole cache lines, with cells of `width` bits.
    pub fn for_rate(capacity: u64, fpr: f64, width: usize) -> Result<Self> {
        sizing::check_request(capacity, fpr)?;
        let most_lines = 2.0 * sizing::MAX_BLOCKS as f64;
        let shapes = (1..=MAX_PROBES).map(|probes| {
            let (fill, marks) = (highest_fill(fpr, probes), capacity as f64 * f64::from(probes));
            let too_few = |lines: f64| {
                let cells = lines.floor() * (512 / width) as f64;
                marks.min(cells * fill_after(marks / cells) + SLACK * cells.sqrt()) > (fill * cells).floor()
            };
            (highest(most_lines, |lines| lines < 1.0 || too_few(lines)).floor() + 1.0, probes)
        });
        let (lines, probes) = shapes.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are probes");
        Ok(Self { cells: sizing::checked_blocks(lines, capacity)? * (512 / width), probes })
    }

    /// The most cells that may be in use at the rate `fpr`.
    pub fn most_used(self, fpr: f64) -> u64 {
        (highest_fill(fpr, self.probes) * self.cells as f64) as u64
    }

    /// The false-positive rate with `used` cells in use.
    pub fn fpr(self, used: u64) -> f64 {
        power(used as f64 / self.cells as f64, self.probes)
    }

    /// How many different keys probably put `used` cells in use.
    pub fn keys_behind(self, used: u64) -> u64 {
        let marks = highest(32.0, |marks| fill_after(marks) <= used as f64 / self.cells as f64);
        (marks * self.cells as f64 / f64::from(self.probes)).round() as u64
    }
}

fn highest_fill(fpr: f64, probes: u32) -> f64 {
    highest(1.0, |fill| power(fill, probes) <= fpr)
}

pub(crate) fn power(base: f64, exponent: u32) -> f64 {
    (0..exponent).fold(1.0, |product, _| product * base)
}

/// The share of the cells in use after `marks` probes for each cell: `1 - e^-marks`.
pub(crate) fn fill_after(marks: f64) -> f64 {
    let part = marks.min(64.0) / 64.0;
    let series = (1..=16).rev().fold(1.0, |rest, term| 1.0 + rest * part / f64::from(term));
    1.0 - 1.0 / (0..6).fold(series, |root, _| root * root)
}
