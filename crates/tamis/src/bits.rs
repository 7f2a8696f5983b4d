//! Arithmetic on words that several tables need.

use fearless_simd::Simd;

/// Maps `hash` evenly to `0..len`, by its high bits.
#[inline(always)]
pub fn reduce(hash: u64, len: u64) -> u64 {
    ((u128::from(hash) * u128::from(len)) >> 64) as u64
}

/// [`reduce`], as an index into `len` elements.
#[inline(always)]
pub fn locate(hash: u64, len: usize) -> usize {
    reduce(hash, len as u64) as usize
}

/// The position of set bit number `rank` (from 0, and below 64) in `word`, or 64 if it has too few.
#[inline(always)]
pub fn select<S: Simd>(simd: S, word: u64, rank: u32) -> u32 {
    nth_bit(simd, word, rank).trailing_zeros()
}

/// The bit that [`select`] finds, alone in a word, or zero if there is none.
#[inline(always)]
pub fn nth_bit<S: Simd>(simd: S, word: u64, rank: u32) -> u64 {
    #[cfg(target_arch = "x86_64")]
    if simd.level().as_avx2().is_some() {
        // SAFETY: the AVX2 level exists only on a CPU that also has BMI2.
        return unsafe { std::arch::x86_64::_pdep_u64(1 << (rank % 64), word) };
    }
    let _ = simd;
    1u64.unbounded_shl(select_broadword(word, rank % 64))
}

/// Finds the byte by running totals of the bits, then the bit within it in the same way.
#[inline(always)]
fn select_broadword(word: u64, rank: u32) -> u32 {
    const LOW: u64 = 0x0101_0101_0101_0101;
    const HIGH: u64 = LOW << 7;
    let at_most = |totals: u64, rank: u64| {
        ((((((rank * LOW) | HIGH) - totals) & HIGH) >> 7).wrapping_mul(LOW) >> 56) as u32
    };
    let pairs = word - (word >> 1 & (0x55 * LOW));
    let nibbles = (pairs & (0x33 * LOW)) + (pairs >> 2 & (0x33 * LOW));
    let totals = ((nibbles + (nibbles >> 4)) & (0x0f * LOW)).wrapping_mul(LOW);
    let skipped = 8 * at_most(totals, rank.into());
    if skipped == 64 {
        return 64;
    }
    let rest = u64::from(rank) - (totals << 8 >> skipped & 0xff);
    let spread = ((word >> skipped & 0xff) * LOW) & 0x8040_2010_0804_0201;
    skipped + at_most(((spread + 0x7f * LOW) >> 7 & LOW).wrapping_mul(LOW), rest)
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;

    #[test]
    fn select_finds_each_set_bit_at_every_level() {
        let mut random = fastrand::Rng::with_seed(1);
        let sparse = (0..2000).map(|n| (0..n % 4).fold(random.u64(..), |word, _| word & random.u64(..)));
        for word in sparse.flat_map(|word| [word, !word]).chain([0, u64::MAX]) {
            let mut set = (0..64).filter(|bit| word >> bit & 1 == 1);
            for rank in 0..64 {
                let expected = set.next().unwrap_or(64);
                for level in crate::simd::levels() {
                    assert_eq!(dispatch!(level, simd => select(simd, word, rank)), expected);
                }
            }
        }
    }
}
