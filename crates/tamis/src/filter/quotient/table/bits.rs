//! Operations on 64-bit masks.

/// The bits from `at` up. `at` may be 64 or more.
#[inline(always)]
pub fn from(at: usize) -> u64 {
    u64::MAX.unbounded_shl(at as u32)
}

/// The bits up to and including the lowest set one, or all of them if none is set.
#[inline(always)]
pub fn through_lowest(word: u64) -> u64 {
    word ^ word.wrapping_sub(1)
}

/// The bits that any of `words` has.
#[inline(always)]
pub fn union(words: &[u64]) -> u64 {
    words.iter().fold(0, |union, word| union | word)
}

/// Swaps rows and columns: bit `j` of word `i` becomes bit `i` of word `j`.
#[inline(always)]
pub fn transpose(words: &mut [u64; 64]) {
    #[inline(always)]
    fn swap<const STEP: usize>(words: &mut [u64; 64]) {
        let mask = u64::MAX / ((1 << STEP) + 1);
        for group in words.chunks_exact_mut(2 * STEP) {
            let (low, high) = group.split_at_mut(STEP);
            for (low, high) in low.iter_mut().zip(high) {
                let differ = (*low >> STEP ^ *high) & mask;
                *low ^= differ << STEP;
                *high ^= differ;
            }
        }
    }
    swap::<32>(words);
    swap::<16>(words);
    swap::<8>(words);
    swap::<4>(words);
    swap::<2>(words);
    swap::<1>(words);
}
