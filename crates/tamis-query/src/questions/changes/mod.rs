//! The keys whose count or sum changed most, between two inputs or between neighbouring periods.

mod pair;
mod study;

use tamis::sketch::WeightedTop;
use tamis::{Amount, Summary};
use tamis_input::Column;

use crate::engine::{Layout, key_column};
use crate::{Answer, Data, Error, Grouping, Result, Settings};

/// A key, its figures on both sides, and bounds on its change that always hold.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ChangeRow {
    /// The key's bytes.
    pub key: Vec<u8>,
    /// Its count or sum before.
    pub before: Amount,
    /// Its count or sum after.
    pub after: Amount,
    /// `after` less `before`. Where it is not exact, the true change is at least as large.
    pub change: Amount,
    /// The least that the change can be.
    pub lower: Amount,
    /// The most that the change can be.
    pub upper: Amount,
}

/// Finds the keys that rose or fell most. Summaries saved by a [`TopQuery`](crate::TopQuery) stand in for data.
#[derive(Clone, Debug)]
pub struct ChangesQuery {
    /// The key's fields. `None` is the whole record.
    pub key: Option<String>,
    /// The field to add up. `None` counts records.
    pub value: Option<String>,
    /// How many keys to list.
    pub rows: usize,
    /// One answer for each group. With periods, each is compared with the one before it.
    pub grouping: Grouping,
}

impl ChangesQuery {
    /// Gives the rows of each group, largest change first and then by key. `inputs` are the data
    /// before and after or, with periods, all of it as one.
    pub fn run(&self, inputs: &[Data], settings: &Settings) -> Result<Answer<ChangeRow>> {
        if inputs.len() != if self.grouping.every.is_some() { 1 } else { 2 } {
            return Err(Error::Usage("changes are between two inputs, or between the periods of one".into()));
        }
        if self.grouping.window.is_some() {
            return Err(Error::Usage("changes compares single periods, so it takes no --window".into()));
        }
        let hashing = Data::shared_hashing(inputs, settings);
        let columns: Vec<_> = [key_column(self.key.as_ref())]
            .into_iter()
            .chain(self.value.clone().map(Column::Amount))
            .collect();
        let layout = Layout::new(columns, &self.grouping, &inputs[0], hashing);
        let settings = Settings { memory: settings.memory / inputs.len(), ..settings.clone() };
        let are_sums = |data: &Data| data.input().is_none() && data.saved_kind() == Some(WeightedTop::KIND);
        if self.value.is_some() || inputs.iter().all(are_sums) {
            Ok(Answer { sums: true, ..study::run::<Amount>(self.rows, &layout, inputs, &settings)? })
        } else {
            study::run::<u64>(self.rows, &layout, inputs, &settings)
        }
    }
}
