//! A saved summary of any kind, to be described or merged.

use std::any::Any;
use std::path::Path;

use tamis::filter::Adaptive;
use tamis::format::is_on_disk;
use tamis::{AnySummary, Facts, Hashing, Registry, Secret};

use crate::Result;
use crate::filter::AnyFilter;

/// What a `.tamis` file holds.
pub enum Saved {
    /// A filter.
    Filter(AnyFilter),
    /// Any other summary.
    Sketch(Box<dyn AnySummary>),
}

impl Saved {
    /// Opens the summary at `path`. Of an on-disk filter, only the index is read.
    pub fn load(path: &Path, secret: Option<&Secret>) -> Result<Self> {
        if is_on_disk(path) {
            return AnyFilter::load(path, secret).map(Self::Filter);
        }
        let summary = Registry::default().load(path, secret)?;
        let is_filter = summary.as_filter().is_some() || (&*summary as &dyn Any).is::<Adaptive>();
        Ok(if is_filter { Self::Filter(Adaptive::from_any(summary)?.into()) } else { Self::Sketch(summary) })
    }

    /// Checks whatever opening it did not.
    pub fn verify(&mut self) -> Result<()> {
        if let Self::Filter(AnyFilter::OnDisk(filter)) = self {
            filter.verify()?;
        }
        Ok(())
    }

    /// The name of its kind.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Filter(filter) => filter.kind(),
            Self::Sketch(sketch) => sketch.kind(),
        }
    }

    /// How it hashes keys.
    pub fn hashing(&self) -> &Hashing {
        match self {
            Self::Filter(filter) => filter.hashing(),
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
        use AnyFilter::{InMemory, OnDisk};
        let kinds = (self.kind(), other.kind());
        match (self, other) {
            (Self::Sketch(ours), Self::Sketch(theirs)) => ours.merge_any(&**theirs).map(|()| 0),
            (Self::Filter(InMemory(ours)), Self::Filter(InMemory(theirs))) => ours.merge(theirs),
            (Self::Filter(OnDisk(ours)), Self::Filter(OnDisk(theirs))) => {
                ours.set_path(path);
                ours.merge(theirs)
            }
            _ => Err(tamis::Error::Mismatch(format!("their kinds differ ({} and {})", kinds.0, kinds.1))),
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
