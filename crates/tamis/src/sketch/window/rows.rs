//! Bitmaps of the last so many periods, which age only when they are touched.

/// Rows of bits. A row opens with a period, and its bit `i` stands for the period `i` before that.
#[derive(Clone, Debug)]
pub(super) struct Rows {
    words: Vec<u64>,
    periods: u64,
    /// Words in a row, with its period.
    stride: usize,
}

impl Rows {
    pub fn new(periods: u32, len: usize) -> Self {
        let stride = periods.div_ceil(64) as usize + 1;
        Self { words: vec![0; len * stride], periods: periods.into(), stride }
    }

    /// No rows of the same shape, with room for so many.
    pub fn with_room(&self, rows: usize) -> Self {
        Self { words: Vec::with_capacity(rows * self.stride), ..*self }
    }

    pub fn len(&self) -> usize {
        self.words.len() / self.stride
    }

    pub fn row_size(&self) -> usize {
        8 * self.stride
    }

    /// Adds a row with the first of `bits`.
    pub fn push(&mut self, now: i64, bits: impl Iterator<Item = u64>) {
        self.words.push(now as u64);
        self.words.extend(bits.take(self.stride - 1));
    }

    /// The words of a row as it is in the period `now`.
    #[inline]
    pub fn bits(&self, row: usize, now: i64) -> impl Iterator<Item = u64> {
        (0..self.stride - 1).map(move |at| self.word(row, at, now))
    }

    /// Brings a row to the period `now`, and lends its words.
    #[inline]
    pub fn touch(&mut self, row: usize, now: i64) -> &mut [u64] {
        let start = row * self.stride;
        if self.words[start] != now as u64 {
            for at in (0..self.stride - 1).rev() {
                self.words[start + 1 + at] = self.word(row, at, now);
            }
            self.words[start] = now as u64;
        }
        &mut self.words[start + 1..start + self.stride]
    }

    pub fn retain(&mut self, kept: &[bool]) {
        let mut end = 0;
        for start in (0..kept.len()).filter(|&row| kept[row]).map(|row| row * self.stride) {
            self.words.copy_within(start..start + self.stride, end);
            end += self.stride;
        }
        self.words.truncate(end);
    }

    #[inline]
    fn word(&self, row: usize, at: usize, now: i64) -> u64 {
        let start = row * self.stride;
        let age = now.abs_diff(self.words[start] as i64).min(self.periods) as usize;
        let earlier = |back| at.checked_sub(back).map_or(0, |from| u128::from(self.words[start + 1 + from]));
        let shifted = ((earlier(age / 64) << 64 | earlier(age / 64 + 1)) << (age % 64) >> 64) as u64;
        shifted & u64::MAX >> (64 * (at as u64 + 1)).saturating_sub(self.periods)
    }
}

pub(super) fn count(bits: impl Iterator<Item = u64>) -> u64 {
    bits.map(|word| u64::from(word.count_ones())).sum()
}
