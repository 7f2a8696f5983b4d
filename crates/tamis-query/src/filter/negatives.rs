//! Makes a filter of a yes list and a no list. The no list is read once, and may be of any length.

use tamis::filter::{Adaptive, Exclude, Side, YesList};
use tamis::matching::{Entries, Lengths, Match, Matcher};
use tamis::{Hashing, Identity};
use tamis_input::{Batch, Column};

use super::List;
use super::build::{Accuracy, Built, Recipe, rate_per_try};
use super::fill::Tidy;
use super::keys::{Keys, Part};
use crate::{Error, Result};

/// The keys that must not match.
#[derive(Clone, Copy)]
pub struct NoList<'a> {
    /// Where they are. Their [value](Keys::value) is what it would cost to match each.
    pub keys: Keys<'a>,
    /// The list that gets a key which is in both.
    pub prefer: Option<Side>,
}

/// Builds with `B`. Unless it is `fixed`, its lists may change later.
pub(super) fn build<B: Exclude + Send>(
    yes: Keys,
    no: Option<NoList>,
    recipe: &Recipe,
    fixed: bool,
) -> Result<Built> {
    let (mode, hashing) = (yes.mode(), recipe.hashing);
    let start = |list, tries| match recipe.accuracy {
        Accuracy::Rate(fpr) => B::with_rate(list, rate_per_try(fpr, tries)),
        Accuracy::BitsPerKey(bits) => B::with_bits_per_key(list, bits),
    };
    // Bad settings are refused before the input is read.
    start(YesList::new(Vec::new(), hashing), 1)?;
    let (identities, entries, intake) = identities(yes, hashing, fixed && no.is_some())?;
    let lengths = intake.listed.reach.lengths;
    let tries = if fixed { mode.tries(lengths) } else { mode.most_tries() };
    let mut matcher = Matcher::new(mode, hashing, intake.listed.reach.clone(), fixed);
    let mut builder = start(YesList::new(identities, hashing).prefer(no.and_then(|no| no.prefer)), tries)?;
    let excluded = no.map(|no| {
        let keys = Keys { mode: yes.mode, ..no.keys };
        keys.each_with(Column::Float, read_costs(keys), |part, costs| {
            let costs = keys.value.map(|_| &costs[..]);
            builder.exclude_many(part.keys, costs).map_err(|error| name_conflict(error, mode, part.name))?;
            guard(&mut builder, &mut matcher, part.entries, costs, fixed.then_some(lengths))
        })
    });
    let (no, shared) = (excluded.transpose()?, builder.yes().shared() as u64);
    matcher.seal(&entries);
    Ok(Built { list: List { filter: Adaptive::new(builder.finish()?).into(), matcher }, intake, no, shared })
}

/// Also gives the entries of names or ranges, if it is to `keep` them.
fn identities(keys: Keys, hashing: Hashing, keep: bool) -> Result<(Vec<Identity>, Entries, super::Intake)> {
    let (mut all, mut entries) = (Tidy::default(), Entries::default());
    let identify = |_: &Batch, part: &Part, identities: &mut Vec<Identity>| {
        identities.clear();
        identities.extend(part.keys.iter().map(|key| hashing.identity(key)));
        Ok(())
    };
    let intake = keys.each(identify, |part, identities| {
        (0..part.entries.len()).filter(|_| keep).for_each(|at| entries.copy(part.entries, at));
        all.extend(identities, |identity| identity[0]);
        Ok(())
    })?;
    Ok((all.items, entries, intake))
}

fn read_costs(keys: Keys) -> impl Fn(&Batch, &Part, &mut Vec<f64>) -> Result<()> + Sync {
    move |batch, part, costs| {
        costs.clear();
        if keys.value.is_none() {
            return Ok(());
        }
        for (key, &cost) in batch.texts(0).iter().zip(batch.floats(1)).filter(|(key, _)| !key.is_empty()) {
            if !(cost >= 0.0 && cost.is_finite()) {
                let fault = if cost.is_nan() { "no cost".into() } else { format!("the cost {cost}") };
                let (name, key) = (part.name, String::from_utf8_lossy(key));
                return Err(Error::Usage(format!(
                    "{name}: the key `{key}` has {fault}; a cost is a number from 0 up"
                )));
            }
            costs.push(cost);
        }
        if keys.mode() != Match::Exact {
            *costs = part.owners.iter().map(|&owner| costs[owner]).collect();
        }
        Ok(())
    }
}

/// Keeps the names or ranges in `entries` from matching through their parents: by a stop for a range, and under
/// a parent that is listed or may be later; else by putting the parents at `lengths` in the no list too.
fn guard(
    builder: &mut impl Exclude,
    matcher: &mut Matcher,
    entries: &Entries,
    costs: Option<&[f64]>,
    lengths: Option<Lengths>,
) -> Result<()> {
    let (mut parents, mut all, mut all_costs) = (Entries::default(), Entries::default(), Vec::new());
    for at in (0..entries.len()).filter(|&at| !builder.yes().contains(entries.get(at))) {
        let mode = matcher.mode();
        parents.clear();
        mode.parents(entries, at, lengths.unwrap_or_default(), &mut parents);
        if lengths.is_none()
            || mode.is_range(entries, at)
            || parents.iter().any(|parent| builder.yes().contains(parent))
        {
            matcher.stop(entries, at);
        } else {
            mode.parents(entries, at, lengths.unwrap_or_default(), &mut all);
            all_costs.resize(all.len(), costs.map_or(1.0, |costs| costs[at]));
        }
    }
    Ok(builder.exclude_many(&Vec::from_iter(all.iter()), costs.map(|_| &all_costs[..]))?)
}

/// Says where a key that is in both lists was met, and how to settle it.
pub(super) fn name_conflict(error: tamis::Error, mode: Match, name: &str) -> Error {
    let tamis::Error::InBoth(entry) = error else { return error.into() };
    Error::Usage(format!(
        "{name}: the key `{}` is in both the yes list and the no list\nSettle such keys with --prefer yes or --prefer no.",
        mode.show(&entry)
    ))
}
