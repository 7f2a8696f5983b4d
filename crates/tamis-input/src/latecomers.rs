//! The fields that a survey meets and did not know of.

use std::collections::{HashMap, HashSet};

use crate::{Field, Result, Tally};

/// A source's position, and a line in it.
type Place = (usize, u64);

/// The fields met so far, each as the earliest chunk that has it describes it.
pub(crate) struct Latecomers {
    known: HashSet<String>,
    /// The known names as a table's header may spell them too.
    loose: HashSet<String>,
    /// With each field, that chunk and the field's rank in it.
    found: HashMap<String, ((Place, usize), Field)>,
}

fn loosely(name: &str) -> String {
    name.trim().to_lowercase()
}

impl Latecomers {
    pub fn new(known: &[Field]) -> Self {
        let names = known.iter().map(|field| &field.name);
        Self {
            known: names.clone().cloned().collect(),
            loose: names.map(|name| loosely(name)).collect(),
            found: HashMap::new(),
        }
    }

    /// Takes in the `names` of the chunk at `place`, and has `describe` look at those that are news.
    /// Unless they are `exact`, case and outer blanks make no difference.
    pub fn meet(
        &mut self,
        place: Place,
        names: &[String],
        exact: bool,
        describe: impl FnOnce(Vec<String>) -> Result<Vec<Field>>,
    ) -> Result<()> {
        let mut room = Tally::MOST_OTHER_FIELDS - self.found.len();
        let is_known =
            |name: &str| self.known.contains(name) || !exact && self.loose.contains(&loosely(name));
        let is_news = |name: &&String| match self.found.get(*name) {
            Some(((earliest, _), _)) => place < *earliest,
            None => room.checked_sub(1).map(|left| room = left).is_some(),
        };
        let news: Vec<_> = names.iter().filter(|name| !is_known(name)).filter(is_news).cloned().collect();
        if !news.is_empty() {
            for (rank, field) in describe(news)?.into_iter().enumerate() {
                self.found.insert(field.name.clone(), ((place, rank), field));
            }
        }
        Ok(())
    }

    /// The fields in order of appearance.
    pub fn take_fields(&mut self) -> Vec<Field> {
        let mut found: Vec<_> = std::mem::take(&mut self.found).into_values().collect();
        found.sort_by_key(|(rank, _)| *rank);
        found.into_iter().map(|(_, field)| field).collect()
    }
}
