//! From the rows of a batch to the events of a monitor.

use tamis::Hashing;
use tamis_input::{Batch, MISSING_TIME};
use tamis_monitor::Event;

use super::{Definition, FunctionName};
use crate::Result;

/// Turns batches that were read with a definition's [`request`](Definition::request) into its events.
pub struct Events {
    hashing: Hashing,
    has_key: bool,
    has_value: bool,
    tests: usize,
    /// Whether keys are integers, so that `007` is `7`.
    is_numbered: bool,
}

impl Events {
    /// The events of `definition`.
    pub fn new(definition: &Definition) -> Self {
        Self {
            hashing: definition.hashing(),
            has_key: definition.uses_key(),
            has_value: definition.uses_value(),
            tests: definition.tests.len(),
            is_numbered: definition.function == FunctionName::Range,
        }
    }

    /// Hands `take` each event in order, with its Unix time if the request has one. Returns how many rows
    /// lacked a key, a value or that time. A value too large to be monitored is an error, which comes once
    /// all other rows have been handed on.
    pub fn each(&mut self, batch: &Batch, mut take: impl FnMut(&Event, Option<i64>)) -> Result<u64> {
        let (mut missing, mut failure) = (0, None);
        for row in 0..batch.len() {
            match self.at(batch, row) {
                Ok(Some((event, time))) => take(&event, time),
                Ok(None) => missing += 1,
                Err(error) => _ = failure.get_or_insert(error),
            }
        }
        failure.map_or(Ok(missing), Err)
    }

    /// The event in `row` and its time, unless it lacks a field.
    #[inline]
    pub fn at<'a>(&self, batch: &'a Batch, row: usize) -> Result<Option<(Event<'a>, Option<i64>)>> {
        let first_test = usize::from(self.has_key) + usize::from(self.has_value);
        let last = first_test + self.tests;
        let time = (last < batch.column_count()).then(|| batch.times(last)[row]);
        let key = self.has_key.then(|| batch.texts(0).get(row));
        let value = self.has_value.then(|| batch.floats(first_test - 1)[row]);
        if time == Some(MISSING_TIME) || key.is_some_and(<[u8]>::is_empty) || value.is_some_and(f64::is_nan) {
            return Ok(None);
        }
        let event = match (key, value) {
            (Some(key), _) if self.is_numbered => {
                let number = str::from_utf8(key.trim_ascii()).ok().and_then(|key| key.parse::<i64>().ok());
                let Some(number) = number else { return Ok(None) };
                Event { hash: self.hashing.hash(number), key, ..Event::default() }
            }
            (Some(key), _) => Event::keyed(key, &self.hashing),
            (_, Some(value)) => Event::default().with_value(value)?,
            _ => Event::default(),
        };
        let tests = [0, 1].map(|test| test < self.tests && batch.tests(first_test + test)[row]);
        Ok(Some((event.with_tests(tests), time)))
    }
}
