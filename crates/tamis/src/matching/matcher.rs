//! What a list keeps beside its filter, and the look-up that uses both.

use std::collections::HashMap;

use itertools::Itertools;

use super::{Entries, Lengths, Match, Reach};
use crate::error::check;
use crate::filter::{DynamicYesNoFilter, Side};
use crate::format::{Encoder, Reader, Tag, Writer};
use crate::{Error, Fact, Facts, Hashing, Result};

/// How many keys are looked up at a time. Their entries stay in the cache.
const CHUNK: usize = 1024;

/// The filter that holds a list's entries.
#[derive(Clone, Copy)]
pub struct Probe<'a> {
    /// Is given entries with their hashes, and says which of them the filter may hold.
    #[expect(clippy::type_complexity, reason = "that of `Adaptive::contains_hashed`")]
    pub contains: &'a dyn Fn(&Entries, &[u64], &mut [bool]) -> Result<()>,
    /// The filter, if it is of the kind that knows its two lists exactly.
    pub lists: Option<&'a DynamicYesNoFilter>,
}

#[derive(Clone, Copy, Debug)]
struct Stop {
    length: u8,
    /// Every listed entry below it is held exactly, so nothing there is a false positive.
    sealed: bool,
}

/// Turns a filter of [entries](Match::listed) into a list of names or ranges. [`BlockList`](super::BlockList)
/// joins the two.
///
/// A *stop* is a name or range that must not match although a shorter one is listed. The longest
/// decides, so a stop that was a false positive would hide a listed key: stops are held exactly.
#[derive(Clone, Debug)]
pub struct Matcher {
    mode: Match,
    hashing: Hashing,
    reach: Reach,
    fixed: bool,
    stops: HashMap<Box<[u8]>, Stop>,
}

impl Matcher {
    /// The section of a file that says how it matches. A filter of exact keys has none.
    pub const SECTION: Tag = *b"mtch";

    /// For a filter with this `hashing`, whose entries have this `reach`. Its rate must be the one to
    /// keep to, divided by the [tries](Match::tries) that they need if it is `fixed`, and else by the most.
    pub fn new(mode: Match, hashing: Hashing, reach: Reach, fixed: bool) -> Self {
        Self { mode, hashing, reach, fixed, stops: HashMap::new() }
    }

    /// For a filter of keys as they are.
    pub fn exact(hashing: Hashing) -> Self {
        Self::new(Match::Exact, hashing, Reach::default(), false)
    }

    /// How it compares keys.
    pub fn mode(&self) -> Match {
        self.mode
    }

    /// Notes that the filter is about to take `entries`, or refuses them if its rate does not allow for them.
    pub fn admit(&mut self, entries: &Entries) -> Result<()> {
        if self.fixed {
            if (0..entries.len()).any(|at| !self.reach.lengths.has(entries.length(at))) {
                return Err(Error::Full("the filter is static, and takes no new keys".into()));
            }
            // They may lie under a sealed stop.
            self.reach.sure.extend(entries.iter().map(Box::from));
        }
        self.reach.add(self.mode, entries);
        Ok(())
    }

    /// Makes entry `at`, and all below it that has no longer listed entry, stop matching. Says whether that is new.
    pub fn stop(&mut self, entries: &Entries, at: usize) -> bool {
        let before = self.stops.len();
        self.stops
            .entry(entries.get(at).into())
            .or_insert(Stop { length: entries.length(at), sealed: false });
        self.stops.len() > before
    }

    /// Stops the name or range in `key`, which may be spelt as in a list or as in a look-up.
    pub fn stop_key(&mut self, key: &[u8]) -> bool {
        let mut entries = Entries::default();
        self.mode.allowed(key, &mut entries);
        (0..entries.len()).filter(|&at| self.stop(&entries, at)).count() > 0
    }

    /// Rules out false positives below its stops, given all the `listed` entries of a fixed filter.
    pub fn seal(&mut self, listed: &Entries) {
        let lengths = self.stops.values().fold(Lengths::default(), |lengths, stop| lengths.with(stop.length));
        let mut parents = Entries::default();
        for at in 0..listed.len() {
            parents.clear();
            self.mode.parents(listed, at, lengths, &mut parents);
            if parents.iter().any(|parent| self.stops.contains_key(parent)) {
                self.reach.sure.insert(listed.get(at).into());
            }
        }
        self.stops.values_mut().for_each(|stop| stop.sealed = true);
    }

    /// Undoes [`stop`](Self::stop), and says whether `entry` was stopped.
    pub fn resume(&mut self, entry: &[u8]) -> bool {
        !self.stops.is_empty() && self.stops.remove(entry).is_some()
    }

    /// Appends what `key` could match at `lengths`, longest first, and says whether it holds a name or an address.
    #[inline]
    fn ladder(&self, key: &[u8], lengths: Lengths, entries: &mut Entries) -> bool {
        let has_subject = self.mode.asked(key, entries);
        if has_subject {
            self.mode.widen(lengths, entries);
        }
        has_subject
    }

    /// Sets `found[i]` to whether `key(i)` matches, and returns how many of the keys hold a name or an address.
    pub fn answer<'k>(
        &self,
        key: impl Fn(usize) -> &'k [u8],
        found: &mut [bool],
        filter: Probe,
    ) -> Result<usize> {
        let (mut entries, mut scratch, mut subjects) = (Entries::default(), Entries::default(), 0);
        let (mut owners, mut hashes, mut held) = (Vec::new(), Vec::new(), Vec::new());
        for (first, found) in (0..).step_by(CHUNK).zip(found.chunks_mut(CHUNK)) {
            entries.clear();
            owners.clear();
            for at in 0..found.len() {
                subjects += usize::from(self.ladder(key(first + at), self.reach.lengths, &mut entries));
                owners.resize(entries.len(), at);
            }
            hashes.clear();
            hashes.extend(entries.iter().map(|entry| self.hashing.hash(entry)));
            held.resize(entries.len(), false);
            (filter.contains)(&entries, &hashes, &mut held)?;
            found.fill(false);
            for (at, &owner) in owners.iter().enumerate().filter(|(at, _)| held[*at]) {
                found[owner] =
                    found[owner] || self.stands(key(first + owner), (&entries, at), filter, &mut scratch);
            }
        }
        Ok(subjects)
    }

    /// Whether an entry that the filter may hold makes `key` match.
    fn stands(
        &self,
        key: &[u8],
        (entries, at): (&Entries, usize),
        filter: Probe,
        ladder: &mut Entries,
    ) -> bool {
        let (entry, length) = (entries.get(at), entries.length(at));
        let mut needs_proof = self.mode.is_broad(length);
        if !self.stops.is_empty() {
            ladder.clear();
            self.ladder(key, Lengths::ALL, ladder);
            for stop in ladder.iter().filter_map(|entry| self.stops.get(entry)) {
                if stop.length >= length {
                    return false;
                }
                needs_proof |= stop.sealed || filter.lists.is_some();
            }
        }
        !needs_proof
            || filter
                .lists
                .map_or_else(|| self.reach.sure.contains(entry), |lists| lists.side(entry) == Some(Side::Yes))
    }

    /// The matcher for the union of the filters `ours` and `theirs`, and how many stops it lacks
    /// because the other side matches them. Those of a no list stay in any case.
    pub fn merged(&self, other: &Self, ours: Probe, theirs: Probe) -> Result<(Self, usize)> {
        if self.mode != other.mode {
            return Err(Error::Mismatch(format!(
                "they match differently ({} and {})",
                self.mode, other.mode
            )));
        }
        let (mut merged, mut overruled) =
            (Self::new(self.mode, self.hashing, self.reach.clone(), self.fixed), 0);
        merged.reach.join(&other.reach);
        for (side, own, across, filter) in [(self, ours, other, theirs), (other, theirs, self, ours)] {
            for (entry, &stop) in &side.stops {
                let (shown, mut found) = (self.mode.show(entry), [false]);
                if own.lists.is_none_or(|lists| lists.side(&**entry) != Some(Side::No)) {
                    let key = if self.mode == Match::Cidr { shown.as_bytes() } else { entry };
                    across.answer(|_| key, &mut found, filter)?;
                }
                overruled += usize::from(found[0]);
                merged.stops.extend((!found[0]).then(|| (entry.clone(), stop)));
            }
        }
        Ok((merged, overruled))
    }

    /// Restates the `facts` of its filter for whole keys, and adds its own.
    pub fn restate(&self, facts: &mut Facts) {
        if self.mode == Match::Exact {
            return;
        }
        let tries = self.mode.tries(self.reach.lengths);
        for (name, fact) in facts.iter_mut() {
            let times = if *name == "max_fpr" && !self.fixed { self.mode.most_tries() } else { tries };
            if let ("fpr" | "max_fpr", Fact::Number(rate)) = (*name, fact) {
                *rate = (*rate * f64::from(times)).min(1.0);
            }
        }
        facts.push(("match", Fact::Text(self.mode.name().into())));
        facts.push(("tries", Fact::Count(tries.into())));
        facts.push(("stops", Fact::Count(self.stops.len() as u64)));
    }

    /// Adds its section to its filter's `file`.
    pub fn write(&self, file: &mut Writer) {
        if self.mode != Match::Exact {
            let mut head = Encoder::default();
            head.bytes(self.mode.name().as_bytes()).number(self.fixed);
            self.reach.lengths.0.iter().for_each(|&word| _ = head.word(word));
            head.size(self.reach.sure.len());
            self.reach.sure.iter().for_each(|entry| _ = head.bytes(entry));
            head.size(self.stops.len());
            for (entry, stop) in self.stops.iter().sorted_unstable_by_key(|(entry, _)| *entry) {
                head.bytes(entry).number(stop.length).number(stop.sealed);
            }
            file.section(Self::SECTION, head.finish());
        }
    }

    /// Takes its section out of `file`, which can then be read as a plain filter.
    pub fn take(file: &mut Reader) -> Result<Self> {
        let hashing = file.hashing();
        if !file.has(Self::SECTION) {
            return Ok(Self::exact(hashing));
        }
        file.decode(Self::SECTION, |from| {
            let name = from.text()?;
            let mode = Match::named(name)
                .ok_or_else(|| Error::Newer(format!("it matches by `{}`", name.escape_debug())))?;
            check(mode != Match::Exact, "its way of matching is out of range")?;
            let (fixed, lengths) =
                (from.flag()?, Lengths([from.word()?, from.word()?, from.word()?, from.word()?]));
            let sure = (0..from.count()?).map(|_| from.bytes().map(Box::from)).collect::<Result<_>>()?;
            let stops = (0..from.count()?)
                .map(|_| Ok((from.bytes()?.into(), Stop { length: from.number()?, sealed: from.flag()? })));
            Ok(Self {
                stops: stops.collect::<Result<_>>()?,
                ..Self::new(mode, hashing, Reach { lengths, sure }, fixed)
            })
        })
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
