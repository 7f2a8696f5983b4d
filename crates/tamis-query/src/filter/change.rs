//! Changes a saved filter: wholly, or on any failure not at all.

use std::path::Path;

use tamis::filter::{Adaptive, GrowableFilter, Kind, Maker, QuotientFilter};
use tamis::format::Lock;
use tamis::{Secret, Summary};
use tamis_store::CascadeFilter;

use super::keys::Keys;
use super::values::with_values;
use super::{AnyFilter, Intake, advise_when_full};
use crate::{Error, Result};

/// What to do with each key.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Change {
    /// See [`Adaptive::insert`].
    Add,
    /// See [`Adaptive::remove`].
    Remove,
    /// See [`Adaptive::report_false_positive`].
    Learn,
}

/// What came of a change.
#[derive(Clone, Copy, Debug, Default)]
pub struct Changed {
    /// The keys that it had an effect on.
    pub keys: u64,
    /// The keys that were not learned, because the filter knows them to be members.
    pub members: u64,
}

/// Applies `change` to the filter at `path`.
pub fn change(path: &Path, secret: Option<&Secret>, change: Change, keys: Keys) -> Result<(Changed, Intake)> {
    rewrite(path, secret, |filter| {
        let advice = format!("{} is unchanged. {}", path.display(), way_out(filter, change, path));
        match keys.value {
            Some(_) => change_pairs(filter, change, keys, &advice),
            None if change != Change::Learn && with_values(filter).is_ok() => Err(Error::Usage(format!(
                "{} holds a value with each key; name its field with --value",
                path.display()
            ))),
            None => change_keys(filter, change, keys, &advice),
        }
    })
}

/// Rebuilds the quotient filter at `path` for `capacity` keys, and returns its false-positive rate
/// when full, before and after.
pub fn resize(path: &Path, secret: Option<&Secret>, capacity: u64) -> Result<(f64, f64)> {
    rewrite(path, secret, |filter| {
        filter.quotient("be resized")?;
        let base = base(in_memory(filter));
        let before = base.max_fpr();
        let advice = format!("It holds {} entries, and is unchanged. Give a larger --capacity.", base.len());
        advise_when_full(base.resize(capacity), &advice).map_err(|error| match error {
            Error::Summary(error) => error.in_file(path).into(),
            other => other,
        })?;
        Ok((before, base.max_fpr()))
    })
}

/// Replaces the filter at `path` by what `edit` makes of it, while other writers wait.
fn rewrite<T>(
    path: &Path,
    secret: Option<&Secret>,
    edit: impl FnOnce(&mut AnyFilter) -> Result<T>,
) -> Result<T> {
    // A misspelt name should leave no lock file behind.
    path.metadata().map_err(|error| tamis::Error::from(error).in_file(path))?;
    let _lock = Lock::acquire(path)?;
    let mut filter = AnyFilter::load(path, secret)?;
    let outcome = edit(&mut filter)?;
    filter.save(path)?;
    Ok(outcome)
}

/// `filter`, which is known to be a quotient filter.
fn in_memory(filter: &mut AnyFilter) -> &mut Adaptive {
    filter.in_memory_mut().expect("a quotient filter is in memory")
}

/// The same without its exceptions.
fn base(filter: &mut Adaptive) -> &mut QuotientFilter {
    filter.base_as_mut().expect("its kind has been checked")
}

/// What to do when `filter` is full.
fn way_out(filter: &AnyFilter, change: Change, path: &Path) -> String {
    let how = match Kind::named(filter.kind()) {
        Some(Kind { name: QuotientFilter::KIND, .. }) => {
            return format!("Make room with `tamis filter resize {} --capacity N`.", path.display());
        }
        Some(Kind { name: GrowableFilter::KIND, .. }) => " at a higher --fpr",
        Some(Kind { maker: Maker::Dynamic(_), .. }) => {
            ", with a larger --capacity or of the default kind, which grows"
        }
        None if filter.kind() == CascadeFilter::KIND && change == Change::Learn => {
            ", with more --memory or a lower --fpr"
        }
        None => ", with a larger --capacity",
        _ => "",
    };
    format!("Build it again from all the keys{how}.")
}

fn change_keys(
    filter: &mut AnyFilter,
    change: Change,
    keys: Keys,
    advice: &str,
) -> Result<(Changed, Intake)> {
    let mut changed = Changed::default();
    let intake = keys.each(
        |_, _, ()| Ok(()),
        |keys, ()| match change {
            Change::Add => {
                advise_when_full(filter.insert(keys), advice).map(|()| changed.keys += keys.len() as u64)
            }
            Change::Remove => filter.remove(keys).map(|removed| changed.keys += removed),
            Change::Learn => advise_when_full(filter.learn(keys, &mut changed), advice),
        },
    )?;
    Ok((changed, intake))
}

fn change_pairs(
    filter: &mut AnyFilter,
    change: Change,
    keys: Keys,
    advice: &str,
) -> Result<(Changed, Intake)> {
    let bits = with_values(filter)?.value_bits();
    let filter = in_memory(filter);
    let mut changed = Changed::default();
    let intake = keys.each_pair(bits, |key, value| {
        changed.keys += u64::from(match change {
            Change::Add => {
                advise_when_full(base(filter).insert_value(key, value.into()), advice)?;
                filter.reveal(key);
                true
            }
            // A hidden key is left alone, since it may be a false positive.
            Change::Remove => filter.contains(key) && base(filter).remove_entry(key, value.into(), 1) == 1,
            Change::Learn => filter.hide(key),
        });
        Ok(())
    })?;
    Ok((changed, intake))
}
