//! Reads a whole column of numbers.
//!
//! Most numbers are at most eight digits with at most one mark. Those are gathered as one word each and
//! converted by arithmetic without branches, which the compiler turns into vector code. The rest are read
//! one by one afterwards.

use fearless_simd::{Level, dispatch};
use tamis::Amount;

use super::{Mark, POWERS, amount, float};
use crate::MISSING_AMOUNT;
use crate::records::{Cells, Misreads, noted};
use crate::vector::{above_nine, eight_digits, repeated, word};

const BLOCK: usize = 128;

/// The number in `word` as digits and a power of ten to divide them by, which is 0 if it holds none.
///
/// The bytes of `word` are the text minus `'0'`, with leading zeros.
#[inline(always)]
fn fraction(word: u64, mark: u8) -> (u32, u32) {
    let at_mark = above_nine(word) >> 7;
    let before = at_mark.wrapping_sub(1);
    let mark_byte = (at_mark << 8).wrapping_sub(at_mark);
    let wrong = (at_mark & before) | ((word ^ repeated(mark ^ b'0')) & mark_byte) | (at_mark >> 56);
    // The digits after the mark move up to it, which leaves a zero at the end.
    let digits = eight_digits(word & before | (word >> 8) & !before);
    let divisor = (10 * eight_digits(at_mark)).max(1);
    (digits, if wrong == 0 { divisor } else { 0 })
}

/// Fills `values` by `short` from the parts that [`fraction`] gives, and by `other` where it gives none.
#[inline(always)]
fn read<T: Copy>(
    cells: Cells,
    mark: Mark,
    values: &mut [T],
    short: impl Fn(u32, u32) -> T,
    mut other: impl FnMut(usize) -> T,
) {
    let (mut words, mut divisors, mark) = ([0; BLOCK], [0; BLOCK], mark.certain());
    for (block, (spans, values)) in cells.spans.chunks(BLOCK).zip(values.chunks_mut(BLOCK)).enumerate() {
        for (span, out) in spans.iter().zip(&mut words) {
            let text = cells.text.get(span.start as usize..).and_then(word).unwrap_or(0) ^ repeated(b'0');
            let spare = 8usize.wrapping_sub(span.len());
            *out = std::hint::select_unpredictable(spare < 8, text << (8 * (spare % 8)), u64::MAX);
        }
        let mut has_others = false;
        for ((&word, value), divisor) in words.iter().zip(&mut *values).zip(&mut divisors) {
            let digits;
            (digits, *divisor) = fraction(word, mark);
            *value = short(digits, *divisor);
            has_others |= *divisor == 0;
        }
        if has_others {
            for (row, value) in values.iter_mut().enumerate().filter(|(row, _)| divisors[*row] == 0) {
                *value = other(block * BLOCK + row);
            }
        }
    }
}

/// The signed digits and the places of a number of up to 18 digits, with no more than a sign and a mark.
#[inline]
fn plain(text: &[u8], mark: Mark) -> Option<(i64, usize)> {
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    if unsigned.len() > 18 || !unsigned.last()?.is_ascii_digit() {
        return None;
    }
    let (mut digits, mut places) = (0, 0);
    for (at, &byte) in unsigned.iter().enumerate() {
        match byte {
            b'0'..=b'9' => digits = 10 * digits + i64::from(byte - b'0'),
            _ if byte == mark.certain() && places == 0 => places = unsigned.len() - 1 - at,
            _ => return None,
        }
    }
    Some((if unsigned.len() < text.len() { -digits } else { digits }, places))
}

/// Replaces `values` with the floats in `cells`, and says whether an integer had to be rounded.
pub(crate) fn floats(
    level: Level,
    cells: Cells,
    mark: Mark,
    values: &mut Vec<f64>,
    misreads: &mut Misreads,
) -> bool {
    let mut rounded = false;
    let mut other = |row| match plain(cells.get(row), mark) {
        Some((digits, places)) if digits.abs() < 1 << 53 => digits as f64 / POWERS[places] as f64,
        _ if cells.spans[row].is_empty() => f64::NAN,
        _ => {
            let (value, inexact) = noted(float(cells.get(row), mark), (f64::NAN, false), row, misreads);
            rounded |= inexact;
            value
        }
    };
    values.resize(cells.spans.len(), 0.0);
    let short = |digits, divisor| f64::from(digits as i32) / f64::from(divisor as i32);
    dispatch!(level, _ => read(cells, mark, values, short, &mut other));
    rounded
}

/// Replaces `values` with the amounts in `cells`.
pub(crate) fn amounts(
    level: Level,
    cells: Cells,
    mark: Mark,
    values: &mut Vec<Amount>,
    misreads: &mut Misreads,
) {
    let scaled = |digits: i64, places: usize| {
        let scale = POWERS[(Amount::PLACES as usize).saturating_sub(places)] as i64;
        Amount::from_units(i128::from(digits) * i128::from(scale))
    };
    let mut other = |row| match plain(cells.get(row), mark) {
        Some((digits, places)) => scaled(digits, places),
        None if cells.spans[row].is_empty() => MISSING_AMOUNT,
        None => noted(amount(cells.get(row), mark), MISSING_AMOUNT, row, misreads),
    };
    values.resize(cells.spans.len(), MISSING_AMOUNT);
    // Ten to the power of n ends in n zero bits.
    let short = |digits: u32, divisor: u32| scaled(digits.into(), divisor.trailing_zeros() as usize);
    dispatch!(level, _ => read(cells, mark, values, short, &mut other));
}
