//! The 64 selectors of a block, arithmetic-coded in 56 bits.
//!
//! A selector is a row of choices between stopping and going one higher. Each choice splits the
//! interval that is left, and stopping takes the lower part, so the code of all zeros is 0. A zero
//! costs 0.36 bits, a one 2.4 and each further step 3, which leaves room for about 16 fixes.

use super::super::table::BLOCK;

pub type Selectors = [u8; BLOCK];

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Code(pub [u8; 7]);

const WHOLE: u64 = 1 << 56;

/// The part of an interval that stands for stopping at `selector`. It is never empty.
#[inline(always)]
fn stop(interval: u64, selector: u8) -> u64 {
    interval - ((interval * if selector == 0 { 7 } else { 4 }) >> 5)
}

impl Code {
    /// `None` if they do not fit.
    pub fn of(selectors: &Selectors) -> Option<Self> {
        let (mut low, mut interval) = (0u64, WHOLE);
        for &selector in selectors {
            for passed in 0..selector {
                let part = stop(interval, passed);
                (low, interval) = (low + part, interval - part);
            }
            interval = stop(interval, selector);
        }
        let [bytes @ .., _] = low.to_le_bytes();
        (interval > 0).then_some(Self(bytes))
    }

    #[inline(always)]
    pub fn is_blank(self) -> bool {
        self == Self::default()
    }

    /// The first `len` selectors, and zeros for the others.
    #[inline]
    pub fn selectors(self, len: usize) -> Selectors {
        let (mut bytes, mut selectors) = ([0; 8], [0; BLOCK]);
        bytes[..7].copy_from_slice(&self.0);
        let (mut offset, mut interval) = (u64::from_le_bytes(bytes), WHOLE);
        for selector in &mut selectors[..len] {
            if offset == 0 {
                break;
            }
            let mut part = stop(interval, 0);
            while offset >= part {
                (offset, interval) = (offset - part, interval - part);
                *selector += 1;
                part = stop(interval, *selector);
            }
            interval = part;
        }
        selectors
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_code_gives_back_its_selectors_until_about_sixteen_fixes_overflow_it() {
        let (mut random, mut fixes) = (fastrand::Rng::with_seed(1), 0);
        for _ in 0..1000 {
            let mut selectors = [0; BLOCK];
            while let Some(code) = Code::of(&selectors) {
                assert_eq!(code.selectors(BLOCK), selectors);
                assert_eq!(code.is_blank(), selectors == [0; BLOCK]);
                selectors[random.usize(..BLOCK)] += 1;
                fixes += 1;
            }
        }
        assert!((15_000..18_000).contains(&fixes), "{fixes}");
    }
}
