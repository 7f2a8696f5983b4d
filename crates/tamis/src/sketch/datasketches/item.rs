//! Keys as Apache DataSketches hashes them.

use std::hash::{Hash, Hasher};

use datasketches::hash::value::{canonical_float, raw_bytes};

/// A key with its type. Unlike in the rest of Tamis, `42`, `42.0` and `"42"` are three keys.
#[derive(Clone, Copy, Debug)]
pub enum Item<'a> {
    /// A string or any other bytes. An empty one is not counted.
    Bytes(&'a [u8]),
    /// An integer of any width.
    Integer(i64),
    /// A float. All NaNs are one key, and so are the two zeros.
    Float(f64),
}

impl Item<'_> {
    #[inline(always)]
    pub(super) fn is_counted(&self) -> bool {
        !matches!(self, Self::Bytes([]))
    }
}

impl Hash for Item<'_> {
    #[inline(always)]
    fn hash<H: Hasher>(&self, state: &mut H) {
        match *self {
            Self::Bytes(bytes) => raw_bytes::from_slice(bytes).hash(state),
            Self::Integer(integer) => integer.hash(state),
            Self::Float(float) => canonical_float::from_f64(float).hash(state),
        }
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Item<'a> {
    fn from(bytes: &'a T) -> Self {
        Self::Bytes(bytes.as_ref())
    }
}

impl From<i64> for Item<'_> {
    fn from(integer: i64) -> Self {
        Self::Integer(integer)
    }
}

impl From<f64> for Item<'_> {
    fn from(float: f64) -> Self {
        Self::Float(float)
    }
}
