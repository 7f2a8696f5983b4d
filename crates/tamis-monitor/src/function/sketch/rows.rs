//! The inner products of a drifting sketch, row by row. They are integers, so no rounding builds up, and an
//! update changes them in time that does not depend on the width.

use std::sync::Arc;

use crate::function::Count;

/// For a row `X` of the drift and `D` of the direction. A join has a second of each, `Y` and `F`.
#[derive(Clone, Copy, Default)]
pub(super) struct Sums {
    /// `<X, D> + <Y, F>`
    pub dot: Count,
    /// `|X|² + |Y|²`
    pub norm: Count,
    /// `<X, F> + <Y, D>`
    pub cross_dot: Count,
    /// `<X, Y>`
    pub cross_norm: Count,
}

pub(super) struct Rows {
    pub sums: Vec<Sums>,
    is_paired: bool,
    pub direction: Arc<[i64]>,
}

#[inline(always)]
fn add_product(sum: &mut Count, a: i64, b: i64) {
    *sum = sum.wrapping_add(Count::from(a) * Count::from(b));
}

impl Rows {
    pub fn new(depth: usize, is_paired: bool, direction: Arc<[i64]>) -> Self {
        Self { sums: vec![Sums::default(); depth], is_paired, direction }
    }

    pub fn restart(&mut self, drift: &[Count]) {
        let width = drift.len() / self.sums.len();
        for (sums, (row, direction)) in
            self.sums.iter_mut().zip(drift.chunks(width).zip(self.direction.chunks(width)))
        {
            *sums = Sums::default();
            for (&x, &d) in row.iter().zip(direction) {
                add_product(&mut sums.dot, x as i64, d);
                add_product(&mut sums.norm, x as i64, x as i64);
            }
            if self.is_paired {
                for (&[x, y], &[d, f]) in row.as_chunks().0.iter().zip(direction.as_chunks().0) {
                    add_product(&mut sums.cross_dot, x as i64, f);
                    add_product(&mut sums.cross_dot, y as i64, d);
                    add_product(&mut sums.cross_norm, x as i64, y as i64);
                }
            }
        }
    }

    /// `cells` has one for each row, in order.
    #[inline]
    pub fn shift(&mut self, drift: &mut [Count], cells: &[(usize, Count)]) {
        for (sums, &(cell, amount)) in self.sums.iter_mut().zip(cells) {
            let (old, step) = (drift[cell], amount as i64);
            drift[cell] = old.wrapping_add(amount);
            add_product(&mut sums.dot, step, self.direction[cell]);
            add_product(&mut sums.norm, step, (old as i64).wrapping_mul(2).wrapping_add(step));
            if self.is_paired {
                add_product(&mut sums.cross_dot, step, self.direction[cell ^ 1]);
                add_product(&mut sums.cross_norm, step, drift[cell ^ 1] as i64);
            }
        }
    }
}
