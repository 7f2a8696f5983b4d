//! What every filter and sketch can do: merge, describe itself, save and open.

use std::any::Any;
use std::path::Path;

use crate::filter::{Count, Filter, Insert, Remove};
use crate::format::{self, Reader, Writer};
use crate::key::{Hashing, Secret};
use crate::{Error, Result};

/// One thing that a summary says about itself.
#[derive(Clone, Debug, PartialEq)]
pub enum Fact {
    /// A whole number.
    Count(u64),
    /// A rate, an error or a measured value.
    Number(f64),
    /// A yes or a no.
    Flag(bool),
    /// A name.
    Text(String),
}

impl Fact {
    /// The count or number called `name` among `facts`.
    pub fn figure(facts: &Facts, name: &str) -> Option<f64> {
        match facts.iter().find(|fact| fact.0 == name)?.1 {
            Self::Count(count) => Some(count as f64),
            Self::Number(number) => Some(number),
            Self::Flag(_) | Self::Text(_) => None,
        }
    }
}

/// Named facts, the most telling first. `keys` is always among them.
pub type Facts = Vec<(&'static str, Fact)>;

/// A filter or a sketch.
pub trait Summary: Sized + Send + Sync + 'static {
    /// The name of this kind, in files and on the command line.
    const KIND: &'static str;

    /// How it hashes keys.
    fn hashing(&self) -> &Hashing;

    /// Describes it.
    fn facts(&self) -> Facts;

    /// Takes in everything that `other` has seen, or names the difference and changes nothing.
    fn merge(&mut self, other: &Self) -> Result<()>;

    /// Hands its settings and sections to `file`.
    fn write<'a>(&'a self, file: &mut Writer<'a>);

    /// Rebuilds it from what [`write`](Self::write) wrote. Any other contents are an error or a
    /// working summary, never a panic.
    fn read(file: &mut Reader) -> Result<Self>;

    /// Itself, if it is a filter. This is how [`AnySummary::as_filter`] finds out.
    fn filter_view(&self) -> Option<&dyn Filter> {
        None
    }

    /// Itself, if it is a filter that takes keys. This is how [`AnySummary::as_insert`] finds out.
    fn insert_view(&mut self) -> Option<&mut dyn Insert> {
        None
    }

    /// Itself, if it is a filter that removes keys. This is how [`AnySummary::as_remove`] finds out.
    fn remove_view(&mut self) -> Option<&mut dyn Remove> {
        None
    }

    /// Itself, if it is a filter that counts keys. This is how [`AnySummary::as_count`] finds out.
    fn count_view(&self) -> Option<&dyn Count> {
        None
    }

    /// Saves it at `path`. A file that is already there stays whole if this fails.
    fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        (self as &dyn AnySummary).save(path)
    }

    /// Reads a saved summary into memory.
    fn load(path: impl AsRef<Path>) -> Result<Self> {
        from_file(path.as_ref(), |path| Reader::load(path, None))
    }

    /// Reads a saved summary that was built with `secret`.
    fn load_with_secret(path: impl AsRef<Path>, secret: &Secret) -> Result<Self> {
        from_file(path.as_ref(), |path| Reader::load(path, Some(secret)))
    }

    /// Opens a saved summary in place, so that processes share one copy of a large filter.
    ///
    /// Changes stay in memory until they are saved. The file may be replaced meanwhile, as
    /// [`save`](Self::save) does, but nothing may write into it or truncate it.
    fn open(path: impl AsRef<Path>) -> Result<Self> {
        from_file(path.as_ref(), |path| Reader::map(path, None))
    }

    /// The bytes that [`save`](Self::save) would write.
    fn to_bytes(&self) -> Vec<u8> {
        (self as &dyn AnySummary).to_bytes()
    }

    /// Reads what [`to_bytes`](Self::to_bytes) gave.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        from_reader(Reader::from_bytes(bytes, None)?)
    }
}

fn from_file<S: Summary>(path: &Path, read: impl FnOnce(&Path) -> Result<Reader>) -> Result<S> {
    read(path).and_then(from_reader).map_err(|error| error.in_file(path))
}

fn from_reader<S: Summary>(mut file: Reader) -> Result<S> {
    if file.kind() != S::KIND {
        return Err(Error::Mismatch(format!("its kind is {}, not {}", file.kind(), S::KIND)));
    }
    file.check_exact()?;
    if file.has(crate::filter::Exceptions::SECTION) {
        // Without them, hidden keys would match again, and the next save would lose them.
        return Err(Error::Mismatch(
            "it has a list of exceptions, so it opens as an `Adaptive` filter".into(),
        ));
    }
    S::read(&mut file)
}

/// A [`Summary`] whose kind is known only at run time, as the [`Registry`](crate::Registry) gives.
pub trait AnySummary: Any + Send + Sync {
    /// See [`Summary::KIND`].
    fn kind(&self) -> &'static str;

    /// See [`Summary::hashing`].
    fn any_hashing(&self) -> &Hashing;

    /// See [`Summary::facts`].
    fn any_facts(&self) -> Facts;

    /// See [`Summary::merge`]. Summaries of different kinds do not merge.
    fn merge_any(&mut self, other: &dyn AnySummary) -> Result<()>;

    /// The summary as a filter, if it is one.
    fn as_filter(&self) -> Option<&dyn Filter>;

    /// The summary as a filter that takes keys, if it is one.
    fn as_insert(&mut self) -> Option<&mut dyn Insert>;

    /// The summary as a filter that removes keys, if it is one.
    fn as_remove(&mut self) -> Option<&mut dyn Remove>;

    /// The summary as a filter that counts keys, if it is one.
    fn as_count(&self) -> Option<&dyn Count>;

    /// Its settings and sections, ready to be written.
    fn writer(&self) -> Writer<'_>;
}

impl<S: Summary> AnySummary for S {
    fn kind(&self) -> &'static str {
        S::KIND
    }

    fn any_hashing(&self) -> &Hashing {
        self.hashing()
    }

    fn any_facts(&self) -> Facts {
        self.facts()
    }

    fn merge_any(&mut self, other: &dyn AnySummary) -> Result<()> {
        let differ = || Error::Mismatch(format!("their kinds differ ({} and {})", S::KIND, other.kind()));
        self.merge(other.downcast_ref().ok_or_else(differ)?)
    }

    fn as_filter(&self) -> Option<&dyn Filter> {
        self.filter_view()
    }

    fn as_insert(&mut self) -> Option<&mut dyn Insert> {
        self.insert_view()
    }

    fn as_remove(&mut self) -> Option<&mut dyn Remove> {
        self.remove_view()
    }

    fn as_count(&self) -> Option<&dyn Count> {
        self.count_view()
    }

    fn writer(&self) -> Writer<'_> {
        let mut file = Writer::new(S::KIND, self.hashing());
        self.write(&mut file);
        file
    }
}

impl dyn AnySummary {
    /// The summary as an `S`, if it is one.
    pub fn downcast_ref<S: Summary>(&self) -> Option<&S> {
        (self as &dyn Any).downcast_ref()
    }

    /// The summary as an `S` to change, if it is one.
    pub fn downcast_mut<S: Summary>(&mut self) -> Option<&mut S> {
        (self as &mut dyn Any).downcast_mut()
    }

    /// See [`Summary::save`].
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        format::replace(path.as_ref(), |out| self.writer().finish(out))
    }

    /// See [`Summary::to_bytes`].
    pub fn to_bytes(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        self.writer().finish(&mut bytes).expect("a vector takes every write");
        bytes
    }
}
