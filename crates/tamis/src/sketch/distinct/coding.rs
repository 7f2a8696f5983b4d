//! Packs registers to within a few bytes of their entropy: about 18 bits each, from 32.
//!
//! Whether a register has seen a value is a coin whose bias depends only on the value's level. Each
//! register is written as those coins, from the sketch's highest value down to the last one that it
//! remembers. The biases are learnt on the way, in integers, so every platform writes the same bytes.

use std::borrow::Borrow;
use std::num::NonZeroU32;

use constriction::stream::model::{DecoderModel, EncoderModel, EntropyModel};
use constriction::stream::queue::{DefaultRangeDecoder, DefaultRangeEncoder};
use constriction::stream::{Decode, Encode};

use super::register::{LEVELS, MAX_VALUE, Register, level_of};
use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::{Error, Result};

/// The bits in a probability.
const PRECISION: usize = 24;
const ONE: u32 = 1 << PRECISION;

pub(super) fn encode(registers: &[Register], to: &mut Encoder) {
    let top = registers.iter().map(|register| register.highest()).max().unwrap_or(0);
    let (mut coder, mut coins) = (DefaultRangeEncoder::new(), [Coin::default(); LEVELS]);
    for register in registers {
        for value in (register.lowest()..=top).rev() {
            let (coin, seen) = (&mut coins[level_of(value)], !register.is_open(value));
            coder.encode_symbol(seen, *coin).expect("both sides of a coin are possible");
            coin.learn(seen);
        }
    }
    let Ok(words) = coder.into_compressed();
    to.number(top).bytes(bytemuck::cast_slice(&words));
}

pub(super) fn decode(precision: u32, from: &mut Decoder) -> Result<Box<[Register]>> {
    let top: u32 = from.number()?;
    check(top <= MAX_VALUE, "a register is out of range")?;
    let Ok(mut coder) = DefaultRangeDecoder::from_compressed(bytemuck::pod_collect_to_vec(from.bytes()?));
    let mut coins = [Coin::default(); LEVELS];
    let mut next = || {
        let (mut register, mut value) = (Register::default(), top);
        while value >= register.lowest() {
            let coin = &mut coins[level_of(value)];
            let seen = coder.decode_symbol(*coin).ok()?;
            coin.learn(seen);
            register = register.with(u32::from(seen) * value);
            value -= 1;
        }
        Some(register)
    };
    let registers: Option<_> = (0..1 << precision).map(|_| next()).collect();
    registers.ok_or_else(|| Error::Damaged("its registers do not decode".into()))
}

/// How often each side has come up. The next throw is judged by the Krichevsky-Trofimov rule.
#[derive(Clone, Copy, Default)]
struct Coin([u32; 2]);

impl Coin {
    fn learn(&mut self, side: bool) {
        self.0[usize::from(side)] += 1;
    }

    /// The probability of `false`, out of [`ONE`].
    fn split(&self) -> u32 {
        let [no, yes] = self.0.map(u64::from);
        (((2 * no + 1) << PRECISION) / (2 * (no + yes + 1))).clamp(1, u64::from(ONE) - 1) as u32
    }

    fn range(split: u32, side: bool) -> (u32, NonZeroU32) {
        let (start, len) = if side { (split, ONE - split) } else { (0, split) };
        (start, NonZeroU32::new(len).expect("the split is clamped"))
    }
}

impl EntropyModel<PRECISION> for Coin {
    type Symbol = bool;
    type Probability = u32;
}

impl EncoderModel<PRECISION> for Coin {
    fn left_cumulative_and_probability(&self, side: impl Borrow<bool>) -> Option<(u32, NonZeroU32)> {
        Some(Self::range(self.split(), *side.borrow()))
    }
}

impl DecoderModel<PRECISION> for Coin {
    fn quantile_function(&self, quantile: u32) -> (bool, u32, NonZeroU32) {
        let split = self.split();
        let (start, len) = Self::range(split, quantile >= split);
        (quantile >= split, start, len)
    }
}
