//! Reads and writes the HLL, theta and KLL sketches of Apache DataSketches, through their crate.
//!
//! A KLL sketch holds values, so it becomes a [`Kll`]. The other two hold hashes, by MurmurHash3, which
//! do not convert. They are kinds of their own, [`Hll`] and [`Theta`], and merge only with their like.
//!
//! ```
//! use tamis::sketch::datasketches::{self, Hll};
//!
//! let mut users = Hll::new();
//! users.add_many(["ada", "grace", "ada"]);
//! let theirs = datasketches::export(&users, None)?;
//! let again = datasketches::import(&theirs, None)?;
//! assert_eq!(again.downcast_ref::<Hll>().map(Hll::estimate), Some(users.estimate()));
//! # Ok::<(), tamis::Error>(())
//! ```

mod hll;
mod item;
mod kll;
mod registers;
mod theta;

pub use self::hll::Hll;
pub use self::item::Item;
pub use self::kll::ValueType;
pub use self::theta::Theta;
use super::Kll;
use crate::{AnySummary, Error, Result, Summary};

const THETA: u8 = 3;
const HLL: u8 = 7;
const KLL: u8 = 15;
/// The section of a `.tamis` file that holds their bytes.
const IMAGE: crate::format::Tag = *b"dsks";

/// Whether `bytes` begin like a sketch that [`import`] reads. Three are enough to tell.
pub fn is_sketch(bytes: &[u8]) -> bool {
    matches!(bytes, [_, 1..=4, THETA | HLL | KLL, ..])
}

/// The [`Hll`], [`Theta`] or [`Kll`] that `bytes` hold.
///
/// A KLL sketch does not record the type of its `values`. With `None` they must look like doubles.
pub fn import(bytes: &[u8], values: Option<ValueType>) -> Result<Box<dyn AnySummary>> {
    match bytes.get(2).filter(|_| is_sketch(bytes)) {
        Some(&HLL) => Ok(Box::new(Hll::import(bytes)?)),
        Some(&THETA) => Ok(Box::new(Theta::import(bytes)?)),
        Some(&KLL) => Ok(Box::new(kll::import(bytes, values)?)),
        _ => Err(Error::Mismatch(
            "it is not an HLL, compact theta or KLL sketch of Apache DataSketches".into(),
        )),
    }
}

/// The bytes of an [`Hll`], a [`Theta`] or a [`Kll`] of numbers, whose `values` are doubles by default.
pub fn export(summary: &dyn AnySummary, values: Option<ValueType>) -> Result<Vec<u8>> {
    if let Some(count) = summary.downcast_ref::<Hll>() {
        Ok(count.export())
    } else if let Some(set) = summary.downcast_ref::<Theta>() {
        Ok(set.export())
    } else if let Some(sketch) = summary.downcast_ref() {
        kll::export(sketch, values.unwrap_or(ValueType::Double))
    } else {
        let (kind, hll, theta, kll) = (summary.kind(), Hll::KIND, Theta::KIND, <Kll>::KIND);
        Err(Error::Mismatch(format!(
            "its kind is {kind}, and DataSketches reads only {hll}, {theta} and {kll}"
        )))
    }
}

fn damaged(cause: datasketches::error::Error) -> Error {
    Error::Damaged(cause.message().into())
}

fn invalid(cause: datasketches::error::Error) -> Error {
    Error::Invalid(cause.message().into())
}
