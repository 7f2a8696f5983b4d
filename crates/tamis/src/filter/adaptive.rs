//! Any filter, and an exact list of keys that must not match although it says that they may.
//!
//! The list is read only after the filter has said yes, so a miss costs nothing more.

use std::any::Any;
use std::path::Path;

use super::traits::answer_in_chunks;
use super::{
    Adapt, AdaptStats, AdaptiveQuotientFilter, Count, DynamicYesNoFilter, Exceptions, Filter, Insert, Remove,
    Report, Side,
};
use crate::batch::CHUNK;
use crate::error::check;
use crate::format::{Reader, Writer};
use crate::{AnySummary, Error, Fact, Facts, Hashing, Identity, Key, Registry, Result, Secret};

/// The groups of keys whose inserts are told apart. An insert outdates the tickets of its group.
const GROUPS: usize = 256;

/// A moment in the life of an [`Adaptive`] filter. See [`Adaptive::report_since`].
#[derive(Clone, Copy, Debug)]
pub struct Ticket(u64);

/// A filter that learns from its false positives, and from which any key can be removed safely.
///
/// ```
/// use tamis::filter::{Adaptive, BloomFilter};
///
/// let mut seen = Adaptive::new(BloomFilter::new(1000, 0.01)?);
/// seen.insert_many(&(0..1000).collect::<Vec<_>>())?;
/// let mistake = (1000..).find(|&key| seen.contains(key)).unwrap();
/// seen.hide(mistake);
/// assert!(!seen.contains(mistake) && (0..1000).all(|key| seen.contains(key)));
/// # Ok::<(), tamis::Error>(())
/// ```
pub struct Adaptive {
    /// Always a filter.
    base: Box<dyn AnySummary>,
    exceptions: Exceptions,
    fixes: u64,
    /// The number of calls that may have added keys, and for each group that of the last.
    now: u64,
    added: Box<[u64; GROUPS]>,
}

impl Adaptive {
    /// `filter`, with no exceptions yet.
    pub fn new(filter: impl Filter) -> Self {
        Self::around(Box::new(filter))
    }

    /// A summary from the [`Registry`], if it is a filter, with the exceptions that it was saved with.
    pub fn from_any(summary: Box<dyn AnySummary>) -> Result<Self> {
        if summary.as_filter().is_some() {
            return Ok(Self::around(summary));
        }
        let not_a_filter = Error::Mismatch(format!("it is a `{}` summary, not a filter", summary.kind()));
        (summary as Box<dyn Any>).downcast().map(|adaptive| *adaptive).map_err(|_| not_a_filter)
    }

    /// Reads a saved filter of any kind into memory. `secret` is needed if it was built with one.
    pub fn load(path: impl AsRef<Path>, secret: Option<&Secret>) -> Result<Self> {
        Self::from_file(path.as_ref(), Reader::load(path.as_ref(), secret))
    }

    /// Opens a saved filter of any kind in place, as [`Summary::open`](crate::Summary::open) does.
    pub fn open(path: impl AsRef<Path>, secret: Option<&Secret>) -> Result<Self> {
        Self::from_file(path.as_ref(), Reader::map(path.as_ref(), secret))
    }

    /// Saves the filter with its exceptions. A file that is already there stays whole if this fails.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        (self as &dyn AnySummary).save(path)
    }

    /// The filter without its exceptions.
    pub fn base(&self) -> &dyn Filter {
        self.base.as_filter().expect("only a filter is wrapped")
    }

    /// The filter without its exceptions, if it is an `F`, for the calls that only that kind has.
    pub fn base_as<F: Filter>(&self) -> Option<&F> {
        (&*self.base as &dyn Any).downcast_ref()
    }

    /// The same, to be changed. It must keep its hashing. A hidden key that is inserted this way
    /// stays hidden until it is [revealed](Self::reveal).
    pub fn base_as_mut<F: Filter>(&mut self) -> Option<&mut F> {
        self.outdate_tickets();
        downcast(&mut self.base)
    }

    /// How many keys are hidden.
    pub fn exceptions(&self) -> usize {
        self.exceptions.len()
    }

    /// Whether `key` may be in the set. A no is always right.
    #[inline]
    pub fn contains(&self, key: impl Key) -> bool {
        let hash = self.any_hashing().hash(&key);
        self.base().contains_hash(hash) && !self.exceptions.is_hidden(hash, || key)
    }

    /// Answers [`contains`](Self::contains) for each key.
    ///
    /// # Panics
    /// If `found` is not as long as `keys`.
    pub fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        let mut keys_left = keys;
        answer_in_chunks(self.any_hashing(), keys, found, |hashes, found| {
            let keys = keys_left.split_off(..hashes.len()).expect("a key for each hash");
            self.contains_hashed(hashes, |at| &keys[at], found);
        });
    }

    /// Answers for `key(i)`, whose hash is `hashes[i]`. Few of the keys are asked for.
    pub fn contains_hashed<K: Key>(&self, hashes: &[u64], key: impl Fn(usize) -> K, found: &mut [bool]) {
        self.base().contains_hashes(hashes, found);
        if !self.exceptions.is_empty() {
            for (at, found) in found.iter_mut().enumerate().filter(|(_, found)| **found) {
                *found = !self.exceptions.is_hidden(hashes[at], || key(at));
            }
        }
    }

    /// Adds `key`, and shows it again if it was hidden. A static filter takes only keys that it
    /// would match but for the list.
    pub fn insert(&mut self, key: impl Key) -> Result<()> {
        self.insert_many(&[key])
    }

    /// Adds each key in order. After an error, those before the refused one are in the filter.
    pub fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()> {
        if let Some(lists) = downcast::<DynamicYesNoFilter>(&mut self.base) {
            let hashing = *lists.any_hashing();
            return keys.iter().try_for_each(|key| {
                lists.insert(key, Side::Yes).map(|()| _ = self.exceptions.reveal(hashing.hash(key), key))
            });
        }
        let (hashing, mut hashes) = (*self.any_hashing(), [0; CHUNK]);
        for keys in keys.chunks(CHUNK) {
            let hashes = hashing.hash_many(keys, &mut hashes);
            let mut done = 0;
            // A key comes off the list only once it is in, so a refusal revives nothing.
            for at in 0..keys.len() {
                if !self.exceptions.is_empty() && self.exceptions.is_hidden(hashes[at], || &keys[at]) {
                    self.insert_in_base(&hashes[done..=at])?;
                    self.exceptions.reveal(hashes[at], &keys[at]);
                    done = at + 1;
                }
            }
            self.insert_in_base(&hashes[done..])?;
        }
        Ok(())
    }

    /// Makes `key` stop matching until it is inserted again, and says whether it matched. This
    /// serves for a false positive and for a member alike, and never affects another key.
    pub fn hide(&mut self, key: impl Key) -> bool {
        let hash = self.any_hashing().hash(&key);
        self.base().contains_hash(hash) && self.exceptions.hide(hash, key)
    }

    /// Undoes [`hide`](Self::hide), and says whether `key` was hidden.
    pub fn reveal(&mut self, key: impl Key) -> bool {
        self.exceptions.reveal(self.any_hashing().hash(&key), key)
    }

    /// Takes one copy of `key` out of a kind that can [`Remove`] keys, with the risk that goes with
    /// that. Any other kind [hides](Self::hide) it. Says whether it matched.
    /// A hidden key is left alone, since it may be a false positive.
    pub fn remove(&mut self, key: impl Key) -> bool {
        let hash = self.any_hashing().hash(&key);
        if self.exceptions.is_hidden(hash, || &key) {
            return false;
        }
        if let Some(lists) = downcast::<DynamicYesNoFilter>(&mut self.base) {
            return lists.remove(key, Side::Yes).expect("there is memory to sort the map");
        }
        match self.base.as_remove() {
            Some(filter) => filter.remove_hash(hash),
            None => self.hide(key),
        }
    }

    /// Makes `key`, which is not in the set, stop matching. An [`AdaptiveQuotientFilter`] or a
    /// [`DynamicYesNoFilter`] does that itself, and knows its members. Around any other kind the key is [hidden](Self::hide).
    pub fn report_false_positive(&mut self, key: impl Key) -> Result<Report> {
        let done = if self.contains(&key) { Report::Fixed } else { Report::AlreadyNegative };
        let report = if let Some(lists) = downcast::<DynamicYesNoFilter>(&mut self.base) {
            // Which unlisted keys match changes whenever this kind is opened, so each is listed.
            match lists.insert(key, Side::No) {
                Err(Error::InBoth(_)) => Report::IsMember,
                other => other.map(|()| done)?,
            }
        } else if let Some(filter) = downcast::<AdaptiveQuotientFilter>(&mut self.base) {
            filter.report_false_positive(key)?
        } else {
            self.hide(key);
            done
        };
        self.fixes += u64::from(report == Report::Fixed);
        Ok(report)
    }

    /// The present moment. Take it before you look a key up in the store behind the filter.
    pub fn ticket(&self) -> Ticket {
        Ticket(self.now)
    }

    /// [Reports](Self::report_false_positive) `key`, unless it may have been inserted since `ticket`
    /// was taken; that gives `None`. This keeps a slow reader from hiding a key that a writer has added.
    ///
    /// A writer must insert its key in the filter after the store has it, or hold the filter until then.
    pub fn report_since(&mut self, ticket: Ticket, key: impl Key) -> Result<Option<Report>> {
        let current = self.added[self.any_hashing().hash(&key) as usize % GROUPS] <= ticket.0;
        current.then(|| self.report_false_positive(key)).transpose()
    }

    /// Holds the list to `bytes`, for a caller that reports without end; a tenth of the filter's
    /// memory serves well. See [`Exceptions::set_budget`]. An evicted key matches again, so do not
    /// set one where members are hidden. The budget is not saved.
    pub fn set_budget(&mut self, bytes: usize) {
        self.exceptions.set_budget(bytes);
    }

    /// Takes in the keys of `other`. A key stays hidden unless the other side matches it.
    /// Returns how many keys match again for that reason.
    pub fn merge(&mut self, other: &Self) -> Result<usize> {
        self.merge_parts(&*other.base, &other.exceptions)
    }

    fn merge_parts(&mut self, base: &dyn AnySummary, exceptions: &Exceptions) -> Result<usize> {
        let mut matched: Vec<_> = exceptions.identities().iter().map(|identity| identity[0]).collect();
        matched.retain(|&hash| self.base().contains_hash(hash));
        self.base.merge_any(base)?;
        self.outdate_tickets();
        let theirs = |hash| base.as_filter().is_some_and(|filter| filter.contains_hash(hash));
        Ok(self.exceptions.merge(exceptions, |hash| matched.binary_search(&hash).is_ok(), theirs))
    }

    /// `base` with the exceptions in `file`.
    pub(crate) fn read(base: Box<dyn AnySummary>, file: &mut Reader) -> Result<Self> {
        check(base.as_filter().is_some(), "it has exceptions and is not a filter")?;
        let identities = file.take::<Identity>(Exceptions::SECTION)?;
        Ok(Self {
            exceptions: Exceptions::from_identities(base.any_hashing(), &identities),
            ..Self::around(base)
        })
    }

    fn from_file(path: &Path, file: Result<Reader>) -> Result<Self> {
        file.and_then(|file| Registry::default().read(file))
            .and_then(Self::from_any)
            .map_err(|error| error.in_file(path))
    }

    fn around(base: Box<dyn AnySummary>) -> Self {
        Self {
            exceptions: Exceptions::new(base.any_hashing()),
            base,
            fixes: 0,
            now: 0,
            added: Box::new([0; GROUPS]),
        }
    }

    fn outdate_tickets(&mut self) {
        self.now += 1;
        self.added.fill(self.now);
    }

    fn insert_in_base(&mut self, hashes: &[u64]) -> Result<()> {
        self.now += 1;
        hashes.iter().for_each(|&hash| self.added[hash as usize % GROUPS] = self.now);
        if let Some(filter) = self.base.as_insert() {
            return filter.insert_hashes(hashes);
        }
        if hashes.iter().all(|&hash| self.base().contains_hash(hash)) {
            return Ok(());
        }
        Err(Error::Full(format!("a {} filter is static, and takes no new keys", self.kind())))
    }
}

fn downcast<F: Filter>(base: &mut Box<dyn AnySummary>) -> Option<&mut F> {
    (&mut **base as &mut dyn Any).downcast_mut()
}

impl Adapt for Adaptive {
    fn contains(&self, key: impl Key) -> bool {
        Self::contains(self, key)
    }

    fn insert(&mut self, key: impl Key) -> Result<()> {
        Self::insert(self, key)
    }

    fn remove(&mut self, key: impl Key) -> Result<bool> {
        Ok(Self::remove(self, key))
    }

    fn report_false_positive(&mut self, key: impl Key) -> Result<Report> {
        Self::report_false_positive(self, key)
    }

    /// The fixes and evictions are those since it was made or opened.
    fn stats(&self) -> AdaptStats {
        let own = self.base_as::<AdaptiveQuotientFilter>().map_or(0, |filter| filter.stats().bits);
        let bits = own + 8 * self.exceptions.memory() as u64;
        AdaptStats { fixes: self.fixes, bits, evictions: self.exceptions.evictions() }
    }

    fn contains_many<K: Key>(&self, keys: &[K], found: &mut [bool]) {
        Self::contains_many(self, keys, found);
    }

    fn insert_many<K: Key>(&mut self, keys: &[K]) -> Result<()> {
        Self::insert_many(self, keys)
    }
}

/// It offers no calls on hashes alone, since those could not consult the list.
impl AnySummary for Adaptive {
    fn kind(&self) -> &'static str {
        self.base.kind()
    }

    fn any_hashing(&self) -> &Hashing {
        self.base.any_hashing()
    }

    fn any_facts(&self) -> Facts {
        let mut facts = self.base.any_facts();
        facts.push(("exceptions", Fact::Count(self.exceptions.len() as u64)));
        facts
    }

    fn merge_any(&mut self, other: &dyn AnySummary) -> Result<()> {
        match (other as &dyn Any).downcast_ref() {
            Some(other) => self.merge(other).map(drop),
            None => self.merge_parts(other, &Exceptions::new(self.any_hashing())).map(drop),
        }
    }

    fn writer(&self) -> Writer<'_> {
        let mut file = self.base.writer();
        self.exceptions.write(&mut file);
        file
    }

    fn as_filter(&self) -> Option<&dyn Filter> {
        None
    }

    fn as_insert(&mut self) -> Option<&mut dyn Insert> {
        None
    }

    fn as_remove(&mut self) -> Option<&mut dyn Remove> {
        None
    }

    fn as_count(&self) -> Option<&dyn Count> {
        None
    }
}
