//! Checks that an HLL image agrees with its own registers. Their crate takes that on trust, and may
//! panic in a later update or union.

use bytemuck::pod_read_unaligned;

use crate::Result;
use crate::error::check;

/// The mode of an image that has registers, and where they start.
const REGISTER_MODE: u8 = 2;
const HEADER: usize = 40;
/// A register of 4 bits with this value is among the exceptions that follow.
const EXCEPTION: u8 = 15;
const MAX_RANK: u8 = 63;

/// `image` is compact, as their crate writes it, so its lengths are right.
pub(super) fn check_registers(image: &[u8]) -> Result<()> {
    if image[7] & 3 != REGISTER_MODE {
        return Ok(());
    }
    let (len, least, bits) = (1usize << image[3], image[6], 4 + 2 * usize::from(image[7] >> 2 & 3));
    let (packed, exceptions) = image[HEADER..].split_at(len * bits / 8);
    let byte = |at: usize| u16::from(packed.get(at).copied().unwrap_or(0));
    let unpack =
        |bit: usize| ((byte(bit / 8) | byte(bit / 8 + 1) << 8) >> (bit % 8) & ((1 << bits) - 1)) as u8;
    let stored = Vec::from_iter((0..len).map(|slot| unpack(slot * bits)));

    let is_exception = |value: u8| bits == 4 && value == EXCEPTION;
    let mut ranks = Vec::from_iter(stored.iter().map(|&value| value.saturating_add(least)));
    let mut unlisted = stored.iter().filter(|&&value| is_exception(value)).count();
    for pair in
        exceptions.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes)).filter(|&pair| pair != 0)
    {
        let (slot, rank) = (pair as usize % len, (pair >> 26) as u8);
        check(is_exception(stored[slot]) && rank >= ranks[slot], "an exception has no register")?;
        (ranks[slot], unlisted) = (rank, unlisted - 1);
    }
    check(unlisted == 0 && ranks.iter().all(|&rank| rank <= MAX_RANK), "a register is out of range")?;

    let at_least = stored.iter().filter(|&&value| value == 0).count();
    let sum: f64 = ranks.iter().map(|&rank| 0.5f64.powi(rank.into())).sum();
    let [low, high]: [f64; 2] = pod_read_unaligned(&image[16..32]);
    let agrees = at_least == pod_read_unaligned::<u32>(&image[32..36]) as usize
        && low.min(high) >= 0.0
        && ((low + high) / sum - 1.0).abs() < 1e-6;
    check(agrees, "its totals do not match its registers")
}
