//! What Parquet fixes around the bits: the Thrift header, and the bytes that stand for a value.

use xxhash_rust::xxh64::xxh64;

use crate::error::check;
use crate::format::{Decoder, Encoder};
use crate::{Error, Result};

/// A value of one of Parquet's physical types. A narrower integer, a date or a decimal is the
/// physical value that its column stores.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParquetValue<'a> {
    /// `INT32`.
    Int32(i32),
    /// `INT64`.
    Int64(i64),
    /// `INT96`, as its twelve stored bytes.
    Int96([u8; 12]),
    /// `FLOAT`.
    Float(f32),
    /// `DOUBLE`.
    Double(f64),
    /// `BYTE_ARRAY` or `FIXED_LEN_BYTE_ARRAY`, without a length in front.
    Bytes(&'a [u8]),
}

impl ParquetValue<'_> {
    /// The XXH64 of its plain encoding, for the filter's calls on hashes.
    pub fn hash(self) -> u64 {
        match self {
            Self::Int32(value) => xxh64(&value.to_le_bytes(), 0),
            Self::Int64(value) => xxh64(&value.to_le_bytes(), 0),
            Self::Int96(bytes) => xxh64(&bytes, 0),
            Self::Float(value) => xxh64(&value.to_le_bytes(), 0),
            Self::Double(value) => xxh64(&value.to_le_bytes(), 0),
            Self::Bytes(bytes) => xxh64(bytes, 0),
        }
    }

    /// The equal value that has other bytes, which only a zero has.
    pub(super) fn twin(self) -> Option<Self> {
        match self {
            Self::Float(value) if value == 0.0 => Some(Self::Float(-value)),
            Self::Double(value) if value == 0.0 => Some(Self::Double(-value)),
            _ => None,
        }
    }
}

/// In Thrift's compact protocol: field 1, a 32-bit integer, which is the number of bytes.
const SIZE_FIELD: u8 = 0x15;
/// Three unions at their first choice (split blocks, XXH64, no compression), and the end.
const CHOICES: [u8; 13] = [0x1c, 0x1c, 0, 0, 0x1c, 0x1c, 0, 0, 0x1c, 0x1c, 0, 0, 0];

pub(super) fn with_header(bits: &[u8]) -> Vec<u8> {
    let mut size = Encoder::default();
    size.signed(bits.len() as i64);
    [&[SIZE_FIELD][..], &size.finish(), &CHOICES, bits].concat()
}

/// The bits that follow the header at the start of `bytes`.
pub(super) fn after_header(bytes: &[u8]) -> Result<&[u8]> {
    let foreign = |fault: &str| Error::Invalid(format!("not a Parquet Bloom filter: {fault}"));
    let rest = bytes.strip_prefix(&[SIZE_FIELD]).ok_or_else(|| foreign("it does not start with its size"))?;
    let len = Decoder::new(rest).signed::<i32>().ok().filter(|&len| len > 0 && len % 32 == 0);
    let len = len.ok_or_else(|| foreign("its size is not a positive multiple of 32 bytes"))? as usize;
    let rest = &rest[rest.iter().take_while(|&&byte| byte >= 0x80).count() + 1..];
    let rest = rest
        .strip_prefix(&CHOICES)
        .ok_or_else(|| foreign("its header does not name split blocks, XXH64 and no compression"))?;
    check(rest.len() >= len, "it is cut short")?;
    Ok(&rest[..len])
}
