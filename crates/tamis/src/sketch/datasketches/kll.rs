//! Their KLL sketch. Their crate checks every image in both directions. It does not show or take a
//! sketch's levels, so those are copied here, by the layout that their Java library documents.

use datasketches::common::NonNanFloat;
use datasketches::kll::KllSketch;

use super::{KLL, damaged};
use crate::sketch::kll::{Parts, capacity};
use crate::sketch::{Kll, order};
use crate::{Error, Result};

const EMPTY: u8 = 1;
const SORTED: u8 = 2;
const SINGLE: u8 = 4;
/// Where the offsets of the levels start.
const HEADER: usize = 20;
/// The bits of any integer from 1 to 3 x 10^18 are a double below this.
const TINY: f64 = 1e-100;

/// The type of the values in a KLL sketch of Apache DataSketches.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueType {
    /// 64-bit floats.
    Double,
    /// 32-bit floats.
    Float,
    /// 64-bit integers.
    Long,
    /// 32-bit integers.
    Int,
}

impl ValueType {
    /// Every type.
    pub const ALL: [Self; 4] = [Self::Double, Self::Float, Self::Long, Self::Int];

    /// Its name in Java.
    pub fn name(self) -> &'static str {
        ["double", "float", "long", "int"][self as usize]
    }

    /// The image as their crate writes it, if it is sound.
    fn checked(self, image: &[u8]) -> Result<Vec<u8>> {
        match self {
            Self::Double => {
                KllSketch::<NonNanFloat<f64>>::deserialize(image).map(|sketch| sketch.serialize())
            }
            Self::Float => KllSketch::<NonNanFloat<f32>>::deserialize(image).map(|sketch| sketch.serialize()),
            Self::Long => KllSketch::<i64>::deserialize(image).map(|sketch| sketch.serialize()),
            Self::Int => KllSketch::<i32>::deserialize(image).map(|sketch| sketch.serialize()),
        }
        .map_err(damaged)
    }

    fn decode(self, bytes: &[u8]) -> Result<Vec<f64>> {
        let (wide, narrow) = (bytes.as_chunks().0.iter(), bytes.as_chunks().0.iter());
        let long = |long: i64| match long as f64 {
            value if value as i128 == i128::from(long) => Ok(value),
            _ => Err(Error::Invalid(format!("its value {long} has more digits than a double holds"))),
        };
        match self {
            Self::Double => Ok(wide.map(|&bytes| f64::from_le_bytes(bytes)).collect()),
            Self::Float => Ok(narrow.map(|&bytes| f32::from_le_bytes(bytes).into()).collect()),
            Self::Long => wide.map(|&bytes| long(i64::from_le_bytes(bytes))).collect(),
            Self::Int => Ok(narrow.map(|&bytes| i32::from_le_bytes(bytes).into()).collect()),
        }
    }

    fn encode(self, value: f64, image: &mut Vec<u8>) -> Result<()> {
        let (float, long, int) = (value as f32, value as i64, value as i32);
        match self {
            Self::Double => image.extend(value.to_le_bytes()),
            Self::Float if float.is_finite() == value.is_finite() => image.extend(float.to_le_bytes()),
            Self::Long if long as f64 == value && long < i64::MAX => image.extend(long.to_le_bytes()),
            Self::Int if f64::from(int) == value => image.extend(int.to_le_bytes()),
            _ => {
                return Err(Error::Invalid(format!(
                    "its value {value:?} is not of the type {}",
                    self.name()
                )));
            }
        }
        Ok(())
    }
}

pub(super) fn import(bytes: &[u8], named: Option<ValueType>) -> Result<Kll> {
    let type_of = named.unwrap_or(ValueType::Double);
    let other_type =
        || Error::Invalid(format!("its values do not seem to be of the type {}", type_of.name()));
    let is_sound = || ValueType::ALL.iter().any(|other| other.checked(bytes).is_ok());
    let image = type_of.checked(bytes).map_err(|fault| if is_sound() { other_type() } else { fault })?;

    let short = |at: usize| u16::from_le_bytes([image[at], image[at + 1]]);
    let (k, is_short) = (short(4), image[3] & (EMPTY | SINGLE) != 0);
    let start = if is_short { 8 } else { HEADER + 4 * usize::from(image[18]) };
    let values = type_of.decode(&image[start..])?;
    if named.is_none()
        && values.iter().any(|&value| value > 0.0)
        && values.iter().all(|value| value.abs() < TINY)
    {
        return Err(other_type());
    }
    let values = Vec::from_iter(values.into_iter().map(order::to_integer));
    let parts = if is_short {
        Parts { k, least_k: k, ends: values.first().map(|&only| [only; 2]), levels: vec![values] }
    } else {
        let offsets =
            image[HEADER..start].as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes) as usize);
        let offsets = Vec::from_iter(offsets.chain([capacity(k, image[18].into())]));
        let level = |ends: &[usize]| values[2..][ends[0] - offsets[0]..ends[1] - offsets[0]].to_vec();
        Parts {
            k,
            least_k: short(16),
            ends: Some([values[0], values[1]]),
            levels: offsets.windows(2).map(level).collect(),
        }
    };
    Kll::from_parts(parts, fastrand::u64(..))
}

pub(super) fn export(sketch: &Kll, type_of: ValueType) -> Result<Vec<u8>> {
    let Parts { k, least_k, ends, levels } = sketch.to_parts();
    // The words of the preamble, the version and the flags.
    let [words, version, flags] = match sketch.count() {
        0 => [2, 1, EMPTY],
        1 => [2, 2, SINGLE],
        _ => [5, 1, SORTED],
    };
    let (mut image, mut values) =
        ([&[words, version, KLL, flags][..], &k.to_le_bytes(), &[8, 0]].concat(), levels.concat());
    if let Some(ends) = ends.filter(|_| sketch.count() > 1) {
        image.extend(
            [&sketch.count().to_le_bytes()[..], &least_k.to_le_bytes(), &[levels.len() as u8, 0]].concat(),
        );
        // The offsets count from the start of a full buffer, whose free room comes first.
        let mut offset = capacity(k, levels.len()) - values.len();
        for level in &levels {
            image.extend((offset as u32).to_le_bytes());
            offset += level.len();
        }
        values.splice(..0, ends);
    }
    values.into_iter().try_for_each(|value| type_of.encode(order::to_float(value), &mut image))?;
    type_of.checked(&image)
}
