//! What is promised about a figure.

use tamis::{Error, Result};

/// The values from `lower` to `upper`. Either may be infinite.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Interval {
    /// The least.
    pub lower: f64,
    /// The most.
    pub upper: f64,
}

impl Interval {
    /// Every value.
    pub const ALL: Self = Self { lower: f64::NEG_INFINITY, upper: f64::INFINITY };

    /// Whether `value` is in it.
    pub fn contains(self, value: f64) -> bool {
        self.lower <= value && value <= self.upper
    }
}

/// Why a figure is watched.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// To know it: the published value is off by at most the larger of the two errors.
    Track {
        /// As a share of the true figure, from 0 to below 1.
        relative: f64,
        /// In the figure's own unit. It keeps sites quiet when the figure is near zero.
        absolute: f64,
    },
    /// To raise an alert. It fires whenever the figure is above `threshold + band`, and never while it is
    /// below `threshold - band`.
    Above {
        /// The middle of the band.
        threshold: f64,
        /// Above zero. The narrower, the more traffic.
        band: f64,
    },
    /// The same, for a figure that must not fall.
    Below {
        /// The middle of the band.
        threshold: f64,
        /// Above zero.
        band: f64,
    },
}

impl Goal {
    pub(crate) fn checked(self) -> Result<Self> {
        let (is_sound, rule) = match self {
            Self::Track { relative, absolute } => (
                (0.0..1.0).contains(&relative)
                    && (0.0..f64::MAX).contains(&absolute)
                    && relative + absolute > 0.0,
                "the error must be above 0, and a relative one below 1",
            ),
            Self::Above { threshold, band } | Self::Below { threshold, band } => (
                threshold.is_finite() && band.is_finite() && band > 0.0,
                "the threshold must be a number, and the band above 0",
            ),
        };
        if is_sound { Ok(self) } else { Err(Error::Invalid(rule.into())) }
    }

    /// Whether an alert fires if it starts afresh at `value`.
    pub(crate) fn fires_at(self, value: f64) -> bool {
        match self {
            Self::Track { .. } => false,
            Self::Above { threshold, .. } => value > threshold,
            Self::Below { threshold, .. } => value < threshold,
        }
    }

    /// The same for an alert that changes its state only when it must.
    pub(crate) fn still_fires_at(self, value: f64, firing: bool) -> bool {
        if self.around(value, firing).contains(value) { firing } else { self.fires_at(value) }
    }

    /// Where the figure may go while `value` and `firing` are published.
    pub(crate) fn around(self, value: f64, firing: bool) -> Interval {
        match (self, firing) {
            (Self::Track { relative, absolute }, _) => {
                let (near, far) = (value / (1.0 + relative), value / (1.0 - relative));
                Interval {
                    lower: near.min(far).min(value - absolute),
                    upper: near.max(far).max(value + absolute),
                }
            }
            (Self::Above { threshold, band }, false) | (Self::Below { threshold, band }, true) => {
                Interval { upper: threshold + band, ..Interval::ALL }
            }
            (Self::Above { threshold, band }, true) | (Self::Below { threshold, band }, false) => {
                Interval { lower: threshold - band, ..Interval::ALL }
            }
        }
    }
}
