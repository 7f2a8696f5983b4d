//! Makes a filter of the input's keys.
//!
//! Without a capacity the keys are counted first, so that the filter is no larger than they need.

use std::path::Path;

use tamis::filter::{
    Adaptive, BloomFilter, DynamicYesNoBuilder, DynamicYesNoFilter, FastHabfBuilder, FastHabfFilter, Filter,
    GrowableFilter, HabfBuilder, HabfFilter, Insert, Kind, Maker, QuotientFilter, YesNoBuilder, YesNoFilter,
};
use tamis::matching::{Match, Matcher};
use tamis::sketch::Distinct;
use tamis::{Estimate, Hashing, Summary};
use tamis_store::{CascadeFilter, CascadeOptions};

use super::keys::{Counted, Keys};
use super::negatives::{self, NoList};
use super::values::{MOST_BITS, Pairs};
use super::{AnyFilter, Intake, List, a_filter, advise_when_full};
use crate::{Error, Result};

/// A filter that is sized from its input and cannot grow has room for this share more keys, and
/// for [`SPARE_KEYS`].
const HEADROOM: f64 = 0.1;
const SPARE_KEYS: u64 = 1000;
/// The hashes for a static filter are rid of repeats whenever they have doubled, from this many on.
const TIDY_FROM: usize = 4 << 20;
const WHEN_FULL: &str = "Give a larger --capacity, or none to size it from the input.";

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

/// A filter that starts empty and is filled from hashes.
trait Fill: Send {
    fn hashes_with(&self) -> Hashing;

    fn take(&mut self, hashes: &[u64]) -> tamis::Result<()>;
}

impl Fill for Box<dyn Insert> {
    fn hashes_with(&self) -> Hashing {
        *self.any_hashing()
    }

    fn take(&mut self, hashes: &[u64]) -> tamis::Result<()> {
        self.insert_hashes(hashes)
    }
}

impl Fill for CascadeFilter {
    fn hashes_with(&self) -> Hashing {
        *self.hashing()
    }

    fn take(&mut self, hashes: &[u64]) -> tamis::Result<()> {
        self.insert_hashed(hashes, |_| -> u8 { unreachable!("a new filter hides no keys") })
    }
}

/// `empty` makes a filter for a capacity, of which the input uses the given share.
fn fill<F: Fill>(
    keys: Keys,
    capacity: Option<u64>,
    room: (f64, u64),
    empty: impl Fn(u64, f64) -> tamis::Result<F>,
) -> Result<(F, Intake)> {
    // A kind may fix its own hashing, and bad settings are refused before the input is read.
    let mut filter = empty(capacity.unwrap_or(1), 1.0)?;
    let hashing = filter.hashes_with();
    if capacity.is_some() {
        let intake = keys.each_hashed(hashing, |hashes| advise_when_full(filter.take(hashes), WHEN_FULL))?;
        return Ok((filter, intake));
    }
    drop(filter);
    let mut counted = Counted::new(keys, hashing)?;
    let distinct = counted.distinct;
    let filter = until_it_fits(distinct, counted.intake.listed.entries, room, |capacity| {
        let mut filter = empty(capacity, distinct.value.max(1.0) / capacity as f64)?;
        counted.replay(|hashes| Ok(filter.take(hashes)?)).map(|()| filter)
    })?;
    Ok((filter, counted.intake))
}

fn fill_with_values(keys: Keys, recipe: &Recipe, fpr: f64) -> Result<(Box<dyn Filter>, Intake)> {
    let Recipe { capacity, value_bits, hashing, .. } = *recipe;
    let empty = |capacity, bits| {
        QuotientFilter::with_values(capacity, fpr, bits).map(|new| new.with_hashing(hashing))
    };
    if let Some(capacity) = capacity {
        let mut filter = empty(capacity, value_bits.unwrap_or(MOST_BITS))?;
        let intake = keys.each_pair(filter.value_bits(), |key, value| {
            advise_when_full(filter.insert_value(key, value.into()), WHEN_FULL)
        })?;
        return Ok((Box::new(filter), intake));
    }
    // Bad settings are refused before the input is read.
    empty(1, value_bits.unwrap_or(1))?;
    let mut pairs = Pairs::new(keys, value_bits, hashing)?;
    let filter = until_it_fits(pairs.distinct, pairs.intake.keys(), (HEADROOM, SPARE_KEYS), |capacity| {
        let mut filter = empty(capacity, pairs.bits)?;
        pairs.replay(|key, value| Ok(filter.insert_value(key, value.into())?)).map(|()| filter)
    })?;
    Ok((Box::new(filter), pairs.intake))
}

/// Calls `attempt` with a capacity for the `distinct` keys, and then with larger ones while it is
/// too small: in a kind that counts or removes keys, the repeats among the `total` take room too.
fn until_it_fits<F>(
    distinct: Estimate,
    total: u64,
    (headroom, spare): (f64, u64),
    mut attempt: impl FnMut(u64) -> Result<F>,
) -> Result<F> {
    let mut entries = distinct.upper;
    loop {
        match attempt((entries * (1.0 + headroom)) as u64 + spare) {
            Err(Error::Summary(tamis::Error::Full(_))) if entries < total as f64 => entries *= 1.5,
            result => return result,
        }
    }
}

fn collect(keys: Keys, hashing: Hashing) -> Result<(Vec<u64>, Intake)> {
    let mut all = Tidy::default();
    let intake = keys.each_hashed(hashing, |hashes| {
        all.extend(hashes, |&hash| hash);
        Ok(())
    })?;
    Ok((all.items, intake))
}

/// The items for a static filter, which are rid of repeats before those take much memory.
#[derive(Default)]
pub(super) struct Tidy<T> {
    pub items: Vec<T>,
    distinct: Distinct,
    tidied: usize,
}

impl<T: Ord + Copy> Tidy<T> {
    pub fn extend(&mut self, items: &[T], hash: impl Fn(&T) -> u64) {
        self.items.extend_from_slice(items);
        self.distinct.add_hashes(&Vec::from_iter(items.iter().map(hash)));
        if self.items.len() >= TIDY_FROM.max(2 * self.tidied) {
            if self.items.len() as f64 > 1.5 * self.distinct.estimate().value {
                self.items.sort_unstable();
                self.items.dedup();
            }
            self.tidied = self.items.len();
        }
    }
}
