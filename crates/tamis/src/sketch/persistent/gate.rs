//! Upper bounds on the periods of the keys that a summary does not track.
//!
//! The gate is an array of rows of bits. A record sets the column of its period in three rows
//! chosen by its key, so the AND of a key's rows covers all its periods, in any order of arrival.
//! Rows widen as periods come into use. Past 1,024 columns periods share them, and each set
//! bit then stands for several periods.

use super::set::PeriodSet;
use crate::Result;
use crate::buffer::Buffer;
use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::key::mix;
use crate::simd::prefetch;

const MAX_WIDTH: usize = 32;

#[derive(Clone, Debug)]
pub(super) struct PeriodGate {
    /// A power of two of rows, so that gates of any two sizes merge.
    words: Buffer<u32>,
    /// Words in a row: a power of two.
    width: usize,
    /// Every period of every key, tracked or not.
    periods: PeriodSet,
    /// How many of those fall in each column.
    sharers: Vec<u32>,
    most_sharers: u64,
    columns_in_use: u64,
}

impl PeriodGate {
    /// The largest gate that fits `bytes`, and at least one row of any width.
    pub fn within(bytes: usize) -> Self {
        Self::over(Buffer::zeroed(1 << (bytes / 4).max(MAX_WIDTH).ilog2()), 1, PeriodSet::default())
    }

    fn over(words: Buffer<u32>, width: usize, periods: PeriodSet) -> Self {
        let sharers = vec![0; 32 * width];
        let mut gate =
            Self { words, width, periods: PeriodSet::default(), sharers, most_sharers: 0, columns_in_use: 0 };
        periods.iter().for_each(|period| gate.share_column(period));
        Self { periods, ..gate }
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.words) + size_of_val(&*self.sharers) + self.periods.heap_size()
    }

    pub fn periods(&self) -> &PeriodSet {
        &self.periods
    }

    #[inline(always)]
    pub fn prefetch(&self, hash: u64) {
        self.rows(hash).into_iter().for_each(|row| prefetch(self.words.as_ptr().wrapping_add(row)));
    }

    /// Notes that a period is in use. It must be noted before it is marked.
    #[inline(always)]
    pub fn note(&mut self, period: i64) {
        if self.periods.insert(period) {
            self.share_column(period);
            self.widen();
        }
    }

    pub fn note_all(&mut self, periods: &PeriodSet) {
        let before = self.periods.len();
        self.periods.union(periods);
        if self.periods.len() > before {
            let (words, periods) = (std::mem::take(&mut self.words), std::mem::take(&mut self.periods));
            *self = Self::over(words, self.width, periods);
            self.widen();
        }
    }

    #[inline(always)]
    pub fn mark(&mut self, hash: u64, period: i64) {
        let column = self.column(period);
        for row in self.rows(hash) {
            self.words[row + column / 32] |= 1 << (column % 32);
        }
    }

    pub fn mark_all(&mut self, hash: u64, periods: &PeriodSet) {
        let (rows, own) = (self.rows(hash), self.row_of(periods));
        for (at, bits) in own[..self.width].iter().enumerate() {
            rows.iter().for_each(|row| self.words[row + at] |= bits);
        }
    }

    /// The most periods that a key can be in: as the gate stands, and once `period` is marked.
    #[inline(always)]
    pub fn bounds(&self, hash: u64, period: i64) -> (u64, u64) {
        let (rows, column) = (self.rows(hash), self.column(period));
        let columns = (0..self.width).map(|at| self.shared(rows, at).count_ones()).sum();
        let new = !self.shared(rows, column / 32) >> (column % 32) & 1;
        (self.periods_in(columns), self.periods_in(columns + new))
    }

    /// The most periods that a key can be in, if those of them that are not marked are in `own`.
    pub fn bound_with(&self, hash: u64, own: &PeriodSet) -> u64 {
        let (rows, own) = (self.rows(hash), self.row_of(own));
        self.periods_in((0..self.width).map(|at| (self.shared(rows, at) | own[at]).count_ones()).sum())
    }

    /// The share of a bound that is likely to come from other keys and shared columns.
    pub fn noise(&self) -> f64 {
        let sample = &self.words[..self.words.len().min(4096)];
        let ones: u32 = sample.iter().map(|word| word.count_ones()).sum();
        let fill = f64::from(ones) / ((sample.len() / self.width) as u64 * self.columns_in_use).max(1) as f64;
        // Doubled, because the keys that pass the gate are those that noise has favoured.
        if self.most_sharers > 1 { 1.0 } else { (2.0 * fill * fill * fill).min(1.0) }
    }

    /// Marks everything that `other` has marked.
    pub fn absorb(&mut self, other: &Self) {
        self.note_all(&other.periods);
        self.copy_marks(other);
    }

    pub fn write(&self, to: &mut Encoder) {
        self.periods.write(to);
        to.size(self.width).bytes(bytemuck::cast_slice(&self.words));
    }

    pub fn read(from: &mut Decoder) -> Result<Self> {
        let (periods, width, bytes) = (PeriodSet::read(from)?, from.number::<usize>()?, from.bytes()?);
        let sound = width.is_power_of_two() && width <= MAX_WIDTH && bytes.len().is_power_of_two();
        check(sound && bytes.len() >= 4 * MAX_WIDTH, "its gate has an impossible shape")?;
        let mut words = Buffer::try_zeroed(bytes.len() / 4)?;
        bytemuck::cast_slice_mut(&mut words).copy_from_slice(bytes);
        Ok(Self::over(words, width, periods))
    }

    #[inline(always)]
    fn rows(&self, hash: u64) -> [usize; 3] {
        [hash, hash >> 32, mix(hash)]
            .map(|bits| (bits as usize).wrapping_mul(self.width) & (self.words.len() - 1))
    }

    #[inline(always)]
    fn column(&self, period: i64) -> usize {
        period as usize & (32 * self.width - 1)
    }

    #[inline(always)]
    fn shared(&self, rows: [usize; 3], at: usize) -> u32 {
        rows.iter().fold(u32::MAX, |bits, row| bits & self.words[row + at])
    }

    /// The most periods that so many columns can stand for.
    #[inline(always)]
    fn periods_in(&self, columns: u32) -> u64 {
        let (columns, all) = (u64::from(columns), self.periods.len());
        (columns * self.most_sharers).min(columns + all - self.columns_in_use).min(all)
    }

    fn row_of(&self, periods: &PeriodSet) -> [u32; MAX_WIDTH] {
        let mut row = [0; MAX_WIDTH];
        for (range, bits) in periods.words() {
            row[self.column(range * 64) / 32] |= bits as u32;
            row[self.column(range * 64 + 32) / 32] |= (bits >> 32) as u32;
        }
        row
    }

    fn share_column(&mut self, period: i64) {
        let column = self.column(period);
        self.columns_in_use += u64::from(self.sharers[column] == 0);
        self.sharers[column] = self.sharers[column].saturating_add(1);
        self.most_sharers = self.most_sharers.max(self.sharers[column].into());
    }

    /// Halves the number of rows, as often as it takes to have a column for each period.
    #[cold]
    fn widen(&mut self) {
        let width = (self.periods.len().div_ceil(32).min(MAX_WIDTH as u64) as usize).next_power_of_two();
        if width > self.width {
            let mut wider = Self::over(Buffer::zeroed(self.words.len()), width, self.periods.clone());
            wider.copy_marks(self);
            *self = wider;
        }
    }

    /// A mark goes to every row and every column in use that it could stand for in this gate's shape.
    fn copy_marks(&mut self, other: &Self) {
        let in_use = self.row_of(&other.periods);
        let (our_rows, their_rows) = (self.words.len() / self.width, other.words.len() / other.width);
        for row in 0..our_rows.max(their_rows) {
            let (ours, theirs) =
                ((row & (our_rows - 1)) * self.width, (row & (their_rows - 1)) * other.width);
            for at in 0..self.width.max(other.width) {
                let to = at & (self.width - 1);
                self.words[ours + to] |= other.words[theirs + (at & (other.width - 1))] & in_use[to];
            }
        }
    }
}
