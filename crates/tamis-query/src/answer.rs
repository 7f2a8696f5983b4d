//! What a question gives back.

use tamis::AnySummary;
use tamis_input::Tally;

use crate::Periods;
use crate::share::SharesRead;

/// The rows that answer a question, and how far they can be trusted.
pub struct Answer<R> {
    /// The records read, skipped and left out. Those that saved summaries have counted are included.
    pub tally: Tally,
    /// The tally counts every record. A saved distinct count or summary of sums does not know its own.
    pub records_known: bool,
    /// The rows are sums of a value, not counts of records.
    pub sums: bool,
    /// Records that lack the key, the value, the time or the group.
    pub missing: u64,
    /// Every figure is exact and no row is missing.
    pub exact: bool,
    /// It is certain that no other key belongs among the rows.
    pub complete: bool,
    /// A budget under which the answer would be exact, if it is not and a budget is all it takes.
    pub enough_memory: Option<usize>,
    /// The periods, if the question has any and a record fell in one.
    pub periods: Option<Periods>,
    /// The groups in order, or a single one without a name.
    pub groups: Vec<Group<R>>,
    /// The summary that [`Settings::save`](crate::Settings::save) asked for.
    pub summary: Option<Box<dyn AnySummary>>,
    /// What it rests on, if that is shares.
    pub shares: Option<SharesRead>,
}

impl<R> Answer<R> {
    /// The answer about no records.
    pub(crate) fn empty() -> Self {
        let (tally, missing, sums, enough_memory, periods, groups, summary, shares) = Default::default();
        let [records_known, exact, complete] = [true; 3];
        Self {
            tally,
            records_known,
            sums,
            missing,
            exact,
            complete,
            enough_memory,
            periods,
            groups,
            summary,
            shares,
        }
    }

    /// Adds the records of another input.
    pub(crate) fn count_in(&mut self, tally: Tally, missing: u64, records_known: bool) {
        self.tally.absorb(tally);
        self.missing += missing;
        self.records_known &= records_known;
    }
}

/// The answer for one group or period.
#[derive(Clone, Debug)]
pub struct Group<R> {
    /// The period, which [`Periods::label`] names.
    pub period: Option<i64>,
    /// The value of the field that records are grouped by.
    pub name: Option<Vec<u8>>,
    /// How many records were counted.
    pub records: u64,
    /// The rows, largest first.
    pub rows: Vec<R>,
}
