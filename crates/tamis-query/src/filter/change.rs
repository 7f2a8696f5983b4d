//! Changes a saved filter: wholly, or on any failure not at all.

use std::path::Path;

use tamis::filter::{Adaptive, GrowableFilter, Kind, Maker};
use tamis::format::Lock;
use tamis::{AnySummary, Secret, Summary};

use super::keys::Keys;
use super::{Intake, advise_when_full};
use crate::Result;

/// What to do with each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// See [`Adaptive::insert`].
    Add,
    /// See [`Adaptive::remove`].
    Remove,
    /// See [`Adaptive::hide`].
    Learn,
}

/// Applies `change` to the filter at `path`, and returns how many of the keys it had an effect on.
pub fn change(path: &Path, secret: Option<&Secret>, change: Change, keys: Keys) -> Result<(u64, Intake)> {
    // A misspelt name should leave no lock file behind.
    path.metadata().map_err(|error| tamis::Error::from(error).in_file(path))?;
    let _lock = Lock::acquire(path)?;
    let (mut filter, mut changed) = (Adaptive::load(path, secret)?, 0);
    let way_out = match Kind::named(filter.kind()) {
        Some(Kind { name: GrowableFilter::KIND, .. }) => " at a higher --fpr",
        Some(Kind { maker: Maker::Dynamic(_), .. }) => {
            ", with a larger --capacity or of the default kind, which grows"
        }
        _ => "",
    };
    let advice = format!("{} is unchanged. Build it again from all the keys{way_out}.", path.display());
    let intake = keys.each(
        |_, ()| {},
        |keys, ()| {
            changed += match change {
                Change::Add => advise_when_full(filter.insert_many(keys), &advice).map(|()| keys.len())?,
                Change::Remove => keys.iter().filter(|key| filter.remove(key)).count(),
                Change::Learn => keys.iter().filter(|key| filter.hide(key)).count(),
            } as u64;
            Ok(())
        },
    )?;
    filter.save(path)?;
    Ok((changed, intake))
}
