//! What is known about one source before its records are read.

use std::sync::Arc;

use tamis::simd::Level;

use super::table::Dialect;
use super::{Cut, Format, Head, Splitter, Wanted};
use crate::options::Settings;
use crate::plan::Origin;

/// How many field names an error lists.
const LISTED: usize = 60;

#[derive(Clone)]
pub(crate) struct Layout {
    pub format: Format,
    pub eol: u8,
    /// The bytes before the first record: a byte-order mark, titles, the header.
    pub preamble: usize,
    pub header: Option<Vec<u8>>,
    pub names: Vec<String>,
    /// The fields that are not the format's to cut out, by position in `names`.
    pub borrowed: Vec<(usize, Origin)>,
    /// Whether later records may hold names that the first do not.
    pub has_open_fields: bool,
    pub client: Option<&'static str>,
    pub time: Option<&'static str>,
    /// Set for a table.
    pub dialect: Option<Dialect>,
    /// What to tell a user who asks for a field that is not there.
    pub advice: &'static str,
}

impl Layout {
    /// The layout of records that start at once and have the fields `names`.
    pub fn new(format: Format, head: &Head, names: &[&str]) -> Self {
        Self {
            format,
            eol: head.eol,
            preamble: head.start,
            header: None,
            names: names.iter().map(|&name| name.into()).collect(),
            borrowed: Vec::new(),
            has_open_fields: false,
            client: None,
            time: None,
            dialect: None,
            advice: "",
        }
    }

    pub fn splitter(&self, wanted: Wanted) -> Arc<dyn Splitter> {
        (self.format.driver().splitter)(self, wanted)
    }

    /// Where the field at `position` in `names` comes from.
    pub fn origin(&self, position: usize) -> Origin {
        let borrowed = self.borrowed.iter().find(|field| field.0 == position);
        borrowed.map_or(Origin::Own(position), |field| field.1.clone())
    }

    /// The field that a number, counted from 0, selects: a table's column, or else what awk would take.
    pub fn numbered(&self, position: usize) -> Option<Origin> {
        match self.dialect {
            Some(_) => (position < self.names.len()).then_some(Origin::Own(position)),
            None => (!self.has_open_fields).then_some(Origin::Blank(position)),
        }
    }

    /// The whole records in `head`, each with its line end.
    pub fn sample(&self, head: &Head, level: Level) -> Vec<u8> {
        let mut text = head.bytes[self.preamble..].to_vec();
        if head.is_whole {
            text.push(self.eol);
        }
        text.truncate(self.splitter(Wanted::none(level)).cut(&text, &mut Cut::default()).unwrap_or(0));
        text
    }

    /// The format's fields, then the groups of the pattern, which hide fields of the same name.
    pub fn field_names(&self, settings: &Settings) -> Vec<String> {
        let pattern = settings.pattern.iter();
        let own =
            self.names.iter().filter(|name| pattern.clone().all(|pattern| pattern.group(name).is_none()));
        own.cloned().chain(pattern.clone().flat_map(|pattern| pattern.names().map(Into::into))).collect()
    }

    /// A sentence that lists the fields.
    pub fn known_fields(&self, settings: &Settings) -> String {
        let names = self.field_names(settings);
        let mut listed: Vec<_> = names.iter().take(LISTED).map(|name| format!("{name:?}")).collect();
        if names.len() > LISTED {
            listed.push(format!("and {} more", names.len() - LISTED));
        }
        let whose = if self.has_open_fields { "its first records have" } else { "it has" };
        let listed = if listed.is_empty() { "no named fields".into() } else { listed.join(", ") };
        format!("read as {}, {whose} {listed}{}", self.format, self.advice)
    }
}
