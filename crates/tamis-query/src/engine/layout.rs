//! Which columns a question reads, and what they mean for each record.

use tamis::key::mix;
use tamis::{GroupKey, Groups, Hashing};
use tamis_input::{Batch, Column, MISSING_AMOUNT, MISSING_TIME, Request};

use crate::period::Clock;
use crate::{Data, Error, Every, Grouping, Result};

/// The columns of a question. Its subject is column 0, and a weight, if it has one, column 1.
#[derive(Clone)]
pub(crate) struct Layout {
    pub request: Request,
    pub hashing: Hashing,
    pub clock: Option<Clock>,
    time: Option<usize>,
    by: Option<usize>,
    /// Each period has an answer of its own.
    pub by_period: bool,
    /// Only the last so many periods count.
    pub window: Option<u32>,
    /// Only the periods from this one on count.
    pub since: Option<i64>,
}

impl Layout {
    /// Groups by `grouping`'s field and by its periods.
    pub fn new(columns: Vec<Column>, grouping: &Grouping, data: &Data, hashing: Hashing) -> Self {
        let clock = grouping.every.and_then(|every| data.clock(Some(every)));
        let (by_period, window) = (clock.is_some() && grouping.window.is_none(), grouping.window);
        Self { by_period, window, ..Self::with_clock(columns, clock, grouping, hashing) }
    }

    /// Groups by `grouping`'s field alone, and gives each record its period by `clock`.
    pub fn with_clock(
        mut columns: Vec<Column>,
        clock: Option<Clock>,
        grouping: &Grouping,
        hashing: Hashing,
    ) -> Self {
        let mut add = |column| {
            columns.push(column);
            columns.len() - 1
        };
        let timed = clock.as_ref().is_some_and(|clock| clock.every != Every::File);
        let time = timed.then(|| add(Column::Time(grouping.time.clone())));
        let by = grouping.by.clone().map(|field| add(Column::Text(field)));
        Self {
            request: Request { columns, ..Request::default() },
            hashing,
            clock,
            time,
            by,
            by_period: false,
            window: None,
            since: None,
        }
    }

    /// The same for the records of `first` and all later periods, in place of a window.
    pub fn starting_at(&self, first: i64) -> Self {
        Self { window: None, since: Some(first), ..self.clone() }
    }

    pub fn is_grouped(&self) -> bool {
        self.by.is_some() || self.by_period
    }

    /// Replaces `periods` with each record's period, if records have one.
    pub fn periods(&self, batch: &Batch, periods: &mut Vec<i64>) {
        match (&self.clock, self.time) {
            (Some(clock), Some(time)) => clock.periods_of(batch.times(time), periods),
            (Some(_), None) => {
                periods.clear();
                periods.resize(batch.len(), batch.source() as i64);
            }
            (None, _) => {}
        }
    }

    /// Replaces `lacking` with whether each record lacks any column but the subject, or empties it if none does.
    pub fn find_lacking(&self, batch: &Batch, lacking: &mut Vec<bool>) {
        fn mark(lacking: &mut Vec<bool>, missing: impl ExactSizeIterator<Item = bool> + Clone) {
            if missing.clone().fold(false, |any, missing| any | missing) {
                lacking.resize(missing.len(), false);
                lacking.iter_mut().zip(missing).for_each(|(lacks, missing)| *lacks |= missing);
            }
        }
        lacking.clear();
        for (at, column) in self.request.columns.iter().enumerate().skip(1) {
            match column {
                Column::Record | Column::Text(_) => {
                    mark(lacking, batch.texts(at).iter().map(<[u8]>::is_empty))
                }
                Column::Float(_) => mark(lacking, batch.floats(at).iter().map(|value| value.is_nan())),
                Column::Amount(_) => {
                    mark(lacking, batch.amounts(at).iter().map(|&amount| amount == MISSING_AMOUNT))
                }
                Column::Time(_) => mark(lacking, batch.times(at).iter().map(|&time| time == MISSING_TIME)),
                Column::Test(_) => {}
            }
        }
    }

    /// The period and the name of a record's group.
    #[inline]
    pub fn group<'a>(
        &self,
        batch: &'a Batch,
        periods: &[i64],
        row: usize,
    ) -> (Option<i64>, Option<&'a [u8]>) {
        (self.by_period.then(|| periods[row]), self.by.map(|by| batch.texts(by).get(row)))
    }

    #[inline]
    pub fn group_hash(&self, (period, name): (Option<i64>, Option<&[u8]>)) -> u64 {
        period.map_or(0, |period| mix(!(period as u64))) ^ name.map_or(0, |name| self.hashing.hash(name))
    }

    /// The field that records are grouped by, spelt as a saved summary records it.
    pub fn field(&self) -> Option<String> {
        let Column::Text(field) = &self.request.columns[self.by?] else { return None };
        Some(field.trim().to_lowercase())
    }

    /// The group that a saved summary counts towards, given its own group among `groups`.
    pub fn regroup(&self, group: &GroupKey, groups: Option<&Groups>) -> Result<GroupKey> {
        let (period, field) = (groups.and_then(Groups::period), groups.and_then(Groups::field));
        if self.by.is_some() && field != self.field().as_deref() {
            let how = field.map_or("without --by".into(), |field| format!("with --by {field}"));
            return Err(Error::Usage(format!("it was saved {how}")));
        }
        let coarser = field.is_some() && self.by.is_none() || period.is_some() && !self.by_period;
        if coarser && groups.is_some_and(Groups::is_partial) {
            let flags = [
                field.map(|field| format!(" --by {field}")),
                period.map(|period| format!(" --every {period}")),
            ];
            let flags: String = flags.into_iter().flatten().collect();
            return Err(Error::Usage(format!(
                "some of its records were in no group, so it answers only with{flags}"
            )));
        }
        if let Some(ours) = self
            .clock
            .as_ref()
            .filter(|_| self.by_period)
            .map(Clock::name)
            .filter(|ours| period != Some(ours))
        {
            let theirs =
                period.map_or("without --every".into(), |period| format!("with periods of {period}"));
            return Err(Error::Usage(format!("it was saved {theirs}, and periods of {ours} are asked for")));
        }
        Ok(GroupKey {
            period: group.period.filter(|_| self.by_period),
            name: group.name.clone().filter(|_| self.by.is_some()),
        })
    }
}

/// The column that `key` names, or the whole record.
pub(crate) fn key_column(key: Option<&String>) -> Column {
    key.cloned().map_or(Column::Record, Column::Text)
}
