//! Which cells a key joins. It is part of the saved form.

use std::ops::Range;

use crate::bits::reduce;
use crate::key::mix;

/// A rule that gives each key some cells, all different.
pub trait Placement: Clone + Send + Sync + 'static {
    /// The name of a table that is laid out so.
    const KIND: &'static str;
    /// Whether a key's cells are the same whatever the length of the table.
    const IS_RATELESS: bool;

    /// Calls `visit` with each of the key's cells that lie in `cells`, counted from its start.
    fn each(hash: u64, cells: &Range<u64>, visit: impl FnMut(usize));
}

/// A key joins cell `i` with probability `1 / (1 + i/2)`.
#[derive(Clone, Copy, Debug)]
pub struct Rateless;

/// A key joins one cell in each quarter of the table.
#[derive(Clone, Copy, Debug)]
pub struct Quarters;

/// Word number `step` of the key's random stream.
#[inline(always)]
fn word(hash: u64, step: u64) -> u64 {
    mix(hash.wrapping_add(step.wrapping_mul(0x9e37_79b9_7f4a_7c15)))
}

impl Placement for Rateless {
    const KIND: &'static str = "rateless-iblt";
    const IS_RATELESS: bool = true;

    /// From cell `i`, a key skips all cells up to `j` with a chance of about `((i + 1.5) / (j + 1.5))²`.
    /// Inverting that takes the square root of a uniform number, which is the larger of two.
    #[inline(always)]
    fn each(hash: u64, cells: &Range<u64>, mut visit: impl FnMut(usize)) {
        let (mut cell, mut step) = (0i64, 0);
        while cell < cells.end as i64 {
            if let Some(place) = (cell as u64).checked_sub(cells.start) {
                visit(place as usize);
            }
            step += 1;
            let word = word(hash, step);
            let root = f64::from((word as u32).max((word >> 32) as u32)) + 0.5;
            // One step is cut to 2^30-fold, so that the product stays within 63 bits.
            let stretch = (4_294_967_296.0 / root).min(1_073_741_824.0);
            cell = (((cell as f64 + 1.5) * stretch - 0.5) as i64).max(cell + 1);
        }
    }
}

impl Placement for Quarters {
    const KIND: &'static str = "iblt";
    const IS_RATELESS: bool = false;

    #[inline(always)]
    fn each(hash: u64, cells: &Range<u64>, mut visit: impl FnMut(usize)) {
        let quarter = cells.end / 4;
        for part in 0..4 {
            visit((part * quarter + reduce(word(hash, part + 1), quarter)) as usize);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cells_of<P: Placement>(hash: u64, len: u64) -> Vec<usize> {
        let mut cells = Vec::new();
        P::each(hash, &(0..len), |cell| cells.push(cell));
        cells
    }

    #[test]
    fn the_sequences_are_pinned() {
        assert_eq!(cells_of::<Rateless>(1, 1000), [0, 2, 4, 5, 6, 8, 11, 13, 27, 99, 126, 314, 520]);
        assert_eq!(cells_of::<Quarters>(1, 1000), [141, 436, 742, 861]);
    }

    #[test]
    fn a_cell_is_joined_at_the_stated_rate() {
        let (keys, mut joined) = (100_000, [0.0f64; 200]);
        (0..keys).flat_map(|key| cells_of::<Rateless>(mix(key), 200)).for_each(|cell| joined[cell] += 1.0);
        for (cell, joined) in joined.into_iter().enumerate().skip(5) {
            let expected = keys as f64 / (1.0 + cell as f64 / 2.0);
            assert!(
                (joined - expected).abs() < 4.5 * expected.sqrt(),
                "cell {cell}: {joined} for {expected}"
            );
        }
    }
}
