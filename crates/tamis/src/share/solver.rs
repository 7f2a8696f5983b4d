//! Gaussian elimination over GF(2), an equation at a time.

use super::code::{Draws, parity};

/// Equations in the bits of a key. It keeps at most one for each lowest bit.
#[derive(Clone, Debug)]
pub struct Solver {
    words: usize,
    /// The equation whose lowest bit is `i` starts at `i * words`, and is all zeros if there is none.
    rows: Vec<u64>,
    sums: Vec<bool>,
    /// The bits of the first word that are given, and their values.
    given: (u64, u64),
    /// How many bits are neither given nor decided.
    open: u32,
    scratch: Vec<u64>,
}

impl Solver {
    pub fn new(words: usize) -> Self {
        let (rows, sums) = (vec![0; 64 * words * words], vec![false; 64 * words]);
        Self { words, rows, sums, given: (0, 0), open: 64 * words as u32, scratch: vec![0; words] }
    }

    /// Forgets its equations. The bits `mask` of the key's first word are those of `value`.
    #[inline]
    pub fn reset(&mut self, mask: u64, value: u64) {
        self.rows.fill(0);
        (self.given, self.open) = ((mask, value & mask), 64 * self.words as u32 - mask.count_ones());
    }

    /// Whether its equations decide the key.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.open == 0
    }

    /// Whether its equations leave at most four keys.
    #[inline]
    pub fn is_nearly_full(&self) -> bool {
        self.open <= 2
    }

    /// Says that the key's bits in `row` have the parity `sum`. Returns false if that contradicts the
    /// earlier equations, and then leaves it out.
    #[inline]
    pub fn add(&mut self, row: impl IntoIterator<Item = u64>, mut sum: bool) -> bool {
        let (words, mut row) = (self.words, row.into_iter());
        let mut first = row.next().unwrap_or_default();
        sum ^= parity(&[first], &[self.given.1]);
        first &= !self.given.0;
        if words == 1 {
            while let Some(bit) = first.checked_ilog2().map(|_| first.trailing_zeros() as usize) {
                if self.rows[bit] == 0 {
                    (self.rows[bit], self.sums[bit], self.open) = (first, sum, self.open - 1);
                    return true;
                }
                (first, sum) = (first ^ self.rows[bit], sum ^ self.sums[bit]);
            }
            return !sum;
        }
        self.scratch.iter_mut().zip([first].into_iter().chain(row)).for_each(|(word, from)| *word = from);
        for word in 0..words {
            while self.scratch[word] != 0 {
                let bit = 64 * word + self.scratch[word].trailing_zeros() as usize;
                let (kept, rest) = (&mut self.rows[bit * words..][word..words], &mut self.scratch[word..]);
                if kept[0] == 0 {
                    kept.copy_from_slice(rest);
                    (self.sums[bit], self.open) = (sum, self.open - 1);
                    return true;
                }
                rest.iter_mut().zip(kept).for_each(|(rest, kept)| *rest ^= *kept);
                sum ^= self.sums[bit];
            }
        }
        !sum
    }

    /// Writes a key that meets its equations. The bits that they leave open are random.
    #[inline]
    pub fn solve(&self, draws: &mut Draws, key: &mut [u64]) {
        key.iter_mut().for_each(|word| *word = draws.next());
        key[0] = key[0] & !self.given.0 | self.given.1;
        for (bit, row) in self.rows.chunks_exact(self.words).enumerate().rev() {
            let is_wrong = parity(row, key) != self.sums[bit];
            key[bit / 64] ^= u64::from(is_wrong) << (bit % 64) & row[bit / 64];
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::code::Code;
    use super::*;

    #[test]
    fn enough_equations_give_the_key_and_a_wrong_one_is_noticed() {
        let draws = &mut Draws(1);
        for (case, words) in (0..200).zip([1, 1, 2, 7].into_iter().cycle()) {
            let key: Vec<_> = (0..words).map(|_| draws.next()).collect();
            let (mut solver, mut found, bits) = (Solver::new(words), vec![0; words], 64 * words as u32 + 30);
            let code = Code::new(case, words, bits);
            let share: Vec<_> = code.share(&key).collect();
            solver.reset(draws.next() & draws.next(), key[0]);
            for bit in 0..bits {
                assert!(
                    solver
                        .add(code.row(bit).iter().copied(), share[bit as usize / 64] >> (bit % 64) & 1 == 1)
                );
            }
            solver.solve(draws, &mut found);
            assert!(solver.is_full() && found == key);
            assert!(!solver.add(code.row(0).iter().copied(), share[0] & 1 == 0));
        }
    }
}
