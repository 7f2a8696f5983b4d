//! The values of a definition that are written as words.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize};

use crate::{Error, Every, Result};

/// An enum whose first variant is the default, with a name for each.
macro_rules! named {
    ($(#[$doc:meta])* $type:ident { $($variant:ident = $name:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
        pub enum $type {
            $(#[doc = concat!("`", $name, "`.")] #[serde(rename = $name)] $variant,)*
        }

        impl $type {
            /// Every one.
            pub const ALL: [Self; [$($name),*].len()] = [$(Self::$variant),*];

            /// What flags and files call it.
            pub fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }
        }

        impl Default for $type {
            fn default() -> Self {
                Self::ALL[0]
            }
        }
    };
}

named! {
    /// `--function`.
    FunctionName {
        Count = "count",
        Sum = "sum",
        Mean = "mean",
        Ratio = "ratio",
        Variance = "variance",
        Quantile = "quantile",
        Distinct = "distinct",
        Entropy = "entropy",
        Top = "top",
        SelfJoin = "self-join",
        Join = "join",
        Range = "range",
        MutualInformation = "mutual-information",
    }
}

named! {
    /// `--protocol`.
    ProtocolName {
        Fgm = "fgm",
        Geometric = "geometric",
        Spheres = "spheres",
        Periodic = "periodic",
    }
}

/// A length of time in whole seconds, written like `30s` or `1h`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Length(u32);

impl Length {
    /// At least one.
    pub fn seconds(self) -> i64 {
        self.0.into()
    }
}

impl FromStr for Length {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.parse() {
            Ok(Every::Seconds(seconds @ ..=0xffff_ffff)) => Ok(Self(seconds as u32)),
            _ => Err(Error::Usage("a length of time is in whole seconds, such as 30s, 5m, 1h or 7d".into())),
        }
    }
}

impl Display for Length {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Every::Seconds(self.seconds()).fmt(f)
    }
}

/// The integers from one to another, both included, written `LO..HI`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KeyRange(pub(super) i64, pub(super) i64);

impl FromStr for KeyRange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        const LONGEST: u64 = 1 << 20;
        let ends = || text.split_once("..").and_then(|(lo, hi)| lo.parse().ok().zip(hi.parse().ok()));
        match ends() {
            Some((lo, hi)) if lo <= hi && i64::abs_diff(hi, lo) < LONGEST => Ok(Self(lo, hi)),
            _ => {
                Err(Error::Usage(format!("a range is LO..HI, such as 100..199, of 1 to {LONGEST} integers")))
            }
        }
    }
}

impl Display for KeyRange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}..{}", self.0, self.1)
    }
}

/// Reads and writes an optional value as its text.
pub(super) mod as_text {
    use serde::Serializer;
    use serde::de::Error;

    use super::{Deserialize, Deserializer, Display, FromStr, Serialize};

    pub fn serialize<S: Serializer>(value: &Option<impl Display>, to: S) -> Result<S::Ok, S::Error> {
        value.as_ref().map(ToString::to_string).serialize(to)
    }

    pub fn deserialize<'a, T: FromStr<Err: Display>, D: Deserializer<'a>>(
        from: D,
    ) -> Result<Option<T>, D::Error> {
        Option::<String>::deserialize(from)?.map(|text| text.parse().map_err(D::Error::custom)).transpose()
    }
}

/// Reads a repeatable flag.
pub(super) fn one_or_many<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<String>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a test in quotes, or a list of them")]
    enum Texts {
        One(String),
        Many(Vec<String>),
    }
    Ok(match Texts::deserialize(from)? {
        Texts::One(text) => vec![text],
        Texts::Many(texts) => texts,
    })
}
