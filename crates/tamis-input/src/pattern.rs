//! Regular expressions over records that may not be UTF-8.

use regex::bytes::{Regex, RegexBuilder};

use crate::options::find_name;
use crate::{Error, Result};

/// An expression that matches characters in UTF-8 text, and bytes in any other.
///
/// A clone has its own scratch space, so each thread takes one.
#[derive(Clone)]
pub(crate) struct Pattern {
    characters: Regex,
    /// `None` if the expression uses classes that only make sense for characters.
    bytes: Option<Regex>,
}

impl Pattern {
    pub fn new(text: &str, flag: &str) -> Result<Self> {
        let characters = Regex::new(text).map_err(|cause| Error::Usage(format!("{flag}: {cause}")))?;
        Ok(Self { characters, bytes: RegexBuilder::new(text).unicode(false).build().ok() })
    }

    /// Both forms, each at the index that [`Self::form`] gives for it.
    pub fn forms(&self) -> [&Regex; 2] {
        [&self.characters, self.bytes.as_ref().unwrap_or(&self.characters)]
    }

    /// Which form reads `text`.
    pub fn form(text: &[u8]) -> usize {
        usize::from(!text.is_ascii() && str::from_utf8(text).is_err())
    }

    pub fn is_match(&self, text: &[u8]) -> bool {
        self.forms()[Self::form(text)].is_match(text)
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.characters.capture_names().flatten()
    }

    /// The number of the group called `name`.
    pub fn group(&self, name: &str) -> Option<usize> {
        let names: Vec<_> = self.names().collect();
        let name = names[find_name(&names, name)?];
        self.characters.capture_names().position(|known| known == Some(name))
    }
}
