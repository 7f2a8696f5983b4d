//! Vectors on the wire: the gaps between the numbers that are not zero, and those numbers.
//!
//! A common power of two is taken out first. A few numbers go as varints. Many are range-coded by their
//! lengths in bits, which halves the drift of a sketch again.

use constriction::stream::model::{DefaultContiguousCategoricalEntropyModel, DefaultUniformModel};
use constriction::stream::queue::{DefaultRangeDecoder, DefaultRangeEncoder};
use constriction::stream::{Decode, Encode};
use tamis::format::{Decoder, Encoder, check};
use tamis::{Error, Result};

use crate::function::Count;

/// The numbers of a vector that are not zero, each with its position.
pub(crate) type Sparse = Vec<(usize, Count)>;

/// A vector of up to this many numbers is written whole.
pub(crate) const SMALL: usize = 8;
/// Up to this many numbers, a table of their lengths costs more than it saves.
const FEW: usize = 40;
/// The bits that are coded at a time.
const PIECE: u32 = 16;

pub(crate) fn sparse(vector: impl IntoIterator<Item = Count>) -> Sparse {
    vector.into_iter().enumerate().filter(|&(_, number)| number != 0).collect()
}

/// Appends a vector of `size` numbers.
pub(crate) fn write(cells: &[(usize, Count)], size: usize, to: &mut Encoder) {
    if size <= SMALL {
        let number = |at| cells.iter().find(|cell| cell.0 == at).map_or(0, |cell| cell.1);
        return (0..size).for_each(|at| _ = to.signed(number(at)));
    }
    let shift = cells.iter().fold(0, |all, cell| all | cell.1).trailing_zeros() % 128;
    let ends = [0].into_iter().chain(cells.iter().map(|cell| cell.0 + 1));
    // Zigzag, less one since there is no zero.
    let fold = |number: Count| ((number << 1 ^ number >> 127) as u128).wrapping_sub(1);
    let pairs =
        cells.iter().zip(ends).map(|(&(at, number), end)| [(at - end) as u128, fold(number >> shift)]);
    to.size(cells.len()).number(shift);
    if cells.len() <= FEW {
        return pairs.flatten().for_each(|number| _ = to.number(number));
    }
    let models = [0, 1].map(|column| {
        let mut counts = vec![0u32; 129];
        pairs.clone().for_each(|pair| counts[length(pair[column]) as usize] += 1);
        counts.truncate(counts.iter().rposition(|&count| count > 0).unwrap_or(0) + 1);
        counts.iter().copied().fold(to.size(counts.len()), Encoder::number);
        model(&counts).expect("there are numbers")
    });
    let mut coder = DefaultRangeEncoder::new();
    for pair in pairs {
        for (number, model) in pair.into_iter().zip(&models) {
            coder.encode_symbol(length(number) as usize, model).expect("the length was counted");
            for (from, len) in pieces(length(number)) {
                let piece = (number >> from) as usize & ((1 << len) - 1);
                coder
                    .encode_symbol(piece, DefaultUniformModel::new(1 << len))
                    .expect("the piece is in range");
            }
        }
    }
    let Ok(words) = coder.into_compressed();
    to.bytes(bytemuck::cast_slice(&words));
}

/// Reads a vector of `size` numbers.
pub(crate) fn read(from: &mut Decoder, size: usize) -> Result<Sparse> {
    if size <= SMALL {
        return Ok(sparse((0..size).map(|_| from.signed()).collect::<Result<Vec<_>>>()?));
    }
    let (len, shift): (usize, u32) = (from.number()?, from.number()?);
    check(len <= size && shift < 128, "a vector is too long")?;
    let pairs: Vec<[u128; 2]> = if len <= FEW {
        (0..len).map(|_| Ok([from.number()?, from.number()?])).collect::<Result<_>>()?
    } else {
        let mut table = || {
            let counts = (0..from.count()?).map(|_| from.number()).collect::<Result<Vec<u32>>>()?;
            model(&counts).ok_or_else(undecodable)
        };
        let models = [table()?, table()?];
        let Ok(mut coder) = DefaultRangeDecoder::from_compressed(bytemuck::pod_collect_to_vec(from.bytes()?));
        let mut number = |column: usize| {
            let length = coder.decode_symbol(&models[column]).ok().filter(|&length| length <= 128)? as u32;
            pieces(length).try_fold(1u128.unbounded_shl(length.wrapping_sub(1)), |number, (from, len)| {
                Some(number | (coder.decode_symbol(DefaultUniformModel::new(1 << len)).ok()? as u128) << from)
            })
        };
        (0..len).map(|_| Some([number(0)?, number(1)?])).collect::<Option<_>>().ok_or_else(undecodable)?
    };
    let mut end = 0;
    let cells = pairs.into_iter().map(|[gap, folded]| {
        check(gap < (size - end) as u128, "a vector is too long")?;
        end += gap as usize + 1;
        let zigzag = folded.wrapping_add(1);
        Ok((end - 1, ((zigzag >> 1) as Count ^ -((zigzag & 1) as Count)) << shift))
    });
    cells.collect()
}

fn length(number: u128) -> u32 {
    128 - number.leading_zeros()
}

/// Where each piece of a number of `length` bits starts, and how long it is. The leading bit is in none.
fn pieces(length: u32) -> impl Iterator<Item = (u32, u32)> {
    let rest = length.saturating_sub(1);
    (0..rest).step_by(PIECE as usize).map(move |from| (from, PIECE.min(rest - from)))
}

/// A model has at least two symbols, so there is always one more than `counts` has.
fn model(counts: &[u32]) -> Option<DefaultContiguousCategoricalEntropyModel> {
    let weights = Vec::from_iter(counts.iter().map(|&count| f64::from(count)).chain([0.0]));
    DefaultContiguousCategoricalEntropyModel::from_floating_point_probabilities_fast(&weights, None).ok()
}

fn undecodable() -> Error {
    Error::Damaged("a vector does not decode".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_vector_comes_back_and_damage_never_panics() {
        let rng = &mut fastrand::Rng::with_seed(1);
        for _ in 0..2000 {
            let (size, rarity, bits, shift) = (1 << rng.u32(..9), rng.u8(1..6), rng.u32(..128), rng.u32(..9));
            let number = |rng: &mut fastrand::Rng| {
                (rng.i128(..) >> bits << shift) * Count::from(rng.u8(..rarity) == 0)
            };
            let (cells, mut to) = (sparse((0..size).map(|_| number(rng))), Encoder::default());
            write(&cells, size, &mut to);
            let mut bytes = to.finish();
            assert_eq!(read(&mut Decoder::new(&bytes), size).unwrap(), cells);
            let at = rng.usize(..bytes.len());
            bytes[at] = rng.u8(..);
            assert!(
                read(&mut Decoder::new(&bytes), size).unwrap_or_default().iter().all(|cell| cell.0 < size)
            );
        }
    }

    #[test]
    fn small_counters_take_under_five_bits() {
        let rng = &mut fastrand::Rng::with_seed(1);
        let walk =
            |_| (0..16).map(|_| if rng.bool() { 1 } else { -1 }).sum::<Count>() + Count::from(rng.bool());
        let mut to = Encoder::default();
        write(&sparse((0..7168).map(walk)), 7168, &mut to);
        assert!(8 * to.finish().len() < 7168 * 43 / 10);
    }
}
