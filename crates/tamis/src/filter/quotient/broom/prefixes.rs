//! The fingerprints that are longer than the table's, which are few.

use super::super::growable::prefix::Prefix;
use crate::bits::locate;

/// How many quotients share a list. An empty list then costs under 0.01 bit a key.
const GROUP: u64 = 1 << 15;

/// A sorted set of prefixes. Each lies within a *cell*: a fingerprint as short as the table's.
#[derive(Clone, Debug)]
pub struct Prefixes(Vec<Vec<Prefix>>);

impl Prefixes {
    pub fn new(quotients: u64) -> Self {
        Self(vec![Vec::new(); quotients.div_ceil(GROUP) as usize])
    }

    pub fn bits(&self) -> u64 {
        self.0.iter().map(|list| 64 * list.len() as u64).sum()
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.0) + self.0.iter().map(|list| size_of::<Prefix>() * list.capacity()).sum::<usize>()
    }

    pub fn clear(&mut self) {
        self.0.fill(Vec::new());
    }

    /// The top bit of a cell is always 0.
    fn group(&self, cell: Prefix) -> usize {
        locate(cell.first() << 1, self.0.len())
    }

    pub fn within(&self, cell: Prefix) -> &[Prefix] {
        let list = &self.0[self.group(cell)];
        let onward = &list[list.partition_point(|prefix| prefix.0 < cell.first())..];
        &onward[..onward.iter().take_while(|prefix| prefix.0 <= cell.last()).count()]
    }

    /// The longest prefix of `code`.
    pub fn of(&self, cell: Prefix, code: u64) -> Option<Prefix> {
        let starts = |prefix: &Prefix| (prefix.first()..=prefix.last()).contains(&code);
        self.within(cell).iter().copied().filter(starts).max_by_key(|prefix| prefix.len())
    }

    pub fn add(&mut self, cell: Prefix, prefix: Prefix) {
        let group = self.group(cell);
        let list = &mut self.0[group];
        if let Err(at) = list.binary_search_by_key(&prefix.0, |other| other.0) {
            list.reserve_exact(1);
            list.insert(at, prefix);
        }
    }

    pub fn remove(&mut self, cell: Prefix, prefix: Prefix) {
        let group = self.group(cell);
        self.0[group].retain(|&other| other != prefix);
        self.0[group].shrink_to_fit();
    }
}
