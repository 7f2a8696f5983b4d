//! What `dedupe` remembers keys in, for each meaning of "the same".

use std::path::Path;

use tamis::filter::GrowableFilter;
use tamis::prelude::*;
use tamis::sketch::{NearDuplicates, PreparedText, Seen};
use tamis::{AnySummary, Hashing, Identity, Registry};

use super::{Dedupe, Sameness};
use crate::{Error, Result};

pub(super) enum Memory {
    Exact(Box<Seen>),
    Filter(GrowableFilter),
    Similar(Box<NearDuplicates>),
}

/// Turns keys into what a [`Memory`] compares, on any thread.
pub(super) enum Maker {
    Identities([Hashing; 2]),
    Hashes(Hashing),
    Texts(Box<NearDuplicates>),
}

/// The keys of a batch. Only the list that its [`Maker`] fills is in use.
#[derive(Default)]
pub(super) struct Prints {
    identities: Vec<Identity>,
    hashes: Vec<u64>,
    found: Vec<bool>,
    texts: Vec<PreparedText>,
}

impl Maker {
    #[inline(always)]
    pub fn fill<'a>(&self, prints: &mut Prints, keys: impl Iterator<Item = &'a [u8]>) {
        prints.identities.clear();
        prints.hashes.clear();
        prints.texts.clear();
        match self {
            Self::Identities([first, second]) => {
                prints.identities.extend(keys.map(|key| [first.hash(key), second.hash(key)]))
            }
            Self::Hashes(hashing) => prints.hashes.extend(keys.map(|key| hashing.hash(key))),
            Self::Texts(blank) => prints.texts.extend(keys.map(|key| blank.prepare(key))),
        }
    }
}

impl Memory {
    /// The saved state if there is one, and otherwise an empty memory.
    pub fn open(dedupe: &Dedupe, hashing: Hashing) -> Result<Self> {
        let exists = |path: &&Path| path.metadata().is_ok_and(|file| file.len() > 0);
        let memory = match dedupe.state.filter(exists) {
            Some(path) => Self::load(path, dedupe)?,
            None => match dedupe.sameness {
                Sameness::Equal => Self::Exact(Seen::new().with_hashing(hashing).into()),
                Sameness::Filtered(fpr) => Self::Filter(GrowableFilter::sized(0, fpr, hashing)?),
                Sameness::Similar(least) => Self::Similar(NearDuplicates::new(least, hashing)?.into()),
            },
        };
        Ok(match (memory, dedupe.limit) {
            (Self::Exact(seen), Some(limit)) => Self::Exact(seen.with_limit(limit).map_err(too_many)?.into()),
            (memory, _) => memory,
        })
    }

    /// Exact keys go into a filter if that is asked for. Any other change of meaning is an error.
    fn load(path: &Path, dedupe: &Dedupe) -> Result<Self> {
        let unusable = |cause: String| Error::Saved { path: path.into(), cause };
        let saved = Registry::default().load(path, dedupe.secret)?;
        let kind = saved.kind();
        let memory = (saved as Box<dyn std::any::Any>)
            .downcast()
            .map(Self::Exact)
            .or_else(|other| other.downcast().map(|filter| Self::Filter(*filter)))
            .or_else(|other| other.downcast().map(Self::Similar))
            .map_err(|_| unusable(format!("its kind is {kind}, which is no state of dedupe")))?;
        match (memory, dedupe.sameness) {
            (Self::Exact(seen), Sameness::Filtered(fpr)) => {
                let mut filter = GrowableFilter::sized(seen.len() as u64, fpr, *seen.hashing())?;
                seen.identities().try_for_each(|[hash, _]| filter.insert_hash(hash))?;
                Ok(Self::Filter(filter))
            }
            (Self::Filter(filter), Sameness::Filtered(fpr)) if filter.max_fpr() <= fpr => {
                Ok(Self::Filter(filter))
            }
            (Self::Similar(texts), Sameness::Similar(least)) if texts.threshold() == least => {
                Ok(Self::Similar(texts))
            }
            (exact @ Self::Exact(_), Sameness::Equal) => Ok(exact),
            (Self::Exact(_), _) => Err(unusable("it was made without --similar".into())),
            (Self::Filter(filter), _) => {
                Err(unusable(format!("it was made with --fpr {}", filter.max_fpr())))
            }
            (Self::Similar(texts), _) => {
                Err(unusable(format!("it was made with --similar {}", texts.threshold())))
            }
        }
    }

    pub fn summary(&self) -> &dyn AnySummary {
        match self {
            Self::Exact(seen) => &**seen,
            Self::Filter(filter) => filter,
            Self::Similar(texts) => &**texts,
        }
    }

    pub fn check_hashing(&self, asked: &Hashing, path: Option<&Path>) -> Result<()> {
        let unusable = |cause: tamis::Error| Error::Saved {
            path: path.unwrap_or(Path::new("")).into(),
            cause: cause.to_string(),
        };
        self.summary().any_hashing().check_same(asked).map_err(unusable)
    }

    pub fn maker(&self) -> Maker {
        match self {
            Self::Exact(seen) => Maker::Identities([*seen.hashing(), seen.hashing().second()]),
            Self::Filter(filter) => Maker::Hashes(*filter.hashing()),
            Self::Similar(texts) => Maker::Texts(texts.empty_like().into()),
        }
    }

    /// Remembers `keys`, unless that would hide others that are only like them.
    pub fn note_equal<'a>(&mut self, mut keys: impl Iterator<Item = &'a [u8]>) -> Result<()> {
        match self {
            Self::Exact(seen) => keys.try_for_each(|key| seen.add(key).map(drop)).map_err(too_many),
            Self::Filter(filter) => {
                keys.try_for_each(|key| add(filter, filter.hashing().hash(key)).map(drop))
            }
            Self::Similar(_) => Ok(()),
        }
    }

    /// Remembers the keys of `prints`, and appends to `new` the position of each that is new.
    pub fn sift(&mut self, prints: &mut Prints, new: &mut Vec<usize>, limit: Option<usize>) -> Result<()> {
        let memory = match self {
            Self::Exact(seen) => return seen.add_identities(&prints.identities, new).map_err(too_many),
            Self::Filter(filter) => {
                prints.found.resize(prints.hashes.len(), false);
                filter.contains_hashes(&prints.hashes, &mut prints.found);
                for at in (0..prints.found.len()).filter(|&at| !prints.found[at]) {
                    new.extend(add(filter, prints.hashes[at])?.then_some(at));
                }
                filter.memory()
            }
            Self::Similar(texts) => {
                for (at, text) in prints.texts.iter().enumerate() {
                    new.extend(texts.add_prepared(text)?.then_some(at));
                }
                texts.memory()
            }
        };
        match limit {
            Some(limit) if memory > limit => {
                Err(Error::Memory("the keys no longer fit the memory budget".into()))
            }
            _ => Ok(()),
        }
    }
}

/// Adds `hash` unless the filter seems to hold it, and says whether it did.
fn add(filter: &mut GrowableFilter, hash: u64) -> Result<bool> {
    let is_new = !filter.contains_hash(hash);
    if is_new {
        filter.insert_hash(hash)?;
    }
    Ok(is_new)
}

fn too_many(cause: tamis::Error) -> Error {
    Error::Memory(format!(
        "{cause}\n--fpr 0.000001 needs about a fifth of the memory, and drops one new record in a million."
    ))
}
