//! A saved summary of any kind, to be described or merged.

use std::any::Any;
use std::path::Path;

use tamis::filter::Adaptive;
use tamis::format::{Reader, is_on_disk};
use tamis::matching::Matcher;
use tamis::{AnySummary, Facts, Hashing, Registry, Secret};

use crate::Result;
use crate::filter::{AnyFilter, List};

/// What a `.tamis` file holds.
pub enum Saved {
    /// A filter.
    Filter(Box<List>),
    /// Any other summary.
    Sketch(Box<dyn AnySummary>),
}

impl Saved {
    /// Opens the summary at `path`. Of an on-disk filter, only the index is read.
    pub fn load(path: &Path, secret: Option<&Secret>) -> Result<Self> {
        if is_on_disk(path) {
            return Ok(Self::Filter(Box::new(List::load(path, secret)?)));
        }
        Ok(Reader::load(path, secret).and_then(Self::read).map_err(|error| error.in_file(path))?)
    }

    fn read(mut file: Reader) -> tamis::Result<Self> {
        let matcher = Matcher::take(&mut file)?;
        let summary = Registry::default().read(file)?;
        if summary.as_filter().is_none() && !(&*summary as &dyn Any).is::<Adaptive>() {
            return Ok(Self::Sketch(summary));
        }
        Ok(Self::Filter(Box::new(List { filter: Adaptive::from_any(summary)?.into(), matcher })))
    }

    /// Checks whatever opening it did not.
    pub fn verify(&mut self) -> Result<()> {
        if let Self::Filter(list) = self
            && let AnyFilter::OnDisk(filter) = &mut list.filter
        {
            filter.verify()?;
        }
        Ok(())
    }

    /// The name of its kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Filter(list) => list.filter.kind(),
            Self::Sketch(sketch) => sketch.kind(),
        }
    }

    /// How it hashes keys.
    pub fn hashing(&self) -> &Hashing {
        match self {
            Self::Filter(list) => list.filter.hashing(),
            Self::Sketch(sketch) => sketch.any_hashing(),
        }
    }

    /// Describes it.
    pub fn facts(&self) -> Facts {
        match self {
            Self::Filter(filter) => filter.facts(),
            Self::Sketch(sketch) => sketch.any_facts(),
        }
    }

    /// Takes in `other`, for a union that will be saved at `path`. Returns how many hidden keys match again.
    pub fn merge(&mut self, other: &Self, path: &Path) -> tamis::Result<usize> {
        let kinds = (self.kind(), other.kind());
        match (self, other) {
            (Self::Sketch(ours), Self::Sketch(theirs)) => ours.merge_any(&**theirs).map(|()| 0),
            (Self::Filter(ours), Self::Filter(theirs)) => ours.merge(theirs, path),
            _ => Err(kinds_differ(kinds.0, kinds.1)),
        }
    }

    /// Saves it at `path`. A file that is already there stays whole if this fails.
    pub fn save(&mut self, path: &Path) -> Result<()> {
        match self {
            Self::Filter(filter) => filter.save(path),
            Self::Sketch(sketch) => Ok(sketch.save(path)?),
        }
    }
}

pub(crate) fn kinds_differ(ours: &str, theirs: &str) -> tamis::Error {
    tamis::Error::Mismatch(format!("their kinds differ ({ours} and {theirs})"))
}
