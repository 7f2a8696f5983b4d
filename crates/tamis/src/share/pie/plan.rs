//! Predicts misses and false reports, and searches for the smallest filter that misses few keys.
//!
//! The *load* is the mean number of keys that write to a cell. A key's cell escapes collision with the
//! chance `exp(-load)`, and the key is missed if none of its lines keeps enough cells.

use itertools::iproduct;

use super::super::Terms;
use super::super::fixed::Layout;
use super::super::fixed::chance::{at_worst, fewer, mingled, none_of, poisson, power};
use super::Shape;
use crate::{Error, Result};

/// The misses that the search allows among keys in just `min` parts, when every part is full and
/// `LASTING` of its keys are in all parts. On the suite's base workload that gives 0.7%.
const TARGET: f64 = 0.01;
const LASTING: f64 = 0.25;
/// In a smaller filter, a few keys could have all their cells in common.
const LEAST_KEYS: usize = 100;
const TRIALS: u32 = 16;

pub fn search(min: u32, capacity: usize) -> Result<Shape> {
    let (terms, mut best) = (Terms::new("", min), None::<Shape>);
    let bits = |shape: Shape| shape.layout.places as u64 * u64::from(shape.width());
    for (cells, hashes, print_bits) in iproduct!([3, 4, 5, 6, 7, 8, 10, 12, 16], 2..=3, 3..=8) {
        let load = f64::from(hashes) / cells as f64;
        // A line must keep a third more than the 64 bits of a key.
        let least = (85.0 / (f64::from(min) * none_of(load))).ceil() as u32;
        for share_bits in least..=least + 1 {
            let layout =
                Layout { places: cells * capacity.max(LEAST_KEYS), share_bits, print_bits, trials: TRIALS };
            let shape = Shape { hashes, layout };
            if best.is_none_or(|best| bits(shape) < bits(best))
                && shape.width() <= 64
                && shape.misses(load, LASTING, 1.0, &terms) <= TARGET
            {
                best = Some(shape);
            }
        }
    }
    best.ok_or_else(|| Error::Invalid(format!("PIE cannot serve keys in {min} parts\nUse the share list.")))
}

impl Shape {
    fn load(self, keys: usize) -> f64 {
        f64::from(self.hashes) * keys as f64 / self.layout.places as f64
    }

    /// The chance to miss a key in just `min` parts. Of the load, the share `lasting` comes from
    /// rivals that are each in the share `presence` of the parts, and the rest from keys in one part.
    fn misses(self, load: f64, lasting: f64, presence: f64, &Terms { min, parts, .. }: &Terms) -> f64 {
        let needed = self.layout.needed();
        let strangers = f64::from(parts - min) * load * none_of(load) * power(0.5, self.layout.print_bits);
        let solved = |(rivals, chance): (u32, f64)| {
            let clear = none_of(load * (1.0 - lasting)) * power(1.0 - presence, rivals);
            let good = needed.max((f64::from(min) * clear) as u32);
            chance * (1.0 - fewer(needed, min, clear)) * (1.0 - mingled(self.layout, good, strangers))
        };
        let rivals = load * lasting / presence;
        let cases = (0..if presence == 1.0 { 1 } else { 60 }).zip(poisson(rivals));
        power(1.0 - cases.filter(|case| case.1 > 1e-9).map(solved).sum::<f64>().min(1.0), self.hashes)
    }

    /// The chance that a key counts in a part of so many `keys` that lacks it, and the chance that it
    /// does so by collided cells alone.
    pub(super) fn false_presence(self, keys: usize) -> (f64, f64) {
        let (load, empty) = (self.load(keys), none_of(self.load(keys)));
        let collided = (1.0 - empty * (1.0 + load)).max(0.0);
        let alike = load * empty * power(0.5, self.width() - 1);
        (power(collided + alike, self.hashes), power(collided, self.hashes))
    }

    /// If all parts have so many `keys`: the chance to miss a key that is in just `min` parts, however
    /// persistent the others are, and that to report one which is in a part fewer.
    pub(super) fn predict(self, keys: usize, terms: &Terms) -> (f64, f64) {
        let misses = at_worst(|presence| self.misses(self.load(keys), 1.0, presence, terms));
        (misses, 1.0 - power(1.0 - self.false_presence(keys).0, terms.parts - terms.min + 1))
    }
}
