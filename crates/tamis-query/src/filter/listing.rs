//! The keys of a list as the entries of a filter, and what was noticed about them.

use tamis::filter::Side;
use tamis::matching::{Entries, Match, Reach};

use crate::{Error, Result};

/// What the keys of a list came to.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    /// The entries that stand for them. A range may need several.
    pub entries: u64,
    /// The keys that are not names or ranges as their mode needs, and are left out.
    pub misfits: u64,
    /// The first of those, after the number of its batch and the name of its file.
    pub first_misfit: Option<(u64, String, String)>,
    pub(super) reach: Reach,
}

impl Listed {
    pub(super) fn merge(mut self, other: Self) -> Self {
        self.first_misfit = self.first_misfit.into_iter().chain(other.first_misfit).min();
        self.reach.join(&other.reach);
        Self { entries: self.entries + other.entries, misfits: self.misfits + other.misfits, ..self }
    }

    /// Fails if most of the `keys` are misfits, or any is and the reading is `strict`.
    pub(super) fn check(&self, mode: Match, keys: u64, strict: bool, fields: &str) -> Result<()> {
        let Some((_, name, key)) = &self.first_misfit else { return Ok(()) };
        let fault = format!("{name}: `{key}` is not {}, as --match {mode} needs", mode.subject());
        if 2 * self.misfits > keys {
            return Err(Error::Usage(format!("{fault}, and most of its keys are not\n{fields}")));
        }
        if strict { Err(Error::Usage(fault)) } else { Ok(()) }
    }
}

/// The entries of one batch of keys.
#[derive(Default)]
pub(super) struct Listing {
    pub entries: Entries,
    /// For each entry, the position of its key.
    pub owners: Vec<usize>,
    /// For all its batches.
    pub listed: Listed,
}

impl Listing {
    /// Takes the `keys` of the batch with this `sequence`, from the file `name`.
    pub fn fill(&mut self, mode: Match, side: Side, keys: &[&[u8]], sequence: u64, name: &str) {
        let read = if side == Side::Yes { Match::listed } else { Match::allowed };
        self.entries.clear();
        self.owners.clear();
        for (at, key) in keys.iter().enumerate() {
            if !read(mode, key, &mut self.entries) {
                self.listed.misfits += 1;
                let shown = || String::from_utf8_lossy(key).chars().take(80).collect();
                self.listed.first_misfit.get_or_insert_with(|| (sequence, name.into(), shown()));
            }
            self.owners.resize(self.entries.len(), at);
        }
        if side == Side::Yes {
            self.listed.reach.add(mode, &self.entries);
        }
    }
}
