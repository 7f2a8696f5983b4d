//! What a list keeps beside its filter, and the look-up that uses both.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Entries, Lengths, Match};
use crate::error::check;
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Result};

/// How many keys are looked up at a time. Their entries stay in the cache.
const CHUNK: usize = 1024;

/// Is given entries with their hashes, and says which of them a filter may hold.
pub type Probe<'a, E> = &'a dyn Fn(&Entries, &[u64], &mut [bool]) -> Result<(), E>;

/// Turns a filter of [entries](Match::listed) into a list of names or ranges. [`BlockList`](super::BlockList)
/// joins the two.
///
/// A *stop* is a name or range that must not match although a shorter one is listed. The longest
/// decides, so a stop that was a false positive would hide a listed key: stops are held exactly.
#[derive(Clone, Debug)]
pub struct Matcher {
    mode: Match,
    hashing: Hashing,
    lengths: Lengths,
    /// The tries that the filter's rate allows for.
    most_tries: u32,
    /// Each with its length.
    stops: HashMap<Box<[u8]>, u8>,
}

impl Matcher {
    /// The section of a file that says how it matches. A filter of exact keys has none.
    pub const SECTION: Tag = *b"mtch";

    /// For a filter with this `hashing`, whose rate is the one to keep to divided by `most_tries`.
    pub fn new(mode: Match, hashing: Hashing, most_tries: u32) -> Self {
        Self { mode, hashing, lengths: mode.least_lengths(), most_tries, stops: HashMap::new() }
    }

    /// How it compares keys.
    pub fn mode(&self) -> Match {
        self.mode
    }

    /// Notes that the filter is about to take entries of these `lengths`, or refuses them if its
    /// rate does not allow for them.
    pub fn admit(&mut self, lengths: Lengths) -> Result<()> {
        if self.mode.tries(self.lengths | lengths) > self.most_tries {
            return Err(Error::Full("the filter is static, and takes no new keys".into()));
        }
        self.lengths = self.lengths | lengths;
        Ok(())
    }

    /// Makes entry `at`, and all below it that has no longer listed entry, stop matching. Says whether that is new.
    pub fn stop(&mut self, entries: &Entries, at: usize) -> bool {
        self.stops.insert(entries.get(at).into(), entries.length(at)).is_none()
    }

    /// Stops the name or range in `key`, which may be spelt as in a list or as in a look-up.
    pub fn stop_key(&mut self, key: &[u8]) -> bool {
        let mut entries = Entries::default();
        // Text is tried first if the list has any, and so needs its own stop only then.
        if !self.mode.listed(key, &mut entries)
            && self.mode.asked(key, &mut entries)
            && !self.lengths.has(Lengths::TEXT)
        {
            entries.spans.remove(0);
        }
        (0..entries.len()).filter(|&at| self.stop(&entries, at)).count() > 0
    }

    /// Undoes [`stop`](Self::stop), and says whether `entry` was stopped.
    pub fn resume(&mut self, entry: &[u8]) -> bool {
        !self.stops.is_empty() && self.stops.remove(entry).is_some()
    }

    /// Appends what `key` could match at `lengths`, longest first, and says whether it holds a name or an address.
    #[inline]
    fn ladder(&self, key: &[u8], lengths: Lengths, entries: &mut Entries) -> bool {
        if lengths.has(Lengths::TEXT) {
            entries.push(key, Lengths::TEXT);
        }
        let has_subject = self.mode.asked(key, entries);
        if has_subject {
            self.mode.widen(lengths, entries);
        }
        has_subject
    }

    /// Sets `found[i]` to whether `key(i)` matches, and returns how many of the keys hold a name or an
    /// address.
    pub fn answer<'k, E>(
        &self,
        key: impl Fn(usize) -> &'k [u8],
        found: &mut [bool],
        filter: Probe<E>,
    ) -> Result<usize, E> {
        let (mut entries, mut all, mut subjects) = (Entries::default(), Entries::default(), 0);
        let (mut owners, mut hashes, mut held) = (Vec::new(), Vec::new(), Vec::new());
        for (first, found) in (0..).step_by(CHUNK).zip(found.chunks_mut(CHUNK)) {
            entries.clear();
            owners.clear();
            for at in 0..found.len() {
                subjects += usize::from(self.ladder(key(first + at), self.lengths, &mut entries));
                owners.resize(entries.len(), at);
            }
            hashes.clear();
            hashes.extend(entries.iter().map(|entry| self.hashing.hash(entry)));
            held.resize(entries.len(), false);
            filter(&entries, &hashes, &mut held)?;
            found.fill(false);
            let mut decided = usize::MAX;
            for (at, &owner) in owners.iter().enumerate().filter(|(at, _)| held[*at]) {
                if std::mem::replace(&mut decided, owner) != owner {
                    found[owner] = !self.is_stopped(key(first + owner), entries.length(at), &mut all);
                }
            }
        }
        Ok(subjects)
    }

    /// Whether `key` has a stop of at least `length`.
    fn is_stopped(&self, key: &[u8], length: u8, all: &mut Entries) -> bool {
        if self.stops.is_empty() {
            return false;
        }
        all.clear();
        self.ladder(key, Lengths::ALL, all);
        let mut longer = (0..all.len()).take_while(|&at| all.length(at) >= length).map(|at| all.get(at));
        longer.any(|entry| self.stops.contains_key(entry))
    }

    /// The matcher for the union of the filters `ours` and `theirs`, and how many stops it lacks
    /// because the other side matches them. Those that are `pinned` stay in any case.
    pub fn merged(
        &self,
        other: &Self,
        ours: Probe<Error>,
        theirs: Probe<Error>,
        pinned: &dyn Fn(&[u8]) -> bool,
    ) -> Result<(Self, usize)> {
        if self.mode != other.mode {
            return Err(Error::Mismatch(format!(
                "they match differently ({} and {})",
                self.mode, other.mode
            )));
        }
        let mut merged = Self::new(self.mode, self.hashing, self.most_tries.max(other.most_tries));
        merged.admit(self.lengths | other.lengths)?;
        let mut overruled = 0;
        for (side, across, filter) in [(self, other, theirs), (other, self, ours)] {
            for (entry, &length) in &side.stops {
                let (shown, mut found) = (self.mode.show(entry), [false]);
                across.answer(
                    |_| if length == Lengths::TEXT { entry } else { shown.as_bytes() },
                    &mut found,
                    filter,
                )?;
                found[0] &= !pinned(entry);
                overruled += usize::from(found[0]);
                merged.stops.extend((!found[0]).then(|| (entry.clone(), length)));
            }
        }
        Ok((merged, overruled))
    }

    /// Restates the `facts` of its filter for whole keys, and adds its own.
    pub fn restate(&self, facts: &mut Facts) {
        if self.mode == Match::Exact {
            return;
        }
        for (name, fact) in facts.iter_mut() {
            match (*name, fact) {
                ("fpr", Fact::Number(rate)) => {
                    *rate = (*rate * f64::from(self.mode.tries(self.lengths))).min(1.0)
                }
                ("max_fpr", Fact::Number(rate)) => *rate = (*rate * f64::from(self.most_tries)).min(1.0),
                _ => {}
            }
        }
        facts.push(("match", Fact::Text(self.mode.name().into())));
        facts.push(("tries", Fact::Count(self.mode.tries(self.lengths).into())));
        facts.push(("stops", Fact::Count(self.stops.len() as u64)));
    }

    /// Adds its sections to its filter's `file`.
    pub fn write(&self, file: &mut Writer) {
        if self.mode != Match::Exact {
            let mut head = Encoder::default();
            head.bytes(self.mode.name().as_bytes()).number(self.most_tries);
            self.lengths.0.iter().for_each(|&word| _ = head.word(word));
            head.size(self.stops.len());
            self.stops.iter().sorted().for_each(|(entry, &length)| _ = head.number(length).bytes(entry));
            file.section(Self::SECTION, head.finish());
        }
    }

    /// Takes its sections out of `file`, which can then be read as a plain filter.
    pub fn take(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        if !file.has(Self::SECTION) {
            return Ok(Self::new(Match::Exact, hashing, 1));
        }
        let (mode, most_tries, lengths, stops) = file.decode(Self::SECTION, |from| {
            let name = from.text()?;
            let mode = Match::named(name)
                .ok_or_else(|| Error::Newer(format!("it matches by `{}`", name.escape_debug())))?;
            let (tries, lengths) = (from.number()?, [from.word()?, from.word()?, from.word()?, from.word()?]);
            let stops = (0..from.count()?)
                .map(|_| from.number().and_then(|length| Ok((from.bytes()?.into(), length))));
            Ok((mode, tries, Lengths(lengths), stops.collect::<Result<_>>()?))
        })?;
        check(
            mode != Match::Exact && mode.tries(lengths) <= most_tries,
            "its way of matching is out of range",
        )?;
        Ok(Self { mode, hashing, lengths, most_tries, stops })
    }
}

impl Reader {
    /// Fails if the file still has a matcher, without which its filter would miss what it should match.
    pub(crate) fn check_exact(&self) -> Result<()> {
        if self.has(Matcher::SECTION) {
            return Err(Error::Mismatch(
                "it is a filter of names or ranges, so it opens as a `BlockList`".into(),
            ));
        }
        Ok(())
    }
}
