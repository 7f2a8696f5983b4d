//! Lists of domain names and address ranges, in which one key stands for many.
//!
//! A filter holds an *entry* for each listed name or range. A look-up tries the key's parents or
//! prefixes, but only at the *lengths* that the list has. Each try can be a false positive, so the
//! filter is built for the rate asked for, divided by the most tries.

mod cidr;
mod domain;
mod entries;
mod list;
mod matcher;
#[cfg(test)]
mod tests;

use std::fmt;

pub use self::entries::{Entries, Lengths, Reach};
pub use self::list::BlockList;
pub use self::matcher::{Matcher, Probe};

/// How a key is compared with those of a list.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Match {
    /// As it is.
    #[default]
    Exact,
    /// A name matches itself and its subdomains, in any letter case. The key that is looked up may
    /// also be a URL, a mail address, or a name with a port.
    Domain,
    /// A range, as `192.0.2.0/24`, `192.0.2.0/255.255.255.0` or `192.0.2.0-192.0.2.99`, matches the
    /// addresses in it. The key that is looked up may have a port.
    Cidr,
}

impl Match {
    /// Every mode.
    pub const ALL: [Self; 3] = [Self::Exact, Self::Domain, Self::Cidr];

    /// Its name, in files and on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Exact => "exact",
            Self::Domain => "domain",
            Self::Cidr => "cidr",
        }
    }

    /// The mode with this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|mode| mode.name() == name)
    }

    /// What a key of the list must be, with its article.
    pub fn subject(self) -> &'static str {
        match self {
            Self::Exact => "a key",
            Self::Domain => "a domain name",
            Self::Cidr => "an address or a range",
        }
    }

    /// Whether so many keys lie under an entry of this `length` that it must not be a false positive:
    /// a top-level domain, or a prefix of up to 12 bits, or 20 in IPv6.
    fn is_broad(self, length: u8) -> bool {
        match self {
            Self::Exact => false,
            Self::Domain => length == 1,
            Self::Cidr => {
                length <= cidr::V4.start + 12 || (cidr::V6.start..=cidr::V6.start + 20).contains(&length)
            }
        }
    }

    /// Whether entry `at` is a range of more than one address.
    pub fn is_range(self, entries: &Entries, at: usize) -> bool {
        self == Self::Cidr && ![cidr::V4.end, cidr::V6.end].contains(&(entries.length(at) + 1))
    }

    /// The most entries that a look-up tries, whatever is listed.
    pub fn most_tries(self) -> u32 {
        self.tries(Lengths::ALL)
    }

    /// The most entries that a look-up tries in a list with these `lengths`.
    pub fn tries(self, lengths: Lengths) -> u32 {
        let rungs = match self {
            Self::Exact => 1,
            Self::Domain => lengths.count(domain::LENGTHS),
            Self::Cidr => lengths.count(cidr::V4).max(lengths.count(cidr::V6)),
        };
        rungs.max(1)
    }

    /// Appends the entries that stand for `key` in a list, and says whether it is a name or a range
    /// as this mode needs. If not, or if it is a comment, it has none.
    pub fn listed(self, key: &[u8], entries: &mut Entries) -> bool {
        match self {
            Self::Exact => self.asked(key, entries),
            _ if is_comment(key) => true,
            Self::Domain => domain::push(domain::unadorned(key), entries),
            Self::Cidr => cidr::push_listed(key, entries),
        }
    }

    /// The same for a key that must not match, which may also be spelt as in a look-up.
    pub fn allowed(self, key: &[u8], entries: &mut Entries) -> bool {
        self.listed(key, entries) || self.asked(key, entries)
    }

    /// Appends the entry of `key` as it is looked up, and says whether it holds a name or an address.
    /// If not, it appends nothing.
    fn asked(self, key: &[u8], entries: &mut Entries) -> bool {
        match self {
            Self::Exact => {
                entries.push(key, 0);
                true
            }
            Self::Domain => domain::push(key, entries) || domain::push(domain::host(key), entries),
            Self::Cidr => cidr::push_asked(key, entries),
        }
    }

    /// Replaces the last entry by those that would cover it at `lengths`, longest first. It may be one of them.
    fn widen(self, lengths: Lengths, entries: &mut Entries) {
        match self {
            Self::Exact => {}
            Self::Domain => domain::widen(lengths, entries),
            Self::Cidr => cidr::widen(lengths, entries),
        }
    }

    /// Appends the entries at `lengths` that are shorter than entry `at` of `listed` and cover it.
    pub fn parents(self, listed: &Entries, at: usize, lengths: Lengths, parents: &mut Entries) {
        if self != Self::Exact {
            parents.push(listed.get(at), listed.length(at));
            self.widen(lengths.without(listed.length(at)), parents);
        }
    }

    /// An entry as a list would spell it.
    pub fn show(self, entry: &[u8]) -> String {
        let range = cidr::decode(entry).filter(|_| self == Self::Cidr);
        range.map_or_else(|| String::from_utf8_lossy(entry).into(), |range| range.to_string())
    }

    /// The first range among `keys`, if most of them are ranges or addresses. Such a list needs [`Self::Cidr`].
    pub fn first_range<'a>(keys: impl Iterator<Item = &'a [u8]> + Clone) -> Option<&'a [u8]> {
        let range = keys.clone().find(|key| cidr::is_range(key))?;
        let (keys, mut entries) =
            (keys.filter(|key| !key.is_empty() && !is_comment(key)), Entries::default());
        (2 * keys.clone().filter(|key| cidr::push_asked(key, &mut entries)).count() >= keys.count())
            .then_some(range)
    }
}

/// Published lists of names and ranges open their comments in one of these ways.
fn is_comment(key: &[u8]) -> bool {
    key.trim_ascii_start().first().is_some_and(|first| b"#;!".contains(first))
}

impl fmt::Display for Match {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())
    }
}
