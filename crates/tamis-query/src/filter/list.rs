//! A filter with its way of matching, as a file holds them.

use std::path::Path;

use tamis::filter::Adaptive;
use tamis::format::{Reader, is_on_disk};
use tamis::matching::{Entries, Match, Matcher, Probe};
use tamis::{Facts, Registry, Secret};
use tamis_input::{Input, Tally};
use tamis_store::CascadeFilter;

use super::{AnyFilter, other_keys};
use crate::{Error, Result};

/// A list of keys, names or ranges. Every command reaches its filter through this.
pub struct List {
    /// The entries.
    pub filter: AnyFilter,
    /// How a key is matched with them.
    pub matcher: Matcher,
}

impl List {
    /// Opens the list at `path` in place, for queries.
    pub fn open(path: &Path, secret: Option<&Secret>) -> Result<Self> {
        Self::read(path, secret, Reader::map)
    }

    /// Opens it for changes.
    pub(crate) fn load(path: &Path, secret: Option<&Secret>) -> Result<Self> {
        Self::read(path, secret, Reader::load)
    }

    fn read(
        path: &Path,
        secret: Option<&Secret>,
        reader: fn(&Path, Option<&Secret>) -> tamis::Result<Reader>,
    ) -> Result<Self> {
        if is_on_disk(path) {
            let (filter, matcher) = CascadeFilter::open_with_matcher(path, secret)?;
            return Ok(Self { filter: filter.into(), matcher });
        }
        Ok(reader(path, secret).and_then(Self::in_memory).map_err(|error| error.in_file(path))?)
    }

    fn in_memory(mut file: Reader) -> tamis::Result<Self> {
        let matcher = Matcher::take(&mut file)?;
        Ok(Self { filter: Adaptive::from_any(Registry::default().read(file)?)?.into(), matcher })
    }

    /// Saves it at `path`. A file that is already there stays whole if this fails.
    pub fn save(&mut self, path: &Path) -> Result<()> {
        Ok(match &mut self.filter {
            AnyFilter::InMemory(filter) => self.matcher.save(filter, path),
            AnyFilter::OnDisk(filter) => {
                filter.set_path(path);
                filter.save_with_matcher(&self.matcher)
            }
        }?)
    }

    /// Describes it. Its rates are those for a whole key.
    pub fn facts(&self) -> Facts {
        let mut facts = self.filter.facts();
        self.matcher.restate(&mut facts);
        facts
    }

    /// Whether it compares keys as they are.
    pub fn is_exact(&self) -> bool {
        self.matcher.mode() == Match::Exact
    }

    /// See [`Matcher::answer`].
    pub(super) fn answer<'k>(&self, key: impl Fn(usize) -> &'k [u8], found: &mut [bool]) -> Result<usize> {
        Ok(self.matcher.answer(
            key,
            found,
            Probe { contains: &self.contains(), lists: self.filter.lists() },
        )?)
    }

    /// Fails if the list is of names or addresses, and of the records in `input` there were no such `subjects`.
    pub(super) fn check_subjects(&self, subjects: u64, tally: &Tally, input: &Input) -> Result<()> {
        if self.is_exact() || tally.records == 0 || subjects > 0 {
            return Ok(());
        }
        let (mode, advice) = (self.matcher.mode(), other_keys(input));
        Err(Error::Usage(format!(
            "the filter has --match {mode}, and no key of the input is {}\n{advice}",
            mode.subject()
        )))
    }

    fn contains(&self) -> impl Fn(&Entries, &[u64], &mut [bool]) -> tamis::Result<()> {
        |entries, hashes, held| self.filter.contains(hashes, |at| entries.get(at), held)
    }

    /// Takes in `other`, for a union that will be saved at `path`. Returns how many hidden keys match again.
    pub(crate) fn merge(&mut self, other: &Self, path: &Path) -> tamis::Result<usize> {
        let (matcher, overruled) = self.matcher.merged(
            &other.matcher,
            Probe { contains: &self.contains(), lists: self.filter.lists() },
            Probe { contains: &other.contains(), lists: other.filter.lists() },
        )?;
        let revived = self.filter.merge(&other.filter, path)?;
        self.matcher = matcher;
        Ok(overruled + revived)
    }
}
