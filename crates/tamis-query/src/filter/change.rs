//! Changes a saved filter: wholly, or on any failure not at all.

use std::path::Path;

use tamis::filter::{Adaptive, DynamicYesNoFilter, GrowableFilter, Kind, Maker, QuotientFilter, Side};
use tamis::format::Lock;
use tamis::matching::Match;
use tamis::{Secret, Summary};
use tamis_store::CascadeFilter;

use super::keys::Keys;
use super::negatives::name_conflict;
use super::values::with_values;
use super::{AnyFilter, Intake, List, a_filter, advise_when_full};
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
    /// The added keys that were in the other list.
    pub shared: u64,
}

/// A change to a filter's lists.
#[derive(Clone, Copy)]
pub struct Edit<'a> {
    /// What to do with each key.
    pub change: Change,
    /// The list that gets an added key which is in the other.
    pub prefer: Option<Side>,
    /// The keys. They are matched as the filter's are.
    pub keys: Keys<'a>,
}

/// Applies all of `edits` to the filter at `path`, or none.
pub fn change(path: &Path, secret: Option<&Secret>, edits: &[Edit]) -> Result<Vec<(Changed, Intake)>> {
    rewrite(path, secret, |list| edits.iter().map(|edit| apply(list, edit, path)).collect())
}

fn apply(list: &mut List, edit: &Edit, path: &Path) -> Result<(Changed, Intake)> {
    let (Edit { change, prefer, keys }, name) = (*edit, path.display());
    let advice = format!("{name} is unchanged. {}", way_out(&list.filter, change, path));
    let keys = Keys { mode: Some(list.matcher.mode()).filter(|_| !list.is_exact()), ..keys };
    match keys.value {
        _ if (keys.side == Side::No || prefer.is_some()) && list.filter.lists().is_none() => {
            Err(Error::Usage(format!(
                "{name} is {}, which has no no list that can change\n\
             Use `tamis filter learn`, or build it with --no and without --static.",
                a_filter(list.filter.kind())
            )))
        }
        Some(_) => change_pairs(&mut list.filter, change, keys, &advice),
        None if change != Change::Learn && with_values(&list.filter).is_ok() => {
            Err(Error::Usage(format!("{name} holds a value with each key; name its field with --value")))
        }
        None if change == Change::Learn && !list.is_exact() => stop_keys(list, keys),
        None if change != Change::Learn && list.filter.lists().is_some() => {
            change_lists(list, &Edit { keys, ..*edit })
        }
        None => change_keys(list, change, keys, &advice),
    }
}

/// Rebuilds the quotient filter at `path` for `capacity` keys, and returns its false-positive rate
/// when full, before and after.
pub fn resize(path: &Path, secret: Option<&Secret>, capacity: u64) -> Result<(f64, f64)> {
    rewrite(path, secret, |List { filter, .. }| {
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
fn rewrite<T>(path: &Path, secret: Option<&Secret>, edit: impl FnOnce(&mut List) -> Result<T>) -> Result<T> {
    // A misspelt name should leave no lock file behind.
    path.metadata().map_err(|error| tamis::Error::from(error).in_file(path))?;
    let _lock = Lock::acquire(path)?;
    let mut list = List::load(path, secret)?;
    let outcome = edit(&mut list)?;
    list.save(path)?;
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
    List { filter, matcher }: &mut List,
    change: Change,
    keys: Keys,
    advice: &str,
) -> Result<(Changed, Intake)> {
    let mut changed = Changed::default();
    let intake = keys.each(
        |_, _, ()| Ok(()),
        |part, ()| match change {
            Change::Add => {
                advise_when_full(
                    matcher.admit(part.entries).and_then(|()| filter.insert(part.keys)),
                    advice,
                )?;
                part.entries.iter().for_each(|entry| _ = matcher.resume(entry));
                changed.keys += part.keys.len() as u64;
                Ok(())
            }
            Change::Remove => filter.remove(part.keys).map(|removed| changed.keys += removed),
            Change::Learn => advise_when_full(filter.learn(part.keys, &mut changed), advice),
        },
    )?;
    Ok((changed, intake))
}

/// Learns names or addresses. It is not known which of a key's parents matched, nor whether that one is
/// listed, so the key itself is stopped.
fn stop_keys(list: &mut List, keys: Keys) -> Result<(Changed, Intake)> {
    // A range may match in a part that a look-up of it does not try.
    let is_range = |key: &[u8]| Match::first_range([key].into_iter()).is_some();
    let (mut changed, mut subjects) = (Changed::default(), 0);
    let intake = Keys { mode: Some(Match::Exact), ..keys }.each(
        |_, _, ()| Ok(()),
        |part, ()| {
            let mut found = vec![false; part.keys.len()];
            subjects += list.answer(|at| part.keys[at], &mut found)?;
            let matched = part.keys.iter().zip(found).filter(|&(&key, found)| found || is_range(key));
            changed.keys += matched.filter(|(key, _)| list.matcher.stop_key(key)).count() as u64;
            Ok(())
        },
    )?;
    list.check_subjects(subjects as u64, &intake.tally, keys.input)?;
    Ok((changed, intake))
}

/// Adds to one of two lists, or removes from it. A name or a range of the no list is a stop as well.
fn change_lists(List { filter, matcher }: &mut List, edit: &Edit) -> Result<(Changed, Intake)> {
    let (Edit { change, prefer, keys }, filter) = (*edit, in_memory(filter));
    let (side, mut changed) = (keys.side, Changed::default());
    let intake = keys.each(
        |_, _, ()| Ok(()),
        |part, ()| {
            if (change, side) == (Change::Add, Side::Yes) {
                matcher.admit(part.entries)?;
            }
            for (at, key) in part.keys.iter().enumerate() {
                let lists: &mut DynamicYesNoFilter = filter.base_as_mut().expect("its kind has been checked");
                let opposed = lists.side(key).is_some_and(|now| now != side);
                changed.shared += u64::from(opposed && change == Change::Add);
                let done = match (change, prefer) {
                    (Change::Add, Some(preferred)) if opposed && preferred != side => Ok(false),
                    (Change::Add, Some(_)) => lists.set(key, side).map(|()| true),
                    (Change::Add, None) => lists.insert(key, side).map(|()| true),
                    _ => lists.remove(key, side),
                };
                if done.map_err(|error| name_conflict(error, keys.mode(), part.name))? {
                    changed.keys += 1;
                    match (change, side) {
                        (Change::Add, Side::No) => {
                            _ = !part.entries.is_empty() && matcher.stop(part.entries, at)
                        }
                        (Change::Add, Side::Yes) => _ = (matcher.resume(key), filter.reveal(key)),
                        (_, Side::No) => _ = matcher.resume(key),
                        (_, Side::Yes) => {}
                    }
                }
            }
            Ok(())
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
