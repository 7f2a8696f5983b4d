//! Figures whose sites report what has moved, and are never told anything.
//!
//! Neither is a function of a sum of short vectors: keys are without number, and registers merge by their
//! maximum. Each report gives absolute figures, so the coordinator keeps the latest of each site.

pub(crate) mod distinct;
pub(crate) mod top;

use tamis::{Error, Result};

use crate::message::Up;

/// The body of a report, and whether it replaces all earlier ones.
fn report(message: Up<'_>) -> Result<(&[u8], bool)> {
    match message {
        Up::Snapshot { body } => Ok((body, true)),
        Up::Drift { body, .. } => Ok((body, false)),
        Up::Counter(_) | Up::Value(_) => Err(Error::Damaged("this figure has no rounds".into())),
    }
}
