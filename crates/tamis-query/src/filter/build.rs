//! Makes a filter of the kind asked for, or says why that kind cannot be made so.

use std::path::Path;

use tamis::filter::{
    Adaptive, BloomFilter, DynamicYesNoBuilder, DynamicYesNoFilter, FastHabfBuilder, FastHabfFilter, Filter,
    GrowableFilter, HabfBuilder, HabfFilter, Insert, Kind, Maker, QuotientFilter, YesNoBuilder, YesNoFilter,
};
use tamis::matching::{Match, Matcher};
use tamis::{Hashing, Summary};
use tamis_store::{CascadeFilter, CascadeOptions};

use super::fill::{HEADROOM, SPARE_KEYS, collect, fill, fill_with_values};
use super::keys::Keys;
use super::negatives::{self, NoList};
use super::{AnyFilter, Intake, List, a_filter};
use crate::{Error, Result};

/// How a filter trades size against false positives.
#[derive(Clone, Copy, Debug)]
pub enum Accuracy {
    /// The false-positive rate when it is full.
    Rate(f64),
    /// For `bloom` and the static kinds that take a no list: the bits for each key of the capacity, or
    /// without one, for each key of the input.
    BitsPerKey(f64),
}

/// A kind of filter, and where it is kept.
#[derive(Clone, Copy, Debug)]
pub enum Choice {
    /// One of the [`KINDS`](tamis::filter::KINDS).
    InMemory(&'static Kind),
    /// The kind `on-disk`, with the bytes of memory that it may use.
    OnDisk(usize),
    /// The kind whose yes list and no list both change.
    TwoLists,
}

impl Choice {
    /// The name of the kind that is on disk.
    pub const ON_DISK: &str = CascadeFilter::KIND;
    /// The name of the kind whose two lists change.
    pub const TWO_LISTS: &str = DynamicYesNoFilter::KIND;

    /// Its name.
    pub fn name(self) -> &'static str {
        match self {
            Self::InMemory(kind) => kind.name,
            Self::OnDisk(_) => Self::ON_DISK,
            Self::TwoLists => Self::TWO_LISTS,
        }
    }
}

/// The filter to build.
#[derive(Clone, Copy, Debug)]
pub struct Recipe {
    /// Its kind.
    pub kind: Choice,
    /// Its rate or its size.
    pub accuracy: Accuracy,
    /// How many different keys it takes; `None` is those of the input, and a tenth more.
    pub capacity: Option<u64>,
    /// The bits of each [value](Keys::value); `None` is those of the largest, or 32 if there is a
    /// `capacity`, since the input is then read only once.
    pub value_bits: Option<u32>,
    /// How it hashes keys.
    pub hashing: Hashing,
}

/// A new filter, and what went into it.
pub struct Built {
    /// The filter.
    pub list: List,
    /// Its keys.
    pub intake: Intake,
    /// Those of its no list.
    pub no: Option<Intake>,
    /// The keys that were in both.
    pub shared: u64,
}

/// Builds a filter of `keys`, which the caller will save at `path`. Unless they have a
/// [mode](Keys::mode), lists that hold ranges are matched as such.
pub fn build(keys: Keys, no: Option<NoList>, recipe: &Recipe, path: &Path) -> Result<Built> {
    let (lists, ranges) = ([Some(keys), no.map(|no| no.keys)], Keys { mode: Some(Match::Cidr), ..keys });
    for list in lists.iter().flatten().filter(|_| keys.mode.is_none()) {
        if list.opens_with_ranges()? {
            return build_as(ranges, no, recipe, path);
        }
    }
    match build_as(keys, no, recipe, path) {
        Err(Error::Ranges { .. }) if lists.iter().flatten().all(|list| list.input.rereadable()) => {
            build_as(ranges, no, recipe, path)
        }
        outcome => outcome,
    }
}

fn build_as(keys: Keys, no: Option<NoList>, recipe: &Recipe, path: &Path) -> Result<Built> {
    let Recipe { kind, accuracy, capacity, hashing, .. } = *recipe;
    let (name, mode) = (kind.name(), keys.mode());
    let fixed = matches!(kind, Choice::InMemory(Kind { maker: Maker::Static(_), .. }));
    let refuse = |fault: &str| Err(Error::Usage(format!("{} {fault}", a_filter(name))));
    let (filter, intake): (AnyFilter, _) = match (kind, accuracy) {
        _ if keys.value.is_some() && name != QuotientFilter::KIND => {
            return refuse("cannot hold values; --value needs --kind quotient");
        }
        _ if keys.value.is_some() && mode != Match::Exact => {
            return refuse("holds values only with --match exact");
        }
        _ if fixed && capacity.is_some() => {
            return refuse("holds just the keys of its input; leave out --capacity");
        }
        (Choice::TwoLists, _) => return negatives::build::<DynamicYesNoBuilder>(keys, no, recipe, false),
        _ if name == YesNoFilter::KIND => return negatives::build::<YesNoBuilder>(keys, no, recipe, true),
        _ if name == HabfFilter::KIND => return negatives::build::<HabfBuilder>(keys, no, recipe, true),
        _ if name == FastHabfFilter::KIND => {
            return negatives::build::<FastHabfBuilder>(keys, no, recipe, true);
        }
        _ if no.is_some() => {
            return refuse("takes no --no list; dynamic-yes-no, yes-no, habf and fast-habf do");
        }
        (_, Accuracy::Rate(1.0)) => {
            return refuse("needs an --fpr below 1; a rate of 1 is for lists with --no");
        }
        (Choice::InMemory(kind), _) => {
            let (filter, intake) = build_in_memory(keys, kind, recipe)?;
            (Adaptive::from_any(filter)?.into(), intake)
        }
        (Choice::OnDisk(memory), Accuracy::Rate(fpr)) => {
            let fpr = rate_per_try(fpr, mode.most_tries());
            let (mut filter, intake) = fill(keys, capacity, (HEADROOM, SPARE_KEYS), |capacity, _| {
                CascadeFilter::create(path, &CascadeOptions { capacity, fpr, memory, hashing })
            })?;
            filter.compact()?;
            (filter.into(), intake)
        }
        (Choice::OnDisk(_), Accuracy::BitsPerKey(_)) => return Err(sized_by_rate(name)),
    };
    let matcher = Matcher::new(mode, *filter.hashing(), intake.listed.reach.clone(), fixed);
    Ok(Built { list: List { filter, matcher }, intake, no: None, shared: 0 })
}

/// The rate for each of a look-up's `tries`, so that all together keep to `fpr`. A rate of 1 stays so.
pub(super) fn rate_per_try(fpr: f64, tries: u32) -> f64 {
    if fpr < 1.0 { fpr / f64::from(tries) } else { fpr }
}

fn sized_by_rate(kind: &str) -> Error {
    Error::Usage(format!(
        "{} is sized by --fpr; only bloom, yes-no, habf and fast-habf take --bits-per-key",
        a_filter(kind)
    ))
}

fn build_in_memory(keys: Keys, kind: &Kind, recipe: &Recipe) -> Result<(Box<dyn Filter>, Intake)> {
    let Recipe { accuracy, capacity, hashing, .. } = *recipe;
    let widen = |(filter, intake): (Box<dyn Insert>, _)| (filter as Box<dyn Filter>, intake);
    match (kind.maker, accuracy) {
        (_, Accuracy::Rate(fpr)) if keys.value.is_some() => fill_with_values(keys, recipe, fpr),
        (Maker::Dynamic(make), Accuracy::Rate(fpr)) => {
            let room = if kind.name == GrowableFilter::KIND { (0.0, 1) } else { (HEADROOM, SPARE_KEYS) };
            fill(keys, capacity, room, |capacity, _| {
                make(capacity, rate_per_try(fpr, keys.mode().most_tries()), hashing)
            })
            .map(widen)
        }
        (_, Accuracy::BitsPerKey(bits)) if kind.name == BloomFilter::KIND => {
            fill(keys, capacity, (HEADROOM, 1), |capacity, used| {
                Ok(Box::new(BloomFilter::with_bits_per_key(capacity, bits * used)?.with_hashing(hashing))
                    as _)
            })
            .map(widen)
        }
        (_, Accuracy::BitsPerKey(_)) => Err(sized_by_rate(kind.name)),
        (Maker::Static(make), Accuracy::Rate(fpr)) => {
            // A rate that the kind cannot reach is refused before the input is read.
            make(Vec::new(), fpr, hashing)?;
            let (hashes, intake) = collect(keys, hashing)?;
            let tries = keys.mode().tries(intake.listed.reach.lengths);
            Ok((make(hashes, rate_per_try(fpr, tries), hashing)?, intake))
        }
    }
}
