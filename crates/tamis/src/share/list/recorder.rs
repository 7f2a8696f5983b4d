//! Gathers the keys of a part, and turns them into lists.

use std::collections::{BTreeMap, BTreeSet};

use super::super::code::Code;
use super::super::spelling::Class;
use super::super::{Recorder, Terms};
use super::plan::{MOST_SLACK, Widths, is_whole, slack};
use super::rice::List;
use super::{ListShare, sorted_list};
use crate::table::Table;
use crate::{Error, Key, Result};

/// Makes a [`ListShare`]. Until then it holds up to 16 bytes for each different number or IPv4 address,
/// and any other key whole, with up to 32 bytes beside it.
#[derive(Debug)]
pub struct ListRecorder {
    terms: Terms,
    salt: u64,
    slack: Option<u32>,
    classes: BTreeMap<Class, Keys>,
    /// The keys that are too long to code.
    long: BTreeSet<Vec<u8>>,
    scratch: Vec<u64>,
}

/// Scrambled keys of one class.
#[derive(Debug)]
struct Keys {
    words: Vec<u64>,
    /// The first words of longer keys, which are hashes of them. Keys of one word are rid of repeats by sorting.
    seen: Table<()>,
}

impl Default for Keys {
    fn default() -> Self {
        Self { words: Vec::new(), seen: Table::with_limit(usize::MAX) }
    }
}

impl Keys {
    #[inline]
    fn add(&mut self, key: &[u64]) {
        if let [word] = *key {
            if self.words.len() == self.words.capacity() {
                self.tidy();
                self.words.reserve_exact(self.words.len().max(32));
            }
            return self.words.push(word);
        }
        let before = self.seen.len();
        self.seen.entry(key[0]);
        if self.seen.len() > before {
            self.words.extend_from_slice(key);
        }
    }

    /// This sort is quick on the part that is in order already.
    fn tidy(&mut self) {
        if self.seen.is_empty() {
            self.words.sort();
            self.words.dedup();
        }
    }

    fn into_list(mut self, class: Class, terms: &Terms, slack: u32) -> List {
        self.tidy();
        let widths = Widths::new(class, self.words.len() / class.words(), terms.min, slack);
        let code =
            (!is_whole(class, terms.min)).then(|| Code::new(terms.index(), class.words(), widths.share));
        let mut entries = Vec::new();
        for key in self.words.chunks_exact(class.words()) {
            entries.push(key[0] >> (64 - widths.prefix));
            match &code {
                Some(code) => entries.extend(code.share(key)),
                // The other words, then the rest of the first.
                None => entries
                    .extend(key[1..].iter().chain([&(key[0] << widths.prefix >> (64 - widths.share % 64))])),
            }
        }
        sorted_list(widths, entries)
    }
}

impl ListRecorder {
    /// Gives each prefix so many bits, up to 14, beyond those that number the keys. For numbers it is usually 5.
    /// Each bit less saves a bit for each key, and doubles the collisions.
    pub fn with_slack(self, bits: u32) -> Self {
        Self { slack: Some(bits.min(MOST_SLACK)), ..self }
    }
}

impl Recorder for ListRecorder {
    type Share = ListShare;

    fn new(terms: Terms) -> Result<Self> {
        terms.check()?;
        if terms.capacity.is_some() {
            return Err(Error::Invalid("a share list grows with its keys, and takes no capacity".into()));
        }
        let (classes, long) = Default::default();
        Ok(Self { salt: terms.salt(), terms, slack: None, classes, long, scratch: Vec::new() })
    }

    #[inline]
    fn add(&mut self, key: impl Key) -> Result<()> {
        key.with_bytes(|key| match Class::spell(key, &mut self.scratch) {
            Some(class) => {
                class.scramble(self.salt, &mut self.scratch);
                self.classes.entry(class).or_default().add(&self.scratch);
            }
            None if self.long.contains(key) => {}
            None => _ = self.long.insert(key.into()),
        });
        Ok(())
    }

    fn absorb(&mut self, mut other: Self) -> Result<()> {
        self.terms.check_same(&other.terms)?;
        for (class, theirs) in other.classes {
            let ours = self.classes.entry(class).or_default();
            theirs.words.chunks_exact(class.words()).for_each(|key| ours.add(key));
        }
        self.long.append(&mut other.long);
        Ok(())
    }

    fn expect_parts(&mut self, parts: u32) {
        self.terms.parts = self.terms.parts.max(parts);
    }

    fn finish(self) -> Result<ListShare> {
        let Self { terms, classes, long, .. } = self;
        terms.check()?;
        let slack = |class| self.slack.unwrap_or_else(|| slack(class, &terms));
        let lists =
            classes.into_iter().map(|(class, keys)| (class, keys.into_list(class, &terms, slack(class))));
        let lists = lists.map(|(class, list)| ((class, list.widths), list)).collect();
        Ok(ListShare { terms, lists, long })
    }
}

/// The list of scrambled `keys`, which may repeat.
pub(super) fn list_of(class: Class, terms: &Terms, keys: impl Iterator<Item = Vec<u64>>) -> List {
    let mut all = Keys::default();
    keys.for_each(|key| all.add(&key));
    all.into_list(class, terms, slack(class, terms))
}
