//! A filter and its matcher as one.

use std::path::Path;

use super::{Entries, Match, Matcher, Probe, Reach};
use crate::error::check_rate;
use crate::filter::{Adaptive, GrowableFilter};
use crate::format::{self, Reader};
use crate::{AnySummary, Error, Registry, Result, Secret};

/// A list of names or ranges in a filter. It opens whatever `tamis filter build` writes, but for the
/// kind `on-disk`. Its rate holds for each key that is looked up, however many entries that tries.
///
/// ```
/// use tamis::matching::{BlockList, Match};
///
/// let mut blocked = BlockList::new(Match::Domain, 0.001)?;
/// blocked.insert("example.org")?;
/// blocked.allow("docs.example.org");
/// assert!(blocked.contains("https://Ads.Example.org/banner"));
/// assert!(!blocked.contains("www.docs.example.org") && !blocked.contains("badexample.org"));
/// # Ok::<(), tamis::Error>(())
/// ```
pub struct BlockList {
    filter: Adaptive,
    matcher: Matcher,
}

impl BlockList {
    /// An empty list that takes any number of keys.
    pub fn new(mode: Match, fpr: f64) -> Result<Self> {
        check_rate(fpr)?;
        let filter = Adaptive::new(GrowableFilter::new(fpr / f64::from(mode.most_tries()))?);
        Ok(Self { matcher: Matcher::new(mode, *filter.any_hashing(), Reach::default(), false), filter })
    }

    /// Opens a saved filter in place, as [`Adaptive::open`] does.
    pub fn open(path: impl AsRef<Path>, secret: Option<&Secret>) -> Result<Self> {
        Reader::map(path.as_ref(), secret).and_then(Self::read).map_err(|error| error.in_file(path.as_ref()))
    }

    fn read(mut file: Reader) -> Result<Self> {
        let matcher = Matcher::take(&mut file)?;
        Ok(Self { filter: Adaptive::from_any(Registry::default().read(file)?)?, matcher })
    }

    /// Saves it at `path`. A file that is already there stays whole if this fails.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        self.matcher.save(&self.filter, path.as_ref())
    }

    /// How it compares keys.
    pub fn mode(&self) -> Match {
        self.matcher.mode()
    }

    /// Lists `key`, which must be a name or a range if the mode asks for one.
    pub fn insert(&mut self, key: impl AsRef<[u8]>) -> Result<()> {
        let mut entries = Entries::default();
        if !self.mode().listed(key.as_ref(), &mut entries) {
            return Err(Error::Invalid(format!(
                "`{}` is not {}",
                key.as_ref().escape_ascii(),
                self.mode().subject()
            )));
        }
        self.matcher.admit(&entries)?;
        entries
            .iter()
            .try_for_each(|entry| self.filter.insert(entry).map(|()| _ = self.matcher.resume(entry)))
    }

    /// Makes `key` stop matching until it is inserted, and with it all below it that has no longer entry.
    pub fn allow(&mut self, key: impl AsRef<[u8]>) {
        if self.mode() == Match::Exact {
            self.filter.hide(key.as_ref());
        } else {
            self.matcher.stop_key(key.as_ref());
        }
    }

    /// Whether `key` may be in the list or under one of its entries. A no is always right.
    pub fn contains(&self, key: impl AsRef<[u8]>) -> bool {
        let mut found = [false];
        self.contains_many(&[key], &mut found);
        found[0]
    }

    /// Answers [`contains`](Self::contains) for each key, several times as fast.
    ///
    /// # Panics
    /// If `found` is not as long as `keys`.
    pub fn contains_many(&self, keys: &[impl AsRef<[u8]>], found: &mut [bool]) {
        assert_eq!(keys.len(), found.len(), "there must be one answer for each key");
        let contains = |entries: &Entries, hashes: &[u64], held: &mut [bool]| {
            self.filter.contains_hashed(hashes, |at| entries.get(at), held);
            Ok(())
        };
        let probe = Probe { contains: &contains, lists: self.filter.base_as() };
        self.matcher.answer(|at| keys[at].as_ref(), found, probe).expect("a filter in memory always answers");
    }
}

impl Matcher {
    /// Saves `filter` with it at `path`. A file that is already there stays whole if this fails.
    pub fn save(&self, filter: &Adaptive, path: &Path) -> Result<()> {
        let mut file = filter.writer();
        self.write(&mut file);
        format::replace(path, |out| file.finish(out))
    }
}
