//! The sizes of a Coding Cuckoo Filter, and the misses and false reports that they lead to.

use super::super::Terms;
use super::super::fixed::Layout;
use super::super::fixed::chance::{at_worst, mingled, none_of, power};

/// At 3.75 keys to a bucket, four slots nearly always do. The print grows from 9 bits until strangers
/// alone seldom make a group of `min`. With under 3 bits of code, they would add too much to a count.
pub fn layout(min: u32, capacity: usize) -> Layout {
    let (places, share_bits) = ((4 * capacity).div_ceil(15), 120u32.div_ceil(min).max(3));
    let with = |print_bits| Layout { places, share_bits, print_bits, trials: 32 };
    let suffices = |&layout: &Layout| {
        let strangers = f64::from(Terms::new("", min).parts) * load(layout, capacity);
        (1..min.min(100)).map(|nth| strangers / f64::from(nth)).product::<f64>() <= 0.001
    };
    if min > 100 { with(9) } else { (9..20).map(with).find(suffices).unwrap_or(with(20)) }
}

/// The mean number of keys that a part has under a label.
pub fn load(layout: Layout, keys: usize) -> f64 {
    keys as f64 / (layout.places as f64 / 2.0).max(1.0) / f64::from((1 << layout.print_bits) - 1)
}

/// If all parts have so many `keys`: the chance to miss a key that is in just `min` parts, however
/// persistent the others are, and that to report one which is in a part fewer.
pub fn predict(layout: Layout, keys: usize, &Terms { min, parts, .. }: &Terms) -> (f64, f64) {
    let (load, others) = (load(layout, keys), f64::from(parts - min));
    // A rival under the same label spoils the parts that hold both, and is a stranger in the others.
    let beside_rival = |presence: f64| {
        let good = (f64::from(min) * (1.0 - presence)) as u32;
        (1.0 - none_of(load / presence)) * mingled(layout, good, others * presence)
    };
    let misses = at_worst(beside_rival).max(mingled(layout, min, others * load));
    (misses, 1.0 - power(none_of(load * layout.echo()), parts - min + 1))
}
