//! A figure with its bounds.

use crate::{Fact, Facts};

/// How far an [`Estimate`]'s bounds can be trusted.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    /// The value is the true one, and both bounds equal it.
    Exact,
    /// The true value is always between the bounds.
    Certain,
    /// The true value is between the bounds with this probability, for keys chosen without
    /// knowledge of the hash seed.
    Confidence(f64),
}

/// A figure, and the range in which the true one lies.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Estimate {
    /// The best guess.
    pub value: f64,
    /// The least that the true value can be.
    pub lower: f64,
    /// The most that the true value can be.
    pub upper: f64,
    /// How far the bounds can be trusted.
    pub certainty: Certainty,
}

impl Estimate {
    /// A figure that is known.
    pub fn exact(value: f64) -> Self {
        Self::new(value, value, value, Certainty::Exact)
    }

    /// A figure between `lower` and `upper`.
    pub fn new(value: f64, lower: f64, upper: f64, certainty: Certainty) -> Self {
        Self { value, lower, upper, certainty }
    }

    /// Whether the value is the true one.
    pub fn is_exact(&self) -> bool {
        self.certainty == Certainty::Exact
    }

    /// What a count of keys says about itself.
    pub(crate) fn count_facts(&self) -> Facts {
        vec![
            ("keys", Fact::Count(self.value.round() as u64)),
            ("lower", Fact::Count(self.lower as u64)),
            ("upper", Fact::Count(self.upper.ceil() as u64)),
            ("exact", Fact::Flag(self.is_exact())),
        ]
    }
}
